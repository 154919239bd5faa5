// One reconcile of one subject: observe, plan, apply, and again, until there is nothing to do but wait.

import { apply } from "../apply/apply.ts";
import type { ApplyDeps } from "../apply/deps.ts";
import type { Attempt, IncidentView } from "../model/incident.ts";
import { isDead, type Plan } from "../model/plan.ts";
import { earlierOf, hasPassed, type Instant, nowOn, plus } from "../model/time.ts";
import { isUnanswered } from "../observe/snapshot.ts";
import { type Lock, takeLock } from "../store/locks.ts";
import { rememberExclusion } from "../store/memories.ts";
import type { Case } from "../store/store.ts";
import { assess, type Cause, restrained } from "./assess.ts";
import type { Context } from "./context.ts";
import { settleDamage } from "./damage.ts";
import { storeDecision } from "./decision.ts";
import { dueInMs, unlessOwnNode } from "./own-node.ts";
import { appended } from "./record.ts";
import { liftUrgently, standIn } from "./stand-in.ts";
import { openSubject, type SubjectState } from "./subject-state.ts";

/** The first plan, and the incident as the reconcile left it. */
export type Seen = Readonly<{ plan: Plan; incident?: IncidentView; proceeded: boolean }>;

const RECONCILE_MS = 30_000;
/** A call that was left open is taken to have ended 15 s after its stored start, and may take 10 s to time out. */
const CALL_LEAVES_WITHIN_MS = 5000;
const SOURCE_CALLS = ["detach", "powerOff", "powerOn"];

export async function reconcile(
  context: Context,
  subject: string,
  cause: Cause,
): Promise<Seen | "busy" | "not-due" | "unread"> {
  const startedAt = nowOn(context.clock);
  const locks = new Map<string, Lock>();
  const holder = context.randomId();
  const deadline = (): Instant => [...locks.values()].map((held) => held.deadline()).reduce(earlierOf);
  const lock = async (key: string): Promise<boolean> => {
    const taken = locks.get(key) ?? (await takeLock(context.store, key, holder, context.clock, context.timer));
    if (taken) locks.set(key, taken);
    return taken !== undefined;
  };
  if (!(await lock(subject))) {
    await standIn(context, subject);
    return "busy";
  }

  let dueAtMs: number | undefined;
  try {
    const state = await openSubject(context, subject);
    const isHalfDone = locks.get(subject)?.wasAbandoned && state.current().dueAtMs !== undefined;
    if (!isHalfDone && canWait(context, cause, state.current())) {
      dueAtMs = context.scheduler.merges ? state.current().dueAtMs : undefined;
      return "not-due";
    }
    context.backlog.join(subject);
    const seen = await rounds(context, subject, cause, state, { startedAt, lock, deadline });
    if (seen !== "unread") dueAtMs = state.current().dueAtMs;
    else if (state.current().dueAtMs === undefined) context.backlog.leave(subject);
    return seen;
  } finally {
    await Promise.all([...locks.values()].map((held) => held.release()));
    if (dueAtMs !== undefined) await context.scheduler.schedule({ kind: "look", target: subject }, dueAtMs);
  }
}

function canWait(context: Context, { onlyIfDue, plain }: Cause, stored: Case): boolean {
  const { incident } = stored;
  const leftMs = dueInMs(context, stored);
  // One death is reported many times over.
  const repeats =
    plain && incident !== undefined && isDead(incident.plan.verdict) && leftMs <= context.backlog.pauseMs();
  return leftMs > 0 && Boolean(onlyIfDue || repeats);
}

type Locks = Readonly<{ startedAt: Instant; lock: (key: string) => Promise<boolean>; deadline(): Instant }>;

/** Whoever takes over reckons from the stored start how long a call may still land, so it must leave soon after that. */
function deadlineOf(held: Locks, attempts: readonly Attempt[], now: Instant): Instant {
  return attempts
    .filter(({ step, finishedAtMs }) => finishedAtMs === undefined && SOURCE_CALLS.includes(step.action))
    .map(({ startedAtMs }) => plus(now, startedAtMs + CALL_LEAVES_WITHIN_MS - now.ms))
    .reduce(earlierOf, held.deadline());
}

async function rounds(
  context: Context,
  subject: string,
  cause: Cause,
  state: SubjectState,
  held: Locks,
): Promise<Seen | "unread"> {
  const { clock } = context;
  let first: Plan | undefined;
  for (;;) {
    // What a cause brings is for the first round only; it is in the notes from then on.
    const now = first ? { trigger: cause.trigger, memories: cause.memories, asked: tidying(cause) } : cause;
    const assessment = await assess(context, subject, now, state);
    const { snapshot } = assessment;
    const { plan } = assessment.decision;
    const { known } = assessment.input.notes;
    if (known && !snapshot.unreachable && known.excluded !== (snapshot.memory?.excluded ?? false))
      await rememberExclusion(context.store, subject, known);
    if (now.hinted && isUnanswered(snapshot)) return "unread";
    const stored = state.current().incident;
    if (now.proceed && !now.proceed(plan, stored && state.view(stored))) {
      const entries = now.declined?.(plan, clock.now()) ?? [];
      if (stored && entries.length > 0) await state.save({ ...state.current(), incident: appended(stored, entries) });
      return { plan, proceeded: false };
    }
    first ??= plan;
    await settleDamage(context, assessment, now, state.current().incident?.id);

    const decision = unlessOwnNode(context, assessment.input, await restrained(context, assessment), stored);
    const incident = await storeDecision(context, state, now, assessment, decision);
    const stopping = context.signal?.aborted || clock.now() - held.startedAt.ms > RECONCILE_MS;
    const seen = { plan: first, incident, proceeded: true };
    if (decision.permitted.length === 0 || now.defer || stopping) return seen;
    // A machine can be the subject under two names, such as its node's and its own.
    if (!(await held.lock(snapshot.machines.length === 1 ? `instance/${snapshot.machines[0]?.id}` : subject))) {
      await liftUrgently(context, state, assessment);
      return seen;
    }
    const tried = state.attempts().length;
    if (hasPassed(held.deadline(), nowOn(clock))) return seen;
    const deps: ApplyDeps = {
      ...context,
      snapshot,
      notes: decision.notes,
      // It is read as each write is about to leave, since each renewal of the locks moves it.
      get deadline() {
        return deadlineOf(held, state.attempts().slice(tried), nowOn(clock));
      },
    };
    await apply(decision.permitted, deps, state.journal);
    if (context.backlog.isLarge() && isHandedOver(decision.plan, state.attempts().slice(tried))) return seen;
  }
}

/** The rest is Kubernetes' work. With many machines at once, reading back can wait for the next reconcile. */
const isHandedOver = ({ later }: Plan, taken: readonly Attempt[]): boolean =>
  later.length === 0 &&
  taken.every(
    ({ step: { action }, result }) => result === "done" && ["keepOff", "forgetMounts", "delete"].includes(action),
  );

const tidying = ({ asked }: Cause): Cause["asked"] => (asked === "cleanup" ? asked : undefined);

/** For a person, who would rather wait for the reconcile under way than be turned away. */
export async function reconcileWhenFree(
  context: Context,
  subject: string,
  cause: Cause,
  patienceMs: number,
): Promise<Seen | undefined> {
  const untilMs = context.clock.now() + patienceMs;
  for (let waitMs = 50; ; waitMs = Math.min(2 * waitMs, 1000)) {
    const seen = await reconcile(context, subject, cause);
    if (typeof seen === "object") return seen;
    if (context.clock.now() >= untilMs || context.signal?.aborted) return undefined;
    await context.clock.sleep(waitMs);
  }
}
