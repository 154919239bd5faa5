// infra/kubernetes/admission-policy.yaml on the real API server: it must refuse much, and never a step of a recovery.
import { readFileSync } from "node:fs";
import { beforeAll, describe, expect } from "vitest";
import { parseAllDocuments } from "yaml";
import { nodeTransport } from "../../src/kubernetes/transport.node.ts";
import { KEEP_OFF, OUT_OF_SERVICE } from "../../src/model/marks.ts";
import { clusterOn, NEVER, newNode } from "../contracts/kubernetes-support.ts";
import { doneIn, enforcing, incidentOn, stateChange, UNMOUNT } from "../lab/cases/support.ts";
import type { Json } from "../lab/client.ts";
import type { Lab } from "../lab/lab.ts";
import type { Scenario } from "../lab/scenario.ts";
import { eventually, useLab } from "../lab/use-lab.ts";
import { buildInto } from "./worker-support.ts";

const DENIED = /ValidatingAdmissionPolicy 'unmoor' .* denied request: /;
const PLACEHOLDER = { "unmoor/placeholder": "true" };
const objectsIn = (path: string) =>
  parseAllDocuments(readFileSync(new URL(`../../infra/${path}`, import.meta.url), "utf8")).map((each) => each.toJS());

/** By impersonation, which keeps these writes out of the audit log that the referee judges. */
function as(lab: Lab, user: string, group?: string) {
  const { url, tls, admin } = lab.controlPlane;
  const headers = { "Impersonate-User": user, ...(group && { "Impersonate-Group": group }) };
  return nodeTransport({ servers: [url], ca: tls.ca, token: admin.token, headers }, { env: {} });
}
const asAccount = (lab: Lab) => as(lab, "system:serviceaccount:unmoor:unmoor");

const THEIRS = { key: "theirs", effect: "NoSchedule" };
const containers = [{ name: "main", image: "db" }];
const size = { accessModes: ["ReadWriteOnce"], capacity: { storage: "1Gi" } };
const onNode = { key: "kubernetes.io/hostname", operator: "In", values: ["none"] };
const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions: [onNode] }] } };
const RUNNING = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };

/** Installs the policy and the objects that the writes below aim at. A name with `lab0` is hidden from scenarios. */
async function install(lab: Lab): Promise<void> {
  const create = (kind: string, metadata: Json, rest: Json = {}) => lab.admin.create({ kind, metadata, ...rest });
  for (const object of [...objectsIn("kubernetes/admission-policy.yaml"), ...objectsIn("aws/rbac.yaml")])
    await lab.admin.create(object);
  await create(
    "Node",
    { name: "lab0-real", labels: { pool: "db" }, annotations: { "unmoor/ignore": "true" } },
    { spec: { unschedulable: true, taints: [THEIRS, OUT_OF_SERVICE] }, status: { volumesInUse: ["a"] } },
  );
  await create("Node", { name: "lab0-open" });
  await create("Node", { name: "lab0-adopted", labels: PLACEHOLDER }, { status: { nodeInfo: { systemUUID: "u" } } });
  for (const [name, nodeName] of [
    ["running", "lab0-open"],
    ["leaving", "lab0-open"],
    ["waiting", undefined],
  ]) {
    const spec = { nodeName, containers, schedulerName: "none" };
    await create("Pod", { name, namespace: "default", finalizers: ["a.b/c"] }, { spec });
  }
  await lab.admin.patch("Pod", "default/running", { status: RUNNING }, "status");
  await lab.admin.delete("Pod", "default/leaving");
  const attachment = { attacher: "none", nodeName: "lab0-open", source: { persistentVolumeName: "none" } };
  await create("VolumeAttachment", { name: "va", finalizers: ["external-attacher/x", "a.b/c"] }, { spec: attachment });
  const claimRef = { namespace: "default", name: "gone", uid: "gone" };
  const csi = { driver: "none", volumeHandle: "1" };
  await create("PersistentVolume", { name: "lab0-disk" }, { spec: { ...size, csi, nodeAffinity, claimRef } });
  await create("PersistentVolume", { name: "lab0-local" }, { spec: { ...size, local: { path: "/d" }, nodeAffinity } });
  const claim = { accessModes: size.accessModes, resources: { requests: size.capacity }, storageClassName: "none" };
  await create("PersistentVolumeClaim", { name: "unbound", namespace: "default" }, { spec: claim });
  await eventually(async () => (await lab.admin.get("PersistentVolume", "lab0-disk")).status.phase === "Released");
  await eventually(async () => DENIED.test((await dryRun(asAccount(lab), "DELETE", `${NODES}/lab0-real`, {})).text));
}

