// What changes between a plan and its writes, or is known only to another incident or another store.
import { expect, test } from "vitest";
import { Problem } from "../../src/model/errors.ts";
import type { IncidentView } from "../../src/model/incident.ts";
import { takeLock } from "../../src/store/locks.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { openStore } from "../../src/store/store.ts";
import { CALL_TIMEOUT_MS, LATE_WRITE_MS, STALE_READ_MS } from "./bounds.ts";
import { createFaults } from "./faults.ts";
import { describeDisk } from "./ports/cloud.ts";
import { startProcess } from "./ports/process.ts";
import { createRandom } from "./random.ts";
import { expectSettled, FENCING, holdsAfter, sent, untilSent } from "./scripts.ts";
import { createStage, type Stage, type StageOptions } from "./stage.ts";

const SEEDS = [0, 1, 2, 3, 4, 5];
const IN_RACK = {
  nodes: ["n0", "n1", "n2"].map((name) => ({ name, identity: "rack" })),
  apps: [{ name: "db", on: ["n0"], storage: "ceph" }],
} satisfies StageOptions;

/** The change comes once the step's plan is stored, and the process then stands still for two seconds. */
async function changingBefore(action: string, change: (stage: Stage) => void, options: StageOptions): Promise<Stage> {
  let isDone = false;
  async function listener({ plan }: IncidentView): Promise<void> {
    if (isDone || !plan.steps.some((step) => step.action === action)) return;
    isDone = true;
    change(stage);
    await stage.living()[0].clock.sleep(2_000);
  }
  const stage = await createStage({ ...options, listener });
  return stage;
}

test("no pod is removed from a Node that an heir has created since the plan, and that has no Lease yet", async () => {
  for (const seed of SEEDS) {
    const apps = [{ name: "db", on: ["n0"], storage: "iscsi" }] as const;
    const stage = await changingBefore("delete", ({ inherit }) => inherit("n0"), { seed, apps });
    stage.powerOff("n0");
    stage.deleteNode("n0");
    await stage.advance(40_000);
    expect([sent(stage, "failPod"), stage.runningOn("db")]).toEqual([[], ["n0"]]);
  }
});

test("a node that is cordoned after its fence was planned gets the longer wait", async () => {
  const stage = await changingBefore("powerOff", ({ cordon }) => cordon("n0"), { policy: FENCING });
  const hungAtMs = stage.now();
  stage.hang("n0");
  await untilSent(stage, "powerOff");
  expect(stage.now() - hungAtMs).toBeGreaterThan(4 * FENCING.silentForMs);
  await expectSettled(stage);
});

test("a fence is left to a remediator whose taint came after the plan", async () => {
  const stage = await changingBefore("powerOff", ({ taint }) => taint("n0", "medik8s.io/remediation", "NoSchedule"), {
    policy: FENCING,
  });
  stage.hang("n0");
  expect(await holdsAfter(stage, 200_000)).toMatchObject([{ code: "other-remediator" }]);
  expect(sent(stage, "powerOff")).toEqual([]);
});

test("a claim is spared if the pod that waits for it is marked after the discard was planned", async () => {
  const mark = ({ model: { api } }) => api.update("pod", api.pod.get("db/db-0"), { ignored: true });
  const stage = await changingBefore("discard", mark, {
    apps: [{ name: "db", on: ["n0", "n1", "n2"], storage: "local", replicated: "claim" }],
    policy: { discardLocalAfterMs: 200_000 },
  });
  stage.terminate("n0");
  stage.deleteNode("n0");
  await stage.advance(400_000);
  expect([stage.model.api.pod.get("db/db-0")?.ignored, sent(stage, "remove claim")]).toEqual([true, []]);
});

test("a node's pause covers its machine after an heir has taken the name", async () => {
  const stage = await createStage({ cloud: "hetzner" });
  stage.model.driver.wedged = true;
  stage.powerOff("n0");
  await untilSent(stage, "setFinalizers");
  await stage.answer(stage.api().pause({ by: "ada", target: "node/n0" }));
  stage.inherit("n0");
  await stage.advance(300_000);
  expect(sent(stage, "detach")).toEqual([]);

  await stage.answer(stage.api().resume({ by: "ada", target: "node/n0" }));
  await untilSent(stage, "detach");
  expect(sent(stage, "detach")).toHaveLength(1);
});

