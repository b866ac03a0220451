export interface Frontmatter {
  description?: string;
  argumentHint?: string;
  timeoutMs?: number;
  /** What was ignored, for the user to hear of. */
  flaw?: string;
}

const COMMENT_MARKS = /^\s*(\/\/+|\/\*+|\*(?!\/))?|\*\/\s*$/g;
const KEYS = ["description", "argumenthint", "timeoutms"];
const RULE = /^-{3,}$/;
const TOP_LINES = 400;

function keyOf(name: string): string {
  return name.toLowerCase().replace(/[-_]/g, "");
}

/** The block's lines as `key: value`. Not YAML, which would stumble over a colon in a description. */
function readFields(lines: string[]): Frontmatter {
  const fields = new Map<string, string>();
  let key = "";
  for (const line of lines) {
    const [, name = "", value = ""] = /^([\w-]+)\s*:(.*)$/.exec(line) ?? [];
    const named = keyOf(name);
    // The first line of a folded value may have a colon too.
    if (KEYS.includes(named) || (named !== "" && fields.get(key) !== "")) {
      key = named;
      fields.set(key, value.trim().replace(/^[>|][+-]?$/, ""));
    } else if (!line.startsWith("#")) fields.set(key, `${fields.get(key) ?? ""} ${line}`.trim());
  }
  const text = (name: string): string | undefined =>
    fields.get(name)?.replace(/^(["'])((?:(?!\1).)*)\1$/, "$2") || undefined;
  const timeout = text("timeoutms");
  const timeoutMs = Number(timeout?.replace(/\s+#.*|_|,(?=\d{3})/g, ""));
  const deadline =
    timeoutMs > 0
      ? { timeoutMs }
      : timeout && { flaw: `timeoutMs: "${timeout}" is not a number of milliseconds, so there is no deadline.` };
  const unit = fields.has("timeout") &&
    !timeout && { flaw: "timeout is not known, so there is no deadline. Write timeoutMs." };
  return { description: text("description"), argumentHint: text("argumenthint"), ...deadline, ...unit };
}

/** How many lines at the top are blank or comments, such as a licence. */
function headerLength(lines: string[]): number {
  const comments = /^(?:#!.*)?(?:\s+|\/\/.*|\/\*[\s\S]*?\*\/)*/.exec(`${lines.join("\n")}\n`)?.[0] ?? "";
  return comments.split("\n").length - 1;
}

function isKnownField(line: string): boolean {
  const name = /^([\w-]+)\s*:/.exec(line)?.[1] ?? "";
  return [...KEYS, "timeout"].includes(keyOf(name));
}

/** The fields under the rule at `open`, and the line after the block. Without a closing rule, it ends with its fields. */
function blockAt(bare: string[], open: number): { fields: string[]; end: number } {
  const rule = bare.findIndex((line, index) => index > open && RULE.test(line));
  if (rule >= 0) return { fields: bare.slice(open + 1, rule), end: rule + 1 };
  const end = [...bare, ""].findIndex((line, index) => index > open && !/^[\w-]+\s*:/.test(line));
  return { fields: bare.slice(open + 1, end), end };
}

/** Splits a snippet file. The code keeps its line numbers: a bare block becomes empty lines, and a comment stays. */
export function splitFrontmatter(text: string): { frontmatter: Frontmatter; code: string } {
  const lines = text.split("\n");
  const top = lines.slice(0, TOP_LINES).map((line) => line.slice(0, 2000).trim());
  const bare = top.map((line) => line.replace(COMMENT_MARKS, "").trim());
  const header = headerLength(top);
  if (RULE.test(top[header] ?? "")) {
    const { fields, end } = blockAt(bare, header);
    const code = lines.map((line, index) => (index >= header && index < end ? "" : line)).join("\n");
    return { frontmatter: readFields(fields), code };
  }
  // Licences have rules too, so the frontmatter is the first block that has one of our fields.
  const comments = bare.slice(0, header);
  const fields = comments
    .flatMap((line, index) => (RULE.test(line) ? [blockAt(comments, index).fields] : []))
    .find((block) => block.some(isKnownField));
  if (fields) return { frontmatter: readFields(fields), code: text };
  const late = bare.findIndex(
    (line, index) =>
      RULE.test(line) &&
      isKnownField(bare[index + 1] ?? "") &&
      (top[index + 1] !== bare[index + 1] || top[index - 1]?.startsWith("/*")),
  );
  const flaw = `The frontmatter at line ${late + 1} is ignored, since code comes before it. Move it to the top.`;
  return { frontmatter: late < 0 ? {} : { flaw }, code: text };
}
