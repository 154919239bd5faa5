// Volumes that have no VolumeAttachment: what is read of them, and what is planned.
import { expect, test } from "vitest";
import type { VolumeUse } from "../../src/model/snapshot.ts";
import { readRecords } from "../../src/observe/records.ts";
import {
  advice,
  decision,
  type Given,
  KEY,
  lease,
  machine,
  NOW,
  node,
  pod,
  REF,
  surroundings,
  tried,
  use,
} from "./fixtures.ts";

const LUN = "kubernetes.io/iscsi/10.0.0.9:3260:iqn.2001-04.com.example:shop:0";
const OTHER_LUN = "kubernetes.io/fc/[500a0982991b8dc5]:2";
const FLEX = "flexvolume-example.com/san/pv";

const iscsi = (over: Partial<VolumeUse> = {}): VolumeUse =>
  use({ key: LUN, listed: true, attachment: undefined, diskRef: undefined, disk: undefined, ...over });
const bare = (key: string): VolumeUse => iscsi({ name: key, key, volume: undefined, claim: undefined });
const ignored = { ...bare(OTHER_LUN), ignored: true };
const listing = (...keys: string[]) => ({ ready: false, volumesAttached: keys, volumesInUse: keys });
const waiter = pod({ uid: "new", node: "b", phase: "Pending", containers: "waiting" });

const dead: Given = { lease: lease(60_000), node: node(listing(LUN)), volumeUses: [iscsi()] };
const podless: Given = { ...dead, pods: [], others: [waiter] };
const released: Given = {
  ...podless,
  node: node({ ...listing(LUN), volumesInUse: [], annotations: { "unmoor/fenced": REF.id } }),
};
const flex: Given = { ...podless, node: node(listing(FLEX)) };
const noNode: Given = { ...podless, node: undefined, lease: undefined };
const vacated: Given = { ...noNode, notes: { since: { vacated: NOW - 30_000 } } };
const hung: Given = { ...podless, machines: [machine("running")], surroundings: surroundings() };
const PLACEHOLDER = { action: "placeholder", key: "placeholder" } as const;
const finalized = pod({ deletedAtMs: NOW - 900_000, forced: true, phase: "Failed", finalizers: ["x/y"] });
const lifting = { pods: [finalized], others: [], policy: { podFinalizers: ["x/y"] } };

test.each<[string, Given, string[]]>([
  ["the entry and the pod go together", dead, ["forgetMounts", "delete"]],
  [
    "but not before the Lease is late, since a successor would leave no id",
    { ...dead, lease: lease(3000) },
    ["wait lease-fresh"],
  ],
  ["the machine stays off while the Node lists it", released, ["wait controller"]],
  [
    "and then a person is told",
    { ...released, notes: { since: { "controller:shop/data": NOW - 180_000 } } },
    ["ask controller"],
  ],
  [
    "it is powered on once it does not",
    { ...released, volumeUses: [iscsi({ listed: undefined })] },
    ["powerOn", "wait marked"],
  ],
  ["it is freed with no pod left", podless, ["forgetMounts"]],
  ["a hung machine is offered for fencing with no pod left", hung, ["ask needs-approval"]],
  [
    "unless an ignored volume is attached",
    { ...hung, volumeUses: [iscsi(), iscsi({ name: "b", key: OTHER_LUN, ignored: true })] },
    ["ask fence-hits-ignored"],
  ],
  ["an ignored one stays, with no pod left", { ...podless, volumeUses: [iscsi({ ignored: true })] }, []],
  ["so does an ignored pod's", { ...dead, pods: [pod({ ignored: true })] }, []],
  ["even one that has ended", { ...dead, pods: [pod({ ignored: true, phase: "Succeeded" })] }, []],
  ["and a DaemonSet's", { ...dead, pods: [pod({ bound: true })] }, ["ask bound-pod"]],
  ["a pod's finalizer waits for it", { ...released, ...lifting }, ["wait controller", "wait finalizer-grace"]],
  [
    "two live pods that want it are explained",
    { volumeUses: [iscsi()], machines: [machine("running")], others: [waiter] },
    ["ask in-use"],
  ],

  ["with no Node, its pod goes first", { ...vacated, pods: [pod()], others: [] }, ["delete", "wait vacating"]],
  [
    "and an unseen successor gets time to stop it",
    { ...noNode, notes: { since: { vacated: NOW - 29_000 } } },
    ["wait vacating"],
  ],
  ["then the placeholder frees it for a pod that waits", vacated, ["placeholder"]],
  [
    "or for one that has yet to be made",
    {
      ...vacated,
      others: [],
      attempts: [tried({ action: "delete", key: "delete:old", needs: "death" }, "done", 30_000)],
    },
    ["placeholder"],
  ],
  ["which is then waited for", { ...noNode, attempts: [tried(PLACEHOLDER, "done", 60_000)] }, ["wait controller"]],
  ["nothing is done while no pod wants it", { ...noNode, others: [] }, []],
  ["and no finalizer waits for what cannot be seen", { ...noNode, ...lifting }, ["liftFinalizers"]],
  [
    "a person is told if placeholders are off",
    { ...noNode, policy: { placeholderNode: false } },
    ["ask no-placeholder"],
  ],
  ["or refused", { ...noNode, attempts: [tried(PLACEHOLDER, "refused", 0)] }, ["ask no-placeholder"]],

  [
    "an inline one goes with its pod",
    { ...dead, volumeUses: [bare(LUN)], pods: [pod({ claims: [], inlineKeys: [LUN] })] },
    ["forgetMounts", "delete"],
  ],
  [
    "or stays with it",
    { ...dead, volumeUses: [bare(LUN)], pods: [pod({ claims: [], inlineKeys: [LUN], ignored: true })] },
    [],
  ],
  ["one that nothing names any more is freed", { ...podless, volumeUses: [bare(LUN)] }, ["forgetMounts"]],
  ["so is an unknown plugin's", { ...flex, volumeUses: [bare(FLEX)] }, ["forgetMounts"]],
  [
    "unless a volume with no key stays, which it may be",
    { ...flex, volumeUses: [bare(FLEX), iscsi({ key: undefined, listed: undefined, ignored: true })], pods: [pod()] },
    [],
  ],
  ["and the power-on waits for it", { ...released, volumeUses: [bare(FLEX)] }, ["wait controller"]],
])("%s", (_name, given, expected) => {
  expect(advice(given).sort()).toEqual(expected.sort());
});

