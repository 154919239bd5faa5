import fc from "fast-check";
import { expect, test } from "vitest";
import { Power } from "../../src/model/machine.ts";
import {
  attachment,
  decision,
  disk,
  type Given,
  lease,
  machine,
  NOW,
  node,
  OWN_DISK,
  order,
  pod,
  REF,
  surroundings,
  traits,
  use,
  yes,
} from "./fixtures.ts";

const missing = {
  machines: [machine("missing")],
  witness: OWN_DISK,
  lease: lease(15_001),
  volumeUses: [use({ disk: disk() })],
};
const alone = { ids: [{ from: "providerID", machine: REF }] } satisfies Given;
const restarted = (leaseAgeMs: number, agoMs = 5_000, heartbeat = false): Given => ({
  machines: [machine("running")],
  lease: lease(leaseAgeMs),
  notes: { lastDown: { atMs: NOW - agoMs, heartbeat } },
});
const swept = (systemUuid: string | undefined): Given => ({
  memory: { hardware: systemUuid ? { machine: REF.id, systemUuid } : undefined, excluded: false, volumes: [] },
});
const joined = (agoMs: number): Given => ({ node: node({ createdAtMs: NOW - agoMs }), lease: undefined });
const death = { machine: REF.id, stamp: "s0", systemUuid: "hardware-1", contested: false };

test.each<[string, Given, string, string?]>([
  ["stopped is off", {}, "off"],
  ["terminated is gone", { machines: [machine("terminated")] }, "gone"],
  ["running with a moving Lease is alive", { machines: [machine("running")], lease: lease(15_000) }, "alive"],
  ["running with a late Lease is silent", { machines: [machine("running")], lease: lease(15_001) }, "silent"],
  ["a new Node that has no Lease yet is alive", { ...joined(15_000), machines: [machine("running")] }, "alive"],
  ["and silent if none comes", { ...joined(15_001), machines: [machine("running")] }, "silent"],
  ["it may be a successor's", { ...joined(4_000), ...alone }, "unknown", "lease-fresh"],
  ["also beside the old Node's Lease", { ...joined(4_000), ...alone, lease: lease(60_000) }, "unknown", "lease-fresh"],
  ["a heartbeat from before a restart is no sign of life", restarted(5_001), "changing", "changing"],
  ["one from after it is", restarted(4_999), "alive"],
  [
    "a kubelet that still reported may have done so on its way down",
    restarted(5_000, 20_000, true),
    "changing",
    "changing",
  ],
  ["but not for longer than a Lease takes to be late", restarted(4_999, 20_000, true), "alive"],
  ["a transition is waited for", { machines: [machine("changing")] }, "changing", "changing"],
  ["hibernation is no death", { machines: [machine("suspended")], lease: undefined }, "unknown", "suspended"],
  [
    "an error is no death",
    { machines: [machine("unknown")], lease: undefined, node: undefined },
    "unknown",
    "cloud-unknown",
  ],

  ["not found, corroborated, is gone", missing, "gone"],
  ["not found needs a witness", { ...missing, witness: undefined }, "unknown", "wrong-credentials"],
  [
    "and shows nothing at a BMC or a hypervisor",
    { ...missing, traits: traits({ absence: "nothing" }) },
    "unknown",
    "out-of-sight",
  ],
  [
    "nor of a machine that was not found while its kubelet reported",
    { ...missing, memory: { excluded: false, volumes: [], unfound: { machine: REF.id, atMs: 0, heard: true } } },
    "unknown",
    "out-of-sight",
  ],
  [
    "a Lease that moves after not found undoes it",
    { ...missing, notes: { death }, lease: lease(1_000) },
    "unknown",
    "out-of-sight",
  ],
  [
    "a longer Lease is late later",
    { ...missing, lease: { ...lease(45_000), durationMs: 120_000 } },
    "unknown",
    "lease-fresh",
  ],
  ["but late at last", { ...missing, lease: { ...lease(45_001), durationMs: 120_000 } }, "gone"],
  ["not found needs a late Lease", { ...missing, lease: lease(15_000) }, "unknown", "lease-fresh"],
  [
    "not found, yet holding a disk, is a contradiction",
    { ...missing, volumeUses: [use()] },
    "unknown",
    "contradiction",
  ],
  [
    "not found needs the host's word where the cloud can lose track",
    { ...missing, traits: traits({ absence: "hostsWord" }) },
    "unknown",
    "deletion-unproven",
  ],
  [
    "the host's word is kept from its first sight",
    {
      ...missing,
      traits: traits({ absence: "hostsWord" }),
      notes: { death: { ...death, stamp: "s1", deletionProof: "seen" } },
    },
    "gone",
  ],

  ["one id waits for the Lease", { ...alone, lease: lease(15_000) }, "unknown", "lease-fresh"],
  [
    "and the sweep's copy of it is no second one",
    { ids: [...alone.ids, { from: "the last sweep", machine: REF }] },
    "unknown",
    "lease-fresh",
  ],
  ["one id and a late Lease suffice", { ...alone, lease: lease(15_001) }, "off"],
  [
    "a driver that knows nodes by name waits for the Lease",
    { volumeUses: [use({ diskRef: undefined, disk: undefined })] },
    "unknown",
    "lease-fresh",
  ],
  ["two ids act at once on the hardware that was first noted", swept("hardware-1"), "off"],
  ["or where no sweep has noted any", swept(undefined), "off"],
  ["other hardware waits for the Lease", swept("hardware-0"), "unknown", "lease-fresh"],
  ["but no longer than that", { ...swept("hardware-0"), lease: lease(15_001) }, "off"],
  ["no id is no verdict", { ids: [], machines: [], lease: lease(15_001) }, "unknown", "no-id"],
  [
    "nor without a Lease",
    { ids: [], machines: [], lease: undefined, node: node({ ready: false }) },
    "unknown",
    "no-id",
  ],
  ["unless it is Ready, as a virtual node is", { ids: [], machines: [], lease: undefined }, "alive"],
  [
    "ids that disagree are no verdict",
    {
      ids: [...alone.ids, { from: "CSINode", machine: { ...REF, id: "m-2" } }],
      machines: [machine("off"), machine("off", { id: "m-2" })],
      lease: undefined,
    },
    "unknown",
    "ids-disagree",
  ],
  ["a Lease that moves after the death is a successor's", { notes: { death } }, "unknown", "name-inherited"],
  [
    "and stays so when other hardware falls silent",
    { notes: { death }, lease: lease(60_000), node: node({ systemUuid: "hardware-2" }) },
    "unknown",
    "name-inherited",
  ],
  ["but the same hardware, quiet again, has died once more", { notes: { death }, lease: lease(15_001) }, "off"],
  [
    "unless the Lease has moved a second time",
    { notes: { death: { ...death, contested: true } }, lease: lease(15_001) },
    "unknown",
    "name-inherited",
  ],
  [
    "which is never forgotten",
    { notes: { death: { ...death, stamp: "s1", contested: true, inherited: true } }, lease: lease(3_600_000) },
    "unknown",
    "name-inherited",
  ],
  [
    "not even when the cloud stops listing the old machine",
    { ...missing, notes: { death: { ...death, contested: true } }, lease: lease(1_000) },
    "unknown",
    "out-of-sight",
  ],
  [
    "a renewal from before the source was asked is its own last",
    { notes: { death: { ...death, atMs: NOW - 900 } }, lease: lease(900) },
    "off",
  ],
  [
    "however long a slow API server has kept the two reads apart",
    { notes: { death: { ...death, atMs: NOW - 900, leaseReadAtMs: NOW - 12_000 } }, lease: lease(11_000) },
    "off",
  ],
  [
    "one from a moment later is not",
    { notes: { death: { ...death, atMs: NOW - 900 } }, lease: lease(899) },
    "unknown",
    "name-inherited",
  ],
  [
    "running, with no API server, is neither alive nor silent",
    { machines: [machine("running")], unreachable: "No reply", lease: undefined },
    "unknown",
  ],
])("%s", (_name, given, verdict, hold) => {
  const { plan } = decision(given);
  expect([plan.verdict, plan.holds[0]?.code]).toEqual([verdict, hold]);
});

