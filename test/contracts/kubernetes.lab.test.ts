import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { withServerTime } from "../../src/kubernetes/server-time.ts";
import { nodeTransport } from "../../src/kubernetes/transport.node.ts";
import { createClock } from "../../src/lib/clock.ts";
import { nodeTime } from "../../src/lib/system.ts";
import type { Cluster, Kind, Records } from "../../src/model/cluster.ts";
import { Forbidden } from "../../src/model/errors.ts";
import { OUT_OF_SERVICE } from "../../src/model/marks.ts";
import type { Json } from "../lab/client.ts";
import { type ControlPlane, startControlPlane } from "../lab/control-plane.ts";
import { installLonghornKinds } from "../lab/longhorn.ts";
import { eventually, sleep } from "../lab/wait.ts";
import { clusterOn, hungServer, NEVER, newNode, serve } from "./kubernetes-support.ts";

let plane: ControlPlane;
let cluster: Cluster;

beforeAll(async () => {
  plane = await startControlPlane();
  cluster = clusterOn(nodeTransport({ kubeconfig: plane.unmoor.kubeconfig }, { env: {} }));
});
afterAll(() => plane?.stop());

const HOUR_MS = 3_600_000;
const namespace = "default";
const create = (kind: string, metadata: Json, rest: Json = {}) => plane.admin.create({ kind, metadata, ...rest });
const microTime = (atMs: number) => new Date(atMs).toISOString().replace("Z", "000Z");
const containers = [{ name: "main", image: "db" }];
const size = { accessModes: ["ReadWriteOnce"], capacity: { storage: "1Gi" } };
const direct = (settings: object) =>
  clusterOn(nodeTransport({ servers: [plane.url], ca: plane.tls.ca, ...settings }, { env: {} }));

async function withoutRights(): Promise<Cluster> {
  const path = "/api/v1/namespaces/default/serviceaccounts/default/token";
  return direct({ token: (await plane.admin.request("POST", path, { spec: {} })).status.token });
}

/** A controller that loses a race with its own cache waits for its next resync, unless the object changes. */
const nudge = (kind: string, name: string) =>
  plane.admin.patch(kind, `${namespace}/${name}`, { metadata: { annotations: { nudged: `${Date.now()}` } } });

async function read<K extends Kind>(kind: K, name: string, inNamespace?: string): Promise<Records[K]> {
  const record = await cluster.get(kind, name, inNamespace);
  expect(record).toBeDefined();
  return record as Records[K];
}

async function podOn(nodeName: string, name: string, metadata: Json = {}, spec: Json = {}) {
  await create("Pod", { name, namespace, ...metadata }, { spec: { nodeName, containers, ...spec } });
  return read("pod", name, namespace);
}

