// Usage: npm run bench [-- targets [measure…] | fleet | wide [word…]]
import { availableParallelism } from "node:os";
import { fleet } from "./fleet.ts";
import { targets } from "./targets.ts";
import { wide } from "./wide.ts";

const SUITES = { targets, fleet, wide };
const [name, ...words] = process.argv.slice(2);
if (name && !Object.hasOwn(SUITES, name)) throw new Error(`Choose one of: ${Object.keys(SUITES).join(", ")}.`);

console.log(
  `Real Pi processes and a SCRIPTED model on loopback. Node ${process.versions.node}, ${availableParallelism()} cores.`,
);
for (const suite of name ? [SUITES[name]] : [targets, fleet]) await suite(words);
