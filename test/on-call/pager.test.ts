// Who is woken by what, from whole stories in the simulator.

import { expect, test } from "vitest";
import { durationOf } from "../../src/diagnose/timing.ts";
import { podsDownIn } from "../../src/model/incident.ts";
import { createFaults } from "../simulation/faults.ts";
import { createPod } from "../simulation/model/workloads.ts";
import { pagerPort, type Received } from "../simulation/ports/pager.ts";
import { createRandom } from "../simulation/random.ts";
import { createStage, type StageOptions } from "../simulation/stage.ts";

const FIVE = ["n0", "n1", "n2", "n3", "n4"];

async function paged(options: StageOptions = {}) {
  const got: Received[] = [];
  const stage = await createStage({ ...options, wrap: pagerPort((message) => got.push(message)) });
  return {
    ...stage,
    got,
    told: () => got.map(({ type, urgency, page }) => `${type.split(".")[1]} ${urgency}${page ? " page" : ""}`),
    explain: (target: string) => stage.answer(stage.api().explain({ target })),
  };
}

const METAL = {
  nodes: ["n0", "n1", "n2"].map((name) => ({ name, identity: "metal" as const })),
  apps: [{ name: "db", on: ["n0"], storage: "iscsi" as const }],
};

test.each<[string, StageOptions]>([
  ["a node with no cloud id", METAL],
  ["a cloud's node", {}],
  ["a node whose fence is off", { policy: { fence: "off" } }],
  ["a node with local volumes", { apps: [{ name: "db", on: ["n0"], storage: "local" }] }],
])("a kubelet that is away for 32 s tells nobody: %s", async (_name, options) => {
  const s = await paged(options);
  s.mute("n0");
  await s.advance(32_000);
  expect((await s.unclosed()).length).toBe(1);
  s.mute("n0", false);
  await s.advance(600_000);
  expect(s.told()).toEqual([]);
});

test("a node with no cloud id that stays down pages once", async () => {
  const s = await paged(METAL);
  s.powerOff("n0");
  await s.advance(3 * 3_600_000);
  expect(s.told()).toEqual(["needs_person critical page"]);
});

test("a stuck rollout is a warning about its pod, and not about the node", async () => {
  const s = await paged({ apps: [{ name: "web", kind: "Deployment", on: ["n0"] }] });
  const [app] = s.model.apps;
  s.cordon("n0");
  createPod(s.model, app, 0);
  await s.advance(900_000);
  expect(s.told()).toEqual(["needs_person warning"]);
  expect(s.got[0]).toMatchObject({ hold: "in-use", title: expect.stringMatching(/A volume holds up web\/web-/) });
});

test.each([
  ["hang", "approval_needed warning"],
  ["powerOff", "held warning"],
] as const)("in observe mode, a %s warns and wakes nobody", async (fault, news) => {
  const s = await paged({ mode: "observe" });
  s[fault]("n0");
  await s.advance(600_000);
  expect(s.told()).toEqual([news]);
});

test("a question says that a yes goes past observe mode and a pause", async () => {
  const s = await paged({ mode: "observe" });
  await s.answer(s.api().pause({ by: "ann", reason: "upgrade" }));
  s.hang("n0");
  await s.advance(120_000);
  expect(s.got[0].lines.join()).toMatch(/ann has paused this cluster \(upgrade\).*only observes/);
});

test.each([
  [undefined, "held critical page"],
  ["node/n0", "held warning"],
])("a workload that a pause of %s keeps down is told of as %s", async (target, news) => {
  const s = await paged();
  await s.answer(s.api().pause({ by: "ann", target }));
  s.powerOff("n0");
  await s.advance(600_000);
  expect(s.told()).toEqual([news]);
});

test.each([12_000, 25_000])(
  "an outage of the API server for %d ms neither pages again nor ends the question",
  async (ms) => {
    const s = await paged({ apps: FIVE.slice(0, 3).map((node) => ({ name: `db-${node}`, on: [node] })) });
    s.hang("n0");
    await s.advance(120_000);
    const [{ id, approval }] = await s.unclosed();
    const outage = createFaults(s, { ...createRandom(1), scale: () => ms, int: () => ms }, s.now() + ms);
    await outage.inject("API server down", s.host("n0"));
    // The subject's own reconcile has to fall into the outage.
    await s.hint("node/n0");
    await s.advance(ms - 2000);
    const yes = () => s.answer(s.api().decide({ id, approved: true, by: "ann" }));
    await expect(yes()).rejects.toThrow("stays open");
    await s.advance(90_000);
    const after = await s.answer(s.api().incident(id));
    expect([after.approval, after.questions?.length]).toEqual([approval, 1]);
    await yes();
    await s.advance(300_000);
    expect(s.told()).toEqual(["approval_needed critical page", "acting info", "recovered info"]);
    expect(s.ledger.violations).toEqual([]);
  },
);

