// When many machines die together, one list answers many reads. It is as consistent as they are, and is sent after them.
import { z } from "zod";
import { type Answers, batched, memo } from "../lib/batch.ts";
import type { Kind } from "../model/cluster.ts";
import { pathOf } from "../model/records.ts";
import { type Clock, msFrom } from "../model/time.ts";
import { type Found, Named, type Reader } from "./reader.ts";
import { RESOURCES } from "./resources.ts";

export type Get = (kind: Kind, name: string, namespace?: string) => Promise<Found | undefined>;

/** With fewer reads than this under way, none waits for another. */
const CROWD = 24;
const GATHER_MS = 25;
/** An object in a list costs the API server, and us, far less than one in a call of its own. */
const LISTED_PER_READ = 8;
const FEWEST = 4;
/** A proof lasts 5 s, so a list that is slow is given up, and not tried again for a while. */
const PATIENCE_MS = 2000;
const PAUSE_MS = 60_000;

export function crowdedGet(reader: Reader, clock: Clock): Get {
  /** How many objects each kind had at least, when it was last listed here. */
  const sizes = new Map<Kind, number>();
  const failedAtMs = new Map<Kind, number>();
  let underWay = 0;

  async function load(kind: Kind, paths: readonly string[]): Promise<Answers<Found | "unlisted" | undefined>> {
    const limit = paths.length * LISTED_PER_READ;
    const isAiling = msFrom(clock, failedAtMs.get(kind) ?? Number.NEGATIVE_INFINITY) < PAUSE_MS;
    if (isAiling || paths.length < FEWEST || limit < (sizes.get(kind) ?? 0)) return () => "unlisted";
    // Whatever ails the list, each read can still find out for itself.
    const page = await Promise.race([reader.firstPage(kind, limit), clock.sleep(PATIENCE_MS)]).catch(() => undefined);
    if (page) sizes.set(kind, page.items.length + page.more);
    else failedAtMs.set(kind, clock.now());
    const names = page?.more === 0 ? z.array(Named).safeParse(page.items).data : undefined;
    if (!page || !names) return () => "unlisted";
    const { items, timing } = page;
    const listed = new Map(names.map(({ metadata }, at) => [keyOf(kind, metadata), { object: items[at], timing }]));
    return (path) => listed.get(path);
  }

  const batchOf = memo((kind: Kind) =>
    batched({ clock, turn: () => clock.sleep(GATHER_MS), load: (paths) => load(kind, paths) }),
  );

  return async (kind, name, namespace) => {
    try {
      const found = ++underWay > CROWD ? await batchOf(kind)(keyOf(kind, { name, namespace })) : "unlisted";
      return found === "unlisted" ? await reader.get(kind, name, namespace) : found;
    } finally {
      underWay--;
    }
  };
}

function keyOf(kind: Kind, { name, namespace }: { name: string; namespace?: string }): string {
  const { namespaced, home } = RESOURCES[kind];
  return namespaced && !home ? pathOf({ name, namespace }) : name;
}
