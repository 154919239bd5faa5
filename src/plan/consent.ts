// Whether a step that a rule has proposed may be taken. Every step passes through here, so no rule can forget to ask.
import { isFenced } from "../model/fence.ts";
import { hold, notBefore } from "../model/holds/holds.ts";
import { whereIs } from "../model/machine.ts";
import type { Hold, Question } from "../model/plan.ts";
import { isDuty, type Proposal } from "../model/proposal.ts";
import { type ObjectRef, pathOf } from "../model/records.ts";
import { isKeptAway, type Snapshot } from "../model/snapshot.ts";
import { titleOf } from "./evidence/triage.ts";
import { answerTo, isApproved } from "./evidence/word.ts";
import type { Situation } from "./situation.ts";

/** What a step is for, and so whose word covers it. */
export type Remedy = "release" | "repair" | "fence" | "discard" | "drain" | "duty";

export type Consent =
  | Readonly<{ kind: "given"; ordered: boolean }>
  /** It would be taken but for the mode, a pause or the like. */
  | Readonly<{ kind: "withheld"; hold: Hold }>
  /** It is for a person to decide. */
  | Readonly<{ kind: "left"; hold: Hold; question?: Question }>
  | Readonly<{ kind: "forbidden"; hold: Hold; denied?: Question }>;

/** The store that holds the Lease starts a fenced machine itself. A person is told only if none has by then. */
const RIVALS_TURN_MS = 600_000;

export function consentTo(step: Proposal, remedy: Remedy, situation: Situation): Consent {
  const { snapshot, policy, fence, restraints = [], nowMs, since } = situation;
  const { subject } = snapshot;
  // The store that holds the Lease may have a call in doubt, which would hit the machine once it runs.
  const rival = step.action === "powerOn" ? restraints.find(({ binds, only }) => binds === "all" && !only) : undefined;
  if (rival) return { kind: "left", hold: notBefore(rival.hold, since("rival") + RIVALS_TURN_MS, nowMs) };
  if (isDuty(step)) return { kind: "given", ordered: false };
  if (isKeptAway(snapshot, policy) || hitsIgnored(step, snapshot))
    return { kind: "forbidden", hold: hold("ignored", {}) };

  const denial = denialOf(step, remedy, situation);
  if (denial) return { kind: "forbidden", hold: denial, denied: step.asks?.question };

  const ordered = isOrdered(step, remedy, situation);
  if (step.asks && !ordered) return { kind: "left", ...step.asks };

  const hasYes = remedy === "release" ? situation.notes.order !== undefined : ordered;
  if (situation.flaw === "untried" && step.proof?.of === "death" && !hasYes)
    return { kind: "left", hold: hold("mapping-untried", { subject, ...whereIs(situation.ref) }) };

  // A fence that was allowed would be pointless without its release.
  const verdict = remedy !== "drain" && !ordered && !isFenced(fence) ? situation.proof?.verdict : undefined;
  if (verdict && !policy.release.includes(verdict))
    return { kind: "left", hold: hold("policy", { subject, verdict, discard: remedy === "discard" }) };

  const restraint = restraints.find(
    ({ binds, only = step.action }) => only === step.action && (binds === "all" || !ordered),
  );
  return restraint ? { kind: "withheld", hold: restraint.hold } : { kind: "given", ordered };
}

function denialOf(step: Proposal, remedy: Remedy, { snapshot, notes }: Situation): Hold | undefined {
  if (remedy !== "fence" && remedy !== "discard") return undefined;
  // A no to one member's discard is about its claim, whichever other pod names that too.
  const members = [step.member, ...(step.action === "discard" ? usersOf(step.object, snapshot) : [])];
  for (const pod of members) {
    const answer = answerTo(notes, remedy, pod);
    if (answer?.approved !== false) continue;
    const { by } = answer;
    return pod ? hold("denied/discard", { by, pod }) : hold("denied", { by, subject: snapshot.subject });
  }
  return undefined;
}

const usersOf = (claim: ObjectRef, { pods, others }: Snapshot): string[] =>
  [...pods, ...others]
    .filter((pod) => pod.namespace === claim.namespace && pod.claims.includes(claim.name))
    .map(pathOf);

/** A person's word covers what it names, and nothing else. */
function isOrdered(step: Proposal, remedy: Remedy, situation: Situation): boolean {
  const { notes, attempts } = situation;
  switch (remedy) {
    case "release":
      return isReleaseOrdered(situation);
    case "repair":
      return notes.order !== undefined;
    case "fence":
      // A forced stop carries on the one that was sent.
      if (step.action === "powerOff" && step.force)
        return attempts.findLast((each) => each.step.action === "powerOff")?.step.ordered === true;
      return isApproved(notes, "fence");
    case "discard":
      return isApproved(notes, "discard", step.member);
    case "drain":
      return notes.drain?.manual === true;
    case "duty":
      return false;
  }
}

/** A person has asked for this machine's volumes to move, by a release or by a drain that has not run its course. */
export function isReleaseOrdered({ snapshot, notes: { order, drain } }: Situation): boolean {
  const drained = snapshot.machines.every(({ id }) => id === (drain?.machine ?? id));
  return order !== undefined || (drain?.manual === true && drained && (drain.end ?? "died") === "died");
}

function hitsIgnored({ about = [] }: Proposal, { pods, others, volumeUses }: Snapshot): boolean {
  // A claim may have the name of a pod, so both are looked for.
  const isMarked = (name: string): boolean =>
    [...pods, ...others].some((pod) => pod.ignored && pathOf(pod) === name) ||
    volumeUses.some((use) => use.ignored && titleOf(use) === name);
  return about.some(isMarked);
}
