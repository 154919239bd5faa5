// Faults that take time and several reconciles to show, each as the shortest story that does.
import { expect, test, vi } from "vitest";
import { WHOLE_CLUSTER } from "../../src/model/hint.ts";
import type { Node } from "./model/api.ts";
import { CEPH } from "./model/attacher.ts";
import { addHost } from "./model/host.ts";
import { addApp } from "./model/workloads.ts";
import { LISTED } from "./plots.ts";
import { describeMachine } from "./ports/cloud.ts";
import { expectSettled, FENCING, holdsAfter, sent, untilSent } from "./scripts.ts";
import { createStage, type Stage, type StageOptions } from "./stage.ts";

const NOTICES = { drainOnNotice: true, terminationHooks: ["drain", "first", "second"] };
const TAINTING = {
  apps: [{ name: "db", on: ["n0"], storage: "ceph" }],
  policy: { taintFor: [CEPH] },
} satisfies StageOptions;

/** The process dies once it has stored its power-off, and before it has sent it. */
async function crashBeforePowerOff(stage: Stage): Promise<void> {
  const [process] = stage.living();
  process.beforeWrite = (verb) => verb === "powerOff" && process.crash();
  await stage.advance(300_000, () => !process.alive);
}

test.for([false, true])("one stale read does not leave a fenced machine off (Node deleted: %s)", async (deleted) => {
  const stage = await createStage({ policy: FENCING, durationsMs: { detach: 8_000 } });
  const host = stage.host("n0");
  const running = describeMachine(stage.model, host);
  stage.hang("n0");
  await untilSent(stage, "detach");
  if (deleted) stage.deleteNode("n0");
  stage.links.cloud.past = { machines: new Map([[host.id, running]]), disks: new Map() };
  await stage.advance(4_000);
  stage.links.cloud.past = undefined;
  await expectSettled(stage);
  expect(host.machine.power).toBe("running");
});

test("the hold after a mass silence counts from its end, not from the last watch that saw it", async () => {
  for (let seed = 0; seed < 4; seed++) {
    const stage = await createStage({ seed, policy: { ...FENCING, watchEveryMs: 15_000 } });
    stage.hang("n0");
    stage.mute("n1");
    await stage.advance(60_000);
    const { renewals } = stage.host("n1");
    const before = renewals.length;
    stage.mute("n1", false);
    await untilSent(stage, "powerOff");
    expect(stage.now() - (renewals[before] ?? 0)).toBeGreaterThanOrEqual(FENCING.silentForMs);
    await expectSettled(stage);
  }
});

test.for(["disk", "longhorn"] as const)(
  "credentials that are put right between two reads prove no death (%s)",
  async (storage) => {
    const stage = await createStage({
      apps: [{ name: "db", on: ["n0"], storage, replicasOn: ["n0", "n1"] }],
      policy: { fence: "off" },
    });
    const { machine, id } = stage.host("n0");
    stage.hang("n0");
    // With its disk still held, the cloud would contradict itself.
    if (storage === "disk") stage.model.world.detach([...machine.mounts][0] ?? "", id);
    await stage.advance(30_000);
    for (let rightAfterMs = 0; rightAfterMs < 300; rightAfterMs += 50) {
      stage.links.cloud.credentials = "foreign";
      await stage.hint("node/n0");
      await stage.advance(rightAfterMs);
      stage.links.cloud.credentials = "right";
      await stage.advance(2_000);
    }
    expect(sent(stage, "")).toEqual([]);
  },
);

test("a hook is still completed after the wrong credentials have said that there is none", async () => {
  const stage = await createStage({ policy: NOTICES });
  const { id } = stage.host("n1");
  const { cloud } = stage.links;
  await announceTermination(stage, id);
  await untilSent(stage, "patchNode");
  cloud.credentials = "foreign";
  await stage.advance(30_000);
  cloud.credentials = "right";
  await stage.advance(30_000);
  expect(cloud.hooks).toEqual(new Set());
});

test("nor is its answer wasted while failed reads hide the wrong credentials", async () => {
  const stage = await createStage({ policy: NOTICES });
  const { id } = stage.host("n1");
  const { cloud } = stage.links;
  await announceTermination(stage, id);
  await untilSent(stage, "patchNode");
  Object.assign(cloud, { credentials: "foreign", throttled: 0.5 });
  await stage.advance(600_000);
  Object.assign(cloud, { credentials: "right", throttled: 0 });
  await stage.advance(60_000);
  expect(cloud.hooks).toEqual(new Set());
});

test("a power-off that a crash kept from being sent faces the guards again", async () => {
  const stage = await createStage({ policy: FENCING });
  stage.hang("n0");
  await crashBeforePowerOff(stage);
  stage.mute("n1");
  await stage.advance(180_000);
  expect(sent(stage, "powerOff")).toEqual([]);
  stage.mute("n1", false);
  await untilSent(stage, "powerOff");
  await expectSettled(stage);
  expect(stage.runningOn("db")).not.toContain("n0");
});

test("a pod that a finalizer keeps on a deleted Node is failed, and lets go of its volume", async () => {
  const finalizers = ["example.com/membership"];
  const stage = await createStage({
    apps: [{ name: "db", on: ["n0"], finalizers }],
    policy: { podFinalizers: finalizers },
  });
  stage.terminate("n0");
  stage.deleteNode("n0");
  await stage.advance(38_000);
  expect(stage.model.api.podsOn("n0")).toMatchObject([{ phase: "Failed", finalizers }]);
  expect([stage.model.api.attachmentsOn("n0"), sent(stage, "remove attachment")]).toEqual([[], []]);
  await expectSettled(stage);
  expect(stage.runningOn("db")).toHaveLength(1);
});

/** A stage on which the first reconcile that plans this action is held up before it acts, as by a slow store. */
async function stalling(action: string, forMs: number, meanwhile: (stage: Stage) => void): Promise<Stage> {
  let stalled = false;
  const stage: Stage = await createStage({
    policy: { fence: "auto" },
    async listener({ plan }) {
      if (stalled || !plan.steps.some((step) => step.action === action)) return;
      stalled = true;
      meanwhile(stage);
      await new Promise<void>((resolve) => stage.model.time.wake(forMs, resolve));
    },
  });
  return stage;
}

test("a reconcile that was held up does not fence on what the guards said before", async () => {
  const stage = await stalling("powerOff", 28_000, ({ mute }) => mute("n1"));
  stage.hang("n0");
  await stage.advance(180_000);
  expect(stage.seen).toContain("hold: mass-silence");
  expect(sent(stage, "powerOff")).toEqual([]);
});

test("a reconcile that was held up leaves alone the pods of a machine that has inherited the name meanwhile", async () => {
  const stage = await stalling("delete", 20_000, ({ inherit }) => inherit("n0"));
  stage.powerOff("n0");
  // With the taint there already, no write with a resourceVersion stands before the deletion.
  stage.taint("n0", undefined, "NoSchedule");
  await stage.advance(90_000);
  expect(stage.seen).toContain("hold: ids-disagree");
  expect(sent(stage, "remove pod")).toEqual([]);
});

test("a control-plane machine whose Node has been deleted still waits for the other to be back", async () => {
  const nodes = ["n0", "n1", "n2"].map((name) => ({ name, controlPlane: true }));
  const stage = await createStage({ nodes, apps: [{ name: "db", on: ["n0", "n1"] }], durationsMs: { stop: 100_000 } });
  stage.hang("n0");
  stage.hang("n1");
  await stage.advance(70_000);
  await stage.answer(stage.api().release({ target: "node/n0", by: "ops", fence: true }));
  await untilSent(stage, "powerOff");
  stage.deleteNode("n1");
  await stage.advance(5_000);
  const { plan } = await stage.answer(stage.api().release({ target: "node/n1", by: "ops", fence: true }));
  expect(plan.holds.map(({ code }) => code)).toEqual(["one-control-plane"]);
});

test("a power-off that was never sent does not run out of time", async () => {
  const stage = await createStage({ policy: { ...FENCING, fenceTimeoutMs: 90_000 } });
  stage.hang("n0");
  await crashBeforePowerOff(stage);
  stage.cordon("n0");
  await untilSent(stage, "powerOff");
  await expectSettled(stage);
  expect(stage.seen).not.toContain("hold: could-not-fence");
  expect(stage.runningOn("db")).toHaveLength(1);
});

test("a drain leaves a pod whose local claim is ignored", async () => {
  const stage = await createStage({ apps: [{ name: "db", on: ["n0"], storage: "local", ignored: "claim" }] });
  await stage.answer(stage.api().drain({ target: "node/n0", by: "ops", timeoutMs: 30_000 }));
  await stage.advance(40_000);
  expect(stage.seen).toContain("hold: draining");
  expect(sent(stage, "evict")).toEqual([]);
});

