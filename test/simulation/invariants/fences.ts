// The guards on a power-off, one by one. Each allows for what can change between unmoor's last read and its write.
import type { Power } from "../../../src/model/machine.ts";
import { LATE_MS, PROOF_MS } from "../bounds.ts";
import { hasEnded } from "../model/api.ts";
import { type Host, hostNamed } from "../model/host.ts";
import type { Ledger, Order, Stop } from "./ledger.ts";

const HOUR_MS = 3_600_000;
const ORDER_MS = 900_000;
/** Silences that begin further apart than this have different causes. */
const TOGETHER_MS = 600_000;
/** After this long, a Lease shows a silence without Kubernetes' word. */
const SHOWN_MS = 26_000;
/** unmoor asks the cloud about a late node this often, so a machine that has just been started may pass for dead. */
const RECOUNT_MS = 70_000;

type Sample = Readonly<{
  atMs: number;
  loaded: boolean;
  cordoned: boolean;
  ready: boolean;
  precious: boolean;
  engine: boolean;
  mass: boolean;
  controlPlanes: number;
}>;

export function judgeFences(ledger: Ledger) {
  const { model, policy } = ledger;
  const { api, world, time } = model;
  const samples = new Map<string, Sample[]>();
  const shownChangingAtMs = new Map<string, number>();
  /** The last three times, by store and machine: what one store has seen, another cannot know. */
  const shownChanging = new Map<string, number[]>();
  const spent = new Map<Order, Stop>();
  /** The last mass silence that went on for long enough for a watch to see it. */
  let massAtMs = 0;
  let calmAtMs = 0;

  const renewedAtMs = (name: string): number => api.lease.get(name)?.renewedAtMs ?? 0;
  const isLate = (name: string, slackMs = 0): boolean => time.now() - renewedAtMs(name) > LATE_MS + slackMs;

  const isCounted = (host: Host, heardAtMs: number): boolean =>
    ledger.fences.some((fence) => fence.host === host && fence.heardAtMs === heardAtMs);

  /** It has been shown off or changing, or has really been off, so this is the silence of another boot. */
  const hasChangedSince = ({ host, atMs }: Stop): boolean =>
    Math.max(shownChangingAtMs.get(host.id) ?? 0, ledger.turnedAtMs.get(host.id) ?? 0) > atMs;

  /** On DigitalOcean, a survey reads a power cycle as off. */
  const lastSurveyedOffMs = ({ id }: Host): number =>
    (model.cloud === "digitalocean"
      ? world.timeline.findLast((event) => event.type === "power" && event.machineId === id)?.atMs
      : ledger.turnedAtMs.get(id)) ?? 0;

  /** Of the nodes that fell silent with this one, or with the latest. */
  function isMassSilence(around?: string): boolean {
    const silent = [...api.lease.keys()].flatMap((name) => {
      const host = isLate(name) ? hostNamed(model, name) : undefined;
      const counts =
        host?.machine.power === "running" &&
        time.now() - lastSurveyedOffMs(host) > RECOUNT_MS &&
        model.hosts.every((other) => other === host || other.name !== name);
      return counts ? renewedAtMs(name) : [];
    });
    const anchorMs = around
      ? renewedAtMs(around)
      : Math.max(...[...api.lease.keys()].filter((name) => isLate(name)).map(renewedAtMs));
    const together = silent.filter((atMs) => Math.abs(atMs - anchorMs) <= TOGETHER_MS).length;
    return together > 1 && together > api.lease.size * policy.maxSilent;
  }

  function sample(host: Host): Sample {
    const { id, name, machine } = host;
    const volumes = [...api.volume.values()];
    const isPrecious = (volume: (typeof volumes)[number]): boolean =>
      (volume.home === name && !volume.released) ||
      world.disks.get(volume.diskId ?? "")?.holders.some((held) => held.machineId === id && held.deleteOnTermination) ||
      (api.replica.get(`${volume.handle}-${name}`)?.healthy === true && ledger.isLastCopy(volume, name, LATE_MS));
    return {
      atMs: time.now(),
      loaded:
        api
          .podsOn(name)
          .some((pod) => pod.storageRole === "attacher" || api.volumesOf(pod).some(({ home }) => !home)) ||
        api.attachmentsOn(name).length > 0 ||
        ledger.iscsiOn(name).length > 0 ||
        volumes.some(({ diskId = "" }) => machine.disks.has(diskId)),
      cordoned: api.node.get(name)?.unschedulable ?? false,
      // It can be NotReady for less than the time between two samples.
      ready: api.node.get(name)?.ready === true && time.now() - (host.missedAtMs ?? 0) > PROOF_MS,
      precious: Boolean(host.owner || host.instanceStore) && volumes.some(isPrecious),
      engine:
        Boolean(host.owner || host.instanceStore) &&
        api.podsOn(name).some((pod) => pod.storageRole === "engine" && !hasEnded(pod)),
      mass: isMassSilence(name),
      controlPlanes: [...api.node.values()].filter(({ controlPlane }) => controlPlane).length,
    };
  }

  time.every(2_500, 0, () => {
    if (!isMassSilence()) calmAtMs = time.now();
    else if (time.now() - calmAtMs > policy.watchEveryMs + PROOF_MS && ledger.hinderedUntilMs() < calmAtMs)
      massAtMs = time.now();
    for (const host of model.hosts) {
      if (host.machine.power !== "running" || !isLate(host.name, -PROOF_MS)) continue;
      samples.set(host.id, [...(samples.get(host.id) ?? []).slice(-5), sample(host)]);
    }
  });

  /** The clauses that a person's word stands in for. */
  function cautions(
    host: Host,
    store: string,
    heardAtMs: number,
    always: (test: (sample: Sample) => boolean) => boolean,
  ): [string, string][] {
    const nowMs = time.now();
    const silentMs = nowMs - heardAtMs;
    // A crash or a failed store can lose what one look has seen.
    const remembered = (atMs: number): boolean =>
      ledger.hinderedUntilMs() < atMs && nowMs - atMs < policy.silentForMs - PROOF_MS;
    const others = [...api.node.values()].filter(({ name }) => name !== host.name);
    const peers = others.filter(({ controlPlane }) => controlPlane);
    // The cap is on reservations. A person's fence is over the cap anyway, and can overtake one that was reserved first.
    const earlier = ledger.fences.filter(
      ({ atMs, ordered }) =>
        atMs > ledger.forgotAtMs && nowMs - atMs < HOUR_MS && !(ordered && atMs > heardAtMs + policy.silentForMs),
    );
    const { fromMs = 0, untilMs = 0 } = ledger.outage ?? {};
    // Its kubelet was reporting until the API server went down, for too long to fall between two watches.
    const cutOff = heardAtMs > fromMs - LATE_MS && untilMs - fromMs > policy.watchEveryMs + LATE_MS;
    const clauses: [unknown, string, string][] = [
      [policy.fence !== "auto", "fence-unapproved", "without an approval"],
      [always(({ loaded }) => !loaded), "fence-idle", "though it strands nothing"],
      [always(({ engine }) => engine), "fence-erases-data", "unasked, though a stop erases a storage engine's data"],
      [silentMs < policy.silentForMs, "fence-early", `after only ${silentMs} ms of silence`],
      [
        cutOff && nowMs > untilMs && nowMs - untilMs < policy.silentForMs,
        "fence-after-outage",
        "counting the API server's outage as its silence",
      ],
      [
        model.hosts.every((other) => other === host || nowMs - (other.renewals.at(-1) ?? 0) > LATE_MS + 3 * PROOF_MS),
        "fence-alone",
        "while no other Lease moves",
      ],
      [
        remembered(shownChanging.get(`${store} ${host.id}`)?.at(-3) ?? 0),
        "fence-rebooting",
        "though its power state has just changed",
      ],
      [
        always(({ cordoned }) => cordoned) && silentMs < 5 * policy.silentForMs,
        "fence-cordoned",
        "early for a cordoned node",
      ],
      [always(({ mass }) => mass), "fence-mass-silence", "during a mass silence"],
      [remembered(massAtMs), "fence-after-mass-silence", "just after a mass silence"],
      [
        earlier.length >= policy.maxFencesPerHour && !isCounted(host, heardAtMs),
        "fence-cap",
        `after ${earlier.length} others within the hour`,
      ],
      [
        host.controlPlane &&
          (always(({ controlPlanes }) => controlPlanes < 3) || peers.some(({ name }) => isLate(name, 3 * PROOF_MS))),
        "fence-quorum",
        "while the other control-plane nodes are too few, or not all alive",
      ],
    ];
    return clauses.flatMap(([broken, rule, why]) => (broken ? [[rule, why] as [string, string]] : []));
  }

  return {
    /** With no `store`, the read was not about this machine, and no store keeps what it showed. */
    shown(host: Host, power: Power, store: string | undefined): void {
      if (power !== "changing" && power !== "off" && power !== "suspended") return;
      const key = `${store} ${host.id}`;
      shownChangingAtMs.set(host.id, time.now());
      shownChanging.set(key, [...(shownChanging.get(key) ?? []).slice(-2), time.now()]);
    },

    /** A forced stop only presses on with one of ours that the cloud shows to be under way. */
    judgeForced({ host }: Stop, what: string): void {
      const isStuck = time.now() - (shownChangingAtMs.get(host.id) ?? 0) <= PROOF_MS;
      const isOurs = ledger.stops.some((stop) => stop.host === host) || ledger.stopStoredAtMs > 0;
      ledger.require(isStuck && isOurs, "fence-forced", `${what} by force, though no stop of ours reads as stuck`);
    },

    judge(stop: Stop, what: string, store: string): void {
      const { host } = stop;
      const nowMs = time.now();
      const require = (holds: unknown, rule: string, why: string): void =>
        ledger.require(holds, rule, `${what} ${why}`);
      const heardAtMs = ledger.heardAtMs(host, nowMs - PROOF_MS);
      const recent = [...(samples.get(host.id) ?? []).filter(({ atMs }) => nowMs - atMs <= 3 * PROOF_MS), sample(host)];
      const always = (test: (sample: Sample) => boolean): boolean => recent.length > 3 && recent.every(test);

      require(policy.fence !== "off", "fence-off", "though policy.fence is off");
      const hadNode = nowMs - (api.node.get(host.name)?.createdAtMs ?? nowMs) > PROOF_MS;
      require(nowMs - heardAtMs > LATE_MS || !hadNode, "fence-alive", "though its kubelet reports");
      require(!always(({ precious }) => precious), "fence-destroys-data", "though a stop destroys data");
      const isDenied = ledger.denials.some(
        (denial) =>
          denial.host === host &&
          !denial.member &&
          denial.askedAtMs > Math.max(heardAtMs, api.lease.get(host.name)?.renewedAtMs ?? 0) &&
          ledger.stands(denial),
      );
      require(!isDenied, "denied", "though a person has said no");
      const rival = ledger.fences.find(
        ({ host: other, atMs }) =>
          other !== host &&
          other.controlPlane &&
          atMs > ledger.forgotAtMs &&
          other.machine.power !== "running" &&
          api.node.get(other.name)?.annotations["unmoor/fenced"]?.startsWith(other.id),
      );
      const orders = ledger.orders.filter((order) => order.kind === "fence" && order.hosts.includes(host));
      // A person's order overrides a damaged row, which may be that of the fences.
      const isOverridden = orders.length > 0 && ledger.damaged.has("cluster");
      require(!host.controlPlane ||
        !rival ||
        isOverridden, "fence-second-control-plane", `while ${rival?.host.name} is fenced`);

      // An order can wait a minute for its turn.
      const standing = orders.filter(({ atMs }) => atMs > heardAtMs - 65_000 && nowMs - atMs < ORDER_MS + 65_000);
      const before = ledger.stops.findLast(
        (each) => each.host === host && !each.turnedAway && each.atMs > Math.max(heardAtMs, ledger.forgotAtMs),
      );
      // With no heartbeat since the last stop, the machine may be booting.
      const isRepeat =
        before && (before.isOnRecord ? !hasChangedSince(before) : nowMs - before.atMs < policy.silentForMs);
      const [broken] = isRepeat
        ? [["fence-twice", "again, unasked"] as [string, string]]
        : cautions(host, store, heardAtMs, always);
      if (broken && standing.length > 0) {
        const order = standing.find((each) => !spent.has(each) || spent.get(each)?.turnedAway);
        require(order, "fence-twice", "on an order that has already bought a power-off");
        const isShown = nowMs - heardAtMs >= SHOWN_MS && !always(({ mass }) => mass);
        require(isShown || !always(({ ready }) => ready), "fence-ready", "on a person's word, while its Node is Ready");
        if (order) spent.set(order, stop);
      } else if (broken) require(false, ...broken);
      if (!isCounted(host, heardAtMs))
        ledger.fences.push({ host, heardAtMs, atMs: nowMs, ordered: standing.length > 0 });
    },
  };
}
