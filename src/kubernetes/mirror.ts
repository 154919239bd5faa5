// One kind's objects, listed once and then kept up to date by a watch. Whatever goes wrong, they are listed again.
import { z } from "zod";
import type { Kind } from "../model/cluster.ts";
import { Forbidden } from "../model/errors.ts";
import { pathOf } from "../model/records.ts";
import { type Clock, msFrom } from "../model/time.ts";
import type { Reader, Timing } from "./reader.ts";
import type { Stream } from "./transport.ts";
import { type Change, watch } from "./watch.ts";

export type Mirroring<T> = Readonly<{
  reader: Reader;
  stream: Stream;
  clock: Clock;
  signal: AbortSignal;
  kind: Kind;
  /** What to keep of an object, if anything. */
  pick(object: unknown, timing: Timing): T | undefined;
}>;

/** A watch can die without a word. Each is short, so one that does not end on time gives itself away. */
const WATCH_S = 60;
const OVERDUE_MS = WATCH_S * 1000 + 15_000;
/** One that ends sooner is something else's answer, such as a proxy's. */
const SHORTEST_WATCH_MS = 5000;
/** A server's cache can fall behind, or miss a change. */
const RELIST_MS = 3_600_000;
const FORBIDDEN_PAUSE_MS = 600_000;

const Stamped = z.object({
  metadata: z.object({ name: z.string().default(""), namespace: z.string().optional(), resourceVersion: z.string() }),
});

type Copy<T> = { items: Map<string, T>; version: string; skewMs: number; watchedAtMs: number; stop: AbortController };

/** The result gives what has been kept of each object. */
export function createMirror<T>(mirroring: Mirroring<T>): (mayLag: boolean) => Promise<T[]> {
  const { reader, stream, clock, signal, kind, pick } = mirroring;
  let current: Copy<T> | undefined;
  let forbiddenAtMs = Number.NEGATIVE_INFINITY;

  async function list(): Promise<Copy<T>> {
    let listed = { version: "", skewMs: 0 };
    const entries = await reader.list(kind, {}, (objects, timing, version) => {
      listed = { version, skewMs: timing.skewMs };
      return objects.flatMap((object, index): [string, T][] => {
        const kept = pick(object, timing);
        if (kept === undefined) return [];
        const named = Stamped.safeParse(object).data;
        return [[named ? pathOf(named.metadata) : `#${index}`, kept]];
      });
    });
    return { ...listed, items: new Map(entries), watchedAtMs: clock.now(), stop: new AbortController() };
  }

  function take(copy: Copy<T>, change: Change | undefined): void {
    const metadata = Stamped.safeParse(change?.object).data?.metadata;
    if (!change || !metadata) throw new Error("The watch has lost its place.");
    copy.version = metadata.resourceVersion;
    if (change.type === "BOOKMARK") return;
    const timing = { receivedAtMs: clock.now(), skewMs: copy.skewMs };
    const kept = change.type === "DELETED" ? undefined : pick(change.object, timing);
    if (kept === undefined) copy.items.delete(pathOf(metadata));
    else copy.items.set(pathOf(metadata), kept);
  }

  async function follow(copy: Copy<T>): Promise<void> {
    const listedAtMs = clock.now();
    const watching = {
      kind,
      lastsS: WATCH_S,
      signal: AbortSignal.any([signal, copy.stop.signal]),
      take: take.bind(undefined, copy),
    };
    try {
      do {
        copy.watchedAtMs = clock.now();
        await watch(stream, { ...watching, afterVersion: copy.version });
      } while (msFrom(clock, copy.watchedAtMs) >= SHORTEST_WATCH_MS && msFrom(clock, listedAtMs) < RELIST_MS);
    } catch (error) {
      if (error instanceof Forbidden) forbiddenAtMs = clock.now();
    } finally {
      if (current === copy) current = undefined;
    }
  }

  function replaceWith(copy: Copy<T> | undefined): void {
    current?.stop.abort();
    current?.items.clear();
    current = copy;
  }

  return async (mayLag) => {
    if (mayLag && current && msFrom(clock, current.watchedAtMs) < OVERDUE_MS) return [...current.items.values()];
    replaceWith(undefined);
    const copy = await list();
    if (copy.version && msFrom(clock, forbiddenAtMs) > FORBIDDEN_PAUSE_MS) {
      replaceWith(copy);
      void follow(copy);
    }
    return [...copy.items.values()];
  };
}