describe.concurrent("on a real control plane", () => {
  test.each([
    ["node-role.kubernetes.io/controlplane", true],
    ["node.kubernetes.io/microk8s-controlplane", true],
    ["node.kubernetes.io/microk8s-worker", false],
  ])("a Node labelled %s is of the control plane: %s", async (label, controlPlane) => {
    const name = label.replace(/.*\//, "");
    await create("Node", { name, labels: { [label]: "true" } }, {});
    expect(await read("node", name)).toMatchObject({ controlPlane });
  });

  test("knows the claim that Kubernetes makes for an ephemeral volume from any other that a pod owns", async () => {
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const volumes = [{ name: "tmp", ephemeral: { volumeClaimTemplate: { spec } } }];
    const { name, uid, claims, createdAtMs: podCreatedAtMs } = await podOn("nowhere", "scratch", {}, { volumes });
    await eventually(async () => (await read("claim", claims[0], namespace))?.ephemeral === true);
    const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name, uid, controller: true }];
    await create("PersistentVolumeClaim", { name: "data-scratch", namespace, ownerReferences }, { spec });
    const { ephemeral, createdAtMs } = await read("claim", "data-scratch", namespace);
    expect(ephemeral).toBe(false);
    expect(createdAtMs).toBeGreaterThanOrEqual(podCreatedAtMs - 2000);
  });

  test("holds a Lease of its own for each nodeSelector, and writes it only as it was read", async () => {
    const leases = cluster.leaderLeases;
    const renewedAtMs = Date.now();
    const selector = { pool: "db", "topology.kubernetes.io/zone": "a" };
    const first = {
      selector,
      store: "first",
      url: "https://first.example",
      renewedAtMs,
      retryMs: 5_000,
      users: { deployment: renewedAtMs },
    };
    const resultOf = async (outcome) => (await outcome).result;
    expect(await leases.get(selector)).toBeUndefined();
    expect(await resultOf(leases.put(first))).toBe("done");
    expect(await resultOf(leases.put({ ...first, store: "second" }))).toBe("stale");
    expect(await resultOf(leases.put({ ...first, selector: {} }))).toBe("done");
    expect((await leases.list()).map((lease) => lease.selector)).toEqual([{}, selector]);

    const held = await leases.get({ "topology.kubernetes.io/zone": "a", pool: "db" });
    expect(held).toMatchObject(first);
    expect(await resultOf(leases.put({ ...held, store: "second", url: undefined, users: { command: 1 } }))).toBe(
      "done",
    );
    expect([await resultOf(leases.put(held)), await resultOf(leases.remove(held))]).toEqual(["stale", "stale"]);
    const taken = await leases.get(selector);
    expect([taken.store, taken.url, taken.users]).toEqual(["second", undefined, { command: 1 }]);
    expect(await resultOf(leases.remove(taken))).toBe("done");
    expect([await resultOf(leases.put(taken)), await leases.get(selector)]).toEqual(["stale", undefined]);

    const powerless = (await withoutRights()).leaderLeases;
    await expect(powerless.get(selector)).rejects.toBeInstanceOf(Forbidden);
    expect(await resultOf(powerless.put(first))).toBe("refused");
  });

  test("reads a Node, and changes it only as it was read", async () => {
    const foreign = { key: "theirs", effect: "NoExecute", timeAdded: "2024-01-01T00:00:00Z" };
    const labels = { "node-role.kubernetes.io/etcd": "true" };
    await create(
      "Node",
      { name: "edited", labels, annotations: { "unmoor/ignore": "True", other: "x" } },
      {
        spec: { providerID: "test://7", taints: [foreign] },
        status: { volumesInUse: ["a", "b"], nodeInfo: { systemUUID: "u" } },
      },
    );
    const first = await read("node", "edited");
    expect(first).toMatchObject({
      machine: { id: "7" },
      systemUuid: "u",
      controlPlane: true,
      ignored: true,
      ready: false,
    });
    expect(first.annotations).toEqual({ "unmoor/ignore": "True" });

    await eventually(async () => {
      const node = await read("node", "edited");
      const change = {
        taints: [...node.taints, OUT_OF_SERVICE],
        unschedulable: true,
        annotations: { "unmoor/ignore": null },
      };
      return (await cluster.patchNode(node, change, NEVER)).result === "done";
    });
    await eventually(
      async () => (await cluster.setVolumesInUse(await read("node", "edited"), ["b"], NEVER)).result === "done",
    );
    const node = await read("node", "edited");
    expect(node).toMatchObject({ unschedulable: true, ignored: false, volumesInUse: ["b"], labels });
    expect(node.taints).toEqual(expect.arrayContaining([foreign, OUT_OF_SERVICE]));

    for (const ref of [first, { ...node, uid: "another" }, { ...node, name: "absent" }]) {
      const outcomes = [
        await cluster.patchNode(ref, { taints: [] }, NEVER),
        await cluster.setVolumesInUse(ref, [], NEVER),
        await cluster.setFinalizers("node", ref, ["a.b/c"], NEVER),
        await cluster.remove("node", ref, NEVER),
      ];
      expect(outcomes).toMatchObject(Array(4).fill({ result: "stale" }));
    }
    expect(await read("node", "edited")).toMatchObject({ volumesInUse: ["b"], finalizers: [] });
  });

  test("creates a bare Node once, and removes it", async () => {
    expect(await cluster.createNode(newNode("bare", { "unmoor/placeholder": "true" }, ["kept"]), NEVER)).toEqual({
      result: "done",
    });
    expect((await cluster.createNode(newNode("bare"), NEVER)).result).toBe("stale");
    expect(await read("node", "bare")).toMatchObject({
      unschedulable: true,
      volumesInUse: ["kept"],
      systemUuid: undefined,
      providerId: undefined,
    });
    await eventually(async () => (await cluster.remove("node", await read("node", "bare"), NEVER)).result === "done");
    expect(await cluster.get("node", "bare")).toBeUndefined();
  });

  test.each([-HOUR_MS, 0, HOUR_MS])(
    "dates each renewal by the server when the node's clock is %i ms off",
    async (offMs) => {
      const name = `clock-${offMs}`;
      await create(
        "Lease",
        { name, namespace: "kube-node-lease" },
        { spec: { renewTime: microTime(Date.now() + offMs) } },
      );
      const path = `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`;
      let previous = await read("lease", name);
      for (const _ of [1, 2]) {
        await sleep(2_100);
        const object = await plane.admin.request("GET", path);
        const beforeMs = Date.now();
        await plane.admin.request("PUT", path, { ...object, spec: { renewTime: microTime(beforeMs + offMs) } });
        const lease = await read("lease", name);
        expect(lease.stamp).not.toBe(previous.stamp);
        expect(lease.renewedAtMs).toBeGreaterThanOrEqual(beforeMs);
        expect(lease.renewedAtMs).toBeLessThanOrEqual(Date.now());
        previous = lease;
      }
      await sleep(2_100);
      expect((await read("lease", name)).renewedAtMs).toBeLessThan(Date.now() - 1_000);
    },
  );

  test.each([
    ["csi", { csi: { driver: "csi.hetzner.cloud", volumeHandle: "4^2" } }, "csi.hetzner.cloud", "4^2"],
    ["ebs", { awsElasticBlockStore: { volumeID: "aws://us-east-1a/vol-0a" } }, "ebs.csi.aws.com", "vol-0a"],
    ["ebs-no-zone", { awsElasticBlockStore: { volumeID: "aws:///vol-0b" } }, "ebs.csi.aws.com", "vol-0b"],
    ["ebs-bare", { awsElasticBlockStore: { volumeID: "vol-0c" } }, "ebs.csi.aws.com", "vol-0c"],
    ["cinder", { cinder: { volumeID: "5e1f" } }, "cinder.csi.openstack.org", "5e1f"],
  ])("names a volume (%s) and its attachment as the controller does", async (name, source, driver, handle) => {
    await create("Node", { name, annotations: { "volumes.kubernetes.io/controller-managed-attach-detach": "true" } });
    const migrated = { "storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs,kubernetes.io/cinder" };
    await create(
      "CSINode",
      { name, annotations: migrated },
      {
        spec: {
          drivers: [
            { name: driver, nodeID: "m1" },
            { name: "other", nodeID: "x" },
          ],
        },
      },
    );
    await create("PersistentVolume", { name }, { spec: { ...size, ...source } });
    const claim = { accessModes: size.accessModes, resources: { requests: size.capacity }, volumeName: name };
    await create(
      "PersistentVolumeClaim",
      { name, namespace, labels: { "unmoor/replicated": "TRUE" } },
      { spec: claim },
    );
    await eventually(async () => (await nudge("PersistentVolumeClaim", name)).status.phase === "Bound");
    const pod = await podOn(
      name,
      name,
      {},
      { volumes: [{ name: "data", persistentVolumeClaim: { claimName: name } }] },
    );

    const volume = await read("volume", name);
    expect(volume).toMatchObject({
      driver,
      handle,
      disk: { id: handle },
      claim: { namespace, name },
      hasReplicas: false,
    });
    expect(await read("claim", name, namespace)).toMatchObject({ volume: name, replicated: true, ignored: false });
    expect((await read("csiNode", name)).machines).toEqual([{ provider: driver, id: "m1" }]);
    expect(pod.claims).toEqual([name]);

    const key = volume.key ?? "";
    const created = await eventually(async () => {
      await nudge("Pod", name);
      return (await cluster.attachment(name, key)) ?? false;
    }, 20_000);
    const va = (created as Records["attachment"]).name;
    const metadata = { finalizers: ["external-attacher/x"], annotations: { "csi.alpha.kubernetes.io/node-id": "m1" } };
    await plane.admin.patch("VolumeAttachment", va, { metadata });
    await plane.admin.patch("VolumeAttachment", va, { status: { attached: true } }, "status");
    await eventually(async () => expect((await read("node", name)).volumesAttached).toEqual([key]), 20_000);
    const attachment = await read("attachment", va);
    expect(attachment).toMatchObject({ node: name, volume: name, driver, attached: true, machine: { id: "m1" } });
    expect(await cluster.attachment("elsewhere", key)).toBeUndefined();

    expect(await cluster.remove("attachment", attachment, NEVER)).toEqual({ result: "done" });
    expect((await cluster.setFinalizers("attachment", attachment, [], NEVER)).result).toBe("stale");
    expect(await cluster.setFinalizers("attachment", await read("attachment", va), [], NEVER)).toMatchObject({
      result: "done",
    });
    expect((await cluster.get("attachment", va))?.uid).not.toBe(attachment.uid);
  });

  test("evicts a pod by its UID, force-deletes it only as it was read, and dates the deletion from its start", async () => {
    const pod = await podOn("n1", "leaving", { finalizers: ["a.b/keep"] }, { terminationGracePeriodSeconds: 600 });
    await plane.admin.patch("Pod", "default/leaving", { status: { phase: "Running" } }, "status");
    expect((await cluster.evict({ ...pod, uid: "another" }, NEVER)).result).toBe("stale");
    const running = await read("pod", "leaving", namespace);
    expect((await cluster.remove("pod", { ...running, uid: "another" }, NEVER)).result).toBe("stale");
    expect((await cluster.remove("pod", pod, NEVER)).result).toBe("stale");
    expect(await read("pod", "leaving", namespace)).toEqual(running);
    const beforeMs = Date.now();
    expect(await cluster.evict(pod, NEVER)).toEqual({ result: "done" });
    const evicted = await read("pod", "leaving", namespace);
    expect(evicted.forced).toBe(false);
    expect(evicted.deletedAtMs).toBeGreaterThanOrEqual(beforeMs);
    expect(evicted.deletedAtMs).toBeLessThanOrEqual(Date.now() + 1_000);

    expect(await cluster.remove("pod", evicted, NEVER)).toEqual({ result: "done" });
    const forced = await read("pod", "leaving", namespace);
    expect(forced.forced).toBe(true);
    // The API server moves a shortened deletion up to the present, which can be the next second.
    expect(forced.deletedAtMs).toBeGreaterThanOrEqual(evicted.deletedAtMs);
    expect(forced.deletedAtMs).toBeLessThanOrEqual(Date.now() + 1_000);
    expect(await cluster.setFinalizers("pod", forced, [], NEVER)).toMatchObject({ result: "done" });
    expect(await cluster.get("pod", "leaving", namespace)).toBeUndefined();
    expect([(await cluster.remove("pod", pod, NEVER)).result, (await cluster.evict(pod, NEVER)).result]).toEqual([
      "stale",
      "stale",
    ]);
  });

  test("force-deletes a running pod in one call, though the API server changes its version on the way", async () => {
    await podOn("n1", "forced");
    await plane.admin.patch("Pod", "default/forced", { status: { phase: "Running" } }, "status");
    expect(await cluster.remove("pod", await read("pod", "forced", namespace), NEVER)).toEqual({ result: "done" });
    expect(await cluster.get("pod", "forced", namespace)).toBeUndefined();
  });

  test("fails a pod only as it was read, keeps its other conditions, and gives the version to delete it by", async () => {
    const old = await podOn("n1", "failing");
    const conditions = [
      { type: "Ready", status: "True" },
      { type: "DisruptionTarget", status: "False", reason: "Earlier" },
    ];
    await plane.admin.patch("Pod", "default/failing", { status: { phase: "Running", conditions } }, "status");
    const pod = await read("pod", "failing", namespace);
    for (const ref of [old, { ...pod, uid: "another" }, { ...pod, name: "absent" }]) {
      expect(await cluster.failPod(ref, NEVER)).toEqual({ result: "stale", detail: expect.any(String) });
    }
    const { resourceVersion = "", ...outcome } = await cluster.failPod(pod, NEVER);
    expect(outcome).toEqual({ result: "done" });
    const { status } = await plane.admin.request("GET", "/api/v1/namespaces/default/pods/failing");
    expect(status.phase).toBe("Failed");
    expect(Object.fromEntries(status.conditions.map(({ type, status }: Json) => [type, status]))).toEqual({
      Ready: "True",
      DisruptionTarget: "True",
    });
    expect(await cluster.remove("pod", { ...pod, resourceVersion }, NEVER)).toEqual({ result: "done" });
  });

  test("reads, copies and removes a pod with a condition from the year 10000", async () => {
    await podOn("n6", "odd");
    const conditions = [{ type: "Ready", status: "True", lastTransitionTime: "9999-12-31T23:59:59-23:00" }];
    await plane.admin.patch("Pod", "default/odd", { status: { phase: "Running", conditions } }, "status");
    const [pod] = await cluster.list("pod", { node: "n6" });
    // The API server cannot read its own print of that time, so it takes no patch of this pod.
    expect(await cluster.failPod(pod, NEVER)).toMatchObject({ result: "refused" });
    expect(await cluster.copy("pod", pod)).toMatchObject({ spec: { nodeName: "n6" } });
    expect(await cluster.remove("pod", await read("pod", "odd", namespace), NEVER)).toEqual({ result: "done" });
    expect(await cluster.get("pod", "odd", namespace)).toBeUndefined();
  });

  test("has its clock set by the API server", async () => {
    const clock = createClock({ ...nodeTime, wall: () => Date.now() - HOUR_MS });
    const untimed = nodeTransport({ kubeconfig: plane.unmoor.kubeconfig }, { env: {} });
    await withServerTime(untimed, { ...clock, sleep: () => new Promise(() => {}) }).setClock();
    expect(Math.round(clock.setByMs() / 60_000)).toBe(60);
  });

  test("names the disruption budget that holds a pod", async () => {
    const labels = { app: "guarded" };
    const pod = await podOn("n2", "guarded", { labels });
    const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
    await plane.admin.patch("Pod", "default/guarded", { status }, "status");
    await create(
      "PodDisruptionBudget",
      { name: "keep-one", namespace },
      { spec: { minAvailable: 1, selector: { matchLabels: labels } } },
    );
    expect(await cluster.evict(pod, NEVER)).toEqual({ result: "retry", detail: expect.stringContaining("keep-one") });
  });

  test("takes a webhook's denial as a refusal, whatever its status code", async ({ onTestFinished }) => {
    const server = createServer(plane.tls, async (request, response) => {
      const { request: asked, ...review }: Json = await json(request);
      const status = { code: Number(asked.name.slice(-3)), message: "no" };
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify({ ...review, response: { uid: asked.uid, allowed: false, status } }));
    });
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close().closeAllConnections());
    const webhook = {
      name: "deny.example.com",
      clientConfig: { url: `https://127.0.0.1:${(server.address() as Json).port}`, caBundle: btoa(plane.tls.ca) },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["nodes"] }],
      objectSelector: { matchLabels: { denied: "yes" } },
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
    };
    await create(
      "ValidatingWebhookConfiguration",
      { name: "deny" },
      { apiVersion: "admissionregistration.k8s.io/v1", webhooks: [webhook] },
    );
    for (const code of [403, 404, 409, 500]) {
      const refusal = { result: "refused", detail: expect.stringContaining("deny.example.com") };
      await eventually(
        async () =>
          expect(await cluster.createNode(newNode(`denied-${code}`, { denied: "yes" }), NEVER)).toEqual(refusal),
        10_000,
      );
    }
  });

  test("pages through a list, and has the server filter it", async () => {
    await create("Namespace", { name: "many", labels: { "unmoor/ignore": "true" } });
    const names = Array.from({ length: 520 }, (_, index) => `class-${1000 + index}`);
    await Promise.all(names.map((name) => create("StorageClass", { name }, { provisioner: "a.b/c" })));
    expect((await cluster.list("storageClass")).map(({ name }) => name)).toEqual(names);
    expect(await cluster.list("storageClass", {}, ({ name }) => name.endsWith("519"))).toHaveLength(1);
    expect(await read("namespace", "many")).toEqual({ name: "many", ignored: true, replicated: false });

    for (const [name, nodeName] of [
      ["a", "n3"],
      ["b", "n4"],
    ]) {
      await create("Pod", { name, namespace: "many", labels: { is: name } }, { spec: { nodeName, containers } });
    }
    expect(await cluster.list("pod", { node: "n3" })).toMatchObject([{ name: "a", containers: "waiting" }]);
    expect(await cluster.list("pod", { namespace: "many", labels: { is: "b" }, phase: "Pending" })).toMatchObject([
      { name: "b" },
    ]);
    expect(await cluster.list("pod", { namespace: "many", phase: "Running" })).toEqual([]);
    expect(await cluster.list("pod", { node: "n3,metadata.name=a" })).toEqual([]);
  });

  test("lists Longhorn's kinds as empty until it is installed, then finds them in any namespace", async () => {
    expect(await cluster.list("replica")).toEqual([]);
    expect(await cluster.list("shard")).toEqual([]);
    expect(await cluster.get("replicatedVolume", "pvc-1")).toBeUndefined();
    const apiVersion = "longhorn.io/v1beta2";
    await installLonghornKinds(plane.admin);
    await eventually(() =>
      create("Volume", { name: "pvc-1", namespace }, { apiVersion, status: { robustness: "faulted" } }),
    );
    for (const [name, volumeName, failedAt] of [
      ["r1", "pvc-1", ""],
      ["r2", "pvc-1", "then"],
      ["r3", "pvc-2", ""],
    ]) {
      const spec = { volumeName, nodeID: `on-${name}`, healthyAt: "once", failedAt };
      await eventually(() =>
        create("Replica", { name, namespace, labels: { longhornvolume: volumeName } }, { apiVersion, spec }),
      );
    }
    expect(await cluster.get("replicatedVolume", "pvc-1")).toEqual({ name: "pvc-1", faulted: true, migrating: false });
    expect(await cluster.get("replicatedVolume", "pvc-2")).toBeUndefined();
    expect(await cluster.list("replica", { volume: "pvc-1" })).toMatchObject([{ healthy: true }, { healthy: false }]);
    expect(await cluster.list("replica", { node: "on-r3" })).toEqual([
      { name: "r3", volume: "pvc-2", node: "on-r3", healthy: true },
    ]);
  });

  test("copies an object so that it can be applied again, without its secrets", async () => {
    const container = {
      ...containers[0],
      command: ["run", "hunter2"],
      args: ["hunter2"],
      env: [{ name: "A", value: "hunter2" }],
      livenessProbe: { httpGet: { port: 80, path: "/ok?k=hunter2", httpHeaders: [{ name: "X", value: "hunter2" }] } },
    };
    const annotations = {
      note: "kept",
      "db-password": "hunter2",
      url: "pg://u:hunter2@db",
      spec: '{"env":["hunter2"]}',
    };
    const pod = await podOn("n5", "copied", { annotations }, { containers: [container] });
    const csi = { driver: "d", volumeHandle: "h", volumeAttributes: { pool: "kept", accessKey: "hunter2" } };
    await create(
      "PersistentVolume",
      { name: "copied" },
      { spec: { ...size, csi, mountOptions: ["kept", "password=hunter2"] } },
    );
    const copies: Json[] = [
      await cluster.copy("pod", pod),
      await cluster.copy("volume", await read("volume", "copied")),
    ];
    for (const copy of copies) {
      expect(JSON.stringify(copy)).toContain("kept");
      expect(JSON.stringify(copy)).not.toMatch(/hunter2|managedFields|"status"/);
      await plane.admin.create({ ...copy, metadata: { ...copy.metadata, name: "restored" } });
    }
    expect(await cluster.copy("pod", { ...pod, uid: "another" })).toBeUndefined();
    const large = await podOn("n5", "large", { annotations: { text: "é ".repeat(40_000) } });
    expect(await cluster.copy("pod", large)).toMatchObject({
      metadata: { annotations: { "unmoor/omitted": expect.any(String) } },
      spec: { nodeName: "n5" },
    });
  });

  test("announces on Nodes and pods", async () => {
    for (const about of [
      { kind: "Node", name: "n" },
      { kind: "Pod", name: "p", namespace: "kube-system" },
    ] as const) {
      expect(await cluster.announce({ about, reason: "Told", message: "x".repeat(5_000), warning: true })).toEqual({
        result: "done",
      });
    }
    const events = await plane.admin.list("Event", { fieldSelector: "reason=Told" });
    expect(events).toMatchObject([
      { involvedObject: { name: "n" }, type: "Warning" },
      { involvedObject: { name: "p" } },
    ]);
  });

  test("says which right or credential is missing", async () => {
    const powerless = await withoutRights();
    await expect(powerless.list("node")).rejects.toThrow(/right to list nodes: apply the RBAC that `unmoor rbac`/);
    expect(await powerless.createNode(newNode("x"), NEVER)).toEqual({
      result: "refused",
      detail: expect.stringContaining("create nodes"),
    });
    await expect(direct({ token: "wrong" }).get("node", "x")).rejects.toThrow(/get nodes.*401.*unmoor rbac/);
  });

  test("does not take a wrong path for a missing object", async () => {
    const lost = direct({ servers: [`${plane.url}/api/v1/wrong`], token: plane.admin.token });
    await expect(lost.get("node", "x")).rejects.toMatchObject({ kind: "unavailable" });
  });
});

