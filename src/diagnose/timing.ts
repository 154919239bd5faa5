// An incident's times, so that the command, the page, notifications and metrics give the same figure.

import type { History, Phase, Seen } from "../model/history.ts";
import { entriesOf } from "../model/history.ts";
import type { IncidentView } from "../model/incident.ts";
import { podsDownIn } from "../model/incident.ts";
import { isWork } from "../model/plan.ts";

/** The node's last heartbeat. Absent where the trouble did not begin with a silence, as in a drain. */
export function lastHeartbeatAtMs({ phases: [first], openedAtMs }: IncidentView): number | undefined {
  return first && first.startedAtMs < openedAtMs ? first.startedAtMs : undefined;
}

export const beganAtMs = (incident: IncidentView): number => lastHeartbeatAtMs(incident) ?? incident.openedAtMs;

/** An incident that has ended goes on counting for as long as its pods are down. */
const untilMsOf = ({ endedAtMs, plan }: IncidentView, nowMs: number): number =>
  podsDownIn(plan).length > 0 ? nowMs : (endedAtMs ?? nowMs);

export const durationOf = (incident: IncidentView, nowMs: number): number =>
  Math.max(0, untilMsOf(incident, nowMs) - beganAtMs(incident));

export const lengthOf = (phase: Phase, incident: IncidentView, nowMs: number): number =>
  Math.max(0, (phase.endedAtMs ?? untilMsOf(incident, nowMs)) - phase.startedAtMs);

/** The time until it ended, and what that counts from, in a face's own way of writing a span. */
export function tookOf(incident: IncidentView, nowMs: number, span: (ms: number) => string): string {
  const took = span(durationOf(incident, incident.endedAtMs ?? nowMs));
  return lastHeartbeatAtMs(incident) === undefined ? `after ${took}` : `${took} after the last heartbeat`;
}

/** How long pods waited after unmoor could have acted. The wait ends when it is let act after all. */
export function savableMs({ wouldHave, pods, steps, endedAtMs }: IncidentView, nowMs: number): number {
  if (!wouldHave || pods.length === 0) return 0;
  const acted = steps.find(({ step, startedAtMs }) => isWork(step) && startedAtMs >= wouldHave.atMs);
  return Math.max(0, Math.min(acted?.startedAtMs ?? nowMs, endedAtMs ?? nowMs) - wouldHave.atMs);
}

/** When its present trouble began: it may have been reopened, or have been open for a lesser matter on a live node. */
export function troubledSinceMs(history: History, firstAtMs: number): number {
  const seen = entriesOf(history, "seen");
  function isStart({ state, verdict }: Seen, at: number): boolean {
    const before = seen[at - 1];
    if (!before || state !== "open") return false;
    // One that has ended has a phase only while its pods are still down.
    return (before.state !== "open" && !before.phase) || (before.verdict === "alive" && verdict !== "alive");
  }
  const start = seen.findLast(isStart);
  return start ? Math.min(start.atMs, start.heardAtMs ?? start.atMs) : firstAtMs;
}
