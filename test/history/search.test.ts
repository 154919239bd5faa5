import fc from "fast-check";
import { expect, test } from "vitest";
import { createApi } from "../../src/controller/api.ts";
import { listDigests, listIncidents, tidyIncidents } from "../../src/controller/incidents.ts";
import { matches } from "../../src/diagnose/search.ts";
import { createApp } from "../../src/http/app.ts";
import { filterOf } from "../../src/http/queries.ts";
import { firstIdAt, incidentId } from "../../src/model/incident-id.ts";
import { newestFirst } from "../../src/store/incidents.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { openStore } from "../../src/store/store.ts";
import { terminal } from "../cli/terminal.ts";
import { anIncident, aPlan, DETACH, recordingLog, storedOf, T0, tried } from "../http/fake-operator.ts";
import { TOKENS } from "../page/scenes.ts";
import { signedIn } from "../page/visitor.ts";

const HOUR_MS = 3_600_000;
const NOW = T0 + 1000 * HOUR_MS;
const PODS = ["db/postgres-0", "db/postgres-1", "shop/postgres-0", "shop/web-7c9d-x2x", "queue/nats-2"];
const STATES = ["recovered", "released", "abandoned"] as const;

const numbered = (n: number, cluster = "prod") =>
  anIncident({
    id: incidentId(T0 + n * HOUR_MS, `${cluster[0]}${n}`),
    cluster,
    subject: `node/worker-${n % 7}`,
    state: STATES[n % 3],
    summary: n === 5 ? "Out of quota." : "Running again.",
    pods: [PODS[n % 5]],
    plan: aPlan({ steps: [], later: [] }),
    openedAtMs: T0 + n * HOUR_MS,
    endedAtMs: T0 + n * HOUR_MS + 1,
    closedAtMs: T0 + n * HOUR_MS + 2,
  });

/** The first `filed` are filed, and the rest have only closed. `reads` counts the rows that have been read since. */
async function kept(count: number, filed = count, clusters = ["prod"]) {
  const inner = memoryRows();
  const counted = { reads: 0 };
  const rows = {
    ...inner,
    get: (table, key) => inner.get(table, key).finally(() => counted.reads++),
    list: (table, range) =>
      inner.list(table, range).then((found) => {
        counted.reads += found.length + 1;
        return found;
      }),
  };
  const all = clusters.flatMap((cluster) => Array.from({ length: count }, (_, n) => numbered(n, cluster)));
  const stores = new Map(clusters.map((cluster) => [cluster, openStore(rows, cluster)]));
  for (const [cluster, store] of stores) {
    for (const [n, incident] of all.filter((each) => each.cluster === cluster).entries()) {
      await store.archive.put(incident.id, storedOf(incident));
      if (n < filed) await tidyIncidents(store, 0);
    }
  }
  const sideOf = (store) => ({
    incidents: (query, limit) => listIncidents(store, query, limit),
    digests: (period) => listDigests(store, period, NOW),
  });
  const api = createApi(new Map([...stores].map(([name, store]) => [name, sideOf(store)])), () => NOW);
  return { api, all: all.sort(newestFirst), rows: inner, store: stores.get("prod"), counted };
}

async function everyPage(api, query) {
  const ids = [];
  let { before } = query;
  do {
    const page = await api.incidents({ ...query, before });
    ids.push(...page.incidents.map(({ id }) => id));
    before = page.next;
  } while (before);
  return ids;
}

test("every mix of filters pages through exactly the incidents that it means, filed or not", async () => {
  const { api, all } = await kept(120, 100, ["prod", "staging"]);
  const optional = (...values) => fc.constantFrom(undefined, ...values);
  const query = fc.record({
    cluster: optional("prod"),
    state: optional(...STATES),
    node: optional("worker-1", "worker", "nobody"),
    workload: optional("postgres", "db/postgres", "web", "db"),
    search: optional("nats", "shop", "quota"),
    sinceMs: optional(T0 + 30 * HOUR_MS),
    before: optional(firstIdAt(T0 + 110 * HOUR_MS)),
    limit: fc.constantFrom(3, 20, 1000),
  });
  const isPodOf = { postgres: /\/postgres-/, "db/postgres": /^db\/postgres-/, web: /\/web-/, db: /\/db-/ };
  await fc.assert(
    fc.asyncProperty(query, async (q) => {
      const meant = all.filter(
        ({ cluster, state, subject, pods: [pod], summary, openedAtMs }) =>
          cluster === (q.cluster ?? cluster) &&
          state === (q.state ?? state) &&
          (!q.node || subject === `node/${q.node}`) &&
          (!q.workload || isPodOf[q.workload].test(pod)) &&
          (pod + summary).includes(q.search ?? "") &&
          openedAtMs >= (q.sinceMs ?? 0) &&
          (!q.before || openedAtMs < T0 + 110 * HOUR_MS),
      );
      expect(await everyPage(api, q)).toEqual(meant.map(({ id }) => id));
    }),
    { seed: 1, numRuns: 150 },
  );
});

