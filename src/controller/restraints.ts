// What keeps steps from being taken, beyond what the planner is given.
import type { Restraint } from "../model/consent.ts";
import { HOLDS, hold, notBefore } from "../model/holds/holds.ts";
import type { Taken } from "../model/leader.ts";
import type { Hold } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import type { Input } from "../plan/situation.ts";
import type { Context } from "./context.ts";
import { damageRestraints } from "./damage.ts";
import { pauseOf } from "./pause.ts";

/** The first that binds a step is the one that is shown. */
export async function restraintsOn(context: Context, { snapshot, asked }: Input): Promise<Restraint[]> {
  const { subject } = snapshot;
  const [pause, damage] = await Promise.all([pauseOf(context, subject), damageRestraints(context, snapshot)]);
  const holds: Hold[] = [
    ...(pause ? [hold(pause.target ? "paused/node" : "paused", { subject, ...pause }, pause.untilMs)] : []),
    ...(context.mode === "observe" ? [hold("observing", { subject })] : []),
    ...(asked === "cleanup" ? [hold("cleanup", { subject })] : []),
  ];
  return [...holds.map((each): Restraint => ({ hold: each, binds: "automatic" })), ...damage];
}

export const holdOfRival = ({ url, byCommand, freeAtMs }: Taken): Hold =>
  freeAtMs === undefined ? hold("other-store", { url, byCommand }) : hold("other-store/expired", { url }, freeAtMs);

/** For a power-on, which takes no Lease, and waits while another store may be at work. */
export async function restraintOfRival({ leader }: Context): Promise<Restraint | undefined> {
  const standing = await leader.peek();
  if (standing?.state === "unknown") return { hold: hold("other-store/unknown", standing), binds: "all" };
  const isHeld = standing?.state === "taken" && standing.freeAtMs === undefined;
  return isHeld ? { hold: holdOfRival(standing), binds: "all" } : undefined;
}

/** It takes the Lease, so it is only for a step that nothing else withholds. */
export async function restraintOfLease(
  { leader, clock }: Context,
  { unreachable }: Snapshot,
): Promise<Restraint | undefined> {
  const standing = await leader.claim(unreachable !== undefined);
  if (standing.state === "taken") return { hold: holdOfRival(standing), binds: "all" };
  // While the API server is down, the store's lock alone decides.
  if (standing.state !== "unknown" || unreachable !== undefined) return undefined;
  const untilMs = standing.sinceMs + HOLDS["other-store/unknown"].patienceMs;
  return { hold: notBefore(hold("other-store/unknown", standing), untilMs, clock.now()), binds: "all" };
}
