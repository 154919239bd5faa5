import { type Json, keyOf } from "./client.ts";
import { isReady } from "./mirror.ts";
import type { LabNode } from "./node.ts";
import type { Context } from "./stand-ins/context.ts";
import { volumeOf } from "./stand-ins/drivers.ts";
import { SHUTDOWN_ANNOTATION } from "./stand-ins/pods.ts";
import { claim, provision, type StorageOptions, storageClass } from "./storage.ts";
import type { Disk } from "./world.ts";

export type AppOptions = StorageOptions & {
  name?: string;
  /** A Job fails for good with its first pod, unless that was disrupted. */
  kind?: "StatefulSet" | "Deployment" | "Job" | "Pod";
  /** How many each replica has. */
  volumes?: number;
  /** Each gets a node to itself. */
  replicas?: number;
  containers?: string[];
  podFinalizers?: string[];
  podAnnotations?: Record<string, string>;
  podLabels?: Record<string, string>;
  /** How long its containers take to exit: 2 s by default, and at most the grace period of 30 s. */
  shutdownMs?: number;
};

export type App = Awaited<ReturnType<typeof createApp>>;

/** The app runs only on nodes with this label. Handing it out one node at a time decides where each replica starts. */
export const admissionLabel = (namespace: string, app: string): string => `lab/${namespace}-${app}`;

const times = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

function podTemplate(namespace: string, name: string, options: AppOptions): Json {
  const { containers = ["main"], replicas = 1, shutdownMs } = options;
  const admitted = { key: admissionLabel(namespace, name), operator: "Exists" };
  const apart = [{ labelSelector: { matchLabels: { app: name } }, topologyKey: "kubernetes.io/hostname" }];
  return {
    metadata: {
      labels: { app: name, ...options.podLabels },
      annotations: { [SHUTDOWN_ANNOTATION]: shutdownMs?.toString(), ...options.podAnnotations },
      finalizers: options.podFinalizers,
    },
    spec: {
      containers: containers.map((container) => ({ name: container, image: container })),
      affinity: {
        nodeAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: [admitted] }] },
        },
        podAntiAffinity: replicas > 1 ? { requiredDuringSchedulingIgnoredDuringExecution: apart } : undefined,
      },
    },
  };
}

function jobSpec(template: Json): Json {
  template.spec.restartPolicy = "Never";
  const rules = [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget" }] }];
  return { backoffLimit: 0, podFailurePolicy: { rules }, template };
}

/** Creates a workload with its claims and disks. No pod runs until a node has the app's `admissionLabel`. */
export async function createApp(context: Context, namespace: string, home: LabNode, options: AppOptions) {
  const { client, mirror } = context;
  const { name = "app", kind = "StatefulSet", volumes = 1, replicas = 1 } = options;
  if (kind !== "StatefulSet" && replicas > 1 && volumes > 0) throw new Error(`A ${kind}'s replicas share volumes.`);

  const className = `${namespace}-${name}`;
  await client.create(storageClass(className, home.machine, options));
  const volumeNames = times(volumes).map((index) => `data${index}`);
  const claimNames = times(replicas).flatMap((ordinal) => volumeNames.map((each) => `${each}-${name}-${ordinal}`));
  const disks: Disk[] = [];
  for (const claimName of claimNames) {
    const { metadata, spec } = claim(claimName, className, options);
    const object = { kind: "PersistentVolumeClaim", metadata: { ...metadata, namespace }, spec };
    if (options.local) await client.create(object);
    else disks.push(await provision(context, object, home.machine, options));
  }

  const template = podTemplate(namespace, name, options);
  const spec: Json =
    kind === "Job" ? jobSpec(template) : { replicas, selector: { matchLabels: { app: name } }, template };
  if (kind === "StatefulSet") spec.volumeClaimTemplates = volumeNames.map((each) => claim(each, className, options));
  else {
    const mount = (each: string, index: number) => ({
      name: each,
      ...(options.inline
        ? { awsElasticBlockStore: { volumeID: disks[index]?.id } }
        : { persistentVolumeClaim: { claimName: claimNames[index] } }),
    });
    template.spec.volumes = volumeNames.map(mount);
  }
  const body = kind === "Pod" ? template : { metadata: {}, spec };
  await client.create({ kind, metadata: { ...body.metadata, name, namespace }, spec: body.spec });

  const pods = (): Json[] =>
    mirror.all("Pod").filter(({ metadata }) => metadata.namespace === namespace && metadata.labels?.app === name);
  const attachments = (): Json[] =>
    mirror
      .all("VolumeAttachment")
      .filter((each) => disks.some((d) => d.name === each.spec.source.persistentVolumeName));
  const podOn = ({ name: nodeName, kubelet }: LabNode): Json =>
    pods().find((pod) => {
      const { uid, deletionTimestamp } = pod.metadata;
      return pod.spec.nodeName === nodeName && isReady(pod) && !deletionTimestamp && kubelet.runs(uid);
    });

  /** Whether the Node's status lists all of one replica's volumes as attached. */
  function isAttachedTo(node: LabNode): boolean {
    const listed = (mirror.get("Node", node.name)?.status.volumesAttached ?? []).map((each: Json) => each.name);
    const keys = disks.map((disk) => volumeOf(mirror.get("PersistentVolume", disk.name))?.uniqueName);
    return keys.filter((key) => listed.includes(key)).length >= volumes;
  }

  function describe(): string {
    const deleting = ({ metadata }: Json): string => (metadata.deletionTimestamp ? ", being deleted" : "");
    return [
      ...pods().map((pod) => `pod ${keyOf(pod)} on ${pod.spec.nodeName}: ${pod.status.phase}${deleting(pod)}`),
      ...attachments().map(
        (each) => `attachment to ${each.spec.nodeName}: ${JSON.stringify(each.status)}${deleting(each)}`,
      ),
      ...disks.map(({ id, holders }) => `disk ${id} held by: ${holders.map(({ machineId }) => machineId).join(", ")}`),
    ].join("\n");
  }

  return {
    name,
    namespace,
    /** Replica by replica. A disk's `name` is that of its PersistentVolume. */
    disks,
    claimNames,
    /** These three read the lab's watch, which may lag the API server by some milliseconds. */
    pods,
    attachments,
    /** The Ready pod whose containers really run on that machine now, if any. */
    podOn,
    /** Waits for `podOn` to find one, on the node or on any of the nodes, and returns it. */
    runningOn(where: LabNode | LabNode[], timeoutMs = 90_000): Promise<Json> {
      const nodes = [where].flat();
      const failure = () => `${name} is not running on ${nodes.map((node) => node.name).join(" or ")}:\n${describe()}`;
      return mirror.until(() => nodes.map(podOn).find(Boolean), failure, timeoutMs);
    },
    isAttachedTo,
    /** Waits for `isAttachedTo`. Unlike the pod's start, that does not wait for the kubelet's next status. */
    async attachedTo(where: LabNode | LabNode[], timeoutMs?: number): Promise<void> {
      const nodes = [where].flat();
      const failure = () => `${name} is not attached to ${nodes.map((node) => node.name).join(" or ")}:\n${describe()}`;
      await mirror.until(() => nodes.some(isAttachedTo), failure, timeoutMs);
    },
    /** As a person would, with `kubectl delete --force`. */
    async forceDeletePodsOn(node: LabNode): Promise<void> {
      for (const pod of pods().filter(({ spec }) => spec.nodeName === node.name)) {
        await client.delete("Pod", keyOf(pod), { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } });
      }
    },
  };
}
