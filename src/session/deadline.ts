import { Countdown } from "../base/countdown.ts";
import { formatDuration } from "../base/text.ts";
import { LIMITS } from "../config/limits.ts";
import type { Config } from "../config/settings.ts";
import type { RunState } from "../state/run-state.ts";

/** A clock that stands still for as long as `isStopped` says so. Returns what ends it for good. */
function watchClock(state: RunState, ms: number, expire: () => void, isStopped: () => unknown): () => void {
  const clock = new Countdown(ms, expire);
  let release: (() => void) | undefined;
  const on = (): void => {
    if (isStopped()) release ??= clock.hold();
    else {
      release?.();
      release = undefined;
    }
  };
  on();
  state.listen({ on });
  return () => void clock.hold();
}

/**
 * Ends a run whose time is up. Time does not pass while it is paused or waits for the user. Returns the undo.
 * Only the model's runs have a limit that nobody asked for, and only while they hold up the conversation.
 */
export function startDeadline(
  state: RunState,
  config: Config,
  given: (number | undefined)[],
  halt: (reason: string) => void,
): () => void {
  const { run } = state;
  const byModel = run.entry === "tool";
  const asked = Math.min(...given.filter((ms) => ms !== undefined));
  const usersCap = byModel ? config.maxTimeoutMs : undefined;
  const timeOut = (ms: number, why: string) => (): void => halt(`The run timed out after ${formatDuration(ms)}${why}`);
  const advice = byModel ? ". For a long job, raise timeoutMs or pass background: true." : ".";
  const isWaiting = (): unknown => run.paused || run.asking;

  const chosen = Math.min(asked, usersCap ?? asked);
  const stops = [
    watchClock(state, chosen, timeOut(chosen, chosen < asked ? ", the user's maxTimeoutMs." : advice), isWaiting),
  ];
  if (byModel && (usersCap === undefined || asked === Number.POSITIVE_INFINITY)) {
    const why =
      ", the default for a run in the foreground, which timeoutMs can raise only up to the user's maxTimeoutMs. Pass background: true for a long job.";
    stops.push(
      watchClock(state, LIMITS.runTimeoutMs, timeOut(LIMITS.runTimeoutMs, why), () => isWaiting() || run.background),
    );
  }
  return () => stops.map((stop) => stop());
}
