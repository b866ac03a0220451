// The parser can take minutes over a paragraph full of unclosed links or emphasis, and Pi waits for it.
const MAX_CHARS = 32 * 1024;
const MAX_LINKS = 20;
const MAX_MARKS = 200;

const FENCED = /^ *```[\s\S]*?(?:^ *```|(?![\s\S]))/gm;
const SIGNS =
  /^#{2,6} \S|^# .+\n\n|^ *```|^ *(?:[-*]|\d+\.) \S|^\|? *:?-{3,}:? *\||\*\*\w[^*\n]{0,200}\*\*|`[^`\n]{1,200}`|\]\(http/m;
/** Lines of a program, a diff, a stack or a test's report, where `*`, `_` and indentation mean something else. */
const CODE =
  /[{}]$|\);$|^(?:#!|diff --git |@@ |\+ | +at .*\d\)?$|(?:import|export|def|const) |from \S+ import |[\w-]+:\n +[\w-]+:)/m;
/** What a renderer would hide or turn into other characters, and nesting deep enough to overflow its stack. */
const UNSAFE = /<!--|&#|^ {0,3}\[[^\]\n]{1,200}\]:|(?:(?:>|[-*+] |\d\. ) *){12}|^ {48}|[*_~[]{24}/m;

function isCrowded(paragraph: string): boolean {
  return paragraph.split("](").length > MAX_LINKS || paragraph.split(/[*_~`[]/).length > MAX_MARKS;
}

/** Whether a text was written as Markdown. Rendering anything else as Markdown would lose some of its characters. */
export function isMarkdown(text: string): boolean {
  if (text.length > MAX_CHARS || !SIGNS.test(text)) return false;
  const outside = text.replace(FENCED, "");
  return (
    !CODE.test(outside) && !UNSAFE.test(outside) && !outside.split(/\n\n|\n *[-*] (?=\S)|\n\d+\. /).some(isCrowded)
  );
}
