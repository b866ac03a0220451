import { randomUUID } from "node:crypto";
import { cleanupSessionResources } from "@mariozechner/pi-ai";
import type { Routing } from "../release/release.ts";

/** What Pi needs to remember between the requests of a run's children. */
export class Conversations {
  /** Shared by a run's children, so that providers route them to the same prompt cache. */
  readonly cacheKey = randomUUID();
  readonly #routings = new Map<string, Routing>();
  readonly #sockets = new Map<string, string>();

  routing(conversation: string): Routing {
    const routing = this.#routings.get(conversation) ?? {};
    this.#routings.set(conversation, routing);
    return routing;
  }

  /** A session id for this conversation alone. Pi keeps one socket open for each id. */
  socket(conversation: string): string {
    const id = this.#sockets.get(conversation) ?? randomUUID();
    this.#sockets.set(conversation, id);
    return id;
  }

  /** A conversation that goes on after this gets a new socket. */
  closeSocket(conversation: string): void {
    const id = this.#sockets.get(conversation);
    this.#sockets.delete(conversation);
    if (id) cleanupSessionResources(id);
  }

  close(): void {
    for (const conversation of this.#sockets.keys()) this.closeSocket(conversation);
    cleanupSessionResources(this.cacheKey);
  }
}
