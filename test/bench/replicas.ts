// Two replicas on PostgreSQL: a flood of events shared between them, and the time from a kill to the next step.
import { type Postgres, startPostgres } from "../ci/postgres-server.ts";
import { stateChange } from "../lab/events.ts";
import { eventually, type Lab } from "../lab/lab.ts";
import { flood, noneLost } from "./flood.ts";
import { type Figure, inLab, repeat, time, warmServer } from "./measure.ts";

const TAKEOVER_MS = 15_000;

async function shareFlood(lab: Lab, postgres: Postgres): Promise<Figure> {
  const [s, store] = [await lab.scenario(), await postgres.create()];
  const replicas = await repeat(2, () => warmServer(s, { store }));
  const flooded = await flood(replicas, s.node);
  const unread = async (): Promise<number> =>
    (await postgres.sql("SELECT FROM unmoor_rows WHERE tbl = 'default/hints'", store)).length;
  const figure = await noneLost("1,000 events a second for 60 s, on two replicas", flooded, unread, 40_000);
  await s.close();
  return figure;
}

/** The replica that is told of the death is killed as its detach arrives. */
async function timeTakeover(lab: Lab, postgres: Postgres, by: "other" | "itself"): Promise<number> {
  const [s, store] = [await lab.scenario(), await postgres.create()];
  const [first] = await repeat(by === "other" ? 2 : 1, () => warmServer(s, { store }));
  let [killedAtMs, carriedOnAtMs] = [0, 0];
  s.ec2.before("DetachVolume", async () => {
    killedAtMs = performance.now();
    await first.kill();
    s.proxy.before(
      ({ method, path }) => method === "PATCH" && path.includes("/nodes/"),
      () => {
        carriedOnAtMs ||= performance.now();
      },
    );
    if (by === "itself") void first.restart();
  });
  s.node.powerOff();
  await first.post(stateChange(s.node, "stopped"));
  await eventually(() => carriedOnAtMs > 0, 90_000);
  await s.close();
  return carriedOnAtMs - killedAtMs;
}

export async function benchReplicas(): Promise<Figure[]> {
  const postgres = await startPostgres();
  return inLab(async (lab) => {
    const figures = [await shareFlood(lab, postgres)];
    for (const by of ["other", "itself"] as const) {
      const times = await repeat(3, () => timeTakeover(lab, postgres, by));
      figures.push({
        work: `From kill -9 to the next step, by ${by === "other" ? "the other replica" : "the same one, restarted"}`,
        measured: times.map(time).join(", "),
        target: `≤ ${TAKEOVER_MS / 1000} s`,
        met: Math.max(...times) <= TAKEOVER_MS,
      });
    }
    return figures;
  }).finally(postgres.stop);
}
