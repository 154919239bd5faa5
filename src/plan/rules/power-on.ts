// A machine that unmoor has powered off is powered on again once its volumes have moved, in any mode.

import { isFenced, isGivenUp } from "../../model/fence.ts";
import { hasCode, hold } from "../../model/holds/holds.ts";
import { type Machine, stopDestroys } from "../../model/machine.ts";
import type { Proposal } from "../../model/proposal.ts";
import { isCleared } from "../evidence/triage.ts";
import type { Advice, Rule, Situation } from "../situation.ts";
import { areStartsSpent, doubtEndsAtMs, startsAmong } from "../tries.ts";

/** A source that is unsure says that a stop erases storage, so what it said at the time of the stop counts too. */
export function restartsAfterFence({ snapshot, machine, policy, attempts }: Situation): boolean {
  if (snapshot.node?.ignored) return false;
  const survives = attempts.some(({ step }) => step.action === "powerOff" && step.survives);
  return policy.afterFence === "restart" && (survives || (machine !== undefined && !stopDestroys(machine)));
}

export const powerOn: Rule = (situation) => {
  const { snapshot, verdict, machine, doubt, flaw, fence, patiently } = situation;
  if (!fence || fence.state === "silent" || isGivenUp(fence)) return {};
  const facts = { machine: fence.machine, subject: snapshot.subject };
  if (!machine) {
    // A Node that was made anew just before the stop may name no machine, since its driver never got to register.
    const name = situation.heartbeat ? "call-in-doubt/power-off" : "left-off/unnamed";
    return snapshot.ids.length === 0 && restartsAfterFence(situation) ? { holds: [hold(name, facts)] } : {};
  }
  if (fence.state === "leftOff") return restartsAfterFence(situation) ? { holds: [hold("left-off", facts)] } : {};
  if (fence.state === "starting" || fence.state === "booting") return { holds: [patiently("booting", facts)] };
  if (fence.state === "off" && verdict === "off") return restartsAfterFence(situation) ? start(machine, situation) : {};
  // What is at its place may now be another machine, so it is for a person to start.
  if (fence.state === "off" && flaw && doubt?.needsPerson && restartsAfterFence(situation)) return { holds: [doubt] };

  // The fence's own rule speaks while the machine is silent or stopping. A lasting doubt is a person's to settle.
  const isSpokenFor = fence.state === "stopping" && (verdict === "silent" || machine.power === "changing");
  const isLasting = doubt?.needsPerson && !hasCode(doubt, "cloud-unknown", "wrong-credentials");
  const isOver = isFenced(fence) && machine.power === "off" && !restartsAfterFence(situation) && !snapshot.unreachable;
  return isSpokenFor || isLasting || isOver ? {} : { holds: [hold("call-in-doubt/power-off", facts)] };
};

function start({ id, detail }: Machine, { snapshot, triage, attempts, nowMs }: Situation): Advice {
  const step: Proposal = {
    action: "powerOn",
    key: "powerOn",
    summary: `Power on ${id}`,
    reason: "unmoor powered it off, and its old pods and attachments are gone.",
  };
  if (snapshot.unreachable || !isCleared(triage)) return { later: [step] };
  if (areStartsSpent(startsAmong(attempts)))
    return { holds: [hold("booting/fails", { machine: id, detail, subject: snapshot.subject })] };
  // A detach or a second power-off that landed late would hit the running machine.
  const calls = attempts.filter((each) => each.step.action === "detach" || each.step.action === "powerOff");
  const untilMs = doubtEndsAtMs(calls, snapshot.traits);
  return nowMs < untilMs ? { later: [step], holds: [hold("call-in-doubt", {}, untilMs)] } : { steps: [step] };
}
