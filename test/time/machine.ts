import { createClock } from "../../src/lib/clock.ts";

export const T0 = Date.parse("2030-01-01T12:00:00Z");
export const MINUTE_MS = 60_000;
export const STEP_MS = 10 * MINUTE_MS;

/** A host and an API server whose three clocks can be moved one by one. */
export function machine({ wallOffMs = 0, serverOffMs = 0, worker = false } = {}) {
  const time = { monotonic: 7, wall: T0 + wallOffMs, server: T0 + serverOffMs };
  const pass = (ms: number) => {
    for (const each of ["monotonic", "wall", "server"] as const) time[each] += ms;
  };
  const monotonic = worker ? undefined : () => time.monotonic;
  const clock = createClock({ wall: () => time.wall, monotonic, sleep: async (ms) => pass(ms) });
  function ask({ thereMs = 0, backMs = 0 } = {}) {
    const compareWith = clock.compare();
    pass(thereMs);
    const dateMs = Math.floor(time.server / 1000) * 1000;
    pass(backMs);
    compareWith(dateMs);
  }
  return { clock, time, pass, ask };
}
