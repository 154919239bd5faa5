// What people ask about one machine: release it, drain it, or answer its question.

import type { Answer, DrainOrder, ReleaseOrder, Reply } from "../model/api.ts";
import { type GivenAnswer, withAnswer } from "../model/consent.ts";
import { Problem } from "../model/errors.ts";
import type { Approval, Entry } from "../model/history.ts";
import { entriesOf } from "../model/history.ts";
import { hasCode, hold } from "../model/holds/holds.ts";
import { approvable, approveCommand, type IncidentView, mayHaveHappened, openQuestion } from "../model/incident.ts";
import { realNode } from "../model/marks.ts";
import type { Notes } from "../model/notes.ts";
import { isDead, isQuiet, isWork, type Plan, waitsForPerson } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { parseTarget } from "../model/target.ts";
import { nowOn } from "../model/time.ts";
import { confirmationFor } from "../plan/evidence/confirmation.ts";
import { DRAIN_TIMEOUT_MS } from "../plan/rules/drain.ts";
import { LOCK_MS } from "../store/locks.ts";
import { remember } from "../store/memories.ts";
import { type Cause, preview } from "./assess.ts";
import type { Context } from "./context.ts";
import { locate, untied, worstOf } from "./locate.ts";
import { reconcileWhenFree, type Seen } from "./reconcile.ts";
import { isSameQuestion } from "./record.ts";
import { isAbout, podsNamedBy } from "./resolve.ts";
import { holdOfRival } from "./restraints.ts";
import { mayEvict } from "./rights.ts";

/** For a machine that is not dead, the first hold is the answer; any after it are about something else. */
const isRefusal = (plan: Plan): boolean =>
  waitsForPerson({ ...plan, steps: plan.steps.filter(isWork) }) ||
  (plan.steps.length === 0 && plan.holds[0]?.needsPerson === true && !isDead(plan.verdict));

async function obey(
  context: Context,
  order: ReleaseOrder | DrainOrder,
  cause: Cause & { asked: "release" | "drain" },
): Promise<Answer> {
  const located = await locate(context, order.target);
  const subject = await worstOf(context, located);
  if (!subject) return { status: "nothing-to-do", plan: await untied(context, order.target) };
  const { memories, before } = located;
  const target = parseTarget(order.target);
  // The id was only remembered under this name, which another machine may have taken since.
  const consider = async (notes: Notes, snapshot: Snapshot): Promise<Notes> => {
    if (isAbout(target, snapshot)) return cause.consider?.(notes, snapshot) ?? notes;
    const reason = `${subject} no longer belongs to ${target.name} alone: ${snapshot.machines.map(({ id }) => id).join(" and ")} answers to it.`;
    throw new Problem("refused", `${reason} \`unmoor explain ${subject}\` says how things stand.`);
  };
  const rival = await (order.dryRun ? context.leader.rival() : context.leader.outwait());
  const isTaken = rival && (!order.dryRun || rival.freeAtMs === undefined);
  const lacksRight = !isTaken && cause.asked === "drain" && !(await mayEvict(context));
  const obstacle = isTaken ? holdOfRival(rival) : lacksRight && hold("cannot-evict", { subject });
  if (obstacle) {
    const plan = await preview(context, subject, { ...cause, memories, consider });
    const steps = plan.steps.map((step) => ({ ...step, withheld: true }));
    return { status: "refused", plan: { ...plan, steps, holds: [obstacle, ...plan.holds] } };
  }
  if (order.dryRun) {
    const plan = await preview(context, subject, { ...cause, memories, consider });
    return { status: isRefusal(plan) ? "refused" : isQuiet(plan) ? "nothing-to-do" : "planned", plan };
  }
  if (memories && before) await remember(context.store, before, memories);
  const proceed = (plan: Plan, incident: IncidentView | undefined): boolean =>
    !isRefusal(plan) && (!isQuiet(plan) || incident !== undefined || cause.asked === "drain");
  const declined = ({ holds: [first] }: Plan, atMs: number): Entry[] =>
    first ? [{ kind: "refused", atMs, by: order.by, order: cause.asked, hold: first.code, reason: first.reason }] : [];
  const { plan, incident } = await insist(context, subject, { ...cause, memories, consider, proceed, declined });
  if (incident) return { status: "accepted", plan, incident };
  return { status: isRefusal(plan) ? "refused" : "nothing-to-do", plan };
}

