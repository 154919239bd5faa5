// The cluster's lists, sorted by the subject that each object belongs to.

import { admittedAmong } from "../model/affinity.ts";
import { isIscsiOrFc, listedOn } from "../model/attached.ts";
import type { Kind, Lists, OnUnreadable, Picker } from "../model/cluster.ts";
import { Problem } from "../model/errors.ts";
import {
  type Claim,
  type CsiNode,
  type Lease,
  type Node,
  nodeAffinityOf,
  pathOf,
  type Scope,
} from "../model/records.ts";
import { isName } from "../model/target.ts";
import type { Memories } from "../store/memories.ts";
import { type ObserveDeps, present } from "./deps.ts";
import {
  type AttachmentSummary,
  attachmentSummaryOf,
  type PodSummary,
  traceOf,
  type VolumeSummary,
  volumeSummaryOf,
} from "./summaries.ts";

export type SubjectObjects = {
  node?: Node;
  lease?: Lease;
  csiNode?: CsiNode;
  attachments: AttachmentSummary[];
  pods: PodSummary[];
  /** Attached to it, or pinned to it. */
  volumes: Set<VolumeSummary>;
};

export type Listing = Readonly<{
  readAtMs: number;
  /** Why some objects were passed over. */
  unreadable: readonly string[];
  nodes: number;
  volumes: readonly VolumeSummary[];
  bySubject: ReadonlyMap<string, SubjectObjects>;
  /** Makes an empty one if there is none. */
  objectsOf(subject: string): SubjectObjects;
  /** Those with no node too. */
  pods: readonly PodSummary[];
  volumesOf(pod: PodSummary): VolumeSummary[];
  isIgnored(volume: VolumeSummary): boolean;
}>;

const whole = <T>(record: T): T => record;
const ifIgnored = <T extends { ignored: boolean }>(record: T): T | undefined => (record.ignored ? record : undefined);

/** Reads the cluster itself, a page at a time. */
function listsOf({ cluster, capacity }: ObserveDeps): Lists {
  return async <K extends Kind, T>(kind: K, pick: Picker<K, T>, onUnreadable: OnUnreadable) => {
    const limited = kind === "lease" ? "nodes" : kind === "volume" ? "volumes" : undefined;
    const most = (limited && capacity?.[limited]) ?? Number.POSITIVE_INFINITY;
    const picked = new Map<string, T>();
    await cluster.list(kind, { onUnreadable }, (record) => {
      const kept = pick(record);
      if (kept === undefined || picked.set(pathOf(record), kept).size <= most) return false;
      const size = `This cluster has more than ${most} ${limited}, which is all that this runtime has the memory to sweep.`;
      throw new Problem("unavailable", `${size} Run unmoor on Lambda or on a VM for it.`);
    });
    return [...picked.values()];
  };
}

/**
 * Leases never come from the `mirror`, since an old one would pass for a silence. Nor do Nodes and CSINodes: what they
 * say of identity and of ignore marks is remembered, and stands in for them once they have gone.
 */