const dryRun = (transport, method: string, path: string, body: Json) =>
  transport({
    method,
    path: `${path}?dryRun=All`,
    body: JSON.stringify(method === "DELETE" ? { dryRun: ["All"] } : body),
  });

beforeAll(async () => void (await buildInto("admission")));
let installed: Promise<void> | undefined;
const test = useLab();
const confined = (lab: Lab) => (installed ??= install(lab));

const NODES = "/api/v1/nodes";
const PODS = "/api/v1/namespaces/default/pods";
const VA = "/apis/storage.k8s.io/v1/volumeattachments/va";
const labels = (labels: Json) => ({ metadata: { labels } });
const annotations = (annotations: Json) => ({ metadata: { annotations } });
const finalizers = (...finalizers: string[]) => ({ metadata: { finalizers } });
const taints = (...taints: Json[]) => ({ spec: { taints } });
const placeholder = ({ labels = {}, spec = {}, status = {} }) => ({
  metadata: { name: "new", labels: { ...PLACEHOLDER, ...labels } },
  spec: { unschedulable: true, ...spec },
  status,
});
const DISRUPTED = { type: "DisruptionTarget", status: "True", reason: "DeletionByUnmoor" };
const FAILED = { phase: "Failed", conditions: [...RUNNING.conditions, DISRUPTED] };
/** Appends to the taints that the node controller has put there. */
const plus =
  (taint: Json, rest: Json = {}) =>
  (node: Json) => ({ ...rest, ...taints(...(node.spec.taints ?? []), taint) });
const minus = (key: string) => (node: Json) => taints(...node.spec.taints.filter((taint) => taint.key !== key));

