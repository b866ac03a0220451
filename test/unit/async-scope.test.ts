import * as fc from "fast-check";
import { expect, test } from "vitest";
import { noUsage } from "../../src/snippet-api/usage.ts";
import { bothEngines } from "../support/engines.ts";

/** Each child answers with the stage that it was spawned in. */
const run = bothEngines(({ name, args }) => {
  if (name === "spawn") return { result: { ok: true, text: args.stage?.id ?? "top", usage: noUsage() }, at: 0 };
  if (args.step === "open") return { id: "w", runDir: "w", cwd: ".", concurrency: 9, needs: [] };
});

/** Statements in an async function. `@` is a spawn, `#` more statements, and `%` a promise to wait for. */
const FORMS = [
  "await %; @",
  "try { await %.then(() => { throw 1 }) } catch { @ } finally { @ }",
  "await %.then(() => { @ }).finally(() => { @ })",
  "await %.then(() => Promise.reject(1)).catch(async () => { # })",
  "await Promise.all([%, (async () => { # })()]); @",
  "await Promise.race([%, %]); await Promise.any([%]); await Promise.allSettled([%]); @",
  "await (async () => %)(); @",
  "await new Promise((done) => setTimeout(async () => { #; done() }, 1))",
  "await new Promise((done) => { const id = setInterval(() => { clearInterval(id); @; done() }, 1) })",
  "await new Promise((done) => queueMicrotask(() => { @; done() }))",
  "for await (const _ of [%, 1, %]) { @ } @",
  "for await (const _ of (async function* () { @; yield %; @; yield; @; # })()) { @ } @",
  "for await (const _ of (async function* () { try { yield % } finally { @; await %; @ } })()) break; @",
  "for await (const _ of (async function* () { yield* [%]; @; yield* (async function* () { yield %; @ })(); @ })()) @",
  "await (async function* () { try { return % } finally { @ } })().next(); @",
  "{ const g = (async function* () { yield %; @; yield %; @ })(); await Promise.all([g.next(), g.next(), g.next()]) }",
  "await Array.fromAsync([%, %], () => { @ }); @",
  "await { then(done) { @; %.then(done) } }; @",
  "await Promise.all([{ then(done) { @; done() } }, %.then(() => ({ then(done) { @; done() } }))])",
  "await (async () => { await %; return { then(done) { @; done() } } })()",
  "{ await using _ = { async [Symbol.asyncDispose]() { await %; @ } }; await % } @",
  "await z.number().refine(async () => { await %; return true }).transform(() => { @ }).parseAsync(1); @",
  "await new Promise((done) => AbortSignal.timeout(1).addEventListener('abort', () => { @; done() }))",
  "{ const c = new AbortController(); c.signal.onabort = () => { @ }; await %; c.abort() }",
  "await new (class { async m() { await %; @ } })().m()",
];
/** All gates share the first three, and the last of them to arrive settles `meeting`. */
const PROMISES = ["meeting", "meeting.then(() => child)", "timer", "Promise.resolve()", "spawn(job)"];

/** Fills the holes of a form, taking each choice from `choices`. */
function write(choices, spawnCode, depth = 0) {
  const pick = (list) => list[choices.next().value % list.length];
  return pick(FORMS).replace(/[@#%]/g, (hole) => {
    if (hole === "%") return pick(PROMISES);
    return hole === "#" && depth < 2 ? write(choices, spawnCode, depth + 1) : spawnCode();
  });
}

test("in any program, each spawn belongs to the stage whose gate made it, in both engines", () =>
  fc.assert(
    fc.asyncProperty(fc.noBias(fc.array(fc.nat(), { minLength: 500, maxLength: 500 })), async (numbers) => {
      const choices = numbers.values();
      const expected = {};
      const body = (stage) => {
        const spawnCode = () => {
          const key = `${stage}${Object.keys(expected).length}`;
          expected[key] = stage;
          return `probe("${key}")`;
        };
        return [1, 2].map(() => write(choices, spawnCode)).join(";\n");
      };
      const gate = (id) => `{ id: "${id}", prompt: "p", gate: async () => { arrive(); ${body(id)}; return true } }`;
      const code = `const job = { prompt: "p", text: true }, seen = [];
        const probe = (key) => void seen.push(spawn(job).then(({ text }) => [key, text]));
        let missing = 3, meet;
        const meeting = new Promise((done) => { meet = done }), arrive = () => --missing || meet();
        const child = meeting.then(() => spawn(job)), timer = meeting.then(() => new Promise((done) => setTimeout(done, 1)));
        const flow = runWorkflow({ name: "w", stages: [${["a", "b", "c"].map(gate)}] });
        ${body("top")};
        const { ok } = await flow, found = await Promise.all(seen);
        return { ok, stray: found.filter(([key, stage]) => !key.startsWith(stage)), found: Object.fromEntries(found) }`;
      const right = { value: { ok: true, stray: [], found: expected } };
      expect(await run(code), code).toEqual({ sandbox: right, node: right });
    }),
    { seed: 13, endOnFailure: true, numRuns: 60 },
  ));

test("code that one stage sets off in another's object runs where Node runs it", async () => {
  const { sandbox, node } = await run(`const seen = {}, stop = new AbortController();
    const probe = (key) => { seen[key] = spawn({ prompt: "p", text: true }) };
    stop.signal.addEventListener("abort", () => probe("listener"));
    const steps = (async function* () { yield; probe("resumed"); try { yield } finally { probe("closed") } })();
    await steps.next();
    const gate = async () => { stop.abort(); await steps.next(); await steps.return(); return true };
    await runWorkflow({ name: "w", stages: [{ id: "a", prompt: "p", gate }] });
    return Promise.all(Object.entries(seen).map(async ([key, child]) => key + " in " + (await child).text))`);
  expect(sandbox.value).toEqual(["listener in a", "resumed in a", "closed in a"]);
  expect(sandbox).toEqual(node);
});

test.each([
  "let n = 1; const a = await n++\n(() => n++)(); return [a, n]",
  "const all = []; for await (const _ of (async function* () { yield\n[1].map((n) => all.push(n)) })()); all",
  "with ({ a: 010 }) { leaked = await a } return leaked",
  "var yield = 2; const f = async () => (1, yield); return await(0, f())",
  "for (var i = await 0, all = []; i < 2; i++) if (i) all.push(await i)\nelse all.push(0)\nreturn all",
  "const all = []; await Promise.all([(async () => { await 0; all.push(1); await 0; all.push(3) })(), Promise.resolve().then(() => all.push(2))]); all",
  "let closed; try { for await (const _ of (function* () { try { yield Promise.reject(1) } finally { closed = 1 } })()); } catch (e) { return [e, closed] }",
  "[await Array.fromAsync({ length: 1, 0: Promise.resolve(1) }), await Array.fromAsync('ab', async (c, i) => c + i)]",
  "class P extends Promise {}; [P.resolve(1).then() instanceof P, await P.resolve(2), (async () => {}).constructor.name]",
])("the sandbox gives what Node gives for %j", async (code) => {
  const { sandbox, node } = await run(code);
  expect(node.value).toBeDefined();
  expect(sandbox).toEqual(node);
});
