import { z } from "zod";
import { Reservation } from "./fence.ts";
import { Disk, Machine, Ref } from "./machine.ts";
import { realNode } from "./marks.ts";
import { isExcluded, Memory } from "./memory.ts";
import type { Policy } from "./policy.ts";
import { Attachment, Claim, hostnameOf, Lease, Node, Pod, Volume } from "./records.ts";
import { Traits } from "./source.ts";
import type { Instant } from "./time.ts";

/** One volume that is, or lately was, tied to the machine, from every side. */
export const VolumeUse = z.object({
  name: z.string(),
  key: z.string().optional(),
  /** Absent for an inline volume, and while the API server cannot be reached. */
  volume: Volume.optional(),
  claim: Claim.optional(),
  /** Its attachment to this node. */
  attachment: Attachment.optional(),
  /**
   * The Node's `volumesAttached` lists it. Or the Node is gone, the volume is of a kind that has no VolumeAttachment,
   * and no other Node has taken it over. Ask `isAttached`.
   */
  listed: z.boolean().optional(),
  diskRef: Ref.optional(),
  /** Read only when the machine's state makes it matter. */
  disk: Disk.optional(),
  /** By its claim or its namespace. */
  ignored: z.boolean(),
  /** Its claim or its StorageClass says `unmoor/replicated`. */
  replicated: z.boolean(),
  /** For a volume with replicas: the other living nodes that have a healthy one, and anything else amiss. */
  replicas: z.object({ elsewhere: z.array(z.string()), trouble: z.string().optional() }).optional(),
});
export type VolumeUse = z.infer<typeof VolumeUse>;

/** The heartbeats of the whole cluster. */
export const Heartbeats = z.object({
  nodes: z.number(),
  moving: z.number(),
  /** Those that fell late together, and are not known to be dead. */
  silent: z.number(),
  /** When too many were last seen to be silent. */
  massSilenceAtMs: z.number().optional(),
});
export type Heartbeats = z.infer<typeof Heartbeats>;

/** What the guards on fencing need. Read only for a silent machine. */
export const Surroundings = z.object({
  heartbeats: Heartbeats,
  /** When this Lease was first seen with its present stamp. */
  stillSinceMs: z.number().optional(),
  fences: z.array(Reservation),
  /** For a control-plane node: how many others there are, and how many of those are alive. */
  peers: z.object({ count: z.number(), alive: z.number() }).optional(),
  /** Data that would be lost for good if the machine were stopped. */
  atRisk: z.array(z.string()),
  symptoms: z.array(z.string()),
});
export type Surroundings = z.infer<typeof Surroundings>;

const Taken = z.object({ member: z.string(), atMs: z.number() });
/** The last discard in a workload. A turn is taken before its claim goes, so the one `before` counts until then. */
export const Turn = Taken.extend({ before: Taken.optional() });
export type Turn = z.infer<typeof Turn>;

/** The workload of a pod whose volume is pinned to the machine. */
export const Workload = z.object({
  uid: z.string(),
  /** `readyAtMs` only for one that is Ready on a living node. */
  members: z.array(z.object({ name: z.string(), readyAtMs: z.number().optional() })),
  /** How many members have a claim, whether or not they have a pod. */
  claimed: z.number().optional(),
  turn: Turn.optional(),
});
export type Workload = z.infer<typeof Workload>;

const IdOrigin = z.enum([
  "providerID",
  "CSINode",
  "VolumeAttachment",
  "the last sweep",
  "its volume",
  "systemUUID",
  "the config",
]);
export const MachineId = z.object({ from: IdOrigin, machine: Ref });
export type MachineId = z.infer<typeof MachineId>;

/** One subject, as the cluster and the cloud saw it a moment ago. */
export const Snapshot = z.object({
  cluster: z.string(),
  subject: z.string(),
  /** Absent for a machine that has no node. */
  nodeName: z.string().optional(),
  /** Why the API server could not be read. All that is known of the cluster then comes from `memory`. */
  unreachable: z.string().optional(),
  /** That was for a reason of our own, such as a token that has expired, so the cluster itself is at work. */
  shutOut: z.boolean().optional(),
  memory: Memory.optional(),
  node: Node.optional(),
  lease: Lease.optional(),
  /** When the Lease was read: its age is measured here, however long the other reads took. */
  leaseReadAtMs: z.number(),
  /** How far the wall clock was ahead of the steady one at that moment. */
  wallOffsetMs: z.number(),
  /** The drivers that its CSINode lists. */
  drivers: z.array(z.string()).optional(),
  pods: z.array(Pod),
  volumeUses: z.array(VolumeUse),
  ids: z.array(MachineId),
  /** One for each distinct id. */
  machines: z.array(Machine),
  /** When the cloud was asked. */
  askedAtMs: z.number(),
  traits: Traits.optional(),
  /** For a `missing` machine: one of its own disks, or a machine that was seen with it, that its source still shows. */
  witness: z.object({ ref: Ref, isOwnDisk: z.boolean() }).optional(),
  /** Pods elsewhere, or nowhere yet, that wait for these volumes or replace displaced pods. */
  others: z.array(Pod),
  surroundings: Surroundings.optional(),
  workloads: z.array(Workload),
  /** By name: the volumes whose node affinity admits another Node too. */
  loose: z.array(z.string()),
});
export type Snapshot = z.infer<typeof Snapshot>;

/** A moment of the snapshot, on both clocks. */
export const instantIn = ({ wallOffsetMs }: Snapshot, ms: number): Instant => ({ ms, wallMs: ms + wallOffsetMs });

/** By its Node, or by what its Node last said. */
export function isKeptAway(snapshot: Pick<Snapshot, "node" | "memory">, policy: Policy): boolean {
  const node = realNode(snapshot.node);
  return node ? isExcluded(node, policy) : snapshot.memory?.excluded === true;
}

export const isMassSilence = ({ silent, nodes }: Pick<Heartbeats, "silent" | "nodes">, policy: Policy): boolean =>
  silent > 1 && silent > nodes * policy.maxSilent;

/** By name: a pod and a PersistentVolume go on naming a claim that has been deleted. */
export const usesVolume = (pod: Pod, use: VolumeUse): boolean =>
  (use.volume?.claim?.namespace === pod.namespace && pod.claims.includes(use.volume.claim.name)) ||
  pod.inlineKeys?.includes(use.key ?? "") === true;

/** The use itself, and any that stand for the same disk: it may have been imported under a second PersistentVolume. */
export const twinsOf = (use: VolumeUse, volumeUses: readonly VolumeUse[]): VolumeUse[] =>
  volumeUses.filter((other) => other === use || (use.key !== undefined && other.key === use.key));

/** By its Node, or by what its Node last said. */
export const hostnameIn = ({ node, memory }: Snapshot): string | undefined =>
  node ? hostnameOf(node) : memory?.hostname;

/** A pod that has run to its end wants no volume, and is in nobody's way unless it is being deleted. */
export const isActive = (pod: Pod): boolean =>
  pod.deletedAtMs !== undefined || (pod.phase !== "Succeeded" && pod.phase !== "Failed");
