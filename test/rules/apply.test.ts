// What is checked between a plan and its writes, and what the writes are.
import { expect, test } from "vitest";
import { apply } from "../../src/apply/apply.ts";
import { KEEP_OFF } from "../../src/model/marks.ts";
import { DEFAULT_POLICY } from "../../src/model/policy.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { openStore } from "../../src/store/store.ts";
import {
  ago,
  decision,
  disk,
  type Given,
  KEY,
  lease,
  machine,
  NOW,
  node,
  pod,
  silent,
  snapshotOf,
  traits,
  tried,
  use,
} from "./fixtures.ts";

/** Plans, and then applies in a world that `changed` and the clocks have moved on. */
async function applied(given: Given, options = {}) {
  const {
    changed = {},
    answers = {},
    afterMs = 0,
    wallStepMs = 0,
    readMs = 0,
    turn = { afterMs: 0, comes: true },
  } = options;
  const snapshot = snapshotOf(given);
  const { permitted, notes } = decision(given);
  const [{ claim, disk: held }] = snapshot.volumeUses;
  const world = { ...snapshot, claim, disk: held, pod: snapshot.pods[0], machine: snapshot.machines[0], ...changed };
  let nowMs = NOW + afterMs;
  const writes = [];
  const write =
    (name: string) =>
    async (...args) => {
      writes.push({ name, args: args.slice(0, -1), deadline: args.at(-1) });
      return answers[name] ?? { result: "done", resourceVersion: `after ${name}` };
    };
  const slowly = (value) => async () => {
    await Promise.resolve();
    nowMs += readMs;
    return [value];
  };
  const cluster = {
    get: async (kind) => world[kind],
    list: async (_kind, _filter, keep) => [world.pod].filter((each) => each && keep(each)),
    copy: async () => ({}),
    ...Object.fromEntries(["patchNode", "setVolumesInUse", "failPod", "remove"].map((name) => [name, write(name)])),
  };
  const source = {
    name: "cloud",
    provider: "cloud",
    traits: snapshot.traits,
    power: { read: slowly(world.machine), powerOff: write("powerOff") },
    disks: {
      read: slowly(world.disk),
      detach: write("detach"),
      async turn() {
        nowMs += turn.afterMs;
        return turn.comes;
      },
    },
  };
  const clock = { now: () => nowMs, wall: () => nowMs + wallStepMs };
  const store = openStore(memoryRows(), "prod");
  const deps = {
    cluster,
    sources: [source],
    store,
    clock,
    policy: DEFAULT_POLICY,
    snapshot,
    notes,
    deadline: ago(-900_000),
  };
  const results = [];
  await apply(permitted, deps, async () => async (ended) => void results.push(ended.result));
  return { writes, names: writes.map(({ name }) => name), results };
}

const free = { volumeUses: [use({ disk: disk() })] };
const RELEASE = ["patchNode", "setVolumesInUse", "failPod", "remove"];
const DELETION = { action: "delete", key: "delete:db-0-uid" } as const;
const lastResort: Given = {
  traits: traits({ detach: "unaddressed" }),
  pods: [],
  node: node({ volumesInUse: [] }),
  volumeUses: [use({ attachment: undefined })],
  attempts: [tried({ action: "liftFinalizers", key: "lift:pv" }, "done", 15_000)],
};
const idle = (over = {}) => pod({ name: "web", uid: "web-uid", claims: [], ...over });
const later = (changed: object) => ({ afterMs: 1_001, changed });

test("a release leaves nothing that frees a volume, and fails each pod before it deletes it", async () => {
  const { writes } = await applied({ ...free, node: node({ volumesInUse: [KEY, "kept"] }) });
  expect(writes).toMatchObject([
    { name: "patchNode", args: [{ resourceVersion: "1" }, { taints: [KEEP_OFF] }] },
    { name: "setVolumesInUse", args: [{ resourceVersion: "after patchNode" }, ["kept"]] },
    { name: "failPod", args: [{ uid: "db-0-uid", resourceVersion: "1" }] },
    { name: "remove", args: ["pod", { uid: "db-0-uid", resourceVersion: "after failPod" }] },
  ]);
});

