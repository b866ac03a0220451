// The entry that Pi loads. It hands Pi's own packages to the built code in dist/, which cannot import them itself.

import * as ai from "@mariozechner/pi-ai";
import * as agent from "@mariozechner/pi-coding-agent";
import * as tui from "@mariozechner/pi-tui";
import { loadBuilt } from "../src/load-built.mjs";

export default async function (pi: agent.ExtensionAPI): Promise<void> {
  Reflect.set(globalThis, Symbol.for("pi-subagent-codemode.host"), {
    "@mariozechner/pi-ai": ai,
    "@mariozechner/pi-coding-agent": agent,
    "@mariozechner/pi-tui": tui,
  });
  ((await loadBuilt("extension")) as typeof import("../src/pi/extension.ts")).register(pi);
}
