/** The parser takes more than linear time on some texts, and Pi waits for it. */
const MAX_CHARS = 32 * 1024;

const FENCED = /^ *```[\s\S]*?(?:^ *```|(?![\s\S]))/gm;
const SIGNS =
  /^#{2,6} \S|^# .+\n\n|^ *```|^ *(?:[-*]|\d+\.) \S|^\|? *:?-{3,}:? *\||\*\*\w[^*\n]{0,200}\*\*|`[^`\n]{1,200}`|\]\(http/m;
/** Lines of a program, a diff, a stack or a test's report, where `*`, `_` and indentation mean something else. */
const CODE =
  /[{}]$|\);$|^(?:#!|diff --git |@@ |\+ |\s+at .*\d\)?$|(?:import|export|def|const) |from \S+ import |[\w-]+:\n +[\w-]+:)/m;
/** What a renderer would hide or turn into other characters, and nesting deep enough to overflow its stack. */
const UNSAFE = /<!--|&#|^ {0,3}\[[^\]\n]{1,200}\]:|(?:(?:>|[-*+] |\d\. ) *){12}|^ {48}|[*_~[]{24}/m;

/** Whether a text was written as Markdown. Rendering anything else as Markdown would lose some of its characters. */
export function isMarkdown(text: string): boolean {
  if (text.length > MAX_CHARS || !SIGNS.test(text)) return false;
  const outside = text.replace(FENCED, "");
  return !CODE.test(outside) && !UNSAFE.test(outside);
}
