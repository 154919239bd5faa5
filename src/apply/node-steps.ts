import { isIscsiOrFc } from "../model/attached.ts";
import type { NodeChange, OnUnreadable } from "../model/cluster.ts";
import { messageOf } from "../model/errors.ts";
import { isLate } from "../model/heartbeat.ts";
import {
  CORDON_MARK,
  FENCE_MARK,
  isAdopted,
  isOurTaint,
  isPlaceholder,
  KEEP_OFF,
  KEEP_OFF_MARK,
  OUT_OF_SERVICE,
  PLACEHOLDER_MARK,
  TAINT_MARK,
} from "../model/marks.ts";
import { type Outcome, stale } from "../model/outcome.ts";
import type { Proposal, ProposalOf } from "../model/proposal.ts";
import { type Node, pathOf, type Taint, type Volume } from "../model/records.ts";
import type { ApplyDeps } from "./deps.ts";
import type { Check, Guard } from "./recheck.ts";

/** Long enough for the attach/detach controller to see the placeholder. */
const PLACEHOLDER_MS = 300;
const MOST_RACES = 8;

const EDITS = ["unmark", "keepOff", "forgetMounts", "taint", "cordon", "markFenced"] as const;
export type NodeEdit = ProposalOf<(typeof EDITS)[number]>;

/** Each names the Node's resourceVersion, so they go one after another, in this order. */
export const nodeEditsAmong = (steps: readonly Proposal[]): NodeEdit[] =>
  EDITS.flatMap((action) => steps.filter((step): step is NodeEdit => step.action === action));

/** Gives the Node as the edit has left it. */
export async function editNode(
  step: NodeEdit,
  node: Node,
  { cluster }: ApplyDeps,
  guard: Guard,
): Promise<[Outcome, Node]> {
  const change = step.action === "forgetMounts" ? undefined : changeOf(step, node);
  const inUse = node.volumesInUse.filter((key) => step.action !== "forgetMounts" || !step.volumeKeys.includes(key));
  const { resourceVersion = node.resourceVersion, ...outcome } = await guard(step, (deadline) =>
    change ? cluster.patchNode(node, change, deadline) : cluster.setVolumesInUse(node, inUse, deadline),
  );
  const taints = change?.taints ?? node.taints;
  return [outcome, outcome.result === "done" ? { ...node, resourceVersion, taints, volumesInUse: inUse } : node];
}

function changeOf(step: Exclude<NodeEdit, { action: "forgetMounts" }>, node: Node): NodeChange {
  switch (step.action) {
    case "keepOff":
      return { taints: [...node.taints, KEEP_OFF] };
    case "taint":
      return {
        taints: [...node.taints, OUT_OF_SERVICE],
        annotations: { [TAINT_MARK]: step.proof.machine.id },
      };
    case "cordon":
      return { unschedulable: true, annotations: { [CORDON_MARK]: step.mark } };
    case "markFenced":
      return { annotations: { [FENCE_MARK]: step.mark } };
    case "unmark":
      return withoutMarks(node, step.marks);
  }
}

function withoutMarks(node: Node, marks: readonly string[]): NodeChange {
  const has = (mark: string): boolean => marks.includes(mark);
  const isLifted = (taint: Taint): boolean =>
    (has(TAINT_MARK) && isOurTaint(taint)) || (has(KEEP_OFF_MARK) && taint.key === KEEP_OFF_MARK);
  return {
    annotations: Object.fromEntries(marks.filter((mark) => mark in node.annotations).map((mark) => [mark, null])),
    ...(node.taints.some(isLifted) && { taints: node.taints.filter((taint) => !isLifted(taint)) }),
    ...((has(CORDON_MARK) || has(PLACEHOLDER_MARK)) && { unschedulable: false }),
    ...(has(PLACEHOLDER_MARK) && { labels: { [PLACEHOLDER_MARK]: null } }),
  };
}

/** One step from creation to deletion, so that no read of a source can make the placeholder last longer. */
export async function placeholder(
  step: ProposalOf<"placeholder">,
  name: string,
  deps: ApplyDeps,
  guard: Guard,
): Promise<Outcome> {
  const { cluster, clock } = deps;
  const isUnclaimed: Check = async () =>
    isLate(await cluster.get("lease", name), clock.now()) ? undefined : stale("A Lease of that name is moving.");
  const volumesInUse = [...(step.volumeKeys ?? []), ...(await ignoredBeyond(deps))];
  const node = { name, labels: { [PLACEHOLDER_MARK]: "true" }, volumesInUse };
  const created = await guard(step, (deadline) => cluster.createNode(node, deadline), isUnclaimed);
  if (created.result !== "done") return created;
  await clock.sleep(PLACEHOLDER_MS);
  // It has done its work. If it is still there, the next reconcile deals with it.
  const removed = await removePlaceholder(name, deps).catch((error: unknown) => stale(messageOf(error)));
  return { result: "done", detail: removed.detail };
}

/**
 * The keys of the ignored iSCSI and Fibre Channel volumes that the plan knows nothing of. No record need tie one to the
 * deleted Node that holds it, and to list one that is elsewhere does no harm.
 */
async function ignoredBeyond({ cluster, snapshot }: ApplyDeps): Promise<string[]> {
  const isUnknown = ({ key }: Volume): boolean =>
    isIscsiOrFc(key) && snapshot.volumeUses.every((use) => use.key !== key);
  // The sweep reports a volume that cannot be read. It must not hold every other node's release.
  const volumes = await cluster.list("volume", { onUnreadable: () => {} }, isUnknown);
  if (volumes.length === 0) return [];
  const marked = new Set<string>();
  const onUnreadable: OnUnreadable = (object) => void marked.add(pathOf(object));
  const lists = (["claim", "namespace"] as const).map((kind) =>
    cluster.list(kind, { onUnreadable }, ({ ignored }) => ignored),
  );
  for (const each of (await Promise.all(lists)).flat()) marked.add(pathOf(each));
  const ignored = volumes.filter(({ claim }) => claim && (marked.has(claim.namespace) || marked.has(pathOf(claim))));
  return [...new Set(ignored.flatMap(({ key }) => key ?? []))];
}

/** Controllers edit a new Node at once, so the precondition often fails. Each try looks for a kubelet again. */
export async function removePlaceholder(name: string, { cluster, clock, deadline }: ApplyDeps): Promise<Outcome> {
  for (let race = 0; ; race++) {
    const [node, lease] = await Promise.all([cluster.get("node", name), cluster.get("lease", name)]);
    if (!node || !isPlaceholder(node)) return stale("It had gone already.");
    if (isAdopted(node) || !isLate(lease, clock.now())) return stale("A kubelet has adopted it, so it was kept.");
    const outcome = await cluster.remove("node", node, deadline);
    if (outcome.result !== "stale" || race === MOST_RACES) return outcome;
  }
}
