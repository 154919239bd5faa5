// Machines that are provably dead: their pods must run again.
import { expect } from "vitest";
import { keyOf } from "../client.ts";
import type { ScenarioOptions } from "../scenario.ts";
import { consistently, eventually, useLab } from "../use-lab.ts";
import {
  cloudWrites,
  doneIn,
  enforcing,
  holdersOf,
  holdOn,
  incidentOn,
  nodeEvent,
  renewalOf,
  stateChange,
  UNMOUNT,
} from "./support.ts";

const test = useLab();

test("a terminated instance's records are cleared with no detach call, and the taint goes once the Node is NotReady", async ({
  lab,
}) => {
  const s = await lab.scenario();
  const server = await enforcing(s);
  s.node.terminate();
  expect((await server.post(stateChange(s.node))).status).toBe(202);

  await s.app.runningOn(s.spare);
  const recovered = await incidentOn(server, s.node, { state: "recovered", pods: [`${s.id}/app-0`] });
  expect(recovered.phases.map(({ name }) => name)).toEqual(["detect", "detach", "start"]);
  expect(recovered.steps.find(({ step }) => step.action === "delete").copies).toMatchObject([
    { kind: "Pod", metadata: { name: "app-0" } },
  ]);

  const closed = await incidentOn(server, s.node, { closedAtMs: expect.any(Number) });
  expect(doneIn(closed)).toEqual(UNMOUNT);
  expect(cloudWrites(lab, s)).toEqual([]);
  expect(await lab.marks(s.node)).toEqual([]);
});

test.for<[string, ScenarioOptions]>([
  ["a Hetzner server with two volumes", { cloud: "hetzner", volumes: 2 }],
  ["a k3s node, whose providerID holds no id", { cloud: "hetzner", providerId: "k3s" }],
  ["an instance under a Deployment on in-tree EBS", { kind: "Deployment", inTree: true }],
  ["an instance whose clock runs an hour ahead", { node: { clockSkewMs: 3_600_000 } }],
])("shut down with no event, %s is found by the Lease watch", async ([, options], { lab }) => {
  const s = await lab.scenario(options);
  const server = await enforcing(s, { sweepEvery: "1h" });
  s.node.powerOff();
  await s.app.runningOn(s.spare);
  const incident = await incidentOn(server, s.node, { state: "recovered", trigger: "its Lease is late" });
  // On Hetzner the driver detaches.
  expect(doneIn(incident)).toEqual(options.cloud === "hetzner" ? UNMOUNT : ["detach", ...UNMOUNT]);
});

test("a renewal that does not come is looked into before the Lease is late", async ({ lab }) => {
  const s = await lab.scenario({ watches: true });
  const server = await enforcing(s, { sweepEvery: "1h" });
  await eventually(() => s.proxy.requests.some(({ path }) => path.includes("/leases?watch=true")));
  for (const _ of [1, 2]) {
    const last = await renewalOf(lab, s.node);
    await eventually(async () => (await renewalOf(lab, s.node)) !== last);
  }
  s.node.powerOff();
  await s.app.runningOn(s.spare);
  const incident = await incidentOn(server, s.node, { state: "recovered" });
  expect([incident.trigger, doneIn(incident)]).toEqual(["its Lease is overdue", ["detach", ...UNMOUNT]]);
});

test("when the Node and the instance go before the unmount, a placeholder comes and goes", async ({ lab }) => {
  const s = await lab.scenario();
  const server = await enforcing(s);
  s.node.terminate();
  await s.node.deleteNode();
  await server.post(stateChange(s.node));
  await s.app.runningOn(s.spare);
  expect(doneIn(await incidentOn(server, s.node, { state: "recovered" })).sort()).toEqual([
    "delete pod",
    "placeholder",
  ]);
  expect(await s.node.get()).toBeUndefined();
  const created = s.proxy.requests.find(({ method, path }) => method === "POST" && path.startsWith("/api/v1/nodes"));
  expect(JSON.parse(created?.body)).toEqual({
    apiVersion: "v1",
    kind: "Node",
    metadata: { name: s.node.name, labels: { "unmoor/placeholder": "true" } },
    spec: { unschedulable: true },
    status: { volumesInUse: [] },
  });
});

test.for(["switched off", "refused"])(
  "with the placeholder %s, the attachments are deleted instead",
  async (how, { lab }) => {
    const s = await lab.scenario();
    if (how === "refused") s.proxy.refuse(/^POST \/api\/v1\/nodes/);
    const server = await enforcing(s, { placeholderNode: how === "refused" });
    s.node.terminate();
    await s.node.deleteNode();
    await s.app.runningOn(s.spare, 120_000);
    expect(doneIn(await incidentOn(server, s.node))).toEqual(["delete pod", "delete attachment"]);
  },
);

