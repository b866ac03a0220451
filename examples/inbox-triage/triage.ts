// The snippet: classifies the whole mailbox, stores the details and returns the counts.
const WORKERS = 4;

const queue: { id: string; subject: string; body: string }[] = [];
for (let total = 1; queue.length < total; ) {
  const page = await tools.mail_list({ offset: queue.length, limit: 200 });
  queue.push(...page.messages);
  total = page.total;
}

const details: { id: string; label: string | null; route: string; error?: string }[] = [];
async function work(): Promise<void> {
  for (let message = queue.pop(); message; message = queue.pop()) {
    const { id, subject, body } = message;
    try {
      const { label, route } = await tools.classify({ taxonomy: "client_email_v1", text: `${subject}\n\n${body}` });
      details.push({ id, label, route });
    } catch (error) {
      // What could not be classified still needs a person.
      details.push({ id, label: null, route: "human", error: String(error) });
    }
  }
}
await Promise.all(Array.from({ length: WORKERS }, work));
store("triage", details);

const counts: Record<string, number> = {};
for (const { label, route, error } of details) {
  const key = `${route}: ${error ? "failed" : (label ?? "no label")}`;
  counts[key] = (counts[key] ?? 0) + 1;
}
export default Object.entries(counts)
  .sort()
  .map(([key, count]) => `${key} ${count}`)
  .join("\n");
