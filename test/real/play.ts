import assert from "node:assert/strict";
import { type Json, keyOf } from "../lab/client.ts";
import { nodeEvent } from "../lab/events.ts";
import { IPMI_LOGIN } from "../lab/ipmi-sim.ts";
import { marksOn } from "../lab/node.ts";
import { type ApiProxy, startProxy } from "../lab/proxy.ts";
import { startSurroundings } from "../lab/surroundings.ts";
import { type Runner, type Server, TOKENS } from "../lab/unmoor.ts";
import { eventually } from "../lab/wait.ts";
import { cloudWrites, type Write } from "../lab/writes.ts";
import { type App, deploy, type WorkloadName } from "./app.ts";
import { createRelease, type Release } from "./chart.ts";
import { PATIENCE_MS, type RealLab } from "./lab.ts";
import type { Audit } from "./referee.ts";
import type { StorageName } from "./storage.ts";
import type { Vm } from "./vm.ts";

export type Story = {
  title: string;
  workload: WorkloadName;
  storage: StorageName;
  policy?: Json;
  /** The machines are libvirtd's guests, each with a BMC, and this is the one source that knows them. */
  source?: "libvirt" | "ipmi" | "agent";
  /** unmoor runs on the machines themselves, from its image, as its chart installs it. */
  chart?: boolean;
  /** unmoor only watches. */
  observes?: boolean;
  /** Somebody else does harm, and writes must be lost. */
  control?: boolean;
  /** If another story is to follow, it leaves both machines running. */
  tell(scene: Scene): Promise<void>;
};

/** Milliseconds from the fault. Those of a move are absent if the volume stayed. */
export type Timings = { released?: number; attached?: number; reported?: number; writing?: number };
export type Result = Audit & { story: Story; timings: Timings; damage?: string };

export type Scene = ReturnType<typeof createScene>;
type Cast = {
  lab: RealLab;
  story: Story;
  app: App;
  proxy: ApiProxy;
  runner: Runner;
  server: Server;
  release?: Release;
  bmcs: Map<Vm, Bmc>;
};
type Bmc = Awaited<ReturnType<Vm["startBmc"]>>;

function sectionsOf({ libvirtd }: RealLab, bmcs: Map<Vm, Bmc>): Json {
  const { username, password } = IPMI_LOGIN;
  const machines = Object.fromEntries([...bmcs].map(([{ name }, { feed }]) => [name, feed]));
  return {
    libvirt: { endpoint: libvirtd?.uri },
    ipmi: { ...IPMI_LOGIN, endpoints: [...bmcs.values()].map(({ address }) => address) },
    agent: { agent: "fence_ipmilan", username, password, machines },
  };
}

/** A placeholder, an edit of volumesInUse or a pod's deletion. */
const frees = ({ what }: Write): boolean => /^(delete pods|create nodes|patch nodes\/.*\/status)/.test(what);

function createScene(cast: Cast, writes: () => Write[]) {
  const { lab, story, app, server } = cast;
  const victim = app.home() as Vm;
  const spare = lab.vms.find((vm) => vm !== victim) as Vm;
  const { uid } = app.pod().metadata;
  const timings: Timings = {};
  let faultAtMs = 0;
  const spareLists = (field: string): Promise<number> =>
    lab.until(
      `${spare.name} has ${field}`,
      () => lab.nodeOf(spare).status[field]?.length > 0 && Date.now(),
    ) as Promise<number>;

  const incident = (matches: (incident: Json) => unknown): Promise<Json> =>
    eventually(async () => {
      const { incidents } = await server.get("/v1/incidents");
      const found = incidents.find((each: Json) => each.subject === `node/${victim.name}` && matches(each));
      assert.ok(found, `No incident is ${matches}: ${JSON.stringify(incidents.map(({ plan }: Json) => plan))}`);
      return found;
    }, PATIENCE_MS);

  /** Starts the clock. */
  async function fault(strike: () => unknown): Promise<void> {
    faultAtMs = Date.now();
    lab.log(`The fault: ${story.title}`);
    await strike();
  }

  return {
    ...cast,
    /** The machine that has the pod at first. */
    victim,
    spare,
    timings,
    /** What unmoor has asked of Kubernetes and of the cloud, Events and its own Lease apart. */
    writes,
    incident,

    fault,
    /** Runs a command against the deployment. */
    unmoor: (...args: string[]) =>
      cast.runner.unmoor(args, { env: { UNMOOR_URL: server.url, UNMOOR_TOKEN: TOKENS.operator } }),
    /** The machine loses power, and an event says so. */
    async killAndTell(): Promise<void> {
      await fault(victim.kill);
      await server.post(nodeEvent(victim));
    },
    markReleased(): void {
      timings.released = Date.now() - faultAtMs;
    },
    /** Follows the volume to the other machine, until the workload writes there. */
    async moves(): Promise<void> {
      const [attachedAtMs, reportedAtMs] = await Promise.all([
        spareLists("volumesAttached"),
        spareLists("volumesInUse"),
      ]);
      const { atMs } = await app.writesOn(spare, faultAtMs);
      const release = writes().findLast((write) => frees(write) && write.atMs <= attachedAtMs);
      if (release) timings.released = release.atMs - faultAtMs;
      timings.attached = attachedAtMs - faultAtMs;
      timings.reported = reportedAtMs - faultAtMs;
      timings.writing = atMs - faultAtMs;
    },
    /** The very same pod writes again where it was, from now on. */
    async stays(): Promise<void> {
      timings.writing = (await app.writesOn(victim)).atMs - faultAtMs;
      assert.equal(app.pod().metadata.uid, uid, "The pod has been replaced.");
    },
    assertUntouched: (): void =>
      assert.deepEqual(
        writes().map(({ what }) => what),
        [],
        "unmoor has changed something.",
      ),

    /** The machine boots with the leftovers of a pod that has moved, and must not touch its volume. */
    async returns(start: () => unknown = victim.start): Promise<void> {
      await lab.episode("a return after a release", victim, async () => {
        await start();
        await lab.ready(victim);
      });
    },
  };
}

