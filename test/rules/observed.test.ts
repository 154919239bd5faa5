// What is gathered from the rest of the cluster for the guards on a discard and on a fence.
import { expect, test } from "vitest";
import { NODE_NAME } from "../../src/model/affinity.ts";
import { Problem } from "../../src/model/errors.ts";
import { NO_NOTES } from "../../src/model/notes.ts";
import { DEFAULT_POLICY } from "../../src/model/policy.ts";
import { createMonitor } from "../../src/observe/heartbeats.ts";
import { copiesElsewhere } from "../../src/observe/others.ts";
import { observe } from "../../src/observe/snapshot.ts";
import { surroundingsOf } from "../../src/observe/surroundings.ts";
import { survey } from "../../src/observe/survey.ts";
import { workloadsOf } from "../../src/observe/workloads.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { openStore } from "../../src/store/store.ts";
import {
  advice,
  attachment,
  death,
  HOSTNAME,
  lease,
  machine,
  NOW,
  needs,
  node,
  pinnedTo,
  pod,
  REF,
  snapshotOf,
  surroundings,
  use,
  ZONE,
} from "./fixtures.ts";

const depsOf = (objects) => ({
  cluster: {
    get: async () => lease(0),
    list: async (kind, _filter, keep = () => true) => (objects[kind] ?? []).filter(keep),
  },
  sources: [],
  store: openStore(memoryRows(), "prod"),
  clock: { now: () => NOW, wall: () => NOW },
});

test.each([
  ["StatefulSet", "db-0", ["data-db-0", "data-db-1", "data-db-12"], ["data-cache-0", "data-db-backup-0", "wal-db-1"]],
  ["Cluster", "pg-1", ["pg-1", "pg-2", "pg-4"], ["pg-1-wal", "pg-backup"]],
  ["StrimziPodSet", "bus-kafka-0", ["data-0-bus-kafka-0", "data-0-bus-kafka-1"], ["data-1-bus-kafka-1"]],
  ["ReplicaSet", "web-5d9c-x2k4p", [], ["web-0", "web-1"]],
])("the members of a %s are counted by the claims named like %s", async (kind, name, members, strangers) => {
  const claims = [...members, ...strangers];
  const lost = pod({ name, claims: claims.slice(0, 1), owner: { kind, name: "owner", uid: "owner-uid" } });
  const deps = depsOf({ pod: [lost], claim: claims.map((each) => ({ name: each })) });
  expect(await workloadsOf(deps, [lost], "a")).toMatchObject([{ claimed: members.length }]);
});

test.each([
  ["keeps its name if a pod has it", ["pg-1"], { "pg-1": 9, "pg-6": 1 }, "pg-1", ["pg-2", "pg-1"]],
  ["goes by its new name", ["pg-6"], { "pg-7": 9, "pg-6": 1 }, "pg-6", ["pg-2", "pg-6"]],
  ["counts before it has a pod", [], { "pg-6": 1 }, "pg-6", ["pg-2", "pg-6"]],
  ["is missing if no claim has been made since", [], { "pg-5": -9 }, "pg-1", ["pg-2"]],
])("the member that last started afresh %s", async (_name, others, secondsAfter, member, members) => {
  const pods = ["pg-2", ...others].map((name) => pod({ name, claims: [name] }));
  const claim = Object.entries(secondsAfter).map(([name, seconds]) => ({ name, createdAtMs: NOW + seconds * 1000 }));
  const deps = depsOf({ pod: pods, claim });
  await deps.store.turns.update("db-uid", () => ({ member: "pg-1", atMs: NOW }));
  expect(await workloadsOf(deps, pods.slice(0, 1), "a")).toMatchObject([
    { turn: { member, atMs: NOW }, members: members.map((name) => ({ name })) },
  ]);
});

test.each([
  ["is still being copied to", undefined, "wait one-at-a-time"],
  ["has been Ready long enough", NOW - 300_000, "discard"],
])("the next member's turn, when the renamed one %s", async (_name, readyAtMs, expected) => {
  const member = (name: string, over = {}) => pod({ name, claims: [name], node: name, readyAtMs: 1, ...over });
  const lost = member("pg-2", { node: undefined, phase: "Pending", readyAtMs: undefined });
  const fresh = readyAtMs ? [member("pg-6", { readyAtMs })] : [];
  const deps = depsOf({
    pod: [lost, member("pg-3"), member("pg-4"), member("pg-5"), ...fresh],
    claim: [{ name: "pg-6", createdAtMs: NOW - 600_000 }],
  });
  await deps.store.turns.update("db-uid", () => ({ member: "pg-1", atMs: NOW - 600_000 }));
  const volume = { ...use().volume, ...pinnedTo("a"), claim: { namespace: "shop", name: "pg-2" } };
  const given = {
    machines: [machine("terminated")],
    node: undefined,
    lease: undefined,
    pods: [],
    others: [lost],
    volumeUses: [use({ volume, attachment: undefined, diskRef: undefined, disk: undefined, replicated: true })],
    workloads: await workloadsOf(deps, [lost], "a"),
    notes: { death, since: { lost: NOW - 900_000, "missing:pg-1": NOW - 600_000 } },
  };
  expect(advice(given)).toEqual([expected]);
});