export async function listCluster(deps: ObserveDeps, memories: Memories, mirror?: Lists): Promise<Listing> {
  const bySubject = new Map<string, SubjectObjects>();
  const objectsOf = (subject: string): SubjectObjects => {
    const own = bySubject.get(subject) ?? { attachments: [], pods: [], volumes: new Set() };
    bySubject.set(subject, own);
    return own;
  };

  const unreadable: string[] = [];
  const note: OnUnreadable = (_, why) => void unreadable.push(why);
  const read = listsOf(deps);
  const list = mirror ?? read;
  const readAtMs = deps.clock.now();
  // These two go first and stop at the limit, so that nothing else is loaded from a cluster that is too large.
  const [leases, volumes] = await Promise.all([
    read("lease", whole<Lease>, note),
    list("volume", volumeSummaryOf, note),
  ]);
  const [nodes, csiNodes, attachments, ignoredClaims, ignoredNamespaces, traces] = await Promise.all([
    read("node", whole<Node>, note),
    read("csiNode", whole<CsiNode>, note),
    list("attachment", attachmentSummaryOf, note),
    list("claim", ifIgnored<Claim>, note),
    list("namespace", ifIgnored<Scope>, note),
    list("pod", traceOf, note),
  ]);

  const pods = traces.filter((trace) => typeof trace !== "string");
  for (const trace of traces) {
    if (typeof trace === "string") objectsOf(`node/${trace}`);
    else if (trace.node) objectsOf(`node/${trace.node}`).pods.push(trace);
  }
  for (const node of nodes) objectsOf(`node/${node.name}`).node = node;
  const byName = new Map(volumes.map((volume) => [volume.name, volume]));
  for (const attachment of attachments) {
    const own = objectsOf(`node/${attachment.node}`);
    const volume = byName.get(attachment.volume ?? "");
    own.attachments.push(attachment);
    if (volume) own.volumes.add(volume);
  }
  const byKey = new Map<string | undefined, VolumeSummary[]>();
  for (const volume of volumes)
    if (isIscsiOrFc(volume.key)) byKey.set(volume.key, [...(byKey.get(volume.key) ?? []), volume]);
  for (const node of nodes) {
    for (const volume of listedOn(node).flatMap((key) => byKey.get(key) ?? []))
      objectsOf(`node/${node.name}`).volumes.add(volume);
  }
  const homeOf = homes(nodes, memories);
  for (const volume of volumes) {
    const home = homeOf(volume);
    if (home) objectsOf(home).volumes.add(volume);
  }
  // A Lease or a CSINode that is all that is left of a node makes no subject.
  for (const lease of leases) {
    const own = bySubject.get(`node/${lease.name}`);
    if (own) own.lease = lease;
  }
  for (const csiNode of csiNodes) {
    const own = bySubject.get(`node/${csiNode.name}`);
    if (own) own.csiNode = csiNode;
  }

  const byClaim = new Map<string, VolumeSummary>();
  for (const volume of volumes) if (volume.claim && !volume.released) byClaim.set(pathOf(volume.claim), volume);
  const volumesOf = ({ claims }: PodSummary): VolumeSummary[] => present(claims.map((claim) => byClaim.get(claim)));
  const ignored = new Set([...ignoredNamespaces, ...ignoredClaims].map(pathOf));
  const ofIgnoredPods = new Set(pods.filter((pod) => pod.ignored).flatMap(volumesOf));
  const isIgnored = (volume: VolumeSummary): boolean =>
    ofIgnoredPods.has(volume) ||
    (volume.claim !== undefined && (ignored.has(volume.claim.namespace) || ignored.has(pathOf(volume.claim))));
  return { readAtMs, unreadable, nodes: nodes.length, volumes, bySubject, objectsOf, pods, volumesOf, isIgnored };
}

/** Finds the one node, living or remembered, that a pinned volume, or a driver's node-local one, belongs to. */
function homes(nodes: readonly Node[], memories: Memories): (volume: VolumeSummary) => string | undefined {
  const admitted = admittedAmong(nodes);
  const taken = new Set(nodes.map(({ name }) => `node/${name}`));
  const departed = [...memories].filter(([subject]) => !taken.has(subject));
  const byVolume = new Map(departed.flatMap(([subject, { volumes }]) => volumes.map(({ name }) => [name, subject])));
  const byName = new Map(
    departed.flatMap(([subject, { node, hostname }]) => [[node, subject] as const, [hostname, subject] as const]),
  );
  return (volume) => {
    const { name, pinnedTo, released } = volume;
    const affinity = nodeAffinityOf(volume);
    if (!affinity || (released && !pinnedTo)) return undefined;
    const [node, rival] = admitted(affinity);
    if (node) return rival ? undefined : `node/${node.name}`;
    // Its Node has gone, and its labels with it.
    const values = affinity.flat().flatMap(({ operator, values }) => (operator === "In" ? values : []));
    const guess =
      pinnedTo?.label === "kubernetes.io/hostname" && isName(pinnedTo.value) ? `node/${pinnedTo.value}` : undefined;
    const subject = byVolume.get(name) ?? values.map((value) => byName.get(value)).find(Boolean) ?? guess;
    return subject && !taken.has(subject) ? subject : undefined;
  };
}
