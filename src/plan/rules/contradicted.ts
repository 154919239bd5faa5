// On a live machine, only the attachments that its source contradicts are cleared. The rest are explained.
import { isAttached } from "../../model/attached.ts";
import { hold, notBefore } from "../../model/holds/holds.ts";
import type { Proof } from "../../model/proof.ts";
import type { Proposal } from "../../model/proposal.ts";
import { type Attachment, type Pod, pathOf, refOf } from "../../model/records.ts";
import { isActive, twinsOf, usesVolume, type VolumeUse } from "../../model/snapshot.ts";
import { holderOf, titleOf, waitersOf } from "../evidence/triage.ts";
import { proveDetached } from "../evidence/verdict.ts";
import { type Advice, merge, type Rule, type Situation } from "../situation.ts";
import { deleteAttachment, isAttacherFinalizer, liftAttacherFinalizer } from "../steps.ts";
import { isFailing, triesOf } from "../tries.ts";

const BETWEEN_READS_MS = 60_000;
/** An attacher that undoes an outside detach looks for one each minute. Its call must not be on its way as we step in. */
const ATTACHERS_TURN_MS = 60_000;

export const contradicted: Rule = (situation) => {
  const { snapshot, verdict, heartbeat } = situation;
  const inherited = heartbeat && (snapshot.machines.length > 1 || situation.death?.contested);
  if (snapshot.unreachable || (verdict !== "alive" && !inherited)) return {};
  return merge(snapshot.volumeUses.map((use) => advise(use, situation)));
};

function advise(use: VolumeUse, situation: Situation): Advice {
  const { snapshot } = situation;
  const { attachment } = use;
  const twins = twinsOf(use, snapshot.volumeUses);
  const claimants = snapshot.pods.filter((pod) => twins.some((twin) => usesVolume(pod, twin)));
  if ([...twins, ...claimants].some(({ ignored }) => ignored)) return {};
  const users = claimants.filter(isActive);
  const isSettled = attachment && (attachment.attached || attachment.deletedAtMs !== undefined);
  const proof = isSettled && users.every(({ containers }) => containers !== "running") && proveDetached(use, snapshot);
  return proof ? clear(proof, use, attachment, users, situation) : explain(use, users, situation);
}

function clear(
  proof: Proof,
  use: VolumeUse,
  attachment: Attachment,
  users: readonly Pod[],
  situation: Situation,
): Advice {
  const { snapshot, policy, attempts, nowMs, since } = situation;
  const { deletedAtMs, driver, finalizers } = attachment;
  const facts = { volume: titleOf(use), node: snapshot.nodeName ?? "" };
  const reason = `The cloud has it off ${facts.node}, in reads at least a minute apart. No running container uses it.`;
  const starting = users.filter((pod) => pod.deletedAtMs === undefined);
  const remedy = deletedAtMs !== undefined ? liftAttacherFinalizer : starting.length > 0 ? reattach : deleteAttachment;
  const step = remedy(proof, use, attachment, reason);
  const stranded = [...starting, ...waitersOf(snapshot, [use])];

  const turnMs = snapshot.traits?.detach === "afterAttachment" ? ATTACHERS_TURN_MS : 0;
  const confirmedAtMs = since("contradicted", attachment.uid) + BETWEEN_READS_MS + turnMs;
  if (nowMs < confirmedAtMs) {
    // Each try is a minute from the last, so none is ever backed off.
    const { summary, about } = step;
    const cause = "The disk does not arrive";
    const waiting = isFailing(triesOf(attempts, step.key))
      ? hold("step-failing", { subject: snapshot.subject, summary, about, cause }, confirmedAtMs)
      : hold("second-read", facts, confirmedAtMs);
    return { holds: [waiting], later: [step], stranded };
  }
  if (deletedAtMs === undefined) return { steps: [step], stranded };
  const graceMs = deletedAtMs + policy.driverGraceMs;
  if (nowMs < graceMs) return { holds: [notBefore(hold("driver", { ...facts, driver }), graceMs, nowMs)], stranded };
  if (finalizers.some(isAttacherFinalizer)) return { steps: [step], stranded };
  return { holds: [hold("foreign-finalizer", { ...facts, finalizers })], stranded };
}

/** A deletion would make the driver detach, and the disk may arrive and be mounted just after the last read. */
const reattach = (proof: Proof, use: VolumeUse, attachment: Attachment, reason: string): Proposal => ({
  action: "reattach",
  proof,
  object: refOf(attachment),
  key: `reattach:${attachment.uid}`,
  summary: `Have the driver attach ${titleOf(use)} again`,
  reason,
  about: [titleOf(use)],
});

function explain(use: VolumeUse, users: readonly Pod[], { snapshot, machine, patiently }: Situation): Advice {
  const { attachment, disk } = use;
  const { node, nodeName } = snapshot;
  const facts = { volume: titleOf(use), holder: [machine?.id, nodeName ?? machine?.name].filter(Boolean).join(", ") };
  const waiting = use.volume?.shared ? [] : waitersOf(snapshot, [use]).filter((pod) => pod.node !== undefined);
  const user = users.find((pod) => pod.deletedAtMs === undefined);

  if (isAttached(use, snapshot) && user && waiting[0])
    return { holds: [hold("in-use", { ...facts, pod: pathOf(waiting[0]), user: pathOf(user) })], stranded: waiting };
  if (!attachment) {
    const isHeld = disk && holderOf(use, machine)?.state === "attached" && waiting.length > 0;
    return isHeld ? { holds: [hold("live-holder", { ...facts, disk: disk.id })], stranded: waiting } : {};
  }
  const { driver, error, attached, deletedAtMs } = attachment;
  if (user && error && !attached && deletedAtMs === undefined) {
    const holders = disk?.holders.map((each) => each.machine).filter((id) => id !== machine?.id) ?? [];
    const failing = patiently("attach-failing", {
      ...facts,
      pod: pathOf(user),
      node: nodeName ?? "",
      driver,
      error,
      holders,
    });
    // Each move of a volume fails for a moment, while its old machine still holds it.
    return { holds: [failing], stranded: failing.needsPerson ? [user] : [] };
  }
  if (users.length > 0 || (node?.deletedAtMs === undefined && deletedAtMs === undefined)) return {};
  const [certain, mounted] = [
    holderOf(use, machine) !== undefined,
    node?.volumesInUse.includes(use.key ?? "") === true,
  ];
  return { holds: [patiently("really-attached", { ...facts, certain, mounted, driver, error })] };
}
