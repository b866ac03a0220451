// The jobs that are billed, and the scripted child that does them for every contender alike.
import { OUTPUT, READ } from "./rules.ts";

const ANSWER_TOKENS = 150;
const WORDS = "value index request buffer result count state error option length cursor parent".split(" ");

/** Lines of made-up text, the same for the same name. The first line tells the child that it has the text. */
export function prose(name, tokens) {
  let seed = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 2147483647, 7);
  const word = () => {
    seed = (seed * 48271) % 2147483647;
    return WORDS[seed % WORDS.length];
  };
  let text = `<<${name}>>`;
  while (text.length < tokens * 4) text += `\n${Array.from({ length: 6 }, word).join(" ")}`;
  return text;
}

/** It reads the files that its job names and that it has not seen, all at once or one a turn, and then answers. */
export function diligentChild({ asked, messages, tools }) {
  const job = asked.slice(asked.lastIndexOf("JOB"));
  const named = job.match(/src\/\w+\.txt/g) ?? [];
  const unseen = named.filter((path) => !messages.some(({ text }) => text.includes(`<<${path}>>`)));
  const calls = unseen.map((path) => ({ name: "read", args: { path } }));
  if (calls.length > 0 && job.includes("step by step"))
    return { text: prose(`on ${unseen.length}`, 60), calls: [calls[0]] };
  if (calls.length > 0) return { calls };
  const text = prose(`answer ${job.slice(0, 16)}`, ANSWER_TOKENS);
  return tools.includes("submit_answer") ? { calls: [{ name: "submit_answer", args: { bugs: [text] } }] } : { text };
}

const range = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const paths = (count) => range(count, (n) => `src/f${n}.txt`);
const filesOf = (count, tokens) => Object.fromEntries(paths(count).map((path) => [path, prose(path, tokens)]));
const questions = (count) => range(count, (n) => `JOB ${n + 1}: what does it say about ${WORDS[n % WORDS.length]}?`);
const js = JSON.stringify;
const AUDIT = "outputSchema: z.object({ bugs: z.array(z.string()) })";

/** `prompts` is an expression, so that a long text is in the script only once. */
const all = (prompts, options = "text: true") =>
  `await Promise.all(${prompts}.map((prompt) => spawn({ prompt, ${options} })))`;
const inTurn = (prompts, options) => `for (const prompt of ${prompts}) await spawn({ prompt, ${options} })`;
const about = (text, count) => `${js(questions(count))}.map((question) => ${js(`${text}\n\n`)} + question)`;

/** The least that the job's own text and answers can cost, with no system prompt and no tools. `write` is that price. */
const sharedFloor = (tokens, count) => (write) =>
  tokens * (write + READ * (count - 1)) + count * ANSWER_TOKENS * OUTPUT;

/**
 * `code` is our snippet, and `prompts` is what the peers get. `sequence` is their cheaper form: one child, asked again and
 * again. `answers` is how many final answers make the job done.
 */
export function headlineJobs({ count, textTokens, fileTokens, studied }) {
  const text = prose("text", textTokens);
  const size = (tokens) => `${tokens / 1000}k`;
  const audits = js(paths(count).map((path) => `JOB: audit ${path} for bugs.`));
  const audit = {
    files: filesOf(count, fileTokens),
    prompts: audits,
    answers: count,
    floor: () => count * (fileTokens + ANSWER_TOKENS * OUTPUT),
  };
  const study = `JOB: study ${paths(studied).join(", ")}.`;
  return [
    {
      name: `${count} questions about a ${size(textTokens)}-token text`,
      target: 0.25,
      prompts: about(text, count),
      sequence: js(questions(count).map((question, n) => (n === 0 ? `${text}\n\n${question}` : question))),
      code: all(about(text, count)),
      answers: count,
      floor: sharedFloor(textTokens, count),
    },
    {
      ...audit,
      name: `An audit of ${count} files of ${size(fileTokens)} tokens`,
      target: 0.95,
      code: all(audits, AUDIT),
    },
    {
      ...audit,
      name: "The same with `files`",
      target: 0.9,
      code: `await Promise.all(${js(paths(count))}.map((path) => spawn({ prompt: "JOB: audit " + path + " for bugs.", files: [path], ${AUDIT} })))`,
    },
    {
      name: `Study ${studied} files, then ask ${count} questions`,
      target: 0.25,
      files: filesOf(studied, fileTokens),
      prompts: js(questions(count).map((question) => `${question} See ${paths(studied).join(", ")}.`)),
      sequence: js(
        questions(count).map((question, n) => (n === 0 ? `${question} See ${paths(studied).join(", ")}.` : question)),
      ),
      code: `const from = await spawn({ prompt: ${js(study)}, text: true }); ${all(js(questions(count)), "from, text: true")}`,
      answers: count,
      floor: sharedFloor(studied * fileTokens, count),
    },
  ];
}

