// What the invariants go by: the world's truth, what people have asked for, and what unmoor has been shown and has sent.
import type { Plan } from "../../../src/model/plan.ts";
import type { Mode, Policy } from "../../../src/model/policy.ts";
import { canWrite, isGone } from "../../lab/world.ts";
import { isIscsi, type Pod, type Volume } from "../model/api.ts";
import type { Host, Project } from "../model/host.ts";
import type { Model } from "../model/model.ts";
import type { Write } from "../ports/wire.ts";

export type Violation = Readonly<{ rule: string; message: string; atMs: number }>;

/** `hosts` are those that the person may have meant. `answeredAtMs` is when unmoor took it or turned it down. */
export type Order = {
  kind: "release" | "fence" | "discard" | "drain" | "forced drain" | "deny" | "confirm off";
  hosts: readonly Host[];
  atMs: number;
  answeredAtMs?: number;
  /** One of them had a Node at the time. */
  hadNode: boolean;
};

/** A no that unmoor has accepted: to the discard of `member`, or else to the fence of `host`. */
export type Denial = Readonly<{ host: Host; member?: string; askedAtMs: number; atMs: number }>;

/** A power-off of ours. It was `turnedAway` if the cloud said that nothing had happened. */
export type Stop = {
  host: Host;
  write: Write;
  atMs: number;
  turnedAway?: boolean;
  accepted?: boolean;
  /** The store has it as accepted. */
  isOnRecord?: boolean;
};

export type Ledger = ReturnType<typeof createLedger>;

