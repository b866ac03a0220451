// The sandbox's thread. Each run gets a QuickJS instance of its own, made while the thread is idle.
import { JSException, type JSValueHandle, MAX_STACK_SIZE, QuickJS } from "quickjs-wasi";
import { LIMITS } from "../../config/limits.ts";
import { CELL } from "../../engine/channel.ts";
import { PROGRAM_FILE } from "../../engine/protocol.ts";
import { ask, builtFile, data, port, send } from "../thread-port.ts";

/** WebAssembly memory never shrinks, so a thread whose run grew past this is replaced. */
const REUSABLE_BYTES = 32 * 1024 * 1024;
const STOP = '{"type":"stop"}';

declare const WebAssembly: { Module: new (bytes: Uint8Array) => never };
const wasm = new WebAssembly.Module(builtFile("quickjs.wasm"));

function loadBundle(vm: QuickJS, name: string): JSValueHandle {
  return vm.evalBytecode(builtFile(`${name}.bytecode`));
}

interface Instance {
  deliver(json: string): void;
  /** True if the thread is fit for another run. */
  dispose(): boolean;
}

async function createInstance(): Promise<Instance> {
  const timers = new Map<number, () => void>();
  const invoke = (method: string, ...args: JSValueHandle[]): void =>
    guest.getProp(method).consume((fn) => vm.callFunction(fn, vm.undefined, ...args).dispose());

  const vm: QuickJS = await QuickJS.create({
    wasm,
    memoryLimit: LIMITS.sandboxHeapBytes,
    maxStackSize: MAX_STACK_SIZE,
    interruptHandler: () => Atomics.load(data.cells, CELL.interrupt) !== 0,
    onUnhandledRejection: (promise: JSValueHandle, reason: JSValueHandle, isHandled: boolean) =>
      void invoke(isHandled ? "handled" : "rejected", promise, reason),
  });

  const deliver = (json: string): void => {
    try {
      vm.newString(json).consume((text) => invoke("deliver", text));
      vm.executePendingJobs();
      invoke("drained");
    } catch (error) {
      // A JSException comes from the snippet. Any other error is a failure of QuickJS itself, and ends the thread.
      if (!(error instanceof JSException)) throw error;
      invoke("fail", error.handle);
    }
  };

  const setTimer = (id: number, ms: number): void => {
    timers.get(id)?.();
    timers.delete(id);
    if (ms < 0) return;
    const fire = (): void => {
      timers.delete(id);
      deliver(`{"type":"timer","id":${id}}`);
    };
    const cancel =
      ms === 0
        ? clearImmediate.bind(undefined, setImmediate(fire))
        : clearTimeout.bind(undefined, setTimeout(fire, Math.min(ms, LIMITS.timerMs)));
    timers.set(id, cancel);
  };

  const functions: Record<string, (a: JSValueHandle, b: JSValueHandle) => JSValueHandle> = {
    send(json) {
      send(json.toString());
      return vm.undefined;
    },
    timer(id, ms) {
      setTimer(id.toNumber(), ms.toNumber());
      return vm.undefined;
    },
    ask: (json) => vm.newString(ask(json.toString())),
    load: (name) => loadBundle(vm, name.toString()),
    evaluate: (script) => vm.evalCode(script.toString(), PROGRAM_FILE),
  };
  const native = vm.newObject();
  for (const [name, run] of Object.entries(functions)) native.setProp(name, vm.newFunction(name, run));
  const guest = vm.callFunction(loadBundle(vm, "boot").getProp("boot"), vm.undefined, native);

  return {
    deliver,
    dispose() {
      for (const cancel of timers.values()) cancel();
      const reusable = vm._getExports().memory.buffer.byteLength <= REUSABLE_BYTES;
      vm.dispose();
      return reusable;
    },
  };
}

// Messages stay in order because each waits on the same promise.
let instance = createInstance();
port.on("message", (json: string) => {
  if (json !== STOP) {
    void instance.then((current) => current.deliver(json));
    return;
  }
  instance = instance.then((current) => {
    send(JSON.stringify({ type: "stopped", reusable: current.dispose() }));
    return createInstance();
  });
});
