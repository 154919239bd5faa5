// A damaged row holds whatever it might have forbidden, and nothing else. A pause and a lock see to that themselves.

import type { Restraint } from "../model/consent.ts";
import { hold } from "../model/holds/holds.ts";
import { type Hold, isDead, isQuiet } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { isApproved } from "../plan/evidence/word.ts";
import type { Damage } from "../store/damage.ts";
import { indexOf, type Memories } from "../store/memories.ts";
import { ONLY } from "../store/store.ts";
import type { Assessment, Cause } from "./assess.ts";
import type { Context } from "./context.ts";

type Deps = Pick<Context, "store" | "policy" | "clock">;

const HOUR_MS = 3_600_000;
const MOST_REPORTED = 10;

const rowOf = ({ table, key }: Damage): string => `${table}/${key}`;

/** The subject on which it withholds automatic steps, if any. */
const heldBy = ({ table, key, subject, settled }: Damage): string | undefined =>
  settled ? undefined : table === "cases" || table === "memories" ? key : subject;

/** The hold that it puts on automatic fences, if any. */
function fenceHoldOf(damage: Damage, { policy, clock }: Deps): Hold | undefined {
  const { table, sinceMs = clock.now() } = damage;
  const untilMs = sinceMs + (table === "fences" ? HOUR_MS : table === "mass-silence" ? policy.silentForMs : 0);
  const stands = untilMs > sinceMs && clock.now() < untilMs;
  return stands ? hold("store-damaged/fences", { row: rowOf(damage) }, untilMs) : undefined;
}

const isTurnOf = ({ table, key, settled }: Damage, { workloads }: Snapshot): boolean =>
  table === "turns" && !settled && workloads.some(({ uid }) => uid === key);

export async function damageRestraints(deps: Deps, snapshot: Snapshot): Promise<Restraint[]> {
  const { subject } = snapshot;
  return (await deps.store.damage.list()).flatMap((damage): Restraint | [] => {
    if (heldBy(damage) === subject || isTurnOf(damage, snapshot))
      return { hold: hold("store-damaged", { row: rowOf(damage), subject }), binds: "automatic" };
    const fences = fenceHoldOf(damage, deps);
    return fences ? { hold: fences, binds: "automatic", only: "powerOff" } : [];
  });
}

/** For people: each row that holds something, and then each that was found in the last hour. */
export async function damageHolds(deps: Deps): Promise<Hold[]> {
  const nowMs = deps.clock.now();
  async function holdOf(damage: Damage): Promise<Hold | []> {
    const [row, subject] = [rowOf(damage), heldBy(damage)];
    if (subject) return hold("store-damaged", { row, subject });
    if (damage.table === "pause" && (await deps.store.pause.get(damage.key))?.version === damage.version)
      return hold("store-damaged/pause", { row, target: damage.key === ONLY ? undefined : damage.key });
    const isRecent = nowMs < (damage.sinceMs ?? nowMs) + HOUR_MS;
    return fenceHoldOf(damage, deps) ?? (isRecent ? hold("store-damaged/told", { row }) : []);
  }
  const holds = (await Promise.all((await deps.store.damage.list()).map(holdOf))).flat();
  return holds.sort((a, b) => Number(b.needsPerson) - Number(a.needsPerson)).slice(0, MOST_REPORTED);
}

/** With each reconcile: finds the damaged rows that were this subject's, and ends their hold where that is due. */
export async function settleDamage(
  { store }: Deps,
  assessment: Assessment,
  { memories }: Pick<Cause, "memories">,
  incident?: string,
): Promise<void> {
  const { snapshot, input, decision } = assessment;
  const { subject, volumeUses } = snapshot;
  // With the Node gone and its memory damaged, only a survey finds what is left of it.
  const isForgotten = memories !== undefined && isQuiet(decision.plan) && !snapshot.node && !snapshot.unreachable;
  // The row may have been a no to a discard, on which an order to release says nothing.
  const hasLocalData = snapshot.unreachable || volumeUses.some(({ volume, claim }) => volume?.pinnedTo && claim);
  // Nor does it on a no to a fence, while the machine may run.
  const mayBeFenced = !isDead(decision.plan.verdict) && !isApproved(decision.notes, "fence");
  const isOrdered = input.asked === "release" && !hasLocalData && !mayBeFenced;
  const settled = decision.plan.verdict === "alive" || isOrdered || isForgotten;
  const isIts = (damage: Damage): boolean =>
    heldBy(damage) === subject ||
    (damage.table === "attempts" && damage.key.startsWith(`${incident}/`)) ||
    (!damage.subject && isTurnOf(damage, snapshot));
  for (const damage of await store.damage.list()) {
    if (damage.settled || !isIts(damage) || (!settled && damage.subject)) continue;
    await store.damage.setAside();
    await store.damage.amend(damage, { subject, settled });
  }
}

/** With each sweep. Gives the subjects that are held. */
export async function reviewDamage(context: Context, memories: Memories): Promise<string[]> {
  const { store, clock, policy, log, name: cluster } = context;
  // Nothing else reads it while there is no work to withhold.
  await store.pause.list();
  await store.damage.setAside();
  const held: string[] = [];
  for (const damage of await store.damage.list()) {
    const subject = heldBy(damage);
    if (subject) held.push(subject);
    if (damage.sinceMs === undefined) {
      // An alias is otherwise written only when its machine changes.
      const named = damage.table === "aliases" ? indexOf(memories).get(damage.key) : undefined;
      if (named) await store.aliases.put(damage.key, named);
      await store.damage.amend(damage, { sinceMs: clock.now() });
      log.warn("a damaged row was set aside", { cluster, table: damage.table, row: damage.key, keptAs: damage.id });
    } else if (clock.now() > damage.sinceMs + Math.max(HOUR_MS, policy.keepIncidentsForMs) && !subject) {
      await store.damage.forget(damage);
    }
  }
  return [...new Set(held)];
}
