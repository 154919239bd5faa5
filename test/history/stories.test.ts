// What the record says after each story, as the API, the command, the page and the metrics give it.
import { expect, test } from "vitest";
import { renderIncident } from "../../src/cli/render/incident.ts";
import { styleOf } from "../../src/cli/render/layout.ts";
import { createApp } from "../../src/http/app.ts";
import { renderPrometheus } from "../../src/http/metrics/prometheus.ts";
import { countersOf, openTallies } from "../../src/http/metrics/tally.ts";
import { IncidentView } from "../../src/model/incident.ts";
import { signLink } from "../../src/notify/links.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { recordingLog, STATUS } from "../http/fake-operator.ts";
import { TOKENS } from "../page/scenes.ts";
import { fieldOf, signedIn, textOf, visitor } from "../page/visitor.ts";
import { sent } from "../simulation/scripts.ts";
import { createStage, type StageOptions } from "../simulation/stage.ts";

const ASKS = { fence: "approve", silentForMs: 30_000 } as const;

async function story(options: StageOptions = {}) {
  const views: IncidentView[] = [];
  const stage = await createStage({ policy: ASKS, ...options, listener: async (after) => void views.push(after) });
  const api = stage.api();
  const incident = async () => IncidentView.parse((await stage.answer(api.incidents({}))).incidents.at(-1));
  const clock = { now: stage.now };
  return {
    ...stage,
    views,
    incident,
    reply: async (approved: boolean, by: string, question?: number) =>
      stage.answer(api.decide({ id: (await incident()).id, approved, by, question })),
    release: (more = {}) => stage.answer(api.release({ target: "node/n0", by: "bob", ...more })),
    entries: async (...kinds: string[]) => (await incident()).history.filter(({ kind }) => kinds.includes(kind)),
    screen: async () => renderIncident(styleOf({ env: {}, clock }), await incident()).join("\n"),
    app: createApp({
      api: {
        ...api,
        decide: (reply) => stage.answer(api.decide(reply)),
        incident,
        incidents: async () => ({ incidents: [] }),
        status: async () => [],
      },
      tokens: TOKENS,
      log: recordingLog().log,
      clock,
      throttle: async () => false,
    }),
  };
}

async function asked(options: StageOptions = {}) {
  const s = await story(options);
  s.hang("n0");
  await s.advance(120_000);
  return s;
}

const namesOf = ({ phases }: IncidentView) => phases.map(({ name }) => name);

test("a yes replaces a no, and the record only ever grows", async () => {
  const s = await asked();
  const { id } = await s.reply(false, "ann");
  await s.advance(60_000);
  expect(sent(s, "powerOff")).toEqual([]);
  expect(await s.screen()).toContain(`unmoor approve ${id}`);
  await expect(s.reply(false, "bob")).rejects.toThrow("ann has already denied it");

  await s.reply(true, "bob");
  await s.advance(300_000);
  const incident = await s.incident();
  expect(incident).toMatchObject({ state: "recovered", orderedBy: "bob", approval: { decision: { by: "bob" } } });
  expect(namesOf(incident)).toEqual(["detect", "approve", "held", "fence", "detach", "start"]);
  expect(await s.entries("answered", "external", "overridden")).toMatchObject([
    { approved: false, by: "ann", number: 1 },
    { approved: true, by: "bob", number: 1 },
  ]);
  expect(await s.screen()).toMatch(/^ {2}\d{4}-\d\d-\d\d UTC$.*Denied by ann.*Approved by bob.*Power off.*Recovered/ms);
  const stored = ({ history }: IncidentView) => history.filter(({ kind }) => kind !== "tried");
  for (const view of s.views) expect(stored(incident).slice(0, stored(view).length)).toEqual(stored(view));
  expect(s.ledger.violations).toEqual([]);
});

test("a yes after a no is refused once the machine is back", async () => {
  const s = await asked();
  await s.reply(false, "ann");
  await s.advance(600_000);
  s.recover("n0");
  await s.advance(15_000);
  await expect(s.reply(true, "bob")).rejects.toMatchObject({ kind: "refused" });
  await s.advance(120_000);
  expect(sent(s, "powerOff")).toEqual([]);
});

test("the page takes a yes after a no, but not from a link or from a form that predates the no", async () => {
  const s = await asked();
  const incident = await s.incident();
  const path = `/incidents/${incident.id}`;
  const asking = { id: incident.id, askedAtMs: incident.approval.askedAtMs };
  const link = await signLink({ secret: TOKENS.operator, publicUrl: "", ...asking, nowMs: s.now() });
  const { page, post, csrf } = await signedIn(s, TOKENS.operator, "bob");
  const approve = (form: string) => ({ csrf, answer: "approve", question: fieldOf(form, "question") });
  const earlier = await page(path);
  await s.reply(false, "ann");

  const later = await page(path);
  expect(textOf(later)).toMatch(/Denied by ann.*Approve after all/);
  expect((await post(path, approve(earlier))).status).toBe(409);
  expect((await visitor(s).post(link, approve(later))).status).toBe(409);
  expect((await post(path, approve(later))).status).toBe(303);
  await s.advance(30_000);
  expect(sent(s, "powerOff")).toHaveLength(1);
});