test("a Node that vanishes between the taint and the edit of volumesInUse is planned for again", async ({ lab }) => {
  const s = await lab.scenario();
  const server = await enforcing(s);
  s.proxy.before(/^PATCH .*\/nodes\/.*\/status/, () => s.node.deleteNode());
  s.node.terminate();
  await server.post(stateChange(s.node));
  await s.app.runningOn(s.spare);
  const done = doneIn(await incidentOn(server, s.node, { state: "recovered" }));
  // Once the pod is marked as failed, its StatefulSet may be the first to delete it.
  expect(done.filter((step) => step !== "delete pod")).toEqual(["keepOff", "placeholder"]);
});

test("an attachment that carries a detach error loses its finalizer once the cloud shows the disk free", async ({
  lab,
}) => {
  const s = await lab.scenario();
  s.breakDriver({ only: "detach", error: "could not detach" });
  s.node.purge();
  await s.node.deleteNode();
  await s.app.forceDeletePodsOn(s.node);
  await lab.admin.delete("VolumeAttachment", s.app.attachments()[0].metadata.name);
  await eventually(() => Boolean(s.app.attachments()[0].status.detachError));

  const server = await enforcing(s);
  await s.app.runningOn(s.spare);
  const incident = await incidentOn(server, s.node, { state: "recovered" });
  expect(doneIn(incident)).toContain("liftFinalizers attachment");
  expect(incident.evidence).toContain(`the same credentials see ${s.app.disks[0].id}, one of its disks`);
});

test.for(["its attachment", "its volume"])(
  "the id of a server that is off, with its Node deleted, is found from %s",
  async (source, { lab }) => {
    const s = await lab.scenario({ cloud: "hetzner", providerId: "k3s" });
    s.node.powerOff();
    await s.node.deleteNode();
    await eventually(async () => !(await lab.admin.get("CSINode", s.node.name)));
    if (source === "its volume") {
      await lab.admin.patch("VolumeAttachment", s.app.attachments()[0].metadata.name, {
        metadata: { annotations: null },
      });
    }
    const config = { policy: { driverGrace: "3s" } };
    const { code, json } = await s.unmoor(["release", `node/${s.node.name}`, "--json"], { config });
    expect([code, json.incident.plan.machine.id]).toEqual([0, s.node.id]);
    await s.app.runningOn(s.spare);
    // Without the attachment's id, the driver cannot do it.
    const detach = `POST /volumes/${s.app.disks[0].id}/actions/detach`;
    expect(cloudWrites(lab, s)).toEqual(source === "its volume" ? [detach] : []);
  },
);

test("a CSI controller that ran on the dead node is freed too, and the rest follows", async ({ lab }) => {
  const s = await lab.scenario({ csiController: true });
  const server = await enforcing(s);
  s.node.terminate();
  await server.post(stateChange(s.node));
  await s.app.runningOn(s.spare);
  expect(s.csiController?.podOn(s.spare)).toBeDefined();
  expect(doneIn(await incidentOn(server, s.node, { state: "recovered" }))).toEqual([...UNMOUNT, "delete pod"]);
});

test("a detach that is stuck on a stopped instance is forced after the grace, with advice", async ({ lab }) => {
  const s = await lab.scenario();
  const server = await enforcing(s, { driverGrace: "3s" });
  lab.world.stickDisk(s.app.disks[0].id, { detach: "untilForced" });
  s.node.powerOff();
  await server.post(stateChange(s.node, "stopped"));
  const incident = await incidentOn(server, s.node, { state: "recovered" });
  expect(doneIn(incident)).toEqual(["detach", "force detach", ...UNMOUNT]);
  expect(incident.steps[1].startedAtMs - incident.steps[0].startedAtMs).toBeGreaterThanOrEqual(3000);
  expect(incident.summary).toContain("check the filesystem");
});

test("with Hetzner's driver wedged, the finalizer goes first, and the detach waits out the driver's call", async ({
  lab,
}) => {
  const s = await lab.scenario({ cloud: "hetzner" });
  s.breakDriver({ only: "detach", wedged: true });
  s.node.powerOff();
  await s.node.patch({ spec: { unschedulable: true } });
  await s.app.forceDeletePodsOn(s.node);
  // With its old pod gone, nothing keeps Kubernetes from moving the volume, so the detach must wait.
  await eventually(() => s.app.pods()[0]?.spec.nodeName === s.spare.name);
  const server = await enforcing(s, { driverGrace: "2s" });
  const incident = await incidentOn(server, s.node, { state: "recovered" });
  expect(doneIn(incident)).toEqual(["keepOff", "forgetMounts", "liftFinalizers attachment", "detach"]);
  const [lift, detach] = ["liftFinalizers", "detach"].map((action) =>
    incident.steps.find(({ step }) => step.action === action),
  );
  expect(detach.startedAtMs - lift.finishedAtMs).toBeGreaterThanOrEqual(15_000);
});