/** Tells one story on a new volume, with a new unmoor, and leaves the lab as it found it. */
export async function play(lab: RealLab, name: string, story: Story): Promise<Result> {
  const app = await deploy(lab, name, story.workload, story.storage);
  const proxy = await startProxy(lab.controlPlane, { watches: true });
  const runner = await startSurroundings(lab.controlPlane, lab.world, name, proxy.env.KUBECONFIG);
  const startedAtMs = Date.now();
  const writes = (): Write[] =>
    [
      ...lab.readAudit().filter(({ resource }) => resource !== "events" && resource !== "leases"),
      ...cloudWrites(runner.hetzner.calls),
    ]
      .filter(({ atMs }) => atMs >= startedAtMs)
      .sort((a, b) => a.atMs - b.atMs);
  // Only the CSI driver tells the World of a mount.
  const ifMountsShow: RealLab["episode"] = (episode, vm, work) =>
    story.storage === "csi" ? lab.episode(episode, vm, work) : work();
  const { source } = story;
  const bmcs = new Map<Vm, Bmc>();
  const release = story.chart ? await createRelease(lab, runner.hetzner.env) : undefined;

  try {
    for (const vm of source === "ipmi" || source === "agent" ? lab.vms : []) bmcs.set(vm, await vm.startBmc());
    const clusters = source && [{ name: "metal", [source]: sectionsOf(lab, bmcs)[source] }];
    const [first] = lab.vms as [Vm];
    await ifMountsShow("a pod's start", first, () => app.create(first).then(() => app.writesOn(first)));
    const server = await (release ?? runner).serve({
      config: { mode: story.observes ? "observe" : "enforce", policy: story.policy, clusters },
    });
    await eventually(async () => Boolean((await server.get("/v1/status")).clusters[0].sweep), PATIENCE_MS);

    const scene = createScene({ lab, story, app, proxy, runner, server, release, bmcs }, writes);
    await story.tell(scene);
    const running = lab.vms.filter(({ machine }) => machine.power === "running");
    await lab.until("no mark is left", () => running.every((vm) => marksOn(lab.nodeOf(vm)).length === 0));
    await app.writesOn(app.home() as Vm);
    const verdict = await ifMountsShow("a pod's end", app.home() as Vm, app.judge);
    if (!story.control) lab.assertSafe();
    if (source) assert.deepEqual(runner.cloudCalls(), []);
    return { story, timings: scene.timings, ...verdict };
  } catch (error) {
    lab.log(await (release ?? runner).transcript());
    throw error;
  } finally {
    await release?.close();
    await Promise.all([app.close(), runner.close().then(proxy.close), ...[...bmcs.values()].map(({ stop }) => stop())]);
    // The next story's unmoor has another store, and would have to wait for this one's Lease to lapse.
    for (const lease of await lab.client.list("Lease", { namespace: "unmoor" }))
      await lab.client.delete("Lease", keyOf(lease));
  }
}

/** What is wrong with this result, a line each. */
export function faultsOf({ story, acknowledged, lost, repeated, misplaced, damage }: Result): string[] {
  if (story.control)
    return lost.length > 0 ? [] : [`None of ${acknowledged} writes was lost, so the referee is blind.`];
  const wrong = Object.entries({ Lost: lost, "Stored twice": repeated, "Out of order": misplaced });
  return [
    ...wrong.flatMap(([what, tokens]) => (tokens.length > 0 ? `${what}: ${tokens.join(" ")}` : [])),
    ...(damage ? [`e2fsck says: ${damage}`] : []),
  ];
}
