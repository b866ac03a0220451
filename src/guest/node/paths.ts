import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { resolve } from "node:path";

const PATH_FIRST =
  "access appendFile chmod chown createReadStream createWriteStream exists lstat mkdir mkdtemp open opendir readdir readFile readlink realpath rm rmdir stat truncate unlink utimes watch writeFile";

/** For each function of `fs`, which arguments are paths. */
const PATH_ARGUMENTS: [string, number[]][] = [
  ...PATH_FIRST.split(" ").map((name): [string, number[]] => [name, [0]]),
  ...["copyFile", "cp", "link", "rename"].map((name): [string, number[]] => [name, [0, 1]]),
  ["symlink", [1]],
];

/**
 * Makes relative paths start at the session's directory. A thread cannot change its directory, and Pi's process
 * stays where it was started when a session from another project is opened.
 */
export function useDirectory(cwd: string): void {
  if (process.cwd() === cwd) return;
  process.cwd = () => cwd;
  for (const [base, positions] of PATH_ARGUMENTS) {
    for (const [owner, name] of [
      [fs, base],
      [fs, `${base}Sync`],
      [fs.promises, base],
    ] as const) {
      const original: unknown = Reflect.get(owner, name);
      if (typeof original !== "function") continue;
      const anchor = (value: unknown, index: number): unknown =>
        typeof value === "string" && positions.includes(index) ? resolve(value) : value;
      Reflect.set(
        owner,
        name,
        new Proxy(original, { apply: (fn, self, args) => Reflect.apply(fn, self, args.map(anchor)) }),
      );
    }
  }
  syncBuiltinESMExports();
}