test("a second hook of the same machine is completed too", async () => {
  const stage = await createStage({ policy: NOTICES });
  const { id } = stage.host("n1");
  stage.ledger.notices.add(id);
  for (const name of ["first", "second"]) {
    stage.links.cloud.hooks.add(id);
    await stage.hint(`instance/${id}`, { notice: { kind: "termination", trusted: true, hook: { name } } });
    await stage.advance(10_000);
    expect(stage.links.cloud.hooks, name).toEqual(new Set());
  }
});

test("a second order does not make unmoor forget the stop that is under way", async () => {
  const stage = await createStage({ policy: FENCING, durationsMs: { stop: 20_000 } });
  stage.hang("n0");
  await untilSent(stage, "powerOff");
  await stage.advance(5_000);
  const { plan } = await stage.answer(stage.api().release({ target: "node/n0", by: "ops", fence: true }));
  expect(plan.holds.map(({ code }) => code)).toEqual(["powering-off"]);
  await expectSettled(stage);
  expect(stage.seen).not.toContain("end: abandoned");
});

test("a person is told of a finalizer that waits for a driver which never detaches", async () => {
  const finalizers = ["example.com/membership"];
  const stage = await createStage({
    apps: [{ name: "db", on: ["n0"], finalizers }],
    policy: { podFinalizers: finalizers, finalizerGraceMs: 20_000 },
  });
  const { api, driver } = stage.model;
  driver.wedged = true;
  for (const pod of api.podsOn("n0")) api.remove("pod", pod);
  expect(await holdsAfter(stage, 180_000)).toMatchObject([{ code: "finalizer-grace", needsPerson: false }]);
  expect(await holdsAfter(stage, 300_000)).toMatchObject([{ code: "pod-finalizer", needsPerson: true }]);
  expect(sent(stage, "")).toEqual([]);
  driver.wedged = false;
  stage.model.recheck(1);
  await expectSettled(stage);
});

test("but the driver is not blamed while another pod is still shutting down on the volume", async () => {
  const finalizers = ["example.com/membership"];
  const stage = await createStage({
    apps: [{ name: "db", on: ["n0"], kind: "Pod", finalizers }],
    policy: { podFinalizers: finalizers },
  });
  const { api } = stage.model;
  const slow = api.create("pod", { ...api.podsOn("n0")[0], name: "slow", finalizers: [] });
  await stage.advance(5_000);
  Object.assign(stage.host("n0").containers.get(slow.uid) ?? {}, { stopsAtMs: stage.now() + 900_000 });
  for (const pod of api.podsOn("n0")) api.remove("pod", pod);
  expect(await holdsAfter(stage, 600_000)).toMatchObject([{ code: "finalizer-grace", needsPerson: false }]);
});

test("a person is told of a finalizer that waits for a volume which the next pod on the node keeps", async () => {
  const finalizers = ["example.com/membership"];
  const stage = await createStage({
    nodes: ["n0"],
    apps: [{ name: "db", on: ["n0"], kind: "Deployment", finalizers }],
    policy: { podFinalizers: finalizers, finalizerGraceMs: 20_000 },
  });
  const { model } = stage;
  for (const pod of model.api.podsOn("n0")) model.api.remove("pod", pod);
  expect(await holdsAfter(stage, 120_000)).toMatchObject([{ code: "pod-finalizer", needsPerson: true }]);
});

test("a discard that has begun is finished after the cloud has been unreadable", async () => {
  const stage = await createStage({
    apps: [{ name: "db", on: ["n0", "n1", "n2"], storage: "local", replicated: "claim" }],
    policy: { discardLocalAfterMs: 30_000 },
  });
  stage.terminate("n0");
  await untilSent(stage, "remove claim");
  stage.links.cloud.credentials = "revoked";
  await stage.advance(60_000);
  stage.links.cloud.credentials = "right";
  await expectSettled(stage);
  expect(stage.runningOn("db")).toHaveLength(3);
});

test("a member that is scheduled back onto the dead node is not started afresh again until the Node is gone", async () => {
  const stage = await createStage({
    apps: [{ name: "db", on: ["n0", "n1", "n2"], storage: "local", replicated: "storageClass", tolerant: true }],
    policy: { discardLocalAfterMs: 30_000 },
  });
  stage.terminate("n0");
  await stage.advance(600_000);
  expect(stage.seen).toContain("hold: pod-returns");
  expect(sent(stage, "remove claim")).toHaveLength(1);
  const { api } = stage.model;
  api.remove("node", api.node.get("n0"));
  await stage.advance(60_000);
  await expectSettled(stage);
  expect(stage.runningOn("db")).toHaveLength(3);
});

test("a pod with ephemeral volumes that tolerates every taint is not chased for ever", async () => {
  const stage = await createStage({
    nodes: ["n0", "n1"],
    apps: [{ name: "web", kind: "Deployment", on: ["n0"], storage: "ephemeral", tolerant: true }],
  });
  stage.cordon("n1");
  stage.terminate("n0");
  await stage.advance(200_000);
  expect(stage.seen).toContain("hold: pod-returns");
  expect(sent(stage, "remove pod").length).toBeLessThan(10);
});

test.for([{ storage: "ephemeral" }, { role: "attacher", volumes: 0 }])(
  "nor does such a pod keep a volume waiting for a taint that must not be set over it (%o)",
  async (app) => {
    const stage = await createStage({
      nodes: ["n0", "n1"],
      apps: [
        { name: "web", kind: "Deployment", on: ["n0"], tolerant: true, ...app },
        { name: "db", on: ["n0"], storage: "ceph" },
      ],
      policy: { taintFor: ["rbd.csi.ceph.com"] },
    });
    const { api } = stage.model;
    // The pod is always back before the taint lands.
    stage.ledger.onWrite = ({ verb, change }) => {
      if (verb === "patchNode" && change.annotations?.["unmoor/taint"]) api.update("node", api.node.get("n0"), {});
    };
    stage.cordon("n1");
    stage.terminate("n0");
    await stage.advance(200_000);
    expect(stage.seen).toContain("hold: pod-returns");
    expect(api.node.get("n0").volumesInUse.filter((key) => key.includes("ceph"))).toEqual([]);
  },
);

test("a power-off that is tried again leaves its mark", async () => {
  const stage = await stalling("powerOff", 12_000, () => {});
  stage.model.world.durationsMs.stop = 20_000;
  stage.hang("n0");
  await untilSent(stage, "powerOff");
  await stage.advance(5_000);
  expect(stage.model.api.node.get("n0")?.annotations).toEqual({
    "unmoor/fenced": expect.stringContaining(stage.host("n0").id),
  });
  await expectSettled(stage);
});

test("a disk that a late attach puts back on the dead machine is freed again", async () => {
  // The local volume keeps the incident open.
  const apps = [
    { name: "db", on: ["n0"] },
    { name: "cache", on: ["n0"], storage: "local" as const },
  ];
  const stage = await createStage({ nodes: ["n0"], apps });
  const { id, machine } = stage.host("n0");
  const [diskId = ""] = machine.mounts;
  stage.powerOff("n0");
  await untilSent(stage, "remove pod");
  await stage.advance(10_000);
  stage.model.world.attach(diskId, id, { by: "driver" });
  await expectSettled(stage);
  expect(sent(stage, "detach")).toHaveLength(2);
});

test("a machine that the credentials never saw is not taken for gone when it falls silent", async () => {
  const apps = [{ name: "db", on: ["n0"], storage: "longhorn" as const, replicasOn: ["n0", "n1"] }];
  const stage = await createStage({ apps });
  stage.links.cloud.fixed = { [stage.host("n0").id]: { power: "missing" } };
  await stage.advance(180_000);
  stage.mute("n0");
  await stage.advance(180_000);
  expect(stage.seen).toContain("hold: out-of-sight");
  expect(sent(stage, "")).toEqual([]);
});

test.for([
  [20_000, 3],
  [0, 2],
])(
  "a machine that the cloud stops listing %i ms after its termination leaves %i members",
  async ([afterMs, members]) => {
    const stage = await createStage({
      apps: [{ name: "db", on: ["n0", "n1", "n2"], storage: "local", replicated: "claim" }],
    });
    stage.terminate("n0");
    await stage.advance(afterMs);
    stage.links.cloud.fixed = { [stage.host("n0").id]: { power: "unknown", unlisted: true } };
    await stage.advance(600_000);
    expect(stage.runningOn("db")).toHaveLength(members);
  },
);

test("a stop that would erase a CSI driver's node-local volume is refused", async () => {
  const apps = [
    { name: "db", on: ["n0"] },
    { name: "cache", on: ["n0"], storage: "lvm" as const },
  ];
  const stage = await createStage({ nodes: [{ name: "n0", owner: "group" }, "n1", "n2"], apps, policy: FENCING });
  stage.hang("n0");
  await stage.advance(180_000);
  expect(stage.seen).toContain("hold: fence-destroys-data");
  expect(sent(stage, "powerOff")).toEqual([]);
});