test.for([false, true])(
  "a detach in doubt holds that of the machine's other incident (damaged: %s)",
  async (damaged) => {
    const gapsMs = [];
    for (const seed of SEEDS) {
      const stage = await createStage({ seed, cloud: "hetzner", policy: { driverGraceMs: 3_000 } });
      const { id } = stage.host("n0");
      stage.model.driver.wedged = true;
      stage.links.cloud.lostWrites = 1;
      stage.powerOff("n0");
      await untilSent(stage, "detach");
      const sentAtMs = stage.now();
      stage.links.cloud.lostWrites = 0;
      stage.inherit("n0");
      await stage.advance(15_000);
      if (damaged) await stage.rows.put("sim/detaches", id, "{");
      await stage.answer(stage.api().sweep({}));
      await stage.advance(200_000, () => sent(stage, "detach").length > 1);
      if (sent(stage, "detach").length > 1) gapsMs.push(stage.now() - sentAtMs);
    }
    expect(gapsMs).not.toEqual([]);
    expect(Math.min(...gapsMs)).toBeGreaterThanOrEqual(CALL_TIMEOUT_MS + LATE_WRITE_MS);
  },
);

test.for([undefined, "attacher"] as const)(
  "a pod that needs no disk is left to an heir that has shown its hardware and fallen silent (role: %s)",
  async (role) => {
    const stage = await createStage({
      apps: [
        { name: "db", on: ["n0"] },
        { name: "web", on: ["n0"], kind: "Deployment", volumes: 0, role },
      ],
    });
    stage.living()[0].stall(40_000);
    stage.powerOff("n0");
    stage.inherit("n0", 0, { driverless: true });
    const { api } = stage.model;
    const registered = api.csiNode.get("n0");
    await stage.advance(12_000);
    stage.mute("n0");
    api.put("csiNode", registered);
    await stage.advance(90_000);
    expect([stage.runningOn("web"), sent(stage, "remove pod").length, stage.ledger.violations]).toEqual([
      ["n0"],
      1,
      [],
    ]);
  },
);

test("an order that was carried through keeps no incident open once nothing is left", async () => {
  const stage = await createStage(IN_RACK);
  stage.model.driver.wedged = true;
  stage.host("n0").bmc.isDown = true;
  stage.powerOff("n0");
  await stage.advance(70_000);
  await stage.answer(stage.api().release({ target: "node/n0", by: "ada", confirmOff: true }));
  await untilSent(stage, "remove pod");
  stage.deleteNode("n0");
  await stage.advance(10_000);
  stage.model.driver.wedged = false;
  stage.model.driver.restarts++;
  stage.model.recheck(1);
  expect(await holdsAfter(stage, 1_000_000)).toEqual([]);
  expect(stage.runningOn("db")).toHaveLength(1);
});

const throttlingLease = (isThrottled: () => boolean) => (ports) => {
  const { leaderLeases } = ports.cluster;
  const get = (selector) =>
    isThrottled() ? Promise.reject(new Problem("unavailable", "It is throttling us.")) : leaderLeases.get(selector);
  return { ...ports, cluster: { ...ports.cluster, leaderLeases: { ...leaderLeases, get } } };
};

test("a second store that cannot read the Lease does not start a machine that the first has fenced", async () => {
  const stage = await createStage({ policy: FENCING });
  const wrap = throttlingLease(() => true);
  startProcess({ ...stage.deployment, rows: memoryRows(), listener: async () => {}, wrap }, "rival-1");
  const [first] = stage.living();
  first.beforeWrite = (verb) => {
    if (verb !== "powerOn") return;
    first.beforeWrite = undefined;
    first.stall(90_000);
  };
  stage.hang("n0");
  await untilSent(stage, "powerOn");
  expect(sent(stage, "powerOn")).toEqual([expect.stringContaining("unmoor-1")]);
  await expectSettled(stage);
});

test("a person is told of a machine that stays off because the Lease cannot be read", async () => {
  let isThrottled = false;
  const stage = await createStage({ policy: FENCING, wrap: throttlingLease(() => isThrottled) });
  stage.controllerManager("stopped");
  stage.hang("n0");
  await untilSent(stage, "powerOff");
  isThrottled = true;
  await stage.advance(150_000);
  stage.controllerManager("running");
  const asksPerson = expect.objectContaining({ code: "other-store", needsPerson: true });
  expect(await holdsAfter(stage, 900_000)).toContainEqual(asksPerson);

  isThrottled = false;
  await expectSettled(stage);
  expect(stage.host("n0").machine.power).toBe("running");
});