test.each<[string, StageOptions, (s) => void, number]>([
  ["deleted, and no longer found", { cloud: "hetzner" }, (s) => s.terminate("n2"), 120_000],
  ["silent for good", {}, (s) => s.mute("n2"), 900_000],
])("a node that is %s does not make the next hang a mass silence", async (_name, options, fault, sinceMs) => {
  const s = await paged(options);
  fault(s);
  await s.advance(sinceMs);
  s.hang("n0");
  await s.advance(120_000);
  expect(s.got).toMatchObject([
    { type: "incident.approval_needed", hold: "needs-approval", question: { kind: "fence" } },
  ]);
});

test("a mass silence that strands one node's pods is told as that node's question", async () => {
  const s = await paged();
  for (const node of ["n0", "n2"]) s.hang(node);
  await s.advance(300_000);
  expect(s.got).toMatchObject([{ type: "incident.approval_needed", hold: "mass-silence", page: true }]);
});

test("a mass silence pages once for all that it holds, and a workload that goes down later is told of too", async () => {
  const s = await paged({ nodes: FIVE, apps: FIVE.slice(0, 3).map((node) => ({ name: `db-${node}`, on: [node] })) });
  for (const node of ["n0", "n1"]) s.hang(node);
  await s.advance(400_000);
  expect(s.told()).toEqual(["needs_person critical page"]);
  s.hang("n2");
  await s.advance(400_000);
  expect(s.got.slice(1)).toMatchObject([{ subject: "node/n2", page: true }]);
});

test("a hung node whose members have local volumes pages, and the fence that it advises brings them back", async () => {
  const s = await paged({ apps: [{ name: "db", on: ["n0", "n1", "n2"], storage: "local" }] });
  s.hang("n0");
  await s.advance(90_000);
  expect(s.got).toMatchObject([{ page: true, hold: "local-volume", next: expect.stringContaining("--fence") }]);
  expect(await s.explain("pod/db/db-0")).toMatchObject({ state: "held", command: "unmoor release node/n0 --fence" });
  await s.answer(s.api().release({ target: "node/n0", by: "ann", fence: true }));
  await s.advance(400_000);
  expect(s.runningOn("db").sort()).toEqual(["n0", "n1", "n2"]);
  expect([s.told(), s.ledger.violations]).toEqual([
    ["needs_person critical page", "acting info", "recovered info"],
    [],
  ]);
});

test("no fence is advised where a stop would destroy the local volume", async () => {
  const s = await paged({
    nodes: [{ name: "n0", instanceStore: true }, "n1", "n2"],
    apps: [{ name: "db", on: ["n0"], storage: "local" }],
  });
  s.hang("n0");
  await s.advance(90_000);
  expect(s.got).toMatchObject([{ page: true, next: expect.not.stringContaining("--fence") }]);
});

test("a workload is told of within five minutes even while unmoor only has to wait", async () => {
  const s = await paged({ policy: { silentForMs: 3_600_000 } });
  s.hang("n0");
  await s.advance(280_000);
  expect(s.got).toMatchObject([
    { type: "incident.still_down", urgency: "warning", title: expect.stringContaining("db/db-0") },
  ]);
  await s.advance(1_800_000);
  expect(s.got).toHaveLength(1);
});

test("a freed pod that stays Pending pages, and stays in sight until it runs", async () => {
  const s = await paged();
  for (const node of ["n1", "n2"]) s.cordon(node);
  s.terminate("n0");
  await s.advance(600_000);
  expect(s.told()).toEqual(["acting info", "released info", "needs_person critical page"]);
  const [incident] = await s.unclosed();
  const { state, plan } = incident;
  expect([state, podsDownIn(plan)]).toEqual(["released", ["db/db-0"]]);
  expect(durationOf(incident, s.now())).toBeGreaterThan(600_000);
  expect(incident.phases.slice(-2).map(({ name }) => name)).toEqual(["start", "held"]);
  expect(await s.explain("pod/db/db-0")).toMatchObject({ state: "not-ours" });
  s.model.api.update("node", s.model.api.node.get("n1"), { unschedulable: false });
  await s.advance(180_000);
  expect([s.got.slice(3), await s.unclosed()]).toMatchObject([[{ type: "incident.recovered", resolves: true }], []]);
});

test("somebody's out-of-service taint on a node that reports is a warning, until it is lifted", async () => {
  const s = await paged();
  s.taint("n1");
  await s.advance(300_000);
  expect(s.got).toMatchObject([{ urgency: "warning", hold: "foreign-taint" }]);
  expect(await s.unclosed()).toMatchObject([{ state: "open", phases: [{ name: "detect" }, { name: "held" }] }]);
  expect(await s.explain("node/n1")).toMatchObject({
    state: "held",
    command: expect.stringMatching(/^kubectl taint node n1 /),
  });
  s.model.api.update("node", s.model.api.node.get("n1"), { taints: [] });
  await s.advance(120_000);
  expect([s.got.slice(1), await s.unclosed()]).toMatchObject([[{ resolves: true }], []]);
});

