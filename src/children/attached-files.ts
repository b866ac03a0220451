import { statSync } from "node:fs";
import { roomForPrompt, tokensOf, tokensOfText } from "../agent/context-window.ts";
import { readText } from "../base/files.ts";
import { formatTokens } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import { type Content, textOf } from "../ports.ts";
import type { Evidence } from "../store/conversations.ts";
import { denialOf, type RunCaller } from "../tools/tool-calls.ts";
import type { Child, RunServices } from "./child.ts";
import type { Plan } from "./plan.ts";

const IMAGE = /\.(png|jpe?g|gif|webp|bmp)$/i;

function numbered(text: string): string {
  return text
    .replace(/\r?\n$/, "")
    .split(/\r?\n/)
    .map((line, index) => `${index + 1}\t${line}`)
    .join("\n");
}

/** Reads the `files` of a run's spawns for their first messages. Siblings that name the same file share one reading. */
export class AttachedFiles {
  readonly #services: RunServices;
  readonly #read = new Map<string, Promise<Content[]>>();

  constructor(services: RunServices) {
    this.#services = services;
  }

  /** Throws if a file is missing, is denied, or does not fit the child's model. */
  async attach(
    { record, controller }: Child,
    { options, request, model }: Plan,
  ): Promise<{ content: Content[]; evidence: Evidence[] }> {
    const { calls, history } = this.#services;
    const caller = calls.caller(controller.signal, record);
    const room = Math.min(roomForPrompt(model.contextWindow), tokensOfText(LIMITS.promptChars));
    const attached = { content: [] as Content[], evidence: [] as Evidence[] };
    let tokens = tokensOfText(options.prompt.length);
    for (const [index, path] of request.files?.entries() ?? []) {
      const name = options.files?.[index] as string;
      const tooLarge = (): Error =>
        new Error(
          `files: with ${name} the prompt is over the ${formatTokens(Math.floor(room))} tokens that fit ${model.name}. Split the files among children, or let the child read parts of them.`,
        );
      const stats = statSync(path, { throwIfNoEntry: false });
      if (!stats?.isFile()) throw new Error(`files: ${path} ${stats ? "is not a file" : "does not exist"}.`);
      // No encoding takes more than four bytes for a character.
      if (!IMAGE.test(path) && tokens + tokensOfText(stats.size / 4) > room) throw tooLarge();
      const state = history.changes.stateOf(path);
      const key = JSON.stringify([name, path, state]);
      // A reading that fails may have failed for its own child's reasons, such as a cancel.
      const reading =
        this.#read.get(key)?.catch(() => this.#show(name, path, caller)) ?? this.#show(name, path, caller);
      this.#read.set(key, reading);
      const content = await reading;
      tokens += tokensOf({ content });
      if (tokens > room) throw tooLarge();
      attached.content.push(...content);
      attached.evidence.push({ at: history.changes.now(), path, state });
    }
    return attached;
  }

  async #show(name: string, path: string, caller: RunCaller): Promise<Content[]> {
    const { calls, state } = this.#services;
    const read = calls.grant.tools().find(({ kind }) => kind === "read");
    if (IMAGE.test(path) && read) {
      const { content, isError, denied } = await calls.call(read, { path }, caller);
      const images = content.filter(({ type }) => type === "image");
      if (isError || denied || images.length === 0)
        throw new Error(`files: ${name} cannot be shown: ${textOf(content)}`);
      return [{ type: "text", text: `<image path=${JSON.stringify(name)}/>\n` }, ...images];
    }
    const text = readText(path) ?? "";
    if (text.includes("\0")) throw new Error(`files: ${name} is neither text nor an image.`);
    const shown = await calls.show(path, [text], caller);
    if ("withheld" in shown) {
      state.deny(denialOf("read", { path: name }, shown.withheld), caller.child);
      throw new Error(`files: ${name} was left out, since ${shown.withheld}`);
    }
    return [
      { type: "text", text: `<file path=${JSON.stringify(name)}>\n${numbered(shown.versions[0] ?? "")}\n</file>\n` },
    ];
  }
}
