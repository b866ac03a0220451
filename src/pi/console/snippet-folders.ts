import { realpathSync } from "node:fs";
import { dirname, join, parse } from "node:path";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { AutocompleteItem } from "@mariozechner/pi-tui";
import { foldersOf, type Roots } from "../../agent-files/folders.ts";
import { messageOf } from "../../base/errors.ts";
import { readJson, typedPath, writeWhole } from "../../base/files.ts";
import { PACKAGE_ROOT } from "../../package-root.ts";
import { describeSnippet, findSnippets, type Shelf, type SnippetFile } from "../../snippets/discover.ts";
import type { PiSession } from "../pi-session.ts";
import { release } from "../release/chosen.ts";
import { flat } from "../views/lines.ts";

const FLAGS = {
  "--resume": "Resume a run, by default the last console run",
  "--send": "Put $N into the model's context",
  "--save": "Keep the last run's code as a snippet",
  "--trust": "Decide again whether this project's snippets, workflows and agent files may be used",
};

/** Kept apart from Pi's own file, where a yes would also let the project load extensions. */
interface TrustFile {
  version: 1;
  projects: Record<string, boolean>;
}

function readTrust({ core }: PiSession): TrustFile {
  try {
    return { version: 1, projects: { ...(readJson(core.places.trust) as TrustFile | undefined)?.projects } };
  } catch (error) {
    throw new Error(`${core.places.trust} cannot be read (${messageOf(error)}). Delete it to be asked again.`);
  }
}

export function rootsOf({ core }: PiSession, { cwd }: ExtensionContext): Roots {
  return { cwd, agentDir: dirname(core.places.snippets), projectFolder: release.projectFolder };
}

/** In the order in which they count. */
function shelves(session: PiSession, ctx: ExtensionContext, origin: "project" | "user"): Shelf[] {
  const workflows = foldersOf("workflows", rootsOf(session, ctx)).filter((folder) => folder.origin === origin);
  const snippets =
    origin === "project" ? join(ctx.cwd, release.projectFolder, "snippets") : session.core.places.snippets;
  return [{ origin, folder: snippets }, ...workflows.map((folder) => ({ ...folder, onlyWorkflows: true }))];
}

/** The project's snippets and workflow scripts, trusted or not. */
export function projectSnippets(session: PiSession, ctx: ExtensionContext): Map<string, SnippetFile> {
  return findSnippets(shelves(session, ctx, "project"));
}

export function isProjectFile(session: PiSession, ctx: ExtensionContext, path: string): boolean {
  return shelves(session, ctx, "project").some(({ folder }) => folder === dirname(path));
}

/** Undefined until somebody has really decided. */
export function projectTrust(session: PiSession, ctx: ExtensionContext): boolean | undefined {
  return (
    release.trustDecision(session.pi, ctx, session.trustAsked) ?? readTrust(session).projects[realpathSync(ctx.cwd)]
  );
}

/** Dismissing the question decides nothing. */
export async function askForTrust(session: PiSession, ctx: ExtensionContext): Promise<boolean | undefined> {
  const [no, yes] = ["No, ignore them", "Yes, trust them"];
  const question = `Trust this project's snippets?\n${flat(ctx.cwd)}\n\nThey run as you, with full access to this machine. The answer also covers the project's workflows and agent files, and is remembered.`;
  const answer = await ctx.ui.select(question, [no, yes]);
  if (answer === undefined) return undefined;
  const file = readTrust(session);
  file.projects[realpathSync(ctx.cwd)] = answer === yes;
  writeWhole(session.core.places.trust, JSON.stringify(file, null, 2));
  return answer === yes;
}

export function usableSnippets(session: PiSession, ctx: ExtensionContext): Map<string, SnippetFile> {
  const trusted = projectSnippets(session, ctx).size > 0 && projectTrust(session, ctx);
  return findSnippets([
    ...(trusted ? shelves(session, ctx, "project") : []),
    ...shelves(session, ctx, "user"),
    { origin: "bundled", folder: join(PACKAGE_ROOT, "snippets") },
  ]);
}

/** By its name, then by its file's name, and with `cwd` by its path. It only ever picks among `files`. */
export function lookUp(files: Map<string, SnippetFile>, typed: string, cwd?: string): SnippetFile | undefined {
  const name = typed.replace(/\.(ts|m?js)$/i, "");
  const all = [...files.values()];
  const isMeant = (text: string): boolean => text.toLowerCase() === name.toLowerCase();
  return (
    files.get(name) ??
    all.find((file) => isMeant(file.name)) ??
    all.find(({ path }) => isMeant(parse(path).name) || (cwd !== undefined && path === typedPath(cwd, typed)))
  );
}

export function howToTrust(ctx: ExtensionContext): string {
  return ctx.hasUI ? "To decide on that, type /cx --trust." : "To use them, start Pi with --approve.";
}

export function untrustedNote(ctx: ExtensionContext, what: string): string {
  return `Not trusted, so ignored: ${what} among this project's files. ${howToTrust(ctx)}`;
}

export function completeSnippets(session: PiSession, ctx: ExtensionContext, prefix: string): AutocompleteItem[] {
  const typed = prefix.trimStart().toLowerCase();
  if (/\s/.test(typed)) return [];
  const flags = Object.entries(FLAGS).filter(
    ([flag]) => typed.startsWith("-") && flag.startsWith(typed) && flag !== typed,
  );
  const files = [...usableSnippets(session, ctx).values()].filter(({ name }) => name.toLowerCase().startsWith(typed));
  // With the name typed out, Enter should run it, not pick it again.
  if (files.some(({ name }) => name.toLowerCase() === typed)) return [];
  return [
    ...files.map((file) => {
      const { description, argumentHint } = describeSnippet(file);
      const name = flat(file.name);
      return {
        value: `${name.includes(" ") ? `"${name}"` : name} `,
        label: name,
        description: flat([argumentHint, description].filter(Boolean).join("  ")),
      };
    }),
    ...flags.map(([flag, description]) => ({ value: `${flag} `, label: flag, description })),
  ];
}