/** Two workloads that have each lost two members of three, so that each discard needs a person. */
async function mostlyLost(): Promise<Stage> {
  const local = { on: ["n0", "n1", "n2"], storage: "local", replicated: "claim" } as const;
  const apps = ["cache", "db"].map((name) => ({ name, ...local }));
  const stage = await createStage({ apps, policy: { discardLocalAfterMs: 30_000 } });
  stage.terminate("n0");
  stage.terminate("n1");
  await stage.advance(180_000);
  return stage;
}

test("a discard that names a pod leaves the other claims of its machine", async () => {
  const stage = await mostlyLost();
  await stage.answer(stage.api().release({ target: "pod/db/db-0", by: "ops", discard: true }));
  await stage.advance(60_000);
  expect(sent(stage, "remove claim data-db-0")).toHaveLength(1);
  expect(sent(stage, "remove claim data-cache")).toEqual([]);
});

test("an approval that is repeated does not answer the incident's next question", async () => {
  const stage = await mostlyLost();
  const { id } = (await stage.unclosed()).find(({ subject }) => subject === "node/n0");
  const approve = (question?: number) => stage.answer(stage.api().decide({ id, approved: true, by: "ops", question }));
  await approve();
  await stage.advance(20_000);
  await expect(approve()).rejects.toThrow(`unmoor approve ${id} --question 2`);
  expect(sent(stage, "remove claim data-db")).toEqual([]);
  await approve(2);
  await stage.advance(20_000);
  expect(sent(stage, "remove claim data-db-0")).toHaveLength(1);
});

test.for(["paused", "ignored"])("a hook is left to its own timeout where unmoor is %s", async (why) => {
  const nodes = ["n0", { name: "n1", ignored: why === "ignored" }];
  const stage = await createStage({ nodes, policy: NOTICES });
  if (why === "paused") await stage.answer(stage.api().pause({ by: "ops" }));
  const { id } = stage.host("n1");
  stage.links.cloud.hooks.add(id);
  await stage.hint(`instance/${id}`, { notice: { kind: "termination", trusted: true, hook: { name: "drain" } } });
  await stage.advance(120_000);
  expect(sent(stage, "")).toEqual([]);
});

function leakLeases(stage: Stage, count: number): void {
  for (let n = 0; n < count; n++) stage.model.api.put("lease", { name: `old${n}`, stamp: "old", renewedAtMs: 0 });
}

test("Leases that have outlived their Nodes make no mass silence", async () => {
  const stage = await createStage({ policy: FENCING });
  leakLeases(stage, 3);
  stage.hang("n0");
  await stage.advance(90_000);
  expect(sent(stage, "powerOff")).toHaveLength(1);
});

test("and do not keep a node that has joined since the last sweep from being found by its instance", async () => {
  const stage = await createStage({ policy: { drainOnNotice: true, sweepEveryMs: 3_600_000 } });
  leakLeases(stage, 60);
  const { id } = addHost(stage.model, { name: "new" });
  await stage.advance(20_000);
  await stage.hint(`instance/${id}`, { notice: { kind: "termination", trusted: true } });
  await stage.advance(5_000);
  expect(sent(stage, "").join()).toContain("new");
});

const MEMBERS = { name: "db", on: ["n0", "n1", "n2"], storage: "local", replicated: "claim" } as const;

test.for([false, true])("a member's other claim is heeded after its Node has gone (ignored: %s)", async (ignored) => {
  const stage = await createStage({ cloudController: true, apps: [{ ...MEMBERS, volumes: 2 }] });
  const { api } = stage.model;
  const claim = api.claim.get("db/data1-db-0");
  api.update("volume", api.volume.get(claim.volume), {
    local: false,
    pinnedTo: undefined,
    affinity: undefined,
    home: undefined,
    shared: true,
  });
  api.update("claim", claim, { ignored });
  await stage.advance(70_000);
  stage.terminate("n0");
  await stage.advance(600_000);
  expect(sent(stage, "remove").length === 0).toBe(ignored);
});

test.for([false, true])("a pod that waits for a lost claim is heeded at once (ignored: %s)", async (ignored) => {
  const stage = await createStage({ apps: [MEMBERS, { name: "rescue", namespace: "db", kind: "Pod", on: [] }] });
  const { api } = stage.model;
  stage.terminate("n0");
  // Until the Node is NotReady, the pod would be scheduled onto it.
  await stage.advance(100_000);
  const waiting = { node: undefined, phase: "Pending", containers: "waiting", owner: undefined, labels: {} };
  api.create("pod", { ...api.pod.get("db/db-0"), ...waiting, name: "rescue", app: "rescue", ignored });
  await stage.advance(230_000);
  expect(sent(stage, "remove").length === 0).toBe(ignored);
});

type Interruption = Readonly<{ begin(stage: Stage): void; end(stage: Stage): void }>;

/** Each is over before the Lease is late, and leaves a machine whose kubelet takes minutes to come up. */
const INTERRUPTIONS: Record<string, Interruption> = {
  "a power-off": { begin: ({ powerOff }) => powerOff("n0"), end: ({ start }) => start("n0") },
  "a reboot": { begin: ({ model, host }) => model.world.reboot(host("n0").id), end: () => {} },
};

const slowToBoot = (options: StageOptions = {}): Promise<Stage> =>
  createStage({
    cloud: "hetzner",
    nodes: [{ name: "n0", bootMs: 200_000 }, "n1", "n2"],
    policy: { ...FENCING, release: ["gone"], watchEveryMs: 1_000 },
    durationsMs: { reboot: 6_000, detach: 20_000 },
    ...options,
  });

function untilRenewed(stage: Stage): Promise<void> {
  const { renewals } = stage.host("n0");
  const count = renewals.length;
  return stage.advance(20_000, () => renewals.length > count);
}

async function restarted(stage: Stage) {
  await stage.advance(10_000, () => stage.host("n0").machine.power === "running");
  return { stage, startedAtMs: stage.now() };
}

async function interrupted(name: string, options: StageOptions = {}, unseen = false) {
  const stage = await slowToBoot(options);
  await untilRenewed(stage);
  // A watch sees that last renewal.
  await stage.advance(2_000);
  INTERRUPTIONS[name].begin(stage);
  if (!unseen) await stage.hint("node/n0");
  await stage.advance(6_000);
  INTERRUPTIONS[name].end(stage);
  return restarted(stage);
}

async function expectFullWatch({ stage, startedAtMs }: Awaited<ReturnType<typeof restarted>>): Promise<void> {
  await untilSent(stage, "powerOff");
  expect(sent(stage, "powerOff"), stage.timeline().join("\n")).toHaveLength(1);
  expect(stage.now() - startedAtMs, stage.timeline().join("\n")).toBeGreaterThanOrEqual(stage.policy.silentForMs);
  await expectSettled(stage);
}

test.for(Object.keys(INTERRUPTIONS))("%s that is over before the Lease is late restarts the count", async (name) => {
  await expectFullWatch(await interrupted(name));
});

test.for(Object.keys(INTERRUPTIONS))("%s restarts it on a node that had no workload at the time", async (name) => {
  const story = await interrupted(name, { apps: [] });
  const { stage } = story;
  addApp(stage.model, { name: "db", namespace: "db", kind: "StatefulSet", storage: "disk", volumes: 1, on: ["n0"] });
  await expectFullWatch(story);
});

test("so does a start that no reconcile saw, where the cloud dates it", async () => {
  await expectFullWatch(await interrupted("a power-off", { cloud: "aws" }, true));
});

test("and a soft reboot in which the kubelet reports after the last reconcile that saw it", async () => {
  for (let shutdownMs = 20_000; shutdownMs <= 70_000; shutdownMs += 10_000) {
    const stage = await slowToBoot({ cloud: "openstack", durationsMs: { reboot: 5_000 } });
    showChanging(stage, "REBOOT");
    await stage.hint("node/n0");
    await stage.advance(shutdownMs);
    await untilRenewed(stage);
    stage.model.world.reboot(stage.host("n0").id);
    stage.links.cloud.fixed = undefined;
    await expectFullWatch(await restarted(stage));
  }
});

test("and a reboot that only a sweep sees", async () => {
  const stage = await slowToBoot({ policy: { fence: "auto" }, durationsMs: { reboot: 4_000 } });
  await untilRenewed(stage);
  stage.mute("n0");
  await stage.advance(52_000);
  stage.model.world.reboot(stage.host("n0").id);
  await stage.hint(WHOLE_CLUSTER);
  await expectFullWatch(await restarted(stage));
});

