// Up to three runs that work in the background during a case. They have a server of their own, so that the case's own counts stay exact.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ANSWER_COST, startModel } from "../support/model.ts";
import { readJson, readLines, until, write } from "../support/world.ts";

export async function startCompanionModel(world) {
  const model = await startModel();
  const path = join(world.agentDir, "models.json");
  const { providers } = readJson(path);
  write(path, { providers: { ...providers, aside: { ...providers.scripted, baseUrl: `${model.url}/v1` } } });
  world.cleanups.push(() => model.close());
  return model;
}

function snippetOf({ items, sharesTree }, name) {
  const stage = `{ id: "s", prompt: "${name}", model: "aside/main", foreach: ${JSON.stringify([...Array(items).keys()])}, sharesTree: ${sharesTree} }`;
  return `(await runWorkflow({ name: "w", stages: [${stage}] })).outcomes.s.output`;
}

export class Companions {
  ids = [];

  constructor(world, model, drawn) {
    Object.assign(this, { world, model, drawn });
  }

  /** Their children wait until the case's own run has been asked for. */
  async start(pi, name) {
    const go = Promise.withResolvers();
    this.model.reset();
    this.model.child = async ({ prompt }) => {
      await go.promise;
      await sleep(this.drawn[Number(/side(\d)/.exec(prompt)[1])].delayMs);
      return prompt.replace(/\s+/, "#");
    };
    if (this.drawn.length === 0) return;
    const calls = this.drawn.map((each, n) => ({
      name: "codemode",
      args: { code: snippetOf(each, `${name}-side${n}`), background: true },
    }));
    this.ids = (await pi.calls(calls)).map(({ details }) => details.runId);
    this.sessionFile = await pi.sessionFile();
    void pi.next(({ type }) => type === "tool_execution_start").then(go.resolve, go.resolve);
  }

  notices() {
    const entries = this.ids.length > 0 ? readLines(this.sessionFile) : [];
    return entries.filter(({ customType }) => customType === "codemode-result").slice(-8);
  }

  /** Checks that no result is lost or delivered twice, and resolves to what they have cost. `stopped` runs may have ended early. */
  async finish(pi, name, stopped) {
    const deliveries = (id) => this.notices().filter(({ details }) => details.runIds.includes(id));
    await until(
      () => this.ids.every((id) => deliveries(id).length > 0),
      () => `the results of ${this.ids}`,
    );
    await until(async () => !(await pi.send("get_state")).isStreaming);
    for (const [n, id] of this.ids.entries()) {
      assert.equal(deliveries(id).length, 1, "a result was delivered twice");
      const text = deliveries(id)[0]
        .content.map((block) => block.text)
        .join("");
      const answers = JSON.stringify(
        Array.from({ length: this.drawn[n].items }, (_, item) => `${name}-side${n}#${item}`),
      );
      assert.ok(
        text.includes(answers) ||
          text.includes(`crashed: ENOSPC: no space left on device\n[End of the result of run ${id}.]`) ||
          (stopped && text.includes(`${id} was cancelled`)),
        `a result is wrong: ${text}`,
      );
    }
    if (!stopped) return this.model.completed * ANSWER_COST;
    return this.ids.reduce((sum, id) => sum + readJson(this.world.runFile(id, "run.json")).usage.cost, 0);
  }

  /** Nobody worked while a `sharesTree` stage's child did. Returns how many such children there were. */
  checkTreeLock(runId, ownStages) {
    const worked = [runId, ...this.ids].flatMap((id, n) => {
      const path = (child) => join(this.world.agentDir, "subagent-runs/codemode", `${id}-${child}.json`);
      const children = Array.from({ length: 20 }, (_, child) => path(child + 1))
        .filter(existsSync)
        .map(readJson);
      const isAlone = ({ stage }) => (n === 0 ? ownStages[stage] : this.drawn[n - 1].sharesTree);
      return children.flatMap((child) => (child.workAt && child.endedAt ? [{ ...child, alone: isAlone(child) }] : []));
    });
    const editors = worked.filter(({ alone }) => alone);
    for (const editor of editors) {
      const other = worked.find(
        (each) => each !== editor && each.workAt < editor.endedAt && editor.workAt < each.endedAt,
      );
      assert.equal(other?.runId, undefined, `a child worked beside ${editor.runId} of a sharesTree stage`);
    }
    return editors.length;
  }
}