function observeLiving(source, unschedulable: boolean) {
  const { node, machines } = snapshotOf({ machines: [machine("running")] });
  const records = {
    node: { ...node, unschedulable, volumesAttached: [], volumesInUse: [] },
    lease: lease(0),
    claim: use().claim,
    volume: { ...use().volume, disk: undefined, key: undefined, storageClass: "fast", ...source },
    storageClass: { replicated: true },
  };
  const deps = depsOf({ pod: [pod()], node: [node, { ...node, name: "b", labels: { [ZONE]: "zone-1" } }] });
  const cluster = { ...deps.cluster, get: async (kind) => records[kind] };
  const sources = [{ name: "cloud", provider: "cloud", power: { read: async () => machines } }];
  return observe({ ...deps, cluster, sources }, undefined, { subject: "node/a", notes: NO_NOTES });
}

test("on a cordoned Node, a pin that allows another Node is known before any drain is noted", async () => {
  expect(await observeLiving(pinnedTo("zone-1", ZONE), true)).toMatchObject({ loose: ["pv"] });
});

test("a StorageClass gives consent for a local volume that has no pin", async () => {
  expect(await observeLiving({ local: true }, false)).toMatchObject({ volumeUses: [{ replicated: true }] });
});

const LOST = ["the local volume shop/data"];

test.each([
  ["an unpinned hostPath volume of a pod here", { local: true }, [pod()], LOST],
  ["even of a DaemonSet's", { local: true }, [pod({ bound: true })], LOST],
  ["but not one that no pod here uses", { local: true }, [], []],
  ["a volume pinned here, even if no pod uses it", pinnedTo("host-a"), [], LOST],
  ["but not one pinned elsewhere", pinnedTo("host-b"), [], []],
  ["a driver's volume that needs this node's name", needs(NODE_NAME, "a"), [], LOST],
  ["or its hostname", needs(HOSTNAME, "host-a"), [], LOST],
  ["or any label that only this Node has", needs("openebs.io/nodeid", "pool-a"), [], LOST],
  ["but not one that another Node has too", needs("rack", "1"), [], []],
  ["but not one that needs only a zone", needs(ZONE, "zone-1"), [pod()], []],
])("at risk in a stop that erases the machine: %s", async (_name, spec, pods, expected) => {
  const volume = { ...use().volume, ...spec };
  const monitor = async () => ({ heartbeatsOf: () => surroundings().heartbeats, leases: new Map() });
  const self = node({ labels: { [HOSTNAME]: "host-a", [ZONE]: "zone-1", "openebs.io/nodeid": "pool-a", rack: "1" } });
  const nodes = [self, node({ name: "b", labels: { rack: "1" } })];
  const { atRisk } = await surroundingsOf(depsOf({ volume: [volume], node: nodes }), monitor, {
    nodeName: "a",
    hostname: "host-a",
    ref: REF,
    machine: machine("running", { stopErasesStorage: true }),
    records: snapshotOf({ node: self, pods, volumeUses: [use({ volume })] }),
  });
  expect(atRisk).toEqual(expected);
});

test.each([
  ["one replica on a living node", undefined, ["a", "b"], []],
  ["none but on dead nodes", undefined, ["a", "dead"], ["ask no-replica"]],
  ["as many shards on living nodes as its data needs", 2, ["a", "b", "c"], []],
  ["one shard too few", 2, ["a", "b", "dead"], ["ask no-replica"]],
])("a volume with %s", async (_name, dataShards, homes, holds) => {
  const deps = depsOf({ [dataShards ? "shard" : "replica"]: homes.map((home) => ({ node: home, healthy: true })) });
  deps.cluster.get = async (kind, name) => (kind === "lease" ? lease(name === "dead" ? 60_000 : 0) : { dataShards });
  const replicas = await copiesElsewhere(deps, "handle", "a");
  const volumeUses = [use({ diskRef: undefined, disk: undefined, replicas })];
  const given = { node: node({ ready: false }), lease: lease(60_000), volumeUses };
  expect(advice(given)).toEqual(holds.length > 0 ? holds : ["forgetMounts", "delete"]);
});

/** Healthy, but for what the test changes. */
function portsOf(objects, rows = memoryRows()) {
  const all = {
    node: [node()],
    lease: [lease(0)],
    pod: [pod()],
    claim: [use().claim],
    volume: [use().volume],
    ...objects,
  };
  const cluster = {
    get: async (kind) => all[kind]?.[0],
    list: async (kind, _filter, keep = () => true) => (all[kind] ?? []).filter(keep),
    attachment: async () => undefined,
  };
  const sources = [{ name: "cloud", provider: "cloud", power: { read: async () => [machine("running")] } }];
  return { ...depsOf({}), cluster, sources, policy: DEFAULT_POLICY, store: openStore(rows, "prod") };
}

test.each([
  [{ attached: false, error: "the volume is reserved" }, ["node/a"]],
  [{ attached: false }, []],
])("a sweep suspects a live node whose attachment has %j: %j", async (state, suspects) => {
  const ports = portsOf({ attachment: [attachment(state)] });
  const past = { memories: new Map(), tracked: new Set(), resting: new Set(), dead: new Set(), wasDown: new Set() };
  expect((await survey(ports, past)).suspects).toEqual(suspects);
});

test("a failure of the store is not taken for the API server's", async () => {
  const failing = (message: string) => () => Promise.reject(new Problem("unavailable", message));
  const observeWith = (ports) => observe(ports, createMonitor(ports), { subject: "node/a", notes: NO_NOTES });
  const late = { lease: [lease(60_000)] };
  const noStore = portsOf(late, { ...memoryRows(), get: failing("The store is full.") });
  await expect(observeWith(noStore)).rejects.toThrow("The store is full.");
  const noCluster = portsOf(late);
  noCluster.cluster.list = failing("No reply.");
  expect(await observeWith(noCluster)).toMatchObject({ unreachable: "No reply." });
});
