// The cluster's side of one subject. While its Node exists, the number of calls does not depend on the cluster's size,
// unless the Node lists an iSCSI or Fibre Channel volume that neither its pods nor the last sweep account for.
import { isIscsiOrFc, listedOn } from "../model/attached.ts";
import type { Cluster } from "../model/cluster.ts";
import { realNode } from "../model/marks.ts";
import type { Memory } from "../model/memory.ts";
import type { Attachment, Claim, CsiNode, Node, Pod, Scope, Volume } from "../model/records.ts";
import { isActive, type Snapshot, twinsOf, type VolumeUse } from "../model/snapshot.ts";
import { type ObserveDeps, once, present } from "./deps.ts";

export type Records = Pick<Snapshot, "node" | "lease" | "leaseReadAtMs" | "wallOffsetMs" | "pods" | "volumeUses"> & {
  csiNode?: CsiNode;
};

export type Leads = Readonly<{
  nodeName: string | undefined;
  /** Its volumes are read besides those that the Node and its pods lead to. */
  memory: Pick<Memory, "volumes" | "strays"> | undefined;
  /** No earlier reconcile has left what it found. */
  isFirst: boolean;
}>;

export async function readRecords(
  { cluster, clock }: ObserveDeps,
  { nodeName, memory, isFirst }: Leads,
): Promise<Records> {
  const { volumes = [], strays = [] } = memory ?? {};
  const read = memoised(cluster);
  const leaseReadAtMs = clock.now();
  const wallOffsetMs = clock.wall() - leaseReadAtMs;
  const [node, lease, csiNode, pods] = nodeName
    ? await Promise.all([
        cluster.get("node", nodeName),
        cluster.get("lease", nodeName),
        cluster.get("csiNode", nodeName),
        cluster.list("pod", { node: nodeName }),
      ])
    : [undefined, undefined, undefined, []];

  /** By UID. Nothing else tells the key of an attachment whose PersistentVolume has gone, or is of a kind that is migrated. */
  const keyOf = new Map<string, string>();
  async function attachmentOf(key: string | undefined): Promise<Attachment | undefined> {
    const attachment = nodeName && key ? await read.attachment(nodeName, key) : undefined;
    if (attachment && key) keyOf.set(attachment.uid, key);
    return attachment;
  }
  const keys = [...(node?.volumesAttached ?? []), ...(node?.volumesInUse ?? []), ...volumes.map(({ key }) => key)];
  const claimNames = pods.filter(isActive).flatMap((pod) => pod.claims.map((name) => [pod.namespace, name] as const));
  // A volume that has no PersistentVolume goes by its key.
  const remembered = volumes.flatMap(({ name, key }) => (name === key ? [] : name));
  // With no Node to list its attachments, all of the cluster's are searched, unless nothing shows that there was one.
  const isSearched = !node && isFirst && (memory !== undefined || pods.length > 0);
  const [attachments, claims, markedPods] = await Promise.all([
    nodeName && isSearched
      ? cluster.list("attachment", { node: nodeName })
      : Promise.all([
          ...[...new Set(keys)].map(attachmentOf),
          ...strays.map((name) => cluster.get("attachment", name)),
        ]).then((found) => [...new Map(present(found).map((each) => [each.uid, each])).values()]),
    Promise.all(claimNames.map(([namespace, name]) => read.claim(namespace, name))),
    withNamespaces(pods, read),
    // Asked for early, since they are needed next.
    ...remembered.map((name) => read.volume(name)),
  ]);

  const names = new Set(present([...attachments, ...claims].map((record) => record?.volume)));
  for (const name of remembered) names.add(name);
  const volumeUses = await Promise.all(
    [...names].sort().map(async (name): Promise<VolumeUse | undefined> => {
      const volume = await read.volume(name);
      const listed = attachments.find((attachment) => attachment.volume === name);
      return volume
        ? useOf(
            { ...volume, key: volume.key ?? keyOf.get(listed?.uid ?? "") },
            listed ?? attachmentOf(volume.key),
            read,
          )
        : listed && bareUse(listed, keyOf.get(listed.uid));
    }),
  );
  const inline = attachments.filter(({ volume }) => volume === undefined).map((each) => bareUse(each));
  const found = [...present(volumeUses), ...inline];
  const inlineKeys = pods.filter(isActive).flatMap((pod) => pod.inlineKeys ?? []);
  const all = realNode(node)
    ? await withListed(cluster, read, found, node, inlineKeys)
    : await withLastListed(cluster, nodeName, found, [...inlineKeys, ...volumes.map(({ key }) => key)]);
  return { node, lease, leaseReadAtMs, wallOffsetMs, csiNode, pods: markedPods, volumeUses: withoutRelics(all) };
}

/** Adds what the Node lists. With no VolumeAttachment to name its PersistentVolume, that has to be searched for. */
async function withListed(
  cluster: Cluster,
  read: Reader,
  volumeUses: readonly VolumeUse[],
  node: Node | undefined,
  inlineKeys: readonly string[],
): Promise<VolumeUse[]> {
  const keys = listedOn(node);
  const isExplained = (key: string): boolean =>
    inlineKeys.includes(key) || volumeUses.some((use) => use.key === key && use.claim);
  const sought = keys.filter((key) => isIscsiOrFc(key) && !isExplained(key));
  const isSought = ({ name, key = "" }: Volume): boolean =>
    sought.includes(key) && volumeUses.every((use) => use.name !== name);
  const volumes = sought.length > 0 ? await cluster.list("volume", {}, isSought) : [];
  const more = await Promise.all(volumes.map((volume) => useOf(volume, undefined, read)));
  return withKeys([...volumeUses, ...more], keys).map((use) =>
    node?.volumesAttached.includes(use.key ?? "") ? { ...use, listed: true } : use,
  );
}

