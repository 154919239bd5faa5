// The fence of one machine, from its silence to its return. unmoor powers on only what it has powered off.

import { Fence, isSucceeded } from "../../model/fence.ts";
import { RENEWAL_SLACK_MS } from "../../model/identity.ts";
import type { Attempt } from "../../model/incident.ts";
import { mayHaveHappened } from "../../model/incident.ts";
import { hasFenceMark } from "../../model/marks.ts";
import { isMassSilence } from "../../model/snapshot.ts";
import { USUAL_TIMING } from "../../model/source.ts";
import type { Input } from "../situation.ts";
import { areStartsSpent, doubtEndsAtMs, isFailing, landsByMs, startsAmong } from "../tries.ts";
import type { Judgement } from "./verdict.ts";

type State = Fence["state"] | "none";
type Facts = ReturnType<typeof factsOf>;

export const MOST_STOPS = 3;
const ANY: readonly State[] = Fence.shape.state.options;

/** The first row that fits is taken, again and again until none does. */
const TRANSITIONS: readonly [from: readonly State[], to: State, when: (facts: Facts) => boolean][] = [
  [ANY, "none", (f) => f.isGone || (f.isUnnamed && f.isTidied && !f.isBeating)],
  [["silent", "failed", "stuck", "waking", "starting", "booting"], "stopping", (f) => f.stops.length > 0],

  [["none", "silent"], "off", (f) => f.readsOff && f.isMarkedByOtherStore],
  [["none"], "silent", (f) => f.isSilent],
  [["silent"], "failed", (f) => f.wasRefused || f.hasTriedEnough],
  [["silent"], "none", (f) => f.isNotSilent],

  [["stopping"], "leftOff", (f) => f.readsOff && f.stopHasLanded && !f.stopWasAccepted && !f.wasSeenStopping],
  [["stopping"], "off", (f) => f.readsOff],
  [["stopping"], "none", (f) => f.runs && ((f.isAnotherBoot && !f.stopMayLand) || (f.isAlive && f.stopHasLanded))],
  [["stopping"], "none", (f) => (f.isUnread || f.isUnnamed) && f.wasHeard && f.isBeating && f.stopHasTimedOut],
  [["stopping"], "silent", (f) => f.isSilent && f.stopHasLanded && !f.stopWasAccepted],
  [["stopping"], "failed", (f) => f.runs && f.stopHasTimedOut],
  [["stopping"], "stuck", (f) => f.isChanging && f.stopHasTimedOut],
  [["stuck"], "leftOff", (f) => f.readsOff],
  [["stuck"], "none", (f) => f.runs || f.wasHeard],
  [["failed"], "none", (f) => f.readsOff || f.wasHeard || f.hasRestarted],
  [["leftOff"], "none", (f) => f.runs || f.wasHeard || (f.isTidied && f.wasLeftOff)],

  [["off", "waking", "starting", "booting"], "none", (f) => f.wasHeard || f.isLetGo],
  [["off"], "starting", (f) => f.starts.length > 0],
  [["off"], "waking", (f) => f.runs || f.isChanging],
  [["waking"], "off", (f) => f.readsOff && (!f.isAnotherBoot || f.stopCouldLandSince)],
  [["waking"], "none", (f) => f.readsOff || (f.runs && f.hasSettled && !f.stopMayLand)],
  [["starting"], "booting", (f) => f.runs],
  [["starting"], "off", (f) => f.readsOff && f.startHasLanded],
  [["booting"], "none", (f) => (f.readsOff && f.hasSettled) || (f.runs && f.hasNoNode)],
];

export function advanceFence(input: Input, judgement: Judgement): Fence | undefined {
  let { fence } = input.notes;
  // Bounded, since evidence that contradicts itself could lead round in a circle.
  for (let moves = 0; moves < ANY.length; moves++) {
    const facts = factsOf(fence, input, judgement);
    const to = TRANSITIONS.find(([from, , when]) => from.includes(fence?.state ?? "none") && when(facts))?.[1];
    if (!to) break;
    const [first] = to === "stopping" ? facts.stops : to === "starting" ? facts.starts : [];
    const machine = fence?.machine ?? judgement.machine?.id ?? "";
    const { incarnation } = fence ?? judgement.machine ?? {};
    const atMs = first?.startedAtMs ?? input.nowMs;
    fence = to === "none" ? undefined : { state: to, machine, ...(incarnation && { incarnation }), atMs };
  }
  return fence?.state === "silent" ? { ...fence, watched: watchOf(fence, input, judgement) } : fence;
}

/** Our power-offs or power-ons since the fence entered its state, of those that may have happened. */
export const sentIn = (
  fence: Fence | undefined,
  attempts: readonly Attempt[],
  action: "powerOff" | "powerOn",
): Attempt[] =>
  attempts.filter(
    (each) => fence && each.step.action === action && each.startedAtMs >= fence.atMs && mayHaveHappened(each),
  );

