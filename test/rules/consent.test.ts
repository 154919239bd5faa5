// Whether a step may be taken, and whose word still stands.
import { expect, test } from "vitest";
import { withAnswer } from "../../src/model/consent.ts";
import { hold } from "../../src/model/holds/holds.ts";
import { lastingOf, NO_NOTES } from "../../src/model/notes.ts";
import { DEFAULT_POLICY } from "../../src/model/policy.ts";
import { consentTo } from "../../src/plan/consent.ts";
import {
  advice,
  ago,
  decision,
  fenceIn,
  lease,
  machine,
  NOW,
  no,
  node,
  order,
  pod,
  REF,
  silent,
  snapshotOf,
  tried,
  use,
  yes,
} from "./fixtures.ts";

const observing = { hold: hold("observing", { subject: "node/a" }), binds: "automatic" };
const paused = { hold: hold("paused", { subject: "node/a", by: "ops" }), binds: "automatic" };
const OBSERVING = { restraints: [observing] };
const asks = { hold: hold("needs-approval", { subject: "node/a" }), question: { kind: "fence" } };
const STOP = { action: "powerOff", key: "powerOff" } as const;
const drain = (over = {}) => ({ by: "ops", manual: true, atMs: NOW, deadlineAtMs: NOW + 60_000, ...over });

const STEPS = {
  release: { action: "delete", about: ["shop/db-0", "shop/data"] },
  repair: { action: "delete" },
  fence: { ...STOP, force: false },
  discard: { action: "discard", object: use().claim, member: "shop/db-0", about: ["shop/data", "shop/db-0"] },
  drain: { action: "evict" },
  duty: { action: "powerOn" },
};
const said = (...answers) => ({ notes: { answers } });
const left = { verdict: "gone", policy: { release: ["off"] } };

// biome-ignore format: a row a case
test.each([
  ["a step needs nobody's word", "release", {}, "given"],
  ["a duty is done whatever forbids the rest", "duty", { ...OBSERVING, node: node({ ignored: true }) }, "given"],
  ["but no machine is started while another store may have a call in doubt", "duty", { restraints: [{ ...paused, binds: "all" }] }, "left paused"],

  ["an ignored Node forbids even an order", "release", { node: node({ ignored: true }), notes: { order: order() } }, "forbidden ignored"],
  ["so does a Node outside the selector", "release", { policy: { nodeSelector: { pool: "db" } } }, "forbidden ignored"],
  ["an ignored pod", "release", { pods: [pod({ ignored: true })] }, "forbidden ignored"],
  ["one that is on no node too", "discard", { pods: [], others: [pod({ ignored: true })] }, "forbidden ignored"],
  ["and an ignored claim", "release", { volumeUses: [use({ ignored: true })] }, "forbidden ignored"],
  ["but not a pod that the step leaves alone", "release", { pods: [pod({ name: "web", ignored: true })] }, "given"],

  ["a denial forbids its fence", "fence", said(no("fence")), "forbidden denied"],
  ["or its discard", "discard", said(no("discard", { pod: "shop/db-0" })), "forbidden denied"],
  ["which an order to release does not change", "discard", { notes: { order: order(), answers: [no("discard")] } }, "forbidden denied"],
  ["and no other remedy", "release", said(no("fence"), no("discard")), "given"],
  ["a later yes changes it", "discard", said(no("discard"), yes("discard", { pod: "shop/db-0" })), "ordered"],

  ["a question is left to a person", "fence", { step: { asks } }, "left needs-approval"],
  ["whose yes answers it", "fence", { step: { asks }, ...OBSERVING, ...said(yes("fence")) }, "ordered"],
  ["as an order to release does not", "fence", { step: { asks }, notes: { order: order() } }, "left needs-approval"],
  ["nor a yes to a discard", "fence", { step: { asks }, ...said(yes("discard")) }, "left needs-approval"],
  ["nor a yes for another member", "discard", { step: { asks }, ...said(yes("discard", { pod: "shop/db-1" })) }, "left needs-approval"],
  ["a yes for the whole node covers each member", "discard", { step: { asks }, ...said(yes("discard")) }, "ordered"],
  ["a forced stop carries on a person's", "fence", { step: { force: true }, ...OBSERVING, attempts: [tried({ ...STOP, ordered: true }, "done", 0)] }, "ordered"],
  ["and is restrained like an automatic one", "fence", { step: { force: true }, ...OBSERVING, attempts: [tried(STOP, "done", 0)] }, "withheld observing"],

  ["policy.release leaves a release to a person", "release", left, "left policy"],
  ["and a discard", "discard", left, "left policy"],
  ["but not a drain", "drain", left, "given"],
  ["nor a verdict that it lists", "release", { ...left, verdict: "off" }, "given"],
  ["nor the release after a fence", "release", { ...left, fence: fenceIn("off", 0) }, "given"],
  ["nor one that is ordered", "release", { ...left, notes: { order: order() } }, "ordered"],

  ["the first restraint is the one shown", "release", { restraints: [paused, observing] }, "withheld paused"],
  ["an order passes it", "release", { ...OBSERVING, notes: { order: order() } }, "ordered"],
  ["for a repair too", "repair", { ...OBSERVING, notes: { order: order() } }, "ordered"],
  ["but not for a discard", "discard", { ...OBSERVING, notes: { order: order() } }, "withheld observing"],
  ["nor a restraint that binds all", "release", { restraints: [observing, { ...paused, binds: "all" }], notes: { order: order() } }, "withheld paused"],
  ["a yes to a discard orders no release", "release", { ...OBSERVING, ...said(yes("discard")) }, "withheld observing"],
  ["a person's drain passes", "drain", { ...OBSERVING, notes: { drain: drain() } }, "ordered"],
  ["a notice's does not", "drain", { ...OBSERVING, notes: { drain: drain({ manual: false }) } }, "withheld observing"],
  ["a drain orders its own machine's release", "release", { ...OBSERVING, notes: { drain: drain({ machine: REF.id }) } }, "ordered"],
  ["and not a successor's", "release", { ...OBSERVING, notes: { drain: drain({ machine: "m-0" }) } }, "withheld observing"],
])("%s", (_name, remedy, { step, notes, policy, verdict, fence, restraints, attempts = [], ...over }, expected) => {
  const consent = consentTo({ ...STEPS[remedy], ...step }, remedy, {
    snapshot: snapshotOf(over),
    policy: { ...DEFAULT_POLICY, ...policy },
    notes: { ...NO_NOTES, ...notes },
    proof: verdict && { verdict },
    fence,
    restraints,
    attempts,
    nowMs: NOW,
    since: () => NOW,
  });
  const given = consent.ordered ? "ordered" : "given";
  expect(consent.hold ? `${consent.kind} ${consent.hold.code}` : given).toBe(expected);
});

