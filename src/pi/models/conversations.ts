import { randomUUID } from "node:crypto";
import { cleanupSessionResources } from "@mariozechner/pi-ai";
import { remember } from "../../base/objects.ts";
import type { Routing } from "../release/release.ts";

/** What Pi needs to remember between the requests of a run's children. */
export class Conversations {
  /** Shared by a run's children, so that providers route them to the same prompt cache. */
  readonly cacheKey = randomUUID();
  readonly #routings = new Map<string, Routing>();
  readonly #sockets = new Map<string, string>();

  routing(conversation: string): Routing {
    return remember(this.#routings, conversation, () => ({}));
  }

  /** A session id for this conversation alone. Pi keeps one socket open for each id. */
  socket(conversation: string): string {
    return remember(this.#sockets, conversation, randomUUID);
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
