// One look at one subject: observe, plan, apply, and again, until there is nothing to do but wait.
import { apply } from "../apply/apply.ts";
import type { Attempt, IncidentView } from "../model/incident.ts";
import { isDead, type Plan } from "../model/plan.ts";
import { type Lock, takeLock } from "../store/locks.ts";
import type { Case } from "../store/store.ts";
import { assess, type Occasion } from "./assess.ts";
import { type Casefile, openCasefile } from "./casefile.ts";
import type { Context } from "./context.ts";
import { storeDecision } from "./decision.ts";
import { liftUrgently, standIn } from "./stand-in.ts";

/** The first plan, and the incident as the look left it. */
export type Seen = Readonly<{ plan: Plan; incident?: IncidentView; proceeded: boolean }>;

const LOOK_MS = 30_000;
/** No write starts later than this into a lock of 60 s. */
const LAST_WRITE_MS = 40_000;

export async function look(context: Context, subject: string, occasion: Occasion): Promise<Seen | "busy" | "not-due"> {
  const startedAtMs = context.clock.now();
  const locks = new Map<string, Lock>();
  const lock = async (key: string): Promise<boolean> => {
    const taken = locks.get(key) ?? (await takeLock(context.store, key, context.randomId(), context.clock));
    if (taken) locks.set(key, taken);
    return taken !== undefined;
  };
  if (!(await lock(subject))) {
    await standIn(context, subject);
    return "busy";
  }

  let dueAtMs: number | undefined;
  try {
    const file = await openCasefile(context, subject);
    if (canWait(context, occasion, file.current())) {
      dueAtMs = context.scheduler.merges ? file.current().nextLookAtMs : undefined;
      return "not-due";
    }
    context.crowd.join(subject);
    const seen = await rounds(context, subject, occasion, file, { startedAtMs, lock });
    dueAtMs = file.current().nextLookAtMs;
    return seen;
  } finally {
    await Promise.all([...locks.values()].map((held) => held.release()));
    if (dueAtMs !== undefined) await context.scheduler.schedule({ kind: "look", target: subject }, dueAtMs);
  }
}

function canWait({ clock, crowd }: Context, { onlyIfDue, plain }: Occasion, { nextLookAtMs, incident }: Case): boolean {
  const dueInMs = (nextLookAtMs ?? Number.POSITIVE_INFINITY) - clock.now();
  // One death is reported many times over.
  const repeats = plain && incident !== undefined && isDead(incident.plan.verdict) && dueInMs <= crowd.pauseMs();
  return dueInMs > 0 && Boolean(onlyIfDue || repeats);
}

type Tenure = Readonly<{ startedAtMs: number; lock: (key: string) => Promise<boolean> }>;

async function rounds(
  context: Context,
  subject: string,
  occasion: Occasion,
  file: Casefile,
  tenure: Tenure,
): Promise<Seen> {
  const { clock } = context;
  let first: Plan | undefined;
  for (;;) {
    // What an occasion brings is for the first round only; it is in the notes from then on.
    const now = first ? { trigger: occasion.trigger, memories: occasion.memories, asked: tidying(occasion) } : occasion;
    const { snapshot, decision } = await assess(context, subject, now, file);
    if (now.proceed && !now.proceed(decision.plan, file.current().incident))
      return { plan: decision.plan, proceeded: false };
    first ??= decision.plan;

    const { steps, incident } = await storeDecision(context, file, now, snapshot, decision);
    const stopping = context.signal?.aborted || clock.now() - tenure.startedAtMs > LOOK_MS;
    const seen = { plan: first, incident, proceeded: true };
    if (steps.length === 0 || now.defer || stopping) return seen;
    // A machine can be the subject under two names, such as its node's and its own.
    if (!(await tenure.lock(snapshot.machines.length === 1 ? `instance/${snapshot.machines[0]?.id}` : subject))) {
      await liftUrgently(context, file, { snapshot, decision });
      return seen;
    }
    const tried = file.attempts().length;
    await apply(steps, { ...context, snapshot, deadlineAtMs: tenure.startedAtMs + LAST_WRITE_MS }, file.journal);
    if (context.crowd.isLarge() && isHandedOver(decision.plan, file.attempts().slice(tried))) return seen;
  }
}

/** The rest is Kubernetes' work. With many machines at once, reading back can wait for the next look. */
const isHandedOver = ({ later }: Plan, taken: readonly Attempt[]): boolean =>
  later.length === 0 &&
  taken.every(({ step: { action }, result }) => result === "done" && (action === "taint" || action === "delete"));

const tidying = ({ asked }: Occasion): Occasion["asked"] => (asked === "cleanup" ? asked : undefined);

/** For a person, who would rather wait for the look under way than be turned away. */
export async function lookWhenFree(
  context: Context,
  subject: string,
  occasion: Occasion,
  patienceMs: number,
): Promise<Seen | undefined> {
  const untilMs = context.clock.now() + patienceMs;
  for (let waitMs = 50; ; waitMs = Math.min(2 * waitMs, 1000)) {
    const seen = await look(context, subject, occasion);
    if (typeof seen === "object") return seen;
    if (context.clock.now() >= untilMs || context.signal?.aborted) return undefined;
    await context.clock.sleep(waitMs);
  }
}
