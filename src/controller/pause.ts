// `unmoor pause`: a row for the cluster, or for one node, which every process of the store reads before it acts.

import type { PauseOrder, ResumeOrder } from "../model/api.ts";
import { Forbidden, Problem } from "../model/errors.ts";
import { type Entry, type Pause, pauseIn } from "../model/history.ts";
import type { IncidentView } from "../model/incident.ts";
import { ONLY } from "../store/store.ts";
import type { Context } from "./context.ts";

/** Long enough for every incident to have taken note of how it ended. */
const KEPT_MS = 86_400_000;

const lasts = ({ untilMs = Number.POSITIVE_INFINITY }: Pause, nowMs: number): boolean => nowMs < untilMs;

/** Those in force, with the cluster's first. */
export async function pausesOf({ store, clock }: Context): Promise<Pause[]> {
  return (await store.pause.list())
    .filter(({ value }) => lasts(value, clock.now()))
    .map(({ key, value }) => ({ ...value, atMs: value.atMs || clock.now(), ...(key !== ONLY && { target: key }) }))
    .sort((a, b) => Number("target" in a) - Number("target" in b));
}

/** The cluster's, or else the subject's own. A node's goes on covering the machines that it has passed from. */
export async function pauseOf(context: Context, subject?: string): Promise<Pause | undefined> {
  for (const pause of await pausesOf(context)) {
    if (pause.target === undefined || pause.target === subject) return pause;
    const memory = subject?.startsWith("instance/") ? await context.store.memories.read(pause.target) : undefined;
    if (memory?.former?.some((id) => subject === `instance/${id}`)) return pause;
  }
  return undefined;
}

/** Gives the version to write over. A person whose screen is out of date must not undo what a colleague has done. */
async function checkSeen({ store, clock }: Context, order: ResumeOrder): Promise<string | null | undefined> {
  const { target, seenAtMs } = order;
  if (seenAtMs === undefined) return undefined;
  const entry = await store.pause.get(target ?? ONLY);
  const pause = entry && lasts(entry.value, clock.now()) ? entry.value : undefined;
  // A damaged row has no time of its own.
  const isAsSeen = !pause || (seenAtMs > 0 && (pause.atMs || seenAtMs) === seenAtMs);
  if (isAsSeen) return entry?.version ?? null;
  throw overtaken(`${pause.by} has paused ${target ?? "this cluster"}${pause.reason ? ` (${pause.reason})` : ""}`);
}

const overtaken = (news = "The pause has changed"): Problem =>
  new Problem("refused", `${news} since you looked, so nothing was changed.`);

/** Dates a pause by the API server's clock. False if that does not answer, and it must be called again. */
export type Dating = () => Promise<boolean>;

export async function startPause(context: Context, order: PauseOrder): Promise<Dating> {
  const { store, clock, cluster, policy } = context;
  const { target: key = ONLY, by, reason, forMs } = order;
  const put = (atMs: number, expect?: string | null): Promise<string | undefined> =>
    store.pause.put(key, { by, reason, atMs, untilMs: forMs && atMs + forMs }, expect);
  const expect = await checkSeen(context, order);
  const atMs = clock.now();
  const version = await put(atMs, expect);
  if (!version) throw overtaken();
  // After a suspend this clock is behind until the API server next answers, and the pause would end early.
  return async () => {
    if (!forMs) return true;
    const isAnswered = await cluster.leaderLeases.get(policy.nodeSelector).then(
      () => true,
      (error: unknown) => (error instanceof Problem ? error instanceof Forbidden : Promise.reject(error)),
    );
    if (clock.steadySinceMs() <= atMs) return isAnswered;
    await put(clock.now(), version);
    return true;
  };
}

export async function endPause(context: Context, order: ResumeOrder): Promise<void> {
  const { store, clock } = context;
  const { target: key = ONLY, by } = order;
  const expect = await checkSeen(context, order);
  if (expect === null) return;
  if ((await pausesOf(context)).some(({ target }) => target === order.target))
    await store.resumes.put(key, { by, atMs: clock.now() });
  if (!(await store.pause.delete(key, expect))) throw overtaken();
}

export async function forgetPauses({ store, clock }: Context): Promise<void> {
  const oldMs = clock.now() - KEPT_MS;
  for (const { key, value, version } of await store.pause.list())
    if (!lasts(value, oldMs)) await store.pause.delete(key, version);
  for (const { key, value, version } of await store.resumes.list())
    if (value.atMs < oldMs) await store.resumes.delete(key, version);
}

/** The entries that bring a history up to date with the pause that covers its subject. */
export async function pauseEntries(
  context: Context,
  { subject, history, updatedAtMs }: IncidentView,
): Promise<Entry[]> {
  const [before, pause] = [pauseIn(history), await pauseOf(context, subject)];
  const isSame = (a: Pause, b: Pause): boolean => a.by === b.by && a.target === b.target && a.untilMs === b.untilMs;
  if (before && pause ? isSame(before, pause) : before === pause) return [];
  const nowMs = context.clock.now();
  // It happened since the last reconcile, whatever another process's clock made of that.
  const since = (atMs = nowMs): number => Math.min(nowMs, Math.max(atMs, updatedAtMs));
  const resume = before && (await context.store.resumes.read(before.target ?? ONLY));
  const resumed = before && resume && resume.atMs >= Math.min(before.atMs, updatedAtMs) ? resume : undefined;
  const hasEnded = before && (resumed || !pause || !lasts(before, nowMs));
  const endedAtMs = hasEnded ? since(resumed?.atMs ?? before.untilMs) : 0;
  return [
    ...(hasEnded ? [{ kind: "pause-ended" as const, atMs: endedAtMs, by: resumed?.by }] : []),
    ...(pause
      ? [{ kind: "pause-began" as const, atMs: Math.max(endedAtMs, since(pause.atMs)), by: pause.by, pause }]
      : []),
  ];
}