test("an order to fence a machine that has only just come back is refused, not kept", async () => {
  const { stage } = await interrupted("a reboot", { policy: { fence: "approve" } });
  const { status } = await stage.answer(stage.api().release({ target: "node/n0", by: "ops", fence: true }));
  await stage.advance(120_000);
  expect([status, sent(stage, "powerOff")]).toEqual(["refused", []]);
});

test.for(Object.keys(INTERRUPTIONS))("a heartbeat from before %s is no recovery", async (name) => {
  const { stage } = await interrupted(name);
  await stage.advance(15_000);
  expect(stage.seen).not.toContain("end: recovered");
});

test("the note of a reboot goes with the node", async () => {
  const { stage } = await interrupted("a reboot", { apps: [], cloudController: true });
  await stage.advance(1_000);
  expect(await stage.cases()).toEqual(["node/n0"]);
  stage.deleteNode("n0");
  await stage.advance(180_000);
  expect(await stage.cases()).toEqual([]);
});

function showChanging(stage: Stage, detail: string): void {
  const host = stage.host("n0");
  stage.links.cloud.fixed = { [host.id]: { ...describeMachine(stage.model, host), power: "changing", detail } };
}

test("and with a change that the kubelet has reported through", async () => {
  const stage = await createStage({ cloud: "hetzner", apps: [] });
  showChanging(stage, "migrating");
  await stage.advance(130_000);
  expect(await stage.cases()).toEqual(["node/n0"]);
  stage.links.cloud.fixed = undefined;
  await stage.advance(130_000);
  expect(await stage.cases()).toEqual([]);
});

test.for([6_000, 25_000])("an order given during a reboot of %i ms does not fence the new boot", async (reboot) => {
  const stage = await slowToBoot({ policy: { fence: "approve" }, durationsMs: { reboot } });
  stage.model.world.reboot(stage.host("n0").id);
  await stage.advance(2_000);
  await stage.answer(stage.api().release({ target: "node/n0", by: "ops", fence: true }));
  await stage.advance(120_000);
  expect(sent(stage, "powerOff")).toEqual([]);
  expect(stage.seen).toContain("hold: needs-approval");
});

test("nor does one that was still waiting for NotReady, but the next one does", async () => {
  const stage = await slowToBoot({ policy: { fence: "approve" } });
  const order = () => stage.answer(stage.api().release({ target: "node/n0", by: "ops", fence: true }));
  await untilRenewed(stage);
  stage.mute("n0");
  await stage.advance(20_000);
  expect((await order()).status).toBe("accepted");
  stage.model.world.reboot(stage.host("n0").id);
  await stage.hint("node/n0");
  await stage.advance(120_000);
  expect(sent(stage, "powerOff")).toEqual([]);
  await order();
  await stage.advance(5_000);
  expect(sent(stage, "powerOff")).toHaveLength(1);
});

test("a stop that falls back to running is not forced on a kubelet that reports again", async () => {
  const stage = await createStage({ cloud: "aws", policy: FENCING });
  stage.model.world.stop = () => {};
  stage.mute("n0");
  await untilSent(stage, "powerOff");
  await stage.advance(500);
  showChanging(stage, "stopping");
  stage.mute("n0", false);
  await stage.advance(20_000);
  stage.links.cloud.fixed = undefined;
  await stage.advance(60_000);
  expect(sent(stage, "powerOff")).toHaveLength(1);
  await expectSettled(stage);
});

/** A hung machine that ignores stops, until `heal` is called. */
async function deafToStops(): Promise<{ stage: Stage; order: () => Promise<unknown>; heal: () => void }> {
  const stage = await createStage({ cloud: "openstack" });
  const { world } = stage.model;
  const { stop } = world;
  world.stop = () => {};
  stage.hang("n0");
  await stage.advance(70_000);
  const heal = (): void => {
    stage.links.cloud.fixed = undefined;
    world.stop = stop;
  };
  const order = () => stage.answer(stage.api().release({ target: "node/n0", by: "ops", fence: true }));
  return { stage, order, heal };
}

test("a second order is carried out after the first could not fence", async () => {
  const { stage, order, heal } = await deafToStops();
  await order();
  await stage.advance(stage.policy.fenceTimeoutMs + 30_000);
  expect([stage.seen.has("hold: could-not-fence"), sent(stage, "powerOff").length]).toEqual([true, 1]);
  heal();
  await order();
  await stage.advance(300_000);
  expect(stage.runningOn("db")).toEqual([expect.not.stringMatching("n0")]);
});

test.for([15_000, 45_000, 90_000])(
  "a stop that falls back to running after %i ms takes a new yes",
  async (changingMs) => {
    const { stage, order, heal } = await deafToStops();
    stage.links.cloud.lostWrites = 1;
    await order();
    await untilSent(stage, "powerOff");
    stage.links.cloud.lostWrites = 0;
    showChanging(stage, "ACTIVE (powering-off)");
    await stage.advance(changingMs);
    heal();
    await stage.advance(300_000);
    expect(sent(stage, "powerOff")).toHaveLength(1);
    await order();
    await stage.advance(60_000);
    expect(stage.runningOn("db")).toEqual([expect.not.stringMatching("n0")]);
  },
);

test("nothing is held for a changing machine that its pods have left", async () => {
  const stage = await createStage({ cloud: "openstack" });
  showChanging(stage, "VERIFY_RESIZE");
  await stage.advance(70_000);
  expect(await stage.unclosed()).toHaveLength(1);
  stage.cordon("n0");
  for (const pod of stage.model.api.podsOn("n0")) stage.model.api.remove("pod", pod);
  await stage.advance(120_000);
  expect(await stage.unclosed()).toEqual([]);
});

test("nor for one that has been drained", async () => {
  const states: string[] = [];
  const stage = await createStage({ cloud: "openstack", listener: async ({ state }) => void states.push(state) });
  showChanging(stage, "VERIFY_RESIZE");
  await stage.answer(stage.api().drain({ target: "node/n0", by: "ops" }));
  await stage.advance(700_000);
  expect(states.at(-1)).toMatch(/released|recovered/);
});

/** Another machine takes up the Node before its Lease is late, and its driver does not register. */
async function succeedUnseen(stage: Stage, name: string): Promise<void> {
  const successor = stage.inherit(name, 0, { driverless: true });
  await stage.advance(14_000);
  expect(stage.model.api.csiNode.get(name)?.machines).not.toContainEqual(successor.ref);
}

async function expectLeftAlone(stage: Stage): Promise<void> {
  await stage.advance(180_000);
  expect([...sent(stage, "patchNode"), ...sent(stage, "remove")]).toEqual([]);
  expect(stage.seen).toContain("hold: name-inherited");
}

test.for([WHOLE_CLUSTER, "node/n0"])(
  "an heir that no id names is left alone, at a late hint about %s",
  async (target) => {
    const stage = await createStage();
    stage.terminate("n0");
    await succeedUnseen(stage, "n0");
    await stage.hint(target);
    await expectLeftAlone(stage);
  },
);

test("and so is one that came while the old machine hung", async () => {
  const stage = await createStage();
  const old = stage.host("n0");
  stage.hang("n0");
  await succeedUnseen(stage, "n0");
  await stage.advance(130_000);
  stage.model.world.powerOff(old.id);
  await stage.hint(`instance/${old.id}`);
  await expectLeftAlone(stage);
});

test("and one that is cut off after unmoor has seen a single renewal", async () => {
  const stage = await createStage();
  stage.terminate("n0");
  await succeedUnseen(stage, "n0");
  await stage.hint("node/n0");
  await stage.advance(500);
  await untilRenewed(stage);
  stage.mute("n0");
  await expectLeftAlone(stage);
});

test.for([70_000, 250_000])("and one whose driver has registered and left again, after %i ms", async (forMs) => {
  const stage = await createStage();
  const old = stage.host("n0");
  stage.hang("n0");
  stage.inherit("n0");
  await stage.advance(forMs);
  stage.model.api.put("csiNode", { name: "n0", machines: [] });
  await stage.advance(130_000);
  stage.model.world.powerOff(old.id);
  await stage.hint("node/n0");
  await expectLeftAlone(stage);
});

test("and one that comes during an incident that is older than the sweep's note", async () => {
  const stage = await createStage({ apps: [] });
  addHost(stage.model, { name: "n3" });
  addApp(stage.model, { name: "db", namespace: "db", kind: "StatefulSet", storage: "disk", volumes: 1, on: ["n3"] });
  await stage.advance(12_000);
  const old = stage.host("n3");
  stage.hang("n3");
  await stage.advance(300_000);
  const successor = stage.inherit("n3", 0, { driverless: true });
  await stage.advance(10_000, () => stage.model.api.node.get("n3")?.systemUuid === `uuid-${successor.id}`);
  stage.model.world.powerOff(old.id);
  await stage.hint(`instance/${old.id}`);
  await expectLeftAlone(stage);
});

