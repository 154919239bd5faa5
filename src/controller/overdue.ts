// A death that no event reports shows first as a renewal that does not come. This follows the Leases, and hints at the
// node within a second. It decides nothing, and what it misses is found once the Lease is late.
import { tokenBucket } from "../lib/bucket.ts";
import { Forbidden, messageOf } from "../model/errors.ts";
import { lateAfterMs, renewsEveryMs } from "../model/heartbeat.ts";
import type { Lease } from "../model/records.ts";
import type { Timer } from "../model/runtime.ts";
import { type Clock, msFrom } from "../model/time.ts";
import type { Ports } from "./ports.ts";

/** A kubelet adds up to 4% to each pause. */
const JITTER = 1.04;
const SLACK_MS = 400;
/** How much of a node's longest pause still counts after each renewal. */
const FADE = 0.9;
/** A slow API server makes every node overdue at once, and must not be given more to do. */
const CHECKS = { burst: 10, perSecond: 1 / 30 };
/** Any cluster has a renewal in this time, so a stream that brings none has been cut off. */
const DEAF_MS = 120_000;
const FORBIDDEN_PAUSE_MS = 600_000;

/** `heardAtMs` is absent until the stamp has been seen to change. */
type Rhythm = Readonly<{ stamp: string; longestMs: number; heardAtMs?: number; cancel?: () => void }>;
type Rhythms = Readonly<{ hear(lease: Lease): void; forget(): void }>;

/** A node that is known to renew slowly gets longer. */
function createRhythms(clock: Clock, timer: Timer, onOverdue: (lease: Lease) => void): Rhythms {
  const rhythms = new Map<string, Rhythm>();
  return {
    hear(lease) {
      const { name, stamp } = lease;
      const last = rhythms.get(name);
      if (!last) rhythms.set(name, { stamp, longestMs: 0 });
      if (!last || last.stamp === stamp) return;
      last.cancel?.();
      const heardAtMs = clock.now();
      const pauseMs = Math.min(heardAtMs - (last.heardAtMs ?? heardAtMs), lateAfterMs(lease));
      const longestMs = Math.max(pauseMs, FADE * last.longestMs + (1 - FADE) * pauseMs);
      const cancel = timer(() => onOverdue(lease), Math.max(JITTER * renewsEveryMs(lease), longestMs) + SLACK_MS);
      rhythms.set(name, { stamp, longestMs, heardAtMs, cancel });
    },
    forget() {
      for (const { cancel } of rhythms.values()) cancel?.();
    },
  };
}

type Deps = Pick<Ports, "name" | "cluster" | "clock" | "timer" | "signal" | "log">;

/** Call the result again and again: it starts to follow, unless it still does. */
export function followRenewals(deps: Deps, hintAt: (node: string) => Promise<void>): () => void {
  const { cluster, clock, timer, signal, log } = deps;
  const { watchLeases } = cluster;
  if (!timer || !watchLeases) return () => {};
  const checks = tokenBucket(clock, CHECKS);
  let stream: AbortController | undefined;
  let liveAtMs = 0;
  let failure: { atMs: number; error: unknown } | undefined;

  /** A stream can fall behind, or die without a word. A read tells that from a silence, and costs no source's quota. */
  async function check({ name, stamp }: Lease, own: AbortController): Promise<void> {
    const lease = checks.take() ? await cluster.get("lease", name) : undefined;
    if (lease?.stamp === stamp) await hintAt(name);
    else if (lease) own.abort();
  }

  const follow = async (own: AbortController): Promise<void> => {
    const rhythms = createRhythms(clock, timer, (lease) => check(lease, own).catch(() => own.abort()));
    const ended = signal ? AbortSignal.any([signal, own.signal]) : own.signal;
    try {
      await watchLeases((lease) => {
        [liveAtMs, failure] = [clock.now(), undefined];
        rhythms.hear(lease);
      }, ended);
    } catch (error) {
      if (ended.aborted) return;
      if (!failure) log.info("the Leases are only polled for now", { cluster: deps.name, error: messageOf(error) });
      failure = { atMs: clock.now(), error };
    } finally {
      rhythms.forget();
      stream = undefined;
    }
  };

  return () => {
    if (msFrom(clock, liveAtMs) > DEAF_MS) stream?.abort();
    if (stream || signal?.aborted) return;
    if (failure?.error instanceof Forbidden && msFrom(clock, failure.atMs) < FORBIDDEN_PAUSE_MS) return;
    [liveAtMs, stream] = [clock.now(), new AbortController()];
    void follow(stream);
  };
}
