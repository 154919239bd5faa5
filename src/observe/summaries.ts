// As much of each object as a survey needs. A large cluster has tens of thousands, and `serve` keeps them between sweeps.

import { isIscsiOrFc } from "../model/attached.ts";
import { type Attachment, type Pod, pathOf, type Volume } from "../model/records.ts";
import { isActive } from "../model/snapshot.ts";

export type VolumeSummary = Pick<Volume, "name" | "key" | "disk" | "local" | "pinnedTo" | "affinity" | "released"> &
  Readonly<{ claim?: { namespace: string; name: string } }>;

export type AttachmentSummary = Pick<
  Attachment,
  "name" | "node" | "volume" | "machine" | "attached" | "error" | "deletedAtMs"
>;

export type PodSummary = Readonly<{
  node?: string;
  claims: string[];
  ignored: boolean;
  /** When it was created, if no container runs and it is not being deleted. After a reboot its phase is still Running. */
  idleSinceMs?: number;
  /** When it was deleted, if finalizers have kept it since. */
  keptSinceMs?: number;
}>;

export function volumeSummaryOf(volume: Volume): VolumeSummary {
  const { name, key, disk, local, pinnedTo, affinity, released } = volume;
  const claim = volume.claim && { namespace: volume.claim.namespace, name: volume.claim.name };
  return { name, key, disk, local, pinnedTo, affinity, released, claim };
}

export function attachmentSummaryOf(attachment: Attachment): AttachmentSummary {
  const { name, node, volume, machine, attached, error, deletedAtMs } = attachment;
  return { name, node, volume, machine, attached, error, deletedAtMs };
}

/** Of a pod that has ended, only its node's name counts. That stays remembered, for when a finalizer keeps the pod. */
export const traceOf = (pod: Pod): PodSummary | string | undefined =>
  podSummaryOf(pod) ?? (pod.finalizers.length > 0 && !isActive(pod) ? pod.node : undefined);

function podSummaryOf(pod: Pod): PodSummary | undefined {
  const { namespace, node, ignored } = pod;
  const idleSinceMs = pod.containers !== "running" && pod.deletedAtMs === undefined ? pod.createdAtMs : undefined;
  const keptSinceMs = pod.finalizers.length > 0 ? pod.deletedAtMs : undefined;
  const hasVolumes = pod.claims.length > 0 || pod.inlineKeys?.some(isIscsiOrFc);
  const matters = hasVolumes || pod.storageRole === "attacher" || keptSinceMs !== undefined;
  if (!matters || !isActive(pod)) return undefined;
  return { node, ignored, idleSinceMs, keptSinceMs, claims: pod.claims.map((name) => pathOf({ namespace, name })) };
}