/** Puts a database on n0, and later stops that machine with one renewal of its Lease still on the way. */
async function expectRecoveryDespiteLastRenewal(stage: Stage, upForMs: number): Promise<void> {
  addApp(stage.model, { name: "db", namespace: "db", kind: "StatefulSet", storage: "disk", volumes: 1, on: ["n0"] });
  await stage.advance(upForMs);
  expect(stage.runningOn("db")).toEqual(["n0"]);
  stage.powerOff("n0");
  await stage.hint("node/n0");
  await stage.advance(400);
  stage.model.api.put("lease", { name: "n0", stamp: String(stage.now()), renewedAtMs: stage.now() });
  await stage.advance(120_000);
  expect(stage.runningOn("db")).toEqual([expect.not.stringMatching("n0")]);
}

test("a new Node is not judged by the hardware of the one that had its name at the last sweep", async () => {
  const stage = await createStage({ policy: { sweepEveryMs: 600_000 }, nodes: ["n0", "n1"], apps: [] });
  stage.terminate("n0");
  stage.deleteNode("n0");
  stage.inherit("n0");
  await stage.advance(5_000);
  await expectRecoveryDespiteLastRenewal(stage, 15_000);
});

test("nor is one that a sweep saw before it had a providerID", async () => {
  const stage = await createStage({ apps: [] });
  const { api } = stage.model;
  const old = stage.host("n0");
  await stage.advance(45_000);
  stage.powerOff("n0");
  stage.deleteNode("n0");
  const successor = stage.inherit("n0");
  await stage.advance(1_000, () => successor.renewals.length > 0);
  const { providerId, machine } = api.node.get("n0") ?? {};
  const identify = (ids: object, ref: typeof old.ref): void => {
    const node = api.node.get("n0");
    if (node) api.update("node", node, ids);
    api.put("csiNode", { name: "n0", machines: [ref] });
  };
  identify({ providerId: undefined, machine: undefined }, old.ref);
  stage.mute("n0");
  await stage.advance(3_100);
  await stage.answer(stage.api().sweep({}));
  stage.mute("n0", false);
  identify({ providerId, machine }, successor.ref);
  await expectRecoveryDespiteLastRenewal(stage, 600_000);
});

function announceTermination(stage: Stage, id: string): Promise<void> {
  stage.links.cloud.hooks.add(id);
  stage.ledger.notices.add(id);
  return stage.hint(`instance/${id}`, { notice: { kind: "termination", trusted: true, hook: { name: "drain" } } });
}

/** While unmoor is down in the middle of a drain, the machine is destroyed and another comes up under its name. */
async function replacedMidDrain(by: "a hook" | "a person", nodeDeleted: boolean, options: StageOptions = {}) {
  const stage = await createStage({ policy: NOTICES, ...options });
  if (by === "a hook") await announceTermination(stage, stage.host("n0").id);
  else await stage.answer(stage.api().drain({ target: "node/n0", by: "ops", timeoutMs: 60_000 }));
  await untilSent(stage, "patchNode");
  stage.living()[0]?.crash();
  stage.terminate("n0");
  if (nodeDeleted) stage.deleteNode("n0");
  // By then the old CSINode has gone with its Node.
  return { stage, successor: stage.inherit("n0", nodeDeleted ? 2_000 : 0) };
}

async function startWebOnSuccessor(stage: Stage): Promise<void> {
  await stage.advance(5_000);
  addApp(stage.model, { name: "web", namespace: "web", kind: "StatefulSet", storage: "disk", volumes: 1, on: ["n0"] });
  await stage.advance(30_000);
  expect(stage.runningOn("web")).toEqual(["n0"]);
}

test.for([false, true])("a hook is answered for its own machine, not its heir (Node deleted: %s)", async (deleted) => {
  const { stage, successor } = await replacedMidDrain("a hook", deleted);
  await stage.advance(240_000);
  expect(sent(stage, `answerHook ${successor.id}`)).toEqual([]);
  expect(stage.links.cloud.hooks).toEqual(new Set());
});

test("a drain does not pass to the Node that replaces its own", async () => {
  const { stage } = await replacedMidDrain("a hook", true);
  await stage.advance(240_000);
  expect(stage.model.api.node.get("n0")).toMatchObject({ unschedulable: false });
  expect(await stage.unclosed()).toEqual([]);
});

test("nor does its cordon stay on an heir that has taken up the Node", async () => {
  const { stage } = await replacedMidDrain("a person", false);
  await stage.advance(240_000);
  expect(stage.model.api.node.get("n0")).toMatchObject({ unschedulable: false });
});

// The seed decides whether the notice or a timer brings the first reconcile.
test.for([0, 1, 2, 3])("an heir's own notice starts a drain of its own (seed %i)", async (seed) => {
  const { stage, successor } = await replacedMidDrain("a hook", true, { seed });
  stage.forceDeletePods("n0");
  await startWebOnSuccessor(stage);
  await announceTermination(stage, successor.id);
  const { hooks } = stage.links.cloud;
  await stage.advance(100_000, () => !hooks.has(successor.id));
  expect([hooks.has(successor.id), successor.containers.size], stage.timeline().join("\n")).toEqual([false, 0]);
});

test("a person's drain is no order to release the heir", async () => {
  const { stage, successor } = await replacedMidDrain("a person", true, { mode: "observe" });
  const { api } = stage.model;
  await startWebOnSuccessor(stage);
  await stage.advance(300_000);
  stage.powerOff("n0");
  await stage.advance(60_000);
  for (const stale of api.attachmentsOn("n0")) if (stale.machine?.id !== successor.id) api.remove("attachment", stale);
  await stage.advance(120_000);
  expect(sent(stage, "detach")).toEqual([]);
  expect(await stage.unclosed()).toMatchObject([{ plan: { verdict: "off" } }]);
});

test("a fenced machine whose Node is gone is started, though the credentials lost sight of it meanwhile", async () => {
  const stage = await createStage({ cloud: "hetzner", policy: FENCING, durationsMs: { detach: 6_000 } });
  const { machine } = stage.host("n0");
  stage.hang("n0");
  await untilSent(stage, "powerOff");
  stage.deleteNode("n0");
  await untilSent(stage, "createNode");
  await stage.advance(400);
  expect(machine.power).toBe("off");
  stage.links.cloud.credentials = "foreign";
  await stage.advance(120_000);
  stage.links.cloud.credentials = "right";
  await stage.advance(120_000);
  expect(machine.power).toBe("running");
});

const isTainted = (stage: Stage): boolean => "unmoor/taint" in (stage.model.api.node.get("n0")?.annotations ?? {});

/** The process that has tainted n0 dies before the driver has detached, and leaves its locks behind. */
async function crashAfterTaint(options: StageOptions, death: "powerOff" | "terminate" = "powerOff"): Promise<Stage> {
  const stage = await createStage({ ...TAINTING, isFunction: true, ...options });
  const { ledger, model } = stage;
  model.world.durationsMs.detach = 100_000;
  stage[death]("n0");
  ledger.onWrite = (write) => {
    if (write.verb !== "patchNode" || !write.change.annotations?.["unmoor/taint"]) return;
    ledger.onWrite = () => {};
    const sender = stage.living().find(({ name }) => sent(stage, "patchNode").at(-1)?.includes(name));
    model.time.wake(1, () => sender?.crash());
  };
  await stage.advance(300_000, () => isTainted(stage) && ledger.lockedUntilMs > 0);
  expect(isTainted(stage)).toBe(true);
  return stage;
}

test.for([1, 3])(
  "the lock of a crashed process keeps no taint on a restarted machine (%d processes)",
  async (count) => {
    const stage = await crashAfterTaint({ cloud: "openstack", responders: count });
    await stage.advance(30_000);
    stage.start("n0");
    await stage.advance(15_000, () => !isTainted(stage));
    expect(isTainted(stage), stage.timeline().join("\n")).toBe(false);
    expect(stage.now()).toBeLessThan(stage.ledger.lockedUntilMs);

    await expectSettled(stage);
    expect(Object.keys(stage.ledger.counts).filter((each) => /^(race|others)/.test(each))).toEqual([]);
    const [incident] = (await stage.answer(stage.api().incidents({}))).incidents;
    const actions = incident?.steps.map(({ step }) => step.action) ?? [];
    expect(actions.slice(actions.indexOf("taint")).slice(0, 2)).toEqual(["taint", "unmark"]);
  },
);

test.for(["powerOff", "terminate"] as const)("nor on a Node that an heir has taken up (after %s)", async (death) => {
  const stage = await crashAfterTaint({ cloud: "hetzner", responders: 3 }, death);
  stage.inherit("n0", 2_000);
  await stage.advance(20_000, () => !isTainted(stage));
  expect(isTainted(stage), stage.timeline().join("\n")).toBe(false);
  await expectSettled(stage);
});

