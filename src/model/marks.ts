// Everything that unmoor leaves on a Node, each recognisable without the store.
import type { Machine } from "./machine.ts";
import type { Lease, Node, Taint } from "./records.ts";

/** Keeps new pods off a dead machine whose Node is still Ready. It frees nothing, so it is harmless if left behind. */
export const KEEP_OFF: Taint = { key: "unmoor/down", effect: "NoSchedule" };

/** Only for the drivers in `taintFor`. Not NoExecute: that evicts by name, and would often hit the replacement pod. */
export const OUT_OF_SERVICE: Taint = {
  key: "node.kubernetes.io/out-of-service",
  value: "nodeshutdown",
  effect: "NoSchedule",
};

/** Taint: `KEEP_OFF`. */
export const KEEP_OFF_MARK = KEEP_OFF.key;
/** Annotation: the out-of-service taint is ours. Its value is the machine's id. */
export const TAINT_MARK = "unmoor/taint";
/** Annotation: the cordon is ours. Its value is the time at which it lapses; any other ends with the release. */
export const CORDON_MARK = "unmoor/cordon";
/** Annotation: we have powered this machine off. Its value is `fenceMarkOf`. */
export const FENCE_MARK = "unmoor/fenced";
/** Label: the Node is a placeholder. */
export const PLACEHOLDER_MARK = "unmoor/placeholder";

type Fenced = Pick<Machine, "id" | "incarnation">;

/** With the Lease's stamp and which VM it was, so that a mark that is left behind does not claim a later stop as ours. */
export const fenceMarkOf = ({ id, incarnation }: Fenced, lease: Lease | undefined): string =>
  (lease?.stamp ? `${id} ${lease.stamp}` : id) + (incarnation ? ` as ${incarnation}` : "");

export function hasFenceMark(node: Node | undefined, { id, incarnation }: Fenced, lease: Lease | undefined): boolean {
  const [mark, marked = incarnation] = node?.annotations[FENCE_MARK]?.split(" as ") ?? [];
  // One that was set with no Lease, or under store format 1, names only the machine. Not every source tells VMs apart.
  return (mark === id || mark === fenceMarkOf({ id }, lease)) && marked === (incarnation ?? marked);
}

export const isOurTaint = (taint: Taint): boolean =>
  taint.key === OUT_OF_SERVICE.key && taint.value === OUT_OF_SERVICE.value && taint.effect === OUT_OF_SERVICE.effect;

/** By anyone. Kubernetes looks at the key alone. */
export const isOutOfService = (node: Node): boolean => node.taints.some((taint) => taint.key === OUT_OF_SERVICE.key);

export const hasForeignTaint = (node: Node): boolean => isOutOfService(node) && !(TAINT_MARK in node.annotations);

export const isPlaceholder = (node: Node): boolean => PLACEHOLDER_MARK in node.labels;

/** A kubelet has taken the placeholder for its own Node. */
export const isAdopted = (node: Node): boolean =>
  node.systemUuid !== undefined || node.providerId !== undefined || "kubernetes.io/hostname" in node.labels;

/** A placeholder that no kubelet stands behind. */
export const isUnadopted = (node: Node): boolean => isPlaceholder(node) && !isAdopted(node);

/** Those on a real Node. */
export const marksOn = (node: Node): string[] => [
  ...(node.taints.some(({ key }) => key === KEEP_OFF_MARK) ? [KEEP_OFF_MARK] : []),
  ...[TAINT_MARK, CORDON_MARK, FENCE_MARK].filter((mark) => mark in node.annotations),
];

export const isMarked = (node: Node): boolean => isPlaceholder(node) || marksOn(node).length > 0;

export const realNode = (node: Node | undefined): Node | undefined => (node && !isPlaceholder(node) ? node : undefined);
