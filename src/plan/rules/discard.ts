// A volume that lived on a destroyed machine is given up only with consent, one member at a time.

import { list } from "../../lib/words.ts";
import { hold } from "../../model/holds/holds.ts";
import type { Attempt } from "../../model/incident.ts";
import { mayHaveHappened } from "../../model/incident.ts";
import type { Hold, Question } from "../../model/plan.ts";
import type { Proof } from "../../model/proof.ts";
import type { Proposal } from "../../model/proposal.ts";
import { type Claim, type Pod, pathOf, ROUNDING_MS, refOf, type Volume } from "../../model/records.ts";
import { type Snapshot, usesVolume, type VolumeUse, type Workload } from "../../model/snapshot.ts";
import { hereOrUnscheduled, isRooted, isUnpinned } from "../evidence/locality.ts";
import { titleOf } from "../evidence/triage.ts";
import { proveByWord } from "../evidence/verdict.ts";
import { answerTo, isApproved } from "../evidence/word.ts";
import { type Advice, merge, type Rule, type Situation } from "../situation.ts";
import { deletePod, evictPod } from "../steps.ts";
import { triesOf } from "../tries.ts";
import { awaitMachine } from "./local.ts";

/** Until then, a member that is missing after its discard may only be waiting for its controller. */
const REMADE_WITHIN_MS = 600_000;

type Pinned = VolumeUse & { volume: Volume };
type Bound = Pinned & { claim: Claim };

export const discard: Rule = (situation) => {
  const { snapshot, verdict, heartbeat } = situation;
  if (snapshot.unreachable || (heartbeat && verdict !== "gone")) return {};
  const pinned = pinnedIn(snapshot).filter((use) => !isIgnored(use, snapshot));
  const spared = sparedIn(snapshot);
  const members = podsOn(pinned, snapshot)
    .filter((pod) => !spared.has(pod))
    .map((pod) => {
      const uses = pinned.filter((use) => usesVolume(pod, use));
      return forMember(pathOf(pod), adviseOn(pod, uses, situation));
    });
  return merge([...members, ...pinned.map((use) => tidy(use, situation))]);
};

/** A person's word about one member says nothing about its neighbours. */
const forMember = (member: string | undefined, advice: Advice): Advice => ({
  ...advice,
  steps: advice.steps?.map((step) => ({ ...step, member })),
});

const pinnedIn = (snapshot: Snapshot): Pinned[] =>
  snapshot.volumeUses.filter((use): use is Pinned => use.volume?.pinnedTo !== undefined && isRooted(use, snapshot));

const isBound = (use: VolumeUse): use is Bound =>
  use.volume !== undefined && use.claim !== undefined && use.claim.deletedAtMs === undefined;

const podsOn = (uses: readonly VolumeUse[], snapshot: Snapshot): Pod[] =>
  hereOrUnscheduled(snapshot).filter((pod) => !pod.bound && uses.some((use) => usesVolume(pod, use)));

const isIgnored = (use: VolumeUse, snapshot: Snapshot): boolean =>
  use.ignored || hereOrUnscheduled(snapshot).some((pod) => pod.ignored && usesVolume(pod, use));

/** The pods that `unmoor/ignore` keeps from starting afresh. Those that share a pinned claim are spared together. */
function sparedIn(snapshot: Snapshot): Set<Pod> {
  const pinned = pinnedIn(snapshot);
  const kept = new Set(snapshot.volumeUses.filter((use) => isIgnored(use, snapshot)));
  // The loop goes on to the volumes that it adds.
  for (const use of kept) {
    const pods = podsOn([use], snapshot);
    for (const beside of pinned) if (pods.some((pod) => usesVolume(pod, beside))) kept.add(beside);
  }
  const keptPinned = pinned.filter((use) => kept.has(use));
  return new Set(podsOn(keptPinned, snapshot));
}

export const sparesAny = (snapshot: Snapshot): boolean => sparedIn(snapshot).size > 0;

/** Only a cloud can say that a machine has been destroyed. */
const needsWord = ({ snapshot, proof }: Situation): boolean =>
  snapshot.ids.length === 0 || snapshot.traits?.absence === "nothing" || (proof !== undefined && !proof.machine);

/** That the member's data is lost: a machine that is only off still has it, unless a person says that it is gone. */
function proofOfLoss(member: string | undefined, situation: Situation): Proof | undefined {
  const { snapshot, proof, notes } = situation;
  if (proof?.verdict === "gone") return proof;
  const answer = answerTo(notes, "discard", member);
  if (!answer?.approved || !needsWord(situation) || snapshot.node) return undefined;
  return proof ?? proveByWord(snapshot);
}

