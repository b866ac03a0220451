// The main job with no key and no network: a real Pi, a scripted model, and children that read this project's source.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { formatCost } from "../src/base/text.ts";
import { startPi } from "../test/support/rpc.ts";
import { createWorld, ROOT } from "../test/support/world.ts";

const files = readdirSync(join(ROOT, "src"), { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts"))
  .sort()
  .slice(0, 30)
  .map((file) => `src/${file}`);

const snippet = `const files = ${JSON.stringify(files)};
const Facts = z.object({ lines: z.int(), exports: z.array(z.string()) });
const results = await Promise.all(files.map((file) => spawn({ prompt: \`Read \${file} and list its exports\`, outputSchema: Facts })));
const rows = results.map((r, i) => ({ file: files[i], ...(r.ok ? r.data : { error: r.error }) }));
export default rows.sort((a, b) => b.lines - a.lines).slice(0, 5)
  .map((row) => \`\${row.file}: \${row.lines} lines; exports \${row.exports.slice(0, 3).join(", ")}\`).join("\\n");`;

const world = await createWorld();
world.cwd = ROOT;
world.model.child = ({ prompt, results: [content] }) => {
  if (content === undefined) return { delayMs: 150, calls: [{ name: "read", args: { path: prompt.split(" ")[1] } }] };
  const exports = [...content.matchAll(/^export (?:async )?\w+ (\w+)/gm)].map((match) => match[1]);
  return { delayMs: 150, answer: { lines: content.trimEnd().split("\n").length, exports } };
};

try {
  console.log("A real Pi, offline. The model is SCRIPTED, on loopback, and its prices are made up.\n");
  console.log(
    `It calls codemode with:\n\n${snippet.replace(/\[".*"\]/, `["${files[0]}", …${files.length - 1} more]`)}\n`,
  );
  const pi = await startPi(world);
  let shown = 0;
  const progress = setInterval(() => {
    const { counts, usage } =
      pi.events.findLast(({ partialResult }) => partialResult?.details?.counts)?.partialResult.details ?? {};
    if (!counts || counts.done === shown) return;
    shown = counts.done;
    console.log(
      `  ${counts.queued} queued, ${counts.running} running, ${counts.done} done, ${counts.failed} failed, ${formatCost(usage.cost)}`,
    );
  }, 100).unref();
  const { text, isError, details } = await pi.run(snippet, { label: "The longest files" });
  clearInterval(progress);
  console.log(`\nAnd gets back:\n\n${text}\n\nTo use your own model: npm run pi`);
  process.exitCode = isError || details.counts.done !== files.length ? 1 : 0;
} finally {
  await world.close();
}
