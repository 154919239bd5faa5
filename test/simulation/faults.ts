// Everything that can go wrong in a run, and everything that people do. Each picks its own victim and its own length.

import type { Api } from "../../src/model/api.ts";
import { Problem } from "../../src/model/errors.ts";
import type { Hint } from "../../src/model/hint.ts";
import { canWrite, isGone, Refusal } from "../lab/world.ts";
import { CALL_TIMEOUT_MS, LATE_WRITE_MS, LOCK_MS, PROOF_MS, SHORTEST_BOOT_MS, STALE_READ_MS } from "./bounds.ts";
import { addHost, type Host, isReporting } from "./model/host.ts";
import { restartKubelet } from "./model/kubelet.ts";
import { createPod } from "./model/workloads.ts";
import { describeDisk, describeMachine } from "./ports/cloud.ts";
import type { Process } from "./ports/process.ts";
import { SPARE_ADDRESS } from "./ports/rack.ts";
import type { Link } from "./ports/wire.ts";
import type { Random } from "./random.ts";
import type { Stage } from "./stage.ts";

/** No fault outlasts `calmAtMs`, except the state that it leaves a machine in. */
export function createFaults(stage: Stage, random: Random, calmAtMs: number) {
  const { model, ledger, links } = stage;
  const { time, world, api, note, driver } = model;

  const later = (delayMs: number, run: () => void): void =>
    void time.wake(Math.min(delayMs, calmAtMs - time.now()), run);

  /** A call that was sent in the trouble can outlast it, and its reconcile can leave a lock behind. */
  function hinder(untilMs: number): void {
    ledger.troubledUntilMs = Math.max(ledger.troubledUntilMs, untilMs + CALL_TIMEOUT_MS + PROOF_MS);
    ledger.lockedUntilMs = Math.max(ledger.lockedUntilMs, untilMs + LOCK_MS);
  }

  /** Sets fields of `target` for a while. */
  function spell<T extends object>(
    target: T,
    change: Partial<T>,
    normal: Partial<T>,
    hinders = true,
    lasts = false,
  ): void {
    const forMs = Math.min(
      lasts ? calmAtMs : random.chance(0.5) ? random.scale(1_000, 30_000) : random.int(30_000, 120_000),
      calmAtMs - time.now(),
    );
    note("fault", `  ${JSON.stringify(change)} for ${forMs} ms`);
    Object.assign(target, change);
    if (hinders) hinder(time.now() + forMs);
    later(forMs, () => {
      Object.assign(target, normal);
      model.recheck(1);
    });
  }
  const degrade = (link: Link, how: keyof Link, share = random.pick([0.1, 0.3, 0.7])): void =>
    spell(link, { [how]: share }, { [how]: 0 });

  /** At once, or just before its next write, when every check of its own is behind it. */
  function standStill(how: (process: Process, forMs: number) => void): void {
    const process = random.pick(stage.living());
    const begin = (): void => {
      const forMs = Math.min(random.int(5_000, 90_000), calmAtMs - time.now());
      if (!process || forMs < 5_000) return;
      process.beforeWrite = undefined;
      hinder(time.now() + forMs);
      how(process, forMs);
    };
    if (process && random.chance(0.7)) process.beforeWrite = begin;
    else begin();
  }

  function answerAll(approved: () => boolean): void {
    call(async (api) => {
      const asked = (await stage.unclosed()).filter(({ approval }) => approval && !approval.decision?.approved);
      await Promise.all(
        asked.map((incident) =>
          api.decide({ id: incident.id, question: incident.approval?.number, approved: approved(), by: "ops" }),
        ),
      );
    });
  }

  /** A call from outside, to any one process. It may be refused, or never answered. */
  function call(ask: (api: Api) => Promise<unknown>, living = stage.living()): void {
    if (living.length === 0) return;
    ask(stage.operatorOf(random.pick(living))).catch((error) =>
      ledger.require(error instanceof Problem, "exception", String(error.stack)),
    );
  }

  function targetOf({ name, id }: Host): string {
    const pod = api.podsOn(name).find(({ claims }) => claims.length > 0);
    const volume = pod && api.volumesOf(pod)[0];
    const vague = pod && volume ? [`pod/${pod.namespace}/${pod.name}`, `volume/${volume.name}`] : [];
    return random.pick([`node/${name}`, `node/${name}`, `node/${name}`, `instance/${id}`, `instance/${id}`, ...vague]);
  }

  function announce(hint: Hint): void {
    const fate = random.weighted({ prompt: 3, lost: 3, late: 1, repeated: 1 });
    ledger.count(`event: ${fate}`);
    const send = (): void => call((api) => api.accept([hint], {}));
    if (fate !== "lost") later(fate === "late" ? random.scale(5_000, 200_000) : random.scale(50, 2_000), send);
    if (fate === "repeated") for (const _ of [0, 1]) later(random.scale(50, 100_000), send);
  }
  const tell = (host: Host): void => announce({ target: targetOf(host), source: "a state change" });

  /** Perhaps for good. */
  const passing = (undo: () => void): void =>
    random.chance(0.4) ? later(random.scale(5_000, 200_000), undo) : undefined;
  const isUp = ({ machine }: Host): boolean => machine.power === "running";
  const isCurrent = (host: Host): boolean => stage.host(host.name) === host;
  const hasSuccessor = (host: Host): boolean => model.hosts.findLast(({ name }) => name === host.name) !== host;

  function mute(host: Host): void {
    if (isUp(host) && isCurrent(host)) stage.mute(host.name);
  }
  const unmute = (host: Host): void => (host.mute && isCurrent(host) ? stage.mute(host.name, false) : undefined);

  /** When the last pause that a person asked for ends, whether or not it was stored. */
  let pausedUntilMs = 0;

  /** A hook that is first looked at during a pause, or once an heir has its node's name, is left to its own timeout. */
  function excuseUnseenHooks(ids: readonly string[]): void {
    for (const id of ids)
      if (Math.max(ledger.hooks.get(id) ?? 0, ledger.hinderedUntilMs()) + 10_000 > time.now()) ledger.hooks.delete(id);
  }

  function notice(host: Host, kind: "spot" | "termination"): void {
    if (model.cloud !== "aws" || !isUp(host) || !host.ref || ledger.notices.has(host.id)) return;
    const deadlineAtMs = time.now() + random.pick([60_000, 120_000]);
    ledger.notices.add(host.id);
    const hint = { target: `instance/${host.id}`, source: "a notice" };
    if (kind === "spot") {
      host.deadlineAtMs = deadlineAtMs;
      later(deadlineAtMs - time.now(), () => isCurrent(host) && stage.terminate(host.name));
      announce({ ...hint, notice: { kind, deadlineAtMs, trusted: random.chance(0.5) } });
      return;
    }
    links.cloud.hooks.add(host.id);
    // Under a name that two machines answer to, there is no drain, and the hook runs out by itself.
    const owed =
      model.hosts.every((other) => other === host || other.name !== host.name) &&
      stage.policy.drainOnNotice &&
      stage.policy.terminationHooks.includes("drain") &&
      ledger.projects.includes(host.project ?? "main") &&
      ledger.mode === "enforce" &&
      api.node.has(host.name) &&
      // A Node that was made anew has no id until its driver has registered.
      (api.node.get(host.name)?.machine ?? api.csiNode.get(host.name)?.machines[0]) &&
      !host.ignored &&
      !host.name.startsWith("new");
    const sentAtMs = time.now();
    call(async (api) => {
      await api.accept([{ ...hint, notice: { kind, deadlineAtMs, trusted: true, hook: { name: "drain" } } }], {});
      if (owed && sentAtMs > pausedUntilMs) ledger.hooks.set(host.id, time.now());
    });
  }

  const accidents = {
    terminate(host: Host) {
      stage.terminate(host.name);
      if (model.cloud === "aws" && random.chance(0.2)) later(random.scale(1_000, 100_000), () => world.purge(host.id));
      tell(host);
    },
    "power off"(host: Host) {
      if (!canWrite(host.machine)) return;
      if (random.chance(0.5)) world.powerOff(host.id);
      else world.stop(host.id);
      tell(host);
    },
    "graceful shutdown"(host: Host) {
      if (!isReporting(model, host) || host.shutdownAtMs !== undefined) return;
      const end = random.pick([world.powerOff, world.powerOff, world.powerOff, world.reboot, world.hang]);
      stage.shutDown(host.name, Math.min(random.int(5_000, 40_000), calmAtMs - time.now()), (id) => {
        end(id);
        tell(host);
      });
    },
    hang(host: Host) {
      if (!isUp(host)) return;
      world.hang(host.id);
      passing(() => host.machine.hung && world.recover(host.id));
    },
    "kubelet cut off"(host: Host) {
      mute(host);
      passing(() => unmute(host));
    },
    "mass silence"(host: Host) {
      mute(host);
      const others = model.hosts.filter((other) => other !== host && random.chance(0.7));
      for (const other of others) mute(other);
      later(random.scale(20_000, 150_000), () => others.forEach(unmute));
    },
    /** For the kubelets too. They back off meanwhile, so each comes back in its own time, and the victim's last. */
    "API server down"(host: Host) {
      if (ledger.outage) return;
      const fromMs = time.now();
      const untilMs = Math.min(fromMs + random.int(10_000, 80_000), calmAtMs);
      ledger.outage = { fromMs, untilMs };
      hinder(untilMs);
      links.api.down = true;
      later(untilMs - fromMs, () => {
        note("fault", "the API server is back");
        links.api.down = false;
      });
      for (const each of model.hosts.filter((other) => isReporting(model, other))) {
        mute(each);
        later(untilMs - fromMs + (each === host ? random.int(5_000, 40_000) : random.scale(1, 7_000)), () =>
          unmute(each),
        );
      }
    },
    "zone outage"(host: Host) {
      for (const each of model.hosts)
        if (each === host || (isCurrent(each) && random.chance(0.35))) accidents.terminate(each);
    },
    reboot(host: Host) {
      world.reboot(host.id);
      // Some never get as far as the kubelet.
      if (random.chance(0.5)) later((world.durationsMs.reboot ?? 0) + 1, () => isUp(host) && world.hang(host.id));
    },
    hibernate(host: Host) {
      if (!isUp(host) || model.cloud === "hetzner" || model.cloud === "digitalocean") return;
      world.hibernate(host.id);
      passing(() => host.machine.power === "hibernated" && !hasSuccessor(host) && world.start(host.id));
    },
    "deleted but running"(host: Host) {
      if (model.cloud !== "openstack" || !isUp(host)) return;
      host.ghost = true;
      mute(host);
    },
    "spot notice": (host: Host) => notice(host, "spot"),
    "termination hook": (host: Host) => notice(host, "termination"),
    "outside detach"(host: Host) {
      const diskId = [...host.machine.disks].find(
        (id) => world.disk(id).provider === model.cloud && !world.disk(id).root,
      );
      if (!diskId || !isUp(host)) return;
      world.detach(diskId, host.id);
      if (random.chance(0.7)) world.reboot(host.id);
    },
    "pods deleted"(host: Host) {
      for (const pod of api.podsOn(host.name)) if (!pod.bound) api.remove("pod", pod);
    },
    "rolling update"() {
      const app = model.apps.find(({ kind, volumes }) => kind === "Deployment" && volumes > 0);
      if (app) announce({ target: `pod/${app.namespace}/${createPod(model, app, 0).name}`, source: "Multi-Attach" });
    },
    drain: (host: Host) =>
      call((api) =>
        api.drain({
          target: targetOf(host),
          by: "ops",
          timeoutMs: random.pick([20_000, 90_000]),
          force: random.chance(0.3),
        }),
      ),
  };

  const twists = {
    restart(host: Host) {
      if (host.machine.power === "off" && !hasSuccessor(host)) stage.start(host.name);
    },
    "name inherited"(host: Host) {
      if (canWrite(host.machine) || hasSuccessor(host) || !host.ref) return;
      stage.inherit(host.name, random.scale(100, 30_000));
      excuseUnseenHooks([host.id]);
    },
    recover: (host: Host) => host.machine.hung && world.recover(host.id),
    "Node deleted": (host: Host) => stage.deleteNode(host.name),
    "kubelet restarted": (host: Host) => isReporting(model, host) && stage.restartKubelet(host.name),
    "controller manager behind": () =>
      spell(model.controllerManager, { state: random.pick(["slow", "stopped"] as const) }, { state: "running" }, false),
    "node joins": () => addHost(model, { name: `new${model.hosts.length}` }, SHORTEST_BOOT_MS),
    "stop stuck"(host: Host) {
      world.stickMachine(host.id, { stop: random.pick(["never", "untilForced", "fails"] as const) });
      later(random.scale(20_000, 300_000), () => world.stickMachine(host.id, {}));
    },
    "stop refused": (host: Host) => spell(host.machine, { stopProtection: true }, { stopProtection: false }, false),
    "detach stuck"(host: Host) {
      world.stickMachine(host.id, { detach: random.pick(["never", "untilForced", "fails"] as const) });
      later(random.scale(20_000, 300_000), () => {
        world.stickMachine(host.id, {});
        if (isGone(host.machine)) for (const id of [...host.machine.disks]) world.detach(id, host.id, { by: "cloud" });
      });
    },
    "driver slow": () => spell(driver, { delayMs: random.int(1_000, 15_000) }, { delayMs: 0 }, false),
    "driver wedged": () => spell(driver, { wedged: true }, { wedged: false }, false),
    "driver failing": () => spell(driver, { failing: true }, { failing: false }, false),
    "API cut off": () => degrade(links.api, random.pick(["lost", "throttled"] as const), 1),
    "API throttling": () => degrade(links.api, "throttled"),
    "API slow": () => degrade(links.api, "slow"),
    "API writes lost": () => degrade(links.api, "lostWrites", 0.6),
    "cloud cut off": () => degrade(links.cloud, "lost", 1),
    "cloud throttling": () => degrade(links.cloud, "throttled"),
    "cloud slow": () => degrade(links.cloud, "slow"),
    "cloud writes lost": () => degrade(links.cloud, "lostWrites", 0.7),
    "wrong credentials": () =>
      spell(
        links.cloud,
        { credentials: random.pick(["foreign", "foreign", "revoked"] as const) },
        { credentials: "right" },
      ),
    "credentials flapping"() {
      const untilMs = Math.min(time.now() + random.int(20_000, 90_000), calmAtMs);
      ledger.troubledUntilMs = Math.max(ledger.troubledUntilMs, untilMs);
      // Far slower than a call, as changes to a credentials file are.
      const flip = (): void => {
        links.cloud.credentials = time.now() < untilMs && links.cloud.credentials === "right" ? "foreign" : "right";
        if (time.now() < untilMs) later(random.int(2_000, 5_000), flip);
      };
      flip();
    },
    "stale reads"() {
      const untilMs = Math.min(time.now() + random.scale(10_000, 120_000), calmAtMs);
      ledger.troubledUntilMs = Math.max(ledger.troubledUntilMs, untilMs);
      const refresh = (): void => {
        const machines = new Map(model.hosts.map((host) => [host.id, describeMachine(model, host)]));
        const disks = new Map([...world.disks.keys()].map((id) => [id, describeDisk(model, id)]));
        links.cloud.past = time.now() < untilMs ? { machines, disks } : undefined;
        if (links.cloud.past) later(STALE_READ_MS, refresh);
      };
      refresh();
    },
    "store failing": () =>
      degrade(links.store, random.pick(["throttled", "lost"] as const), random.pick([0.03, 0.2, 1])),
    "store slow": () => degrade(links.store, "slow", random.pick([0.03, 0.2])),
    "crash set"() {
      const process = random.pick(stage.living());
      if (process) process.fuse = { calls: random.scale(1, 60) - 1, lit: random.chance(0.2) };
    },
    "process stalled": () => standStill((process, forMs) => process.stall(forMs)),
    "process suspended": () => standStill((process, forMs) => process.suspend(forMs)),
    "wall clock steps"() {
      random.pick(stage.living())?.stepWallClock(random.pick([-1, 1]) * random.scale(3_000, 3_600_000));
      // A proof and a person's word expire by either clock.
      ledger.troubledUntilMs = Math.max(ledger.troubledUntilMs, time.now() + PROOF_MS);
    },
    "object unreadable": () => model.unreadable.push({ kind: "pod", namespace: "odd", name: "odd", node: "virtual" }),
    reset(host: Host) {
      if (host.machine.power === "stopping") world.setPower(host.id, "running");
      if (isUp(host)) world.reboot(host.id);
    },
    "stopped by hand": (host: Host) => canWrite(host.machine) && world.powerOff(host.id),
    "stops ignored": () => spell(links.cloud, { ignoresStops: true }, { ignoresStops: false }, false, true),
    "forged event"() {
      const host = random.pick(model.hosts);
      const notice = { kind: "spot", deadlineAtMs: time.now() + 120_000, trusted: false, hook: { name: "x" } } as const;
      const target = random.pick([targetOf(host), targetOf(host), "instance/i-0foreign", "node/nowhere", "cluster"]);
      call((api) => api.accept([{ target, source: "terminated", symptom: "forged", notice }], {}));
    },
    "foreign taint": (host: Host) =>
      stage.taint(
        host.name,
        canWrite(host.machine) ? "example.com/maintenance" : undefined,
        random.pick(["NoSchedule", "NoExecute"]),
      ),
    "foreign cordon": (host: Host) => stage.cordon(host.name),
    "pods edited"(host: Host) {
      const [everyMs, untilMs] = [random.scale(200, 2_000), Math.min(time.now() + 60_000, calmAtMs)];
      const edit = (): void => {
        for (const pod of api.podsOn(host.name)) api.update("pod", pod, {});
        if (time.now() < untilMs) later(everyMs, edit);
      };
      edit();
    },
    "pods force-deleted": (host: Host) => stage.forceDeletePods(host.name),
    release: (host: Host) =>
      call((api) => api.release({ target: targetOf(host), by: "ops", dryRun: random.chance(0.1) })),
    "release --fence": (host: Host) =>
      call((api) => api.release({ target: `node/${host.name}`, by: "ops", fence: true })),
    "release --discard"(host: Host) {
      // The flag is the person's word that a machine which no cloud knows is gone.
      const isRemembered = ledger.forgotAtMs === 0 && !ledger.damaged.has(host.name);
      if ((host.ref && !host.bmc && isRemembered) || isGone(host.machine))
        call((api) => api.release({ target: `node/${host.name}`, by: "ops", discard: true }));
    },
    "approve or deny": () => answerAll(() => random.chance(0.7)),
    pause() {
      const forMs = Math.min(random.scale(20_000, 200_000), calmAtMs - time.now());
      if (forMs <= 0 || ledger.counts["fault: pause"] !== 1) return;
      const untilMs = time.now() + forMs;
      pausedUntilMs = untilMs;
      excuseUnseenHooks([...ledger.hooks.keys()]);
      const pause = async (api: Api): Promise<void> => {
        await api.pause({ by: "ops", forMs });
        ledger.pause = { fromMs: time.now(), untilMs };
      };
      // A process that stands still would date it before it could have heard of it.
      call(
        pause,
        stage.living().filter((process) => !process.isStill()),
      );
    },
    "sweep or cleanup": () => call((api) => api[random.pick(["sweep", "cleanup", "plan"] as const)]({})),
  };

  /** It has been booting from one of its PersistentVolumes all along, so this may only open a plot. */
  function bootFromVolume({ machine }: Host): void {
    const [diskId] = machine.mounts;
    if (diskId) machine.rootDiskId = Object.assign(world.disk(diskId), { root: true }).id;
  }

  /** Each of these takes away much of what unmoor owes, so they are kept out of most stories. */
  const rare = {
    "root disk": bootFromVolume,
    /** By its group, under the same id. Some never get as far as the kubelet. */
    "made again"(host: Host) {
      if (!isCurrent(host) || hasSuccessor(host) || host.machine.provider !== model.cloud) return;
      // The model does not map Ceph's or Longhorn's volumes again once a deletion has dropped them.
      if (isGone(host.machine) && model.apps.some(({ storage }) => storage === "ceph" || storage === "longhorn"))
        return;
      ledger.meddledAtMs.set(host.name, time.now());
      world.recreate(host.id, "off");
      world.start(host.id);
      if (random.chance(0.2)) later((world.durationsMs.start ?? 0) + 1, () => isUp(host) && world.hang(host.id));
      tell(host);
    },
    /** A first run looks the same. Whatever was sent before has landed by the time that unmoor is back. */
    "store lost"() {
      const downMs = random.int(CALL_TIMEOUT_MS + LATE_WRITE_MS, 60_000);
      if (time.now() + downMs < calmAtMs) void stage.loseStore(downMs);
    },
    "row damaged": () => void stage.damageRow(random.pick),
    "second store": () => stage.startRival(),
    "down for good after a write"() {
      const { onWrite } = ledger;
      let left = random.int(1, 3);
      ledger.onWrite = (write) => {
        onWrite(write);
        if (--left === 0 && time.now() < calmAtMs) stage.stopForGood();
      };
    },
    approve: () => answerAll(() => true),
    deny: () => answerAll(() => false),
    "kubelet away": (host: Host) => {
      mute(host);
      later(40_000, () => unmute(host));
    },
    "kubelet muted": mute,
    "kubelet back": unmute,
    "wall clock leaps": () => random.pick(stage.living())?.stepWallClock(600_000),
  };

  function cutBmc({ bmc }: Host): void {
    if (!bmc || bmc.isDown) return;
    bmc.isDown = true;
    passing(() => {
      bmc.isDown = false;
      hinder(time.now());
    });
  }

  /** To that of another node's BMC, or of a stranger's that is off. */
  function readdress(host: Host, other: Host | undefined): void {
    const address = other?.bmc?.address ?? SPARE_ADDRESS;
    const holder = model.hosts.find(({ bmc }) => bmc?.address === address);
    if (!host.bmc || holder === host) return;
    if (holder?.bmc) holder.bmc.address = host.bmc.address;
    host.bmc.address = address;
    for (const each of [host, holder ?? host]) ledger.readdressed.add(each);
    hinder(time.now() + stage.policy.sweepEveryMs);
  }

  /** These are for machines in the rack, but for the last. */
  const metal = {
    "BMC dies with its machine"(host: Host) {
      if (canWrite(host.machine)) world.powerOff(host.id);
      cutBmc(host);
    },
    "BMC cut off": cutBmc,
    "addresses swapped": (host: Host) => readdress(host, random.pick(model.hosts)),
    "address taken by a stranger": (host: Host) => readdress(host, undefined),
    "power returns"(host: Host) {
      if (canWrite(host.machine)) world.powerOff(host.id);
      later(random.scale(1_000, 60_000), () => twists.restart(host));
    },
    /** The person tells the truth, as it stands at that moment. */
    "release --confirm-off"(host: Host) {
      const isOff = model.hosts.every((each) => each.name !== host.name || !canWrite(each.machine));
      const awake = stage.living().filter((process) => !process.isStill());
      if (isOff) call((api) => api.release({ target: `node/${host.name}`, by: "ops", confirmOff: true }), awake);
    },
  };

  const all: Record<string, (host: Host) => unknown> = { ...accidents, ...twists, ...rare, ...metal };
  return {
    accidents: Object.keys(accidents) as (keyof typeof accidents)[],
    twists: Object.keys(twists) as (keyof typeof twists)[],
    metal: Object.keys(metal) as (keyof typeof metal)[],
    inject(name: string, victim: Host): void {
      const host = stage.host(victim.name);
      if (time.now() >= calmAtMs || !host) return;
      ledger.count(`fault: ${name}`);
      note("fault", `${name} (${host.name})`);
      try {
        (all[name] as (host: Host) => unknown)(host);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
      }
    },
    /** Ends what no timer would. */
    calm(): void {
      note("fault", "THE FAULTS END");
      driver.restarts++;
      for (const process of stage.living()) process.fuse = undefined;
      // Whoever deleted the Node of a working machine restarts its kubelet.
      for (const host of model.hosts)
        if (isReporting(model, host) && !api.node.has(host.name)) restartKubelet(model, host);
      model.recheck(1);
    },
  };
}