test("a denial stays on the record after a release with a fence", async () => {
  const s = await asked();
  await s.reply(false, "ann");
  await s.release({ fence: true });
  await s.advance(300_000);
  expect(await s.entries("answered", "ordered")).toMatchObject([
    { approved: false, by: "ann" },
    { kind: "ordered", fence: true, by: "bob" },
    { approved: true, by: "bob" },
  ]);
});

test("a question that is asked again has a new number, for which the first yes does not count", async () => {
  const s = await asked();
  Object.assign(s.links.cloud, { lostWrites: 1, ignoresStops: true });
  await s.reply(true, "ann");
  await s.advance(240_000);
  Object.assign(s.links.cloud, { lostWrites: 0, ignoresStops: false });
  const { approval, questions } = await s.incident();
  expect([approval?.number, approval?.decision, questions]).toEqual([2, undefined, Array(2).fill(approval?.summary)]);
  await expect(s.reply(true, "ann")).rejects.toThrow("--question 2");
  expect(sent(s, "powerOff")).toHaveLength(1);

  await s.reply(true, "bob", 2);
  await s.advance(300_000);
  expect(await s.screen()).toMatch(/Approved by ann.*Power off.*Approved by bob \(question 2\).*Power off.*Recovered/s);
});

test("a guard that an order stood in for is recorded once, with the person", async () => {
  const s = await story({ mode: "observe" });
  s.powerOff("n0");
  await s.advance(120_000);
  await s.release();
  await s.advance(120_000);
  expect(await s.entries("paused", "overridden")).toMatchObject([
    { kind: "paused", hold: "observing" },
    { kind: "overridden", hold: "observing", by: "bob" },
  ]);
});

test("so is a caution that a yes stood in for", async () => {
  const s = await asked({ policy: { ...ASKS, fence: "auto", maxFencesPerHour: 0 } });
  await s.reply(true, "ann");
  await s.advance(120_000);
  expect(await s.entries("overridden")).toMatchObject([{ hold: "fence-limit", by: "ann" }]);
});

test("a wait in a pause is booked as held, in the metrics too", async () => {
  const s = await story();
  await s.answer(s.api().pause({ by: "ann", reason: "upgrade" }));
  s.powerOff("n0");
  await s.advance(240_000);
  await s.answer(s.api().resume({ by: "bob" }));
  await s.advance(120_000);
  const incident = await s.incident();
  expect(namesOf(incident).slice(0, 3)).toEqual(["detect", "held", "detach"]);
  expect(await s.entries("paused")).toMatchObject([{ by: "ann", atMs: incident.wouldHave?.atMs }]);

  const counters = await countersOf(openTallies(memoryRows(), "prod"), [incident]);
  const text = renderPrometheus([{ ...STATUS, figures: { counters, channels: [] } }]);
  const seconds = (phase: string) => Number(new RegExp(`_sum.*phase="${phase}"} (.*)`).exec(text)?.[1]);
  expect(seconds("held")).toBeGreaterThan(200);
  expect(seconds("detach")).toBeLessThan(20);
});

test.each([
  ["a hang that passes", (s) => s.recover("n0"), [], "The trouble passed by itself; nothing was changed."],
  [
    "somebody else's power cycle",
    async (s) => {
      s.powerOff("n0");
      await s.advance(90_000);
      s.start("n0");
    },
    ["powerOff", "start"],
    "Somebody else powered the machine off and started the machine; unmoor changed nothing.",
  ],
])("the ending is true of %s", async (_name, stepIn, deeds, summary) => {
  const s = await asked({ mode: "observe" });
  await stepIn(s);
  await s.advance(180_000);
  expect((await s.entries("external")).map(({ deed }) => deed)).toEqual(deeds);
  expect(await s.incident()).toMatchObject({ state: "recovered", summary });
});

test("somebody else's out-of-service taint is recorded once", async () => {
  const s = await asked();
  s.taint("n0");
  await s.advance(60_000);
  s.recover("n0");
  await s.advance(180_000);
  expect(await s.entries("external")).toMatchObject([{ deed: "taint" }]);
  expect((await s.incident()).summary).not.toContain("by itself");
});

test("a yes replaces a no to a discard", async () => {
  const on = ["n0", "n1", "n2"];
  const s = await story({
    nodes: [...on, "n3", "n4"],
    apps: [{ name: "db", on, storage: "local", replicated: "claim" }],
  });
  s.terminate("n0");
  s.mute("n1");
  await s.advance(900_000);
  const { id, approval } = (await s.unclosed()).find(({ subject }) => subject === "node/n0");
  expect(approval).toMatchObject({ kind: "discard", number: 1 });
  await s.answer(s.api().decide({ id, approved: false, by: "ann" }));
  // With a majority Ready again unmoor would not have to ask, but the no stands.
  s.mute("n1", false);
  await s.advance(300_000);
  const discards = async () => (await s.api().incident(id)).steps.filter(({ step }) => step.action === "discard");
  expect(await s.answer(discards())).toEqual([]);

  await s.answer(s.api().decide({ id, approved: true, by: "bob" }));
  await s.advance(60_000);
  expect(await s.answer(discards())).toMatchObject([{ result: "done" }]);
});

test("a drain is on the record with the person who ordered it", async () => {
  const s = await story();
  await s.answer(s.api().drain({ target: "node/n0", by: "ann" }));
  await s.advance(180_000);
  expect(await s.incident()).toMatchObject({ orderedBy: "ann", drain: { end: "drained" } });
  expect((await s.screen()).match(/Drain ordered by ann/g)).toHaveLength(1);
});
