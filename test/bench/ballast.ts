// Healthy nodes with ten pods and four volumes each. They go straight into etcd: through the API it takes many minutes.
import { createHash, randomUUID } from "node:crypto";
import { BALLAST, type Json } from "../lab/client.ts";
import { eventually, type Lab } from "../lab/lab.ts";

const PODS_PER_NODE = 10;
const VOLUMES_PER_NODE = 4;
/** No kubelet stands behind the ballast, and Kubernetes must not spend the run evicting its pods. */
export const NO_EVICTIONS = { controllerFlags: ["--node-monitor-grace-period=24h"] };
const DRIVER = "ebs.csi.aws.com";
const THEN = "2026-01-01T00:00:00Z";
const MOST_OPERATIONS = 128;

const FOLDERS: Record<string, [string, string]> = {
  Node: ["v1", "minions"],
  Lease: ["coordination.k8s.io/v1", "leases"],
  CSINode: ["storage.k8s.io/v1", "csinodes"],
  Pod: ["v1", "pods"],
  PersistentVolume: ["v1", "persistentvolumes"],
  PersistentVolumeClaim: ["v1", "persistentvolumeclaims"],
  VolumeAttachment: ["storage.k8s.io/v1", "volumeattachments"],
};

const object = (kind: string, metadata: Json, rest: Json): Json => ({
  apiVersion: FOLDERS[kind][0],
  kind,
  metadata: {
    uid: randomUUID(),
    creationTimestamp: THEN,
    ...metadata,
    labels: { [BALLAST]: "true", ...metadata.labels },
  },
  ...rest,
});

const conditions = (...types: string[]): Json[] =>
  types.map((type) => ({ type, status: "True", lastTransitionTime: THEN }));

function pod(name: string, namespace: string, nodeName: string, claimName: string | undefined): Json {
  const image = "example.com/shop/orders:2026.1.0";
  const env = Array.from({ length: 8 }, (_, index) => ({
    name: `SETTING_${index}`,
    value: `value-of-setting-${index}`,
  }));
  const container = { name: "main", image, env, resources: { requests: { cpu: "100m", memory: "256Mi" } } };
  const running = {
    name: "main",
    image,
    imageID: image,
    ready: true,
    restartCount: 0,
    state: { running: { startedAt: THEN } },
  };
  return object(
    "Pod",
    { name, namespace, labels: { app: name } },
    {
      spec: {
        nodeName,
        containers: [container],
        volumes: claimName && [{ name: "data", persistentVolumeClaim: { claimName } }],
      },
      status: {
        phase: "Running",
        conditions: conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
        containerStatuses: [running],
      },
    },
  );
}

function volume(name: string, namespace: string, nodeName: string, diskId: string, machineId: string): Json[] {
  const sized = { accessModes: ["ReadWriteOnce"], capacity: { storage: "10Gi" } };
  const annotations = { "pv.kubernetes.io/bind-completed": "yes" };
  const claim = object(
    "PersistentVolumeClaim",
    { name, namespace, annotations, finalizers: ["kubernetes.io/pvc-protection"] },
    {
      spec: { accessModes: sized.accessModes, resources: { requests: sized.capacity }, volumeName: name },
      status: { phase: "Bound", ...sized },
    },
  );
  const claimRef = { apiVersion: "v1", kind: claim.kind, name, namespace, uid: claim.metadata.uid };
  const hash = createHash("sha256")
    .update(diskId + DRIVER + nodeName)
    .digest("hex");
  return [
    claim,
    object(
      "PersistentVolume",
      { name, finalizers: ["kubernetes.io/pv-protection"] },
      { spec: { ...sized, claimRef, csi: { driver: DRIVER, volumeHandle: diskId } }, status: { phase: "Bound" } },
    ),
    object(
      "VolumeAttachment",
      {
        name: `csi-${hash}`,
        annotations: { "csi.alpha.kubernetes.io/node-id": machineId },
        finalizers: ["external-attacher/ebs-csi-aws-com"],
      },
      { spec: { attacher: DRIVER, nodeName, source: { persistentVolumeName: name } }, status: { attached: true } },
    ),
  ];
}

function own({ world }: Lab, index: number): Json[] {
  const [name, namespace] = [`ballast-${index}`, `ballast-${index % 100}`];
  const { id, zone } = world.addMachine({ provider: "aws", name });
  const disks = Array.from({ length: VOLUMES_PER_NODE }, () => world.addDisk({ provider: "aws", zone }).id);
  for (const disk of disks) world.attach(disk, id, { by: "driver" });
  const keys = disks.map((disk) => `kubernetes.io/csi/${DRIVER}^${disk}`);
  const labels = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "topology.kubernetes.io/zone": zone };
  const status = {
    conditions: conditions("Ready"),
    nodeInfo: { systemUUID: randomUUID() },
    volumesInUse: keys,
    volumesAttached: keys.map((key) => ({ name: key, devicePath: "" })),
  };
  return [
    object(
      "Node",
      { name, labels, annotations: { "node.alpha.kubernetes.io/ttl": "0" } },
      { spec: { providerID: `aws:///${zone}/${id}` }, status },
    ),
    // Nobody renews it, so it is dated far ahead.
    object("Lease", { name, namespace: "kube-node-lease" }, { spec: { renewTime: "2100-01-01T00:00:00.000000Z" } }),
    object("CSINode", { name }, { spec: { drivers: [{ name: DRIVER, nodeID: id }] } }),
    ...disks.flatMap((disk, number) => volume(`${name}-${number}`, namespace, name, disk, id)),
    ...Array.from({ length: PODS_PER_NODE }, (_, number) =>
      pod(`${name}-${number}`, namespace, name, number < VOLUMES_PER_NODE ? `${name}-${number}` : undefined),
    ),
  ];
}

/** Adds the nodes numbered from `from` up to `to`. */
export async function addBallast(lab: Lab, from: number, to: number): Promise<void> {
  const base64 = (text: string): string => Buffer.from(text).toString("base64");
  const put = (each: Json): Json => {
    const key = ["/registry", FOLDERS[each.kind][1], each.metadata.namespace, each.metadata.name]
      .filter(Boolean)
      .join("/");
    return { requestPut: { key: base64(key), value: base64(JSON.stringify(each)) } };
  };
  const pending: Json[] = [];
  for (let index = from; index < to; index++) {
    pending.push(...own(lab, index).map(put));
    while (pending.length >= MOST_OPERATIONS || (index === to - 1 && pending.length > 0)) {
      const body = JSON.stringify({ success: pending.splice(0, MOST_OPERATIONS) });
      const reply = await fetch(`${lab.controlPlane.etcdUrl}/v3/kv/txn`, { method: "POST", body });
      const text = await reply.text();
      if (!reply.ok) throw new Error(`etcd refused the ballast: ${text}`);
    }
  }
  await eventually(
    async () => (await lab.admin.list("Pod", { fieldSelector: `spec.nodeName=ballast-${to - 1}` })).length > 0,
    600_000,
  );
}
