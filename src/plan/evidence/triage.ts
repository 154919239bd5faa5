// What a machine carries, sorted into what may go and what must stay.
import { isAttached, isUnidentified } from "../../model/attached.ts";
import { hold } from "../../model/holds/holds.ts";
import { showsOtherHardware } from "../../model/identity.ts";
import type { Holder, Machine } from "../../model/machine.ts";
import type { Hold } from "../../model/plan.ts";
import { type Pod, pathOf } from "../../model/records.ts";
import { isActive, type Snapshot, twinsOf, usesVolume, type VolumeUse } from "../../model/snapshot.ts";
import { canLeave, isRooted, isUnpinned, usesOf } from "./locality.ts";

export type Triage = Readonly<{
  /** Volumes that are still tied to the machine and may be freed. */
  going: readonly VolumeUse[];
  /** The pods on the node that must go with them. */
  pods: readonly Pod[];
  /** Pods elsewhere that wait for them. */
  waiting: readonly Pod[];
  staying: readonly VolumeUse[];
  /** Why they stay, unless they are ignored or local. */
  holds: readonly Hold[];
  /** Pods on the node that are ignored, or whose local claim is. */
  ignored: readonly Pod[];
}>;

export const holderOf = (use: VolumeUse, machine: Machine | undefined): Holder | undefined =>
  use.disk?.holders.find((holder) => holder.machine === machine?.id);

/** A pod that names a claim which is gone, or is bound elsewhere, does not wait for this volume. */
export const waitersOf = (snapshot: Snapshot, volumeUses: readonly VolumeUse[]): Pod[] =>
  snapshot.others.filter(
    (pod) =>
      pod.phase === "Pending" &&
      pod.deletedAtMs === undefined &&
      volumeUses.some((use) => use.claim && usesVolume(pod, use)),
  );

/** "shop/data-db-0" where there is a claim, since that is the name that people know. */
export const titleOf = (use: VolumeUse): string => (use.volume?.claim ? pathOf(use.volume.claim) : use.name);

export const attachedAmong = ({ going }: Triage, snapshot: Snapshot): VolumeUse[] =>
  going.filter((use) => isAttached(use, snapshot));

/** Nothing that may go is left on the machine. */
export const isCleared = ({ going, pods }: Triage): boolean => going.length === 0 && pods.length === 0;

/** An heir that has yet to get a disk can already run the pods that need none. */
export const mayHaveHeir = (snapshot: Snapshot, machine: Machine | undefined): boolean =>
  machine !== undefined && showsOtherHardware(snapshot, machine);

export function triageOf(snapshot: Snapshot, machine: Machine | undefined, stuck: readonly VolumeUse[] = []): Triage {
  const active = snapshot.pods.filter(isActive);
  const movable = active.filter((pod) => !pod.bound);
  const isHeld = (use: VolumeUse): boolean =>
    Boolean(isAttached(use, snapshot) || holderOf(use, machine) || use.disk?.state === "unknown");
  const tied = snapshot.volumeUses.filter(
    (use) => !isRooted(use, snapshot) && (isHeld(use) || movable.some((pod) => usesVolume(pod, use))),
  );
  const obstacles = new Map(tied.map((use) => [use, !use.ignored && obstacleOf(use, snapshot, machine)]));
  // A pod that has ended, as in a graceful shutdown, is in nobody's way, but its mark still covers its volumes.
  const isMarked = (use: VolumeUse): boolean =>
    use.ignored || snapshot.pods.some((pod) => pod.ignored && !isActive(pod) && usesVolume(pod, use));
  const staying = new Set(
    tied.filter((use) => isMarked(use) || obstacles.get(use) || isUnpinned(use, snapshot) || stuck.includes(use)),
  );

  // A volume that stays keeps its pods, and they keep the volumes that they do not share. Iteration visits what it adds.
  const ignored = movable.filter(
    (pod) => pod.ignored || usesOf(pod, snapshot).some((use) => use.ignored && isRooted(use, snapshot)),
  );
  const kept = new Set<Pod>();
  const keep = (pod: Pod): void => {
    kept.add(pod);
    for (const use of tied) if (usesVolume(pod, use) && !use.volume?.shared) staying.add(use);
  };
  ignored.forEach(keep);
  for (const use of staying) {
    for (const twin of twinsOf(use, tied)) if (!twin.volume?.shared) staying.add(twin);
    movable.filter((pod) => usesVolume(pod, use)).forEach(keep);
  }

  // A volume that stays, and whose key is not known, may be any of those that nothing identifies.
  if ([...staying].some(({ key }) => !key)) for (const use of tied.filter(isUnidentified)) staying.add(use);

  // A shared volume stays attached for the pods that remain, and its other pods can leave all the same.
  const isWanted = (use: VolumeUse): boolean =>
    staying.has(use) || keeperOf(use, snapshot) !== undefined || [...kept].some((pod) => usesVolume(pod, use));
  const leavers = movable.filter((pod) => canLeave(pod, snapshot));
  const going = tied.filter(
    (use) => !twinsOf(use, tied).some(isWanted) && (isHeld(use) || leavers.some((pod) => usesVolume(pod, use))),
  );
  // A pod that can run nowhere else is deleted only to free an attachment.
  const goes = (pod: Pod): boolean =>
    (leavers.includes(pod) ? tied : going.filter(isHeld)).some((use) => usesVolume(pod, use));
  const isInTheWay = (pod: Pod): boolean => pod.storageRole === "attacher" && !mayHaveHeir(snapshot, machine);
  const pods = movable.filter((pod) => !kept.has(pod) && (isInTheWay(pod) || goes(pod)));
  const holds = [...obstacles.values()].flatMap((obstacle) => obstacle || []);
  return { going, pods, waiting: waitersOf(snapshot, going), staying: [...staying], holds, ignored };
}

const keeperOf = (use: VolumeUse, snapshot: Snapshot): Pod | undefined =>
  isAttached(use, snapshot)
    ? snapshot.pods.find((pod) => isActive(pod) && pod.bound && usesVolume(pod, use))
    : undefined;

function obstacleOf(use: VolumeUse, snapshot: Snapshot, machine: Machine | undefined): Hold | undefined {
  const volume = titleOf(use);
  if (use.diskRef && machine?.rootDisks.includes(use.diskRef.id))
    return hold("root-disk", { volume, machine: machine.id });
  const keeper = keeperOf(use, snapshot);
  if (keeper && !use.volume?.shared) return hold("bound-pod", { volume, pod: pathOf(keeper) });
  const { trouble, elsewhere } = use.replicas ?? {};
  return trouble || elsewhere?.length === 0 ? hold("no-replica", { volume, trouble }) : undefined;
}
