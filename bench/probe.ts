// Loaded into the Pi under test: the floors, and gauges for the event loop, the heap and the screen.
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const done = { content: [{ type: "text", text: "done" }], details: {} };
const parameters = {
  type: "object",
  properties: { count: { type: "number" }, atOnce: { type: "number" }, body: { type: "object" } },
};

export default function (pi) {
  pi.registerTool({
    name: "bare_reads",
    label: "",
    description: "",
    parameters,
    async execute(_id, { count }, _signal, _update, ctx) {
      for (let n = 0; n < count; n++) await ctx.executeTool("read", { path: "a.txt" });
      return done;
    },
  });

  // `body` is a child's recorded request, so the floor sends the same bytes.
  pi.registerTool({
    name: "bare_requests",
    label: "",
    description: "",
    parameters,
    async execute(_id, { count, body, atOnce = 6 }, _signal, _update, ctx) {
      const shared = { systemPrompt: body.messages[0].content, tools: body.tools.map((tool) => tool.function) };
      let next = 0;
      const work = async () => {
        while (next < count) {
          const messages = [{ role: "user", content: `JOB ${next++}`, timestamp: Date.now() }];
          const { errorMessage } = await ctx.modelRegistry.streamSimple(ctx.model, { ...shared, messages }).result();
          if (errorMessage) throw new Error(errorMessage);
        }
      };
      await Promise.all(Array.from({ length: atOnce }, work));
      return done;
    },
  });

  let timer;
  let stallMs = 0;
  let frames = [];
  pi.registerCommand("gauge", {
    handler(name, ctx) {
      clearInterval(timer);
      globalThis.gc();
      const { heapUsed } = process.memoryUsage();
      const path = join(process.env.HOME, name);
      writeFileSync(`${path}.tmp`, JSON.stringify({ stallMs, frames, heapUsed }));
      renameSync(`${path}.tmp`, path);
      [stallMs, frames] = [0, []];
      let last = performance.now();
      const tick = () => {
        stallMs = Math.max(stallMs, performance.now() - last - 5);
        last = performance.now();
      };
      // A first gauge also times each frame of the fleet view.
      if (!timer) timeOverlays(ctx, (ms) => frames.push(ms));
      timer = setInterval(tick, 5).unref();
    },
  });
}

function timeOverlays(ctx, record) {
  ctx.ui.setWidget("probe", (tui) => {
    const show = tui.showOverlay.bind(tui);
    tui.showOverlay = (component, options) => {
      const render = component.render.bind(component);
      component.render = (width) => {
        const started = performance.now();
        const lines = render(width);
        record(performance.now() - started);
        return lines;
      };
      return show(component, options);
    };
    return { render: () => [], invalidate() {} };
  });
}
