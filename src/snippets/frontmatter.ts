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

/** The block's lines as `key: value`. Not YAML, which would stumble over a colon in a description. */
function readFields(lines: string[]): Frontmatter {
  const fields = new Map<string, string>();
  let key = "";
  for (const line of lines) {
    const [, name = "", value = ""] = /^([\w-]+)\s*:(.*)$/.exec(line) ?? [];
    const named = name.toLowerCase().replace(/[-_]/g, "");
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
  return { description: text("description"), argumentHint: text("argumenthint"), ...deadline };
}

/** Splits a snippet file. The code keeps its line numbers: a bare block becomes empty lines, and a comment stays. */
export function splitFrontmatter(text: string): { frontmatter: Frontmatter; code: string } {
  const lines = text.split("\n");
  const bare = lines.slice(0, 200).map((line) => line.slice(0, 2000).trim().replace(COMMENT_MARKS, "").trim());
  const open = bare.findIndex((line) => line !== "" && !line.startsWith("#!") && !line.startsWith("<reference"));
  const close = bare.findIndex((line, index) => index > open && RULE.test(line));
  if (!RULE.test(bare[open] ?? "") || close < 0) return { frontmatter: {}, code: text };
  const inComment = lines
    .slice(0, open + 1)
    .some((line, index) => /^\s*\/\*/.test(line) || (index === open && /^\s*\/\//.test(line)));
  const code = inComment ? text : lines.map((line, index) => (index >= open && index <= close ? "" : line)).join("\n");
  return { frontmatter: readFields(bare.slice(open + 1, close)), code };
}
