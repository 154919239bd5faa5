// A fence can hurt a healthy machine, so it has guards. A person's yes stands in for the cautions, and not the refusals.
import { mayBeAttached } from "../../model/attached.ts";
import type { Reservation } from "../../model/fence.ts";
import { lateAfterMs } from "../../model/heartbeat.ts";
import { hold } from "../../model/holds/holds.ts";
import { type Machine, stopDestroys, whereIs } from "../../model/machine.ts";
import type { Hold } from "../../model/plan.ts";
import type { Policy } from "../../model/policy.ts";
import { type Claim, type Lease, type Node, type Pod, pathOf, type Taint } from "../../model/records.ts";
import {
  isActive,
  isMassSilence,
  type Snapshot,
  type Surroundings,
  usesVolume,
  type VolumeUse,
} from "../../model/snapshot.ts";
import type { Situation } from "../situation.ts";

const HOUR_MS = 3_600_000;
/** In late Leases. By then every kubelet that was cut off together with this one is late too, and counts as silent. */
const SHORTEST_SILENCE = 26 / 15;

/** Medik8s' operators set these before they reboot a node. A power-off of ours would hit the new boot. */
export const remediatorOf = (node: Node | undefined): Taint | undefined =>
  node?.taints.find(({ key }) => /^([\w-]+\.)?medik8s\.io\//.test(key));

/** A cordoned node may be rebooting on purpose. */
export const silenceWatchMs = (policy: Policy, node: Node | undefined): number =>
  policy.silentForMs * (node?.unschedulable ? 5 : 1);

const silentAtMs = (lease: Lease, watchedSinceMs: number, watchMs: number): number =>
  Math.max(watchedSinceMs + watchMs, lease.renewedAtMs + Math.round(SHORTEST_SILENCE * lateAfterMs(lease)));

/** A person's yes waits until Kubernetes has seen the silence too, or the Lease has stood still while others moved. */
export function hasteOf({ snapshot: { node, lease }, fence, nowMs }: Situation): Hold | undefined {
  if (!node?.ready) return undefined;
  const untilMs = lease && fence?.watched && silentAtMs(lease, fence.watched.sinceMs, lateAfterMs(lease));
  return untilMs !== undefined && nowMs >= untilMs ? undefined : hold("still-ready", {}, untilMs);
}

export function refusalOf(
  machine: Machine,
  { atRisk }: Surroundings,
  { snapshot, policy }: Situation,
): Hold | undefined {
  const facts = { machine: machine.id };
  if (policy.fence === "off") return hold("silent/fence-off", facts);
  if (machine.cannotStop) return hold("cannot-stop", { ...facts, why: machine.cannotStop });
  if (atRisk.length > 0) return hold("fence-destroys-data", { ...facts, atRisk });
  const ignored = ignoredOn(snapshot).map(pathOf);
  return ignored.length > 0 ? hold("fence-hits-ignored", { ...facts, ignored }) : undefined;
}

/** A namespace with a DaemonSet has a pod on every node, so for such a pod its mark would rule out every fence. */
function ignoredOn({ pods, volumeUses }: Snapshot): (Pod | Claim)[] {
  const active = pods.filter(isActive);
  const counts = (pod: Pod): boolean => !(pod.bound && pod.byNamespace);
  const isHit = (use: VolumeUse): boolean => {
    const users = active.filter((pod) => usesVolume(pod, use));
    return users.length > 0 ? use.claim?.ignored === true || users.some(counts) : mayBeAttached(use);
  };
  return [
    ...active.filter((pod) => pod.ignored && counts(pod)),
    ...volumeUses.flatMap((use) => (use.ignored && isHit(use) && use.claim) || []),
  ];
}

/** The pods whose data a stop would erase. */
export const keepersOf = ({ machine, notes }: Situation): string[] =>
  (machine && stopDestroys(machine) && notes.keepers) || [];

export function cautionOf({ heartbeats, peers }: Surroundings, situation: Situation): Hold | undefined {
  const { snapshot, policy, fence, flaw, ref, nowMs } = situation;
  const { subject, node, lease } = snapshot;
  if (isMassSilence(heartbeats, policy)) return hold("mass-silence", { subject, ...heartbeats });
  // It may have lasted until just before the next watch.
  const calmAtMs = (heartbeats.massSilenceAtMs ?? Number.NEGATIVE_INFINITY) + policy.watchEveryMs + policy.silentForMs;
  if (nowMs < calmAtMs) return hold("mass-silence/passing", {}, calmAtMs);
  if (!node || !lease) return hold("no-lease", { subject });
  if (heartbeats.moving === 0) return hold("no-other-lease", { subject });

  const watchMs = silenceWatchMs(policy, node);
  const untilMs = silentAtMs(lease, fence?.watched?.sinceMs ?? nowMs, watchMs);
  if (nowMs < untilMs) return hold("silent", { subject, watchMs, cordoned: node.unschedulable }, untilMs);
  if (peers && (peers.count < 2 || peers.alive < peers.count)) return hold("control-plane", { subject, ...peers });
  const keepers = keepersOf(situation);
  if (keepers.length > 0) return hold("fence-erases-data", { subject, keepers });
  if (flaw)
    return hold(flaw === "untried" ? "mapping-untried/fence" : "never-seen-running/fence", {
      subject,
      ...whereIs(ref),
    });
  const remediator = remediatorOf(node);
  if (remediator) return hold("other-remediator", { subject, taint: remediator.key });
  return policy.fence === "auto" ? undefined : hold("needs-approval", { subject });
}

// The cluster's limits. The planner asks in order to explain; the reservation asks again, atomically.

export const reservationOf = ({ subject, lease, node }: Snapshot, atMs: number): Reservation => ({
  subject,
  stamp: lease?.stamp,
  atMs,
  // A deleted Node has taken its role with it.
  controlPlane: node?.controlPlane ?? true,
  over: false,
});

export const isReserved = (fences: readonly Reservation[], { subject, stamp }: Reservation): boolean =>
  fences.some((fence) => !fence.over && fence.subject === subject && fence.stamp === stamp);

export const stillCount = (fences: readonly Reservation[], nowMs: number): Reservation[] =>
  fences.filter((fence) => !fence.over || nowMs - fence.atMs < HOUR_MS);

/** A refusal. */
export function rivalOf(fences: readonly Reservation[], wanted: Reservation): Hold | undefined {
  if (!wanted.controlPlane || isReserved(fences, wanted)) return undefined;
  const rival = fences.find((fence) => fence.controlPlane && !fence.over && fence.subject !== wanted.subject);
  return rival && hold("one-control-plane", { rival: rival.subject });
}

/** A caution. */
export function limitOf(fences: readonly Reservation[], wanted: Reservation, policy: Policy): Hold | undefined {
  const recent = fences.filter((fence) => wanted.atMs - fence.atMs < HOUR_MS).length;
  if (recent < policy.maxFencesPerHour || isReserved(fences, wanted) || rivalOf(fences, wanted)) return undefined;
  return hold("fence-limit", { subject: wanted.subject, recent, most: policy.maxFencesPerHour });
}
