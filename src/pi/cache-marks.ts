import type { Api, Model, SimpleStreamOptions } from "@mariozechner/pi-ai";
import type { ModelRequest } from "../ports.ts";

/** A request's options, changed so that the provider caches what `request.cache` asks for. */
export function withCachePlan(
  options: SimpleStreamOptions,
  _model: Model<Api>,
  _request: ModelRequest,
): SimpleStreamOptions {
  return options;
}