// biome-ignore format: a row a case
test.each([
  ["a pod is deleted even if its status may not be patched", free, { answers: { failPod: { result: "refused" } } }, RELEASE],
  ["or if that patch keeps failing", { ...free, attempts: [90_000, 60_000, 30_000].map((agoMs) => tried(DELETION, "retry", agoMs)) }, { answers: { failPod: { result: "retry" } } }, RELEASE],
  ["but not when it first fails", free, { answers: { failPod: { result: "retry" } } }, RELEASE.slice(0, 3)],
  ["nor if a kubelet may have reported on it", free, { answers: { failPod: { result: "stale" } } }, RELEASE.slice(0, 3)],
  ["one that has ended keeps its status", { ...free, pods: [pod({ phase: "Succeeded", deletedAtMs: 0 })] }, {}, ["patchNode", "setVolumesInUse", "remove"]],
  ["no pod goes unless new ones are kept off", free, { answers: { patchNode: { result: "retry" } } }, ["patchNode"]],

  ["a proof that has aged is made again", free, { afterMs: 70_000 }, RELEASE],
  ["and fails on a machine that has been started", free, later({ machine: machine("running") }), []],
  ["or cannot be read", free, later({ machine: machine("unknown") }), []],
  ["or is not found, with no witness", free, later({ machine: machine("missing") }), []],
  ["or whose Lease has moved", free, later({ lease: lease(0, "s2") }), []],
  ["it ages in a suspend too", free, { wallStepMs: 70_000, changed: { machine: machine("running") } }, []],
  ["and while the wall clock steps back", free, { ...later({ machine: machine("running") }), wallStepMs: -600_000 }, []],
  ["a read that takes over 5 s proves nothing", {}, { readMs: 5_001 }, []],
  ["a detach always reads the machine again", {}, { changed: { machine: machine("running") } }, []],

  ["a wait for a detach's turn does not age its proof", {}, { turn: { afterMs: 9_000, comes: true } }, ["detach"]],

  ["a mark that is put on the Node after the plan is seen", free, later({ node: node({ ignored: true }) }), []],
  ["on a pod", free, later({ pod: pod({ ignored: true }) }), []],
  ["on a pod with no volume, before a power-off", silent({}, { pods: [pod(), idle()] }), later({ pod: idle({ ignored: true }) }), []],
  ["on a claim", {}, later({ claim: { ...use().claim, ignored: true } }), []],
  ["on a namespace", {}, later({ namespace: { name: "shop", ignored: true } }), []],

  ["a detach that names no machine goes while the dead one holds the disk", lastResort, {}, ["detach"]],
  ["and only after whatever else lets a disk move", { ...lastResort, pods: [pod()] }, {}, ["patchNode", "failPod", "remove", "detach"]],
  ["not after a stall in which the disk has moved", lastResort, { afterMs: 70_000, changed: { disk: disk("attached", "m-2") } }, []],
  ["nor while the disk is moving", lastResort, { changed: { disk: disk("detaching") } }, []],

  ["a power-off goes to a machine that is still silent", silent(), {}, ["powerOff"]],
  ["not after a heartbeat", silent(), { changed: { lease: lease(0, "s2") } }, []],
  ["nor once its Node is Ready again", silent(), { changed: { node: node({ ready: true }) } }, []],
  ["nor to another boot", silent(), { changed: { machine: machine("running", { boot: "2" }) } }, []],
  ["nor on guards that were checked long ago", silent(), { afterMs: 10_001 }, []],
])("%s", async (_name, given, world, expected) => {
  const { names, results } = await applied(given, world);
  expect(results).not.toEqual([]);
  expect(names).toEqual(expected);
});

test.each([
  ["the plan's reads", free, {}, 0],
  ["the reads that replaced them", free, { afterMs: 8_000 }, 8_000],
  ["the asking, however late the answer", {}, { afterMs: 500, readMs: 4_000 }, 500],
])("the deadline that a write takes to its transport is 5 s from %s", async (_name, given, world, askedAfterMs) => {
  const { writes } = await applied(given, world);
  expect(writes[0].deadline).toEqual(ago(-askedAfterMs - 5_000));
  expect(writes.at(-1).deadline).toEqual(writes[0].deadline);
});

test("a pod whose mark as failed was never sent is not deleted, however often that has happened", async () => {
  const attempts = [90_000, 80_000, 70_000].map((ms) => tried(DELETION, "retry", ms));
  const given = { ...free, node: node({ ready: false, volumesInUse: [] }), attempts };
  expect((await applied(given, { answers: { failPod: { result: "retry" } } })).names).toEqual(["failPod", "remove"]);
  const { names, results } = await applied(given, { changed: { machine: machine("unknown") }, afterMs: 1500 });
  expect([names, results]).toEqual([[], ["retry"]]);
});

test("a person's word is refused for good by a source that answers only the check before a step", async () => {
  const confirmation = { by: "ops", at: ago(0), uid: "a-uid", stamp: "s1" };
  const given = {
    node: node({ ready: false }),
    lease: lease(90_000),
    machines: [machine("unknown")],
    notes: { confirmation },
  };
  expect((await applied(given, { afterMs: 1500 })).names).toContain("setVolumesInUse");
  const { names, results } = await applied(given, { changed: { machine: machine("running") }, afterMs: 1500 });
  expect([names, results[0]]).toEqual([[], "refused"]);
});

test("a detach that gets no turn is neither sent nor counted as a try", async () => {
  expect(await applied({}, { turn: { afterMs: 5_000, comes: false } })).toMatchObject({ names: [], results: [] });
});

test("detaches that have queued for long are left to the next plan, which heeds a pause", async () => {
  const uses = Array.from({ length: 20 }, (_, at) =>
    use({
      name: `pv-${at}`,
      key: `${KEY}-${at}`,
      diskRef: { provider: "cloud", id: `d-${at}` },
      disk: { ...disk("attached"), id: `d-${at}` },
    }),
  );
  const count = async (afterMs: number) =>
    (await applied({ volumeUses: uses }, { turn: { afterMs, comes: true } })).names.filter((name) => name === "detach")
      .length;
  expect(await count(0)).toBe(20);
  expect(await count(3000)).toBe(1);
});
