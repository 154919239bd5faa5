// Ports in, snapshot out. The cluster is read first and the sources last, so that the proof is the freshest part.

import { messageOf, Outage, Problem } from "../model/errors.ts";
import { isLate } from "../model/heartbeat.ts";
import { identify, unlessSucceeded } from "../model/identity.ts";
import type { Disk, Machine, Ref } from "../model/machine.ts";
import type { Memory } from "../model/memory.ts";
import type { Notes } from "../model/notes.ts";
import { hostnameIn, isActive, type Snapshot, usesVolume, type VolumeUse } from "../model/snapshot.ts";
import type { Purpose } from "../model/source.ts";
import { StoreFailure } from "../store/rules.ts";
import { nodeNameOf, type ObserveDeps, present } from "./deps.ts";
import type { Monitor } from "./heartbeats.ts";
import { readIds, witnessOf } from "./identity.ts";
import { combine } from "./known.ts";
import { looseAmong, replacementsOf, waitingFor, withMarksOfClaims, withReplicas } from "./others.ts";
import { type Records, readRecords, recordsWithout } from "./records.ts";
import { readDisks, readMachines, sourceOf } from "./sources.ts";
import { surroundingsOf } from "./surroundings.ts";
import { workloadsOf } from "./workloads.ts";

export type Focus = Readonly<{
  subject: string;
  /** From the last sweep. */
  memory: Memory | undefined;
  notes: Notes;
  /** Those of the whole cluster, to find a witness among. */
  memories: () => Promise<Iterable<Memory>>;
  /** An event alone has prompted this. */
  hinted?: boolean;
}>;

/** Without the API server no Lease is known to be late, and only a person's order is acted on. */
const mayBeWell = ({ lease, leaseReadAtMs }: Pick<Records, "lease" | "leaseReadAtMs">, blind: boolean): boolean =>
  blind || !isLate(lease, leaseReadAtMs);

/** For a `hinted` snapshot: a read on the events' budget got no answer, so it shows nothing that is worth a plan. */
export function isUnanswered(snapshot: Snapshot): boolean {
  const { machines, volumeUses, unreachable } = snapshot;
  const runs = machines.every(({ power }) => power === "running");
  const isUnread = runs ? volumeUses.some(({ disk }) => disk?.state === "unknown") : machines.every(mayRun);
  return isUnread && mayBeWell(snapshot, unreachable !== undefined);
}

const mayRun = ({ power, unlisted }: Machine): boolean => power === "running" || (power === "unknown" && !unlisted);

export async function observe(deps: ObserveDeps, monitor: Monitor, focus: Focus): Promise<Snapshot> {
  const memory = combine(focus.notes, focus.memory);
  try {
    const records = await readRecords(deps, {
      nodeName: nodeNameOf(focus.subject),
      memory,
      isFirst: focus.notes.known === undefined,
    });
    return await withOthers(deps, monitor, await withSources(deps, records, memory, focus), focus.notes);
  } catch (error) {
    if (!(error instanceof Problem) || error instanceof StoreFailure) throw error;
    // After a death the Node may carry our taint, which must come off a restarted machine whatever else has failed.
    const blind = await recordsWithout(deps, nodeNameOf(focus.subject), memory, focus.notes.death !== undefined);
    const snapshot = await withSources(deps, blind, memory, focus, true);
    return { ...snapshot, unreachable: messageOf(error), shutOut: !(error instanceof Outage) };
  }
}

