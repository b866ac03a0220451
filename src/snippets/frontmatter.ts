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
  const unit = fields.has("timeout") &&
    !timeout && { flaw: "timeout is not known, so there is no deadline. Write timeoutMs." };
  return { description: text("description"), argumentHint: text("argumenthint"), ...deadline, ...unit };
}

/** Splits a snippet file. The code keeps its line numbers: a bare block becomes empty lines, and a comment stays. */
export function splitFrontmatter(text: string): { frontmatter: Frontmatter; code: string } {
  const lines = text.split("\n");
  const bare = lines.slice(0, 200).map((line) => line.slice(0, 2000).trim().replace(COMMENT_MARKS, "").trim());
  const open = bare.findIndex((line) => line !== "" && !line.startsWith("#!") && !line.startsWith("<reference"));
  if (!RULE.test(bare[open] ?? "")) return { frontmatter: {}, code: text };
  const rule = bare.findIndex((line, index) => index > open && RULE.test(line));
  // Without its closing rule, the block ends where its fields do.
  const end =
    rule >= 0 ? rule + 1 : [...bare, ""].findIndex((line, index) => index > open && !/^[\w-]+\s*:/.test(line));
  const inComment = lines
    .slice(0, open + 1)
    .some((line, index) => /^\s*\/\*/.test(line) || (index === open && /^\s*\/\//.test(line)));
  const code = inComment ? text : lines.map((line, index) => (index >= open && index < end ? "" : line)).join("\n");
  return { frontmatter: readFields(bare.slice(open + 1, rule >= 0 ? rule : end)), code };
}
