import { mkdtempSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { replay } from "../../src/diagnose/rehearse/replay.ts";
import { savedOf as savedBy } from "../../src/diagnose/rehearse/saved.ts";
import { parseAssumptions } from "../../src/model/recording.ts";
import { terminal } from "../cli/terminal.ts";
import { T0 } from "../http/fake-operator.ts";
import { aMachine, aNode, aPod, aRecording, aScene, aSnapshot, aUse, HUNG, OFF, SURROUNDINGS } from "./scenes.ts";

const dir = mkdtempSync(join(tmpdir(), "unmoor-"));
afterAll(() => rmSync(dir, { recursive: true }));
function file(name: string, content: string | Buffer) {
  writeFileSync(join(dir, name), content);
  return join(dir, name);
}

const savedOf = (recordings) => savedBy(recordings, "0.1.0");
const second = aScene(aSnapshot({}, 2));
const scene = (over = {}, reserve = {}) => aScene(aSnapshot(over), reserve);
const hung = scene({ ...HUNG, volumeUses: [aUse({ disk: undefined })] }, { disks: [aUse().disk] });
const longhorn = scene(
  { volumeUses: [aUse({ disk: undefined, diskRef: undefined })] },
  { volumeUses: [{ name: "pv-1", replicas: { elsewhere: ["worker-2"] } }] },
);
const pinned = { ...aUse().volume, disk: undefined, pinnedTo: { label: "kubernetes.io/hostname", value: "worker-1" } };
const local = scene(
  {
    volumeUses: [
      aUse({ volume: pinned, attachment: undefined, disk: undefined, diskRef: undefined, replicated: true }),
    ],
  },
  { workloads: [{ uid: "uid-db", members: [{ name: "db-1" }, { name: "db-2", readyAtMs: 0 }] }] },
);
const doomed = scene({}, { surroundings: { ...SURROUNDINGS, atRisk: ["the local volume shop/cache"] } });
const both = (state: string, other = state) => `node/worker-1=${state},node/worker-2=${other}`;

// biome-ignore format: a row a case
test.each([
  ["off", scene(), "node/worker-1=off", {}, "off", "detach forgetMounts delete", ""],
  ["gone, which frees its disk", scene(), "node/worker-1=gone", {}, "gone", "forgetMounts delete", ""],
  ["silent", scene(), "node/worker-1=silent", {}, "silent", "powerOff", "needs-approval"],
  ["silent, with fence: auto", scene(), "node/worker-1=silent", { fence: "auto" }, "silent", "powerOff", ""],
  ["silent, though it has only just started", scene({ machines: [{ ...aMachine(), startedAtMs: T0 - 20_000 }] }), "node/worker-1=silent", { fence: "auto" }, "silent", "powerOff", ""],
  ["silent and cordoned", scene({ node: aNode({ unschedulable: true }) }), "node/worker-1=silent", { fence: "auto" }, "silent", "powerOff", ""],
  ["silent, where a stop destroys data", doomed, "node/worker-1=silent", {}, "silent", "", "fence-destroys-data"],
  ["silent along with another", scene(), both("silent"), { fence: "auto" }, "silent", "powerOff", "mass-silence"],
  ["silent while another is off", scene(), both("silent", "off"), { fence: "auto" }, "silent", "powerOff", ""],
  ["off, when it is hung now", hung, "node/worker-1=off", {}, "off", "detach forgetMounts delete", ""],
  ["off, with a replica elsewhere", longhorn, "node/worker-1=off", {}, "off", "forgetMounts delete", ""],
  ["off along with its other replica", longhorn, both("off"), {}, "off", "", "no-replica"],
  ["gone, with a local volume", local, "node/worker-1=gone", {}, "gone", "", "discard-wait"],
  ["gone along with the other member", local, both("gone"), {}, "gone", "", "last-copy"],
  ["off, in a cloud that cannot be read", scene({ machines: [aMachine("unknown")] }), "node/worker-1=off", {}, "unknown", "", "cloud-unknown"],
  ["off, with no id", scene({ ids: [], machines: [] }), "node/worker-1=off", {}, "unknown", "", "no-id"],
])("rehearses a machine that is %s", (_, first, assumed, policy, verdict, actions, holds) => {
  const recording = aRecording([first, second], policy);
  const before = structuredClone(recording);
  const [plan] = replay(recording, parseAssumptions([assumed])).plans;
  expect(plan.verdict).toBe(verdict);
  expect([...plan.steps, ...plan.later].map(({ action }) => action).join(" ")).toBe(actions);
  expect(plan.holds.map(({ code }) => code).join(" ")).toBe(holds);
  expect(plan.evidence[0]).toMatch(/^assumed for this rehearsal/);
  expect(recording).toEqual(before);
});

test("assumptions may differ in case and spacing, and repeat", () => {
  expect(parseAssumptions([" Node/A = OFF,node/b=gone", "node/a=off"])).toEqual([
    { subject: "node/a", state: "off" },
    { subject: "node/b", state: "gone" },
  ]);
});

test.each([
  ["node/a", "is not an assumption"],
  ["node/a=dead", "is not an assumption"],
  ["pod/a/b=off", "is not an assumption"],
  ["", "is not an assumption"],
  ["node/a=off,node/a=gone", "both off and gone"],
  ["node/a=off,".repeat(5000), "at most 50"],
])("a bad assumption is refused before anything is opened: %#", async (text, message) => {
  const { unmoor, openLocal } = terminal();
  expect(await unmoor("plan", "--assume", text)).toMatchObject({ exit: 2, err: expect.stringContaining(message) });
  expect(openLocal).not.toHaveBeenCalled();
});

const stuck = aScene(aSnapshot(OFF), {}, true);
const SAVED = JSON.stringify(
  savedOf([aRecording([stuck, second, aScene(aSnapshot({ pods: [], volumeUses: [] }, 3))])]),
);

test("the screen of a rehearsal on a replay", async () => {
  const { unmoor, openLocal } = terminal({ env: { UNMOOR_URL: "http://127.0.0.1:9" } });
  const path = file(
    "calm.json",
    JSON.stringify(
      savedOf([aRecording([scene({ pods: [aPod()] }), aScene(aSnapshot({ pods: [], volumeUses: [] }, 3))])]),
    ),
  );
  const { exit, out } = await unmoor(
    "plan",
    "--from",
    path,
    "--assume",
    "node/worker-1=off",
    "--assume",
    "node/worker-3=gone",
  );
  expect([exit, openLocal.mock.calls]).toEqual([0, []]);
  expect(out).toMatchInlineSnapshot(`
    "prod  enforce mode · 3 nodes · 2 volumes

      Replay     as it was at 2026-01-15 03:12:00 UTC
      Rehearsal  assuming that node/worker-1 is off
                 assuming that node/worker-3 is gone

    ● node/worker-1 (aws i-1)
      Verdict    off: the machine is powered off
      Evidence   · assumed for this rehearsal, not observed: node/worker-1 is off
                 · aws machine i-1 is assumed to be off (id from providerID and CSINode)
                 · the Node is NotReady, and its Lease was renewed 60 s ago
      Stranded   shop/db-1

      Steps      1. Detach vol-1 (shop/data-1) from i-1
                    The machine can no longer write to it.
      Later      2. Mark shop/data-1 as unmounted on worker-1
                 3. Force-delete pod shop/db-1

    ● node/worker-3 (aws i-3)
      Verdict    gone: the machine no longer exists
      Evidence   · assumed for this rehearsal, not observed: node/worker-3 is gone
                 · aws machine i-3 is assumed to be terminated (id from providerID and CSINode)
                 · the Node is NotReady, and its Lease was renewed 60 s ago

    ✓ unmoor would have nothing to do there.

    This is a rehearsal. Nothing was changed.
    "
  `);
});

test.each([
  ["as it was written", SAVED],
  ["with a BOM and CRLF", `\ufeff${JSON.stringify(JSON.parse(SAVED), undefined, 2).replaceAll("\n", "\r\n")}`],
])("a snapshot is read %s, and only what was stuck is reported", async (_, content) => {
  const { out } = await terminal().unmoor("plan", "--json", "--from", file("variant.json", content));
  expect(JSON.parse(out).reports[0].plans).toMatchObject([{ subject: "node/worker-1", verdict: "off" }]);
});

test.each([
  ["of a newer format", '{"kind":"unmoor snapshot","format":3}', [], "has format 3, and this unmoor reads up to 2"],
  ["in UTF-16", Buffer.from(`\ufeff${SAVED}`, "utf16le"), [], "is not UTF-8 text"],
  ["that is cut short", SAVED.slice(0, 200), [], "is not a whole snapshot"],
  ["that is something else", "token: hunter2", [], "is not a whole snapshot"],
  ["that is damaged", SAVED.replace('"nodes":3', '"nodes":"hunter2"'), [], "is damaged at clusters.0.nodes"],
  ["without that node", SAVED, ["--assume", "node/other=off"], "no node/other to rehearse on"],
  ["without that cluster", SAVED, ["--cluster", "test"], "It has: prod"],
  ["along with a config", SAVED, ["--config", "unmoor.yaml"], "leave out --config"],
])("a snapshot %s is refused", async (_, content, flags, message) => {
  const { exit, err } = await terminal().unmoor("plan", "--from", file("bad.json", content), ...flags);
  expect([exit, err.replace(/\s+/g, " ")]).toEqual([2, expect.stringContaining(message)]);
  expect(err).not.toContain("hunter2");
});

test("a file over the limit is refused", async () => {
  truncateSync(file("huge.json", ""), 2 ** 31);
  expect((await terminal().unmoor("plan", "--from", join(dir, "huge.json"))).err).toContain("over 64 MiB");
});

test("--save replaces a snapshot and nothing else, and says what it left out", async () => {
  const { unmoor, api } = terminal();
  api.record.mockResolvedValue([{ ...aRecording(), omitted: 7 }]);
  const config = file("unmoor.yaml", "mode: enforce\n");
  for (const path of [config, dir, join(dir, "absent", "s.json")])
    expect((await unmoor("plan", "--save", path)).exit).toBe(2);
  expect(readFileSync(config, "utf8")).toBe("mode: enforce\n");

  const old = file("old.json", SAVED);
  expect(await unmoor("plan", "--save", old)).toMatchObject({ exit: 0, err: expect.stringContaining("7 more") });
  expect(JSON.parse(readFileSync(old, "utf8")).clusters[0].scenes).toHaveLength(1);
  expect(readdirSync(dir).filter((name) => name.endsWith(".tmp"))).toEqual([]);
});