test.each(["hang", "powerOff"] as const)("a %s under a volume's last replica pages", async (fault) => {
  const s = await paged({ apps: [{ name: "db", on: ["n0"], storage: "longhorn", replicasOn: ["n0"] }] });
  s[fault]("n0");
  await s.advance(120_000);
  expect(s.got).toMatchObject([{ page: true, pods: ["db/db-0"] }]);
});

test("a no is taken while the API server is down, and stands after it", async () => {
  const s = await paged({ policy: { fence: "auto" } });
  for (const node of ["n0", "n2"]) s.mute(node);
  await s.advance(120_000);
  const [{ id }] = await s.unclosed();
  s.links.api.down = true;
  await s.answer(s.api().decide({ id, approved: false, by: "ann" }));
  s.links.api.down = false;
  s.mute("n2", false);
  await s.advance(600_000);
  expect(s.ledger.stops).toEqual([]);
});

test("a yes waits while many nodes have only just fallen silent", async () => {
  const s = await paged();
  s.hang("n0");
  await s.advance(120_000);
  const [{ id }] = await s.unclosed();
  const yes = () => s.answer(s.api().decide({ id, approved: true, by: "ann" }));
  s.mute("n1");
  await s.advance(25_000);
  await expect(yes()).rejects.toThrow("2 of 3 nodes are silent");
  await s.advance(120_000);
  expect(await yes()).toMatchObject({ approval: { decision: { approved: true } } });
});

test("nodes that are long silent do not dilute a mass silence of the rest", async () => {
  const nodes = Array.from({ length: 10 }, (_, n) => `n${n}`);
  const s = await paged({
    nodes,
    apps: nodes.slice(0, 3).map((node) => ({ name: `db-${node}`, on: [node] })),
    policy: { fence: "auto" },
  });
  for (const node of nodes.slice(7)) s.mute(node);
  await s.advance(900_000);
  for (const node of nodes.slice(0, 3)) s.mute(node);
  await s.advance(300_000);
  expect([s.ledger.stops, s.told()]).toEqual([[], ["needs_person critical page"]]);
});

test("a hold that comes back after its alert was resolved pages again", async () => {
  const s = await paged({ durationsMs: { detach: 30_000 } });
  await s.answer(s.api().pause({ by: "ann" }));
  s.powerOff("n0");
  await s.advance(120_000);
  await s.answer(s.api().resume({ by: "ann" }));
  await s.advance(60_000, () => s.got.length > 1);
  await s.answer(s.api().pause({ by: "bob" }));
  await s.advance(600_000);
  expect(s.told()).toEqual(["held critical page", "acting info", "held critical page"]);
});

test("an alert that is raised after the recovery is resolved too", async () => {
  const s = await paged({ nodes: [{ name: "n0", bootMs: 900_000 }, "n1", "n2"], policy: { fence: "auto" } });
  s.hang("n0");
  await s.advance(1_500_000);
  expect(s.told()).toEqual(["acting info", "recovered info", "needs_person warning", "recovered info"]);
  expect(s.got.at(-1).resolves).toBe(true);
});

test("a blip tells nobody on a node that has an older incident either", async () => {
  const s = await paged({ apps: [{ name: "web", kind: "Deployment", on: ["n0"] }], policy: { fence: "off" } });
  s.cordon("n0");
  createPod(s.model, s.model.apps[0], 0);
  await s.advance(900_000);
  s.mute("n0");
  await s.advance(32_000);
  s.mute("n0", false);
  await s.advance(300_000);
  expect(s.told()).toEqual(["needs_person warning"]);
});

test("an old mass silence goes on holding its own nodes, and not one that hangs alone hours later", async () => {
  const apps = ["n0", "n3"].map((node) => ({ name: `db-${node}`, on: [node] }));
  const s = await paged({ nodes: FIVE, apps, policy: { fence: "auto" } });
  for (const node of ["n3", "n4"]) s.mute(node);
  await s.advance(2 * 3_600_000);
  s.hang("n0");
  await s.advance(300_000);
  expect([s.ledger.stops.map(({ host }) => host.name), s.ledger.violations]).toEqual([["n0"], []]);
});

test("a machine that hangs while it shuts down is asked about, though its own pod has ended", async () => {
  const s = await paged({ apps: [{ name: "web", kind: "Deployment", on: ["n0"] }] });
  s.shutDown("n0");
  await s.advance(9000);
  s.hang("n0");
  await s.advance(150_000);
  expect(s.told()).toEqual(["approval_needed critical page"]);
});

test("a drain that runs out of time does not put off the news that a workload is down", async () => {
  const s = await paged({ ...METAL, apps: [{ name: "db", on: ["n0"], storage: "lvm" }] });
  s.powerOff("n0");
  await s.answer(s.api().drain({ target: "node/n0", by: "ops", timeoutMs: 120_000 }));
  await s.advance(280_000);
  expect(s.told()).toContain("still_down warning");
});
