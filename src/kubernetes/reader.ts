import { z } from "zod";
import { jsonOf } from "../lib/text.ts";
import type { Filter } from "../model/cluster.ts";
import { Outage } from "../model/errors.ts";
import type { Clock } from "../model/time.ts";
import { isBusy } from "./failover.ts";
import { canMatch } from "./names.ts";
import { type Call, cannot, problemOf, saysNoSuchKind, saysNotFound } from "./replies.ts";
import { type AnyKind, collectionPath, objectPath, RESOURCES, selectors } from "./resources.ts";
import { type ApiReply, type ApiRequest, NoReply, type Transport } from "./transport.ts";

/** When a reply came, and what to add to the server's times to put them on our clock. */
export type Timing = Readonly<{ receivedAtMs: number; skewMs: number }>;

export type Found = Readonly<{ object: unknown; timing: Timing }>;

export type Reader = Readonly<{
  get(kind: AnyKind, name: string, namespace?: string): Promise<Found | undefined>;
  /** Of all namespaces. There are at least so many `more`. */
  firstPage(kind: AnyKind, limit: number): Promise<{ items: unknown[]; timing: Timing; more: number }>;
  /** Gathers what `pick` takes from each page. */
  list<T>(
    kind: AnyKind,
    filter: Filter & { name?: string },
    pick: (items: unknown[], timing: Timing, resourceVersion: string) => T[],
  ): Promise<T[]>;
}>;

type TimedReply = ApiReply & { timing: Timing };

const PAGE_SIZE = 500;
/** A page of large objects is cut down to about this, since it takes many times as much memory until it is collected. */
const PAGE_CHARS = 1_500_000;
const MAX_RESTARTS = 2;
const RETRY_PAUSES_MS = [100, 400, 1_000];
const RETRY_FOR_MS = 3_000;

export const Named = z.object({ metadata: z.object({ name: z.string(), namespace: z.string().optional() }) });
const Page = z.object({
  metadata: z.object({
    continue: z.string().optional(),
    resourceVersion: z.string().catch(""),
    remainingItemCount: z.number().positive().catch(1),
  }),
  items: z.array(z.unknown()).nullable(),
});
/** Built-in kinds put the list's metadata first, so the next page can be asked for before this one is parsed. */
const EARLY_TOKEN = /^\{[^{]*"metadata":\{[^{}]*"continue":"([\w-]+)"/;

/**
 * The Date header is in whole seconds, and was written at some point during the call. A slow reply is not skew,
 * so only a difference that neither can explain is corrected, and towards later: too fresh is the safe mistake.
 */
function timingOf(reply: ApiReply, sentAtMs: number, receivedAtMs: number): Timing {
  const dateMs = Date.parse(reply.headers.date ?? "");
  const skewed = dateMs < sentAtMs - 2_000 || dateMs > receivedAtMs + 1_000;
  return { receivedAtMs, skewMs: skewed ? receivedAtMs - dateMs : 0 };
}

export function createReader(transport: Transport, clock: Clock): Reader {
  async function tryOnce(request: ApiRequest): Promise<TimedReply | NoReply> {
    const sentAtMs = clock.now();
    try {
      const reply = await transport(request);
      // If the clock has been set back meanwhile, the caller may hold a time from before, by which all would look old.
      return { ...reply, timing: timingOf(reply, sentAtMs, Math.max(sentAtMs, clock.now())) };
    } catch (error) {
      if (error instanceof NoReply) return error;
      throw error;
    }
  }

  async function read(call: Call, path: string): Promise<TimedReply> {
    const request: ApiRequest = { method: "GET", path, large: call.verb === "list" };
    const giveUpAtMs = clock.now() + RETRY_FOR_MS;
    let reply = await tryOnce(request);
    for (const [retries, pauseMs] of RETRY_PAUSES_MS.entries()) {
      // One more try cures a kept connection that had died, or credentials that had expired.
      if (reply instanceof NoReply ? retries > 0 : !isBusy(reply)) break;
      const askedMs = reply instanceof NoReply ? 0 : Number(reply.headers["retry-after"]) * 1000 || 0;
      const waitMs = Math.max(pauseMs, askedMs);
      if (clock.now() + waitMs > giveUpAtMs) break;
      await clock.sleep(waitMs);
      reply = await tryOnce(request);
    }
    if (reply instanceof NoReply) throw new Outage(cannot(call, reply.message));
    return reply;
  }

  /** Starts a read and lets it reach the network, before parsing takes the thread. */
  async function readAhead(call: Call, path: string): Promise<{ reply: Promise<TimedReply> }> {
    const reply = read(call, path);
    reply.catch(() => {});
    await new Promise((resolve) => setTimeout(resolve));
    return { reply };
  }

  return {
    async get(kind, name, namespace) {
      if (!canMatch({ name, namespace: RESOURCES[kind].namespaced ? namespace : undefined })) return undefined;
      const call = { verb: "get", resource: RESOURCES[kind].plural, name };
      const reply = await read(call, objectPath(kind, name, namespace));
      if (saysNotFound(reply, name)) return undefined;
      const object = reply.status === 200 ? jsonOf(reply.text) : undefined;
      if (Named.safeParse(object).data?.metadata.name === name) return { object, timing: reply.timing };
      throw problemOf(call, reply);
    },

    async firstPage(kind, limit) {
      const call = { verb: "list", resource: RESOURCES[kind].plural };
      const reply = await read(call, `${collectionPath(kind)}?limit=${limit}`);
      const page = reply.status === 200 ? Page.safeParse(jsonOf(reply.text)).data : undefined;
      if (!page) throw problemOf(call, reply);
      const { items, metadata } = page;
      return { items: items ?? [], timing: reply.timing, more: metadata.continue ? metadata.remainingItemCount : 0 };
    },

    async list(kind, filter, pick) {
      const call = { verb: "list", resource: RESOURCES[kind].plural };
      const selected = selectors(kind, filter);
      if (!selected) return [];
      let limit = PAGE_SIZE;
      const firstPath = (): string =>
        `${collectionPath(kind, filter.namespace)}?${new URLSearchParams({ limit: String(limit), ...selected })}`;
      const pathAfter = (token: string): string => `${firstPath()}&continue=${encodeURIComponent(token)}`;

      let reply = await read(call, firstPath());
      if (RESOURCES[kind].custom && saysNoSuchKind(reply)) return [];
      let pages: ReturnType<typeof pick>[] = [];
      for (let restarts = 0, previous = ""; ; ) {
        // The snapshot has been compacted. The token that the server offers would join two different ones.
        if (reply.status === 410 && restarts++ < MAX_RESTARTS) {
          [pages, previous, reply] = [[], "", await read(call, firstPath())];
          continue;
        }
        if (reply.status !== 200) throw problemOf(call, reply);
        limit = Math.min(PAGE_SIZE, Math.ceil((limit * PAGE_CHARS) / (reply.text.length + 1)));
        const early = EARLY_TOKEN.exec(reply.text.slice(0, 2_000))?.[1];
        const ahead = early === undefined ? undefined : await readAhead(call, pathAfter(early));
        const page = Page.safeParse(jsonOf(reply.text)).data;
        const token = page?.metadata.continue;
        // A cache that ignores the query would serve the first page for ever.
        if (!page || (token && token === previous)) throw problemOf(call, reply);
        pages.push(pick(page.items ?? [], reply.timing, page.metadata.resourceVersion));
        if (!token) return pages.flat();
        previous = token;
        reply = await (ahead && early === token ? ahead.reply : read(call, pathAfter(token)));
      }
    },
  };
}
