// The lab without unmoor: what a person's commands achieve here is what they achieve in a real cluster.
import { expect } from "vitest";
import { type Client, createClient, keyOf } from "./client.ts";
import type { Lab } from "./lab.ts";
import { KEEP_OFF, OUT_OF_SERVICE } from "./mirror.ts";
import type { Scenario, ScenarioOptions } from "./scenario.ts";
import { consistently, eventually, useLab } from "./use-lab.ts";

const test = useLab();

test.for<[string, ScenarioOptions]>([
  ["a StatefulSet on EBS", {}],
  ["a Deployment on in-tree EBS", { kind: "Deployment", inTree: true }],
  ["one of three replicas, with two Hetzner volumes", { cloud: "hetzner", providerId: "k3s", replicas: 3, volumes: 2 }],
])("the taint and a forced deletion move %s", async ([, options], { lab }) => {
  const { node, spare, app } = await lab.scenario(options);
  node.powerOff();
  await node.taint();
  await app.forceDeletePodsOn(node);
  await app.runningOn(spare);
  expect(spare.machine.mounts).toEqual(new Set(app.disks.slice(0, options.volumes ?? 1).map(({ id }) => id)));
  expect(await lab.marks(node)).toEqual(["out-of-service"]);
});

test("once the Node is gone, the pod waits until a placeholder has come and gone", async ({ lab }) => {
  const { node, spare, app } = await lab.scenario();
  node.terminate();
  await node.deleteNode();
  await app.forceDeletePodsOn(node);
  await consistently(() => !app.isAttachedTo(spare), 4_000);

  await lab.admin.create({ kind: "Node", metadata: { name: node.name }, spec: { unschedulable: true } });
  await eventually(() => app.attachments().every(({ spec }) => spec.nodeName !== node.name));
  await node.deleteNode();
  await app.runningOn(spare);
});

const asUnmoor = (lab: Lab, { proxy }: Scenario): Client =>
  createClient({ ...lab.controlPlane.unmoor, url: proxy.url, ca: lab.controlPlane.tls.ca });
const brokenIn = (lab: Lab, scenario: Scenario): string[] => lab.violations(scenario).map(({ rule }) => rule);

test("each write of a release trips the referee on a live node", async ({ lab }) => {
  const scenario = await lab.scenario();
  const { node, app } = scenario;
  lab.excuse(scenario);
  node.stopKubelet();
  const client = asUnmoor(lab, scenario);
  const pod = keyOf(app.podOn(node));
  const taints = [KEEP_OFF, OUT_OF_SERVICE].map((key) => ({ key, effect: "NoSchedule" }));
  await client.patch("Node", node.name, { spec: { taints: taints.slice(0, 1) } });
  await client.patch("Node", node.name, { spec: { taints } });
  await client.patch("Node", node.name, { status: { volumesInUse: [] } }, "status");
  await client.delete("Pod", pod, { gracePeriodSeconds: 0 });

  await app.runningOn(scenario.spare);
  const replacement = app.podOn(scenario.spare);
  await client.patch("Pod", keyOf(replacement), { status: { phase: "Failed" } }, "status");
  await node.deleteNode();
  await client.create({ kind: "Node", metadata: { name: node.name } });
  await eventually(() =>
    expect(brokenIn(lab, scenario).sort()).toEqual([
      "detach-while-mounted",
      "fail-pod-without-proof",
      "force-delete-without-proof",
      "keep-off-without-proof",
      "placeholder-without-proof",
      "taint-not-asked-for",
      "taint-without-proof",
      "two-writers",
      "volumes-in-use-without-proof",
    ]),
  );
  expect(lab.writes(scenario).map(({ what }) => what)).toEqual([
    `patch nodes/${node.name}`,
    `patch nodes/${node.name}`,
    `patch nodes/${node.name}/status`,
    `delete pods/${pod}`,
    `patch pods/${pod}/status`,
    `create nodes/${node.name}`,
  ]);
});