const REFUSED: [what: string, method: string, path: string, body: Json, message: string][] = [
  ["label a Node", "PATCH", `${NODES}/lab0-real`, labels({ pool: "web" }), "no label"],
  ["take a label off", "PATCH", `${NODES}/lab0-real`, labels({ pool: null }), "no label"],
  ["call a real Node a placeholder", "PATCH", `${NODES}/lab0-real`, labels(PLACEHOLDER), "no label"],
  ["annotate a Node", "PATCH", `${NODES}/lab0-real`, annotations({ a: "b" }), "its own annotations"],
  ["lift unmoor/ignore", "PATCH", `${NODES}/lab0-real`, annotations({ "unmoor/ignore": null }), "its own annotations"],
  ["set a providerID", "PATCH", `${NODES}/lab0-real`, { spec: { providerID: "a://b" } }, "its own annotations"],
  ["put a finalizer on a Node", "PATCH", `${NODES}/lab0-real`, finalizers("a.b/c"), "its own annotations"],
  ["add another's taint", "PATCH", `${NODES}/lab0-open`, plus(THEIRS), "taints"],
  ["evict by its own taint", "PATCH", `${NODES}/lab0-open`, plus({ ...KEEP_OFF, effect: "NoExecute" }), "taints"],
  ["set out-of-service unmarked", "PATCH", `${NODES}/lab0-open`, plus(OUT_OF_SERVICE), "taints"],
  ["lift another's taint", "PATCH", `${NODES}/lab0-real`, minus(THEIRS.key), "taints"],
  ["lift another's out-of-service", "PATCH", `${NODES}/lab0-real`, minus(OUT_OF_SERVICE.key), "taints"],
  ["claim another's out-of-service", "PATCH", `${NODES}/lab0-real`, annotations({ "unmoor/taint": "m" }), "taints"],
  ["cordon unmarked", "PATCH", `${NODES}/lab0-open`, { spec: { unschedulable: true } }, "cordon that it sets"],
  ["lift another's cordon", "PATCH", `${NODES}/lab0-real`, { spec: { unschedulable: false } }, "cordon that it sets"],
  [
    "claim another's cordon",
    "PATCH",
    `${NODES}/lab0-real`,
    annotations({ "unmoor/cordon": "x" }),
    "cordon that it sets",
  ],
  [
    "add to volumesInUse",
    "PATCH",
    `${NODES}/lab0-real/status`,
    { status: { volumesInUse: ["a", "b"] } },
    "volumesInUse",
  ],
  [
    "set a Node's capacity",
    "PATCH",
    `${NODES}/lab0-real/status`,
    { status: { capacity: { cpu: "1" } } },
    "volumesInUse",
  ],
  ["label a Node through its status", "PATCH", `${NODES}/lab0-real/status`, labels(PLACEHOLDER), "volumesInUse"],
  ["create a plain Node", "POST", NODES, { metadata: { name: "new" } }, "creates no Node"],
  ["create a schedulable one", "POST", NODES, placeholder({ spec: { unschedulable: false } }), "creates no Node"],
  ["create one with a machine", "POST", NODES, placeholder({ spec: { providerID: "a://b" } }), "creates no Node"],
  ["create one out of service", "POST", NODES, placeholder(taints(OUT_OF_SERVICE)), "creates no Node"],
  ["create one with capacity", "POST", NODES, placeholder({ status: { capacity: { cpu: "1" } } }), "creates no Node"],
  ["delete a real Node", "DELETE", `${NODES}/lab0-real`, {}, "deletes no Node"],
  ["delete an adopted placeholder", "DELETE", `${NODES}/lab0-adopted`, {}, "deletes no Node"],
  [
    "change an image",
    "PATCH",
    `${PODS}/leaving`,
    ({ spec }) => ({ spec: { containers: [{ ...spec.containers[0], image: "other" }] } }),
    "On a pod",
  ],
  ["label a pod", "PATCH", `${PODS}/leaving`, labels({ a: "b" }), "On a pod"],
  ["lift the finalizer of a pod that stays", "PATCH", `${PODS}/running`, finalizers(), "On a pod"],
  [
    "label a pod through its status",
    "PATCH",
    `${PODS}/running/status`,
    { ...labels({ a: "b" }), status: FAILED },
    "Failed",
  ],
  ["set a pod's address", "PATCH", `${PODS}/running/status`, { status: { ...FAILED, podIP: "192.0.2.1" } }, "Failed"],
  ["set another phase", "PATCH", `${PODS}/running/status`, { status: { ...FAILED, phase: "Succeeded" } }, "Failed"],
  ["fail a pod with no reason", "PATCH", `${PODS}/running/status`, { status: { phase: "Failed" } }, "Failed"],
  ["drop a condition", "PATCH", `${PODS}/running/status`, { status: { ...FAILED, conditions: [DISRUPTED] } }, "Failed"],
  ["delete a pod on no node", "DELETE", `${PODS}/waiting`, {}, "on a node"],
  ["annotate an attachment", "PATCH", VA, annotations({ a: "b" }), "attacher's finalizer"],
  ["lift another's finalizer from it", "PATCH", VA, finalizers("external-attacher/x"), "attacher's finalizer"],
  ["add a finalizer to it", "PATCH", VA, finalizers("a.b/c", "a.b/d"), "attacher's finalizer"],
  ["call it attached", "PATCH", `${VA}/status`, { status: { attached: true } }, "attached to false"],
  ["name its device", "PATCH", `${VA}/status`, { status: { attachmentMetadata: { a: "b" } } }, "attached to false"],
  ["delete a disk's volume", "DELETE", "/api/v1/persistentvolumes/lab0-disk", {}, "local volumes"],
  ["delete a local volume that is not Released", "DELETE", "/api/v1/persistentvolumes/lab0-local", {}, "local volumes"],
  ["delete an unbound claim", "DELETE", "/api/v1/namespaces/default/persistentvolumeclaims/unbound", {}, "claims"],
  [
    "create another Lease",
    "POST",
    "/apis/coordination.k8s.io/v1/namespaces/unmoor/leases",
    { metadata: { name: "other" } },
    "own Leases",
  ],
  [
    "report in the kubelet's name",
    "POST",
    "/api/v1/namespaces/default/events",
    { metadata: { name: "e" }, involvedObject: { kind: "Node", name: "lab0-real" }, source: { component: "kubelet" } },
    "own name",
  ],
];

test("it refuses other changes by the account and by the EKS group, and by nobody else", async ({ lab, expect }) => {
  await confined(lab);
  for (const [what, method, path, change, message] of REFUSED) {
    const send = async (transport) => {
      const body = typeof change === "function" ? change(await lab.admin.request("GET", path)) : change;
      return dryRun(transport, method, path, body);
    };
    for (const unmoor of [asAccount(lab), as(lab, "eks-role", "unmoor-act")]) {
      const { status, text } = await send(unmoor);
      expect.soft([status, text], what).toEqual([403, expect.stringMatching(`${DENIED.source}.*${message}`)]);
    }
    const { status, text } = await send(as(lab, "somebody", "system:masters"));
    expect.soft(status, `${what}: ${text}`).toBeLessThan(300);
  }
});