test("nor does its lock on the machine, which it took later than that on the node", async () => {
  const stage = await crashAfterTaint({ cloud: "openstack", responders: 2 });
  expect(await stage.rows.delete("sim/locks", "node/n0")).toBe(true);
  await stage.advance(20_000);
  stage.start("n0");
  await stage.advance(15_000, () => !isTainted(stage));
  expect(isTainted(stage), stage.timeline().join("\n")).toBe(false);
  await expectSettled(stage);
});

test.for(["node", "machine"])("edits of the Node do not delay the lifting under a lock on the %s", async (locked) => {
  const stage = await crashAfterTaint({ cloud: "openstack" });
  const { api } = stage.model;
  if (locked === "machine") await stage.rows.delete("sim/locks", "node/n0");
  await stage.advance(30_000);
  const sentAtMs: number[] = [];
  stage.ledger.onWrite = ({ verb }) => {
    if (verb === "patchNode" && sentAtMs.push(stage.now()) <= 3) api.update("node", api.node.get("n0") as Node, {});
  };
  stage.start("n0");
  await stage.advance(15_000, () => !isTainted(stage));
  expect([isTainted(stage), sentAtMs.length], stage.timeline().join("\n")).toEqual([false, 4]);
  expect(sentAtMs[3] - sentAtMs[0]).toBeLessThan(1_000);
  await expectSettled(stage);
});

test("nor do many lost races put the next try off", async () => {
  const stage = await crashAfterTaint({ cloud: "openstack" });
  const { api } = stage.model;
  await stage.advance(30_000);
  let races = 0;
  stage.ledger.onWrite = ({ verb }) => {
    if (verb === "patchNode" && ++races <= 6) api.update("node", api.node.get("n0") as Node, {});
  };
  stage.start("n0");
  await stage.advance(30_000, () => races === 6);
  await stage.advance(6_000);
  expect([isTainted(stage), races], stage.timeline().join("\n")).toEqual([false, 7]);
});

test("under a crashed process's lock, a dead machine is read every 5 s at most, and nothing is written", async () => {
  const stage = await crashAfterTaint({ cloud: "openstack" });
  const writes = sent(stage, "").length;
  const reads = vi.spyOn(stage.witness, "sawMachine");
  await stage.advance(55_000);
  expect(reads.mock.calls.length).toBeGreaterThan(0);
  expect(reads.mock.calls.length).toBeLessThanOrEqual(11);
  expect(sent(stage, "").length).toBe(writes);
  await expectSettled(stage);
});

/** The disk stays on the stopped machine, since the driver aims its detach at the heir. */
async function inheritIgnored(afresh: boolean): Promise<Stage> {
  const stage = await createStage({ cloud: "aws", nodes: [{ name: "n0", identity: "k3s", ignored: true }, "n1"] });
  stage.powerOff("n0");
  if (afresh) stage.deleteNode("n0");
  stage.inherit("n0", 1_000);
  await stage.advance(10_000);
  stage.cordon("n0");
  stage.forceDeletePods("n0");
  await stage.advance(600_000);
  return stage;
}

test.for([false, true])("an ignored Node covers the machine that it has passed from (new Node: %s)", async (afresh) => {
  const stage = await inheritIgnored(afresh);
  const { api, hosts } = stage.model;
  expect(sent(stage, ""), stage.timeline().join("\n")).toEqual([]);
  expect(stage.runningOn("db")).toEqual([]);
  const { plan } = await stage.answer(stage.api().release({ target: `instance/${hosts[0]?.id}`, by: "ops" }));
  expect(plan.holds).toMatchObject([{ code: "ignored", reason: expect.stringContaining("The Node that instance/") }]);

  for (const host of hosts) Object.assign(host, { ignored: false });
  api.update("node", api.node.get("n0") as Node, { ignored: false });
  await expectSettled(stage);
  // The attacher has backed off to 5 minutes by now.
  await stage.advance(300_000, () => stage.runningOn("db").length > 0);
  expect(stage.runningOn("db")).toEqual(["n1"]);
});

test("the cover ends with the last of the Node, since no mark is left that a person could remove", async () => {
  const stage = await inheritIgnored(false);
  stage.deleteNode("n0");
  await stage.advance(600_000, () => stage.runningOn("db").length > 0);
  expect([stage.runningOn("db"), stage.ledger.violations]).toEqual([["n1"], []]);
});

test("a mark that is put on afterwards covers that machine too", async () => {
  const stage = await createStage({ cloud: "aws", nodes: [{ name: "n0", identity: "k3s" }, "n1"] });
  const { api } = stage.model;
  await stage.answer(stage.api().pause({ by: "ops", forMs: 300_000 }));
  stage.powerOff("n0");
  stage.inherit("n0", 1_000);
  await stage.advance(150_000);
  api.update("node", api.node.get("n0") as Node, { ignored: true });
  stage.cordon("n0");
  stage.forceDeletePods("n0");
  await stage.advance(600_000);
  expect(sent(stage, ""), stage.timeline().join("\n")).toEqual([]);
});

test("a new Node that is ignored does not cover the machine of an earlier one that was not", async () => {
  const stage = await createStage({ cloud: "aws", nodes: [{ name: "n0", identity: "k3s" }, "n1"] });
  stage.powerOff("n0");
  stage.deleteNode("n0");
  addHost(stage.model, { name: "n0", identity: "k3s", ignored: true }, 1_000);
  await stage.advance(10_000);
  stage.cordon("n0");
  stage.forceDeletePods("n0");
  await stage.advance(1_200_000, () => stage.runningOn("db").length > 0);
  expect(stage.runningOn("db"), stage.timeline().join("\n")).toEqual(["n1"]);
});

test("a patch to Failed that lands late spares a pod that runs again", async () => {
  let spared = 0;
  for (let seed = 0; seed < 12; seed++) {
    const stage = await createStage({ seed, cloud: "openstack", durationsMs: { start: 300 } });
    const { links, ledger } = stage;
    stage.powerOff("n0");
    await untilSent(stage, "setVolumesInUse");
    links.api.lostWrites = 1;
    await untilSent(stage, "failPod");
    // The machine is started, and unmoor is kept from noticing.
    links.api.down = true;
    ledger.troubledUntilMs = stage.now() + 120_000;
    stage.start("n0");
    await stage.advance(45_000);
    const [landedAt, ranAt] = ["failPod db-0 lands", "db-0 runs on n0"].map((what) =>
      stage.timeline().findLastIndex((line) => line.includes(what)),
    );
    if (landedAt > ranAt && stage.runningOn("db")[0] === "n0") spared++;
    Object.assign(links.api, { down: false, lostWrites: 0 });
    await expectSettled(stage);
  }
  expect(spared).toBeGreaterThan(0);
});

test.for([
  [200, 100],
  [700, 400],
  [1_000, 400],
])("a pod that is edited every %d ms is deleted at once (the cloud takes %d ms)", async ([everyMs, latencyMs]) => {
  const stage = await createStage({ cloud: "openstack" });
  const { api, time } = stage.model;
  stage.links.cloud.latencyMs = latencyMs;
  time.every(everyMs, 37, () => {
    for (const pod of api.podsOn("n0")) api.update("pod", pod, {});
  });
  stage.powerOff("n0");
  await untilSent(stage, "setVolumesInUse");
  await stage.advance(5_000);
  expect(stage.model.api.pod.get("db/db-0")?.node, stage.timeline().join("\n")).toMatch(/n1|n2/);
  await expectSettled(stage);
});

test.for([
  [{}, ["done"]],
  [{ containers: "waiting" }, ["stale", "done"]],
  [{ ignored: true }, ["stale"]],
] as const)("a deletion that is overtaken by %j ends as %j", async ([edit, results]) => {
  const stage = await createStage({ cloud: "openstack" });
  const { ledger, model } = stage;
  ledger.onWrite = ({ verb }) => {
    if (verb !== "failPod") return;
    ledger.onWrite = () => {};
    for (const pod of model.api.podsOn("n0")) model.api.update("pod", pod, edit);
  };
  stage.powerOff("n0");
  await untilSent(stage, "failPod");
  await stage.advance(5_000);
  const [incident] = (await stage.answer(stage.api().incidents({}))).incidents;
  expect(incident?.steps.filter(({ step }) => step.action === "delete").map(({ result }) => result)).toEqual(results);
});

test("a deletion is not sent again once an heir has renewed the Lease", async () => {
  const stage = await createStage({
    cloud: "openstack",
    apps: [{ name: "csi", on: ["n0"], volumes: 0, role: "attacher", kind: "Deployment" }],
  });
  const { ledger, links, model } = stage;
  const { latencyMs } = links.api;
  ledger.onWrite = ({ verb }) => {
    if (verb !== "failPod") return;
    ledger.onWrite = () => {};
    // The heir comes while this one call is on its way.
    links.api.latencyMs = 600;
    model.time.wake(1, () => Object.assign(links.api, { latencyMs }));
    stage.inherit("n0", 1);
    for (const pod of model.api.podsOn("n0")) model.api.update("pod", pod, {});
  };
  stage.powerOff("n0");
  await untilSent(stage, "failPod");
  await stage.advance(12_000);
  expect([sent(stage, "failPod").length, stage.runningOn("csi")], stage.timeline().join("\n")).toEqual([1, ["n0"]]);
});