test("a Hetzner detach that gets no answer and lands late is not repeated, and hits nobody", async ({ lab }) => {
  const s = await lab.scenario({ cloud: "hetzner" });
  const server = await enforcing(s, { driverGrace: "2s" });
  s.breakDriver({ only: "detach", wedged: true });
  s.hetzner.inject({ action: /detach/, kind: "drop", landsAfterMs: 8000 });
  s.node.powerOff();
  await server.post(nodeEvent(s.node));
  await holdOn(server, s.node, "detach-in-doubt", false);
  await s.app.runningOn(s.spare, 120_000);
  expect(cloudWrites(lab, s)).toHaveLength(1);
});

test("throttling, proxy pages and lost replies only slow a release down", async ({ lab }) => {
  const s = await lab.scenario({ volumes: 2 });
  const server = await enforcing(s);
  s.ec2.inject({ action: "DetachVolume", kind: "throttle", times: 3 });
  s.ec2.inject({ action: /^Describe/, kind: "html", times: 5 });
  s.proxy.cutOff(/^PATCH .*\/nodes\//, "loseReply", 1);
  s.proxy.refuse(/^(PATCH|DELETE) .*\/pods\//, 429, 4);
  s.node.powerOff();
  await server.post(stateChange(s.node, "stopped"));
  await s.app.runningOn(s.spare);
  await incidentOn(server, s.node, { state: "recovered" });
});

test("an ignored claim stays, and the node's other volumes go", async ({ lab }) => {
  const s = await lab.scenario();
  const kept = await s.addApp({ name: "kept", claimAnnotations: { "unmoor/ignore": "true" } });
  const keptPod = kept.podOn(s.node);
  const server = await enforcing(s);
  s.node.powerOff();
  await server.post(stateChange(s.node, "stopped"));
  await s.app.runningOn(s.spare);
  const incident = await incidentOn(server, s.node, { state: "recovered" });
  expect(doneIn(incident)).toEqual(["detach", ...UNMOUNT]);
  expect(holdersOf(kept.disks[0])).toEqual([s.node.id]);
  expect((await lab.admin.get("Pod", keyOf(keptPod))).metadata.deletionTimestamp).toBeUndefined();
});

test("without the API server, a person's release detaches, and the incident stays open until the records are right", async ({
  lab,
}) => {
  const s = await lab.scenario();
  const server = await enforcing(s);
  const restore = s.proxy.cutOff();
  s.node.powerOff();
  await server.post(stateChange(s.node, "stopped"));
  await consistently(() => cloudWrites(lab, s).length === 0, 4000);

  const response = await server.fetch("/v1/release", { json: { target: `instance/${s.node.id}` } });
  expect(response.status).toBe(202);
  await eventually(() => holdersOf(s.app.disks[0]).length === 0);
  await incidentOn(server, s.node, { state: "open", plan: { steps: [], holds: [{ code: "api-unreachable" }] } });

  restore();
  await s.app.runningOn(s.spare);
  await incidentOn(server, s.node, { state: "recovered" });
});

test("a machine that starts again midway loses the taint at once", async ({ lab }) => {
  const s = await lab.scenario({ node: { bootMs: 20_000 } });
  const server = await enforcing(s);
  s.proxy.refuse(/^(PATCH|DELETE) .*\/pods\//);
  s.node.powerOff();
  await server.post(stateChange(s.node, "stopped"));
  await holdOn(server, s.node, "step-refused");
  expect(await lab.marks(s.node)).toEqual(["unmoor/down"]);
  s.node.start();
  await eventually(async () => (await lab.marks(s.node)).length === 0);
  expect(s.node.machine.mounts.size).toBe(0);
});

test("a replacement that cannot be scheduled ends the incident as released, saying why", async ({ lab }) => {
  const s = await lab.scenario({ spares: 0 });
  const server = await enforcing(s);
  s.node.terminate();
  await server.post(stateChange(s.node));
  const { summary } = await incidentOn(server, s.node, { state: "released" });
  expect(summary).toMatch(/^The volumes are free\. .*app-0 is not Ready: .*nodes are available/);
});

test("a hint that was accepted survives the server's death", async ({ lab }) => {
  const s = await lab.scenario();
  const server = await enforcing(s, { sweepEvery: "1h" });
  const restore = s.proxy.cutOff(/^GET .*\/pods\/app-0/);
  s.node.terminate();
  const event = {
    ...nodeEvent(s.node),
    reason: "FailedAttachVolume",
    involvedObject: { kind: "Pod", namespace: s.id, name: "app-0" },
  };
  expect((await server.post(event)).status).toBe(202);
  await server.kill();
  restore();
  // The sweep at the start must not be what finds it.
  s.proxy.refuse(/^GET \/apis\/storage.k8s.io\/v1\/csinodes\?/);
  await server.restart();
  await s.app.runningOn(s.spare);
  expect((await incidentOn(server, s.node)).trigger).toContain("FailedAttachVolume");
});