async function insist(context: Context, subject: string, cause: Cause): Promise<Seen> {
  const seen = await reconcileWhenFree(context, subject, { ...cause, defer: true }, LOCK_MS + 2000);
  if (!seen) throw new Problem("unavailable", `Another responder is working on ${subject}. Try again in a minute.`);
  return seen;
}

/**
 * An order can wait a minute for its turn, in which the machine can start and its Node be deleted. So a word is bound to
 * the Node as it was on arrival. One that could not be read then is bound to none that there is.
 */
const nodeUidOf = ({ cluster }: Context, name: string): Promise<string | undefined> =>
  cluster.get("node", name).then(
    (node) => realNode(node)?.uid,
    (error: unknown) => (error instanceof Problem ? "unread" : Promise.reject(error)),
  );

export async function release(context: Context, order: ReleaseOrder): Promise<Answer> {
  const { by, fence = false, discard = false, confirmOff } = order;
  if (confirmOff && (fence || parseTarget(order.target).kind !== "node"))
    throw new Problem("usage", "To confirm that a machine is off, name its node as node/NAME, and ask for no fence.");
  const at = nowOn(context.clock);
  const amend = (notes: Notes): Notes => ({ ...notes, order: { by, at } });
  const uid = confirmOff ? await nodeUidOf(context, parseTarget(order.target).name) : undefined;
  let pods: string[] | undefined;
  const consider = async (notes: Notes, snapshot: Snapshot): Promise<Notes> => {
    pods = discard ? podsNamedBy(parseTarget(order.target), snapshot) : undefined;
    const yes = { approved: true, by, at };
    const given: GivenAnswer[] = [
      ...(fence ? [{ ...yes, question: "fence" as const }] : []),
      ...(discard ? (pods ?? [undefined]).map((pod) => ({ ...yes, question: "discard" as const, pod })) : []),
    ];
    const confirmation = confirmOff ? confirmationFor(snapshot, { by, at, uid }) : notes.confirmation;
    return { ...notes, confirmation, answers: given.reduce(withAnswer, notes.answers) };
  };
  // `--fence` or `--discard` is a yes to a question that is open, or that was denied.
  const isAnswered = ({ kind, stranded }: Approval): boolean =>
    kind === "fence" ? fence : discard && stranded.every((pod) => pods?.includes(pod) ?? true);
  const annotate = (incident: IncidentView, atMs: number): Entry[] => [
    { kind: "ordered", atMs, by, fence, discard, confirmOff },
    ...approvable(incident)
      .filter(isAnswered)
      .map((approval) => answered(approval, true, by, atMs)),
  ];
  return obey(context, order, { trigger: `${by} asked for a release`, asked: "release", amend, consider, annotate });
}

export function drain(context: Context, order: DrainOrder): Promise<Answer> {
  const amend = (notes: Notes): Notes => {
    const atMs = context.clock.now();
    return {
      ...notes,
      drain: {
        by: order.by,
        manual: true,
        force: order.force,
        atMs,
        deadlineAtMs: atMs + (order.timeoutMs ?? DRAIN_TIMEOUT_MS),
      },
    };
  };
  return obey(context, order, { trigger: `${order.by} asked for a drain`, asked: "drain", amend });
}

function answered(approval: Approval, approved: boolean, by: string, atMs: number): Entry {
  const { number, machine: _machine, askedAtMs: _askedAtMs, decision: _decision, ...question } = approval;
  return { kind: "answered", atMs, number, approved, by, question };
}

const nothingToAnswer = (id: string, why: string): Problem =>
  new Problem("refused", `Incident ${id} has no question to answer. ${why}`);

/** A no is for the question that is open. A yes is for the asking that it names, which may have been denied. */
function askingFor(incident: IncidentView, { approved, question: number = 1 }: Reply): Approval {
  const { id, approval, summary } = incident;
  const candidates = approvable(incident);
  const meant = approved ? candidates.find((each) => each.number === number) : openQuestion(incident);
  if (meant) return meant;
  const [other] = candidates;
  if (approved && other) {
    const asks = `Incident ${id} now asks its question ${other.number}, not ${number}: ${other.summary}`;
    throw new Problem("refused", `${asks} ${other.consequence} To say yes, run \`${approveCommand(id, other)}\`.`);
  }
  const decision = approval?.decision;
  // A denial can be undone, so it is not the reason why a yes comes to nothing.
  if (!decision || (approved && !decision.approved)) throw nothingToAnswer(id, summary);
  throw nothingToAnswer(id, `${decision.by} has already ${decision.approved ? "approved" : "denied"} it.`);
}

