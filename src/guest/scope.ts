import type { StageRef } from "../engine/protocol.ts";
import type { Usage } from "../snippet-api/types.ts";
import { engine } from "./host-calls.ts";

/** What a spawn inherits from the place it is made in: the snippet itself, or a workflow's stage. */
export interface Scope {
  parent?: Scope;
  stage?: StageRef;
  signal?: AbortSignal;
  /** Adds up what is spawned here and below. */
  usage?: Usage;
  /** While a gate runs whose draft is in the tree: that draft. */
  judges?: string;
}

/** The `sharesTree` stages that hold the working tree now. */
export const treeHolders = new Set<Scope>();
let root: Scope;

export function resetScopes(): void {
  treeHolders.clear();
  root = {};
}

export function currentScope(): Scope {
  return engine.scopes.current() ?? root;
}

/** The scope and its ancestors, nearest first. */
export function lineage(scope: Scope): Scope[] {
  return scope.parent ? [scope, ...lineage(scope.parent)] : [scope];
}

export function stageOf(scope: Scope): StageRef | undefined {
  return lineage(scope).find(({ stage }) => stage)?.stage;
}
