// Drives a real Pi's TUI in a tmux server of its own.
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { until } from "./world.ts";

let servers = 0;

export async function startTerminal(world, args = [], { columns = 110, rows = 50, ready = "[Extensions]" } = {}) {
  const socket = ["-u", "-f", "/dev/null", "-S", join(world.home, `tmux-${++servers}`)];
  const tmux = (...words) =>
    execFileSync("tmux", [...socket, ...words], { env: { ...world.env, COLORTERM: "truecolor" }, encoding: "utf8" });
  tmux(
    "new-session",
    "-d",
    "-x",
    `${columns}`,
    "-y",
    `${rows}`,
    "-c",
    world.cwd,
    // Pi warns about tmux's key settings at a moment of its own choosing.
    ...["env", "-u", "TMUX"],
    ...world.command(args),
    ";",
    "set",
    "-s",
    "escape-time",
    "0",
  );
  const pid = Number(tmux("display", "-p", "#{pane_pid}"));
  const isRunning = () => spawnSync("tmux", [...socket, "has-session"], { env: world.env }).status === 0;
  const matches = (pattern) =>
    typeof pattern === "string" ? terminal.screen().includes(pattern) : pattern.test(terminal.screen());

  const terminal = {
    pid,
    tmux,
    screen: (...options) => tmux("capture-pane", "-p", ...options),
    keys: (...keys) => tmux("send-keys", ...keys),
    type: (text) => tmux("send-keys", "-l", "--", text.replace(/;$/, "\\;")),
    /** Pastes, so that no completion list opens, and presses Enter. */
    enter(text) {
      execFileSync("tmux", [...socket, "load-buffer", "-"], { input: text, env: world.env });
      tmux("paste-buffer", "-p", ";", "send-keys", "Enter");
    },
    async see(pattern) {
      await until(
        () => matches(pattern),
        () => `${pattern} on this screen:\n${terminal.screen()}`,
      );
      return terminal.screen();
    },
    ask(text, pattern) {
      terminal.enter(text);
      return terminal.see(pattern);
    },
    press(keys, pattern) {
      terminal.keys(...keys);
      return terminal.see(pattern);
    },
    gone: (pattern) =>
      until(
        () => !matches(pattern),
        () => `${pattern} to leave this screen:\n${terminal.screen()}`,
      ),
    resize: (width, height) => tmux("resize-window", "-x", `${width}`, "-y", `${height}`),
    async quit() {
      terminal.enter("/quit");
      await until(() => !isRunning());
    },
    async kill() {
      if (!isRunning()) return;
      process.kill(pid, "SIGKILL");
      await until(() => !isRunning());
    },
  };
  world.cleanups.push(() => terminal.kill());
  await terminal.see(ready);
  await terminal.see(/main *\n*$/);
  return terminal;
}
