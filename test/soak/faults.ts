// Loaded into the Pi under test. While the file `disk-fails` exists, a share of the writes to our own files fail.
import { subscribe } from "node:diagnostics_channel";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const OURS = /\/agent\/(codemode\/(runs|cache)|subagent-runs|workflow-runs)\//;

export default function (pi) {
  pi.registerCommand("again", { handler: (_line, ctx) => ctx.reload() });
  // Only inside Pi is it plain whether a request began before or after the cancel.
  pi.on("tool_execution_start", ({ toolName }, ctx) => {
    if (toolName === "codemode") globalThis.soakSignal = ctx.signal;
  });
  pi.on("agent_start", () => {
    globalThis.soakSignal = undefined;
  });
  if (globalThis.soakReady) return;
  globalThis.soakReady = true;
  subscribe("undici:request:create", ({ request }) => {
    // The background runs of earlier turns go on after a cancel.
    if (globalThis.soakSignal?.aborted && request.origin !== process.env.COMPANION_SERVER)
      fs.writeFileSync(`${process.env.HOME}/late-request`, "");
  });

  let writes = 0;
  const fails = (target) => {
    if (!fs.existsSync(`${process.env.HOME}/disk-fails`)) return false;
    const path = typeof target === "number" ? fs.readlinkSync(`/proc/self/fd/${target}`) : String(target);
    return OURS.test(path) && ++writes % 3 === 0;
  };
  const full = () => Object.assign(new Error("ENOSPC: no space left on device"), { code: "ENOSPC" });
  const { appendFileSync, writeFileSync, writeFile } = fs;
  Object.assign(fs, {
    appendFileSync(target, data, ...rest) {
      if (!fails(target)) return appendFileSync(target, data, ...rest);
      // A full disk takes the start of a line.
      fs.writeSync(target, data.slice(0, 20));
      throw full();
    },
    writeFileSync(target, ...rest) {
      if (typeof target === "string" && fails(target)) throw full();
      return writeFileSync(target, ...rest);
    },
    writeFile: (target, ...rest) => (fails(target) ? rest.at(-1)(full()) : writeFile(target, ...rest)),
  });
  syncBuiltinESMExports();
}
