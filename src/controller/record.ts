// What one reconcile adds to an incident's history. Pure.

import { list } from "../lib/words.ts";
import {
  type Approval,
  type Deed,
  type Entry,
  entriesOf,
  lastOf,
  pauseIn,
  type Seen,
  wordOf,
} from "../model/history.ts";
import { hasCode } from "../model/holds/holds.ts";
import { type Incident, type IncidentView, openQuestion, podsDownIn, progressOf } from "../model/incident.ts";
import { type Hold, isDead, isQuiet, isWork, type Plan, type Question, waitsForPerson } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import type { Decision } from "../plan/planner.ts";
import { PASSED_BY_ITSELF } from "../plan/rules/follow.ts";
import { deedsOf, type Reconciled, sightOf } from "./deeds.ts";

const MOST_PODS = 500;
const MOST_EVIDENCE = 20;
/** Past this many sightings, only those count that something is derived from. */
const MANY_SIGHTINGS = 100;
/** A Lease's time is corrected for skew at each read, so it wavers a little. */
const SAME_SILENCE_MS = 5000;

/** Passing states, such as a volume that is detaching as usual, are followed without an incident. */
export const deservesIncident = ({ steps, holds, stranded }: Plan): boolean =>
  steps.length > 0 || holds.some(({ needsPerson }) => needsPerson) || (holds.length > 0 && stranded.length > 0);

export function opened(id: string, trigger: string, plan: Plan, { lease }: Snapshot, nowMs: number): Incident {
  const { cluster, subject, verdict } = plan;
  const beganAtMs = verdict === "alive" ? nowMs : Math.min(lease?.renewedAtMs ?? nowMs, nowMs);
  return { id, cluster, subject, trigger, beganAtMs, openedAtMs: nowMs, plan, updatedAtMs: nowMs, history: [] };
}

export const appended = (incident: Incident, entries: readonly Entry[]): Incident => ({
  ...incident,
  history: [...incident.history, ...entries],
});

export type Circumstances = Reconciled &
  Readonly<{
    /** The holds that would have stopped a step, but for a person's word. */
    overridden: readonly Hold[];
  }>;

export function newEntries(incident: IncidentView, now: Circumstances): Entry[] {
  const { decision, nowMs: atMs } = now;
  const deeds = deedsOf(incident, now);
  const drained = draining(incident, decision, atMs);
  return [
    ...drained,
    ...deeds.map((deed): Entry => ({ kind: "external", atMs, deed })),
    ...sighting(incident, now, deeds),
    ...asking(incident, now),
    ...overriding({ ...incident, history: [...incident.history, ...drained] }, now),
    ...withholding(incident, now),
    ...(isQuiet(decision.plan) ? [{ kind: "closed" as const, atMs }] : []),
  ];
}

function draining({ drain: before }: IncidentView, { notes: { drain } }: Decision, atMs: number): Entry[] {
  const keys = ["atMs", "deadlineAtMs", "machine", "end"] as const;
  if (!drain || keys.every((key) => before?.[key] === drain[key])) return [];
  return [{ kind: "drain", atMs, by: drain.manual && drain.atMs !== before?.atMs ? drain.by : undefined, drain }];
}

function sighting(incident: IncidentView, now: Circumstances, deeds: readonly Deed[]): Seen[] {
  const { decision, nowMs } = now;
  const { plan } = decision;
  const earlier = entriesOf(incident.history, "seen");
  const last = earlier.at(-1);
  const standing = standingOf(incident, decision, deeds);
  const pods = plan.stranded.filter((pod) => !incident.pods.includes(pod)).slice(0, MOST_PODS - incident.pods.length);
  const hasBegun = incident.steps.length > 0 || incident.wouldHave !== undefined;
  const isGrounds = !last || (!hasBegun && plan.stranded.length + plan.steps.length > 0);
  const seen: Seen = {
    kind: "seen",
    atMs: nowMs,
    ...standing,
    phase: standing.state === "open" || podsDownIn(plan).length > 0 ? phaseOf(incident, now, last?.phase) : undefined,
    verdict: plan.verdict,
    heardAtMs: last?.verdict === "alive" && plan.verdict !== "alive" ? now.snapshot.lease?.renewedAtMs : undefined,
    holds: [...new Set(plan.holds.filter(({ needsPerson }) => needsPerson).map(({ code }) => code))],
    ...sightOf(last, now),
    pods: pods.length > 0 ? pods : undefined,
    evidence: isGrounds ? plan.evidence : undefined,
    proof: isGrounds ? undefined : laterProof(incident, plan),
  };
  const differs = (...keys: (keyof Seen)[]): boolean =>
    keys.some((key) => JSON.stringify(seen[key]) !== JSON.stringify(last?.[key]));
  const matters = differs("state", "phase", "machine", "foreignTaint") || seen.pods || seen.proof;
  const isAboutToAct = isGrounds && plan.steps.length > 0 && incident.plan.steps.length === 0;
  return matters || (earlier.length < MANY_SIGHTINGS && (differs("verdict", "holds") || isAboutToAct)) ? [seen] : [];
}

/** A fence begins on a silence. The proof of death, on which the release rests, comes after. */
function laterProof(
  { evidence, plan: before }: IncidentView,
  { verdict, evidence: [proof] }: Plan,
): string | undefined {
  const isNews = proof && isDead(verdict) && !isDead(before.verdict) && evidence.length < MOST_EVIDENCE;
  return isNews && !evidence.some((line) => line.endsWith(proof)) ? proof : undefined;
}

