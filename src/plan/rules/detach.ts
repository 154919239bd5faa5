// Takes the disks from a dead machine, at its source.

import { hold, notBefore } from "../../model/holds/holds.ts";
import { mayHaveHappened } from "../../model/incident.ts";
import type { Holder, Ref } from "../../model/machine.ts";
import type { ProofAtSource, ProofOfDeath } from "../../model/proof.ts";
import type { Proposal, ProposalOf } from "../../model/proposal.ts";
import type { VolumeUse } from "../../model/snapshot.ts";
import { holderOf, titleOf } from "../evidence/triage.ts";
import { type Advice, isBusy, merge, type Situation } from "../situation.ts";
import { liftKeyOf } from "../steps.ts";
import { doubtEndsAtMs, endOf, triesOf } from "../tries.ts";
import { driversTurnEndsAtMs } from "./driver.ts";

/** The attacher gives up on a call after this long. */
const DRIVER_CALL_MS = 15_000;

export type Detaching = Advice &
  Readonly<{
    /** The disks that will not leave until a person has done something. */
    stuck: VolumeUse[];
    /** Kubernetes is not to be told anything until this has finished. */
    goesFirst: boolean;
  }>;

export function detachDisks(proof: ProofOfDeath, situation: Situation): Detaching {
  const { snapshot, attempts } = situation;
  // Every volume, since a call in doubt still matters once its disk looks free.
  const each = snapshot.volumeUses.map((use) => ({ use, advice: detachOne(proof, use, situation) }));
  const isRefused = ({ key }: Proposal): boolean => triesOf(attempts, key).at(-1)?.result === "refused";
  const isStuck = ({ holds, steps }: Advice): boolean =>
    Boolean(holds?.some(({ needsPerson }) => needsPerson) || steps?.some(isRefused));
  const stuck = each.filter(({ advice }) => isStuck(advice)).map(({ use }) => use);
  const all = merge(each.map(({ advice }) => advice));
  if (snapshot.traits?.detach !== "unaddressed")
    return { ...all, stuck, goesFirst: each.some(({ advice }) => isBusy(advice) && !isStuck(advice)) };

  // Each call locks the server, so they go one at a time, and those that were refused go last.
  const steps = all.steps.toSorted((a, b) => Number(isRefused(a)) - Number(isRefused(b)));
  const now = all.holds.length > 0 ? 0 : 1;
  const sent = attempts.filter(({ step }) => step.action === "detach");
  // A pod that was freed now could get the disk just before a call in doubt lands.
  const goesFirst = situation.nowMs < doubtEndsAtMs(sent, snapshot.traits);
  return { ...all, steps: steps.slice(0, now), later: [...steps.slice(now), ...all.later], stuck, goesFirst };
}

const keyOf = (disk: Ref, force = false): string => `${force ? "force-" : ""}detach:${disk.id}`;

const detachStep = (proof: ProofAtSource, use: VolumeUse, disk: Ref, force = false): ProposalOf<"detach"> => ({
  action: "detach",
  proof,
  disk,
  force,
  key: keyOf(disk, force),
  summary: `${force ? "Force-detach" : "Detach"} ${disk.id} (${titleOf(use)}) from ${proof.machine.id}`,
  reason: force
    ? "A plain detach has not finished. Check the filesystem before you trust it: a forced detach flushes nothing."
    : "The machine can no longer write to it.",
  about: [titleOf(use)],
});

function detachOne(proof: ProofOfDeath, use: VolumeUse, situation: Situation): Advice {
  const { snapshot, machine, triage, attempts, nowMs, patiently } = situation;
  if (!use.diskRef) return {};
  const facts = { volume: titleOf(use), disk: use.diskRef.id };

  const doubtMs = doubtEndsAtMs(triesOf(attempts, keyOf(use.diskRef)), snapshot.traits);
  if (snapshot.traits?.detach === "unaddressed" && nowMs < doubtMs)
    return { holds: [hold("detach-in-doubt", facts, doubtMs)] };
  // A person's word allows no call to the source.
  if (!proof.machine || !triage.going.includes(use)) return {};
  if (use.disk?.state === "unknown")
    return { holds: [patiently("disk-unknown", { ...facts, detail: use.disk.detail ?? "" })] };
  const step = detachStep(proof, use, use.diskRef);
  const holder = holderOf(use, machine);
  return holder ? (underWay(use, step, holder, situation) ?? whenSafe(use, step, situation)) : {};
}

/** A detach that is under way is watched to its end. */
function underWay(
  use: VolumeUse,
  step: ProposalOf<"detach">,
  holder: Holder,
  situation: Situation,
): Advice | undefined {
  const { snapshot, policy, attempts, nowMs, since, patiently } = situation;
  const accepted = triesOf(attempts, step.key).findLast(({ result }) => result === "done");
  // Reads can lag behind a call that has just been accepted. A repeat that names no machine could hit the next holder.
  const settlingMs = snapshot.traits?.detach === "unaddressed" ? snapshot.traits.settlingMs : 0;
  const lagging = accepted && snapshot.askedAtMs < endOf(accepted) + Math.max(policy.driverGraceMs, settlingMs);
  if (holder.state === "attached" && !lagging) return undefined;

  const sinceMs = since("detaching", use.name);
  const facts = { volume: titleOf(use), disk: step.disk.id, machine: holder.machine, forMs: nowMs - sinceMs };
  const waiting = patiently("detaching", { ...facts, attaching: holder.state === "attaching" });
  const forced = detachStep(step.proof, use, step.disk, true);
  if (!snapshot.traits?.forcesDetach || triesOf(attempts, forced.key).some(({ result }) => result === "done"))
    return { holds: [waiting] };
  const forceAtMs = sinceMs + policy.driverGraceMs;
  return nowMs < forceAtMs ? { holds: [notBefore(waiting, forceAtMs, nowMs)] } : { steps: [forced] };
}

function whenSafe(use: VolumeUse, step: ProposalOf<"detach">, situation: Situation): Advice {
  const { snapshot, policy, attempts, nowMs } = situation;
  const { attachment } = use;
  if (snapshot.traits?.detach === "addressed" || snapshot.unreachable) return { steps: [step] };

  if (snapshot.traits?.detach === "afterAttachment") {
    // A driver cannot detach from a machine that is gone, so there is no turn of its own to wait for.
    const turnMs = step.proof.verdict === "gone" ? 0 : policy.driverGraceMs;
    const deletedAtMs = attachment?.deletedAtMs;
    const ourTurn = !attachment || (deletedAtMs !== undefined && (!turnMs || nowMs >= deletedAtMs + turnMs));
    return ourTurn ? { steps: [step] } : {};
  }

  // This call takes the disk from whoever has it when it lands, so it is a last resort, and is sent only once no
  // attachment is left through which the driver could move the disk.
  if (attachment) return {};
  const facts = { volume: titleOf(use), disk: step.disk.id };
  const lifted = triesOf(attempts, liftKeyOf(use)).findLast(mayHaveHappened);
  const untilMs = lifted ? endOf(lifted) + DRIVER_CALL_MS : driversTurnEndsAtMs(situation);
  const waiting = hold(lifted ? "driver-call" : "driver/first", facts, untilMs);
  return nowMs < untilMs ? { holds: [waiting], later: [step] } : { steps: [step] };
}
