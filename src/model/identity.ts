// Which machine is behind a node. Everything that needs to know asks here.
import { isAttachedByName } from "./attached.ts";
import { bareMachine, MAY_WRITE, type Machine, type Ref } from "./machine.ts";
import { isUnadopted } from "./marks.ts";
import type { Memory, Sighting } from "./memory.ts";
import type { Trial } from "./notes.ts";
import type { Attachment, CsiNode, Lease, Node } from "./records.ts";
import type { MachineId, Snapshot, VolumeUse } from "./snapshot.ts";
import { isSameUuid, uuidOf } from "./uuid.ts";

export type Identity =
  | Readonly<{ kind: "none" | "conflicting"; ref?: undefined; machine?: undefined }>
  /** Two records agree, and a machine that had taken over the node's name would show in one of them. */
  | Readonly<{ kind: "confirmed"; ref: Ref; machine: Machine }>
  /** Nothing disagrees, but another machine could be renewing the Lease. */
  | Readonly<{ kind: "weak"; ref: Ref; machine: Machine; weakness: string }>;

export type Recorded = Readonly<{
  node?: Node;
  csiNode?: CsiNode;
  attachments?: readonly Pick<Attachment, "machine">[];
  memory?: Memory;
  /** From the config. */
  mapped?: Ref;
}>;

/** A kubelet's last renewal can be dated this much after its machine was seen to go. */
export const RENEWAL_SLACK_MS = 2000;

export const distinct = (refs: readonly Ref[]): Ref[] => [...new Map(refs.map((ref) => [ref.id, ref])).values()];

/** Each id that the cluster's records, the config or our memory give for a node. Its UUID counts only if there is none. */
export function idsOf({ node, csiNode, attachments = [], memory, mapped }: Recorded): MachineId[] {
  // A new Node of the same name is not the one that was remembered.
  const isRemembered = !node || node.uid === memory?.uid || isUnadopted(node);
  const last = memory?.machine;
  const named = (from: MachineId["from"], refs: readonly (Ref | undefined)[]): MachineId[] =>
    distinct(refs.filter((ref) => ref !== undefined)).map((machine) => ({ from, machine }));
  const ids = [
    ...named("providerID", [node?.machine]),
    ...named("CSINode", csiNode?.machines ?? []),
    ...named(
      "VolumeAttachment",
      attachments.map(({ machine }) => machine),
    ),
    // A mapping that has left the config must not live on as a memory.
    ...named("the last sweep", isRemembered && !last?.tie ? [last] : []),
    ...named("the config", [mapped]),
  ];
  const isMatched = last?.tie === "uuid" && (node?.systemUuid ? isSameUuid(node.systemUuid, last.id) : isRemembered);
  return ids.length === 0 && isMatched ? named("systemUUID", [last]) : ids;
}

/**
 * The one to remember where they disagree. A CSINode follows a machine that takes over a Node, and providerID cannot.
 * But one that an earlier Node owns has only outlived that Node.
 */
export function likeliestOf(recorded: Recorded): Ref | undefined {
  const { node, csiNode } = recorded;
  const isOutlived = node?.machine !== undefined && (csiNode?.nodeUid ?? node.uid) !== node.uid;
  const ids = idsOf(isOutlived ? { ...recorded, csiNode: undefined } : recorded);
  const order: MachineId["from"][] = ["CSINode", "providerID", "the last sweep", "VolumeAttachment"];
  const [best = ids[0]] = order.flatMap((from) => ids.filter((id) => id.from === from));
  // Only a providerID gives the zone, and it comes first.
  return ids.find(({ machine }) => machine.id === best?.machine.id)?.machine;
}

export function identify(snapshot: Snapshot): Identity {
  const [first] = snapshot.ids;
  const [machine, rival] = snapshot.machines;
  if (!first || !machine) return { kind: "none" };
  if (rival) return { kind: "conflicting" };
  const { source, incarnation } = machine;
  const ref = { ...first.machine, source, ...(incarnation && { incarnation }) };
  const weakness = weaknessOf(snapshot, machine);
  return weakness ? { kind: "weak", ref, machine, weakness } : { kind: "confirmed", ref, machine };
}

/** Where a driver's node id is only a name, the hardware's UUID is the second record. */
export const isShownBy = (node: Node | undefined, machine: Machine | undefined): boolean =>
  isSameUuid(machine?.incarnation, node?.systemUuid);

/** The Node's last report came from other hardware than this machine's, or that of the one that had its id before. */
export function showsOtherHardware({ node, memory }: Snapshot, machine: Machine): boolean {
  if (!node?.systemUuid || isShownBy(node, machine)) return false;
  if (uuidOf(machine.incarnation))
    return !isSameUuid(sightingOf(memory, machine.id)?.bearer?.incarnation, node.systemUuid);
  return memory?.hardware?.machine === machine.id && memory.hardware.systemUuid !== node.systemUuid;
}

