// A cluster, its cloud and unmoor, on virtual time, with the invariants watching. Stories are told on it.

import type { Api } from "../../src/model/api.ts";
import { Problem } from "../../src/model/errors.ts";
import type { Hint } from "../../src/model/hint.ts";
import { describe, type IncidentView, type Listener } from "../../src/model/incident.ts";
import { DEFAULT_POLICY, type Mode, type Policy } from "../../src/model/policy.ts";
import type { Rows } from "../../src/model/runtime.ts";
import { unclosedIncidents } from "../../src/store/incidents.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { openStore } from "../../src/store/store.ts";
import type { DurationsMs } from "../lab/world.ts";
import { FREED_WITHIN_MS, LOCK_MS, SETTLED_WITHIN_MS, TAKEOVER_MS } from "./bounds.ts";
import { createLedger, type Order } from "./invariants/ledger.ts";
import { judgeProgress } from "./invariants/progress.ts";
import { judgeRecord } from "./invariants/record.ts";
import { judgeSafety } from "./invariants/safety.ts";
import { judgeTold } from "./invariants/told.ts";
import { bareNode, OUT_OF_SERVICE } from "./model/api.ts";
import { addHost, type Host, type HostOptions, hostNamed, type Project, runsOn } from "./model/host.ts";
import { beginShutdown, restartKubelet } from "./model/kubelet.ts";
import { destroy } from "./model/lifecycle.ts";
import { createModel, type Model, type Provider } from "./model/model.ts";
import { type App, addApp } from "./model/workloads.ts";
import { pagerPort } from "./ports/pager.ts";
import { type Deployment, type Links, type Process, startProcess } from "./ports/process.ts";
import { healthyLink } from "./ports/wire.ts";
import { createRandom } from "./random.ts";

export type AppOptions = Partial<App> & Pick<App, "name" | "on">;

export type StageOptions = Readonly<{
  seed?: number;
  cloud?: Provider;
  cloudController?: boolean;
  /** The cluster's name. */
  cluster?: string;
  /** By default n0, n1 and n2. */
  nodes?: readonly (string | HostOptions)[];
  /** By default a StatefulSet `db` with one disk, on the first node. */
  apps?: readonly AppOptions[];
  mode?: Mode;
  policy?: Partial<Policy>;
  /** How many unmoor processes share the store. With none, Kubernetes is left to itself. */
  responders?: number;
  /** The projects that unmoor has a source for. By default, only the main one. */
  sources?: readonly Project[];
  /** How long the cloud takes over each kind of operation. By default, no time. */
  durationsMs?: DurationsMs;
  /** The store. It must answer without waiting on real time. */
  rows?: Rows;
  /** Notifications are sent, and somebody must be told of a workload that stays down. */
  paged?: boolean;
  isFunction?: Deployment["isFunction"];
  /** Adds to the ports of each process. */
  wrap?: Deployment["wrap"];
  /** Told of each change to an incident. */
  listener?: Listener;
}>;

export type Stage = Awaited<ReturnType<typeof createStage>>;

/** Long enough for every pod to start. */
const SETUP_MS = 20_000;
/** From the power button to the power going off. */
const SHUTDOWN_MS = 26_000;
/** Long enough for Kubernetes to evict the pods of a node that is down, and to collect them. */
const AFTERMATH_MS = 400_000;

