// A timer starts when a rule first asks for it, and is forgotten as soon as a plan is made without asking.
import { type FactsOf, HOLDS, type HoldName, hold, notBefore } from "../model/holds/holds.ts";
import type { Notes } from "../model/notes.ts";
import type { Hold } from "../model/plan.ts";

/** Each names the condition that it times. */
type Timer =
  | "contradicted"
  | "detaching"
  | "doubt"
  | "driver"
  | "fence-mark"
  | "following"
  | "freed"
  | "hook"
  | "lost"
  | "missing"
  | "rival"
  | "unreachable"
  | "vacated";

export type Timers = Readonly<{
  /** When this condition was first seen, of that one thing. */
  since(timer: Timer, of?: string): number;
  /** The hold, left to time until it has lasted as long as its table says. */
  patiently<N extends HoldName>(name: N, facts: FactsOf<N>): Hold;
}>;

export function startTimers(
  before: Notes["since"],
  nowMs: number,
  steadySinceMs: number,
): Timers & { running: Notes["since"] } {
  const running: Notes["since"] = {};
  function since(timer: string, of?: string): number {
    const key = of ? `${timer}:${of}` : timer;
    running[key] ??= Math.min(nowMs, Math.max(before[key] ?? nowMs, steadySinceMs));
    return running[key];
  }
  return {
    running,
    since,
    patiently(name, facts) {
      const held = hold(name, facts);
      return notBefore(held, since(name, held.about?.join()) + HOLDS[name].patienceMs, nowMs);
    },
  };
}
