// A node with one pod and one volume, whose machine has just been stopped. Each test changes what it is about.
import type { GivenAnswer } from "../../src/model/consent.ts";
import type { Fence } from "../../src/model/fence.ts";
import type { Attempt } from "../../src/model/incident.ts";
import type { Machine } from "../../src/model/machine.ts";
import { NO_NOTES, type Notes } from "../../src/model/notes.ts";
import type { Step } from "../../src/model/plan.ts";
import { DEFAULT_POLICY, type Policy } from "../../src/model/policy.ts";
import type { Attachment, Node, Pod } from "../../src/model/records.ts";
import type { Snapshot, Surroundings, VolumeUse } from "../../src/model/snapshot.ts";
import { type Traits, USUAL_TIMING } from "../../src/model/source.ts";
import { decide } from "../../src/plan/planner.ts";
import type { Input } from "../../src/plan/situation.ts";

export const NOW = 1_800_000_000_000;
export const REF = { provider: "cloud", id: "m-1" };
export const KEY = "kubernetes.io/csi/driver^d-1";

const object = (name: string) => ({ name, uid: `${name}-uid`, resourceVersion: "1", finalizers: [] });

export const traits = (over: Partial<Traits> = {}): Traits => ({
  detach: "addressed",
  forcesDetach: true,
  forcesPowerOff: true,
  absence: "deleted",
  ...USUAL_TIMING,
  ...over,
});

/** Seen a day ago. */
export const death = { machine: REF.id, atMs: NOW - 86_400_000, contested: false };

export const machine = (power: Machine["power"], over: Partial<Machine> = {}): Machine => ({
  id: REF.id,
  power,
  detail: power,
  rootDisks: [],
  disksDeletedWithIt: [],
  stopErasesStorage: false,
  ...over,
});

export const lease = (ageMs: number, stamp = "s1") => ({ name: "a", stamp, renewedAtMs: NOW - ageMs });

export const node = (over: Partial<Node> = {}): Node => ({
  ...object("a"),
  machine: REF,
  systemUuid: "hardware-1",
  labels: {},
  annotations: {},
  taints: [],
  unschedulable: false,
  ready: true,
  controlPlane: false,
  volumesInUse: [KEY],
  volumesAttached: [KEY],
  ignored: false,
  ...over,
});

export const pod = (over: Partial<Pod> = {}): Pod => ({
  ...object("db-0"),
  namespace: "shop",
  node: "a",
  labels: {},
  owner: { kind: "StatefulSet", name: "db", uid: "db-uid" },
  createdAtMs: NOW - 3_600_000,
  claims: ["data"],
  phase: "Running",
  containers: "running",
  forced: false,
  bound: false,
  ignored: false,
  ...over,
});

export const attachment = (over: Partial<Attachment> = {}): Attachment => ({
  ...object("va"),
  finalizers: ["external-attacher/driver"],
  node: "a",
  volume: "pv",
  driver: "driver",
  machine: REF,
  attached: true,
  ...over,
});

export const disk = (state?: "attached" | "detaching", holder = REF.id): VolumeUse["disk"] => ({
  id: "d-1",
  state: "found",
  holders: state ? [{ machine: holder, state }] : [],
});

export const use = (over: Partial<VolumeUse> = {}): VolumeUse => ({
  name: "pv",
  key: KEY,
  volume: {
    ...object("pv"),
    claim: { namespace: "shop", name: "data" },
    hasReplicas: false,
    shared: false,
    released: false,
    deleteOnRelease: true,
  },
  claim: { ...object("data"), namespace: "shop", volume: "pv", ignored: false, replicated: false },
  attachment: attachment(),
  diskRef: { provider: "cloud", id: "d-1" },
  disk: disk("attached"),
  ignored: false,
  replicated: false,
  ...over,
});

export const surroundings = (over: Partial<Surroundings> = {}): Surroundings => ({
  heartbeats: { nodes: 5, moving: 4, silent: 1 },
  stillSinceMs: NOW - 60_000,
  fences: [],
  atRisk: [],
  symptoms: [],
  ...over,
});

export const tried = (step: Pick<Step, "action" | "key">, result: Attempt["result"], agoMs: number): Attempt => ({
  step: { summary: step.key, reason: "", needs: "death", ...step } as Step,
  result,
  startedAtMs: NOW - agoMs,
  finishedAtMs: NOW - agoMs,
});

export const ago = (ms: number) => ({ ms: NOW - ms, wallMs: NOW - ms });
export const order = (agoMs = 0) => ({ by: "ops", at: ago(agoMs), machine: REF.id });

export const yes = (question: GivenAnswer["question"], over: Partial<GivenAnswer> = {}): GivenAnswer => ({
  ...order(),
  question,
  approved: true,
  ...over,
});
export const no = (question: GivenAnswer["question"], over: Partial<GivenAnswer> = {}) =>
  yes(question, { approved: false, ...over });

export const fenceIn = (state: Fence["state"], agoMs: number): Fence => ({ state, machine: REF.id, atMs: NOW - agoMs });

export const HOSTNAME = "kubernetes.io/hostname";
export const ZONE = "topology.kubernetes.io/zone";
export const needs = (key: string, ...values: string[]) => ({ affinity: [[{ key, operator: "In", values }]] });
export const pinnedTo = (value: string, label = HOSTNAME) => ({
  local: true,
  pinnedTo: { label, value },
  ...needs(label, value),
});
export const OWN_DISK = { ref: { provider: "cloud", id: "d-1" }, isOwnDisk: true };

/** The machine runs, has been watched to be silent for long enough, and may be fenced without asking. */
export const silent = (over: Partial<Surroundings> = {}, given: Given = {}): Given => ({
  machines: [machine("running")],
  node: node({ ready: false }),
  lease: lease(400_000),
  surroundings: surroundings(over),
  policy: { fence: "auto" },
  ...given,
});

export type Given = Partial<Snapshot> & {
  policy?: Partial<Policy>;
  notes?: Partial<Notes>;
  attempts?: Attempt[];
} & Partial<Pick<Input, "asked" | "restraints" | "steadySinceMs">>;

export function snapshotOf(over: Partial<Snapshot>): Snapshot {
  return {
    cluster: "prod",
    subject: "node/a",
    nodeName: "a",
    node: node(),
    lease: lease(3000),
    leaseReadAtMs: NOW,
    wallOffsetMs: 0,
    pods: [pod()],
    volumeUses: [use()],
    ids: [
      { from: "providerID", machine: REF },
      { from: "CSINode", machine: REF },
    ],
    machines: [machine("off")],
    askedAtMs: NOW,
    traits: traits(),
    others: [],
    workloads: [],
    loose: [],
    ...over,
  };
}

export function decision({ policy, notes, attempts = [], asked, restraints, steadySinceMs, ...over }: Given) {
  return decide({
    snapshot: snapshotOf(over),
    policy: { ...DEFAULT_POLICY, ...policy },
    notes: { ...NO_NOTES, ...notes },
    attempts,
    asked,
    restraints,
    steadySinceMs,
    nowMs: NOW,
  });
}

/** The steps to take now, then the holds: "forgetMounts", "delete", "wait detaching", "ask denied". */
export function advice(given: Given): string[] {
  const { steps, holds } = decision(given).plan;
  return [
    ...steps.map((step) => ("force" in step && step.force ? `force ${step.action}` : step.action)),
    ...holds.map(({ code, needsPerson }) => `${needsPerson ? "ask" : "wait"} ${code}`),
  ];
}
