// Whether Kubernetes still has a volume attached to a node. It has let go once there is no VolumeAttachment and the
// Node's `status.volumesAttached` no longer lists the volume. In-tree iSCSI and Fibre Channel volumes have only that list.
import { realNode } from "./marks.ts";
import type { Node, Pod } from "./records.ts";
import { isActive, type Snapshot, usesVolume, type VolumeUse } from "./snapshot.ts";

/** The keys in the Node's `volumesAttached` for which there is never a VolumeAttachment. */
export const listedOn = (node: Node | undefined): string[] =>
  node?.volumesAttached.filter((key) => !key.startsWith("kubernetes.io/csi/")) ?? [];

/** Of the volumes that have no VolumeAttachment, these are the kinds whose key unmoor can work out from a spec. */
export const isIscsiOrFc = (key: string | undefined): key is string => /^kubernetes\.io\/(iscsi|fc)\//.test(key ?? "");

/** It is some other plugin's, such as a FlexVolume driver's, so nothing shows which claim or pod it belongs to. */
export const isUnidentified = ({ listed, key, volume, attachment }: VolumeUse): boolean =>
  listed === true && !volume && !attachment && !isIscsiOrFc(key);

/** A finalizer keeps a force-deleted pod, and with it its last status, unless that has been set to Failed. */
export const wantsVolumes = (pod: Pod): boolean =>
  !pod.forced || (pod.containers === "running" && pod.phase !== "Failed");

/** Some record, or the last that was seen of a deleted Node, has it attached. */
export const mayBeAttached = ({ attachment, listed }: VolumeUse): boolean =>
  attachment !== undefined || listed === true;

/** No source ties it to one machine, so whichever has the node's name can mount it. */
export const isAttachedByName = (use: VolumeUse): boolean => mayBeAttached(use) && !use.diskRef;

/**
 * The controller remembers a deleted Node's volumes, but no object shows when it lets go of one that has no
 * VolumeAttachment. Such a volume counts only while that matters: it has to stay, a pod on the node wants it, or a pod
 * on another node waits for it.
 */
export function isAttached(use: VolumeUse, { node, pods, others }: Snapshot): boolean {
  if (use.attachment || !use.listed || realNode(node) || use.ignored) return mayBeAttached(use);
  const waits = (pod: Pod): boolean =>
    pod.node !== undefined && pod.phase === "Pending" && pod.deletedAtMs === undefined && !use.volume?.shared;
  const holdsOn = (pod: Pod): boolean => pod.ignored || (isActive(pod) && wantsVolumes(pod));
  const wanting = [...pods.filter(holdsOn), ...others.filter(waits)];
  return wanting.some((pod) => usesVolume(pod, use));
}