test.each([
  ["POSTGRES", true],
  ["db/postgres-0, worker-2", true],
  ["node/worker-2", true],
  ["postgres-0 4711", true],
  ["ann@example.com", true],
  ["ann", true],
  ["RequestLimitExceeded", true],
  ["postgres-1", false],
  ["worker-20", false],
  ["postgres nats", false],
])("a search for %j finds it: %s", (search, found) => {
  const steps = [tried(DETACH, 0, { result: "retry", detail: "It says RequestLimitExceeded." })];
  expect(matches(anIncident({ orderedBy: "ann@example.com (signed in)", steps }), { search })).toBe(found);
});

test("a search or a late page reads no more rows among many incidents than among few", async () => {
  const readsAmong = async (count: number) => {
    const { api, counted } = await kept(count);
    const reads = [];
    for (const query of [
      { search: "quota" },
      { search: "nothing" },
      { search: "postgres" },
      { before: firstIdAt(T0 + 30 * HOUR_MS) },
    ]) {
      counted.reads = 0;
      await api.incidents(query);
      reads.push(counted.reads);
    }
    return reads;
  };
  expect(await readsAmong(600)).toEqual(await readsAmong(100));
});

test("filing that is cut short at any write loses nothing, and forgetting leaves no row behind", async () => {
  for (let writes = 0; ; writes++) {
    const { api, rows, store } = await kept(2, 0);
    let left = writes;
    const failing =
      (call) =>
      async (...args) =>
        left-- > 0 ? call(...args) : Promise.reject(new Error("killed"));
    const dying = openStore({ ...rows, put: failing(rows.put), delete: failing(rows.delete) }, "prod");
    const isDone = await tidyIncidents(dying, 0).then(
      () => true,
      () => false,
    );
    expect([
      (await everyPage(api, { workload: "db/postgres" })).length,
      (await api.report({ sinceMs: 0 })).total,
    ]).toEqual([2, 2]);
    await tidyIncidents(store, NOW);
    for (const table of ["archive", "filed", "cards", "words"]) expect(await rows.list(`prod/${table}`)).toEqual([]);
    if (isDone) return expect(writes).toBeGreaterThan(20);
  }
});

test.each([
  [{ since: " 30D " }, { sinceMs: NOW - 720 * HOUR_MS }],
  [{ since: "2026-01-15" }, { sinceMs: Date.UTC(2026, 0, 15) }],
  [{ since: "2026-01-15 03:12:00 UTC" }, { sinceMs: T0 }],
  [{ since: "2026-01-15T04:12:00+01:00" }, { sinceMs: T0 }],
  [{ before: "2026-01-15 03:12" }, { before: firstIdAt(T0) }],
  [{ before: " 0MK000000-ABC123" }, { before: "0mk000000-abc123" }],
  [
    { node: "Node/Worker-2", state: " Open", workload: "DB/pg" },
    { node: "worker-2", state: "open", workload: "db/pg" },
  ],
  [{ open: true }, { state: "open" }],
])("%j is read as people type it", (typed, query) => expect(filterOf(typed, NOW)).toEqual(query));

test.each([
  [{ since: "yesterday" }, "a date such as"],
  [{ since: "2026-02-30" }, "a date such as"],
  [{ before: "15/01/2026" }, "an incident's id"],
  [{ state: "closed" }, "one of open, recovered"],
  [{ state: "released", open: true }, "not both"],
  [{ search: "%" }, "1 to 8 words"],
])("%j is refused with the reason", (typed, words) => expect(() => filterOf(typed, NOW)).toThrow(words));

test("the command offers the next page with the same filters, and the page a link to it", async () => {
  const { api } = await kept(120);
  const { unmoor, local } = terminal();
  local.api = api;
  const { next } = await api.incidents({ search: "shop postgres", limit: 2 });
  const { out } = await unmoor("incidents", "--search", "shop postgres", "--limit", "2");
  expect(out).toContain(`unmoor incidents --search 'shop postgres' --limit 2 --before ${next}\n`);

  const app = createApp({ api: { ...api, status: async () => [] }, tokens: TOKENS, log: recordingLog().log });
  const { page } = await signedIn({ app }, TOKENS.read);
  const seen = [];
  for (let href = "incidents?state=released&node="; href; ) {
    const markup = await page(`/${href.replaceAll("&amp;", "&")}`);
    seen.push(...[...markup.matchAll(/id="incident-([^"]+)"/g)].map(([, id]) => id));
    href = /rel="next" href="([^"]+)"/.exec(markup)?.[1];
  }
  expect(seen).toEqual(await everyPage(api, { state: "released" }));
  expect(seen).toHaveLength(40);
});
