// A machine that no record names: found by its UUID, mapped by a person, or confirmed off by one.
import { describe, expect, test } from "vitest";
import { proposalsFor } from "../../src/diagnose/doctor/coverage.ts";
import { mappingKeyOf } from "../../src/model/identity.ts";
import { uuidKeyOf } from "../../src/model/uuid.ts";
import { matcherAmong } from "../../src/observe/hardware.ts";
import {
  advice,
  ago,
  attachment,
  decision,
  fenceIn,
  lease,
  machine,
  NOW,
  node,
  order,
  silent,
  traits,
  tried,
  use,
} from "./fixtures.ts";

const UUID = "4c4c4544-0042-3510-8052-b4c04f4d3232";
const BY_UUID = { provider: "redfish", id: UUID, source: "rack", place: "bmc-1", tie: "uuid" };
const RELEASE = ["forgetMounts", "delete"];
const work = (given) => advice(given).filter((each) => !each.startsWith("wait") || each === "wait changing");
const metalNode = (over = {}) =>
  node({ machine: undefined, systemUuid: UUID, bootId: "boot-1", ready: false, ...over });

/** The machine is off, has been silent for a while, and has a volume that no cloud knows. */
const onMetal = (ref, given = {}, power = "off", shown = {}) => ({
  node: metalNode(),
  lease: lease(90_000),
  ids: [{ from: ref.tie === "uuid" ? "systemUUID" : "the config", machine: ref }],
  machines: [machine(power, { id: ref.id, source: ref.source, ...shown })],
  traits: traits({ absence: "nothing", detach: undefined, cycleMs: 5000 }),
  volumeUses: [use({ diskRef: undefined, disk: undefined, attachment: attachment({ machine: undefined }) })],
  ...given,
});
const hung = (ref, given = {}) => ({ ...silent(), ...onMetal(ref, given, "running") });

test.each([
  [UUID.toUpperCase(), true],
  ["44454c4c-4200-1035-8052-b4c04f4d3232", true],
  [` ${UUID.replaceAll("-", "")}\n`, true],
  ["4c4c4544-0042-3510-5280-b4c04f4d3232", false],
])("%j is the same UUID: %s", (text, isSame) => expect(uuidKeyOf(text) === uuidKeyOf(UUID)).toBe(isSame));

test.each([
  "00000000-0000-0000-0000-000000000000",
  "F".repeat(32),
  "03000200-0400-0500-0006-000700080009",
  "Not Settable",
  "",
])("%j is no UUID", (text) => expect(uuidKeyOf(text)).toBeUndefined());

describe("a sweep's match", () => {
  const vm = (id, power, uuid = UUID) => ({
    ...machine(power, { id }),
    uuids: [uuid],
    source: "pve",
    provider: "proxmox",
  });
  const gap = (id) => ({ ...machine("unknown", { id }), source: "pve", provider: "proxmox" });
  const seenAt = (place) => ({
    machine: { provider: "proxmox", id: UUID, source: "pve", place, tie: "uuid" },
    match: { seenRunning: true, bootId: "boot-0", twins: [] },
  });

  // biome-ignore format: a row a case
  test.each([
    ["one that runs while the Lease moves is seen", [vm("100", "running")], undefined, true, "100 seen boot-1"],
    ["one that runs while the node is silent is not", [vm("100", "running")], undefined, false, "100 boot-1"],
    ["nor is a stopped restore, where the original is out of sight", [vm("105", "off")], undefined, true, "105 boot-1"],
    ["one that was seen stays seen, once it is off", [vm("100", "off")], seenAt("100"), false, "100 seen boot-1"],
    ["but not for a new boot, while a copy could be hidden", [vm("100", "off"), gap("105")], seenAt("100"), false, "100 seen boot-0"],
    ["in another place it must be seen again", [vm("105", "off")], seenAt("100"), false, "105 boot-1"],
    ["a twin undoes it", [vm("100", "running"), vm("105", "off")], seenAt("100"), true, "100 boot-1 105"],
    ["of twins, the one that can resume is the one to read", [vm("90", "off"), vm("100", "suspended")], seenAt("100"), false, "100 boot-1 90"],
    ["a place that cannot be read still has it", [gap("100"), vm("105", "off")], seenAt("100"), false, "100 boot-0 105"],
    ["another machine is no match", [vm("100", "off", "0a7c41e9-5d2b-46f0-8123-456789abcdef")], undefined, false, ""],
  ])("%s", (_name, found, memory, beating, expected) => {
    const own = metalNode();
    const { ref, match } = matcherAmong(found, [own])({ node: own, memory, beating }) ?? {};
    const twins = match?.twins.map(({ place }) => place) ?? [];
    expect([ref?.place, match?.seenRunning && "seen", match?.bootId, ...twins].filter(Boolean).join(" ")).toBe(expected);
  });

  test("two Nodes with one UUID are twins", () => {
    const [own, clone] = [metalNode(), metalNode({ name: "b" })];
    const { match } = matcherAmong([vm("100", "running")], [own, clone])({ node: own, beating: true });
    expect(match).toMatchObject({ seenRunning: false, twins: [{ place: "b" }] });
  });
});