test("a person is asked once an attachment has been made again and again, and the disk does not arrive", async () => {
  const stage = await createStage({ policy: FENCING });
  stage.hang("n0");
  await untilSent(stage, "powerOff");
  await stage.advance(300);
  stage.deleteNode("n0");
  stage.inherit("n0", 0, { driverless: true });
  expect(await holdsAfter(stage, 900_000)).toContainEqual(expect.objectContaining({ code: "step-failing" }));
});

test("a word that a machine is off ends with its Node, though the order was still waiting for its turn", async () => {
  const stage = await createStage({ ...IN_RACK, isFunction: true });
  stage.host("n0").bmc.isDown = true;
  stage.powerOff("n0");
  await stage.advance(70_000);
  await takeLock(openStore(stage.rows, "sim"), "node/n0", "crashed", stage.living()[0].clock);
  const answer = stage.api().release({ target: "node/n0", by: "ada", confirmOff: true });
  await stage.advance(1_000);
  stage.start("n0");
  await stage.advance(40_000, () => stage.runningOn("db").length > 0);
  stage.deleteNode("n0");
  expect(await stage.answer(answer)).toMatchObject({ status: "refused" });
  await stage.advance(10_000);
  expect(sent(stage, "")).toEqual([]);
});

test("a damaged memory goes on holding a node whose Node is deleted before the next sweep", async () => {
  const stage = await createStage({ nodes: [{ name: "n0", ignored: true }, "n1"], policy: { watchEveryMs: 5_000 } });
  stage.forceDeletePods("n0");
  stage.powerOff("n0");
  await stage.rows.put("sim/memories", "node/n0", "{");
  stage.deleteNode("n0");
  expect(await holdsAfter(stage, 200_000)).toContainEqual(expect.objectContaining({ code: "store-damaged" }));
  expect(sent(stage, "")).toEqual([]);
});

test("an heir that a reconcile has seen keeps its iSCSI volume, though its Node is deleted before a sweep", async () => {
  const apps = [{ name: "db", on: ["n0"], storage: "iscsi" }] as const;
  const stage = await createStage({ apps, policy: { sweepEveryMs: 600_000, fence: "off" } });
  stage.powerOff("n0");
  const heir = stage.inherit("n0");
  await stage.advance(15_000);
  await stage.answer(stage.hint("node/n0"));
  await stage.advance(2_000);
  stage.mute("n0");
  stage.deleteNode("n0");
  await stage.advance(200_000);
  expect([heir.machine.mounts.size, sent(stage, "")]).toEqual([1, []]);
});

test("a local volume is not given up under an heir that has shown its hardware and hung", async () => {
  const stage = await createStage({
    apps: [{ name: "db", on: ["n0", "n1", "n2"], storage: "local", replicated: "claim" }],
    policy: { discardLocalAfterMs: 30_000 },
  });
  const { api } = stage.model;
  const registered = api.csiNode.get("n0");
  stage.living()[0].stall(40_000);
  stage.terminate("n0");
  stage.inherit("n0");
  await stage.advance(12_000);
  stage.hang("n0");
  api.put("csiNode", registered);
  expect(await holdsAfter(stage, 200_000)).toContainEqual(expect.objectContaining({ code: "name-inherited" }));
  expect(sent(stage, "")).toEqual([]);
});

test("a discard that a crash kept from being sent asks a person, if most members have been lost since", async () => {
  const stage = await createStage({
    apps: [{ name: "db", on: ["n0", "n1", "n2"], storage: "local", replicated: "claim" }],
    policy: { discardLocalAfterMs: 90_000, fence: "off" },
    isFunction: true,
  });
  const [process] = stage.living();
  process.beforeWrite = (verb) => verb === "remove" && process.crash();
  stage.terminate("n0");
  await stage.advance(300_000, () => !process.alive);
  stage.hang("n1");
  expect(await holdsAfter(stage, 200_000)).toContainEqual(expect.objectContaining({ code: "needs-approval" }));
  expect(sent(stage, "remove claim")).toEqual([]);
});

test("an accepted detach that names no machine is not repeated on a stale read, however short driverGrace is", async () => {
  const stage = await createStage({
    cloud: "hetzner",
    policy: { driverGraceMs: 1_000 },
    durationsMs: { detach: 10_000 },
  });
  const [disk = ""] = stage.host("n0").machine.mounts;
  const attached = describeDisk(stage.model, disk);
  stage.model.driver.wedged = true;
  stage.powerOff("n0");
  await untilSent(stage, "detach");
  stage.links.cloud.past = { machines: new Map(), disks: new Map([[disk, attached]]) };
  await stage.advance(STALE_READ_MS);
  stage.links.cloud.past = undefined;
  await stage.advance(60_000);
  expect(sent(stage, "detach")).toHaveLength(1);
});

