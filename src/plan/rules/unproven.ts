// Says why nothing is freed from a machine that is not proven dead.
import { type Fence, isFenced, isGivenUp } from "../../model/fence.ts";
import { hasCode, hold, notBefore } from "../../model/holds/holds.ts";
import type { Machine } from "../../model/machine.ts";
import type { Hold } from "../../model/plan.ts";
import { isActive } from "../../model/snapshot.ts";
import { hasLapsed } from "../evidence/word.ts";
import type { Advice, Rule, Situation } from "../situation.ts";
import { discardOf } from "./discard.ts";

const BLIP_MS = 30_000;

/** By us, whether or not that has been seen to end. */
const isPoweredOff = (fence: Fence | undefined): boolean => isFenced(fence) || fence?.state === "stopping";

export const unproven: Rule = (situation) => {
  const { snapshot, verdict, machine, doubt, death, heartbeat, triage, fence, notes, asked, nowMs, since } = situation;
  if (snapshot.unreachable) return withoutCluster(snapshot.unreachable, situation);
  const stranded = [...triage.pods, ...triage.waiting];
  // An order to discard is the discard rule's to answer.
  const isToDiscard = notes.answers.some(({ question, approved }) => question === "discard" && approved);
  // One that outlasts its time is only being carried through, and counts for nothing once nothing is left.
  const ordered = notes.order && !hasLapsed(notes.order, situation) && !isToDiscard;
  // The incident must outlast a failed read: a disk that was not read may still be held, and nothing else knows that a
  // claim's deletion was ours.
  const unfinished =
    death && snapshot.volumeUses.some((use) => (use.diskRef && !use.disk) || discardOf(use, situation));
  // Our power-off cannot be undone for as long as the source does not show the machine.
  const isLost = isPoweredOff(fence) && doubt !== undefined && hasCode(doubt, "cloud-unknown", "wrong-credentials");
  const matters = ordered || unfinished || isLost || stranded.length > 0 || triage.going.length > 0;

  // The heartbeat may be from before the change, and must not pass for a recovery.
  const misleading =
    heartbeat && snapshot.pods.some((pod) => isActive(pod) && notes.displaced.some(({ uid }) => uid === pod.uid));
  const fencing = machine?.power === "changing" && (fence?.state === "stopping" || isGivenUp(fence));
  if (verdict === "changing" && machine && (matters || misleading) && !fencing)
    return { holds: [doubt ?? changing(machine, situation)], stranded };
  if (!doubt || !(matters || death?.contested)) return {};

  const doubtedAtMs = since("doubt");
  // Whatever the source could not tell us, a kubelet that has reported since needs no rescue.
  const heardSince = heartbeat && (snapshot.lease?.renewedAtMs ?? 0) > doubtedAtMs;
  if (heardSince && !death?.contested && !asked) return {};
  const mayPass = !asked && doubt.needsPerson && (hasCode(doubt, "cloud-unknown") || heartbeat) && !death?.contested;
  return {
    holds: [mayPass ? notBefore(doubt, doubtedAtMs + BLIP_MS, nowMs) : doubt],
    stranded: heartbeat ? [] : stranded,
  };
};

function withoutCluster(cause: string, situation: Situation): Advice {
  const { snapshot, verdict, proof, fence, attempts, notes, asked, patiently } = situation;
  const unfinished = attempts.length > 0 || notes.displaced.length > 0 || notes.order !== undefined;
  if (!proof && !unfinished && verdict !== "changing" && !asked) return {};
  const poweredOff = isPoweredOff(fence) ? fence?.machine : undefined;
  const facts = { subject: snapshot.subject, cause, poweredOff };
  return { holds: [asked ? hold("api-unreachable", facts) : patiently("api-unreachable", facts)] };
}

function changing({ id: machine, power, detail, ticket, successor }: Machine, { asked, patiently }: Situation): Hold {
  if (successor) return patiently("changing/replaced", { machine, detail: successor });
  if (power !== "running") return patiently("changing", { machine, detail, ticket });
  // An order that was kept would power it off as it boots, so it is refused.
  return { ...hold("changing/booting", { machine }), needsPerson: asked === "release" };
}