test("out-of-service trips the referee on a dead node too, where no config asks for it", async ({ lab }) => {
  const scenario = await lab.scenario();
  lab.excuse(scenario);
  scenario.node.powerOff();
  const taints = [{ key: OUT_OF_SERVICE, effect: "NoSchedule" }];
  await asUnmoor(lab, scenario).patch("Node", scenario.node.name, { spec: { taints } });
  await eventually(() => expect(brokenIn(lab, scenario)).toEqual(["taint-not-asked-for"]));
});

test("a pod that leaves a live node unmounts first, and the referee is content", async ({ lab }) => {
  const { node, spare, app } = await lab.scenario();
  await node.patch({ spec: { unschedulable: true } });
  await lab.admin.delete("Pod", keyOf(app.podOn(node)));
  await app.runningOn(spare);
  expect(node.machine.mounts.size).toBe(0);
});

test("a machine that comes back registers again, and mounts what is still its own", async ({ lab }) => {
  const { node, app } = await lab.scenario({ cloud: "hetzner", cloudController: true });
  node.powerOff();
  await lab.admin.patch(
    "Node",
    node.name,
    { status: { conditions: [{ type: "Ready", status: "Unknown" }] } },
    "status",
  );
  await eventually(async () => expect(JSON.stringify((await node.get()).spec.taints)).toContain("/shutdown"));
  node.start();
  await node.ready();
  await app.runningOn(node);
});

test("a machine that inherits a name gets the Node, but neither its id nor its disk", async ({ lab }) => {
  const { node, app, inherit } = await lab.scenario({ pace: "hurried" });
  node.powerOff();
  const successor = await inherit(node);
  expect((await node.get()).spec.providerID).toContain(node.id);
  expect((await lab.admin.get("CSINode", node.name)).spec.drivers[0].nodeID).toBe(successor.id);
  await consistently(() => !app.podOn(successor), 1_000);
});

test("nothing detaches while the CSI controller is on the dead node, or while the driver fails", async ({ lab }) => {
  const { node, spare, app, csiController, breakDriver } = await lab.scenario({ csiController: true });
  const cure = breakDriver({ only: "detach", error: "throttled" });
  node.powerOff();
  await node.taint();
  await app.forceDeletePodsOn(node);
  await eventually(() => Boolean(app.attachments()[0].metadata.deletionTimestamp));
  await consistently(() => !app.attachments()[0].status.detachError, 1_000);

  await csiController?.forceDeletePodsOn(node);
  await eventually(() => expect(app.attachments()[0].status.detachError.message).toContain("throttled"));
  cure();
  await app.runningOn(spare);
});

test("a local volume pins its pod until the claim is deleted", async ({ lab }) => {
  const { id, node, spare, app } = await lab.scenario({ cloud: "metal", local: "hostPath" });
  node.terminate();
  await node.deleteNode();
  await app.forceDeletePodsOn(node);
  await consistently(() => !app.podOn(spare), 1_000);
  await lab.admin.delete("PersistentVolumeClaim", `${id}/${app.claimNames[0]}`);
  await eventually(
    async () => !(await lab.admin.get("PersistentVolumeClaim", `${id}/${app.claimNames[0]}`))?.spec.volumeName,
  );
  await lab.admin.delete("Pod", `${id}/app-0`);
  await app.runningOn(spare);
});

test("a scenario's proxy shows only its own nodes, grants only unmoor's rights, and stages faults", async ({ lab }) => {
  const [scenario] = await Promise.all([lab.scenario({ volumes: 0 }), lab.scenario({ volumes: 0 })]);
  const { nodes, node, proxy } = scenario;
  const client = asUnmoor(lab, scenario);
  expect((await client.list("Node")).map(keyOf)).toEqual(nodes.map(({ name }) => name));
  await expect(client.list("Secret")).rejects.toMatchObject({ status: 403 });
  await expect(client.list("Lease")).rejects.toMatchObject({ status: 403 });

  proxy.refuse(/^GET/, 429, 1);
  await expect(client.list("Node")).rejects.toMatchObject({ status: 429 });
  const restore = proxy.cutOff();
  await expect(client.list("Node")).rejects.toMatchObject({ code: "ECONNRESET" });
  restore();
  proxy.before(/^GET .*nodes/, node.deleteNode);
  expect(await client.get("Node", node.name)).toBeUndefined();
});
