import type { StageRef } from "../engine/protocol.ts";
import { engine, type Scope } from "./host-calls.ts";

export type { Scope };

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
