import { expect, test } from "vitest";
import { hold } from "../../src/model/holds/holds.ts";
import type { VolumeUse, Workload } from "../../src/model/snapshot.ts";
import {
  advice,
  ago,
  death,
  decision,
  type Given,
  HOSTNAME,
  lease,
  machine,
  NOW,
  needs,
  no,
  pinnedTo,
  pod,
  tried,
  use,
  yes,
  ZONE,
} from "./fixtures.ts";

const WAIT_MS = 300_000;
const { volume } = use();
const local = (over: Partial<VolumeUse> = {}) =>
  use({
    volume: volume && { ...volume, ...pinnedTo("a") },
    attachment: undefined,
    diskRef: undefined,
    disk: undefined,
    replicated: true,
    ...over,
  });

const zonal = (claim: string) =>
  local({
    name: "zonal",
    volume: volume && {
      ...volume,
      ...pinnedTo("zone-1", ZONE),
      claim: { namespace: "shop", name: claim },
    },
    replicated: false,
  });
const withOwn = (other: VolumeUse): Given => ({ volumeUses: [local(), other], loose: [other.name] });

/** How long each of the other members has been Ready, if it is. */
const workload = (readyForMs: (number | undefined)[], turn?: Workload["turn"]): Given => {
  const others = readyForMs.map((ms, index) => ({ name: `db-${index + 1}`, readyAtMs: ms && NOW - ms }));
  return { workloads: [{ uid: "db-uid", members: [{ name: "db-0" }, ...others], turn }] };
};

const lost = (over: Given = {}): Given => ({
  machines: [machine("terminated")],
  node: undefined,
  lease: undefined,
  pods: [],
  others: [pod({ node: undefined, phase: "Pending", containers: "waiting" })],
  volumeUses: [local()],
  notes: { death, since: { lost: NOW - WAIT_MS } },
  ...workload([WAIT_MS, WAIT_MS]),
  ...over,
});
const discarded = {
  volumeUses: [local({ claim: undefined })],
  attempts: [tried({ action: "discard", key: "discard:pv", pod: pod() }, "done", 1000)],
};
const turn = { member: "db-1", atMs: NOW - 2 * WAIT_MS };

const approvedFor = (path: string, lostMs = WAIT_MS): Given => ({
  ...workload([WAIT_MS, undefined]),
  notes: {
    death,
    since: { lost: NOW - lostMs },
    answers: [yes("discard", { pod: path })],
  },
});
const denied = { notes: { death, since: { lost: NOW - WAIT_MS }, answers: [no("discard", { pod: "shop/db-0" })] } };

