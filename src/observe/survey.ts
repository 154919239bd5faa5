// The sweep's wide, shallow read: what to remember about every node, and which deserve a reconcile.

import { listedOn } from "../model/attached.ts";
import type { Lists } from "../model/cluster.ts";
import { isLate } from "../model/heartbeat.ts";
import { hold } from "../model/holds/holds.ts";
import { likeliestOf, withSource } from "../model/identity.ts";
import { type Disk, isDown, type Machine, type Ref } from "../model/machine.ts";
import { hasForeignTaint, isMarked, realNode } from "../model/marks.ts";
import { isExcluded, type Memory, withFormer } from "../model/memory.ts";
import type { Hold } from "../model/plan.ts";
import type { Policy } from "../model/policy.ts";
import { hostnameOf } from "../model/records.ts";
import { mappedTo, type Sources } from "../model/source.ts";
import { isName } from "../model/target.ts";
import type { Memories } from "../store/memories.ts";
import { cloudHolds, unlistedHolds } from "./blind-spots.ts";
import { nodeNameOf, type ObserveDeps, present } from "./deps.ts";
import { type Found, listMachines, type Matched, matcherAmong } from "./hardware.ts";
import { keepLastListed } from "./last-listed.ts";
import { type Listing, listCluster, type SubjectObjects } from "./listing.ts";
import { hardwareOf, isMadeAgain, sightingsAmong, unfoundOf } from "./sightings.ts";
import { isSeen, readDisks, readMachines } from "./sources.ts";
import type { VolumeSummary } from "./summaries.ts";

export type Survey = Readonly<{
  memories: Memories;
  suspects: string[];
  /** The suspects whose machine has died or come back since their last reconcile, or is changing now. */
  news: ReadonlySet<string>;
  nodes: number;
  volumes: number;
  /** Trouble that is no one machine's. */
  holds: Hold[];
}>;

/** What earlier work has left. */
export type Past = Readonly<{
  memories: Memories;
  /** Subjects with work under way. They stay remembered, whatever has left the cluster. */
  tracked: ReadonlySet<string>;
  /** Subjects of which only lasting notes are left. */
  resting: ReadonlySet<string>;
  /** Subjects whose machine has been seen dead. */
  dead: ReadonlySet<string>;
  /** Subjects whose machine has been seen not to run, and whose kubelet has not been heard from since. */
  wasDown: ReadonlySet<string>;
}>;

/** A pod that starts, or a volume that detaches, is given this long before it is suspected of being stuck. */
const SETTLE_MS = 10_000;

export async function survey(deps: ObserveDeps, past: Past, mirror?: Lists): Promise<Survey> {
  const { sources, policy } = deps;
  const listing = await listCluster(deps, past.memories, mirror);
  const { bySubject, readAtMs } = listing;
  for (const subject of past.tracked) listing.objectsOf(subject);
  const traceless = keepLastListed(listing, past.memories);

  const refs = new Map(
    [...bySubject].map(([subject, own]) => [subject, machineOf(sources, subject, own, past.memories.get(subject))]),
  );
  const unnamed = [...refs].flatMap(([subject, ref]) =>
    nodeNameOf(subject) && (!ref || ref.tie === "uuid") ? subject : [],
  );
  const attachments = [...bySubject.values()].flatMap((own) => own.attachments);
  const attached = new Set(attachments.map(({ attached, volume }) => attached && volume));
  const loose = listing.volumes.filter(({ name, disk }) => disk && !attached.has(name));
  const waiting = listing.pods.filter(({ idleSinceMs = readAtMs }) => readAtMs - idleSinceMs > SETTLE_MS);
  const waiters = new Map(waiting.flatMap((pod) => listing.volumesOf(pod).map((volume) => [volume, pod] as const)));
  const diskRefs = present([...loose, ...waiters.keys()].map(({ disk }) => disk));
  for (const subject of unnamed) refs.set(subject, undefined);
  const [machines, disks, hardware] = await Promise.all([
    readMachines(sources, present([...refs.values()]), "survey"),
    readDisks(sources, diskRefs, "survey"),
    listMachines(sources.filter(({ hasUuids }) => hasUuids && unnamed.length > 0)),
  ]);
  const answeredAtMs = deps.clock.now();
  const sightingFor = sightingsAmong(machines, past.memories);
  const holds = [
    ...cloudHolds(refs, machines, listing),
    ...unlistedHolds(hardware),
    ...listing.unreadable.slice(0, 5).map((cause) => hold("unreadable", { cause })),
  ];
  const found = present([...refs.values()]).filter(({ id }) => isSeen(machines.get(id)));
  const seeing = new Set(found.map(({ provider }) => provider));

  const matches = matchesOf(unnamed, hardware, listing, past.memories);
  for (const [subject, { ref }] of matches) refs.set(subject, ref);

  // A disk that no attachment accounts for belongs to whoever the cloud says holds it.
  const owners = new Map([...refs].map(([subject, ref]) => [ref?.id, subject]));
  for (const volume of loose) {
    for (const holder of holdersOf(volume, disks)) {
      const subject = owners.get(holder.id) ?? `instance/${holder.id}`;
      listing.objectsOf(subject).volumes.add(volume);
      refs.set(subject, refs.get(subject) ?? holder);
    }
  }

  const memories = new Map<string, Memory>();
  const suspects: string[] = [];
  const news = new Set<string>();
  for (const [subject, own] of bySubject) {
    const ref = refs.get(subject);
    const machine = matches.get(subject)?.machine ?? (ref && machines.get(ref.id));
    const late = isLate(own.lease, readAtMs);
    // The verdict needs to know of a death, and of a return, even where nothing is stranded.
    if (machine && machine.power !== "unknown" && (isDown(machine) && late) !== past.dead.has(subject))
      news.add(subject);
    const before = past.memories.get(subject);
    const unfound = unfoundOf(ref && seeing.has(ref.provider) ? machine : undefined, own.lease, before, answeredAtMs);
    // Should its Lease move from now on, the machine is only out of sight, and that must be known even once the Lease is gone.
    if (unfound && !before?.unfound && before?.sighting) news.add(subject);
    // A fence needs to know of a reboot, which may be over before the next reconcile is due, and of its end.
    if (machine?.power === "changing" || (past.wasDown.has(subject) && !late)) news.add(subject);
    // A pod that has its disk, and is idle for reasons of its own, is not worth a reconcile at every sweep.
    const wanted = [...own.volumes].some((volume) => {
      const waiter = waiters.get(volume);
      const served = !volume.disk || holdersOf(volume, disks).some(({ id }) => id === ref?.id);
      return waiter && (waiter.node !== nodeNameOf(subject) || waiter.node === undefined || !served);
    });
    if (news.has(subject) || wanted || isAmiss(own, late, machine) || isStuck(own, listing, policy))
      suspects.push(subject);
    const memory = memoryOf(
      subject,
      own,
      {
        machine: !ref || ref.tie ? ref : { ...ref, source: undefined },
        match: matches.get(subject)?.match,
        sighting: sightingFor(ref, before, late ? undefined : own.node?.bootId),
        unfound,
      },
      before,
      listing,
      policy,
    );
    memories.set(subject, withFormer({ ...memory, tracelessSinceMs: traceless.get(subject) }, before));
  }
  coverFormer(memories);
  return { memories, suspects: suspects.sort(), news, nodes: listing.nodes, volumes: listing.volumes.length, holds };
}