function phaseOf(incident: IncidentView, now: Circumstances, current: Seen["phase"]): Seen["phase"] {
  const { plan, phase } = now.decision;
  if (plan.question || stillStands(openQuestion(incident), now)) return "approve";
  if (waitsForPerson(plan)) return "held";
  const isWorking = plan.steps.some((step) => isWork(step) && !step.withheld);
  const isHeld = restraintOf(plan) !== undefined || plan.holds.some((hold) => hasCode(hold, "policy", "denied"));
  if (phase && isHeld && !isWorking) return "held";
  // Neither a read that failed nor a machine between power states is a new start.
  const wasWaiting = (current === "held" || current === "approve") && plan.verdict !== "unknown";
  return phase === "detect" && current && !wasWaiting ? current : phase;
}

const DEEDS: Record<Deed, string> = {
  powerOff: "powered the machine off",
  start: "started the machine",
  destroy: "destroyed the machine",
  taint: "tainted the Node out-of-service",
};

function standingOf(
  incident: IncidentView,
  { plan, ending, phase }: Decision,
  deeds: readonly Deed[],
): Pick<IncidentView, "state" | "summary"> {
  if (ending && ending !== PASSED_BY_ITSELF) return ending;
  if (!ending) {
    // Neither tidying nor a read that failed reopens an incident.
    const isNews = phase && (plan.verdict !== "unknown" || plan.stranded.length > 0);
    if (incident.state !== "open" && !isNews) return { state: incident.state, summary: incident.summary };
    if (phase || plan.steps[0]) return { state: "open", summary: progressOf(plan) };
    if (incident.steps.length > 0 || isDead(plan.verdict))
      return { state: "released", summary: "Nothing is tied to the machine any more, and no pod waits." };
    if (waitsForPerson(plan)) return { state: "open", summary: progressOf(plan) };
  }

  const done = new Set([...entriesOf(incident.history, "external").map(({ deed }) => deed), ...deeds]);
  if (done.size === 0 && (ending || plan.verdict === "alive")) return PASSED_BY_ITSELF;
  const cause =
    done.size > 0 ? `Somebody else ${list([...done].map((deed) => DEEDS[deed]))}` : "No pod waits for the machine now";
  return { state: "recovered", summary: `${cause}; unmoor changed nothing.` };
}

/** The same words, about the same silence. */
export const isSameQuestion = (a: Question, b: Question): boolean =>
  a.summary === b.summary && Math.abs((a.downSinceMs ?? 0) - (b.downSinceMs ?? 0)) <= SAME_SILENCE_MS;

/** The plan cannot put a question while it is blind, or while it watches the same silence afresh after that. */
function stillStands(open: Approval | undefined, { snapshot, decision: { plan } }: Circumstances): boolean {
  const { question, machine, verdict, later } = plan;
  if (!open) return false;
  if (!question && (verdict === "unknown" || snapshot.unreachable)) return true;
  const isPutOff = open.kind === "fence" && later.some(({ action }) => action === "powerOff");
  const asked = question ?? (isPutOff ? { ...open, downSinceMs: snapshot.lease?.renewedAtMs } : undefined);
  return asked !== undefined && isSameQuestion(open, asked) && open.machine === machine?.id;
}

/** A question that comes back after its answer, or after it was withdrawn, is a new asking with a new number. */
function asking(incident: IncidentView, now: Circumstances): Entry[] {
  const { decision, nowMs: atMs } = now;
  const { question, machine } = decision.plan;
  const open = openQuestion(incident);
  if (stillStands(open, now)) return [];
  const number = (incident.questions?.length ?? 0) + 1;
  return [
    ...(open ? [{ kind: "withdrawn" as const, atMs, number: open.number }] : []),
    ...(question ? [{ kind: "asked" as const, atMs, number, question, machine: machine?.id }] : []),
  ];
}

/** Each guard once for each order or yes. */
function overriding({ history }: IncidentView, { overridden, nowMs: atMs }: Circumstances): Entry[] {
  const words = history.map(wordOf);
  const index = words.findLastIndex(Boolean);
  const by = words[index];
  if (!by) return [];
  const recorded = entriesOf(history.slice(index), "overridden").map(({ hold }) => hold);
  return overridden
    .filter(({ code }) => !recorded.includes(code))
    .map(({ code, reason }) => ({ kind: "overridden", atMs, by, hold: code, reason }));
}

/** A cleanup withholds steps too, but only leaves them to the next reconcile. */
const restraintOf = ({ steps, holds: [first] }: Plan): Hold | undefined =>
  steps.some(({ withheld }) => withheld) && !hasCode(first, "cleanup") ? first : undefined;

function withholding({ history, plan: before }: IncidentView, now: Circumstances): Entry[] {
  const { plan } = now.decision;
  const restraint = restraintOf(plan);
  if (!restraint) return [];
  const { code, reason } = restraint;
  const last = lastOf(history, "paused");
  const isStillHeld = restraintOf(before) !== undefined || lastOf(history, "seen")?.phase === "held";
  const by = hasCode(restraint, "paused") ? pauseIn(history)?.by : undefined;
  const isSame = last?.hold === undefined || (last.hold === code && last.by === by);
  if (last && isStillHeld && isSame) return [];
  const steps = [...plan.steps.filter(({ withheld }) => withheld), ...plan.later].map(({ summary }) => summary);
  return [{ kind: "paused", atMs: now.nowMs, by, hold: code, reason, steps }];
}

/** Equal while nothing that matters has changed. */
export const gistOf = ({ verdict, steps, holds, stranded }: Plan): string =>
  JSON.stringify([
    verdict,
    steps.map(({ key }) => key),
    holds.map(({ code, needsPerson }) => [code, needsPerson]),
    stranded,
  ]);
