import { expect, test } from "vitest";
import {
  advice,
  ago,
  decision,
  fenceIn,
  type Given,
  lease,
  machine,
  NOW,
  no,
  node,
  pod,
  REF,
  silent,
  traits,
  tried,
  yes,
} from "./fixtures.ts";

const ordered = (agoMs = 0) => ({ notes: { answers: [yes("fence", { at: ago(agoMs) })] } });
const hasty = { ...ordered(), node: node() };
const watched = (what: string, forMs: number) => ({
  notes: { fence: { ...fenceIn("silent", forMs), watched: { what, sinceMs: NOW - forMs } } },
});
const erasing = { machines: [machine("running", { stopErasesStorage: true })] };
const osd = pod({ name: "osd", uid: "osd", claims: [], storageRole: "engine" });
const fenced = (subject: string, agoMs: number, controlPlane = false) => ({
  subject,
  atMs: NOW - agoMs,
  controlPlane,
  over: !controlPlane,
});
const controlPlane = { node: node({ ready: false, controlPlane: true }) };
const cordoned = { node: node({ ready: false, unschedulable: true }) };
const started = (agoMs: number) => ({ machines: [machine("running", { startedAtMs: NOW - agoMs })] });
const wasDown = (agoMs: number) => ({ notes: { lastDown: { atMs: NOW - agoMs, heartbeat: false } } });
const mass = { heartbeats: { nodes: 5, moving: 3, silent: 2 } };
const threeFences = (agoMs: number) => ({ fences: ["b", "c", "d"].map((name) => fenced(`node/${name}`, agoMs)) });
const STOP = { action: "powerOff", key: "powerOff" } as const;
const stopping = (agoMs: number): Given => ({
  machines: [machine("changing")],
  lease: lease(900_000),
  node: node({ ready: false, annotations: { "unmoor/fenced": REF.id } }),
  notes: { fence: fenceIn("stopping", agoMs) },
  attempts: [tried(STOP, "done", agoMs)],
});
const offAndClear = (over = {}): Given => ({
  node: node({ annotations: { "unmoor/fenced": REF.id } }),
  pods: [],
  volumeUses: [],
  machines: [machine("off", over)],
});

