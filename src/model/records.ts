// The parts of Kubernetes objects that unmoor uses. Times are on our own clock: the adapter corrects for skew.

import { z } from "zod";
import { Affinity, isZonal } from "./affinity.ts";
import { Ref } from "./machine.ts";

const Strings = z.record(z.string(), z.string());

/** Enough to write to an object with a precondition. */
export const ObjectRef = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  resourceVersion: z.string(),
});
export type ObjectRef = z.infer<typeof ObjectRef>;

const Deletable = ObjectRef.extend({
  /** When its deletion was asked for, rounded up. */
  deletedAtMs: z.number().optional(),
  finalizers: z.array(z.string()),
});

/** Loose, so that writing the list back keeps every field of other people's taints. */
export const Taint = z.looseObject({ key: z.string(), value: z.string().optional(), effect: z.string() });
export type Taint = z.infer<typeof Taint>;

export const Node = Deletable.extend({
  createdAtMs: z.number().optional(),
  providerId: z.string().optional(),
  /** From `providerId`. */
  machine: Ref.optional(),
  /** Reported by the kubelet; absent on a Node that no kubelet has written to. */
  systemUuid: z.string().optional(),
  bootId: z.string().optional(),
  /** Its IP addresses and host names. They only ever suggest a mapping. */
  addresses: z.array(z.string()).optional(),
  labels: Strings,
  /** Only those that start with `unmoor/`. */
  annotations: Strings,
  taints: z.array(Taint),
  unschedulable: z.boolean(),
  ready: z.boolean(),
  /** It carries a control-plane, master or etcd role label. */
  controlPlane: z.boolean(),
  /** `Volume.key`s. */
  volumesInUse: z.array(z.string()),
  volumesAttached: z.array(z.string()),
  /** `unmoor/ignore: "true"`, here and below as a label or an annotation, in any letter case. */
  ignored: z.boolean(),
});
export type Node = z.infer<typeof Node>;

/** A node's heartbeat. */
export const Lease = z.object({
  name: z.string(),
  /** Differs after each renewal. It comes from the node's clock, so it is only ever compared for equality. */
  stamp: z.string(),
  /** When the API server saw the last renewal. */
  renewedAtMs: z.number(),
  /** Its `leaseDurationSeconds`. The kubelet renews it four times in that while. */
  durationMs: z.number().optional(),
  /** The UID of the Node that owns it. */
  nodeUid: z.string().optional(),
});
export type Lease = z.infer<typeof Lease>;

export const CsiNode = z.object({
  name: z.string(),
  drivers: z.array(z.string()),
  machines: z.array(Ref),
  /** The Node that owns it. */
  nodeUid: z.string().optional(),
});
export type CsiNode = z.infer<typeof CsiNode>;

/** A VolumeAttachment. */
export const Attachment = Deletable.extend({
  node: z.string(),
  /** The PersistentVolume's name; absent for an inline volume. */
  volume: z.string().optional(),
  /** An inline volume's `Volume.key`. */
  inlineKey: z.string().optional(),
  driver: z.string(),
  /** From the attacher's node-id annotation. */
  machine: Ref.optional(),
  /** It has that annotation, whoever's id it holds. */
  hasNodeId: z.boolean().optional(),
  attached: z.boolean(),
  /** The driver's last attach or detach error. */
  error: z.string().optional(),
});
export type Attachment = z.infer<typeof Attachment>;

/** A PersistentVolume. A cloud's in-tree volumes appear as Kubernetes migrates them to CSI. */
export const Volume = Deletable.extend({
  driver: z.string().optional(),
  handle: z.string().optional(),
  /** Its name in a Node's status, such as `kubernetes.io/csi/DRIVER^HANDLE` or `kubernetes.io/iscsi/PORTAL:IQN:LUN`. */
  key: z.string().optional(),
  disk: Ref.optional(),
  /** Its data lives in `Replica`s on the nodes themselves. */
  hasReplicas: z.boolean(),
  /** It is a `local` or `hostPath` volume. */
  local: z.boolean().optional(),
  /** For a `local` one whose node affinity allows exactly one value of one label. */
  pinnedTo: z.object({ label: z.string(), value: z.string() }).optional(),
  /** For any volume that is no cloud's disk. */
  affinity: Affinity.optional(),
  claim: z.object({ namespace: z.string(), name: z.string(), uid: z.string().optional() }).optional(),
  storageClass: z.string().optional(),
  /** Its access modes let several nodes use it at once (ReadWriteMany or ReadOnlyMany). */
  shared: z.boolean(),
  released: z.boolean(),
  /** Its reclaim policy is Delete. */
  deleteOnRelease: z.boolean(),
});
export type Volume = z.infer<typeof Volume>;

