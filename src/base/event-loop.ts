const SLICE_MS = 8;

let sliceBegan: number | undefined;
let line: Promise<unknown> = Promise.resolve();

function waitIfDue(): Promise<void> | undefined {
  if (sliceBegan === undefined) {
    sliceBegan = performance.now();
    setImmediate(() => {
      sliceBegan = undefined;
    });
  }
  return performance.now() - sliceBegan < SLICE_MS ? undefined : new Promise((resolve) => setImmediate(resolve));
}

/**
 * Await it between pieces of work on Pi's main thread: it lets the event loop turn every few milliseconds.
 * Callers go on one at a time and in order, so ten thousand that wake together are spread out too.
 */
export function yieldToEventLoop(): Promise<unknown> {
  line = line.then(waitIfDue);
  return line;
}