test.each<[string, Given, string[]]>([
  ["a machine watched for silentFor is powered off", silent(), ["powerOff"]],
  ["not a moment sooner, however old its Lease", silent({ stillSinceMs: NOW - 59_999 }), ["wait silent"]],
  ["not if it strands nothing", silent({}, { pods: [], volumeUses: [] }), []],
  ["a cordoned node gets five times as long", silent({ stillSinceMs: NOW - 299_999 }, cordoned), ["wait silent"]],
  ["and no longer", silent({ stillSinceMs: NOW - 300_000 }, cordoned), ["powerOff"]],
  [
    "the count restarts when the power state has changed",
    silent({}, watched("s1 an-earlier-boot ", 300_000)),
    ["wait silent"],
  ],
  ["or was seen to, before the Lease was late", silent({}, wasDown(399_000)), ["wait silent"]],
  ["unless the kubelet has reported since", silent({}, wasDown(400_001)), ["powerOff"]],
  ["it counts from a start that the cloud dates", silent({}, started(59_999)), ["wait silent"]],
  ["and for no longer", silent({}, started(60_000)), ["powerOff"]],
  ["a stored count goes on", silent({ stillSinceMs: NOW }, watched("s1  ", 60_000)), ["powerOff"]],
  ["by default a person is asked", silent({}, { policy: {} }), ["ask needs-approval"]],
  ["other Leases must be moving", silent({ heartbeats: { nodes: 1, moving: 0, silent: 1 } }), ["ask no-other-lease"]],

  ["two of five silent is a mass silence", silent(mass), ["ask mass-silence"]],
  ["two of six is not", silent({ heartbeats: { nodes: 6, moving: 4, silent: 2 } }), ["powerOff"]],
  ["one of two is not", silent({ heartbeats: { nodes: 2, moving: 1, silent: 1 } }), ["powerOff"]],
  [
    "its hold outlasts it by silentFor",
    silent({ heartbeats: { nodes: 5, moving: 4, silent: 1, massSilenceAtMs: NOW - 59_999 } }),
    ["wait mass-silence"],
  ],
  ["three fences in the hour are the limit", silent(threeFences(3_599_999)), ["ask fence-limit"]],
  ["older ones do not count", silent(threeFences(3_600_000)), ["powerOff"]],
  [
    "a control-plane node needs two living peers",
    silent({ peers: { count: 2, alive: 2 } }, controlPlane),
    ["powerOff"],
  ],
  ["one is too few", silent({ peers: { count: 1, alive: 1 } }, controlPlane), ["ask control-plane"]],
  ["and all must live", silent({ peers: { count: 4, alive: 3 } }, controlPlane), ["ask control-plane"]],

  [
    "a person's word stands in for the watch, the cap and the mass silence",
    silent({ ...mass, ...threeFences(0), stillSinceMs: NOW }, { ...ordered(), policy: {} }),
    ["powerOff"],
  ],
  ["it does not wait for NotReady", silent({ stillSinceMs: NOW - 15_000 }, hasty), ["powerOff"]],
  ["unless the Lease has not been watched", silent({ stillSinceMs: NOW - 14_999 }, hasty), ["wait still-ready"]],
  ["or has only just fallen late", silent({}, { ...hasty, lease: lease(25_999) }), ["wait still-ready"]],
  ["or is one of many", silent(mass, hasty), ["wait still-ready"]],
  ["or no other moves", silent({ heartbeats: { nodes: 1, moving: 0, silent: 1 } }, hasty), ["wait still-ready"]],
  ["it lapses with the next heartbeat", silent({}, { ...ordered(400_001), policy: {} }), ["ask needs-approval"]],
  ["it does not override fence: off", silent({}, { ...ordered(), policy: { fence: "off" } }), ["ask silent"]],
  ["nor the loss of data", silent({ atRisk: ["the local volume shop/data"] }, ordered()), ["ask fence-destroys-data"]],
  [
    "nor an ignored pod",
    silent({}, { ...ordered(), pods: [pod(), pod({ uid: "other", claims: [], ignored: true })] }),
    ["ask fence-hits-ignored"],
  ],
  [
    "nor one control-plane node at a time",
    silent({ fences: [fenced("node/b", 0, true)] }, { ...ordered(), ...controlPlane }),
    ["ask one-control-plane"],
  ],

  [
    "nor a machine that cannot be stopped",
    silent({}, { ...ordered(), machines: [machine("running", { cannotStop: "it is a one-time Spot instance" })] }),
    ["ask cannot-stop"],
  ],
  [
    "a yes lapses after 15 minutes",
    silent({}, { ...ordered(900_001), lease: lease(999_000), policy: {} }),
    ["ask needs-approval"],
  ],
  [
    "by the wall clock too, as after a suspend",
    silent({}, { ...ordered(), wallOffsetMs: 900_001, policy: {} }),
    ["ask needs-approval"],
  ],
  [
    "a denial stands, even where unmoor would decide",
    silent({}, { notes: { answers: [no("fence")] } }),
    ["ask denied"],
  ],

  [
    "a step of the wall clock shortens no watch",
    silent({ stillSinceMs: NOW - 26_000 }, { wallOffsetMs: 600_000 }),
    ["wait silent"],
  ],
  ["nor does a suspend", silent({}, { ...watched("s1  ", 600_000), steadySinceMs: NOW - 1000 }), ["wait silent"]],

  [
    "a stop that would erase a storage engine's data asks a person",
    silent({}, { ...erasing, pods: [pod(), osd] }),
    ["ask fence-erases-data"],
  ],
  [
    "or a StatefulSet's hostPath",
    silent({}, { ...erasing, pods: [pod({ onNode: "hostPath" })] }),
    ["ask fence-erases-data"],
  ],
  ["whose yes is enough", silent({}, { ...erasing, ...ordered(), pods: [pod(), osd] }), ["powerOff"]],
  ["a stop that erases nothing does not ask", silent({}, { pods: [pod(), osd] }), ["powerOff"]],

  [
    "the mark is written once the stop has been accepted",
    { ...stopping(0), node: node({ ready: false }) },
    ["markFenced", "wait powering-off"],
  ],
  [
    "and not for one that got no answer",
    { ...stopping(0), node: node({ ready: false }), attempts: [tried(STOP, "unknown", 0)] },
    ["wait powering-off"],
  ],
  [
    "a power-off is not repeated while the machine reads running, since it may have been reset",
    silent({}, { ...stopping(120_000), machines: [machine("running")] }),
    ["wait powering-off"],
  ],
  [
    "nor forced where the source cannot",
    { ...stopping(30_000), traits: traits({ forcesPowerOff: false }) },
    ["wait powering-off"],
  ],
  [
    "nor forced on another boot",
    { ...stopping(30_000), machines: [machine("changing", { boot: "2" })] },
    ["wait powering-off"],
  ],
  ["our own stop is waited for", stopping(29_999), ["wait powering-off"]],
  ["then escalated", stopping(30_000), ["force powerOff"]],
  ["and at last given up", stopping(600_000), ["unmark", "ask could-not-fence"]],
  [
    "someone else's stop is never escalated",
    { machines: [machine("changing")], lease: lease(900_000) },
    ["wait changing"],
  ],

  ["a fenced machine is powered on once its pods and attachments are gone", offAndClear(), ["powerOn", "wait marked"]],
  ["never one that its group replaces", offAndClear({ replacedBy: "its Auto Scaling group" }), ["unmark"]],
  [
    "a cloud that has since become unsure of its storage does not keep it off",
    {
      ...offAndClear({ stopErasesStorage: true }),
      notes: { fence: fenceIn("stopping", 20_000) },
      attempts: [tried({ ...STOP, survives: true }, "done", 20_000)],
    },
    ["powerOn", "wait marked"],
  ],
  ["never one that somebody else stopped", { ...offAndClear(), node: node() }, []],
  [
    "a yes is spent once the machine is on again",
    silent(
      {},
      {
        notes: { ...ordered(60_000).notes, fence: fenceIn("off", 45_000) },
        attempts: [tried(STOP, "done", 50_000), tried({ action: "powerOn", key: "powerOn" }, "done", 41_000)],
      },
    ),
    ["wait booting"],
  ],
  [
    "a power-off that may still land outlasts a heartbeat from before a restart",
    {
      ...offAndClear(),
      node: undefined,
      machines: [machine("running")],
      lease: lease(1_000),
      notes: { lastDown: { atMs: NOW - 3_000, heartbeat: true }, fence: fenceIn("stopping", 20_000) },
      attempts: [tried(STOP, "unknown", 20_000)],
    },
    ["wait call-in-doubt"],
  ],
  [
    "a power-off mark from another store is given time to come true",
    { ...offAndClear(), machines: [machine("running")] },
    ["wait marked"],
  ],
])("%s", (_name, given, expected) => {
  expect(advice(given)).toEqual(expected);
});

