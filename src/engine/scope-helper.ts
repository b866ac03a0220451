/** The global that a compiled snippet passes each value through before it waits for it. */
export const SCOPE_HELPER = "__codemodeScope";

/** Each method returns something that the language treats just like the value that it was given. */
export interface ScopeHelper {
  /** For the operand of `await`, and of `yield` and `return` in an async generator. */
  wait(value: unknown): unknown;
  /** For the operand of `for await`, and of `yield*` in an async generator. */
  iterate(source: unknown): unknown;
  /** For the result of an async function. */
  adopt(value: unknown): unknown;
}
