// The snippets have a project of their own, since only they may see the injected globals.
import { spawnSync } from "node:child_process";

for (const project of [".", "snippets"]) {
  const { status } = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", project], {
    stdio: "inherit",
  });
  if (status !== 0) process.exitCode = 1;
}
