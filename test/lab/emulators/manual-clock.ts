import type { Clock } from "../world.ts";

/** A clock that moves only when told to, for tests of slow transitions that should not really wait. */
export function manualClock(): Clock & { advance(byMs: number): void } {
  const timers: { atMs: number; run(): void }[] = [];
  let nowMs = Date.UTC(2026, 0, 1);
  return {
    now: () => nowMs,
    setTimeout(run, delayMs) {
      timers.push({ atMs: nowMs + delayMs, run });
      timers.sort((a, b) => a.atMs - b.atMs);
    },
    advance(byMs) {
      const endMs = nowMs + byMs;
      for (let next = timers[0]; next && next.atMs <= endMs; next = timers[0]) {
        timers.shift();
        nowMs = next.atMs;
        next.run();
      }
      nowMs = endMs;
    },
  };
}