test("reads and writes past a hung server and a proxy whose server has died", async () => {
  const [hung, proxy] = [
    await hungServer(),
    await serve((_, response) => response.writeHead(502).end("<html>"), plane.tls),
  ];
  const past = clusterOn(
    nodeTransport({ kubeconfig: plane.unmoor.kubeconfig, servers: [hung.url, proxy.url] }, { env: {} }),
  );
  expect(await past.get("namespace", "default")).toMatchObject({ name: "default" });
  expect(await past.createNode(newNode("past"), NEVER)).toEqual({ result: "done" });
  expect([hung.sockets.length, proxy.requests.length]).toEqual([1, 1]);
});

test("a mirror comes to say what a list says, and lists only once", async () => {
  const paths: string[] = [];
  const inner = nodeTransport({ kubeconfig: plane.unmoor.kubeconfig }, { env: {} });
  const counted = Object.assign((request: Json) => paths.push(request.path) && inner(request), inner);
  const stop = new AbortController();
  const mirror = clusterOn(counted as never).openMirror(stop.signal);
  const unignored = (pod: Records["pod"]) => (pod.node === "mirrored" && !pod.ignored ? pod.name : undefined);
  const names = async () => (await mirror.recent("pod", unignored, expect.unreachable)).sort();

  for (const name of ["kept", "marked", "deleted"]) await podOn("mirrored", name);
  expect(await names()).toEqual(["deleted", "kept", "marked"]);
  await plane.admin.patch("Pod", `${namespace}/marked`, { metadata: { labels: { "unmoor/ignore": "true" } } });
  await cluster.remove("pod", await read("pod", "deleted", namespace), NEVER);
  await podOn("mirrored", "added");
  await eventually(async () => (await names()).join() === "added,kept");
  expect(paths).toHaveLength(1);
  stop.abort();
});