test("it admits each write of unmoor's writer, and a lost race is still only stale", async ({ lab }) => {
  await confined(lab);
  const cluster = clusterOn(asAccount(lab));
  const done = (kind, name: string, write: (object: Json) => Promise<Json>, namespace?: string) =>
    eventually(async () => {
      const outcome = await write(await cluster.get(kind, name, namespace));
      expect(outcome).toMatchObject({ result: "done" });
    }, 10_000);
  const patch = (name: string, change: (node: Json) => Json) =>
    done("node", name, (node) => cluster.patchNode(node, change(node), NEVER));

  // As a big cloud's Node: many volumes, and a taint with a time.
  const volumesInUse = Array.from({ length: 256 }, (_, index) => `kubernetes.io/csi/a.b^${"0".repeat(100)}${index}`);
  const timed = { key: "theirs", effect: "NoExecute", timeAdded: "2024-01-01T00:00:00Z" };
  const status = { volumesInUse, capacity: { memory: "1024Mi", cpu: "0.5" } };
  await lab.admin.create({ kind: "Node", metadata: { name: "lab0-busy" }, spec: { taints: [timed] }, status });
  const first = await cluster.get("node", "lab0-busy");
  await patch("lab0-busy", (node) => ({ taints: [...node.taints, KEEP_OFF] }));
  await patch("lab0-busy", (node) => ({
    taints: [...node.taints, OUT_OF_SERVICE],
    annotations: { "unmoor/taint": "m" },
  }));
  await patch("lab0-busy", () => ({ unschedulable: true, annotations: { "unmoor/cordon": "then" } }));
  await patch("lab0-busy", () => ({ annotations: { "unmoor/fenced": "m" } }));
  expect(await cluster.patchNode(first, { taints: [...first.taints, KEEP_OFF] }, NEVER)).toMatchObject({
    result: "stale",
  });
  for (const keep of [volumesInUse.slice(1), []])
    await done("node", "lab0-busy", (node) => cluster.setVolumesInUse(node, keep, NEVER));
  await patch("lab0-busy", (node) => ({
    taints: node.taints.filter(({ key }) => key !== KEEP_OFF.key && key !== OUT_OF_SERVICE.key),
    unschedulable: false,
    annotations: { "unmoor/taint": null, "unmoor/cordon": null, "unmoor/fenced": null },
  }));

  // The label stands for what a webhook adds.
  for (const name of ["lab0-left", "lab0-taken"]) {
    const node = newNode(name, { ...PLACEHOLDER, "node-role.kubernetes.io/worker": "" }, ["kept"]);
    expect(await cluster.createNode(node, NEVER)).toEqual({ result: "done" });
  }
  await done("node", "lab0-left", (node) => cluster.remove("node", node, NEVER));
  const unadopted = await cluster.get("node", "lab0-taken");
  await lab.admin.patch("Node", "lab0-taken", labels({ "kubernetes.io/hostname": "lab0-taken" }));
  expect(await cluster.remove("node", unadopted, NEVER)).toMatchObject({ result: "stale" });
  await patch("lab0-taken", () => ({ annotations: {}, unschedulable: false, labels: { "unmoor/placeholder": null } }));

  const conditions = [...RUNNING.conditions, { type: "DisruptionTarget", status: "False", reason: "Earlier" }];
  for (const [name, status] of Object.entries({ pending: {}, ready: { ...RUNNING, conditions, podIP: "192.0.2.2" } })) {
    const metadata = { name, namespace: "default", finalizers: ["a.b/c", "a.b/d"] };
    await lab.admin.create({ kind: "Pod", metadata, spec: { nodeName: "lab0-open", containers } });
    await lab.admin.patch("Pod", `default/${name}`, { status }, "status");
    const onPod = (write) => done("pod", name, write, "default");
    await onPod((pod) => cluster.failPod(pod, NEVER));
    await onPod((pod) => cluster.remove("pod", pod, NEVER));
    for (const keep of [["a.b/d"], []]) await onPod((pod) => cluster.setFinalizers("pod", pod, keep, NEVER));
  }
  await lab.admin.create({
    kind: "Pod",
    metadata: { name: "unplaced", namespace: "default" },
    spec: { containers, schedulerName: "none" },
  });
  await done("pod", "unplaced", (pod) => cluster.evict(pod, NEVER), "default");

  const spec = { attacher: "none", nodeName: "lab0-open", source: { persistentVolumeName: "none" } };
  await lab.admin.create({
    kind: "VolumeAttachment",
    metadata: { name: "stuck", finalizers: ["external-attacher/x"] },
    spec,
  });
  const attached = { status: { attached: true, attachmentMetadata: { devicePath: "/dev/xvdaa" } } };
  await lab.admin.patch("VolumeAttachment", "stuck", attached, "status");
  await done("attachment", "stuck", (va) => cluster.markDetached(va, NEVER));
  expect(await cluster.get("attachment", "stuck")).toMatchObject({ attached: false });
  await done("attachment", "stuck", (va) => cluster.remove("attachment", va, NEVER));
  await done("attachment", "stuck", (va) => cluster.setFinalizers("attachment", va, [], NEVER));

  const leases = cluster.leaderLeases;
  for (const selector of [{}, { pool: "db" }]) {
    const outcomes = [
      await leases.put({ selector, store: "s", renewedAtMs: Date.now(), retryMs: 0, users: {} }),
      await leases.put({ ...(await leases.get(selector)), store: "t" }),
      await leases.remove(await leases.get(selector)),
    ];
    expect(outcomes).toMatchObject(Array(3).fill({ result: "done" }));
  }
  const event = { about: { kind: "Node", name: "lab0-busy" }, reason: "Told", message: "x", warning: true } as const;
  expect(await cluster.announce(event)).toEqual({ result: "done" });
});