async function withSources(
  deps: ObserveDeps,
  records: Records,
  memory: Memory | undefined,
  focus: Focus,
  blind = false,
): Promise<Snapshot> {
  const { csiNode, ...seen } = records;
  const { sources, clock } = deps;
  const nodeName = nodeNameOf(focus.subject);
  const purpose = focus.hinted && mayBeWell(records, blind) ? "hint" : "proof";
  const ids = await readIds(deps, nodeName, records, memory, purpose);
  const refs = ids.map(({ machine }) => machine);

  const askedAtMs = clock.now();
  const first = await readMachines(sources, refs, purpose);
  const all = (is: (machine: Machine) => boolean): boolean => [...first.values()].every(is);
  const isSilent = nodeName && !blind && isLate(records.lease, records.leaseReadAtMs);
  const asOfNode = (machine: Machine): Machine => (isSilent ? unlessSucceeded(machine, records.node, memory) : machine);
  // A hung machine is reconciled for hours, and who holds its disks changes nothing until it is off.
  const isHung = isSilent && !focus.notes.drain && all((machine) => asOfNode(machine).power === "running");
  const isUnread = all(({ power, unlisted }) => power === "unknown" && !(unlisted && focus.notes.death));
  const ownDisk = focus.notes.death?.machine === refs[0]?.id ? focus.notes.death?.ownDisk : undefined;
  const wanted = isHung || isUnread ? [] : present([ownDisk, ...records.volumeUses.map(({ diskRef }) => diskRef)]);
  const isDown = !all(mayRun);
  const [found, disks] = await readBeside(deps, refs, first, wanted, isDown ? "proof" : purpose);

  const machines = [...found.values()].map(asOfNode);
  const ref = refs[0] && { ...refs[0], source: machines[0]?.source };
  const traits = ref && sourceOf(sources, ref)?.traits;
  const isAbsent = ref && machines[0]?.power === "missing" && !machines[0].successor && traits?.absence !== "nothing";
  const absence = { uses: records.volumeUses, disks, ownDisk, memory, memories: focus.memories };
  const { witness, restMs } = isAbsent ? await witnessOf(deps, { ...absence, machine: ref }) : {};
  return {
    ...seen,
    cluster: deps.name,
    subject: focus.subject,
    nodeName,
    memory,
    drivers: csiNode?.drivers,
    volumeUses: records.volumeUses.map((use) => ({ ...use, disk: disks.get(use.diskRef?.id ?? "") })),
    ids,
    machines: restMs === undefined ? machines : machines.map((machine) => ({ ...machine, restMs })),
    askedAtMs,
    traits,
    witness,
    others: [],
    workloads: [],
    loose: [],
  };
}

/**
 * Credentials can change between two reads. "Not found" is believed only beside what was found at the same moment,
 * so where there is one, the machines and the disks are read again together.
 */
async function readBeside(
  { sources }: ObserveDeps,
  refs: readonly Ref[],
  machines: ReadonlyMap<string, Machine>,
  wanted: readonly Ref[],
  purpose: Purpose,
): Promise<[ReadonlyMap<string, Machine>, ReadonlyMap<string, Disk>]> {
  if (wanted.length === 0) return [machines, new Map()];
  if ([...machines.values()].every(({ power }) => power !== "missing")) {
    const disks = await readDisks(sources, wanted, purpose);
    if ([...disks.values()].every(({ state }) => state !== "missing")) return [machines, disks];
  }
  return Promise.all([readMachines(sources, refs, purpose), readDisks(sources, wanted, purpose)]);
}

async function withOthers(deps: ObserveDeps, monitor: Monitor, snapshot: Snapshot, notes: Notes): Promise<Snapshot> {
  const { nodeName, pods, machines } = snapshot;
  const late = isLate(snapshot.lease, snapshot.leaseReadAtMs);
  const { ref, machine } = identify(snapshot);
  const running = machines.some(({ power }) => power === "running");
  // On a Node that is cordoned already, a notice starts its evictions from this very snapshot.
  const leaving = late || !running || notes.drain || snapshot.node?.unschedulable;
  const pinned = snapshot.volumeUses.filter(({ volume }) => volume?.pinnedTo && leaving);
  // These lists are left off the path of an ordinary release, where each volume still has its pod.
  const hasItsPod = (use: VolumeUse): boolean =>
    pods.some((pod) => isActive(pod) && pod.deletedAtMs === undefined && usesVolume(pod, use));
  const contested = snapshot.volumeUses.filter((use) => (running ? !late : pinned.includes(use)) || !hasItsPod(use));
  const silent = nodeName && late && ref && machine.power === "running";
  const hostname = hostnameIn(snapshot) ?? nodeName ?? "";

  const [waiting, replacements, volumeUses, loose, surroundings] = await Promise.all([
    waitingFor(deps, contested),
    replacementsOf(deps, notes.displaced),
    late || !running
      ? Promise.all(snapshot.volumeUses.map((use) => withReplicas(deps, use, nodeName)))
      : snapshot.volumeUses,
    looseAmong(deps, leaving ? snapshot.volumeUses : [], nodeName),
    silent ? surroundingsOf(deps, monitor, { nodeName, hostname, ref, machine, records: snapshot }) : undefined,
  ]);
  const others = [...new Map([...waiting, ...replacements].map((pod) => [pod.uid, pod])).values()].filter(
    (pod) => pod.node === undefined || pod.node !== nodeName,
  );
  const stuck = [...pods, ...others].filter(
    (pod) => !running && isActive(pod) && pinned.some((use) => usesVolume(pod, use)),
  );
  const [workloads, marked] = await Promise.all([
    workloadsOf(deps, stuck, nodeName),
    Promise.all(others.map((pod) => (stuck.includes(pod) ? withMarksOfClaims(deps, pod) : pod))),
  ]);
  return { ...snapshot, volumeUses, others: marked, loose, surroundings, workloads };
}
