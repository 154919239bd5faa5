// The order of its reports is that of test/contracts/kubelet-contract.ts, and its delays are a real kubelet's.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { ignoring, type Json } from "../client.ts";
import { canWrite } from "../world.ts";
import { type Context, reconciler } from "./context.ts";
import { createGuestClock } from "./guest-clock.ts";
import { nodeStatus, type Report, shows } from "./node-status.ts";
import { createPods } from "./pods.ts";
import { type Identity, installDrivers, PLATFORM_LABELS, register, renewLease } from "./registration.ts";

export const STATUS_EVERY_MS = 10_000;
export const RENEW_EVERY_MS = 10_300;
/** From registering to the first of each. Under a Node that exists the Lease moves first, and under a new one last. */
const FIRST_MS = { newNode: { status: 2_000, lease: 4_000 }, oldNode: { status: 4_000, lease: 0 } };
const AT_ONCE = { status: 0, lease: 0 };
/** From the start of a graceful shutdown to the power going off. */
const SHUTDOWN_MS = 15_000;

/** These may be changed at any time. */
export type KubeletSettings = {
  /** From power-on to the kubelet's start. */
  bootMs: number;
  clockSkewMs: number;
  /** Whatever is new it reports at once, in the usual order, instead of waiting for its timers. */
  hurried: boolean;
};

/** One run of the kubelet's process, from its registration on. */
type Run = {
  nodeUid: string;
  leaseDueMs: number;
  statusDueMs: number;
  /** The `volumesInUse` that the API server has accepted from it. */
  reported?: string[];
  hasLease?: boolean;
  hasDrivers?: boolean;
};

export function startKubelet(context: Context, identity: Identity, settings: KubeletSettings) {
  const { client, mirror, world } = context;
  const { name, machine } = identity;
  const wake = reconciler(context, sync);
  const clock = createGuestClock(context, wake);
  let bootId = randomUUID();
  let startsAtMs = 0;
  let stopped = false;
  let powerWasLost = false;
  let powerOffAtMs: number | undefined;
  let current: Run | undefined;

  const stampMs = (): number => clock.now() + settings.clockSkewMs;
  const guestAwake = (): boolean => ["running", "migrating"].includes(machine.power) && !machine.hung;
  const awake = (): boolean => guestAwake() && !stopped && clock.hasReached(startsAtMs);
  const shuttingDown = (): boolean => powerOffAtMs !== undefined;
  const pods = createPods(context, identity, { clock, awake, stampMs });

  const steps: ((run: Run) => unknown)[] = [
    renew,
    () => pods.track(shuttingDown()),
    // A system that shuts down stops the driver before it has unstaged the volumes.
    () => shuttingDown() || pods.unmount(),
    reportStatus,
    pods.report,
    registerDrivers,
    (run) => pods.start(run.reported ?? []),
    pods.report,
  ];

  async function sync(): Promise<void> {
    if (powerOffAtMs && guestAwake() && clock.hasReached(powerOffAtMs)) world.powerOff(machine.id);
    // A real kubelet registers only when it starts. If its Node is deleted later, it does not make another.
    if (!current && awake()) await begin();
    const run = current;
    // The machine can die during any step, and then says nothing more.
    for (const step of steps) if (run && run === current && awake()) await step(run);
  }

  async function begin(): Promise<void> {
    const report: Report = { bootId, readiness: "starting", volumesInUse: [] };
    const { node, isNew } = await register(client, identity, nodeStatus(identity, report, stampMs()));
    if (report.bootId !== bootId) return;
    mirror.saw("Node", node);
    const { lease, status } = settings.hurried ? AT_ONCE : FIRST_MS[isNew ? "newNode" : "oldNode"];
    current = { nodeUid: node.metadata.uid, leaseDueMs: clock.now() + lease, statusDueMs: clock.now() + status };
  }

  /** Whichever Node has its name. Just after registering, the mirror may lack it or still hold its predecessor. */
  async function findNode({ nodeUid }: Run): Promise<Json> {
    const seen = mirror.get("Node", name);
    return seen?.metadata.uid === nodeUid ? seen : client.get("Node", name);
  }

  async function renew(run: Run): Promise<void> {
    if (!clock.hasReached(run.leaseDueMs)) return;
    const node = await findNode(run);
    if (node && awake()) await renewLease(client, node, stampMs());
    run.hasLease = true;
    run.leaseDueMs = clock.now() + RENEW_EVERY_MS;
    clock.wakeAt(run.leaseDueMs);
  }

  /** The only time that it says which volumes it uses, or corrects what others have done to its Node's status. */
  async function reportStatus(run: Run): Promise<void> {
    const report: Report = { bootId, readiness: shuttingDown() ? "shuttingDown" : "ready", volumesInUse: pods.inUse() };
    const early = settings.hurried && !isDeepStrictEqual(report.volumesInUse, run.reported);
    if (!early && !clock.hasReached(run.statusDueMs)) return;
    const node = await findNode(run);
    if (node && awake() && (await correct(node, report))) run.reported = report.volumesInUse;
    run.statusDueMs = clock.now() + STATUS_EVERY_MS;
    // A shutdown that began meanwhile is announced at once.
    if (shuttingDown() && report.readiness !== "shuttingDown") run.statusDueMs = 0;
    clock.wakeAt(run.statusDueMs);
  }

  /** False if the Node has gone. A bare Node gets nothing of what only registration sets. */
  async function correct(node: Json, report: Report): Promise<boolean> {
    if (shows(node, report)) return true;
    const patch = { metadata: { labels: PLATFORM_LABELS }, status: nodeStatus(identity, report, stampMs(), node) };
    const patched = await client.patch("Node", name, patch, "status").catch(ignoring(404));
    return Boolean(patched && mirror.saw("Node", patched));
  }

  // A driver's node plugin is a pod, so it comes after the kubelet's first status.
  async function registerDrivers(run: Run): Promise<void> {
    if (run.hasDrivers || !run.reported) return;
    await installDrivers(client, identity).catch(ignoring(404));
    run.hasDrivers = true;
  }

  world.subscribe((event) => {
    if (!("machineId" in event) || event.machineId !== machine.id) return;
    clock.setPaused(!guestAwake());
    if (machine.power === "rebooting" || !canWrite(machine)) losePower();
    else if (powerWasLost && machine.power === "running") boot();
    wake();
  });

  function losePower(): void {
    powerWasLost = true;
    bootId = randomUUID();
    current = powerOffAtMs = undefined;
    pods.losePower();
  }

  function boot(): void {
    powerWasLost = stopped = false;
    clock.reset();
    startsAtMs = clock.now() + settings.bootMs;
  }

  mirror.on("Node", (node) => node.metadata.name === name && wake());
  mirror.on("Pod", (pod) => pod.spec.nodeName === name && wake());
  wake();

  return {
    identity,
    settings,
    bootId: (): string => bootId,
    /** Whether it has reported its status, renewed its Lease and registered its drivers since it last started. */
    isUp: (): boolean => Boolean(current?.hasLease && current.hasDrivers),
    /** Whether this pod's containers are doing work, as they still do when only the kubelet has stopped. */
    runs: (podUid: string): boolean => guestAwake() && pods.runs(podUid),
    stop(): void {
      stopped = true;
    },
    start(): void {
      stopped = false;
      current = undefined;
      wake();
    },
    shutDown(): void {
      powerOffAtMs ??= clock.now() + SHUTDOWN_MS;
      if (current) current.statusDueMs = 0;
      wake();
    },
  };
}