test("the iSCSI volume of an ignored DaemonSet's pod stays, while a finalizer keeps that pod past its Node", async () => {
  const stage = await createStage({
    apps: [
      { name: "db", on: ["n0"] },
      {
        name: "agent",
        on: ["n0"],
        kind: "DaemonSet",
        storage: "iscsi",
        ignored: "pod",
        finalizers: ["example.com/keep"],
      },
    ],
  });
  await stage.answer(stage.api().pause({ by: "ada", forMs: 120_000 }));
  stage.terminate("n0");
  stage.deleteNode("n0");
  await stage.advance(250_000);
  expect([stage.runningOn("db").length, stage.ledger.iscsiOn("n0").length, stage.ledger.violations]).toEqual([
    1,
    1,
    [],
  ]);
});

test("no fence rests on a list of the Leases that was under way long before its plan", async () => {
  for (const seed of SEEDS) {
    const slowMs = new Map<string, number>();
    const wrap = (ports) => {
      async function get(table, key) {
        const [row, ms] = [await ports.rows.get(table, key), slowMs.get(table)];
        if (slowMs.delete(table)) await ports.clock.sleep(ms);
        return row;
      }
      return { ...ports, rows: { ...ports.rows, get } };
    };
    const nodes = ["n0", "n1", "n2"].map((name) => ({ name, controlPlane: true }));
    const policy = { ...FENCING, silentForMs: 60_000, watchEveryMs: 5_000 };
    const stage = await createStage({ seed, nodes, wrap, policy });
    stage.hang("n0");
    await stage.advance(45_000);
    stage.hang("n1");
    await stage.advance(15_000, () => stage.now() - stage.host("n1").renewals.at(-1) >= 9_000);
    slowMs.set("sim/mass-silence", 24_000);
    await stage.advance(6_000, () => slowMs.size === 0);
    slowMs.set("sim/cases", 16_000);
    await stage.advance(60_000);
    expect(sent(stage, "powerOff")).toEqual([]);
  }
});

test("a yes to a fence ends with its Lease, which may have moved before it went", async () => {
  const stage = await createStage({ policy: { fence: "approve" } });
  stage.mute("n0");
  await stage.advance(17_000);
  await stage.answer(stage.api().release({ target: "node/n0", by: "ada", fence: true }));
  stage.living()[0].stall(85_000);
  stage.mute("n0", false);
  await stage.advance(80_000);
  stage.deleteNode("n0");
  await stage.advance(60_000);
  expect(sent(stage, "powerOff")).toEqual([]);
});

test("a cleanup does not give up a machine that is left off before anybody has been told so", async () => {
  const stage = await createStage({ cloud: "hetzner", policy: { ...FENCING, fenceTimeoutMs: 90_000 } });
  const { id } = stage.host("n0");
  stage.model.world.stickMachine(id, { stop: "never" });
  stage.hang("n0");
  await stage.advance(300_000, () => stage.seen.has("hold: could-not-fence"));
  await stage.advance(20_000);
  stage.model.world.stickMachine(id, {});
  await stage.answer(stage.api().cleanup({}));
  expect(stage.seen).toContain("hold: left-off");
});

test.for(["iscsi", "disk"] as const)(
  "a placeholder keeps an ignored volume that nothing remembers on the deleted Node (%s)",
  async (storage) => {
    const apps = [
      { name: "db", on: ["n0"] },
      { name: "kept", on: ["n0"], storage, ignored: "claim" },
    ] as const;
    const stage = await createStage({ apps, policy: { sweepEveryMs: 3_600_000 } });
    const { api } = stage.model;
    await stage.rows.delete("sim/memories", "node/n0");
    stage.powerOff("n0");
    stage.deleteNode("n0");
    for (const pod of api.podsOn("n0")) if (pod.app === "kept") api.remove("pod", pod, { forced: true });
    await stage.advance(1_000);
    await stage.hint("pod/db/db-0");
    await untilSent(stage, "createNode");
    expect([sent(stage, "createNode").length, stage.ledger.violations]).toEqual([1, []]);
  },
);