describe("under it", () => {
  /** A refusal has a way round it in several steps, so a recovery alone would not show one. */
  const recovers = (title: string, options: Json, run: (s: Scenario, lab: Lab) => Promise<void>) =>
    test(title, async ({ lab }) => {
      await confined(lab);
      const s = await lab.scenario(options);
      await run(s, lab);
      const writes = lab.writes(s, { events: true, leases: true });
      expect(writes.filter(({ to, status }) => to === "kubernetes" && (status === 403 || status === 422))).toEqual([]);
    });
  const recovered = async (server, s: Scenario) => doneIn(await incidentOn(server, s.node, { state: "recovered" }));

  recovers("a dead node is released, and its pod's finalizer lifted", { podFinalizers: ["a.b/c"] }, async (s) => {
    const server = await enforcing(s, { podFinalizers: ["a.b/c"], finalizerGrace: "2s" });
    s.node.terminate();
    await server.post(stateChange(s.node));
    expect(await recovered(server, s)).toEqual([...UNMOUNT, "liftFinalizers pod"]);
  });

  recovers("a deleted Node gets a placeholder", {}, async (s) => {
    const server = await enforcing(s);
    s.node.terminate();
    await s.node.deleteNode();
    await server.post(stateChange(s.node));
    expect(await recovered(server, s)).toContain("placeholder");
    expect(await s.node.get()).toBeUndefined();
  });

  recovers("a placeholder that a kubelet has adopted becomes its Node", {}, async (s, lab) => {
    await s.spare.patch({ ...labels(PLACEHOLDER), spec: { unschedulable: true } });
    await s.unmoor(["cleanup"]);
    const { metadata, spec } = await s.spare.get();
    expect([metadata.labels["unmoor/placeholder"], spec.unschedulable]).toEqual([undefined, undefined]);
    expect(lab.writes(s)).toHaveLength(1);
  });

  recovers("a hung machine is fenced, tainted and brought back", { cloud: "hetzner", spares: 2 }, async (s, lab) => {
    const server = await enforcing(s, { fence: "auto", silentFor: "15s", taintFor: ["csi.hetzner.cloud"] });
    s.node.hang();
    const incident = await incidentOn(server, s.node, { state: "recovered", closedAtMs: expect.any(Number) });
    expect(doneIn(incident)).toEqual(expect.arrayContaining(["powerOff", "markFenced", "taint", "powerOn"]));
    await s.node.ready();
    expect(await lab.marks(s.node)).toEqual([]);
  });

  recovers("a node is drained, and its cordon lifted", {}, async (s, lab) => {
    expect((await s.unmoor(["drain", `node/${s.node.name}`])).code).toBe(0);
    await s.app.runningOn(s.spare);
    await s.unmoor(["cleanup"]);
    expect(await lab.marks(s.node)).toEqual([]);
  });

  for (const local of ["hostPath", "local"]) {
    const options = { local, replicas: 3, claimAnnotations: { "unmoor/replicated": "true" } };
    recovers(`a lost ${local} volume is discarded`, options, async (s) => {
      const server = await enforcing(s, { discardLocalAfter: "10s", sweepEvery: "3s" });
      s.node.terminate();
      await s.node.deleteNode();
      await s.app.forceDeletePodsOn(s.node);
      expect(await recovered(server, s)).toEqual(expect.arrayContaining(["discard", "delete volume"]));
    });
  }

  recovers("a wedged driver's finalizer is lifted", {}, async (s) => {
    s.breakDriver({ only: "detach", wedged: true });
    const server = await enforcing(s, { driverGrace: "2s" });
    s.node.terminate();
    await server.post(stateChange(s.node));
    expect(await recovered(server, s)).toContain("liftFinalizers attachment");
  });
});
