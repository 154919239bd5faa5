// What a subject's reconciles remember of it, on top of the sweep's memory.

import { isLate } from "../model/heartbeat.ts";
import { sightingOf } from "../model/identity.ts";
import type { Ref } from "../model/machine.ts";
import { realNode } from "../model/marks.ts";
import { isExcluded, type Memory } from "../model/memory.ts";
import type { Notes } from "../model/notes.ts";
import { hostnameOf } from "../model/records.ts";
import { type Snapshot, usesVolume } from "../model/snapshot.ts";
import type { ObserveDeps } from "./deps.ts";

/** An incident's own memory outlasts the sweep's, which forgets whatever has left the cluster. */
export function combine({ known, freed }: Notes, swept: Memory | undefined): Memory | undefined {
  const base = known && (swept?.uid === undefined || swept.uid === known.uid) ? known : swept;
  const volumes = new Map(
    [...(swept?.volumes ?? []), ...(known?.volumes ?? [])].map((volume) => [volume.name, volume]),
  );
  for (const name of freed) volumes.delete(name);
  // Only the sweep lists the machines, so its match is always the newer.
  const { machine, match } = (base?.machine && swept?.machine?.tie !== "uuid" ? base : swept) ?? {};
  const hardware = swept?.hardware ?? base?.hardware;
  const excluded = (swept ?? known)?.excluded ?? false;
  return (
    base && {
      ...base,
      machine,
      match,
      hardware,
      excluded,
      sighting: sightingOf(swept, machine?.id) ?? base.sighting,
      unfound: swept?.unfound,
      strays: [...new Set([...(swept?.strays ?? []), ...(known?.strays ?? [])])],
      volumes: [...volumes.values()],
    }
  );
}

/** The machine that has taken the Node over. Should that be deleted before the next sweep, nothing else would name it. */
function heirOf({ node, memory, ids }: Snapshot): Ref | undefined {
  const { hardware } = memory ?? {};
  if (!hardware || node?.uid !== memory?.uid || node?.systemUuid === hardware.systemUuid) return undefined;
  return ids.find(({ from, machine }) => from === "CSINode" && machine.id !== hardware.machine)?.machine;
}

/** What this snapshot adds to what was remembered. */
export function knownOf(snapshot: Snapshot, { policy }: ObserveDeps): Memory {
  const { node, nodeName, memory, ids, machines, volumeUses, pods, lease, leaseReadAtMs } = snapshot;
  const real = realNode(node);
  // An id counts as a source of its own once remembered, so one that stands alone is kept only after it has sufficed.
  const agreed = machines.length === 1 && (ids.length > 1 || isLate(lease, leaseReadAtMs));
  return {
    node: nodeName,
    uid: real?.uid ?? memory?.uid,
    hostname: real ? hostnameOf(real) : memory?.hostname,
    machine: agreed ? ids[0]?.machine : real ? heirOf(snapshot) : memory?.machine,
    match: memory?.match,
    hardware: memory?.hardware,
    sighting: memory?.sighting,
    excluded: real ? isExcluded(real, policy) : (memory?.excluded ?? false),
    volumes: volumeUses.map((use) => {
      const ignored = use.ignored || pods.some((pod) => pod.ignored && usesVolume(pod, use));
      return { name: use.name, key: use.key, disk: use.diskRef, ignored };
    }),
    strays: volumeUses.flatMap(({ attachment, volume }) => (attachment && !volume ? attachment.name : [])),
  };
}
