// A machine, as its guest sees it.
import type { Ref } from "../../../src/model/machine.ts";
import type { Machine } from "../../lab/world.ts";
import type { Pod, Volume } from "./api.ts";
import type { Model } from "./model.ts";

/** A project or account of the cloud. The `far` one is in another region. */
export type Project = "main" | "second" | "far";

export type HostOptions = Readonly<{
  name: string;
  /** With `k3s`, only the CSINode has the machine's id. Only its BMC knows one in the `rack`, and nothing one on bare `metal`. */
  identity?: "providerId" | "k3s" | "rack" | "metal";
  project?: Project;
  controlPlane?: boolean;
  ignored?: boolean;
  /** What terminates the machine once it stops. */
  owner?: "group" | "karpenter";
  instanceStore?: boolean;
  /** Its CSI driver never registers. */
  driverless?: boolean;
  bootMs?: number;
  skewMs?: number;
}>;

/** One run of the kubelet's process. */
export type Kubelet = {
  readonly startedAtMs: number;
  /** It calls the Node NotReady until then. */
  readonly readyAtMs: number;
  /** It sends its reports on pods in the background, and the first of them arrive only then. */
  readonly reportsPodsAtMs: number;
  /** The keys that its last status gave as in use, and that a pod has wanted ever since. It mounts no others. */
  reportedInUse: Set<string>;
};

export type Host = HostOptions & {
  readonly id: string;
  readonly machine: Machine;
  readonly ref: Ref | undefined;
  /** The kubelet has stopped, or is cut off from the API server. Its containers go on. */
  mute: boolean;
  /** The cloud has deleted its record while its host could not be reached, so it runs on. */
  ghost: boolean;
  /** When the cloud says that it will take the machine away. */
  deadlineAtMs?: number;
  /** For a machine in the rack. */
  readonly bmc?: { address: string; isDown: boolean };
  upAtMs: number;
  boots: number;
  kubelet?: Kubelet;
  /** When a kubelet of this machine first reached the API server. */
  joinedAtMs?: number;
  /** When its graceful shutdown began. */
  shutdownAtMs?: number;
  pausedAtMs?: number;
  /** When the node controller last marked its Node as NotReady. */
  missedAtMs?: number;
  /** How far its clock is ahead. */
  clockOffsetMs: number;
  renewals: number[];
  /** By pod UID. */
  readonly containers: Map<string, { volumes: Volume[]; startedAtMs: number; stopsAtMs?: number }>;
  /** The UIDs of the pods that it has reported on since it booted. */
  readonly reportedPods: Set<string>;
};

export const HOSTNAME = "kubernetes.io/hostname";
/** A storage driver's own label, whose value differs on each node. */
export const POOL = "openebs.io/nodeid";

export const isReporting = ({ time }: Model, { machine, mute, upAtMs }: Host): boolean =>
  machine.power === "running" && !machine.hung && !mute && time.now() >= upAtMs;

/** The machine that last joined under a name. */
export const hostNamed = ({ hosts }: Model, name: string | undefined): Host | undefined =>
  hosts.findLast((host) => host.name === name && host.joinedAtMs !== undefined);

export const runsOn = (host: Host | undefined, pod: Pod): boolean => host?.containers.has(pod.uid) ?? false;

/** A disk can be attached only within its own project. */
export const placeOf = ({ project = "main" }: Pick<HostOptions, "project">) => ({ account: project, zone: project });

export function addHost(model: Model, options: HostOptions, upInMs = 0): Host {
  const { world, time, cloud } = model;
  const provider = options.identity === "metal" || options.identity === "rack" ? options.identity : cloud;
  const serial = model.hosts.length;
  // A machine in the rack goes by its UUID.
  const uuid = provider === "rack" ? `4c4c4544-0042-3510-8052-${String(serial).padStart(12, "0")}` : undefined;
  const machine = world.addMachine({ id: uuid, provider, name: options.name, ...placeOf(options) });
  const { id } = machine;
  const host: Host = {
    ...options,
    id,
    machine,
    ref: provider === "metal" ? undefined : { provider, id },
    bmc: uuid ? { address: `bmc-${serial}`, isDown: false } : undefined,
    mute: false,
    ghost: false,
    upAtMs: time.now() + upInMs,
    boots: 0,
    clockOffsetMs: options.skewMs ?? 0,
    renewals: [],
    containers: new Map(),
    reportedPods: new Set(),
  };
  model.hosts.push(host);
  model.recheck(upInMs);
  return host;
}
