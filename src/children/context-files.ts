import type { RunServices } from "./child.ts";

/** The AGENTS.md files that apply in a directory, as the session's guards let a model read them. May throw. */
export async function readContextFiles(cwd: string, { host, calls, state }: RunServices): Promise<string> {
  const caller = calls.caller(calls.grant.revoked);
  const sessions = host.contextFiles(host.cwd).map(({ path }) => path);
  const texts: string[] = [];
  for (const { path, content } of host.contextFiles(cwd)) {
    // The session's own are in the model's prompt already, so they need no read tool. Guards still have their say.
    const isOwn = sessions.includes(path);
    const shown = await (isOwn
      ? host.toolbox.showAsRead(path, [content], caller)
      : calls.show(path, [content], caller));
    if ("versions" in shown) texts.push(`# ${path}\n\n${shown.versions[0]}`);
    else if (isOwn) state.note("context", `includeContextFiles left out ${path}: ${shown.withheld}`);
    else throw new Error(`includeContextFiles cannot add ${path}: ${shown.withheld}`);
  }
  return texts.join("\n\n");
}