/**
 * Another machine seems to have reported under the Node, and may have mounted its volumes. That it has fallen silent
 * since proves nothing. Only a cloud's disk is out of its reach until the driver has registered, with its id if it knows ids.
 */
export const mayBeTakenOver = (snapshot: Snapshot, machine: Machine): boolean =>
  showsOtherHardware(snapshot, machine) &&
  (snapshot.volumeUses.some(({ diskRef }) => !diskRef) || snapshot.ids.every(({ from }) => from !== "CSINode"));

function weaknessOf({ volumeUses, ids, node, memory }: Snapshot, machine: Machine): string | undefined {
  // Another machine's volumes would show in the ids, unless they are attached by the node's name, as iSCSI's are.
  if (volumeUses.some(isAttachedByName)) return "a driver here knows nodes only by name";
  // What the sweep remembers of a Node that is still there is only a copy of one of the other records.
  const records = ids.filter(({ from }) => from !== "the config" && (from !== "the last sweep" || !node));
  if (records.length + Number(isShownBy(node, machine)) < 2) return "only one record links it to the node";
  // Until a new machine's driver has registered, every id still names the old machine.
  const changed = node?.systemUuid && memory?.hardware && memory.hardware.systemUuid !== node.systemUuid;
  return changed ? "the Node's systemUUID has changed" : undefined;
}

/**
 * An address is not an identity. This says why a machine that no record names may not be the node's:
 * - `twins`: another machine or Node has its UUID.
 * - `unseen`: it has the UUID, but has never been seen to run while the Lease moved, or the Node has booted since the last sweep.
 * - `untried`, `disproved`: see `Trial`.
 */
export type Flaw = "twins" | "unseen" | "untried" | "disproved";

export function flawOf(ref: Ref | undefined, { node, memory }: Recorded, trial: Trial | undefined): Flaw | undefined {
  if (ref?.tie === "uuid") {
    const { twins = [], seenRunning, bootId } = memory?.match ?? {};
    return twins.length > 0 ? "twins" : seenRunning && (node?.bootId ?? bootId) === bootId ? undefined : "unseen";
  }
  if (ref?.tie !== "mapping") return undefined;
  const state = trial?.mapping === mappingKeyOf(ref, { node, memory }) ? trial.state : undefined;
  return state === "passed" ? undefined : state === "disproved" ? state : "untried";
}

/** A trial counts for one mapping of one piece of hardware. */
export const mappingKeyOf = ({ source, id, place = id }: Ref, { node, memory }: Recorded): string =>
  [source, place, node?.systemUuid ?? memory?.hardware?.systemUuid].join(" ");

/** As it is to be read: from the source that has it for certain, or else from the one that has shown it before. */
export const withSource = (ref: Ref, memory: Memory | undefined): Ref =>
  ref.tie ? ref : { ...ref, source: sightingOf(memory, ref.id)?.source };

/**
 * A group gives a new machine the id of the one that it replaces. Until the new kubelet has reported, the node's silence
 * is the old machine's, which is gone. The new one is not hung, and must not be fenced.
 */
export function unlessSucceeded(machine: Machine, node: Node | undefined, memory: Memory | undefined): Machine {
  const { id, source, power, detail, incarnation, restMs } = machine;
  const bearer = sightingOf(memory, id)?.bearer;
  if (!bearer || (node?.bootId ?? bearer.bootId) !== bearer.bootId) return machine;
  if (!incarnation || incarnation === bearer.incarnation || !MAY_WRITE.includes(power)) return machine;
  const gone = bareMachine(id, "missing", "replaced by a new machine of the same name");
  return { ...gone, source, restMs, incarnation: bearer.incarnation, successor: detail };
}

export const sightingOf = (memory: Memory | undefined, id: string | undefined): Sighting | undefined =>
  memory?.sighting?.machine === id ? memory?.sighting : undefined;

/** Its kubelet has reported after a sweep first failed to find it, so it runs where these credentials cannot see. */
export const wasHeardUnfound = (unfound: Memory["unfound"], machine: string, lease: Lease | undefined): boolean =>
  unfound?.machine === machine && (unfound.heard || (lease?.renewedAtMs ?? 0) > unfound.atMs + RENEWAL_SLACK_MS);

/** It has been attached to that very machine, so the two are in one project and region. A mere claim shows nothing. */
export function isOwnDisk({ attachment, listed, diskRef, disk }: VolumeUse, machine: Ref): boolean {
  if (diskRef?.provider !== machine.provider) return false;
  if (disk?.holders.some((holder) => holder.machine === machine.id)) return true;
  return (attachment?.attached === true || listed === true) && (attachment?.machine?.id ?? machine.id) === machine.id;
}
