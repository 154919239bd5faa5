// A termination hook is kept waiting while the drain lasts, and is then let go, however the drain went.
import { hasCode, hold } from "../../model/holds/holds.ts";
import type { Attempt } from "../../model/incident.ts";
import type { Hook } from "../../model/notes.ts";
import type { Proposal } from "../../model/proposal.ts";
import { type Advice, merge, type Rule, type Situation } from "../situation.ts";

/** Half the shortest timeout that a hook can have. */
const HEARTBEAT_MS = 15_000;
const HOOK_DENIALS = 3;
const LONGEST_BLIND_MS = 3_600_000;

export const answerHooks: Rule = (situation) => {
  const hooks = situation.notes.hooks.filter((hook) => !isAnswered(hook, situation));
  return merge([...hooks.map((hook) => answer(hook, situation)), { notes: { hooks } }]);
};

const callsFor = ({ hook }: Hook, { attempts }: Situation): Attempt[] =>
  attempts.filter(({ step }) => step.action === "answerHook" && JSON.stringify(step.hook) === JSON.stringify(hook));

/** "No such hook" is also what another account would say, so it has to be said more than once. */
function isAnswered(hook: Hook, situation: Situation): boolean {
  const results = callsFor(hook, situation)
    .filter(({ step }) => step.action === "answerHook" && step.answer === "continue")
    .map(({ result }) => result);
  return results.includes("done") || results.filter((result) => result === "stale").length >= HOOK_DENIALS;
}

function answer(waiting: Hook, situation: Situation): Advice {
  const { snapshot, notes, doubt, nowMs, since } = situation;
  const over = !notes.drain || notes.drain.end !== undefined || nowMs >= notes.drain.deadlineAtMs;
  const { machines, witness } = snapshot;
  // A read that fails or finds nothing may hide the wrong credentials, on which the last answer must not be wasted.
  const isUnseen = machines.length > 0 && machines.every(({ power }) => power === "missing" || power === "unknown");
  const blind = hasCode(doubt, "wrong-credentials") || (over && doubt && isUnseen && !witness);
  if (blind && nowMs < since("hook") + LONGEST_BLIND_MS) return { holds: [hold("hook/unseen", {})] };

  const step = (answer: "wait" | "continue", key: string | number, summary: string, reason: string): Proposal => ({
    action: "answerHook",
    ...waiting,
    answer,
    key: `hook:${key}:${waiting.hook.name}`,
    summary,
    reason,
  });
  if (over) return { steps: [step("continue", "continue", "Let the termination go on", "No drain is under way.")] };
  const calls = callsFor(waiting, situation);
  const dueAtMs = (calls.at(-1)?.startedAtMs ?? 0) + HEARTBEAT_MS;
  if (nowMs < dueAtMs) return { holds: [hold("hook", {}, dueAtMs)] };
  return {
    steps: [step("wait", calls.length, "Keep the termination waiting", "The termination waits for the drain.")],
  };
}
