// Which of a dead machine's pods a release removes.

import { wantsVolumes } from "../../model/attached.ts";
import type { Displaced } from "../../model/displaced.ts";
import { hold } from "../../model/holds/holds.ts";
import type { Attempt } from "../../model/incident.ts";
import { mayHaveHappened } from "../../model/incident.ts";
import type { Step } from "../../model/plan.ts";
import type { ProofOfDeath } from "../../model/proof.ts";
import type { Proposal } from "../../model/proposal.ts";
import { type Pod, pathOf, ROUNDING_MS } from "../../model/records.ts";
import { isActive } from "../../model/snapshot.ts";
import { mayHaveHeir } from "../evidence/triage.ts";
import { type Advice, merge, type Situation } from "../situation.ts";
import { deletePod } from "../steps.ts";
import { triesOf } from "../tries.ts";

const MOST_RETURNS = 5;
const TRIES_TO_FAIL = 3;
const MOST_TRIES = 6;
const FREEING: readonly Step["action"][] = ["detach", "forgetMounts", "placeholder", "taint"];

export function removePods(proof: ProofOfDeath, situation: Situation): Advice {
  const { snapshot, machine, triage, attempts, notes } = situation;
  const frees = (step: Step): boolean =>
    FREEING.includes(step.action) || notes.displaced.some(({ uid }) => step.key === `delete:${uid}`);
  // A node that strands no volume is left to Kubernetes.
  const hasFreedSome = attempts.some((each) => mayHaveHappened(each) && frees(each.step));
  const isReleasing = triage.going.length > 0 || triage.pods.some(({ claims }) => claims.length > 0) || hasFreedSome;
  const mayRun = mayHaveHeir(snapshot, machine);
  const bystanders = isReleasing && !mayRun ? snapshot.pods.filter((pod) => isReplaceable(pod, proof, situation)) : [];
  const reason = "It may be an operator or a webhook that the recovery needs, and its controller will replace it.";
  return merge([
    ...triage.pods.filter(wantsVolumes).map((pod) => evacuate(proof, pod, situation)),
    { steps: bystanders.map((pod) => remove(proof, pod, reason, attempts)) },
  ]);
}

/** Its like has been removed so often that it is left where it is. */
export function keepsReturning(pod: Pod, { attempts, notes }: Situation): boolean {
  // An ephemeral claim is named after its pod, and so is a StatefulSet's, whose pod keeps its name.
  const claimsOf = ({ name, claims }: Pick<Pod, "name" | "claims">): string =>
    claims.join().replaceAll(name, pod.owner?.kind === "StatefulSet" ? name : "");
  const cameBefore = (old: Displaced): boolean =>
    old.owner?.uid === pod.owner?.uid &&
    claimsOf(old) === claimsOf(pod) &&
    triesOf(attempts, `delete:${old.uid}`).some(({ startedAtMs }) => startedAtMs <= pod.createdAtMs + ROUNDING_MS);
  return pod.owner !== undefined && notes.displaced.filter(cameBefore).length >= MOST_RETURNS;
}

function evacuate(proof: ProofOfDeath, pod: Pod, situation: Situation): Advice {
  const { attempts, snapshot } = situation;
  if (keepsReturning(pod, situation))
    return { holds: [hold("pod-returns", { pod: pathOf(pod), subject: snapshot.subject })] };
  const reason =
    pod.storageRole === "attacher"
      ? "It is the CSI controller: no volume moves until it runs elsewhere."
      : "Its kubelet will never confirm that it has stopped.";
  return { steps: [remove(proof, pod, reason, attempts)] };
}

const remove = (proof: ProofOfDeath, pod: Pod, reason: string, attempts: readonly Attempt[]): Proposal => ({
  ...deletePod(proof, pod, reason),
  insists: triesOf(attempts, `delete:${pod.uid}`).filter(({ result }) => result !== "stale").length >= TRIES_TO_FAIL,
});

/** A pod with no volume to free, that loses nothing by going. Those that have one go with it, or stay with it. */
function isReplaceable(pod: Pod, { verdict }: ProofOfDeath, { triage, attempts }: Situation): boolean {
  const { owner, claims, inlineKeys } = pod;
  if (!owner || pod.bound || pod.ignored || pod.forced || !isActive(pod) || triage.pods.includes(pod)) return false;
  if (claims.length > 0 || inlineKeys) return false;
  // A machine that is only off may come back with a Job's progress, or with what a member kept on the node.
  if (verdict === "off" && (owner.kind === "Job" || (owner.kind === "StatefulSet" && pod.onNode))) return false;

  // It is not worth holding the incident open for, nor chasing if it tolerates every taint and has come back.
  const tries = triesOf(attempts, `delete:${pod.uid}`);
  const hasComeBack = attempts.some(
    (each) =>
      each.step.action === "delete" &&
      each.step.owner === owner.uid &&
      each.step.object.uid !== pod.uid &&
      mayHaveHappened(each) &&
      each.startedAtMs <= pod.createdAtMs + ROUNDING_MS,
  );
  return !hasComeBack && tries.length < MOST_TRIES && tries.every(({ result }) => result !== "refused");
}