test.each<[string, Given, string[]]>([
  ["with consent, a machine long gone and another member Ready, the claim goes", lost(), ["discard"]],
  ["not a moment sooner", lost({ notes: { death, since: { lost: NOW - WAIT_MS + 1 } } }), ["wait discard-wait"]],
  ["not without consent", lost({ volumeUses: [local({ replicated: false })] }), ["ask needs-consent"]],
  ["not from a machine that is only off", lost({ machines: [machine("off")] }), ["ask local-volume"]],
  ["not if another Node could mount it", lost({ loose: ["pv"] }), []],
  [
    "but a neighbour that is pinned only to a zone is no obstacle",
    lost({ volumeUses: [local(), zonal("cache")], loose: ["zonal"] }),
    ["discard"],
  ],
  ["its own such path needs consent too", lost(withOwn(zonal("data"))), ["ask needs-consent"]],
  ["and then keeps its claim", lost(withOwn({ ...zonal("data"), replicated: true })), ["discard"]],
  [
    "and so does that of a pod that shares its claim",
    lost({ ...withOwn(zonal("cache")), pods: [pod({ name: "side", uid: "side", claims: ["data", "cache"] })] }),
    ["ask needs-consent", "ask local-volume"],
  ],
  [
    "or one that names this host, if another Node has the name too",
    lost(withOwn({ ...zonal("data"), volume: { ...zonal("data").volume, ...needs(HOSTNAME, "a") } })),
    ["ask needs-consent"],
  ],
  ["never the last copy", lost(workload([undefined, undefined])), ["ask last-copy"]],
  ["with most members lost, only on approval", lost(workload([WAIT_MS, undefined])), ["ask needs-approval"]],
  [
    "not until the last member to start afresh has settled",
    lost(workload([WAIT_MS - 1, WAIT_MS], turn)),
    ["wait one-at-a-time"],
  ],
  ["and then", lost(workload([WAIT_MS, WAIT_MS], turn)), ["discard"]],
  ["not while it is not Ready", lost(workload([undefined, WAIT_MS, WAIT_MS], turn)), ["wait one-at-a-time"]],
  [
    "which after an hour is a person's business",
    lost({
      ...workload([undefined, WAIT_MS, WAIT_MS], turn),
      notes: { death, since: { lost: NOW - WAIT_MS, "one-at-a-time/stuck:shop/db-0": NOW - 3_600_000 } },
    }),
    ["ask one-at-a-time"],
  ],
  [
    "not while that member is between its old pod and its new one",
    lost(workload([WAIT_MS, WAIT_MS], { ...turn, member: "db-9" })),
    ["wait one-at-a-time"],
  ],
  [
    "but one that stays away has left the workload",
    lost({
      ...workload([WAIT_MS, WAIT_MS], { ...turn, member: "db-9" }),
      notes: { death, since: { lost: NOW - WAIT_MS, "missing:db-9": NOW - WAIT_MS } },
    }),
    ["discard"],
  ],
  [
    "its pod on the dead node is then force-deleted",
    lost({ ...discarded, pods: [pod()], others: [] }),
    ["delete", "wait claim-leaving"],
  ],
  ["but one that could be scheduled meanwhile is only evicted", lost(discarded), ["evict", "wait claim-leaving"]],
  [
    "a claim that will not leave becomes a person's business",
    lost({ ...discarded, others: [], notes: { since: { "claim-leaving:shop/data": NOW - 120_000 } } }),
    ["ask claim-leaving"],
  ],
  [
    "not if the pod has an ignored claim too",
    lost({ volumeUses: [local(), local({ name: "wal", ignored: true })] }),
    [],
  ],
  ["nor if an ignored pod uses the claim", lost({ pods: [pod({ uid: "other", ignored: true })] }), []],
  [
    "which a person who asks is told",
    lost({ volumeUses: [local(), local({ name: "wal", ignored: true })], asked: "release" }),
    ["ask ignored"],
  ],
  ["an approval covers the pod that its question named", lost(approvedFor("shop/db-0")), ["discard"]],
  ["and no other", lost(approvedFor("shop/cache-0")), ["ask needs-approval"]],
  ["it spares that pod the wait", lost(approvedFor("shop/db-0", 0)), ["discard"]],
  ["but not its neighbour", lost(approvedFor("shop/cache-0", 0)), ["wait discard-wait"]],
  [
    "a member that has only a claim counts as lost",
    lost({ workloads: workload([WAIT_MS]).workloads?.map((each) => ({ ...each, claimed: 3 })) }),
    ["ask needs-approval"],
  ],
  ["not where policy.release leaves a gone machine to a person", lost({ policy: { release: [] } }), ["ask policy"]],
  ["unless that person says so", lost({ ...approvedFor("shop/db-0"), policy: { release: [] } }), ["discard"]],
  ["a denial stands when enough members have become Ready", lost(denied), ["ask denied"]],
  [
    "and covers the claim, whichever other pod names it",
    lost({ ...denied, pods: [pod({ name: "db-5", uid: "db-5" })] }),
    ["ask denied"],
  ],
  [
    "but not another member's",
    lost({ notes: { ...denied.notes, answers: [no("discard", { pod: "shop/db-7" })] } }),
    ["discard"],
  ],
])("%s", (_name, given, expected) => {
  expect(advice(given)).toEqual(expected);
});

test("a yes to a discard lets nothing else past observe mode", () => {
  const given = lost({
    ...approvedFor("shop/db-0"),
    restraints: [{ hold: hold("observing", { subject: "node/a" }), binds: "automatic" }],
    pods: [pod({ name: "web", uid: "web", claims: ["web"] })],
    volumeUses: [local(), use({ name: "web", volume: { ...volume, claim: { namespace: "shop", name: "web" } } })],
  });
  const { plan, permitted } = decision(given);
  expect(permitted.map(({ action }) => action)).toEqual(["discard"]);
  expect(plan.steps).toMatchObject([
    { action: "detach", withheld: true },
    { action: "discard", ordered: true },
  ]);
});

