import { Console } from "node:console";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { Writable } from "node:stream";
import { consoleMethods, print } from "../output.ts";

export function printChunk(chunk: unknown): void {
  const text = typeof chunk === "string" ? chunk : Buffer.from(chunk as Uint8Array).toString();
  if (text !== "") print({ type: "console", text: text.replace(/\r?\n$/, "") });
}

function isStandard(target: unknown): boolean {
  return target === 1 || target === 2 || target === "/dev/stdout" || target === "/dev/stderr";
}

/** Turns every usual way of printing into output of the run. Descriptors 1 and 2 are Pi's screen or RPC stream. */
export function captureOutput(): void {
  const sink = new Writable({
    write(chunk, _encoding, done) {
      printChunk(chunk);
      done();
    },
  });
  for (const name of ["stdout", "stderr"] as const) process[name].write = sink.write.bind(sink);
  globalThis.console = Object.assign({}, new Console(sink), consoleMethods, { Console });

  for (const name of ["write", "writeSync", "writeFile", "writeFileSync", "appendFile", "appendFileSync"] as const) {
    const original = fs[name];
    const capture = (...args: unknown[]): unknown => {
      if (!isStandard(args[0])) return Reflect.apply(original, fs, args);
      printChunk(args[1]);
      const bytes = Buffer.byteLength(args[1] as string);
      const done = args.at(-1);
      if (typeof done === "function") process.nextTick(done, null, bytes);
      return bytes;
    };
    Object.assign(fs, { [name]: new Proxy(original, { apply: (_target, _self, args) => capture(...args) }) });
  }
  syncBuiltinESMExports();
}
