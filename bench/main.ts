// Usage: npm run bench [-- targets [measure…] | fleet | wide [word…] | bill [table…]]
import { availableParallelism } from "node:os";
import { bill } from "./bill/bill.ts";
import { fleet } from "./fleet.ts";
import { targets } from "./targets.ts";
import { wide } from "./wide.ts";

const SUITES = { targets, fleet, wide, bill };
const [name, ...words] = process.argv.slice(2);
if (name && !Object.hasOwn(SUITES, name)) throw new Error(`Choose one of: ${Object.keys(SUITES).join(", ")}.`);

console.log(
  `Real Pi processes and a SCRIPTED model on loopback. Node ${process.versions.node}, ${availableParallelism()} cores.`,
);
for (const suite of name ? [SUITES[name]] : [targets, fleet, () => bill(["anthropic"])]) await suite(words);
