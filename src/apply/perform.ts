// One step that is no edit of the Node: recheck, then call. The read-back is the next snapshot.
import type { DeletableKind } from "../model/cluster.ts";
import { identify } from "../model/identity.ts";
import type { Ref } from "../model/machine.ts";
import { type Outcome, stale } from "../model/outcome.ts";
import type { Proposal, ProposalOf } from "../model/proposal.ts";
import type { ObjectRef } from "../model/records.ts";
import type { ApplyDeps } from "./deps.ts";
import { type NodeEdit, placeholder, removePlaceholder } from "./node-steps.ts";
import { removePod } from "./pod-steps.ts";
import { type Guard, unlessRecent, type Write } from "./recheck.ts";
import { detach, powerOff, sourceFor } from "./source-steps.ts";

/** Rejects only if a read fails before the write is sent. */
export function perform(step: Exclude<Proposal, NodeEdit>, deps: ApplyDeps, guard: Guard): Promise<Outcome> {
  const { cluster, snapshot } = deps;
  const machine = (): Ref => required(identify(snapshot).ref, step);

  switch (step.action) {
    case "detach":
      return detach(step, deps, guard);
    case "powerOff":
      return powerOff(step, machine(), deps, guard);
    case "powerOn":
      return guard(step, (deadline) => sourceFor(deps, machine()).power.powerOn(machine(), deadline));
    case "answerHook": {
      const ref = step.machine ?? machine();
      return required(sourceFor(deps, ref).power.answerHook?.(ref, step.hook, step.answer), step);
    }
    case "placeholder":
      return placeholder(step, required(snapshot.nodeName, step), deps, guard);
    case "removePlaceholder":
      return removePlaceholder(required(snapshot.nodeName, step), deps);
    case "evict":
      return guard(step, (deadline) => cluster.evict(step.object, deadline));
    case "delete":
      if (step.kind === "pod") return removePod(step, deps, guard);
      return guard(step, (deadline) => cluster.remove(step.kind, step.object, deadline));
    case "discard":
      return discard(step, deps, guard);
    case "reattach":
      return guard(step, (deadline) => cluster.markDetached(step.object, deadline));
    case "liftFinalizers":
      return guard(step, (deadline) => cluster.setFinalizers(step.kind, step.object, step.keep, deadline));
  }
}

export function required<T>(value: T | undefined, step: Proposal): T {
  if (value === undefined) throw new Error(`"${step.summary}" was planned without what it needs.`);
  return value;
}

/** Members of one workload sit on different machines, under different locks, so they take turns through the store. */
async function discard(step: ProposalOf<"discard">, deps: ApplyDeps, guard: Guard): Promise<Outcome> {
  const { cluster, store, clock } = deps;
  const member = step.pod.name;
  const ourTurn = await store.turns.update(step.workload, (turn) => {
    if (turn?.member === member) return { ...turn, atMs: clock.now() };
    const before = turn && { member: turn.member, atMs: turn.atMs };
    return turn?.atMs === step.previousAtMs ? { member, atMs: clock.now(), before } : undefined;
  });
  if (!ourTurn) return stale("Another member has gone first.");
  const write: Write = (deadline) => cluster.remove("claim", step.object, deadline);
  return guard(step, write, async () => unlessRecent(deps));
}

/** The objects that the step removes for good, or causes to be removed. */
export function doomedBy(step: Proposal): [DeletableKind, ObjectRef][] {
  if (step.action === "delete") return [[step.kind, step.object]];
  if (step.action === "evict" && step.ownerless) return [["pod", step.object]];
  if (step.action !== "discard") return [];
  return [
    ["claim", step.object],
    ["volume", step.volume],
    ["pod", step.pod],
  ];
}
