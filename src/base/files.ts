import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  createReadStream,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { createInterface } from "node:readline";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { hasCode, unlessMissing } from "./errors.ts";
import { yieldToEventLoop } from "./event-loop.ts";
import { isObject, parseJson } from "./objects.ts";

const PRIVATE_FILE = 0o600;

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** A path as people type it in Pi: `~` is their home, and the file picker puts `@` in front. */
export function typedPath(base: string, path: string): string {
  return resolve(base, path.replace(/^@/, "").replace(/^~(?=$|[\\/])/, homedir));
}

export function makeFolder(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** Runs `create`, and again after making the file's folder if that was missing. */
function inFolder<T>(path: string, create: () => T): T {
  try {
    return create();
  } catch (error) {
    if (!hasCode(error, "ENOENT")) throw error;
    makeFolder(dirname(path));
    return create();
  }
}

/** Atomic, and private to the user. */
export function writeWhole(path: string, data: string | Uint8Array): void {
  const draft = `${path}.${process.pid}.tmp`;
  inFolder(path, () => writeFileSync(draft, data, { mode: PRIVATE_FILE }));
  renameSync(draft, path);
}

function readBytes(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    return unlessMissing(error);
  }
}

/**
 * The text of a file that a person saved. A byte order mark names its encoding, as in Excel's "Unicode text". Without
 * one it is UTF-8, or else Windows-1252. Undefined if there is no such file.
 */
export function readText(path: string): string | undefined {
  const bytes = readBytes(path);
  return bytes && legacyHookDecode(bytes, isUtf8(bytes) ? "utf-8" : "windows-1252");
}

/** For what a program wrote, such as our own records, where no other encoding may be tried. */
export function readUtf8(path: string): string | undefined {
  const bytes = readBytes(path);
  return bytes && new TextDecoder().decode(bytes);
}

/** Undefined if there is no such file; throws if it is damaged. */
export function readJson(path: string): unknown {
  const text = readUtf8(path);
  return text === undefined ? undefined : JSON.parse(text);
}

export function listFolderSync(path: string): string[] {
  try {
    return readdirSync(path);
  } catch (error) {
    return unlessMissing(error) ?? [];
  }
}

export async function listFolder(path: string): Promise<string[]> {
  return (await readdir(path).catch(unlessMissing)) ?? [];
}

/** Runs `work` on each item, and lets Pi's event loop turn every few milliseconds. */
export async function inSlices<T>(items: Iterable<T>, work: (item: T) => unknown): Promise<void> {
  for (const item of items) {
    await work(item);
    await yieldToEventLoop();
  }
}

/** Reads the lines of a JSON Lines file that contain `wanted`. It skips what a crash or a full disk has torn. */
export async function readLines<T>(path: string, take: (value: T) => void, wanted: string): Promise<void> {
  try {
    for await (const line of createInterface({ input: createReadStream(path), crlfDelay: Number.POSITIVE_INFINITY })) {
      const value = line.includes(wanted) && parseLine<T>(line);
      if (value) take(value);
    }
  } catch (error) {
    unlessMissing(error);
  }
}

/** Undefined unless the text is a whole JSON object. */
export function parseLine<T>(line: string): T | undefined {
  const value = parseJson(line);
  return isObject(value) ? (value as T) : undefined;
}

/** A JSON Lines file. Each line is in the kernel's hands when `append` returns, so it survives SIGKILL. */
export class LineFile {
  readonly path: string;
  #fd: number | undefined;
  #torn = false;
  #closed = false;

  constructor(path: string) {
    this.path = path;
  }

  append(value: object): void {
    // Readline also breaks at these two, and JSON leaves them bare.
    const json = JSON.stringify(value).replace(/[\u2028\u2029]/g, (char) => `\\u${char.charCodeAt(0).toString(16)}`);
    this.#fd ??= inFolder(this.path, () => openSync(this.path, "a", PRIVATE_FILE));
    const line = `${this.#torn ? "\n" : ""}${json}\n`;
    this.#torn = true;
    appendFileSync(this.#fd, line);
    this.#torn = false;
    if (this.#closed) this.close();
  }

  /** A line can still be appended later. The file is then opened and closed for that line alone. */
  close(): void {
    const fd = this.#fd;
    this.#closed = true;
    this.#fd = undefined;
    if (fd !== undefined) closeSync(fd);
  }
}

/** `path` relative to `folder`; undefined if it lies outside. */
export function pathWithin(folder: string, path: string): string | undefined {
  const inner = relative(folder, path);
  return /^\.\.([\\/]|$)/.test(inner) || isAbsolute(inner) ? undefined : inner;
}

/** The same place under `to`; undefined if `path` is not under `from`. */
export function movedPath(path: string, from: string, to: string): string | undefined {
  const inner = pathWithin(from, path);
  return inner === undefined ? undefined : join(to, inner);
}