test("no claim is discarded on an old reading of the other members", async () => {
  for (const seed of SEEDS) {
    let isDone = false;
    async function listener({ plan }: IncidentView): Promise<void> {
      if (isDone || !plan.steps.some(({ action }) => action === "discard")) return;
      isDone = true;
      stage.terminate("n1");
      await stage.living()[0].clock.sleep(24_000);
    }
    const apps = [{ name: "db", on: ["n0", "n1"], storage: "local", replicated: "claim" }] as const;
    const stage = await createStage({ seed, apps, listener, policy: { discardLocalAfterMs: 90_000, fence: "off" } });
    stage.terminate("n0");
    await stage.advance(200_000);
    expect([isDone, sent(stage, "remove claim")]).toEqual([true, []]);
  }
});

test("a turn that was taken and not used still waits for the member before it", async () => {
  const stage = await createStage({
    nodes: ["n0", "n1", "n2", "n3", "n4"],
    apps: [{ name: "db", on: ["n0", "n1", "n2", "n3"], storage: "local", replicated: "claim" }],
    policy: { discardLocalAfterMs: 30_000, fence: "off" },
    isFunction: true,
  });
  stage.terminate("n0");
  stage.terminate("n1");
  await untilSent(stage, "remove volume");
  const [process] = stage.living();
  process.beforeWrite = (verb) => verb === "remove" && process.crash();
  await stage.advance(300_000, () => !process.alive);
  stage.hang("n4");
  expect(await holdsAfter(stage, 100_000)).toContainEqual(expect.objectContaining({ code: "one-at-a-time" }));
  expect(sent(stage, "remove claim")).toHaveLength(1);
});

test("a hook's last answer waits for the right credentials, though an heir has the node's name", async () => {
  const stage = await createStage({ policy: { drainOnNotice: true, terminationHooks: ["drain"] } });
  const faults = createFaults(stage, createRandom(0, 3), stage.now() + 200_000);
  faults.inject("termination hook", stage.host("n0"));
  await untilSent(stage, "patchNode");
  stage.links.cloud.credentials = "foreign";
  stage.terminate("n0");
  await stage.advance(12_000);
  faults.inject("name inherited", stage.host("n0"));
  await stage.advance(120_000);
  stage.links.cloud.credentials = "right";
  await expectSettled(stage);
});

test("a repair leaves the volume of an ignored pod that has ended", async () => {
  const stage = await createStage({ apps: [{ name: "web", on: ["n0"], kind: "Deployment", ignored: "pod" }] });
  const { id, machine } = stage.host("n0");
  const [disk] = machine.mounts;
  stage.controllerManager("slow");
  stage.shutDown("n0", 5_000, stage.model.world.reboot);
  await stage.advance(6_000);
  stage.model.world.detach(disk, id);
  await stage.advance(150_000);
  expect(sent(stage, "remove attachment")).toEqual([]);
});

test("a discard waits from the last death, though an heir came and went between two looks", async () => {
  const stage = await createStage({
    nodes: ["n0", "n1", "n2", "n3"],
    apps: [{ name: "db", on: ["n0", "n1", "n2"], storage: "local", replicated: "claim" }],
    policy: { discardLocalAfterMs: 90_000 },
  });
  stage.terminate("n0");
  stage.deleteNode("n0");
  await stage.advance(30_000);
  stage.living()[0].stall(60_000);
  stage.inherit("n0");
  await stage.advance(8_000);
  stage.terminate("n0");
  const diedAtMs = stage.now();
  await untilSent(stage, "remove claim");
  expect(sent(stage, "remove claim")).toHaveLength(1);
  expect(stage.now() - diedAtMs).toBeGreaterThanOrEqual(90_000);
});

test("the mark of a power-off does not pass to a VM that is made again under the id", async () => {
  const stage = await createStage({ cloud: "gcp", policy: FENCING });
  const { world, api } = stage.model;
  const { id } = stage.host("n0");
  stage.hang("n0");
  await stage.advance(200_000, () => "unmoor/fenced" in api.node.get("n0").annotations);
  await stage.loseStore(40_000);
  await stage.advance(10_000);
  world.recreate(id, "off");
  await stage.advance(400_000);
  expect([sent(stage, "powerOff").length, sent(stage, "powerOn")]).toEqual([1, []]);
});

test("a failing store does not open a dead machine in a rack to new pods", async () => {
  const stage = await createStage({ ...IN_RACK, policy: { watchEveryMs: 5_000 } });
  stage.controllerManager("slow");
  stage.powerOff("n0");
  await untilSent(stage, "remove pod");
  stage.links.store.throttled = 1;
  await stage.advance(25_000);
  expect(stage.model.api.node.get("n0")).toMatchObject({ ready: true, taints: [{ key: "unmoor/down" }] });
});