test("whatever else holds, and whoever asks, no step that needs a death is planned without the cloud's word", () => {
  const given = fc.record({
    power: fc.constantFrom(...Power.exclude(["off", "terminated", "missing"]).options),
    ageMs: fc.option(fc.nat(3_600_000)),
    hasNode: fc.boolean(),
    deleting: fc.boolean(),
    held: fc.boolean(),
    ordered: fc.boolean(),
    detach: fc.constantFrom("addressed", "unaddressed", "afterAttachment"),
  });
  const property = fc.property(given, ({ power, ageMs, hasNode, deleting, held, ordered, detach }) => {
    const { plan } = decision({
      machines: [machine(power)],
      lease: ageMs === null ? undefined : lease(ageMs),
      node: hasNode ? node({ ready: false }) : undefined,
      pods: [pod()],
      volumeUses: [
        use({
          attachment: attachment({ deletedAtMs: deleting ? 0 : undefined }),
          disk: disk(held ? "attached" : undefined),
        }),
      ],
      traits: traits({ detach }),
      surroundings: surroundings(),
      policy: { fence: "auto" },
      notes: ordered ? { order: order(), answers: [yes("fence"), yes("discard")] } : {},
    });
    expect(plan.steps.filter(({ action }) => action !== "powerOff")).toEqual([]);
    expect(plan.holds.every(({ reason, next }) => reason && next)).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("with no witness, the hold names the likely cause", () => {
  const reasonWith = (sighting?: object) =>
    decision({ ...missing, witness: undefined, memory: { excluded: false, volumes: [], sighting } }).plan.holds[0]
      .reason;
  expect(reasonWith()).toContain("may run in another project, account or region");
  expect(reasonWith({ machine: REF.id, source: "cloud", group: REF.id })).toContain("The credentials look wrong");
});
