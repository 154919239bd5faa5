import { expect, test } from "vitest";
import { KEEP_OFF, OUT_OF_SERVICE } from "../../src/model/marks.ts";
import {
  advice,
  ago,
  attachment,
  decision,
  disk,
  type Given,
  KEY,
  lease,
  machine,
  NOW,
  node,
  order,
  pod,
  REF,
  traits,
  tried,
  use,
} from "./fixtures.ts";

const free = { volumeUses: [use({ disk: disk() })] };
const tainted = (ready = true) => node({ ready, taints: [OUT_OF_SERVICE], annotations: { "unmoor/taint": REF.id } });
const keptOff = (ready = true) => node({ ready, taints: [KEEP_OFF], volumesInUse: [] });
const RELEASE = ["keepOff", "forgetMounts", "delete"];
const deleting = (agoMs: number, held?: "attached"): Given => ({
  node: keptOff(),
  pods: [],
  volumeUses: [use({ disk: disk(held), attachment: attachment({ deletedAtMs: NOW - agoMs }) })],
});
const noNode = { ...free, node: undefined, lease: undefined };
const unaddressed = { traits: traits({ detach: "unaddressed", forcesDetach: false }) };
const afterAttachment = { traits: traits({ detach: "afterAttachment", forcesDetach: false }) };
const DETACH = { action: "detach", key: "detach:d-1" } as const;
const LIFT = { action: "liftFinalizers", key: "lift:pv" } as const;
const wedged = (): Given => ({ ...unaddressed, ...deleting(60_000, "attached") });
const stalled = { since: { "driver:attached": NOW - 10_000 } };
const attacher = pod({ name: "csi-0", uid: "csi", claims: [], storageRole: "attacher" });
const wedgedWith = (readyForMs?: number): Given => ({
  ...wedged(),
  notes: { ...stalled, displaced: [{ ...attacher, sinceMs: NOW - 60_000 }] },
  others: [{ ...attacher, uid: "new", node: "b", readyAtMs: readyForMs && NOW - readyForMs }],
});
/** An attachment that is being deleted, of a driver whose disks no source reads. */
const foreign = (power: "off" | "terminated", over = {}, record = {}): Given => ({
  ...deleting(0),
  machines: [machine(power)],
  lease: undefined,
  volumeUses: [
    use({ diskRef: undefined, disk: undefined, attachment: attachment({ deletedAtMs: 0, ...record }), ...over }),
  ],
});
const NO_ID = { machine: undefined };
const ceph = (over: Given = {}): Given => ({
  lease: lease(60_000),
  node: node({ ready: false }),
  policy: { taintFor: ["driver"] },
  volumeUses: [use({ diskRef: undefined, disk: undefined })],
  ...over,
});
const detaching = (forMs: number): Given => ({
  volumeUses: [use({ disk: disk("detaching") })],
  notes: { since: { "detaching:pv": NOW - forMs } },
});
const unreachable = {
  unreachable: "No reply",
  node: undefined,
  lease: undefined,
  pods: [],
  volumeUses: [use({ attachment: undefined, volume: undefined })],
};

const orderedBlind = (forMs: number): Given => ({
  ...unreachable,
  ...unaddressed,
  notes: {
    order: order(forMs),
    since: { unreachable: NOW - forMs },
  },
});

const other = use({
  name: "other",
  key: "other",
  listed: true,
  volume: undefined,
  diskRef: { provider: "cloud", id: "d-2" },
  disk: disk(),
});

