// When to look again: soon after a change, and less often the longer nothing changes. The CSI driver shares our quota.

import { isMarked, TAINT_MARK } from "../model/marks.ts";
import { isQuiet, type Plan, waitsForPerson } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import type { Clock } from "../model/time.ts";
import { isBackOff } from "../plan/tries.ts";

const SOONEST_MS = 500;
/** Looks that only watch Kubernetes at work share this rate, since it needs the API server more than they do. */
const WATCHING_EVERY_MS = 200;
const CROWD_MS = 10_000;
/** Silent machines that wait for a person share this rate, up to a point: a watch or a sweep finds what changes. */
const SILENT_EVERY_MS = 15_000;
const LONGEST_MS = 300_000;
/** A subject that has been locked for this long is checked without its lock, and then this often. */
export const STAND_IN_MS = 5_000;
const HOUR_MS = 3_600_000;

/** The subjects that this process is busy with. */
export type Backlog = Readonly<{
  join(subject: string): void;
  leave(subject: string): void;
  /** The least pause between two reconciles at one of them, where a reconcile would only watch. */
  pauseMs(): number;
  isLarge(): boolean;
}>;

export function createBacklog(clock: Clock): Backlog {
  const joinedAtMs = new Map<string, number>();
  function size(): number {
    for (const [subject, atMs] of joinedAtMs) if (clock.now() - atMs > CROWD_MS) joinedAtMs.delete(subject);
    return joinedAtMs.size;
  }
  return {
    join: (subject) => void joinedAtMs.set(subject, clock.now()),
    leave: (subject) => void joinedAtMs.delete(subject),
    pauseMs: () => Math.max(SOONEST_MS, size() * WATCHING_EVERY_MS),
    isLarge: () => size() * WATCHING_EVERY_MS > SOONEST_MS,
  };
}

/** Says yes to each subject at most once in `everyMs`. */
export type Throttle = (subject: string) => boolean;

export function createThrottle(clock: Clock, everyMs: number): Throttle {
  const passedAtMs = new Map<string, number>();
  return (subject) => {
    for (const [each, atMs] of passedAtMs) if (clock.now() - atMs >= everyMs) passedAtMs.delete(each);
    if (passedAtMs.has(subject)) return false;
    passedAtMs.set(subject, clock.now());
    return true;
  };
}

/** A step that is tried again and again is no progress. */
export function hasMovedOn(before: Plan, after: Plan): boolean {
  const stage = ({ verdict, steps, later, holds }: Plan): string => {
    const codes = holds.filter((hold) => !isBackOff(hold)).map(({ code }) => code);
    return [verdict, ...[...steps, ...later].map(({ key }) => key).sort(), ...codes].join();
  };
  return stage(before) !== stage(after);
}

/** A time that lies further ahead than any pause was written on a clock that has since gone back, and is due now. */
export function timeUntil(dueAtMs: number | undefined, nowMs: number): number {
  if (dueAtMs === undefined) return Number.POSITIVE_INFINITY;
  return dueAtMs - nowMs > LONGEST_MS ? 0 : dueAtMs - nowMs;
}

export function dueAtMs(
  plan: Plan,
  snapshot: Snapshot,
  backlog: Backlog,
  changedAtMs: number,
  nowMs: number,
): number | undefined {
  if (isQuiet(plan)) return undefined;
  const quietMs = nowMs - changedAtMs;
  // One that passed while this reconcile was reading has not been judged yet.
  const deadlines = plan.holds.flatMap(({ untilMs = 0 }) =>
    untilMs > snapshot.leaseReadAtMs ? Math.max(untilMs, nowMs) : [],
  );
  const restMs = snapshot.machines[0]?.restMs;
  const leastMs = plan.later.length > 0 ? SOONEST_MS : backlog.pauseMs();
  const pauseMs = Math.max(leastMs, quietMs / (waitsForPerson(plan) || restMs !== undefined ? 1 : 4));
  const soonestMs = Math.min(nowMs + Math.min(pauseMs, longestPauseMs(plan, snapshot, quietMs)), ...deadlines);
  return restMs ? Math.max(soonestMs, nowMs + restMs) : soonestMs;
}

function longestPauseMs(plan: Plan, snapshot: Snapshot, quietMs: number): number {
  const { node, nodeName, unreachable, volumeUses, surroundings } = snapshot;
  // Our marks must come off a machine that has been started. A Node that is unread may have some.
  const marked = node ? isMarked(node) : nodeName !== undefined && unreachable !== undefined;
  // The one that frees volumes must come off before the machine has booted, however long it has been on.
  const isUrgent = quietMs < 60_000 || node?.annotations[TAINT_MARK] !== undefined;
  if (marked && plan.verdict !== "gone" && plan.verdict !== "alive") return isUrgent ? 5_000 : 15_000;
  const readsDisks = volumeUses.some(({ disk }) => disk);
  const usualMs = quietMs > HOUR_MS || (readsDisks && waitsForPerson(plan)) ? 60_000 : 15_000;
  const silent = waitsForPerson(plan) ? (surroundings?.heartbeats.silent ?? 0) : 0;
  return Math.min(Math.max(usualMs, silent * SILENT_EVERY_MS), LONGEST_MS);
}