describe("a machine that was found by its UUID", () => {
  const matched = (over = {}) => ({
    memory: { volumes: [], match: { seenRunning: true, bootId: "boot-1", twins: [], ...over } },
  });

  test.each([
    ["is released", matched(), RELEASE],
    ["but not if it was never seen to run", matched({ seenRunning: false }), ["ask never-seen-running"]],
    ["nor if the Node has booted since the sweep", matched({ bootId: "boot-0" }), ["ask never-seen-running"]],
    ["nor if it has a twin", matched({ twins: [{ source: "pve", place: "105" }] }), ["ask duplicate-uuid"]],
    ["nor while its Lease moves", { ...matched(), lease: lease(12_000) }, []],
  ])("%s", (_name, given, expected) => expect(work(onMetal(BY_UUID, given))).toEqual(expected));

  test('its "not found" proves nothing', () =>
    expect(work(onMetal(BY_UUID, matched(), "missing"))).toEqual(["ask out-of-sight"]));

  test("it is fenced unasked only if it was seen to run", () => {
    expect(work(hung(BY_UUID, { ...matched(), lease: lease(400_000) }))).toEqual(["powerOff"]);
    expect(work(hung(BY_UUID, { ...matched({ seenRunning: false }), lease: lease(400_000) }))).toEqual([
      "ask never-seen-running",
    ]);
  });

  test("one that ran a moment ago may be in a power cycle, so it must stay off for a while", () => {
    const given = onMetal(BY_UUID, { ...matched(), notes: { fence: { ...fenceIn("silent", 20_000), machine: UUID } } });
    const { notes } = decision(given);
    expect([work(given), work({ ...given, notes })]).toEqual([["wait changing"], ["wait changing"]]);
    expect(work({ ...given, notes, askedAtMs: NOW + 5000 })).toEqual(RELEASE);
  });
});

describe("a mapped machine", () => {
  const REF = { provider: "agent", id: "a", source: "pdu", place: "pdu plug 4", tie: "mapping" };
  const trial = (state, over = {}) => ({
    mapping: mappingKeyOf(REF, { node: metalNode() }),
    state,
    atMs: NOW - 1000,
    ...over,
  });
  const offSince = (ms) => ({ machine: "a", atMs: NOW - ms, stamp: "s0", systemUuid: UUID, contested: false });

  test.each([
    ["is not released unasked", {}, {}, ["ask mapping-untried"]],
    ["is on a person's order", { order: { ...order(), machine: "a" } }, {}, RELEASE],
    ["is unasked, once a power cycle has borne it out", { trial: trial("passed") }, {}, RELEASE],
    [
      "unless the mapping has changed since",
      { trial: trial("passed", { mapping: "pdu plug 5" }) },
      {},
      ["ask mapping-untried"],
    ],
    [
      "or its place holds another machine",
      { trial: trial("passed", { uuid: UUID }) },
      { uuid: "other" },
      ["ask mapping-untried"],
    ],
    [
      "is never, after a renewal between two reads of off",
      { trial: trial("passed"), death: offSince(100_000), order: order() },
      {},
      ["ask mapping-disproved"],
    ],
  ])("%s", (_name, notes, shown, expected) => expect(work(onMetal(REF, { notes }, "off", shown))).toEqual(expected));

  test("is not fenced unasked, even under fence: auto", () =>
    expect(work(hung(REF, { lease: lease(400_000) }))).toEqual(["ask mapping-untried"]));

  test.each([
    ["a new boot passes it", "boot-2", "running", "passed"],
    ["the same boot does not", "boot-1", "running", "cycled"],
    ["nor does a new boot while its plug is still off", "boot-2", "off", "cycled"],
  ])("after unmoor's power cycle, %s", (_name, bootId, power, state) => {
    const given = {
      node: metalNode({ bootId }),
      lease: lease(500),
      notes: { trial: trial("cycled", { bootId: "boot-1" }) },
    };
    expect(decision(onMetal(REF, given, power)).notes.trial.state).toBe(state);
  });

  test("is proposed by address or by name, and only where that is unambiguous", () => {
    const listed = (id, name, ...addresses) => ({
      ...machine("running", { id, name }),
      addresses,
      source: "hetzner",
      provider: "hetzner",
    });
    const nodes = [["db-1", "10.0.0.1"], ["db-2"], ["web"], ["cache"], ["x", "10.0.0.5"], ["y", "10.0.0.5"]].map(
      ([name, ...addresses]) => node({ name, addresses }),
    );
    const found = [
      listed("1", "old", "10.0.0.1"),
      listed("9", "db-1"),
      listed("2", "DB-2.example.com"),
      listed("3", "web"),
      listed("4", "web"),
      listed("5", "z", "10.0.0.5"),
    ];
    const proposals = [...proposalsFor(nodes, found)].map(([name, { machine, by }]) => `${name} ${machine} ${by}`);
    expect(proposals).toEqual(["db-1 1 address", "db-2 2 name"]);
  });
});