/** `unmoor/ignore` and `unmoor/replicated`, as a label or an annotation. */
const Wishes = { ignored: z.boolean(), replicated: z.boolean() };

export const Claim = Deletable.extend({
  namespace: z.string(),
  volume: z.string().optional(),
  createdAtMs: z.number().optional(),
  /** It is a generic ephemeral volume's, and goes with its pod. */
  ephemeral: z.boolean().optional(),
  ...Wishes,
});
export type Claim = z.infer<typeof Claim>;

/** A Namespace or a StorageClass. */
export const Scope = z.object({ name: z.string(), ...Wishes });
export type Scope = z.infer<typeof Scope>;

export const Owner = z.object({ kind: z.string(), name: z.string(), uid: z.string() });
export type Owner = z.infer<typeof Owner>;

export const Pod = Deletable.extend({
  namespace: z.string(),
  node: z.string().optional(),
  labels: Strings,
  /** Its controller. A mirror pod's is its Node. */
  owner: Owner.optional(),
  createdAtMs: z.number(),
  /** Names of its claims, those of ephemeral volumes included. */
  claims: z.array(z.string()),
  /** The `Volume.key`s of disks that its spec names directly, if there are any. */
  inlineKeys: z.array(z.string()).optional(),
  /** It has a `hostPath` volume, or else an `emptyDir`. */
  onNode: z.enum(["hostPath", "emptyDir"]).optional(),
  phase: z.string(),
  /** When it last became Ready; absent while it is not. */
  readyAtMs: z.number().optional(),
  /**
   * What the kubelet last reported, init and ephemeral containers included: one is `running`; they have
   * `ended` for good; or none runs and some are `waiting` (or unreported).
   */
  containers: z.enum(["running", "ended", "waiting"]),
  /** The scheduler's or the kubelet's word on why it is not Ready. */
  stuckOn: z.string().optional(),
  /** It has been deleted with a grace period of zero, so only finalizers keep it. */
  forced: z.boolean(),
  /** A DaemonSet or mirror pod: it belongs to its node. */
  bound: z.boolean(),
  /** `attacher`: it runs a CSI attacher. `engine`: it serves other pods' volumes. */
  storageRole: z.enum(["attacher", "engine"]).optional(),
  ignored: z.boolean(),
  /** It is ignored only because its namespace is. */
  byNamespace: z.boolean().optional(),
});
export type Pod = z.infer<typeof Pod>;

/** One copy of a volume that `hasReplicas`. `volume` is the volume's handle. */
export const Replica = z.object({ name: z.string(), volume: z.string(), node: z.string(), healthy: z.boolean() });
export type Replica = z.infer<typeof Replica>;

/** The storage system's own record of a volume that `hasReplicas`, named by the handle. */
export const ReplicatedVolume = z.object({
  name: z.string(),
  faulted: z.boolean(),
  migrating: z.boolean(),
  /** Only on an erasure-coded volume, which has shards in place of replicas: how many healthy ones its data needs. */
  dataShards: z.number().optional(),
});
export type ReplicatedVolume = z.infer<typeof ReplicatedVolume>;

/** Kubernetes cuts an object's time of creation down to whole seconds. */
export const ROUNDING_MS = 1000;

export const refOf = ({ name, namespace, uid, resourceVersion }: ObjectRef): ObjectRef => ({
  name,
  namespace,
  uid,
  resourceVersion,
});

export const hostnameOf = (node: Node): string => node.labels["kubernetes.io/hostname"] ?? node.name;

/** Its affinity, if that may be what ties its data to a node. One that names only zones is about reach. */
export const nodeAffinityOf = ({ affinity, local }: Pick<Volume, "affinity" | "local">): Affinity | undefined =>
  affinity && (local || !isZonal(affinity)) ? affinity : undefined;

export const pathOf = (object: { name: string; namespace?: string }): string =>
  object.namespace ? `${object.namespace}/${object.name}` : object.name;