test("a pod that ended in a shutdown loses its finalizer, though it is deleted long after its Node", async () => {
  const stage = await createStage({
    apps: [{ name: "db", on: ["n0"], kind: "Deployment", finalizers: [LISTED] }],
    policy: { podFinalizers: [LISTED], sweepEveryMs: 10_000 },
  });
  stage.shutDown("n0");
  await stage.advance(60_000);
  stage.terminate("n0");
  stage.deleteNode("n0");
  await stage.advance(30_000);
  expect(stage.model.api.podsOn("n0")).toMatchObject([{ phase: "Succeeded", finalizers: [LISTED] }]);
  await expectSettled(stage);
  await stage.advance(600_000);
  expect(stage.model.api.podsOn("n0"), stage.timeline().join("\n")).toEqual([]);
});

test("a machine is started again if our stop lands just after its kubelet has made a new Node", async () => {
  const stage = await createStage({
    apps: [{ name: "csi", on: ["n0"], kind: "Deployment", volumes: 0, role: "attacher" }],
  });
  const { world } = stage.model;
  const { id, machine } = stage.host("n0");
  stage.deleteNode("n0");
  await stage.advance(30_000);
  // The call gets no answer, and is held up on its way.
  Object.assign(stage.links.cloud, { lostWrites: 1, ignoresStops: true });
  await stage.answer(stage.api().release({ target: "node/n0", by: "ops", fence: true }));
  await untilSent(stage, "powerOff");
  stage.links.cloud.lostWrites = 0;
  await stage.advance(27_000);
  stage.restartKubelet("n0");
  await stage.advance(6_000);
  world.stop(id, { by: "api" });
  await expectSettled(stage);
  expect(machine.power).toBe("running");
});

test("the taint leaves a restarted machine soon after the API server and the cloud are both back", async () => {
  const stage = await createStage({ ...TAINTING, cloud: "openstack", durationsMs: { detach: 30_000 } });
  const { links, ledger } = stage;
  stage.powerOff("n0");
  await stage.advance(60_000, () => isTainted(stage));
  links.api.lost = 1;
  ledger.troubledUntilMs = stage.now() + 75_000;
  stage.start("n0");
  await stage.advance(40_000);
  links.cloud.credentials = "revoked";
  await stage.advance(20_000);
  expect(isTainted(stage)).toBe(true);
  links.api.lost = 0;
  links.cloud.credentials = "right";
  await stage.advance(25_000);
  expect(isTainted(stage), stage.timeline().join("\n")).toBe(false);
  await expectSettled(stage);
});

test("nothing that a release has left frees a volume once unmoor is down for good and the machine is back", async () => {
  const stage = await createStage({ cloud: "openstack" });
  const { machine } = stage.host("n0");
  stage.powerOff("n0");
  await untilSent(stage, "setVolumesInUse");
  stage.stopForGood();
  stage.start("n0");
  await stage.advance(60_000);
  expect(stage.runningOn("db")).toEqual(["n0"]);
  stage.mute("n0");
  stage.forceDeletePods("n0");
  await stage.advance(300_000);
  expect([machine.disks.size, stage.runningOn("db"), stage.ledger.violations]).toEqual([1, [], []]);
});

test("a fenced server that is back at work loses its mark and its incident, though its BMC has died", async () => {
  const nodes = ["n0", "n1", "n2"].map((name) => ({ name, identity: "rack" as const }));
  const stage = await createStage({ nodes, apps: [{ name: "db", on: ["n0"], storage: "iscsi" }], policy: FENCING });
  const { bmc, machine } = stage.host("n0");
  stage.hang("n0");
  await stage.advance(300_000, () => machine.power === "off");
  bmc.isDown = true;
  stage.start("n0");
  await stage.advance(700_000);
  expect([stage.model.api.node.get("n0").annotations, await stage.unclosed()]).toEqual([{}, []]);
});

test("a person is told of a fenced server that cannot be started, because its BMC has moved", async () => {
  const nodes = ["n0", "n1", "n2"].map((name) => ({ name, identity: "rack" as const }));
  const stage = await createStage({ nodes, apps: [{ name: "db", on: ["n0"], storage: "iscsi" }], policy: FENCING });
  stage.hang("n0");
  await untilSent(stage, "remove pod");
  stage.host("n0").bmc.address = "bmc-spare";
  expect(await holdsAfter(stage, 200_000)).toContainEqual(
    expect.objectContaining({ code: "never-seen-running", needsPerson: true }),
  );
  expect([stage.runningOn("db").length, sent(stage, "powerOn")]).toEqual([1, []]);
});

test("a member that its controller has yet to make afresh keeps the next one from being discarded", async () => {
  const stage = await createStage({
    nodes: ["n0", "n1", "n2", "n3", "n4", "n5"],
    apps: [{ name: "db", on: ["n0", "n1", "n2", "n3", "n4"], storage: "local", replicated: "claim" }],
    policy: { discardLocalAfterMs: 30_000 },
  });
  stage.terminate("n0");
  stage.terminate("n1");
  await untilSent(stage, "remove claim");
  stage.controllerManager("stopped");
  await stage.advance(200_000);
  expect([sent(stage, "remove claim").length, stage.ledger.violations]).toEqual([1, []]);
});

test("a machine whose stuck stop ends after unmoor has given up is left off, and a person is told", async () => {
  const stage = await createStage({ cloud: "hetzner", policy: { ...FENCING, fenceTimeoutMs: 90_000 } });
  const { id } = stage.host("n0");
  stage.model.world.stickMachine(id, { stop: "never" });
  stage.hang("n0");
  await stage.advance(300_000, () => stage.seen.has("hold: could-not-fence"));
  stage.model.world.stickMachine(id, {});
  const holds = await holdsAfter(stage, 120_000);
  expect([holds.map(({ code }) => code), stage.runningOn("db").length]).toEqual([["left-off"], 1]);
  await expectSettled(stage);
});

test("a power-off that lands after somebody has started the machine is undone too", async () => {
  const stage = await createStage({ policy: FENCING, durationsMs: { stop: 3_000, start: 1_000 } });
  const { world } = stage.model;
  const { id } = stage.host("n0");
  const { stop } = world;
  world.stop = () => {};
  stage.links.cloud.lostWrites = 1;
  stage.hang("n0");
  await untilSent(stage, "powerOff");
  stage.links.cloud.lostWrites = 0;
  stage.powerOff("n0");
  await untilSent(stage, "remove");
  stage.start("n0");
  await stage.advance(10_000);
  stop(id, { by: "api" });
  await expectSettled(stage);
  expect(world.machine(id).power).toBe("running");
});

test.for([
  ["azure", false],
  ["azure", true],
  ["hetzner", false],
] as const)("on %s, an heir that is cut off before unmoor looks keeps its volume (store lost: %s)", async (row) => {
  const [cloud, lost] = row;
  const stage = await createStage({ cloud, apps: [{ name: "db", on: ["n0"], storage: "iscsi" }] });
  if (lost) await stage.loseStore(60_000);
  else for (const process of stage.living()) process.stall(60_000);
  stage.ledger.troubledUntilMs = stage.now() + 60_000;
  stage.powerOff("n0");
  const heir = stage.inherit("n0", 1_000, { driverless: true });
  await stage.advance(30_000);
  expect(heir.machine.mounts.size).toBe(1);
  stage.mute("n0");
  const holds = await holdsAfter(stage, 150_000);
  expect([stage.ledger.violations, sent(stage, "setVolumesInUse")]).toEqual([[], []]);
  expect(holds.map(({ code }) => code)).toContain("name-inherited");
});

test("a wall clock that is set back after a read does not hide a suspend before the write", async () => {
  const stage = await createStage({ cloud: "hetzner" });
  const [process] = stage.living();
  const { sawMachine } = stage.witness;
  let isSet = false;
  Object.assign(stage.witness, {
    sawMachine(...seen) {
      sawMachine(...seen);
      if (isSet) return;
      isSet = true;
      process.stepWallClock(-600_000);
    },
  });
  process.beforeWrite = () => {
    process.beforeWrite = undefined;
    process.suspend(20_000);
  };
  stage.ledger.troubledUntilMs = stage.now() + 60_000;
  stage.powerOff("n0");
  void stage.hint("node/n0");
  await expectSettled(stage);
  expect([isSet, stage.runningOn("db").length]).toEqual([true, 1]);
});