test("a hold that two pods share is about both", () => {
  const given = lost({ volumeUses: [local({ replicated: false })], pods: [pod({ name: "side", uid: "side" })] });
  expect(decision(given).plan.holds).toMatchObject([{ about: ["shop/side", "shop/data", "shop/db-0"] }]);
});

test("the hour before a person is asked runs on while a member that flaps is Ready", () => {
  const since = { lost: NOW - WAIT_MS, "one-at-a-time/stuck:shop/db-0": NOW - 1_800_000 };
  const notes = { death, since };
  expect(decision(lost({ ...workload([1000, WAIT_MS], turn), notes })).notes.since).toMatchObject(since);
});

test.each([
  ["its other claim is ignored", { ignored: true }, {}, false],
  ["an ignored pod uses its other claim", {}, { ignored: true }, false],
  ["nothing is ignored", {}, {}, true],
])("a claim that a second pod shares, when %s", (_name, claimMark, podMark, isDiscarded) => {
  const claim = { namespace: "shop", name: "cache" };
  const cache = local({ name: "cache", volume: { ...local().volume, name: "cache", claim }, ...claimMark });
  const side = pod({ name: "side", uid: "side", owner: undefined, claims: ["data", "cache"] });
  const third = pod({ name: "third", uid: "third", owner: undefined, claims: ["cache"], ...podMark });
  const given = lost({ pods: [pod(), side, third], others: [], volumeUses: [local(), cache] });
  expect(advice(given).includes("discard")).toBe(isDiscarded);
});

test.each([false, true])("a crowd of pods on one claim costs each pod no more (ignored: %s)", (ignored) => {
  const readsPerPod = (count: number): number => {
    let reads = 0;
    const others = Array.from({ length: count }, (_, index) => ({
      ...pod({ name: `job-${index}`, uid: `job-${index}`, node: undefined, phase: "Pending" }),
      get claims() {
        reads++;
        return ["data"];
      },
    }));
    decision(lost({ machines: [machine("off")], volumeUses: [local({ ignored })], others }));
    return reads / count;
  };
  expect(readsPerPod(80)).toBeLessThanOrEqual(readsPerPod(10));
});

test.each(["changing", "running"] as const)("an old heartbeat recovers no pod of a local path (%s)", (power) => {
  const path = { volumeUses: [local({ volume: volume && { ...volume, local: true } })], lease: lease(9_000) };
  const { notes, plan } = decision({ ...path, askedAtMs: NOW - 5_000 });
  expect(plan.holds).toMatchObject([{ code: "local-volume" }]);
  const after = decision({ ...path, machines: [machine(power)], notes });
  expect([after.ending, after.plan.holds]).toMatchObject([undefined, [{ code: "changing" }]]);
});

test("a denial follows the member's volumes to a pod of another name", () => {
  const { notes } = decision(lost(denied));
  const others = [pod({ name: "db-x7k2p", uid: "db-x7k2p", node: undefined, phase: "Pending", containers: "waiting" })];
  expect(advice(lost({ notes, others }))).toEqual(["ask denied"]);
  expect(decision(lost({ notes, others })).plan.denied).toMatchObject([{ stranded: ["shop/db-x7k2p"] }]);
});

test("a turn that was only tried waits for the member before it, until a person says yes anew", () => {
  const given = {
    ...workload([undefined, WAIT_MS, WAIT_MS], { member: "db-0", atMs: NOW - 60_000, before: turn }),
    attempts: [tried({ action: "discard", key: "discard:pv" }, "retry", 60_000)],
  };
  const approved = (agoMs: number) => {
    const answers = [yes("discard", { pod: "shop/db-0", at: ago(agoMs) })];
    return advice(lost({ ...given, notes: { death, since: { lost: NOW - WAIT_MS }, answers } }));
  };
  expect([approved(90_000), approved(1_000)]).toEqual([["wait one-at-a-time"], ["discard"]]);
});