const DAY_MS = 86_400_000;
const earlier = { at: ago(20_000) };

// biome-ignore format: a row a case
test.each([
  ["a yes to a fence", yes("fence", earlier), {}, true],
  ["…for another machine", yes("fence", { machine: "m-0" }), {}, false],
  ["…after a heartbeat", yes("fence", earlier), { lease: lease(19_000) }, false],
  ["…after a reboot", yes("fence", earlier), { notes: { lastDown: { atMs: NOW - 10_000, heartbeat: false } } }, false],
  ["…after its power-off", yes("fence", earlier), { attempts: [tried(STOP, "done", 10_000)] }, false],
  ["…after one that got no answer", yes("fence", earlier), { attempts: [tried(STOP, "unknown", 10_000)] }, false],
  ["…after one that was refused", yes("fence", earlier), { attempts: [tried(STOP, "refused", 10_000)] }, false],
  ["…after one that was never sent", yes("fence", earlier), { attempts: [tried(STOP, "retry", 10_000)] }, true],
  ["a no to a fence, a day into the same silence", no("fence", { at: ago(DAY_MS) }), { lease: lease(2 * DAY_MS) }, true],
  ["…in a later silence", no("fence", { at: ago(DAY_MS) }), {}, false],
  ["a yes to a discard, after 15 minutes", yes("discard", { at: ago(900_001) }), {}, false],
  ["a no to a discard, after a day", no("discard", { at: ago(DAY_MS) }), {}, true],
  ["…while the source cannot be read", no("discard"), { machines: [machine("unknown")] }, true],
])("whether it stands: %s", (_name, answer, given, stands) => {
  const { notes } = decision(silent({}, { ...given, notes: { ...given.notes, answers: [answer] } }));
  expect(notes.answers).toMatchObject(stands ? [answer] : []);
});

test("an order lapses after 15 minutes, unless its release has begun", () => {
  const notes = { order: order(900_001) };
  const attempts = [tried({ action: "detach", key: "detach:d-1", ordered: true }, "done", 60_000)];
  expect([decision({ notes }).notes.order, decision({ notes, attempts }).notes.order]).toEqual([
    undefined,
    notes.order,
  ]);
});

test("a denial outlasts its incident, until an answer about the same thing replaces it", () => {
  const [first, second] = ["shop/db-0", "shop/db-1"].map((member) => no("discard", { pod: member }));
  const answers = [first, second, yes("fence")];
  expect(lastingOf({ ...NO_NOTES, answers })?.answers).toEqual([first, second]);
  const changed = { ...first, approved: true };
  expect(withAnswer(answers, changed)).toEqual([second, yes("fence"), changed]);
  expect(withAnswer(answers, yes("discard"))).toEqual([yes("fence"), yes("discard")]);
});

test("an order that has been carried through keeps its incident open only until it lapses, on either clock", () => {
  const attempts = [tried({ action: "delete", key: "delete", ordered: true }, "done", 500)];
  const given = { machines: [machine("suspended")], pods: [], volumeUses: [], lease: lease(999_000), attempts };
  expect(advice({ ...given, notes: { order: order(1_000) } })).toEqual(["ask suspended"]);
  expect(advice({ ...given, notes: { order: order(900_001) } })).toEqual([]);
  expect(advice({ ...given, notes: { order: order(1_000) }, wallOffsetMs: 900_001 })).toEqual([]);
});
