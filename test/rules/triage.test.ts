// Which volumes and pods of a machine count as stranded, may go, or must stay.
import { expect, test } from "vitest";
import {
  advice,
  attachment,
  decision,
  disk,
  type Given,
  HOSTNAME,
  lease,
  machine,
  NOW,
  needs,
  node,
  pinnedTo,
  pod,
  REF,
  silent,
  use,
  ZONE,
} from "./fixtures.ts";

/** A volume that is no cloud's disk and has no attachment, with a claim of its own name. */
const volume = (name: string, spec = {}, over = {}) =>
  use({
    name,
    key: name,
    volume: { ...use().volume, name, claim: { namespace: "shop", name }, ...spec },
    claim: { ...use().claim, name, volume: name },
    attachment: undefined,
    diskRef: undefined,
    disk: undefined,
    ...over,
  });
const user = (name: string, claims: string[], over = {}) => pod({ name, uid: name, claims, ...over });
const pending = (name: string, claims: string[], over = {}) =>
  user(name, claims, { node: "b", phase: "Pending", ...over });
const REPLICA_SET = { owner: { kind: "ReplicaSet", name: "web", uid: "web-uid" } };

const off = { lease: lease(60_000), node: node({ ready: false, volumesInUse: [] }) };
const alone = (spec: object, over = {}): Given => ({
  volumeUses: [volume("own", spec)],
  pods: [user("p", ["own"], over)],
});
const beside = (other: object, volumeUses = []): Given => ({
  volumeUses: [use(), ...volumeUses],
  pods: [pod(), user("p", ["own"], other)],
});
const scratch = (spec: object): Given => ({
  ...alone(spec),
  volumeUses: [volume("own", spec, { claim: { ...use().claim, ephemeral: true } })],
});
const PINNED = pinnedTo("a");
const HOST_PATH = { local: true };
const NODE_LOCAL = needs(HOSTNAME, "a");
const SHARED = { shared: true };

const logs = volume("logs", SHARED, { attachment: attachment({ uid: "logs" }) });
const shipper = user("shipper", ["logs"], { bound: true });
const ignoredTwin = use({ name: "twin", volume: undefined, ignored: true });

const inZone: Given = {
  ...alone(pinnedTo("zone-1", ZONE)),
  loose: ["own"],
};
const rootedWith = (other): Given => ({
  ...off,
  volumeUses: [volume("own", PINNED), other],
  pods: [user("p", ["own", other.name])],
});

const draining = (manual: boolean, given: Given, force = false): Given => ({
  machines: [machine("running")],
  node: node({ unschedulable: true }),
  notes: { drain: { by: "ops", manual, force, atMs: NOW, deadlineAtMs: NOW + 60_000 } },
  ...given,
});

const ownerless = { pods: [pod({ owner: undefined })] };

const stranger: Given = { subject: "instance/m-1", nodeName: undefined, node: undefined, lease: undefined, pods: [] };
const held = (name: string, over = {}) =>
  volume(name, {}, { diskRef: { ...REF, id: name }, disk: { ...disk("attached"), id: name }, ...over });