test("a machine that a person stops after every power-off was refused is released, and stays off", () => {
  const attempts = [tried(STOP, "refused", 10_000)];
  const failed = decision(silent({}, { attempts, notes: { fence: fenceIn("silent", 90_000) } }));
  expect([failed.plan.holds[0].code, failed.ending?.state]).toEqual(["could-not-fence", "abandoned"]);
  const stopped = { node: node({ ready: false }), lease: lease(400_000), attempts, notes: failed.notes };
  expect(advice(stopped)).toEqual(["detach"]);
  expect(
    advice({ ...stopped, pods: [], volumeUses: [], notes: { ...decision(stopped).notes, displaced: [] } }),
  ).toEqual([]);
});

test("a release without --fence is refused with the question that --fence would answer", () => {
  const { plan } = decision(silent({ stillSinceMs: NOW }, { asked: "release" }));
  expect(plan).toMatchObject({
    steps: [],
    holds: [{ code: "silent", needsPerson: true }],
    question: { kind: "fence" },
  });
});

test("the power-off mark is not put back on a Node whose Lease has moved since the death", () => {
  const death = { machine: REF.id, stamp: "s0", systemUuid: "hardware-1", contested: false };
  const given = { ...offAndClear(), lease: lease(500), notes: { death, fence: fenceIn("off", 1000) } };
  expect(advice(given)).toContain("unmark");
  expect(advice({ ...given, node: node() })).not.toContain("markFenced");
});

test("a power-off that left no mark is kept in mind while the proof of the stop is incomplete", () => {
  const stopped: Given = {
    ids: [{ from: "providerID", machine: REF }],
    lease: lease(3000),
    pods: [],
    volumeUses: [],
  };
  const attempts = [tried(STOP, "unknown", 35_000)];
  expect([advice(stopped), advice({ ...stopped, attempts, notes: { fence: fenceIn("silent", 90_000) } })]).toEqual([
    [],
    ["markFenced", "wait call-in-doubt"],
  ]);
});

test.each([
  ["is not known", { ids: [], machines: [] }],
  ["cannot be read", { machines: [machine("unknown")] }],
])("where the machine %s, the power-off mark goes with a heartbeat, and stays without", (_name, over) => {
  const given = { node: node({ annotations: { "unmoor/fenced": REF.id } }), pods: [], volumeUses: [], ...over };
  expect([0, 60_000].map((ageMs) => advice({ ...given, lease: lease(ageMs) }).includes("unmark"))).toEqual([
    true,
    false,
  ]);
});

test.each(["stopping", "off"] as const)("a person is told of a machine that is not found once it is %s", (state) => {
  const given = { machines: [machine("missing")], lease: lease(400_000), pods: [], volumeUses: [] };
  const notes = { fence: fenceIn(state, 200_000) };
  expect(advice({ ...given, notes, attempts: [tried(STOP, "done", 200_000)] })).toContain("ask wrong-credentials");
});