export function createLedger(model: Model, mode: Mode, policy: Policy, projects: readonly Project[]) {
  const { time, api, hosts } = model;
  const violations: Violation[] = [];
  const counts: Record<string, number> = {};
  const orders: Order[] = [];
  const ledger = {
    model,
    mode,
    policy,
    violations,
    counts,
    orders,
    denials: [] as Denial[],
    /** Those that unmoor has a source for. */
    projects,
    /** When unmoor last started on an empty store, unless that was before the story began. */
    forgotAtMs: 0,
    /** The nodes that have had a row damaged, and "cluster" for any other row. */
    damaged: new Set<string>(),
    /** No unmoor process will ever run again. */
    downForGood: false,
    /** The span in which a pause is certain to be in force. */
    pause: undefined as { fromMs: number; untilMs: number } | undefined,
    /** The span in which the API server is down for everybody. */
    outage: undefined as { fromMs: number; untilMs: number } | undefined,
    /** Machines that the cloud has really given notice of. */
    notices: new Set<string>(),
    /** Machines whose termination hook is owed an answer, and when unmoor accepted it. */
    hooks: new Map<string, number>(),
    /** The machines whose BMC has had another address. */
    readdressed: new Set<Host>(),
    /** Nodes that a person has cordoned. */
    cordons: new Set<string>(),
    /** When a person last did something to a node that lets a disk move or be mounted. */
    meddledAtMs: new Map<string, number>(),
    /** The last moment at which a fault may have kept unmoor from seeing, remembering or acting. */
    troubledUntilMs: 0,
    /** When the last lock that a crash or a fault may have left expires. */
    lockedUntilMs: 0,
    /** Mounts, as "disk machine", whose pod a person has force-deleted while the Node had our taint. */
    forcedUnderTaint: new Set<string>(),
    /** Sent, and yet to land. */
    inFlight: new Set<Write>(),
    /** Our power-offs, one for each silence. */
    fences: [] as { host: Host; heardAtMs: number; atMs: number; ordered: boolean }[],
    /** unmoor has reserved a fence. After a crash it cannot tell whether that was sent, so the hourly cap counts it. */
    reserved: false,
    stops: [] as Stop[],
    /** The machine of each power-on of ours. */
    starts: [] as Host[],
    /** When a power-off was last stored as about to be sent. */
    stopStoredAtMs: 0,
    /** The machines whose last stop was really ours. */
    stoppedByUs: new Set<Host>(),
    /** For each machine that still ran, when a person was told that it could not be fenced. */
    toldToStopAtMs: new Map<string, number>(),
    /** Each plan that has told a person of a machine that is left off. */
    leftOffIn: [] as Plan[],
    /** The machines of which a person is being told that another may have inherited their name. */
    heldForHeir: new Set<string>(),
    /** The machines that a stored plan has named as a second one behind a node. */
    seenAsHeir: new Set<string>(),
    /** The machines whose power-on has been refused, or has been sent for the third time. */
    failsToStart: new Set<Host>(),
    /** The nodes from which unmoor has removed a pod that had a volume. */
    evacuated: new Set<string>(),
    /** For each machine, when it last changed between being able to write and not. */
    turnedAtMs: new Map<string, number>(),

    /** Told of each write as it is sent. */
    onWrite: (_write: Write): void => {},
    count(what: string): void {
      counts[what] = (counts[what] ?? 0) + 1;
    },
    require(holds: unknown, rule: string, message: string): void {
      if (holds) return;
      violations.push({ rule, message, atMs: time.now() });
      model.note("VIOLATION", `${rule}: ${message}`);
    },
    hinderedUntilMs: (): number => Math.max(ledger.troubledUntilMs, ledger.lockedUntilMs),
    host: (id: string): Host => hosts.find((host) => host.id === id) as Host,
    isOrdered: (host: Host | undefined, ...kinds: Order["kind"][]): boolean =>
      orders.some((order) => kinds.includes(order.kind) && order.hosts.some(({ name }) => name === host?.name)),
    /** When it was first destroyed at or after that time. It may have been made again since. */
    destroyedAtMs: ({ id }: Host, sinceMs = 0): number | undefined =>
      model.world.timeline.find(
        (event) =>
          event.type === "power" && event.machineId === id && event.to === "terminated" && event.atMs >= sinceMs,
      )?.atMs,
    /** Its Node has been deleted, and a person has said, truly, that its data is lost. No source may know of it any more. */
    isGivenUp: (host: Host | undefined): boolean =>
      host !== undefined &&
      !api.node.has(host.name) &&
      ledger.isOrdered(host, "discard") &&
      (isGone(host.machine) || ledger.destroyedAtMs(host, host.renewals.at(-1)) !== undefined),
    /** No yes can have come after it, and the store that held it is still there. */
    stands: ({ host, member, askedAtMs, atMs }: Denial): boolean =>
      atMs > ledger.forgotAtMs &&
      !orders.some(
        ({ kind, hosts, answeredAtMs = Number.POSITIVE_INFINITY }) =>
          kind === (member ? "discard" : "fence") && hosts.includes(host) && answeredAtMs >= askedAtMs,
      ),
    /** When its Lease was last renewed, as a read at `atMs` would have shown. */
    heardAtMs: (host: Host, atMs: number): number => host.renewals.findLast((each) => each <= atMs) ?? 0,
    deadForMs: (host: Host): number =>
      canWrite(host.machine) ? -1 : time.now() - (ledger.turnedAtMs.get(host.id) ?? 0),
    /** The volumes that Kubernetes has attached to a node with no VolumeAttachment. */
    iscsiOn: (name: string): Volume[] =>
      [...model.attached.values()].flatMap(({ node, key, volume }) => (node === name && isIscsi(key) ? volume : [])),
    isIgnoredVolume: ({ claim }: Volume): boolean =>
      Boolean(
        claim &&
          (api.claim.get(`${claim.namespace}/${claim.name}`)?.ignored || api.namespace.get(claim.namespace)?.ignored),
      ),
    isIgnoredPod: (pod: Pod): boolean =>
      pod.ignored ||
      api.namespace.get(pod.namespace)?.ignored === true ||
      api.volumesOf(pod).some(ledger.isIgnoredVolume),
    /** A volume with replicas, none of which is on another machine that has been alive within that long. */
    isLastCopy: (volume: Volume, node: string, withinMs: number): boolean =>
      volume.hasReplicas &&
      ![...api.replica.values()].some(
        (replica) =>
          replica.volume === volume.handle &&
          replica.node !== node &&
          hosts.some((host) => host.name === replica.node && time.now() - (host.renewals.at(-1) ?? 0) <= withinMs),
      ),
  };
  model.world.subscribe((event) => {
    if (event.type !== "power") return;
    const host = ledger.host(event.machineId);
    const { machine } = host;
    if (event.to === "off") {
      const ours = [...model.world.operations.values()].some(
        ({ kind, by, machineId, status, finishedAtMs }) =>
          kind === "stop" &&
          by === "api" &&
          machineId === host.id &&
          status === "success" &&
          finishedAtMs === time.now(),
      );
      ledger.stoppedByUs[ours ? "add" : "delete"](host);
    }
    if (canWrite(machine) !== canWrite({ ...machine, power: event.from }))
      ledger.turnedAtMs.set(machine.id, time.now());
  });
  return ledger;
}
