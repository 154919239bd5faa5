import { expect, test } from "vitest";
import { createBacklog, dueAtMs } from "../../src/controller/pace.ts";
import { NO_NOTES } from "../../src/model/notes.ts";
import { backOff } from "../../src/plan/tries.ts";
import {
  decision,
  type Given,
  lease,
  machine,
  NOW,
  node,
  OWN_DISK,
  snapshotOf,
  surroundings,
  tried,
} from "./fixtures.ts";

function pauseMs(given: Given, { busy = 1, quietMs = 0 }) {
  const backlog = createBacklog({ now: () => NOW });
  for (let index = 0; index < busy; index++) backlog.join(`node/${index}`);
  return dueAtMs(decision(given).plan, snapshotOf(given), backlog, NOW - quietMs, NOW) - NOW;
}

test.each([
  [1, 15_000],
  [10, 150_000],
  [100, 300_000],
])("%i silent machines that wait for a person are each reconciled every %i ms", (silent, expected) => {
  const given = {
    machines: [machine("running")],
    node: node({ ready: false }),
    lease: lease(400_000),
    volumeUses: [{ ...snapshotOf({}).volumeUses[0], disk: undefined }],
    surroundings: surroundings({ heartbeats: { nodes: 200, moving: 200 - silent, silent } }),
  };
  expect(pauseMs(given, { quietMs: 600_000 })).toBe(expected);
});

test("a Node that cannot be read is reconciled as often as one that has our marks", () => {
  const { plan } = decision({ machines: [machine("suspended")] });
  const blind = snapshotOf({ unreachable: "It did not answer.", node: undefined, lease: undefined });
  const after = (quietMs: number) => dueAtMs(plan, blind, createBacklog({ now: () => NOW }), NOW - quietMs, NOW) - NOW;
  expect([after(40_000), after(600_000)]).toEqual([5_000, 15_000]);
});

test("a crowd slows the reconciles that only watch, and never those that have steps to come", () => {
  const watching = { machines: [machine("changing")] };
  expect([pauseMs(watching, {}), pauseMs(watching, { busy: 50 })]).toEqual([500, 10_000]);
  expect(pauseMs({}, { busy: 50 })).toBe(500);
});

test.each([
  [14_000, 700],
  [14_900, 0],
])(
  "a Lease that was %i ms old when a slow reconcile read it is read again as soon as it is late",
  (ageMs, expected) => {
    const given = { machines: [machine("missing")], witness: OWN_DISK, lease: lease(ageMs) };
    const { plan } = decision(given);
    expect(plan.holds).toMatchObject([{ code: "lease-fresh" }]);
    const endedAtMs = NOW + 301;
    const backlog = createBacklog({ now: () => endedAtMs });
    expect(dueAtMs(plan, snapshotOf(given), backlog, NOW - ageMs, endedAtMs) - endedAtMs).toBe(expected);
  },
);

test("a Node with our out-of-service taint is reconciled every 5 s, however long nothing has changed", () => {
  const given = { node: node({ annotations: { "unmoor/taint": "m-1" } }) };
  expect(pauseMs(given, { quietMs: 600_000 })).toBe(5_000);
});

test("the lifting of a mark is tried every 15 s, however often it has failed", () => {
  const step = { action: "unmark", key: "unmark" } as const;
  const attempts = Array.from({ length: 50 }, () => tried(step, "retry", 0));
  expect(backOff(step, { snapshot: snapshotOf({}), attempts, notes: NO_NOTES, nowMs: NOW })?.untilMs).toBe(
    NOW + 15_000,
  );
});