test("a release marks everything as unmounted but what stays", () => {
  const all = node(listing(LUN, OTHER_LUN, FLEX));
  const { plan } = decision({ ...podless, node: all, volumeUses: [iscsi(), ignored, bare(FLEX)] });
  expect(plan.steps).toMatchObject([{ action: "forgetMounts", volumeKeys: [LUN, FLEX] }]);
});

test("a placeholder lists the volumes that stay", () => {
  const { plan } = decision({ ...vacated, volumeUses: [iscsi(), ignored] });
  expect(plan.steps).toMatchObject([{ action: "placeholder", volumeKeys: [OTHER_LUN] }]);
});

const remembered = [{ name: "pv", key: LUN, ignored: false }];
const inlinePod = pod({ claims: [], inlineKeys: [OTHER_LUN] });

test.each([
  ["by its pod", { keys: [LUN], pods: [pod()] }, ["pv"], []],
  ["by the last sweep", { keys: [LUN], volumes: remembered }, ["pv"], []],
  ["by a search, failing those", { keys: [LUN] }, ["pv"], ["volume"]],
  ["by its key, if a pod names it inline", { keys: [OTHER_LUN], pods: [inlinePod] }, [OTHER_LUN], []],
  [
    "by its key, if no PersistentVolume has that",
    { keys: [OTHER_LUN], volumes: [{ name: OTHER_LUN, key: OTHER_LUN }] },
    [OTHER_LUN],
    ["volume"],
  ],
  ["by its key, if its plugin is unknown", { keys: [FLEX] }, [FLEX], []],
  ["not at all, if it is a CSI volume", { keys: [KEY] }, [], []],
  ["not at all, once the Node has let go", { keys: [], volumes: remembered }, [], []],
  ["with no Node, by the last sweep", { volumes: remembered }, ["pv"], ["node"]],
  ["with no Node, by its pod's spec", { pods: [inlinePod] }, [OTHER_LUN], ["node"]],
  ["with no Node, not once another has it", { volumes: remembered, elsewhere: [LUN] }, [], ["node"]],
])("a listed volume is found %s", async (_name, { keys, pods = [], volumes = [], elsewhere = [] }, names, searched) => {
  const volume = { ...use().volume, key: LUN };
  const objects = { node: keys && node(listing(...keys)), claim: use().claim };
  const lists = { pod: pods, volume: [volume], node: [node({ name: "b", ...listing(...elsewhere) })] };
  const listed: string[] = [];
  const cluster = {
    async get(kind, name) {
      if (name.includes("/")) throw new Error(`${name} is no object's name.`);
      return kind === "volume" ? volume : objects[kind];
    },
    async list(kind, _filter, keep = () => true) {
      if (kind !== "pod") listed.push(kind);
      return lists[kind].filter(keep);
    },
    attachment: async () => undefined,
  };
  const { volumeUses } = await readRecords(
    { cluster, clock: { now: () => NOW, wall: () => NOW } },
    { nodeName: "a", memory: { volumes }, isFirst: false },
  );
  expect([volumeUses.flatMap((each) => (each.listed ? each.name : [])), listed]).toEqual([names, searched]);
});