test.each<[string, Given, string[]]>([
  ["the provider's detach comes first", {}, ["detach"]],
  ["then Kubernetes is told, and new pods are kept off", free, RELEASE],
  [
    "which Kubernetes sees to itself once the Node is NotReady",
    { ...free, node: node({ ready: false }) },
    ["forgetMounts", "delete"],
  ],
  [
    "no pod goes while the Node cannot be closed to its replacement",
    { ...free, attempts: [tried({ action: "keepOff", key: "keepOff" }, "refused", 0)] },
    ["ask step-refused"],
  ],
  [
    "a disk that another machine holds is not ours to detach",
    { volumeUses: [use({ disk: disk("attached", "m-2") })] },
    RELEASE,
  ],
  ["a root disk is never detached", { machines: [machine("off", { rootDisks: ["d-1"] })] }, ["ask root-disk"]],
  ["a DaemonSet's pod is never deleted", { ...free, pods: [pod({ bound: true })] }, ["ask bound-pod"]],
  ["a detach under way is watched", detaching(9999), ["wait detaching"]],
  ["and forced after the grace", detaching(10_000), ["force detach"]],
  [
    "an accepted detach is not repeated while reads lag",
    { attempts: [tried(DETACH, "done", 2000)] },
    ["wait detaching"],
  ],
  ["a refused detach releases nothing", { attempts: [tried(DETACH, "refused", 1000)] }, ["ask step-refused"]],

  ["where a detach names no machine, the driver goes first", unaddressed, RELEASE],
  ["and has its turn", { ...unaddressed, ...deleting(1000, "attached") }, ["wait driver"]],
  ["a wedged driver loses its finalizer first", { ...wedged(), notes: stalled }, ["liftFinalizers"]],
  [
    "but its grace restarts with each disk that it gets off the machine",
    { ...wedged(), notes: { since: { "driver:attached,attached": NOW - 60_000 } } },
    ["wait driver"],
  ],
  ["it has none while its controller is down", wedgedWith(), ["wait driver"]],
  ["it counts from when the replacement is Ready", wedgedWith(9_999), ["wait driver"]],
  ["and ends then", wedgedWith(10_000), ["liftFinalizers"]],
  ...[{ phase: "Failed" }, { containers: "waiting" as const }, {}].map((state): [string, Given, string[]] => [
    `no pod (${JSON.stringify(state)}) lets such a detach go while an attachment is left`,
    { ...unaddressed, node: keptOff(), pods: [pod({ ...state, deletedAtMs: 0 })], notes: stalled },
    ["delete"],
  ]),
  [
    "with no attachment, the driver has its grace too",
    { ...unaddressed, pods: [], node: keptOff(), volumeUses: [use({ attachment: undefined })] },
    ["wait driver"],
  ],
  [
    "and its call is waited out",
    {
      ...unaddressed,
      node: keptOff(),
      pods: [],
      volumeUses: [use({ attachment: undefined })],
      attempts: [tried(LIFT, "done", 14_999)],
    },
    ["wait driver-call"],
  ],
  [
    "before the detach",
    {
      ...unaddressed,
      node: keptOff(),
      pods: [],
      volumeUses: [use({ attachment: undefined })],
      attempts: [tried(LIFT, "done", 15_000)],
    },
    ["detach"],
  ],
  [
    "one that got no answer holds everything, even with the disk free",
    { ...unaddressed, ...free, attempts: [tried(DETACH, "unknown", 5000)] },
    ["wait detach-in-doubt"],
  ],
  ["where the attacher would undo a detach, Kubernetes goes first", afterAttachment, RELEASE],

  ["a deleted Node gets a placeholder", noNode, ["delete", "placeholder"]],
  [
    "but not while a Lease of its name may be moving",
    { ...noNode, lease: lease(1000), pods: [] },
    ["wait lease-fresh"],
  ],
  [
    "without placeholders, the attachment is deleted once the pod is",
    { ...noNode, pods: [], policy: { placeholderNode: false } },
    ["delete"],
  ],

  ["the driver has its grace", deleting(9999), ["wait driver"]],
  ["then its finalizer is lifted", deleting(10_000), ["liftFinalizers"]],
  ["but not for a driver whose disks cannot be read", foreign("terminated"), ["wait driver"]],
  [
    "unless the machine is gone, and the PersistentVolume too",
    foreign("terminated", { volume: undefined }),
    ["liftFinalizers"],
  ],
  ["or the driver's id for the node", foreign("terminated", {}, NO_ID), ["liftFinalizers"]],
  ["which the CSINode may still have", { ...foreign("terminated", {}, NO_ID), drivers: ["driver"] }, ["wait driver"]],
  [
    "or the attachment, in the driver's own form",
    foreign("terminated", {}, { ...NO_ID, hasNodeId: true }),
    ["wait driver"],
  ],
  ["a machine that is only off may bring either back", foreign("off", { volume: undefined }, NO_ID), ["wait driver"]],
  [
    "an attachment that Kubernetes has forgotten is deleted",
    foreign("terminated", { volume: undefined }, { deletedAtMs: undefined }),
    ["delete"],
  ],
  [
    "a release is not over while the source shows the disk on the machine",
    { node: keptOff(false), pods: [], volumeUses: [use({ attachment: undefined })] },
    ["detach"],
  ],

  ["for a driver in taintFor, the pods go first, and its entry stays", ceph(), ["delete"]],
  ["then comes the out-of-service taint", ceph({ pods: [] }), ["taint"]],
  ["which stays while an attachment does", ceph({ pods: [], node: tainted(false) }), ["wait controller"]],
  ["and no longer, even on a Node that is Ready", ceph({ pods: [], volumeUses: [], node: tainted() }), ["unmark"]],
  [
    "nor past a read that fails",
    ceph({ pods: [], node: tainted(false), machines: [machine("unknown")] }),
    ["unmark", "wait cloud-unknown"],
  ],
  [
    "where a pod with a claim must stay, the entry is edited instead",
    ceph({ pods: [pod(), pod({ name: "kept", uid: "kept", claims: ["kept"], ignored: true })] }),
    ["forgetMounts", "delete"],
  ],
  ["no other driver gets the taint", ceph({ pods: [], policy: { taintFor: ["ceph"] } }), ["forgetMounts"]],

  ["our taint stays while the dead Node says Ready", { node: keptOff(), pods: [], volumeUses: [] }, ["wait marked"]],
  ["and goes once it is NotReady", { node: keptOff(false), pods: [], volumeUses: [] }, ["unmark"]],
  [
    "or at once when the machine leaves off",
    { node: keptOff(), machines: [machine("changing")] },
    ["unmark", "wait changing"],
  ],
  [
    "but not while it reads off with no proof",
    {
      node: keptOff(),
      machines: [machine("off")],
      lease: lease(1_000),
      ids: [{ from: "providerID", machine: REF }],
      notes: { death: { machine: REF.id, stamp: "s1", systemUuid: "hardware-1", contested: false } },
    },
    ["wait lease-fresh"],
  ],
  [
    "someone else's taint is left",
    { node: node({ ready: false, taints: [OUT_OF_SERVICE] }), pods: [], volumeUses: [] },
    [],
  ],

  [
    "without the API server, a machine that is gone is still detached from",
    { ...unreachable, machines: [machine("terminated")] },
    ["detach", "wait api-unreachable"],
  ],
  ["one that is off waits for a person", unreachable, ["wait api-unreachable"]],
  [
    "a taint comes off a restarted machine even when little else can be read",
    { ...unreachable, node: tainted(), machines: [machine("running")] },
    ["unmark"],
  ],
  [
    "on a person's word, an unaddressed detach goes in a real outage",
    orderedBlind(10_000),
    ["detach", "wait api-unreachable"],
  ],
  ["but not after one failed read", orderedBlind(0), ["wait api-unreachable", "wait api-unreachable"]],
  [
    "nor where it is only unmoor that is shut out",
    { ...orderedBlind(60_000), shutOut: true },
    ["wait api-unreachable"],
  ],
  [
    "nor once the driver may be at work",
    { ...orderedBlind(10_000), attempts: [tried({ action: "taint", key: "taint" }, "done", 11_000)] },
    ["wait api-unreachable"],
  ],
  [
    "a disk that cannot be detached does not keep the others down",
    {
      node: node({ volumesInUse: [KEY, "other"] }),
      volumeUses: [use(), other],
      attempts: [tried(DETACH, "refused", 1000)],
    },
    ["keepOff", "forgetMounts", "ask step-refused"],
  ],
])("%s", (_name, given, expected) => {
  expect(advice(given)).toEqual(expected);
});

