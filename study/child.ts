// The scripted child. It reads the files that its prompt names, applies a skill, and answers in whatever schema it was given.
import { SKILLS } from "./skills.ts";

const PATH = /[\w./-]*\w\.(?:ts|js|md|json|csv|log)\b/g;
/** Each source file and page starts by naming itself, so it is known however it reached the child. */
const HEADER = /(?:\/\/|<!--) ([\w/.-]+)(?:, owned by| -->)/g;

function filesIn(shown) {
  const headers = [...shown.matchAll(HEADER)];
  const files = headers.map(({ 1: path, index }, at) => ({
    path,
    lines: shown.slice(index, headers[at + 1]?.index).split("\n"),
  }));
  return [...new Map(files.map((file) => [file.path, file])).values()];
}

const typesOf = (schema) => [schema.type, ...(schema.anyOf ?? []).map(({ type }) => type)].flat();

function suits(schema, value) {
  if (value === undefined) return false;
  if (schema.enum) return schema.enum.includes(value);
  const type = Array.isArray(value) ? "array" : typeof value;
  return typesOf(schema).some((wanted) => wanted === type || (wanted === "integer" && type === "number"));
}

/** Puts facts into a schema: a field gets the fact of its name, or else the first fact of its type. */
function fill(schema, facts, name = "") {
  if (schema.properties) {
    const entries = Object.entries(schema.properties).map(([key, field]) => [key, fill(field, facts, key)]);
    const isFilled = ([key]) => key in facts || schema.required?.includes(key) || !/error|reason/.test(key);
    return Object.fromEntries(entries.filter(isFilled));
  }
  const named = /path|file/i.test(name) ? (facts[name] ?? facts.file) : facts[name];
  if (typesOf(schema).includes("null") && /error|reason/.test(name) && named === undefined) return null;
  const isRecord = typesOf(schema).includes("object");
  const value = [named, ...Object.values(facts)].find(
    (fact) =>
      suits(schema, fact) &&
      (!isRecord ||
        Object.values(fact).every((each) => suits({ type: "string", ...schema.additionalProperties }, each))),
  );
  if (Array.isArray(value)) return value.map((item) => fill(schema.items ?? {}, item));
  return (
    value ??
    schema.enum?.[0] ??
    { string: "", number: 0, integer: 0, boolean: false, array: [], object: {} }[typesOf(schema).find(Boolean)]
  );
}

/** A child that has been shown nothing reads the files that it was told of, or else those of the folder. */
function nextLooks({ paths, question, results, turn }) {
  const read = (path) => ({ name: "read", args: { path } });
  if (paths.length > 0) return turn === 0 ? paths.map(read) : [];
  const folder = /\bsrc\/\w+/.exec(question)?.[0];
  if (!folder || turn > 1) return [];
  return turn === 0
    ? [{ name: "ls", args: { path: folder } }]
    : results[0].split("\n").map((name) => read(`${folder}/${name}`));
}

export function childWith(skill) {
  return ({ body, messages, tools, results, turn }) => {
    const asked = messages
      .filter(({ role }) => role === "user")
      .map(({ text }) => text.replace(/<file .*?<\/file>/gs, ""));
    const all = messages.filter(({ role }) => role !== "assistant").map(({ text }) => text);
    const shown = all.join("\n").replace(/^\d+\t/gm, "");
    const files = filesIn(shown);
    const paths = [...new Set(asked.join("\n").match(PATH) ?? [])];
    const view = { shown, files, paths, question: asked.at(-1), tools, results, turn };
    const answer = SKILLS[skill]?.(view);
    const looks = answer || shown.includes("<file ") ? [] : nextLooks(view).filter(({ name }) => tools.includes(name));
    if (looks.length > 0) return { calls: looks };
    if (answer?.calls) return answer;
    const reason = "I was not shown anything that I can work on.";
    if (!answer) return tools.includes("give_up") ? { calls: [{ name: "give_up", args: { reason } }] } : reason;
    const schema = body.tools?.find((tool) => tool.function.name === "submit_answer")?.function.parameters;
    return schema ? { answer: fill(schema, answer.facts) } : answer.text;
  };
}