test.each<[string, Given, string[]]>([
  ["an unpinned hostPath volume keeps its pod", { ...off, ...alone(HOST_PATH) }, ["ask local-volume"]],
  [
    "and that pod's other volumes",
    { ...off, volumeUses: [use(), volume("own", HOST_PATH)], pods: [user("p", ["data", "own"])] },
    ["ask local-volume"],
  ],
  ["and is no reason to fence", { ...silent(), ...alone(HOST_PATH) }, ["ask local-volume"]],
  ["a driver's node-local volume is reported", { ...off, ...alone(NODE_LOCAL) }, ["ask local-volume"]],
  ["and is no reason to fence either", { ...silent(), ...alone(NODE_LOCAL) }, ["ask local-volume"]],
  ["one that needs only a zone is freed", { ...off, ...alone(needs(ZONE, "zone-1")) }, ["delete"]],

  [
    "a node-local volume is still reported once its pod is on no node",
    {
      node: undefined,
      lease: undefined,
      ...alone(NODE_LOCAL),
      pods: [],
      others: [pending("p", ["own"], { node: undefined })],
    },
    ["ask local-volume"],
  ],
  [
    "its pod is no reason to fence, whatever else it has",
    { ...silent(), volumeUses: [use(), volume("own", NODE_LOCAL)], pods: [user("p", ["data", "own"])] },
    ["ask local-volume"],
  ],
  [
    "nor is its replacement",
    {
      ...silent(),
      volumeUses: [use(), volume("own", NODE_LOCAL)],
      pods: [user("p", ["data", "own"], { ...REPLICA_SET, deletedAtMs: NOW })],
      others: [pending("q", ["data", "own"], { node: undefined })],
    },
    ["ask local-volume", "ask local-volume"],
  ],
  [
    "nor a ReplicaSet's pod that Kubernetes has failed to evict",
    {
      ...silent(),
      lease: lease(420_001),
      volumeUses: [logs, volume("own", { ...NODE_LOCAL, ...SHARED })],
      pods: [user("p", ["logs", "own"], REPLICA_SET)],
    },
    ["ask local-volume"],
  ],
  [
    "it is not deleted for a scratch volume",
    rootedWith(volume("tmp", PINNED, { claim: { ...use().claim, ephemeral: true } })),
    ["ask local-volume"],
  ],
  ["nor for one that is attached to nothing", rootedWith(volume("nfs", SHARED)), ["ask local-volume"]],
  ["but it is for an attachment", rootedWith(logs), ["delete", "ask local-volume"]],
  [
    "unless that attachment stays",
    { ...rootedWith(logs), pods: [user("p", ["own", "logs"]), shipper] },
    ["ask local-volume"],
  ],
  ["a hostPath volume that is pinned to a zone is reported as unpinned", { ...off, ...inZone }, ["ask local-volume"]],
  ["on a silent machine too", { ...silent(), ...inZone }, ["ask local-volume"]],
  ["an ephemeral volume roots no pod", { ...off, ...scratch(NODE_LOCAL) }, ["delete"]],
  ["and needs no consent", { ...off, ...scratch(PINNED), machines: [machine("terminated")] }, ["delete"]],

  ["a shared volume strands a StatefulSet's pod", { ...silent(), ...alone(SHARED) }, ["powerOff"]],
  ["but not a ReplicaSet's", { ...silent(), ...alone(SHARED, REPLICA_SET), others: [pending("q", ["own"])] }, []],
  [
    "unless Kubernetes has failed to evict it",
    { ...silent(), ...alone(SHARED, REPLICA_SET), lease: lease(420_001) },
    ["powerOff"],
  ],
  ["an exclusive one strands that too", { ...silent(), ...alone({}, REPLICA_SET) }, ["powerOff"]],
  [
    "a shared volume that a DaemonSet uses keeps no other disk",
    { ...off, volumeUses: [use(), logs], pods: [pod({ claims: ["data", "logs"] }), shipper] },
    ["detach"],
  ],
  ["and no other pod", { ...off, volumeUses: [logs], pods: [user("p", ["logs"]), shipper] }, ["delete"]],
  ["and is not waited for", { ...off, volumeUses: [logs], pods: [shipper] }, []],

  [
    "no fence hits a DaemonSet's pod that is ignored",
    { ...silent(), ...beside({ bound: true, ignored: true }) },
    ["ask fence-hits-ignored"],
  ],
  [
    "unless only its namespace is",
    { ...silent(), ...beside({ bound: true, ignored: true, byNamespace: true }) },
    ["powerOff"],
  ],
  [
    "which is enough for any other pod",
    { ...silent(), ...beside({ ignored: true, byNamespace: true }) },
    ["ask fence-hits-ignored"],
  ],
  [
    "no fence hits an ignored claim that is in use without an attachment",
    { ...silent(), ...beside({}, [volume("own", SHARED, { ignored: true })]) },
    ["ask fence-hits-ignored"],
  ],

  [
    "unless only its namespace is marked, and only a DaemonSet uses it",
    {
      ...silent(),
      ...beside({ bound: true, ignored: true, byNamespace: true }, [volume("own", SHARED, { ignored: true })]),
    },
    ["powerOff"],
  ],

  [
    "a file system that an ignored claim shares keeps no other pod",
    {
      ...off,
      volumeUses: [volume("own", SHARED, { key: "fs" }), volume("theirs", SHARED, { key: "fs", ignored: true })],
      pods: [user("p", ["own"]), user("q", ["theirs"])],
    },
    ["delete"],
  ],
  [
    "nor does an ignored pod on the same shared claim, whose attachment stays",
    {
      ...off,
      volumeUses: [logs],
      pods: [user("p", ["logs"]), user("q", ["logs"], { ignored: true })],
      node: node({ ready: false, volumesInUse: ["logs"] }),
    },
    ["delete"],
  ],
  ["a disk stays if any of its PersistentVolumes is ignored", { volumeUses: [use(), ignoredTwin] }, []],
  [
    "and so does its attachment on a live machine",
    { machines: [machine("running")], pods: [], volumeUses: [use({ disk: disk() }), ignoredTwin] },
    [],
  ],

  [
    "a drain evicts a storage pod that has a volume of its own",
    draining(true, { pods: [pod({ storageRole: "engine" })] }),
    ["evict", "wait draining"],
  ],
  [
    "but not an engine that may serve a DaemonSet's volume",
    draining(true, { volumeUses: [logs], pods: [shipper, user("engine", [], { storageRole: "engine" })] }),
    ["wait draining"],
  ],
  [
    "which does not keep an attacher",
    draining(true, { volumeUses: [logs], pods: [shipper, user("attacher", [], { storageRole: "attacher" })] }),
    ["evict", "wait draining"],
  ],
  ["an automatic one leaves a pod with an unpinned hostPath", draining(false, alone(HOST_PATH)), ["wait draining"]],
  ["or with one that is pinned to a zone", draining(false, inZone), ["wait draining"]],
  [
    "a drain is refused where no controller would replace a pod",
    draining(true, { ...ownerless, asked: "drain" }),
    ["ask ownerless"],
  ],
  ["such a pod is not evicted later either", draining(true, ownerless), ["wait draining"]],
  ["nor on a notice", draining(false, ownerless), ["wait draining"]],
  ["but only with --force", draining(true, { ...ownerless, asked: "drain" }, true), ["evict", "wait draining"]],
  [
    "a person's drain moves a pod with an unpinned hostPath",
    draining(true, alone(HOST_PATH)),
    ["evict", "wait draining"],
  ],
  [
    "a virtual node that is Ready with no Lease strands nothing",
    { ...alone(SHARED), node: node({ machine: undefined }), lease: undefined, ids: [], machines: [] },
    [],
  ],

  [
    "a stopped machine that is no node loses only the disk that a pod waits for",
    { ...stranger, volumeUses: [held("one"), held("two")], others: [pending("p", ["one"])] },
    ["detach"],
  ],
  [
    "and none whose claim has been made again for another volume",
    { ...stranger, volumeUses: [held("one", { claim: undefined })], others: [pending("p", ["one"])] },
    [],
  ],
])("%s", (_name, given, expected) => {
  expect(advice(given)).toEqual(expected);
});