test.each([
  [undefined, true],
  ["died", true],
  ["drained", undefined],
  ["timed-out", undefined],
] as const)("after a person's drain that ended as %s, a release is ordered: %s", (end, ordered) => {
  const drain = { by: "ops", manual: true, atMs: NOW - 60_000, deadlineAtMs: NOW + 60_000, end };
  expect(decision({ notes: { drain } }).plan.steps[0]?.ordered).toBe(ordered);
});

test("a drain goes on trying an eviction for as long as a budget refuses it", () => {
  const drain = { by: "ops", manual: true, atMs: NOW - 300_000, deadlineAtMs: NOW + 300_000 };
  const attempts = Array.from({ length: 60 }, () => tried({ action: "evict", key: "evict:db-0-uid" }, "retry", 5000));
  const given = { machines: [machine("running")], node: node({ unschedulable: true }), notes: { drain }, attempts };
  expect(advice(given)).toEqual(["evict", "wait draining"]);
});

test("a pod that is left where it is, because its node is ignored midway, is not called released", () => {
  const { notes } = decision({});
  expect(decision({ notes, node: node({ ignored: true }), lease: lease(60_000) }).ending?.state).toBe("abandoned");
});

test("a finalizer that keeps its volume attached for good, is a person's to look into", () => {
  const kept = pod({ forced: true, deletedAtMs: 0, finalizers: ["example.com/listed"] });
  const pods = [kept, pod({ uid: "other", claims: [], ignored: true })];
  const given = { ...free, pods, node: node({ unschedulable: true, volumesInUse: [] }) };
  const notes = { since: { "pod-finalizer/attached:shop/db-0": NOW - 300_000 } };
  expect(advice({ ...given, notes, policy: { podFinalizers: kept.finalizers } })).toContain("ask pod-finalizer");
});

test("a person's word frees nothing while a detach that names no machine may still land", () => {
  const given = {
    machines: [machine("unknown")],
    node: node({ ready: false }),
    lease: lease(400_000),
    traits: traits({ detach: "unaddressed" }),
    notes: { confirmation: { by: "ops", at: ago(0), uid: "a-uid", stamp: "s1" } },
  };
  const detach = (agoMs: number) => [tried({ action: "detach", key: "detach:d-1" }, "unknown", agoMs)];
  expect(advice({ ...given, attempts: detach(10_000) })).toEqual(["wait detach-in-doubt"]);
  expect(advice({ ...given, attempts: detach(60_000) })).toContain("delete");
});