/** Our deletion of its claim, if there has been one. */
export const discardOf = (use: VolumeUse, { attempts }: Situation): Attempt | undefined =>
  triesOf(attempts, `discard:${use.name}`).findLast(mayHaveHappened);

function adviseOn(pod: Pod, uses: readonly Pinned[], situation: Situation): Advice {
  const { snapshot } = situation;
  const proof = proofOfLoss(pathOf(pod), situation);
  const bound = uses.filter(isBound);
  if (bound.length === 0) return proof ? removeOld(proof, pod, uses, situation) : {};
  if (!proof) return { holds: [notLost(pod, bound, situation)], stranded: [pod] };

  const workload = snapshot.workloads.find(({ uid }) => uid === pod.owner?.uid);
  const emptied = [...bound, ...unpinnedBeside(bound, snapshot)];
  const held = unmarked(pod, emptied) ?? cameBack(pod, bound, situation) ?? outOfTurn(pod, uses, workload, situation);
  if (held || !workload) return { holds: held ? [held] : [], stranded: [pod] };

  const size = Math.max(workload.members.length, workload.claimed ?? 0);
  const ready = workload.members.filter(({ readyAtMs }) => readyAtMs !== undefined).length;
  // A try that may never have been sent begins nothing: one of its claims must really be going.
  const begun = workload.turn?.member === pod.name && uses.some((use) => !isBound(use) && discardOf(use, situation));
  const facts = { pod: pathOf(pod), ready, size, workload: pod.owner?.name ?? "" };
  const asks = { hold: hold("needs-approval/discard", facts), question: questionOf(pod, bound, snapshot) };
  const steps = bound.map((use) => discardStep(proof, use, pod, workload));
  const isRoutine = (ready * 2 >= size || begun) && !answerTo(situation.notes, "discard", facts.pod);
  return { steps: isRoutine ? steps : steps.map((step) => ({ ...step, asks })), stranded: [pod] };
}

/** Once its claims are going, the pod must go too. Its replacement names the same claims, so age tells the two apart. */
function removeOld(proof: Proof, pod: Pod, uses: readonly Pinned[], situation: Situation): Advice {
  const isOurs = (use: VolumeUse): boolean => {
    const discardedAtMs = discardOf(use, situation)?.startedAtMs;
    return discardedAtMs !== undefined && (use.claim !== undefined || pod.createdAtMs < discardedAtMs - ROUNDING_MS);
  };
  if (pod.forced || !uses.some(isOurs)) return {};
  const reason = "Its controller then makes the pod and its claim afresh.";
  // A pod that is on no node can be scheduled onto a live one at any moment, so it is never forced.
  return { steps: [pod.node ? deletePod(proof, pod, reason) : evictPod(pod, reason)], stranded: [pod] };
}

/** These are never discarded, but every pod that goes with the discarded claims finds them empty all the same. */
function unpinnedBeside(discarded: readonly VolumeUse[], snapshot: Snapshot): Bound[] {
  const pods = podsOn(discarded, snapshot);
  return snapshot.volumeUses
    .filter(isBound)
    .filter((use) => isUnpinned(use, snapshot) && pods.some((pod) => usesVolume(pod, use)));
}

function notLost(pod: Pod, uses: readonly VolumeUse[], situation: Situation): Hold {
  const { snapshot, proof } = situation;
  const { subject, node, nodeName = "", ids } = snapshot;
  const facts = { pod: pathOf(pod), node: nodeName, about: uses.map(titleOf) };
  if (needsWord(situation) && (proof || ids.length === 0))
    return hold("local-volume/no-id", { ...facts, subject, hasNode: node !== undefined });
  return awaitMachine("local-volume", pod, uses, situation);
}

function unmarked(pod: Pod, uses: readonly Bound[]): Hold | undefined {
  const lacking = uses.filter((use) => !use.replicated);
  if (lacking.length === 0) return undefined;
  const claims = lacking.map(({ claim }) => claim.name);
  return hold("needs-consent", { pod: pathOf(pod), about: lacking.map(titleOf), namespace: pod.namespace, claims });
}

/** A pod that tolerates a dead Node's taints can be put back on it, and would be started afresh for ever. */
function cameBack(pod: Pod, uses: readonly Bound[], { snapshot: { node }, attempts }: Situation): Hold | undefined {
  const isRemade = ({ step }: Attempt): boolean =>
    step.action === "discard" &&
    uses.some(({ claim }) => pathOf(claim) === pathOf(step.object) && claim.uid !== step.object.uid);
  const again = node && attempts.filter(mayHaveHappened).some(isRemade);
  return again ? hold("pod-returns/afresh", { pod: pathOf(pod), node: node.name }) : undefined;
}