/** A deleted Node's list has gone with it. Whatever may have been on it counts, until another Node shows that it has moved. */
async function withLastListed(
  cluster: Cluster,
  nodeName: string | undefined,
  volumeUses: readonly VolumeUse[],
  keys: readonly (string | undefined)[],
): Promise<VolumeUse[]> {
  const all = withKeys(volumeUses, keys.filter(isIscsiOrFc));
  const doubtful = all.map(({ key }) => key).filter(isIscsiOrFc);
  if (!nodeName || doubtful.length === 0) return [...volumeUses];
  const hasOne = (node: Node): boolean =>
    node.name !== nodeName && listedOn(node).some((key) => doubtful.includes(key));
  const moved = (await cluster.list("node", {}, hasOne)).flatMap(listedOn);
  return all.map((use) =>
    isIscsiOrFc(use.key) && (use.volume?.shared || !moved.includes(use.key)) ? { ...use, listed: true } : use,
  );
}

/** Adds a use for each key that no PersistentVolume stands for. */
function withKeys(volumeUses: readonly VolumeUse[], keys: readonly string[]): VolumeUse[] {
  const bare = [...new Set(keys)].filter((key) => volumeUses.every((use) => use.key !== key));
  return [...volumeUses, ...bare.map((key) => ({ name: key, key, ignored: false, replicated: false }))];
}

/** A disk that has been imported again leaves its Released PersistentVolume behind. */
const withoutRelics = (volumeUses: readonly VolumeUse[]): VolumeUse[] =>
  volumeUses.filter((use) => !use.volume?.released || !twinsOf(use, volumeUses).some(({ claim }) => claim));

const bareUse = (attachment: Attachment, key?: string): VolumeUse => ({
  name: attachment.volume ?? attachment.name,
  key: attachment.inlineKey ?? key,
  attachment,
  ignored: false,
  replicated: false,
});

async function useOf(
  volume: Volume,
  attached: Attachment | Promise<Attachment | undefined> | undefined,
  read: Reader,
): Promise<VolumeUse> {
  const [attachment, named, namespace, storageClass] = await Promise.all([
    attached,
    volume.claim && read.claim(volume.claim.namespace, volume.claim.name),
    volume.claim && read.scope("namespace", volume.claim.namespace),
    volume.local && volume.storageClass ? read.scope("storageClass", volume.storageClass) : undefined,
  ]);
  // A claim of the same name may have been made since, for another volume.
  const claim = named?.volume === volume.name ? named : undefined;
  return {
    name: volume.name,
    key: volume.key,
    volume,
    claim,
    attachment,
    diskRef: volume.disk,
    ignored: Boolean(claim?.ignored || namespace?.ignored),
    replicated: Boolean(claim?.replicated || storageClass?.replicated),
  };
}

const withNamespaces = (pods: readonly Pod[], read: Reader): Promise<Pod[]> =>
  Promise.all(
    pods.map(async (pod) =>
      (await read.scope("namespace", pod.namespace))?.ignored
        ? { ...pod, ignored: true, byNamespace: !pod.ignored }
        : pod,
    ),
  );

type Reader = Readonly<{
  attachment(node: string, key: string): Promise<Attachment | undefined>;
  volume(name: string): Promise<Volume | undefined>;
  claim(namespace: string, name: string): Promise<Claim | undefined>;
  scope(kind: "namespace" | "storageClass", name: string): Promise<Scope | undefined>;
}>;

/** Several paths lead to the same objects; each is read once per snapshot. */
function memoised(cluster: Cluster): Reader {
  return {
    attachment: once((node: string, key: string) => cluster.attachment(node, key)),
    volume: once((name: string) => cluster.get("volume", name)),
    claim: once((namespace: string, name: string) => cluster.get("claim", name, namespace)),
    scope: once((kind: "namespace" | "storageClass", name: string) => cluster.get(kind, name)),
  };
}

/** For when a read has failed: the remembered volumes, and the Node and its Lease if those alone can be had. */
export async function recordsWithout(
  { cluster, clock }: ObserveDeps,
  nodeName: string | undefined,
  memory: Memory | undefined,
  tryNode: boolean,
): Promise<Records> {
  const leaseReadAtMs = clock.now();
  const wallOffsetMs = clock.wall() - leaseReadAtMs;
  const read =
    nodeName && tryNode ? Promise.all([cluster.get("node", nodeName), cluster.get("lease", nodeName)]) : undefined;
  const [node, lease] = (await read?.catch(() => undefined)) ?? [];
  const volumeUses = (memory?.volumes ?? []).map(({ disk, ...volume }) => ({
    ...volume,
    diskRef: disk,
    replicated: false,
  }));
  return { node, lease, leaseReadAtMs, wallOffsetMs, pods: [], volumeUses };
}
