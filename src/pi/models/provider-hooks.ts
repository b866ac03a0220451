import type { Api, Model, ProviderHeaders, ProviderResponse } from "@mariozechner/pi-ai";
import type { Hooks } from "../internals.ts";

export interface ProviderHooks {
  onPayload(payload: unknown): Promise<unknown>;
  onResponse(response: ProviderResponse): Promise<void>;
  transformHeaders?(headers: ProviderHeaders): Promise<ProviderHeaders>;
  onProviderStreamEvent?(data: unknown, model: Model<Api>): Promise<void>;
}

/** Request options that show a request of ours to the session's provider hooks, as Pi does with the parent's. May throw. */
export function providerHooks(hooks: Hooks, model: Model<Api>, signal: AbortSignal): ProviderHooks {
  const runner = hooks.seenFrom({ model, signal });
  return {
    onPayload: (payload) => runner.emitBeforeProviderRequest(payload),
    async onResponse({ status, headers }) {
      await runner.emit({ type: "after_provider_response", status, headers });
    },
    // Pi 0.73 has neither of these two events, and never calls these options.
    transformHeaders: (headers) => runner.emitBeforeProviderHeaders(headers),
    onProviderStreamEvent: runner.hasHandlers("provider_stream_event")
      ? async (data, { provider, api, id }) =>
          void (await runner.emit({ type: "provider_stream_event", data, provider, api, model: id }))
      : undefined,
  };
}