/** A machine with no node is excluded for just as long as the Node that it had is. */
function coverFormer(memories: Map<string, Memory>): void {
  const marked = [...memories.values()].filter(({ excluded }) => excluded);
  const covered = new Set(marked.flatMap(({ former = [] }) => former.map((id) => `instance/${id}`)));
  for (const [subject, memory] of memories)
    if (!memory.node) memories.set(subject, { ...memory, excluded: covered.has(subject) });
}

function machineOf(sources: Sources, subject: string, own: SubjectObjects, memory?: Memory): Ref | undefined {
  const ref = likeliestOf({ ...own, memory, mapped: mappedTo(sources, nodeNameOf(subject)) });
  return ref && withSource(ref, memory);
}

function matchesOf(
  subjects: readonly string[],
  found: readonly Found[],
  { bySubject, readAtMs }: Listing,
  memories: Memories,
): Map<string, Matched> {
  if (subjects.length === 0) return new Map();
  const match = matcherAmong(found, present([...bySubject.values()].map(({ node }) => node)));
  return new Map(
    subjects.flatMap((subject) => {
      const { node, lease } = bySubject.get(subject) ?? {};
      const matched = match({ node, memory: memories.get(subject), beating: !isLate(lease, readAtMs) });
      return matched ? [[subject, matched]] : [];
    }),
  );
}

function holdersOf({ disk }: VolumeSummary, disks: ReadonlyMap<string, Disk>): Ref[] {
  if (!disk) return [];
  const ids = (disks.get(disk.id)?.holders ?? []).map(({ machine }) => machine);
  return ids.filter(isName).map((id) => ({ provider: disk.provider, id }));
}

function isAmiss(
  { node, volumes, pods, attachments }: SubjectObjects,
  late: boolean,
  machine: Machine | undefined,
): boolean {
  const troubled = late || machine?.power === "off" || machine?.power === "terminated" || machine?.power === "changing";
  const loaded = volumes.size + pods.length + attachments.length + listedOn(node).length > 0;
  return (troubled && loaded) || (node !== undefined && (isMarked(node) || (!late && hasForeignTaint(node))));
}

function isStuck({ pods, attachments }: SubjectObjects, { readAtMs, volumesOf }: Listing, policy: Policy): boolean {
  const longerThan = (ms: number, sinceMs: number | undefined): boolean =>
    sinceMs !== undefined && readAtMs - sinceMs > ms;
  const used = new Set(pods.flatMap(volumesOf).map(({ name }) => name));
  return (
    attachments.some(({ volume = "", attached, error, deletedAtMs }) =>
      deletedAtMs === undefined
        ? !used.has(volume) || (!attached && error !== undefined)
        : longerThan(SETTLE_MS, deletedAtMs),
    ) || pods.some(({ keptSinceMs }) => longerThan(Math.min(SETTLE_MS, policy.finalizerGraceMs), keptSinceMs))
  );
}

function memoryOf(
  subject: string,
  own: SubjectObjects,
  { machine, match, sighting, unfound }: Pick<Memory, "machine" | "match" | "sighting" | "unfound">,
  before: Memory | undefined,
  { isIgnored }: Listing,
  policy: Policy,
): Memory {
  const node = realNode(own.node);
  const volumes = [...own.volumes].sort((a, b) => (a.name < b.name ? -1 : 1));
  const strays = own.attachments.filter(({ volume }) => !volumes.some(({ name }) => name === volume));
  return {
    node: nodeNameOf(subject),
    uid: node?.uid ?? before?.uid,
    hostname: node ? hostnameOf(node) : before?.hostname,
    machine,
    match,
    hardware: hardwareOf(node, machine, isMadeAgain(sighting, before?.sighting) ? undefined : before),
    sighting,
    unfound,
    excluded: node ? isExcluded(node, policy) : (before?.excluded ?? false),
    volumes: volumes.map((volume) => ({
      name: volume.name,
      key: volume.key,
      disk: volume.disk,
      ignored: isIgnored(volume),
    })),
    strays: strays.length > 0 ? strays.map(({ name }) => name).sort() : undefined,
  };
}