test.each([
  ["StatefulSet", {}, ["p", "q"]],
  ["ReplicaSet", REPLICA_SET, ["r", "s"]],
])("one Ready pod of a %s does not stand for another that shares its claim", (_kind, owner, [first, second]) => {
  const { notes } = decision({
    ...off,
    volumeUses: [volume("own", SHARED)],
    pods: ["p", "q"].map((name) => user(name, ["own"], owner)),
  });
  const successor = (name: string, ready: boolean) =>
    pending(name, ["own"], {
      ...owner,
      uid: `new-${name}`,
      createdAtMs: NOW,
      ...(ready && { phase: "Running", readyAtMs: NOW }),
    });
  const later = (ready: boolean) =>
    decision({ ...off, notes, volumeUses: [], pods: [], others: [successor(first, true), successor(second, ready)] });
  expect(later(false).plan.holds).toMatchObject([{ code: "starting", reason: `shop/${second} is not Ready yet.` }]);
  expect(later(true).ending?.state).toBe("recovered");
});

test("a pod that has started afresh without its hostPath data is not simply called running again", () => {
  const { notes } = decision({ ...off, ...alone(HOST_PATH) });
  const others = [user("p", ["own"], { uid: "new", node: "b", readyAtMs: NOW })];
  const { ending } = decision({ ...off, ...alone(HOST_PATH), notes, pods: [], others });
  expect(ending?.summary).toBe("Running again: shop/p on b. The data of shop/own stayed on a.");
});

test("a pod that Kubernetes replaces after all, while a fence is awaited, has recovered", () => {
  const waiting = { ...silent(), policy: {}, lease: lease(500_000) };
  const { notes } = decision({ ...waiting, ...alone(SHARED, REPLICA_SET) });
  const others = [user("q", ["own"], { ...REPLICA_SET, node: "b", createdAtMs: NOW, readyAtMs: NOW })];
  const replaced = alone(SHARED, { ...REPLICA_SET, deletedAtMs: NOW });
  expect(decision({ ...waiting, ...replaced, notes, others }).ending?.state).toBe("recovered");
});

test("a reboot does not abandon a pod that Kubernetes would replace, and its return ends the incident", () => {
  const web = alone(SHARED, REPLICA_SET);
  const { notes } = decision({ ...web, lease: lease(20_000), machines: [machine("changing")] });
  const booting = decision({ ...silent(), ...web, notes, lease: lease(40_000) });
  expect([booting.ending, booting.plan.holds]).toMatchObject([undefined, [{ code: "controller", needsPerson: false }]]);
  const back = {
    ...web,
    notes: { ...booting.notes, lastDown: { atMs: NOW - 30_000, heartbeat: false } },
    machines: [machine("running")],
  };
  expect(decision(back).ending?.state).toBe("recovered");

  const marked = decision({ ...silent(), ...web, notes: booting.notes, node: node({ ready: false, ignored: true }) });
  expect(marked.ending?.state).toBe("abandoned");
});

test("a shared volume that stays attached for an ignored pod is not remembered as freed", () => {
  const { notes } = decision({ ...off, volumeUses: [logs], pods: [user("q", ["logs"], { ignored: true })] });
  expect(notes.freed).toEqual([]);
});

test("a pod that has run to its end keeps no hold on a changing machine", () => {
  const changing = { ...alone(SHARED, REPLICA_SET), lease: lease(20_000), machines: [machine("changing")] };
  const heard = { ...changing, notes: decision(changing).notes, lease: lease(1_000) };
  const finished = alone(SHARED, { ...REPLICA_SET, phase: "Succeeded", containers: "ended" });
  expect(decision(heard).plan.holds).toMatchObject([{ code: "changing" }]);
  expect(decision({ ...heard, ...finished }).plan.holds).toEqual([]);
});