/** A yes can be taken back until it has been acted on. */
function unspentYesOf({ approval, steps, closedAtMs }: IncidentView): Approval | undefined {
  const { approved, atMs = 0 } = approval?.decision ?? {};
  const action = approval?.kind === "fence" ? "powerOff" : "discard";
  const isSpent = steps.some(
    (each) => each.step.action === action && each.startedAtMs >= atMs && mayHaveHappened(each),
  );
  return approved && !isSpent && closedAtMs === undefined ? approval : undefined;
}

/** After an outage of the API server, every node looks silent until its kubelet has got through again. */
const SETTLING_MS = 60_000;

/** Many nodes have only just fallen silent, so whoever says yes has not been told, and this node may be back with them. */
function isUnsettled({ history }: IncidentView, { holds }: Plan, { askedAtMs }: Approval, nowMs: number): boolean {
  const known = entriesOf(history, "seen").findLast(({ atMs }) => atMs <= Math.max(askedAtMs, nowMs - SETTLING_MS));
  return holds.some((hold) => hasCode(hold, "mass-silence", "no-other-lease") && !known?.holds?.includes(hold.code));
}

/** A yes counts only if fresh evidence would put the same question, about the same silence of the same machine. */
async function checkStillAsked(context: Context, incident: IncidentView, approval: Approval): Promise<void> {
  const { id, subject } = incident;
  const fresh = await preview(context, subject, {});
  const questions = approval.decision ? (fresh.denied ?? []) : [fresh.question ?? []].flat();
  const question = questions.find((each) => isSameQuestion(each, approval));
  const isBlind = fresh.verdict === "unknown" || fresh.holds.some((each) => hasCode(each, "api-unreachable"));
  const isPutOff = !fresh.question && fresh.later.some(({ action }) => action === "powerOff");
  if (question ? isUnsettled(incident, fresh, approval, context.clock.now()) : isBlind || isPutOff) {
    const why = `${fresh.holds[0]?.reason ?? ""} Answer again in a minute.`;
    throw new Problem("unavailable", `The question cannot be checked just now, and stays open. ${why}`);
  }
  if (!question || fresh.machine?.id !== approval.machine)
    throw nothingToAnswer(id, `The machine is now ${fresh.verdict}. ${fresh.holds[0]?.reason ?? ""}`.trim());
}

export async function decide(context: Context, incident: IncidentView, reply: Reply): Promise<IncidentView> {
  const { id, subject } = incident;
  const { approved, by } = reply;
  const takenBack = approved ? undefined : unspentYesOf(incident);
  const approval = takenBack ?? askingFor(incident, reply);

  const rival = await context.leader.outwait();
  if (rival) {
    const { reason, next } = holdOfRival(rival);
    throw new Problem("refused", `${reason} ${next}`);
  }

  // A no needs no evidence, and must not be lost for want of it.
  if (approved) await checkStillAsked(context, incident, approval);
  // After a suspend this clock is behind until the API server next answers, and a no would seem older than the silence.
  const now = nowOn(context.clock);
  const at = { ...now, ms: Math.max(now.ms, approval.askedAtMs) };
  const { kind, stranded } = approval;
  const word = { by, at, machine: approval.machine };
  const answer = { ...word, question: kind, approved, pod: kind === "discard" ? stranded[0] : undefined };
  // A fence is for the sake of a release, so a yes to it orders that too. A yes to a discard orders nothing else.
  const orderAfter = ({ order }: Notes): Notes["order"] =>
    kind !== "fence" ? order : approved ? word : takenBack ? undefined : order;
  const answerable = (current: IncidentView): Approval[] =>
    takenBack ? [unspentYesOf(current) ?? []].flat() : approvable(current);
  const isAsItWas = ({ number, decision }: Approval): boolean =>
    number === approval.number && decision?.atMs === approval.decision?.atMs;
  const seen = await insist(context, subject, {
    trigger: incident.trigger,
    amend: (notes) => ({ ...notes, order: orderAfter(notes), answers: withAnswer(notes.answers, answer) }),
    proceed: (_, current) => current?.id === id && answerable(current).some(isAsItWas),
    annotate: (_, atMs) => [answered(approval, approved, by, atMs)],
  });
  if (!seen.incident) throw nothingToAnswer(id, "It was answered, or ended, a moment ago.");
  context.log.info(approved ? "approved" : "denied", { cluster: context.name, incident: id, subject, by });
  return seen.incident;
}