/** Resolves once every pod runs and unmoor has swept once. */
export async function createStage(options: StageOptions = {}) {
  const {
    seed = 0,
    cloud = "aws",
    cloudController = false,
    cluster = "sim",
    mode = "enforce",
    responders = 1,
  } = options;
  const model = createModel({ seed, cloud, cloudController });
  const { time, world, api, note } = model;
  const policy = { ...DEFAULT_POLICY, ...options.policy };
  const ledger = createLedger(model, mode, policy, options.sources ?? ["main"]);
  const { rows = memoryRows() } = options;
  const links: Links = {
    api: healthyLink(10),
    cloud: { ...healthyLink(100), credentials: "right", hooks: new Set() },
    store: healthyLink(0),
  };

  for (const node of options.nodes ?? ["n0", "n1", "n2"])
    addHost(model, typeof node === "string" ? { name: node } : node);
  for (const app of options.apps ?? [{ name: "db", on: [model.hosts[0]?.name ?? ""] }]) {
    addApp(model, { namespace: app.name, kind: "StatefulSet", storage: "disk", volumes: 1, ...app });
  }
  await time.advance(SETUP_MS);
  Object.assign(world.durationsMs, options.durationsMs);

  const processes: Process[] = [];
  const seen = new Set<string>();
  const tables = new Set<string>();
  const rivals: Process[] = [];
  let lives = 0;
  let downUntilMs = 0;
  let hasLostStore = false;
  const record = judgeRecord(ledger, judgeSafety(ledger));
  const told = options.paged ? judgeTold(ledger) : undefined;
  const deployment: Deployment = {
    model,
    random: createRandom(seed, 2),
    links,
    witness: record.witness,
    rows: {
      ...rows,
      put(table, key, value, expect) {
        tables.add(table);
        ledger.reserved ||= table === `${cluster}/fences`;
        if (table.endsWith("/attempts") && value.includes('"powerOff"')) ledger.stopStoredAtMs = time.now();
        return rows.put(table, key, value, expect);
      },
    },
    wrap: told ? pagerPort(told.receive) : options.wrap,
    isFunction: options.isFunction,
    projects: ledger.projects,
    cluster,
    mode,
    policy,
    async listener(after, before, running) {
      record.noteIncident(after.id, after.subject);
      const isHeld = after.plan.holds.some(({ code, needsPerson }) => code === "name-inherited" && needsPerson);
      ledger.heldForHeir[isHeld ? "add" : "delete"](after.plan.machine?.id ?? "");
      for (const { code, reason } of after.plan.holds) {
        for (const { id } of code === "ids-disagree" ? model.hosts : [])
          if (reason.includes(id)) ledger.seenAsHeir.add(id);
        seen.add(`hold: ${code}`);
        if (code === "left-off") ledger.leftOffIn.push(after.plan);
        const machine = code === "could-not-fence" && world.machines.get(after.plan.machine?.id ?? "");
        if (machine && machine.power === "running" && !before?.plan.holds.some((each) => each.code === code))
          ledger.toldToStopAtMs.set(machine.id, time.now());
      }
      for (const { step } of after.steps.slice(before?.steps.length ?? 0)) {
        ledger.count(`step: ${step.action}${"kind" in step ? ` ${step.kind}` : ""}`);
      }
      if (after.closedAtMs) seen.add(`end: ${after.state}`);
      await options.listener?.(after, before, running);
    },
    onBug: (text) => ledger.require(false, "exception", text),
    onCrash() {
      const downMs = deployment.random.scale(500, 30_000);
      ledger.count("fault: crash");
      ledger.troubledUntilMs = Math.max(ledger.troubledUntilMs, time.now() + downMs);
      ledger.lockedUntilMs = Math.max(ledger.lockedUntilMs, time.now() + LOCK_MS);
      time.wake(downMs, start);
    },
  };
  function start(): void {
    if (ledger.downForGood) return;
    if (time.now() < downUntilMs) time.wake(downUntilMs - time.now(), start);
    else processes.push(startProcess(deployment, `unmoor-${++lives}`));
  }
  for (let count = 0; count < responders; count++) start();
  await time.advance(1_000);

  const founders = new Set(model.hosts);
  const progress = judgeProgress(ledger, (host) => founders.has(host));
  const host = (name: string): Host => hostNamed(model, name) as Host;
  const living = (): Process[] => processes.filter(({ alive }) => alive);
  const meddle = (name: string): void => void ledger.meddledAtMs.set(name, time.now());

  const store = openStore(rows, cluster);
  const unclosed = async (): Promise<IncidentView[]> =>
    (await unclosedIncidents(store)).map((incident) => describe(incident, [], []));

  /** The API of a living process. It tells the invariants what people have asked for. */
  function operatorOf(process: Process | undefined): Api {
    if (!process) throw new Problem("unavailable", "No unmoor process is running.");
    const { api } = process;
    function given<T>(kinds: readonly (Order["kind"] | false | undefined)[], target: string, call: () => Promise<T>) {
      const exact = model.hosts.filter(({ name, id }) => target === `node/${name}` || target === `instance/${id}`);
      const hosts = exact.length > 0 ? exact : [...model.hosts];
      const hadNode = hosts.some(({ name }) => model.api.node.get(name)?.systemUuid);
      const orders = kinds.flatMap((kind): Order[] => (kind ? [{ kind, hosts, atMs: time.now(), hadNode }] : []));
      ledger.orders.push(...orders);
      if (orders.length > 0) note("person", `${orders.map(({ kind }) => kind)} ${target}`);
      return call().finally(() => {
        for (const order of orders) order.answeredAtMs = time.now();
      });
    }
    return {
      ...api,
      release: (order) =>
        given(
          order.dryRun
            ? []
            : ["release", order.fence && "fence", order.discard && "discard", order.confirmOff && "confirm off"],
          order.target,
          () => api.release(order),
        ),
      drain: (order) =>
        given(order.dryRun ? [] : ["drain", order.force && "forced drain"], order.target, () => api.drain(order)),
      async decide(reply) {
        const { approval, subject = "" } = (await unclosed()).find(({ id }) => id === reply.id) ?? {};
        const target = approval?.machine ? `instance/${approval.machine}` : subject;
        const askedAtMs = time.now();
        const view = await given([approval && (reply.approved ? approval.kind : "deny")], target, () =>
          api.decide(reply),
        );
        const victim = approval?.machine ? ledger.host(approval.machine) : undefined;
        const member = approval?.kind === "discard" ? approval.stranded[0]?.split("/")[1] : undefined;
        if (victim && !reply.approved) ledger.denials.push({ host: victim, member, askedAtMs, atMs: time.now() });
        return view;
      },
    };
  }

  /** Lets time pass until a call to the API has been answered. */
  async function answer<T>(call: Promise<T>): Promise<T> {
    let done = false;
    const finish = (): void => {
      done = true;
    };
    call.then(finish, finish);
    await time.advance(600_000, () => done);
    if (!done) throw new Error("The call was not answered within ten minutes.");
    return call;
  }

  return {
    model,
    ledger,
    links,
    policy,
    rows,
    witness: deployment.witness,
    /** To start a process that differs from the others, as one with another store does. */
    deployment,
    /** Each hold and ending that has come up. */
    seen,
    living,
    /** Starts one more unmoor process. */
    startProcess: start,
    operatorOf,
    unclosed,
    /** The subjects that the store holds working state for. */
    cases: async (): Promise<string[]> => (await rows.list(`${cluster}/cases`)).map(({ key }) => key),
    host,
    answer,
    /** Its calls are answered only as time passes: wrap them in `answer`. */
    api: (): Api => operatorOf(living()[0]),
    now: time.now,
    timeline: model.timeline,
    /** Stops early once `until` holds. */
    advance: (forMs: number, until?: () => boolean): Promise<void> => time.advance(forMs, until),
    /** The nodes on which a pod of this app really runs, on a machine that is not hung. */
    runningOn: (app: string): string[] =>
      [...api.pod.values()].flatMap((pod) => {
        const home = hostNamed(model, pod.node);
        return pod.app === app && pod.deletedAtMs === undefined && runsOn(home, pod) && !home?.machine.hung
          ? (pod.node ?? [])
          : [];
      }),
    hint: (target: string, rest: Partial<Hint> = {}): Promise<void> =>
      operatorOf(living()[0]).accept([{ target, source: "an event", ...rest }], {}),

    // What befalls a node, by its name.
    terminate(name: string): void {
      meddle(name);
      destroy(model, host(name).id);
    },
    powerOff: (name: string): void => world.powerOff(host(name).id),
    /** From inside, so the cloud says `running` until the end. */
    shutDown(name: string, forMs = SHUTDOWN_MS, end: (id: string) => unknown = world.powerOff): void {
      const victim = host(name);
      const { boots, machine } = victim;
      note("fault", `${name} begins to shut down`);
      beginShutdown(model, victim);
      time.after(forMs, () => victim.boots === boots && machine.power === "running" && !machine.hung && end(victim.id));
    },
    restartKubelet: (name: string): void => restartKubelet(model, host(name)),
    hang: (name: string): void => world.hang(host(name).id),
    recover: (name: string): void => world.recover(host(name).id),
    start(name: string): void {
      meddle(name);
      world.start(host(name).id);
    },
    /** Stops the kubelet, or cuts it off, and leaves its containers running. */
    mute(name: string, mute = true): void {
      note("fault", `the kubelet of ${name} ${mute ? "falls silent" : "is back"}`);
      host(name).mute = mute;
      model.recheck(1);
    },
    /** A new machine boots, and registers under the same name. */
    inherit(name: string, upInMs = 0, rest: Partial<HostOptions> = {}): Host {
      const { identity, controlPlane, owner, ignored } = host(name);
      note("fault", `a new machine will register as ${name}`);
      return addHost(model, { name, identity, controlPlane, owner, ignored, ...rest }, upInMs);
    },

    // What befalls unmoor.
    /** Every process ends, and is started again after that long, on an empty store. */
    async loseStore(downMs: number): Promise<void> {
      if (rivals.length > 0) return;
      note("fault", `unmoor is down for ${downMs} ms, and comes back with an empty store`);
      downUntilMs = Math.max(downUntilMs, time.now() + downMs);
      hasLostStore = true;
      for (const process of living()) {
        process.end();
        time.wake(downMs, start);
      }
      ledger.troubledUntilMs = Math.max(ledger.troubledUntilMs, downUntilMs);
      Object.assign(ledger, { forgotAtMs: time.now(), pause: undefined });
      ledger.hooks.clear();
      for (const table of tables) for (const { key } of await rows.list(table)) await rows.delete(table, key);
    },
    async damageRow(pick: <T>(items: readonly T[]) => T): Promise<void> {
      const table = pick([...tables].sort());
      const row = pick(await rows.list(table));
      if (!row) return;
      note("fault", `the row ${row.key} in ${table} is damaged`);
      ledger.damaged.add(model.hosts.find(({ name }) => row.key === `node/${name}`)?.name ?? "cluster");
      await rows.put(table, row.key, row.value.slice(0, row.value.length >> 1));
    },
    /** A second deployment, with a store of its own. Nobody talks to it, and nothing befalls it alone. */
    startRival(): void {
      rivals.push(startProcess({ ...deployment, rows: memoryRows(), listener: async () => {} }, `rival-${++lives}`));
    },
    stopForGood(): void {
      note("fault", "unmoor is down for good");
      ledger.downForGood = true;
      for (const process of [...living(), ...rivals]) process.end();
    },

    controllerManager(state: Model["controllerManager"]["state"]): void {
      note("fault", `the controller manager is ${state}`);
      model.controllerManager.state = state;
      model.recheck(1);
    },

    // What a person does with kubectl.
    deleteNode(name: string): void {
      const node = api.node.get(name);
      note("person", `deletes the Node ${name}`);
      if (node) api.remove("node", node);
    },
    taint(name: string, key = OUT_OF_SERVICE, effect = "NoExecute"): void {
      const node = api.node.get(name);
      if (!node || node.taints.some((taint) => taint.key === key)) return;
      note("person", `taints ${name} with ${key}`);
      if (key === OUT_OF_SERVICE) meddle(name);
      api.update("node", node, { taints: [...node.taints, { key, value: "nodeshutdown", effect }] });
    },
    cordon(name: string): void {
      const node = api.node.get(name);
      if (!node || node.unschedulable) return;
      note("person", `cordons ${name}`);
      ledger.cordons.add(node.uid);
      api.update("node", node, { unschedulable: true });
    },
    /** A bare Node of that name, for a moment. */
    placeholder(name: string): void {
      const node = api.create("node", { ...bareNode(name, time.now()), unschedulable: true });
      time.after(300, () => api.remove("node", node));
    },
    forceDeletePods(name: string): void {
      note("person", `force-deletes the pods on ${name}`);
      meddle(name);
      const { id, machine } = host(name);
      const tainted = api.node.get(name)?.annotations["unmoor/taint"];
      for (const pod of api.podsOn(name).filter(({ bound }) => !bound)) {
        for (const { diskId = "" } of api.volumesOf(pod))
          if (tainted && machine.mounts.has(diskId)) ledger.forcedUnderTaint.add(`${diskId} ${id}`);
        api.remove("pod", pod, { forced: true });
      }
    },

    /** With the faults over, lets time pass until all is put right, and objects if that takes too long. */
    async settle(): Promise<void> {
      const failed = (): boolean => ledger.violations.length > 0;
      const calmAtMs = time.now();
      const firstSeenAtMs = new Map<string, number>();
      // Nothing is owed then, but what it has left behind must do no harm.
      if (ledger.downForGood) return time.advance(AFTERMATH_MS, failed);
      while (!failed()) {
        const unfreed = progress.unfreed();
        for (const text of firstSeenAtMs.keys()) if (!unfreed.includes(text)) firstSeenAtMs.delete(text);
        for (const text of unfreed) {
          if (!firstSeenAtMs.has(text)) firstSeenAtMs.set(text, Math.max(time.now(), downUntilMs + TAKEOVER_MS));
          ledger.require(time.now() - (firstSeenAtMs.get(text) ?? 0) < FREED_WITHIN_MS, "not-freed", text);
        }
        const left = [...unfreed, ...progress.unsettled(links.cloud.hooks)];
        if (left.length === 0) left.push(...progress.unclosed(await unclosed()));
        const hasItsIncidents = rivals.length === 0 && ledger.damaged.size === 0 && !hasLostStore;
        if (left.length === 0 && hasItsIncidents) left.push(...record.unrecorded(living().map(({ name }) => name)));
        if (left.length === 0 && told?.isOwed()) left.push("nobody has been told yet");
        if (left.length === 0 && told && rivals.length === 0)
          left.push(...told.unresolved((await unclosed()).map(({ id }) => id)));
        if (left.length === 0) return;
        ledger.require(time.now() - calmAtMs < SETTLED_WITHIN_MS, "not-settled", left.join("; "));
        await time.advance(10_000, failed);
      }
    },
  };
}
