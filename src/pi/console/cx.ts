import { join } from "node:path";
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { writeWhole } from "../../base/files.ts";
import { clipMiddle, fits, nearest } from "../../base/text.ts";
import { LIMITS } from "../../config/limits.ts";
import { splitArguments, textAfter, workflowArgument } from "../../snippets/arguments.ts";
import { readSnippetFile } from "../../snippets/discover.ts";
import { asksForHelp, helpText } from "../../snippets/help.ts";
import { sourceOf } from "../../snippets/source.ts";
import { findRun } from "../../store/read-records.ts";
import { SHARED_VALUE } from "../names.ts";
import type { PiSession } from "../pi-session.ts";
import { say } from "../say.ts";
import { valueText } from "../views/console-block.ts";
import { boundValues, history } from "./history.ts";
import { listSaved } from "./list.ts";
import { resumeRun } from "./resume.ts";
import { runInConsole } from "./run.ts";
import { save } from "./save.ts";
import {
  askForTrust,
  lookUp,
  projectSnippets,
  projectTrust,
  untrustedNote,
  usableSnippets,
} from "./snippet-folders.ts";

const USAGE = "/cx [--bg] <name> [args… | --help], or\n/cx --resume [runId], --send [N], --save <name>, --trust";

async function runSnippet(
  session: PiSession,
  ctx: ExtensionContext,
  name: string,
  args: string[],
  typed: string,
  background: boolean,
): Promise<void> {
  const inProject = lookUp(projectSnippets(session, ctx), name);
  let trusted = inProject && projectTrust(session, ctx);
  const wantsHelp = asksForHelp(args);
  if (inProject && trusted === undefined && ctx.hasUI && !wantsHelp) {
    trusted = await askForTrust(session, ctx);
    if (trusted === undefined) return;
  }
  const files = usableSnippets(session, ctx);
  const file = lookUp(files, name);
  if (inProject && !trusted) await say(session.pi, ctx, untrustedNote(ctx, inProject.name), file ? "warning" : "error");
  if (!file) {
    if (inProject) return;
    const meant = nearest(name, [...files.keys()]);
    throw new Error(`There is no snippet "${name}". ${meant ? `Did you mean ${meant}?` : "/cx lists them."}`);
  }

  const text = readSnippetFile(file);
  const { frontmatter } = text;
  if (wantsHelp) return say(session.pi, ctx, helpText(file, frontmatter));
  if (frontmatter.flaw) await say(session.pi, ctx, `${file.path}: ${frontmatter.flaw}`, "warning");
  const words = text.isWorkflow ? workflowArgument(textAfter(typed.slice("/cx".length), name)) : args;
  await runInConsole(session, ctx, {
    entry: "snippet",
    typed,
    source: sourceOf(text, file.path, words),
    timeoutMs: frontmatter.timeoutMs,
    background,
  });
}

async function resume(
  session: PiSession,
  ctx: ExtensionContext,
  typed: string | undefined,
  background: boolean,
): Promise<void> {
  let id = typed ?? history(ctx).find(({ neverStarted }) => !neverStarted)?.runId;
  if (typed === undefined) {
    // A run that was killed, or made by `pi -p`, has a record but no entry in this session.
    const fleet = session.core.openFleet();
    await fleet.scanRuns();
    const mine = fleet
      .list("all")
      .filter(({ record }) => record.entry !== "tool" && record.cwd === ctx.cwd && record.engine);
    const unlisted = mine.find(
      ({ record }) => id === undefined || record.sessionId === ctx.sessionManager.getSessionId(),
    );
    id = unlisted?.record.id ?? id;
  }
  if (id === undefined) throw new Error("There is no console run to resume in this directory.");
  await resumeRun(session, ctx, await findRun(session.core.places, id), background);
}

function send({ pi, core }: PiSession, ctx: ExtensionContext, typed: string | undefined): void {
  const number = typed === undefined || typed === "$_" ? undefined : Number(typed.replace(/^\$/, ""));
  const entry = boundValues(ctx).find(({ binding }) => number === undefined || binding === number);
  if (entry?.json === undefined)
    throw new Error(
      typed === undefined
        ? "The console has no value yet."
        : `There is no $${typed.replace(/^\$/, "")} on this branch.`,
    );
  const whole = entry.json.startsWith('"') ? valueText(entry.json) : entry.json;
  const path = join(core.places.runs, entry.runId, "output.txt");
  if (!fits(whole, LIMITS.recordOutputBytes)) writeWhole(path, whole);
  const value = clipMiddle(whole, LIMITS.recordOutputBytes, `\n[… cut. The whole value is in ${path} …]\n`);
  pi.sendMessage({
    customType: SHARED_VALUE,
    content: `The user shares $${entry.binding}, the result of ${clipMiddle(entry.typed, 500)}\n\n${value}`,
    display: true,
  });
}

/** Throws what the user should read. */
export async function cxCommand(session: PiSession, ctx: ExtensionContext, line: string): Promise<void> {
  const words = splitArguments(line);
  const background = words[0] === "--bg" && words.length > 1;
  if (words.length > 1 && /\s--bg\s*$/.test(line)) throw new Error("--bg goes first, as in /cx --bg review.");
  const [first, ...rest] = background ? words.slice(1) : words;
  if (first === undefined || (first.startsWith("-") && (asksForHelp([first]) || asksForHelp(rest))))
    return say(session.pi, ctx, [...listSaved(session, ctx), USAGE].join("\n"));
  if (!first.startsWith("--")) return runSnippet(session, ctx, first, rest, `/cx ${line.trim()}`, background);
  if (rest.length > 1) throw new Error(`Too many arguments. Use ${USAGE}`);
  if (first === "--resume") return resume(session, ctx, rest[0], background);
  if (first === "--send") return send(session, ctx, rest[0]);
  if (first === "--save") return say(session.pi, ctx, save(session, ctx, rest[0]));
  if (first !== "--trust") throw new Error(`Unknown option ${first}. Use ${USAGE}`);
  if (!ctx.hasUI) throw new Error("There is nobody to ask here. Pass --approve instead.");
  const answer = await askForTrust(session, ctx);
  if (answer !== undefined && projectTrust(session, ctx) !== answer)
    await say(session.pi, ctx, "Pi's own decision on this project comes first; change it with /trust.", "warning");
}
