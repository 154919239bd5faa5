// Replicas share the clouds' quotas, so the periodic sweep is left to the one that made the last, for as long as it does.
import { msFrom } from "../model/time.ts";
import { ONLY } from "../store/store.ts";
import type { Context } from "./context.ts";

export type SweepTurn = Readonly<{
  /** False if the sweep is another replica's. With `isNeeded`, it is this one's in any case. */
  take(isNeeded: boolean): Promise<boolean>;
  /** Call it after each sweep of this process. */
  swept(): Promise<void>;
}>;

export function createSweepTurn({ store, clock, policy, randomId }: Context): SweepTurn {
  const self = randomId();
  /** Absent before the first, which is always made: this process may have another config than the rest. */
  let wasGood: boolean | undefined;

  async function isLastGood(): Promise<boolean> {
    const health = await store.health.read(ONLY);
    return health?.goodSweepAtMs === health?.sweep?.atMs;
  }

  return {
    async take(isNeeded) {
      // The other replica may be the only one that cannot reach the cluster or a source.
      const isOurs = isNeeded || wasGood === undefined || (wasGood && !(await isLastGood()));
      return store.sweeps.update(ONLY, (last) => {
        const isTaken = last && last.by !== self && msFrom(clock, last.atMs) < policy.sweepEveryMs;
        return isTaken && !isOurs ? undefined : { by: self, atMs: clock.now() };
      });
    },
    async swept() {
      wasGood = await isLastGood();
    },
  };
}