const stepByStep = (list) => `JOB: go step by step through ${list.join(", ")}.`;

export function builder(turns, fileTokens) {
  const step = fileTokens + 60;
  return {
    name: `A ${turns}-turn builder`,
    files: filesOf(turns - 1, fileTokens),
    code: all(js([stepByStep(paths(turns - 1))]), 'tools: ["read", "write", "edit", "bash"], text: true'),
    answers: 1,
    floor: (write) =>
      step * ((turns - 2) * write + 1 + (READ * (turns - 1) * (turns - 2)) / 2) +
      ((turns - 1) * 60 + ANSWER_TOKENS) * OUTPUT,
  };
}

/** Snippets that the last release can run too, chosen to find where the present rules cost more than its did. */
export function shapes() {
  const text = prose("text", 8000);
  const bare = "tools: [], text: true";
  const own = js(range(12, (n) => `${prose(`text ${n}`, 4000)}\n\nJOB: sum it up.`));
  const files = filesOf(12, 1500);
  const walks = (turns) => js(turns.map((count, n) => `${n}. ${stepByStep(paths(12).slice(0, count))}`));
  const [asked, audit] = headlineJobs({ count: 24, textTokens: 20_000, fileTokens: 3000, studied: 6 });
  return [
    asked,
    audit,
    builder(40, 1000),
    { name: "Two questions about one text", code: all(about(text, 2)) },
    { name: "Six questions, one after another", code: inTurn(about(text, 6), "text: true") },
    { name: "The same with no tools", code: inTurn(about(text, 6), bare) },
    {
      name: "A `foreach` over 12 questions",
      code: `await runWorkflow({ name: "w", stages: [{ id: "s", foreach: ${js(questions(12))}, prompt: (_, item) => ${js(`${text}\n`)} + item }] })`,
    },
    {
      name: "Six questions about each of three texts",
      code: all(`[${range(3, (n) => `...${about(prose(`text ${n}`, 6000), 6)}`)}]`),
    },
    { name: "A long `systemPrompt`, 12 children", code: all(js(questions(12)), `systemPrompt: ${js(text)}, ${bare}`) },
    { name: "Five votes on one prompt", code: all(`Array(5).fill(${js(`${text}\nJOB: vote.`)})`, bare) },
    { name: "12 different texts, no tools", code: all(own, bare) },
    { name: "12 different texts, default tools", code: all(own) },
    { name: "6 children of 4 turns", files, code: all(walks(range(6, () => 3))) },
    { name: "12 children of 8 turns", files, code: all(walks(range(12, () => 7))) },
    { name: "12 short children, then 6 long ones", files, code: all(walks(range(18, (n) => (n < 12 ? 1 : 10)))) },
    { name: "6 children of 2 turns, then 6 of 3", files, code: all(walks(range(12, (n) => (n < 6 ? 1 : 2)))) },
    { name: "24 short prompts, default tools", code: all(js(questions(24))) },
    { name: "24 short prompts, only `read`", code: all(js(questions(24)), 'tools: ["read"], text: true') },
    { name: "24 short prompts, no tools", code: all(js(questions(24)), bare) },
    { name: "One child that reads three files", files, code: all(walks([3])) },
    { name: "One child with one short turn", code: all(js(questions(1))) },
    { name: "One prompt twice in a row, no tools", code: inTurn(`Array(2).fill(${js(`${text}\nJOB: vote.`)})`, bare) },
  ];
}
