// Usage: npm run soak [-- <cases> [<seed>]]. Linux only, since it looks for leftovers in /proc.
import { HOSTS } from "../support/world.ts";
import { soak } from "./campaign.ts";

const [cases = 1000, seed = 1] = process.argv.slice(2).map(Number);
console.log(`${cases} random cases from seed ${seed}, on real Pi processes with a SCRIPTED model.`);
await Promise.all(
  HOSTS.map(async (host, index) =>
    console.log(`Pi ${host}`, await soak(host, seed + index, Math.ceil(cases / HOSTS.length))),
  ),
);
