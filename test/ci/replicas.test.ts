// Two replicas on PostgreSQL, against a real control plane.
import { afterAll, beforeAll, expect } from "vitest";
import { killAt, STEPS } from "../lab/cases/killing.ts";
import { enforcing, incidentOn, nodeEvent, stateChange } from "../lab/cases/support.ts";
import type { Server } from "../lab/unmoor.ts";
import { eventually, sleep, useLab } from "../lab/use-lab.ts";
import { type Postgres, startPostgres } from "./postgres-server.ts";
import { buildInto } from "./worker-support.ts";

let postgres: Postgres;
beforeAll(async () => {
  await buildInto("replicas");
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());
const test = useLab();

const isReady = async (server: Server) => (await server.fetch("/readyz", { token: "none" })).ok;

/** Each replica signs in under a name of its own, so the last writer of the lock is the one that is at work. */
const writerOfLock = async (store: string, node: string): Promise<string> =>
  (await postgres.sql(`SELECT who FROM writers WHERE key = 'node/${node}'::bytea`, store))[0].who;

const RECORD_WRITERS = `CREATE TABLE writers (key bytea PRIMARY KEY, who text);
  CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO writers VALUES (NEW.key, session_user) ON CONFLICT (key) DO UPDATE SET who = session_user; RETURN NULL;
  END $$;
  CREATE TRIGGER noting AFTER INSERT OR UPDATE ON unmoor_rows FOR EACH ROW
    WHEN (NEW.tbl = 'default/locks') EXECUTE FUNCTION note()`;

test.for(STEPS)("the other replica finishes the job after kill -9 at %s", async (step, { lab }) => {
  await killAt(lab, step, async (s, policy) => {
    const store = await postgres.create();
    const users = ["a", "b"].map((name) => `${new URL(store).pathname.slice(1)}${name}`);
    for (const user of users) await postgres.sql(`CREATE ROLE ${user} SUPERUSER LOGIN PASSWORD 'not-the-same'`);
    const replicas = await Promise.all(
      users.map((user) => enforcing(s, policy, { store: store.replace(/\/\/.*@/, `//${user}:not-the-same@`) })),
    );
    await postgres.sql(RECORD_WRITERS, store);
    return {
      kill: async () => replicas.splice(users.indexOf(await writerOfLock(store, s.node.name)), 1)[0].kill(),
      successor: async () => replicas[0],
    };
  });
});

test("a crash of the database under a stream of events loses none that was accepted", async ({ lab }) => {
  const own = await startPostgres({ synchronous_commit: "off" });
  try {
    const s = await lab.scenario();
    const store = await own.create();
    const replicas = await Promise.all([0, 1].map(() => enforcing(s, { sweepEvery: "1h" }, { store })));
    // A hint is deleted once it has been looked into, so each deletion is kept for the count.
    await own.sql(
      `CREATE TABLE followed (key bytea);
       CREATE RULE keeping AS ON DELETE TO unmoor_rows WHERE OLD.tbl = 'default/hints'
         DO ALSO INSERT INTO followed VALUES (OLD.key)`,
      store,
    );
    const statuses = new Map<string, number>();
    let isStreaming = true;
    const streams = replicas.map(async (server, at) => {
      for (let count = 0; isStreaming; count++, await sleep(100)) {
        const labels = { alertname: "KubePodNotReady", namespace: s.id, pod: `p${at}-${count}` };
        const reply = await server.post({ version: "4", status: "firing", alerts: [{ status: "firing", labels }] });
        statuses.set(`pod/${s.id}/${labels.pod}`, reply.status);
        await reply.text();
      }
    });
    const keysWith = (status: number) => [...statuses].flatMap(([key, each]) => (each === status ? key : []));

    await eventually(() => keysWith(202).length >= 30);
    await own.crash();
    await eventually(
      async () => keysWith(503).length >= 10 && !(await Promise.all(replicas.map(isReady))).includes(true),
    );
    const before = keysWith(202).length;
    await own.start();
    await eventually(
      async () => keysWith(202).length >= before + 30 && !(await Promise.all(replicas.map(isReady))).includes(false),
    );
    isStreaming = false;
    await Promise.all(streams);

    expect(new Set(statuses.values())).toEqual(new Set([202, 503]));
    await eventually(async () => {
      const followed = await own.sql("SELECT convert_from(key, 'UTF8') AS key FROM followed", store);
      expect(followed.map(({ key }) => key.split(" ")[0])).toEqual(expect.arrayContaining(keysWith(202)));
    }, 120_000);
    s.node.terminate();
    await Promise.all([replicas[0].post(stateChange(s.node)), replicas[1].post(nodeEvent(s.node))]);
    await incidentOn(replicas[1], s.node, { state: "recovered" });
    expect(s.transcript()).not.toContain("s3cret");
  } finally {
    await own.stop();
  }
});