describe("a person's word that the machine is off", () => {
  const word = (over = {}) => ({ by: "ops", at: ago(1000), uid: "a-uid", bootId: "boot-1", stamp: "s1", ...over });
  const confirmed = (given = {}, over = {}) =>
    onMetal(
      BY_UUID,
      { notes: { order: { ...order(), machine: undefined }, confirmation: word(over) }, ...given },
      "unknown",
    );
  const shown = (power, over = {}) => ({ machines: [machine(power, { id: UUID, ...over })] });
  const frees = (given) => advice(given).includes("forgetMounts");

  test("is asked for, with the exact command", () => {
    const { plan } = decision(onMetal(BY_UUID, { asked: "release" }, "unknown"));
    expect([plan.confirmable, plan.holds[0].next]).toEqual([
      true,
      expect.stringContaining("`unmoor release node/a --confirm-off`"),
    ]);
  });

  test.each([
    ["behind a dead BMC", {}],
    ["behind a BMC that rejects the password", shown("unknown", { failure: "refused" })],
    ["that no source knows", { ids: [], machines: [], traits: undefined }],
  ])("frees a machine %s", (_name, given) => {
    expect(work(confirmed(given))).toEqual(RELEASE);
    expect(decision(confirmed(given)).plan.evidence).toContain("ops has confirmed that the machine is off");
  });

  test.each([
    ["while the Node is Ready", { node: metalNode({ ready: true }) }, {}],
    ["while the Lease moves", { lease: lease(3000) }, {}],
    ["while a source says running", shown("running"), {}],
    ["or changing", shown("changing"), {}],
    ["or suspended", shown("suspended"), {}],
    ["while a cloud rejects its credentials", { ...shown("unknown", { failure: "refused" }), traits: traits() }, {}],
    ["while the cluster cannot be read", { unreachable: "down" }, {}],
    ["for another Node of the name", {}, { uid: "earlier" }],
    ["for another boot", {}, { bootId: "boot-0" }],
    ["after a heartbeat", {}, { stamp: "s0" }],
    ["after a heartbeat that came while the order waited", {}, { at: ago(100_000) }],
    ["after 15 minutes", { lease: lease(2_000_000) }, { at: ago(901_000) }],
    ["after 15 minutes on the wall clock alone", { wallOffsetMs: 901_000 }, {}],
    [
      "after the check before a step has refused it",
      { attempts: [tried({ action: "keepOff", key: "keepOff" }, "refused", 500)] },
      {},
    ],
  ])("frees nothing %s", (_name, given, over) => expect(frees(confirmed(given, over))).toBe(false));

  test("ends when its Node is deleted, though it can be given for a Node that has gone, and outlasts an outage", () => {
    const gone = { node: undefined, lease: undefined };
    const isKept = (given, over) => decision(confirmed(given, over)).notes.confirmation !== undefined;
    expect(isKept(gone)).toBe(false);
    expect(isKept(gone, { uid: undefined, bootId: undefined, stamp: undefined })).toBe(true);
    expect(isKept({ ...gone, unreachable: "down" })).toBe(true);
  });

  test("does not come back once a source has contradicted it", () => {
    const { notes } = decision(confirmed(shown("running")));
    expect(frees(confirmed({ notes }))).toBe(false);
  });

  test("never brings the out-of-service taint, since nothing would show the machine's start", () => {
    const { steps, later } = decision(confirmed({ policy: { taintFor: ["driver"] } })).plan;
    expect([...steps, ...later].map(({ action }) => action)).toEqual(RELEASE);
  });
});

test("a node that Medik8s is rebooting is not fenced unasked", () => {
  const taints = [{ key: "medik8s.io/remediation", effect: "NoExecute" }];
  expect(advice(silent({}, { node: node({ ready: false, taints }) }))).toEqual(["ask other-remediator"]);
});