test("a pause that is given after a suspend, while the API server does not answer, lasts its time", async () => {
  const stage = await createStage();
  stage.living()[0].suspend(60_000);
  stage.links.api.throttled = 1;
  await stage.advance(61_000);
  await stage.answer(stage.api().pause({ by: "ada", forMs: 120_000 }));
  stage.links.api.throttled = 0;
  stage.powerOff("n0");
  await stage.advance(115_000);
  expect(sent(stage, "detach")).toEqual([]);
  await untilSent(stage, "detach");
  expect(sent(stage, "detach")).toHaveLength(1);
});

test("an order to release does not settle a damaged row that may have been a no to a fence", async () => {
  const stage = await createStage({ durationsMs: { reboot: 20_000 }, policy: FENCING });
  stage.hang("n0");
  stage.mute("n1");
  await stage.advance(40_000);
  const [{ id }] = await stage.unclosed();
  await stage.answer(stage.api().decide({ id, approved: false, by: "ada" }));
  stage.mute("n1", false);
  await stage.damageRow((all) => all.find((each) => each === "sim/cases") ?? all[0]);
  await stage.advance(20_000);
  stage.model.world.reboot(stage.host("n0").id);
  stage.model.time.after(20_001, () => stage.hang("n0"));
  await stage.advance(2_000);
  await stage.answer(stage.api().release({ target: "node/n0", by: "ada" }));
  expect(await holdsAfter(stage, 150_000)).toContainEqual(expect.objectContaining({ code: "store-damaged" }));
  expect(sent(stage, "powerOff")).toEqual([]);
});

test("a replica that stalls past its claim on a notice does not raise an alert that has ended", async () => {
  const stage = await createStage({ paged: true, responders: 2, policy: { ...FENCING, fence: "approve" } });
  const { stored } = stage.witness;
  let isStalled = false;
  stage.links.store.latencyMs = 20;
  stage.witness.stored = (process, table, key, text) => {
    stored(process, table, key, text);
    if (isStalled || !table.endsWith("/outbox") || !text.includes('"tries":1')) return;
    isStalled = true;
    stage
      .living()
      .find(({ name }) => name === process)
      .stall(90_000);
  };
  stage.hang("n0");
  await stage.advance(200_000, () => isStalled);
  await stage.advance(35_000);
  stage.recover("n0");
  await stage.advance(70_000);
  expect(isStalled).toBe(true);
  await expectSettled(stage);
});

test("a hang during an open incident is told of by its last heartbeat, though a crash delays its notice", async () => {
  for (const seed of SEEDS) {
    const policy = { ...FENCING, silentForMs: 60_000, fenceTimeoutMs: 600_000 };
    const stage = await createStage({ seed, paged: true, isFunction: true, policy });
    stage.links.cloud.ignoresStops = true;
    stage.hang("n0");
    await stage.answer(stage.api().drain({ target: "node/n0", by: "ada", timeoutMs: 90_000 }));
    await stage.advance(8_000);
    stage.living()[0].fuse = { calls: 20, lit: true };
    await stage.advance(400_000);
    expect(stage.ledger.violations).toEqual([]);
  }
});

test("a removal that is refused still says that its pod may have been marked as failed", async () => {
  for (const seed of SEEDS) {
    const stage = await createStage({ ...IN_RACK, seed, apps: [{ name: "db", on: ["n0"], storage: "iscsi" }] });
    const { api } = stage.links;
    const { bmc } = stage.host("n0");
    stage.powerOff("n0");
    bmc.isDown = true;
    await stage.advance(65_000);
    let tries = 0;
    stage.living()[0].beforeWrite = (verb) => {
      if (verb === "failPod") api[++tries <= 3 ? "throttled" : "lostWrites"] = 1;
    };
    stage.ledger.onWrite = ({ verb }) => {
      Object.assign(api, { throttled: 0, lostWrites: 0 });
      if (verb !== "failPod" || tries !== 4) return;
      stage.model.time.after(1_000, () => {
        bmc.isDown = false;
        stage.start("n0");
      });
    };
    await stage.answer(stage.api().release({ target: "node/n0", by: "ada", confirmOff: true }));
    await stage.advance(40_000);
    expect([tries, stage.ledger.violations]).toEqual([4, []]);
  }
});