/** A forced stop only carries on the last plain one. */
export const stopBeganAtMs = (stops: readonly Attempt[], { atMs }: Fence): number =>
  stops.findLast(({ step }) => step.action === "powerOff" && !step.force)?.startedAtMs ?? atMs;

function factsOf(fence: Fence | undefined, input: Input, { verdict, machine, lastDown, heartbeat }: Judgement) {
  const { snapshot, attempts, policy, asked, nowMs } = input;
  // A read shows the machine as it was when the source was asked, however long the process has stood still since.
  const { askedAtMs, lease, node, unreachable, traits = USUAL_TIMING } = snapshot;
  const atMs = fence?.atMs ?? nowMs;
  const heardAtMs = lease?.renewedAtMs ?? 0;
  const allStops = attempts.filter(({ step }) => step.action === "powerOff");
  const allStarts = startsAmong(attempts);
  const [stops, starts] = [sentIn(fence, attempts, "powerOff"), sentIn(fence, attempts, "powerOn")];
  const lastStop = allStops.findLast(mayHaveHappened)?.step;
  // A power-off that got no answer hits whichever boot runs when it lands, so no sign of life counts until then.
  const inDoubtUntilMs = doubtEndsAtMs(allStops, traits);
  const thisSilence = allStops.filter(({ startedAtMs }) => startedAtMs >= Math.max(heardAtMs, lastDown?.atMs ?? 0));
  return {
    stops,
    starts,
    runs: machine?.power === "running",
    readsOff: machine?.power === "off",
    isUnread: machine?.power === "unknown",
    isUnnamed: snapshot.ids.length === 0 && !unreachable,
    isBeating: heartbeat,
    isChanging: machine?.power === "changing",
    isGone:
      verdict === "gone" || (machine !== undefined && machine.id !== fence?.machine) || isSucceeded(fence, machine),
    isSilent: verdict === "silent",
    isNotSilent: verdict !== "silent" && !unreachable && machine !== undefined && machine.power !== "unknown",
    isAlive: verdict === "alive",
    wasHeard: heardAtMs > Math.max(atMs + RENEWAL_SLACK_MS, inDoubtUntilMs),
    hasRestarted: machine?.power === "running" && (lastDown?.atMs ?? 0) >= atMs,
    isAnotherBoot: lastStop?.action === "powerOff" && lastStop.boot !== machine?.boot,
    hasSettled: askedAtMs >= atMs + traits.settlingMs,
    hasNoNode: !node && !unreachable,
    // A cleanup may be meant for other marks, so it gives up only a machine that will not start.
    isLetGo: asked === "cleanup" && machine?.power === "off" && (areStartsSpent(allStarts) || isFailing(allStarts)),
    // The mark is the only trace of a power-off whose incident is not in this store.
    isMarkedByOtherStore: allStops.length === 0 && machine !== undefined && hasFenceMark(node, machine, lease),
    wasRefused: allStops.some(({ result, startedAtMs }) => result === "refused" && startedAtMs >= atMs),
    hasTriedEnough: thisSilence.filter((each) => mayHaveHappened(each) && !each.step.ordered).length >= MOST_STOPS,
    stopWasAccepted: stops.some(({ result }) => result === "done"),
    wasSeenStopping: (input.notes.lastDown?.atMs ?? 0) >= atMs,
    wasLeftOff: input.notes.fence?.state === "leftOff",
    isTidied: asked === "cleanup",
    stopMayLand: askedAtMs < inDoubtUntilMs,
    stopCouldLandSince: atMs < inDoubtUntilMs,
    stopHasLanded: askedAtMs >= landsByMs(stops, traits),
    stopHasTimedOut: fence !== undefined && askedAtMs >= stopBeganAtMs(stops, fence) + policy.fenceTimeoutMs,
    startHasLanded: askedAtMs >= landsByMs(starts, traits),
  };
}

/** How long the Lease and the power state have been watched to stay the same, while other Leases moved. */
function watchOf({ watched }: Fence, input: Input, { machine, lastDown }: Judgement): Fence["watched"] {
  const { snapshot, notes, policy, nowMs, steadySinceMs = 0 } = input;
  const { lease, surroundings, unreachable } = snapshot;
  if (!unreachable && (!machine || machine.power === "unknown")) return watched;
  if (!surroundings || surroundings.heartbeats.moving === 0 || isMassSilence(surroundings.heartbeats, policy))
    return undefined;
  const what = [lease?.stamp, machine?.boot, lastDown?.atMs].join(" ");
  // The Lease watch began to count before the first reconcile, but it knows nothing of the power state, or of a new machine.
  const mayBeNew = machine?.incarnation !== undefined && machine.startedAtMs === undefined;
  const firstSeenMs = notes.fence || lastDown || mayBeNew ? nowMs : (surroundings.stillSinceMs ?? nowMs);
  const sinceMs = watched?.what === what ? watched.sinceMs : Math.max(firstSeenMs, machine?.startedAtMs ?? 0);
  return { what, sinceMs: Math.min(nowMs, Math.max(sinceMs, steadySinceMs)) };
}
