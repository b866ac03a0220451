// A shell command's result. Models often take it for a string, or forget that a failed command does not reject.
import { setOwn } from "../base/objects.ts";

interface CommandResult {
  output: string;
  exit_code: number;
}

const COMMAND_CHARS = 100;

/** The failed commands whose exit code has not been read. */
const unchecked = new Map<object, string>();

/** Makes a result act as its output, and answer to the names that Node's `exec` uses. */
const LIKE_A_STRING = {};

function addGetter(name: PropertyKey, get: (result: CommandResult) => unknown): void {
  Object.defineProperty(LIKE_A_STRING, name, {
    get() {
      return get(this);
    },
    set(value) {
      setOwn(this, name, value);
    },
  });
}

for (const name of Reflect.ownKeys(String.prototype)) {
  if (name === "constructor") continue;
  addGetter(name, ({ output }) => {
    const member = Reflect.get(Object(output), name);
    return typeof member === "function" ? member.bind(output) : member;
  });
}
addGetter("stdout", ({ output }) => output);
// The output holds both streams.
addGetter("stderr", () => "");
addGetter("exitCode", ({ exit_code }) => exit_code);

/** Any value that is not a command's result stays as it is. */
export function asCommandResult(value: unknown, args: unknown): unknown {
  const { output, exit_code } = (value ?? {}) as Partial<CommandResult>;
  const { command } = (args ?? {}) as { command?: unknown };
  if (typeof output !== "string" || typeof exit_code !== "number" || typeof command !== "string") return value;
  const result = Object.setPrototypeOf(value, LIKE_A_STRING);
  if (exit_code === 0) return result;
  const words = command.trim().replace(/\s+/g, " ");
  const shown = words.length > COMMAND_CHARS ? `${words.slice(0, COMMAND_CHARS)}…` : words;
  unchecked.set(result, `${JSON.stringify(shown)} exited with ${exit_code}`);
  let code: unknown = exit_code;
  return Object.defineProperty(result, "exit_code", {
    get() {
      unchecked.delete(result);
      return code;
    },
    set(changed) {
      code = changed;
    },
  });
}

export function takeUncheckedCommands(): string[] {
  const commands = [...unchecked.values()];
  unchecked.clear();
  return commands;
}
