// What earlier attempts mean for the next one.

import { hasCode, hold } from "../model/holds/holds.ts";
import type { Attempt } from "../model/incident.ts";
import { mayHaveHappened } from "../model/incident.ts";
import type { Hold } from "../model/plan.ts";
import type { Proposal } from "../model/proposal.ts";
import { type Traits, USUAL_TIMING } from "../model/source.ts";
import type { Input } from "./situation.ts";

type Timing = Pick<Traits, keyof typeof USUAL_TIMING>;

/** No write to a source is left open for longer, so one that has no recorded end had ended by then. */
export const LONGEST_CALL_MS = 15_000;
const FREE_TRIES = 3;
const TRIES_BEFORE_ASKING = 8;
const MANY_TRIES = 40;
const MOST_STARTS = 3;

export const endOf = (attempt: Attempt): number => attempt.finishedAtMs ?? attempt.startedAtMs + LONGEST_CALL_MS;

export const hasToldCluster = (attempts: readonly Attempt[]): boolean =>
  attempts.some(
    (attempt) => mayHaveHappened(attempt) && attempt.step.needs === "death" && attempt.step.action !== "detach",
  );

export const triesOf = (attempts: readonly Attempt[], key: string): Attempt[] =>
  attempts.filter((attempt) => attempt.step.key === key);

/** Until when one of these calls, which got no answer, may still land. Zero if there is none. */
export const doubtEndsAtMs = (attempts: readonly Attempt[], { inDoubtMs }: Timing = USUAL_TIMING): number =>
  Math.max(0, ...attempts.filter(({ result }) => result === "unknown").map((attempt) => endOf(attempt) + inDoubtMs));

/** By when the source's reads show what these calls have done, if they have done anything. */
export const landsByMs = (attempts: readonly Attempt[], { inDoubtMs, settlingMs }: Timing = USUAL_TIMING): number =>
  Math.max(0, ...attempts.map((attempt) => endOf(attempt) + inDoubtMs + settlingMs));

/** The power-ons since the last power-off. */
export const startsAmong = (attempts: readonly Attempt[]): Attempt[] =>
  attempts
    .slice(attempts.findLastIndex(({ step }) => step.action === "powerOff") + 1)
    .filter(({ step }) => step.action === "powerOn");

/** The machine has been started as often as it ever will be. */
export const areStartsSpent = (starts: readonly Attempt[]): boolean =>
  starts.filter(mayHaveHappened).length >= MOST_STARTS;

/** These tries have gone so badly that a person is asked. */
export const isFailing = (tries: readonly Attempt[]): boolean =>
  tries.at(-1)?.result === "refused" || tries.length >= TRIES_BEFORE_ASKING;

export const isBackOff = (hold: Hold): boolean => hasCode(hold, "retrying", "step-failing", "step-refused");

/** The hold on a step that was tried too recently. */
export function backOff(step: Proposal, { snapshot, attempts, notes, nowMs }: Input): Hold | undefined {
  // A person's new word means "try again now".
  const askedAtMs = Math.max(0, notes.order?.at.ms ?? 0, ...notes.answers.map(({ at }) => at.ms));
  const tries = triesOf(attempts, step.key).filter((attempt) => attempt.startedAtMs >= askedAtMs);
  const last = tries.at(-1);
  if (!last || (last.result === "stale" && tries.length <= FREE_TRIES)) return undefined;

  const refused = last.result === "refused";
  const pauseMs = Math.min(longestPauseMs(last, tries.length), (refused ? 15_000 : 250) * 2 ** tries.length);
  const endedAtMs = last.finishedAtMs ?? last.startedAtMs;
  if (nowMs >= endedAtMs + pauseMs || nowMs + pauseMs < endedAtMs) return undefined;

  const cause = last.result === "done" ? "It has not taken effect yet" : (last.detail ?? "It got no answer");
  const isPatient = !isFailing(tries) || step.action === "evict";
  const name = refused ? "step-refused" : isPatient ? "retrying" : "step-failing";
  return hold(
    name,
    { subject: snapshot.subject, summary: step.summary, cause, about: step.about },
    endedAtMs + pauseMs,
  );
}

function longestPauseMs({ step: { action }, result }: Attempt, tries: number): number {
  if (result === "refused") return 600_000;
  if (action === "evict") return 5_000;
  // A mark that is to be lifted cannot wait, least of all where it has only lost a race.
  if (action === "unmark") return result === "stale" && tries <= MANY_TRIES ? 1_000 : 15_000;
  return tries > MANY_TRIES ? 600_000 : 15_000;
}
