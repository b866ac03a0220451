import { Slots } from "../base/slots.ts";
import type { StageRef } from "../engine/protocol.ts";
import type { Usage } from "../snippet-api/types.ts";
import { engine } from "./host-calls.ts";

/** Each child holds one share of the working tree, and a `sharesTree` stage holds them all. */
export const WHOLE_TREE = 2 ** 30;

/** What a spawn inherits from the place it is made in: the snippet itself, or a workflow's stage. */
export interface Scope {
  parent?: Scope;
  /** Inside a `sharesTree` stage, that stage's own shares. Its gate can spawn while the stage holds the parent's. */
  tree?: Slots;
  stage?: StageRef;
  signal?: AbortSignal;
  /** Adds up what is spawned here and below. */
  usage?: Usage;
  /** When the last edit of the tree that this place follows ended. */
  after: number;
  /** While a `sharesTree` stage's gate runs: the draft that it judges. */
  judges?: string;
  /** By `runDir`: how each workflow that ran here moved `after`. */
  workflows?: Map<string, { from: number; to: number }>;
}

let root: Scope;

export function resetScopes(): void {
  root = { tree: new Slots(WHOLE_TREE), after: 0 };
}

export function currentScope(): Scope {
  return engine.scopes.current() ?? root;
}

/** The scope and its ancestors, nearest first. */
export function lineage(scope: Scope): Scope[] {
  return scope.parent ? [scope, ...lineage(scope.parent)] : [scope];
}

export function treeOf(scope: Scope): Slots {
  return scope.tree ?? treeOf(scope.parent ?? root);
}

/**
 * A gate may wait for a spawn that was made outside it, which in turn waits for the gate's stage to free the tree.
 * When nothing else can move, that spawn is the gate's own in effect, and goes ahead.
 */
export function breakTreeDeadlock(): boolean {
  return treeOf(root).overbook();
}
