// A generated mailbox. The same seed gives the same messages.

export interface Message {
  id: string;
  subject: string;
  body: string;
  /** What the generator meant it to be. The tools never show this. */
  kind: string;
}

const KINDS: Record<string, { share: number; subjects: string[]; body: string }> = {
  newsletter: {
    share: 0.4,
    subjects: ["This week's digest", "Product news"],
    body: "Read this issue online, or unsubscribe.",
  },
  invoice: {
    share: 0.25,
    subjects: ["Invoice attached", "Your receipt"],
    body: "The amount is due within thirty days.",
  },
  scheduling: {
    share: 0.25,
    subjects: ["Can we move our call?", "Meeting next week"],
    body: "Would the afternoon suit you?",
  },
  complaint: {
    share: 0.1,
    subjects: ["Still not working", "Third time asking"],
    body: "I want a refund for this order.",
  },
};

export function generateMailbox(size: number, seed = 7): Message[] {
  let state = seed;
  const random = (): number => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  return Array.from({ length: size }, (_, index) => {
    let draw = random();
    const entries = Object.entries(KINDS);
    const [kind, { subjects, body }] =
      entries.find(([, { share }]) => {
        draw -= share;
        return draw < 0;
      }) ?? entries[0];
    // One in eight says too little to be sure of.
    const vague = random() < 0.125;
    const subject = vague ? "Following up" : subjects[Math.floor(random() * subjects.length)];
    return { id: `m${index + 1}`, kind, subject, body: `${vague ? "Please see below." : body} (ref ${index + 1})` };
  });
}
