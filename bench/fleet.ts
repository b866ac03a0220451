// The fleet view in a real terminal.
import { setTimeout as sleep } from "node:timers/promises";
import { startPi } from "../test/support/rpc.ts";
import { startTerminal } from "../test/support/terminal.ts";
import { HOSTS, until } from "../test/support/world.ts";
import { alternate, benchWorld, fanOut, figure, gauge, median, PROBE, printHeader, printRow } from "./measure.ts";

/** From the key press until tmux shows rows, so it includes tmux's own round trips. */
async function timeOpening(terminal, command) {
  terminal.type(`${command} `);
  await sleep(300);
  const started = performance.now();
  terminal.keys("Enter");
  while (!/✓ \w{10} /.test(terminal.screen())) await sleep(1);
  const ms = performance.now() - started;
  terminal.keys("C-c");
  await terminal.gone("Fleet");
  await sleep(1000);
  return ms;
}

export async function fleet() {
  printHeader("Fleet view", "Pi", "Ours (ms)", "Target");
  for (const host of HOSTS) {
    const world = await benchWorld(host);
    try {
      const pi = await startPi(world);
      for (let run = 0; run < 200; run++) await pi.run(fanOut(50));
      await pi.quit();
      const terminal = await startTerminal(world, PROBE);
      await terminal.ask(`=${fanOut(6)}`, "$1 6");
      const opening = await alternate(5, {
        session: () => timeOpening(terminal, "/fleet"),
        all: () => timeOpening(terminal, "/fleet all"),
      });
      printRow("`/fleet` with 10,000 records on disk", host, figure(opening.session), "< 100");
      printRow("`/fleet all`, likewise", host, figure(opening.all), "< 100");

      Object.assign(world, { delayMs: 300, jobs: 0 });
      terminal.enter(`=${fanOut(1000)}`);
      await until(() => world.jobs > 6);
      await gauge(world, terminal.enter);
      await terminal.press(["M-a"], "Fleet");
      for (let step = 0; step < 40; step++, await sleep(50)) terminal.keys("NPage");
      terminal.keys("C-c");
      await terminal.gone("Fleet");
      const { frames } = await gauge(world, terminal.enter);
      printRow(
        "A frame with 1,000 live children",
        host,
        `${figure(median(frames))}, at most ${figure(Math.max(...frames))}`,
        "< 16",
      );
    } finally {
      await world.close();
    }
  }
}
