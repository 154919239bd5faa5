import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import type { Context } from "../../src/controller/context.ts";
import { tidyIncidents } from "../../src/controller/incidents.ts";
import { appended } from "../../src/controller/record.ts";
import { openSubject } from "../../src/controller/subject-state.ts";
import { timelineOf } from "../../src/diagnose/timeline.ts";
import type { Entry } from "../../src/model/history.ts";
import { describe, Incident } from "../../src/model/incident.ts";
import { NO_NOTES } from "../../src/model/notes.ts";
import { upgradeIncident } from "../../src/store/format-1/incident.ts";
import { findIncident, viewOf } from "../../src/store/incidents.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { openStore } from "../../src/store/store.ts";
import {
  anIncident,
  DETACH,
  ID,
  OBSERVING,
  QUESTION,
  recordingLog,
  storedOf,
  T0,
  tried,
} from "../http/fake-operator.ts";

const dump = readFileSync(new URL("../fixtures/store-format-1.sql", import.meta.url), "utf8");
const [CLOSED, ASKING] = [...dump.matchAll(/'default\/(?:archive|cases)', '[^']+', '(.*)'\);/g)]
  .map(([, json]) => JSON.parse(json.replaceAll("''", "'")))
  .flatMap((row) => (row.notes ? (row.incident ?? []) : row));

const at = ASKING.updatedAtMs;

test.each([
  ["that has closed", CLOSED],
  ["that asks", ASKING],
  [
    "that was denied its second question",
    {
      ...ASKING,
      questions: ["Start db/a afresh, without its data?", ASKING.approval.summary],
      approval: { ...ASKING.approval, decision: { approved: false, by: "ann", atMs: at + 5 } },
    },
  ],
  [
    "that is only observed",
    {
      ...ASKING,
      approval: undefined,
      questions: undefined,
      summary: `${OBSERVING.reason} Not done: ${DETACH.summary}.`,
      plan: { ...ASKING.plan, question: undefined, steps: [DETACH], holds: [OBSERVING] },
      wouldHave: { atMs: at, steps: [DETACH.summary] },
    },
  ],
  [
    "that was drained, reopened and abandoned",
    {
      ...CLOSED,
      state: "abandoned",
      orderedBy: "bob",
      endedAtMs: at + 9,
      closedAtMs: at + 10,
      drain: { by: "bob", manual: true, atMs: at, deadlineAtMs: at + 9, end: "timed-out", blockers: ["a budget"] },
      phases: [...CLOSED.phases, { name: "detach", startedAtMs: at, endedAtMs: at + 9 }],
    },
  ],
])("an incident of format 1 %s shows as it did", (_name, old) => {
  const stored = Incident.parse(JSON.parse(JSON.stringify(upgradeIncident(old))));
  const { history, steps, ...shown } = describe(stored, [], []);
  // The earliest records have a question and no list of questions.
  const questions = old.questions ?? (old.approval && [old.approval.summary]);
  const approval = old.approval && { ...old.approval, number: questions.length };
  expect(shown).toEqual({ ...old, plan: shown.plan, questions, approval });
  expect(shown.plan.holds).toEqual(old.plan.holds);
  expect(shown.plan.steps).toMatchObject(old.plan.steps);
});

test("however long an incident flaps, no row grows large and no entry is lost", async () => {
  const rows = memoryRows();
  let largest = 0;
  const put: typeof rows.put = (table, key, value, expected) => {
    largest = Math.max(largest, Buffer.byteLength(value));
    return rows.put(table, key, value, expected);
  };
  const store = openStore({ ...rows, put }, "prod");
  const context = { store, name: "prod", clock: { now: () => T0 }, log: recordingLog().log } as unknown as Context;
  const question = { ...QUESTION, bystanders: Array.from({ length: 100 }, (_, n) => `web/front-7c9d-${n}`) };
  const first = storedOf(anIncident());
  const all = [...first.history];
  async function add(...entries: Entry[]) {
    const state = await openSubject(context, first.subject);
    const incident = appended(state.current().incident ?? first, entries);
    await state.save({ notes: NO_NOTES, changedAtMs: T0, dueAtMs: T0, incident });
    all.push(...entries);
    return state;
  }

  for (let number = 1; number <= 150; number++) {
    const state = await add(
      { kind: "asked", atMs: T0, number, question },
      { kind: "answered", atMs: T0, number, question, approved: true, by: "ann" },
      { kind: "overridden", atMs: T0, by: "ann", hold: "fence-limit", reason: "Too many." },
    );
    expect(state.view(state.current().incident).history).toHaveLength(all.length);
  }
  await add({ kind: "closed", atMs: T0 });
  expect((await viewOf(store, await findIncident(store, ID))).history).toEqual(all);
  expect(JSON.stringify(all).length).toBeGreaterThan(600_000);
  expect(largest).toBeLessThan(60_000);

  await tidyIncidents(store, Date.UTC(2300, 0));
  expect(await store.history.list()).toEqual([]);
});

test("a timeline gives each day's date, and repeated tries at the time of the first", () => {
  const DAY = 86_400_000;
  const failed = [1000, 2000].map((ms) => tried(DETACH, ms, { result: "retry" }));
  expect(timelineOf(anIncident({ steps: [...failed, tried(DETACH, DAY)] }))).toMatchObject([
    { title: "Noticed", date: "2026-01-15" },
    { atMs: T0 + 1000, date: undefined, detail: "Did not go through. (2 tries, the last at 2026-01-15 03:12:02 UTC)" },
    { atMs: T0 + DAY, date: "2026-01-16" },
  ]);
});
