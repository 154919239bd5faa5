// unmoor lifts only its own marks, and always does.
import { list } from "../../lib/words.ts";
import { isFenced, isSucceeded } from "../../model/fence.ts";
import { hold } from "../../model/holds/holds.ts";
import type { Power } from "../../model/machine.ts";
import {
  CORDON_MARK,
  FENCE_MARK,
  fenceMarkOf,
  hasFenceMark,
  isAdopted,
  isPlaceholder,
  KEEP_OFF_MARK,
  marksOn,
  PLACEHOLDER_MARK,
  TAINT_MARK,
} from "../../model/marks.ts";
import type { Proposal } from "../../model/proposal.ts";
import type { Node } from "../../model/records.ts";
import { sentIn } from "../evidence/fence-state.ts";
import { isCleared } from "../evidence/triage.ts";
import { type Advice, merge, type Rule, type Situation } from "../situation.ts";
import { isReplaced } from "./drain.ts";
import { restartsAfterFence } from "./power-on.ts";
import { needingTaint } from "./unmount.ts";

/** How long after it was accepted another store's power-off may still take effect. */
const LANDING_MS = 60_000;
const MAYBE_DOWN: readonly Power[] = ["unknown", "missing", "off", "terminated", "changing"];
const NAMES: Record<string, string> = {
  [KEEP_OFF_MARK]: "NoSchedule taint",
  [TAINT_MARK]: "out-of-service taint",
  [CORDON_MARK]: "cordon",
  [FENCE_MARK]: "power-off mark",
  [PLACEHOLDER_MARK]: "placeholder label",
};
const namesOf = (marks: readonly string[]): string => list(marks.map((mark) => NAMES[mark] ?? mark));

export const undo: Rule = (situation) => {
  const { node } = situation.snapshot;
  if (!node) return {};
  if (isPlaceholder(node)) return situation.snapshot.unreachable ? {} : { steps: [settlePlaceholder(node, situation)] };
  return merge([liftMarks(node, situation), markFenced(node, situation)]);
};

const unmark = (node: Node, marks: string[], reason: string): Proposal => ({
  action: "unmark",
  marks,
  key: `unmark:${marks.join()}`,
  summary: `Lift our ${namesOf(marks)} from ${node.name}`,
  reason,
});

function settlePlaceholder(node: Node, { heartbeat }: Situation): Proposal {
  if (isAdopted(node) || heartbeat) return unmark(node, [PLACEHOLDER_MARK], "A kubelet has taken it for its own Node.");
  const summary = `Delete the placeholder Node ${node.name}`;
  return { action: "removePlaceholder", key: `remove:${node.uid}`, summary, reason: "It was left over." };
}

function liftMarks(node: Node, situation: Situation): Advice {
  const { snapshot, verdict, proof, triage } = situation;
  const present = marksOn(node);
  const due = present.filter((mark) => isDue(mark, node, situation));
  const reason = proof ? "Its old pods and attachments are gone." : "Nothing calls for it any more.";
  if (due.length > 0) return { steps: [unmark(node, due, reason)] };
  // While something else keeps the incident going, this would only be noise.
  if (present.length === 0 || snapshot.unreachable || (verdict !== "alive" && !isCleared(triage))) return {};
  return { holds: [hold("marked", { node: node.name, marks: namesOf(present), alive: verdict === "alive" })] };
}

function isDue(mark: string, node: Node, situation: Situation): boolean {
  const { snapshot, proof, machine, heartbeat, death, notes, triage, asked, nowMs } = situation;
  // The one mark that frees volumes stays only while a proof does.
  if (mark === TAINT_MARK) return !proof || (!snapshot.unreachable && needingTaint(situation).length === 0);
  if (snapshot.unreachable) return mark === KEEP_OFF_MARK && machine?.power === "running";
  if (mark === FENCE_MARK) return isFenceMarkDue(node, situation);
  // Somebody has uncordoned it, so a later cordon would not be ours.
  if (mark === CORDON_MARK && !node.unschedulable) return true;
  const lapsesAtMs = mark === CORDON_MARK ? Date.parse(node.annotations[mark] ?? "") : Number.NaN;
  if (!Number.isNaN(lapsesAtMs) && !proof) {
    const draining = notes.drain !== undefined && notes.drain.end === undefined;
    const inherited = notes.drain !== undefined && heartbeat && isReplaced(notes.drain, snapshot);
    return !draining && (nowMs >= lapsesAtMs || asked === "cleanup" || notes.drain?.end === "timed-out" || inherited);
  }
  // Until the Node is NotReady, the mark is all that keeps the scheduler from sending new pods to a dead machine.
  if (proof) return isCleared(triage) && (!node.ready || asked === "cleanup");
  // Neither a failed read nor a proof that has lapsed is a sign of life. Nor is a change: on Azure, a detach makes a
  // stopped VM read as one. Nor a lack of ids: only the store ties a node to its BMC. A Lease that has moved since the
  // death, or else since the mark was set, is.
  const mayBeDown = machine ? MAYBE_DOWN.includes(machine.power) : snapshot.ids.length === 0;
  const markedAtMs = situation.attempts.findLast(({ step }) => step.action === "keepOff")?.startedAtMs ?? 0;
  const heard = death
    ? death.contested || snapshot.lease?.stamp !== death.stamp
    : heartbeat && (snapshot.lease?.renewedAtMs ?? nowMs) > markedAtMs;
  return !mayBeDown || heard || (!node.ready && isCleared(triage));
}

/** So that the machine is powered on again even if the store is lost. A power-off that may have failed leaves none. */
function wantsFenceMark(situation: Situation): boolean {
  const { fence, attempts, death } = situation;
  const accepted =
    fence?.state === "stopping" && sentIn(fence, attempts, "powerOff").some(({ result }) => result === "done");
  return (accepted || isFenced(fence)) && !death?.contested && restartsAfterFence(situation);
}

function markFenced(node: Node, situation: Situation): Advice {
  const { snapshot, machine } = situation;
  if (!machine || snapshot.unreachable || FENCE_MARK in node.annotations || !wantsFenceMark(situation)) return {};
  const summary = `Note on ${node.name} that unmoor powered it off`;
  const reason = "It is then powered on again even if the store is lost.";
  return {
    steps: [{ action: "markFenced", mark: fenceMarkOf(machine, snapshot.lease), key: "markFenced", summary, reason }],
  };
}

function isFenceMarkDue(node: Node, situation: Situation): boolean {
  const { snapshot, verdict, machine, attempts, asked, nowMs, since } = situation;
  // The mark is of one silence, so a heartbeat ends it whether or not the machine can be read, or even found.
  if (machine && !hasFenceMark(node, machine, snapshot.lease)) return true;
  const isOver = situation.heartbeat || (!machine && asked === "cleanup");
  if (!machine || machine.power === "unknown")
    return snapshot.machines.length > 1 || (isOver && !wantsFenceMark(situation));
  if (verdict === "gone" || situation.death?.contested || isSucceeded(situation.fence, machine)) return true;
  if (machine.power === "missing" || wantsFenceMark(situation)) return false;
  if (machine.power === "off" || attempts.some(({ step }) => step.action === "powerOff" || step.action === "powerOn"))
    return true;
  // Another store's mark: its power-off may be on its way.
  return verdict !== "changing" && (asked === "cleanup" || nowMs >= since("fence-mark") + LANDING_MS);
}