test("a crowd of reads is answered by a list where that is short and quick, and gets the same answers", async () => {
  const paths: string[] = [];
  const inner = nodeTransport({ kubeconfig: plane.unmoor.kubeconfig }, { env: {} });
  let hangs = false;
  const crowded = clusterOn((request) => {
    paths.push(request.path);
    return hangs && request.path.includes("?limit=") ? new Promise(() => {}) : inner(request);
  });
  const names = Array.from({ length: 80 }, (_, index) => `crowd-${index}`);
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const claim = (name: string, namespace: string) => create("PersistentVolumeClaim", { name, namespace }, { spec });
  const made = await Promise.all(names.map((name, index) => claim(name, index % 4 ? namespace : "kube-public")));
  const expected = made.map(({ metadata }) => (metadata.namespace === namespace ? metadata.uid : undefined));
  const uids = async (some: string[]) =>
    (await Promise.all(some.map((name) => crowded.get("claim", name, namespace)))).map((each) => each?.uid);
  const lists = () => paths.filter((path) => path.includes("?limit=")).length;

  // The five past the crowd's size ask for a list of forty, which is not all.
  expect([await uids(names.slice(0, 29)), lists(), paths.length]).toEqual([expected.slice(0, 29), 1, 30]);
  expect([await uids(names.slice(0, 29)), lists(), paths.length]).toEqual([expected.slice(0, 29), 1, 59]);
  expect([await uids(names), lists(), paths.length]).toEqual([expected, 2, 84]);

  hangs = true;
  expect([await uids(names), lists()]).toEqual([expected, 3]);
  expect([await uids(names), lists()]).toEqual([expected, 3]);
});