test("a fenced machine that is deleted, with no witness left, keeps its mark and waits for a person", async () => {
  const stage = await createStage({
    cloud: "hetzner",
    nodes: [{ name: "n0", project: "second" }, "n1", "n2"],
    sources: ["main", "second"],
    apps: [{ name: "db", on: ["n0"], storage: "iscsi" }],
    policy: FENCING,
  });
  stage.hang("n0");
  await untilSent(stage, "remove");
  stage.terminate("n0");
  expect((await holdsAfter(stage, 120_000)).map(({ code }) => code)).toContain("wrong-credentials");
  expect(stage.model.api.node.get("n0").annotations).toHaveProperty(["unmoor/fenced"]);
  await expectSettled(stage);
});

test("a reboot that only another store has seen does not count against a fence", async () => {
  const stage = await createStage({ cloud: "gcp", policy: FENCING });
  const { id } = stage.host("n0");
  stage.hang("n0");
  await stage.advance(25_000);
  for (let look = 0; look < 3; look++) stage.witness.sawMachine("rival-9", { id, power: "changing" }, stage.now());
  await expectSettled(stage);
  expect(sent(stage, "powerOff")).toHaveLength(1);
});

test("with an ignored Node deleted and its row damaged, only a person's order fences the machine", async () => {
  const stage = await createStage({ nodes: [{ name: "n0", ignored: true }, "n1", "n2"], policy: FENCING });
  stage.hang("n0");
  stage.deleteNode("n0");
  await stage.damageRow((items) => items.find((each) => each === "sim/memories" || each.key === "node/n0"));
  await stage.advance(200_000);
  expect(sent(stage, "powerOff")).toEqual([]);
  await stage.answer(stage.api().release({ target: "node/n0", by: "ops", fence: true }));
  await untilSent(stage, "powerOff");
  expect([sent(stage, "powerOff").length, stage.ledger.violations]).toEqual([1, []]);
});

test("a read that fails does not end an incident whose disk is still on the stopped machine", async () => {
  const stage = await createStage({ cloud: "hetzner", apps: [{ name: "db", on: ["n0"], kind: "Pod" }] });
  const { id, machine } = stage.host("n0");
  stage.model.driver.wedged = true;
  stage.powerOff("n0");
  await untilSent(stage, "remove");
  stage.deleteNode("n0");
  await untilSent(stage, "setFinalizers");
  stage.links.cloud.fixed = { [id]: { power: "unknown" } };
  await stage.advance(10_000);
  expect([machine.disks.size, stage.seen.has("end: released")]).toEqual([1, false]);
  stage.links.cloud.fixed = undefined;
  await expectSettled(stage);
  expect(machine.disks.size).toBe(0);
});

test("on Azure, the mark of a fence goes once an heir shows, though a detach hid its first renewal", async () => {
  const stage = await createStage({ cloud: "azure", policy: FENCING, durationsMs: { detach: 6_000 } });
  stage.hang("n0");
  await untilSent(stage, "remove");
  stage.inherit("n0", 1_000);
  await stage.advance(9_000);
  stage.powerOff("n0");
  await stage.advance(120_000);
  expect(stage.model.api.node.get("n0").annotations).toEqual({});
  await expectSettled(stage);
});

test("nothing is owed to a pod that is pinned to a node whose shutdown never ends", async () => {
  const stage = await createStage({ apps: [{ name: "db", on: ["n0"], storage: "local", tolerant: true }] });
  stage.shutDown("n0");
  await stage.advance(15_000);
  stage.hang("n0");
  await stage.advance(20_000);
  stage.recover("n0");
  await expectSettled(stage);
  expect(stage.runningOn("db")).toEqual([]);
});

test("a pod that was marked as failed is on the record as such, though the recheck before its deletion fails", async () => {
  const stage = await createStage();
  const [process] = stage.living();
  process.beforeWrite = (verb) => {
    if (verb !== "failPod") return;
    process.beforeWrite = undefined;
    stage.links.api.latencyMs = 3000;
    stage.model.time.after(100, () => Object.assign(stage.links.api, { throttled: 1 }));
  };
  stage.powerOff("n0");
  await stage.advance(60_000);
  const [{ steps }] = (await stage.answer(stage.api().incidents({}))).incidents;
  const first = steps.find(({ step }) => step.action === "delete");
  expect([first.result, first.detail]).toEqual(["unknown", expect.stringMatching(/marked as failed.*cannot be read/)]);
});

test.for([
  ["aws", 60_000],
  ["openstack", 120_000],
] as const)(
  "on %s, a contradicted attachment stays for %i ms, so that no attach is on its way",
  async ([cloud, ms]) => {
    const stage = await createStage({ cloud });
    const { world, driver } = stage.model;
    const { id, machine } = stage.host("n0");
    driver.wedged = true;
    world.detach([...machine.mounts][0] ?? "", id);
    world.reboot(id);
    await stage.advance(200_000, () => stage.seen.has("hold: second-read"));
    const seenAtMs = stage.now();
    await untilSent(stage, "markDetached");
    expect((stage.now() - seenAtMs) / ms).toBeCloseTo(1, 1);
  },
);

test("a disk that comes back and is mounted just after the last read stays on its live machine", async () => {
  const stage = await createStage({ cloud: "aws" });
  const { world, driver } = stage.model;
  const { id, machine } = stage.host("n0");
  const [disk = ""] = machine.mounts;
  world.detach(disk, id);
  world.reboot(id);
  await stage.advance(200_000, () => stage.seen.has("hold: second-read"));
  driver.wedged = true;
  await stage.advance(200_000, () => sent(stage, "").length > 0);
  world.attach(disk, id, { by: "person" });
  await stage.advance(5_000);
  machine.mounts.add(disk);
  driver.wedged = false;
  await stage.advance(200_000, () => stage.runningOn("db").length > 0);
  expect([stage.runningOn("db"), stage.ledger.violations, sent(stage, "remove")]).toEqual([["n0"], [], []]);
});

test("a machine that is not found, and is not proven gone, counts towards a mass silence", async () => {
  const stage = await createStage({ cloud: "openstack", apps: [{ name: "db", on: ["n1"] }], policy: FENCING });
  stage.host("n0").ghost = true;
  stage.mute("n0");
  await stage.hint("node/n0");
  stage.hang("n1");
  expect(await holdsAfter(stage, 200_000)).toMatchObject([{ code: "mass-silence" }]);
  expect(sent(stage, "powerOff")).toEqual([]);
});

test("a no stands, though it is given to a process whose clock a suspend has left behind", async () => {
  const stage = await createStage({ policy: { fence: "approve" } });
  stage.hang("n0");
  await stage.advance(120_000);
  const [{ id }] = await stage.unclosed();
  const [{ api, clock }] = stage.living();
  const { now } = clock;
  clock.now = () => now() - 200_000;
  await stage.answer(api.decide({ id, approved: false, by: "ada" }));
  clock.now = now;
  expect(await holdsAfter(stage, 120_000)).toMatchObject([{ code: "denied" }]);
});

test("a storage engine's data still makes a fence ask, once its pod has been deleted from the silent node", async () => {
  const stage = await createStage({
    nodes: [{ name: "n0", instanceStore: true }, "n1", "n2"],
    apps: [
      { name: "db", on: ["n0"] },
      { name: "osd", on: ["n0"], kind: "Deployment", volumes: 0, role: "engine" },
    ],
    policy: FENCING,
  });
  const { api } = stage.model;
  stage.hang("n0");
  expect(await holdsAfter(stage, 120_000)).toMatchObject([{ code: "fence-erases-data" }]);
  for (const pod of api.podsOn("n0")) if (pod.app === "osd") api.remove("pod", pod, { forced: true });
  await stage.advance(600_000);
  expect(sent(stage, "powerOff")).toEqual([]);
});

test("a person is told of a fenced machine that its new Node does not name", async () => {
  const stage = await createStage({
    nodes: [{ name: "n0", identity: "k3s" }, "n1", "n2"],
    policy: { fence: "approve" },
    durationsMs: { stop: 500 },
  });
  const { id, machine } = stage.host("n0");
  const [process] = stage.living();
  stage.deleteNode("n0");
  await stage.advance(120_000);
  process.beforeWrite = (verb) => verb === "powerOff" && stage.restartKubelet("n0");
  await stage.answer(stage.api().release({ target: "node/n0", by: "ada", fence: true }));
  const told = (await holdsAfter(stage, 600_000)).find(({ code }) => code === "left-off");
  expect(told).toMatchObject({ needsPerson: true, reason: expect.stringContaining(id) });
  expect(machine.power).toBe("off");

  await stage.answer(stage.api().cleanup({ target: "node/n0" }));
  expect(await holdsAfter(stage, 60_000)).toMatchObject([{ code: "no-id" }]);
  expect(stage.model.api.node.get("n0")?.annotations).toEqual({});
});
