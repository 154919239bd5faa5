// Waits are measured on a steady clock, which no step of the wall clock moves. That clock stands still in a suspend,
// so whatever expires does so as soon as either of the two says so.
import { z } from "zod";

export interface Clock {
  /** Monotonic. It is set by the API server's clock, so that processes which share a store agree on it. */
  now(): number;
  /** The host's own time of day, which may step either way. */
  wall(): number;
  /** When `now` last had to jump ahead, as after a suspend. No wait counts from before that. */
  steadySinceMs(): number;
  sleep(ms: number): Promise<void>;
}

/** One moment, on both clocks. */
export const Instant = z.object({ ms: z.number(), wallMs: z.number() });
export type Instant = z.infer<typeof Instant>;

export const nowOn = (clock: Clock): Instant => ({ ms: clock.now(), wallMs: clock.wall() });

/** For what ages. A time that lies ahead, since the clock has been set, must not stay young for ever. */
export const msFrom = (clock: Pick<Clock, "now">, atMs: number): number => Math.abs(clock.now() - atMs);

export const plus = ({ ms, wallMs }: Instant, laterMs: number): Instant => ({
  ms: ms + laterMs,
  wallMs: wallMs + laterMs,
});

export const earlierOf = (a: Instant, b: Instant): Instant => ({
  ms: Math.min(a.ms, b.ms),
  wallMs: Math.min(a.wallMs, b.wallMs),
});

export const hasPassed = (deadline: Instant, now: Instant): boolean =>
  now.ms > deadline.ms || now.wallMs > deadline.wallMs;