function outOfTurn(
  pod: Pod,
  uses: readonly Pinned[],
  workload: Workload | undefined,
  situation: Situation,
): Hold | undefined {
  const { snapshot, policy, notes, death, nowMs, since, patiently } = situation;
  const facts = { pod: pathOf(pod), ms: policy.discardLocalAfterMs };
  // Another machine may have come and gone between two looks.
  const untilMs = Math.max(since("lost"), death?.atMs ?? 0) + facts.ms;
  if (!workload?.members.some(({ name, readyAtMs }) => name !== pod.name && readyAtMs !== undefined))
    return hold("last-copy", facts);
  if (nowMs < untilMs && !isApproved(notes, "discard", facts.pod)) return hold("discard-wait", facts, untilMs);
  if (snapshot.node?.ready) return hold("still-ready", {});

  // A turn whose claims are all still there has not been used, and the one before it still counts. A yes that comes
  // after the try ends that, or two lost members could wait for each other.
  const askedAtMs = answerTo(notes, "discard", facts.pod)?.at.ms ?? 0;
  const tries = uses.flatMap(({ name }) => triesOf(situation.attempts, `discard:${name}`));
  const isOnlyTried = uses.every(isBound) && tries.some(({ startedAtMs }) => startedAtMs >= askedAtMs);
  const turn = workload.turn?.member === pod.name && isOnlyTried ? workload.turn.before : workload.turn;
  if (!turn || turn.member === pod.name) return undefined;
  // Timed while it is Ready too, or a member that flaps would never be asked about.
  const stuck = patiently("one-at-a-time/stuck", { ...facts, member: turn.member });
  const last = workload.members.find(({ name }) => name === turn.member);
  if (last ? last.readyAtMs === undefined : nowMs < turn.atMs + REMADE_WITHIN_MS) return stuck;
  // A member is also missing for a moment while its controller makes it afresh, so it has to stay missing as long.
  const settledAtMs = last ? Math.max(last.readyAtMs ?? 0, turn.atMs) : since("missing", turn.member);
  return nowMs < settledAtMs + facts.ms ? hold("one-at-a-time", { ...facts, member: turn.member }) : undefined;
}

const discardStep = (proof: Proof, use: Bound, pod: Pod, workload: Workload): Proposal => ({
  action: "discard",
  proof,
  object: refOf(use.claim),
  volume: refOf(use.volume),
  pod: refOf(pod),
  workload: workload.uid,
  previousAtMs: workload.turn?.atMs,
  key: `discard:${use.name}`,
  summary: `Save and delete claim ${pathOf(use.claim)}`,
  reason: "Its data went with the machine, it is marked unmoor/replicated, and another member is Ready.",
  about: [titleOf(use), pathOf(pod)],
});

const questionOf = (pod: Pod, uses: readonly VolumeUse[], { lease }: Snapshot): Question => ({
  kind: "discard",
  summary: `Start ${pathOf(pod)} afresh, without its data?`,
  downSinceMs: lease?.renewedAtMs,
  stranded: [pathOf(pod)],
  bystanders: [],
  consequence: `${list(uses.map(titleOf))} will be deleted, and made again empty.`,
});

/** Its provisioner would try for ever to clean up on a machine that no longer exists. */
function tidy(use: Pinned, situation: Situation): Advice {
  const { volume, claim } = use;
  const ours = discardOf(use, situation)?.step;
  const member = ours?.action === "discard" ? pathOf(ours.pod) : undefined;
  const proof = proofOfLoss(member, situation);
  if (!proof || volume.deletedAtMs !== undefined || !(volume.deleteOnRelease || ours)) return {};
  if (!volume.released) {
    if (!ours || (claim && claim.deletedAtMs === undefined)) return {};
    return {
      holds: [situation.patiently("claim-leaving", { volume: titleOf(use), finalizers: claim?.finalizers ?? [] })],
    };
  }
  const step: Proposal = {
    action: "delete",
    proof,
    kind: "volume",
    object: refOf(volume),
    key: `delete:${volume.uid}`,
    summary: `Save and delete PersistentVolume ${volume.name}`,
    reason: "It is Released, and the machine that held its data is gone.",
    about: [titleOf(use)],
  };
  return forMember(member, { steps: [step] });
}
