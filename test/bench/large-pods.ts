// Sweeps of 500 and 5,000 nodes whose pods are of real size. The API server cannot hold so many in this machine's
// memory, so a proxy adds the bulk to its replies.
import type { Json } from "../lab/client.ts";
import { eventually, type Lab } from "../lab/lab.ts";
import type { Server } from "../lab/unmoor.ts";
import { addBallast, NO_EVICTIONS } from "./ballast.ts";
import {
  against,
  behind,
  type Figure,
  inLab,
  median,
  peakMbOf,
  repeat,
  time,
  timeDeath,
  warmServer,
} from "./measure.ts";

const RUNS = 3;
const MB = 1024 * 1024;

const env = Array.from({ length: 49 }, (_, index) => ({
  name: `SETTING_${index}`,
  value: `value-of-setting-${index}`,
}));
const owned = Object.fromEntries(
  env.map(({ name }) => [`k:{"name":"${name}"}`, { ".": {}, "f:name": {}, "f:value": {} }]),
);
const SIDECARS = ["proxy", "logs"].map((name) => ({ name, image: `example.com/${name}:1`, env }));
const fieldsV1 = Object.fromEntries(SIDECARS.map(({ name }) => [`k:{"name":"${name}"}`, { "f:env": owned }]));
const BULK = `"managedFields":${JSON.stringify([{ manager: "operator", fieldsV1 }])}},"spec":{"initContainers":${JSON.stringify(SIDECARS)},`;

/** In the way of real ones: with sidecars, and the record of who set which field. */
const toRealSize = (text: string, path: string): string =>
  /\/pods\?/.test(path) ? text.replaceAll('"},"spec":{', `",${BULK}`).replaceAll('"}},"spec":{', `"},${BULK}`) : text;

const sweepsOf = (server: Server): Json[] => server.logs().filter(({ msg }) => msg === "swept");

async function sweeps(lab: Lab) {
  const bytes = { all: 0, pods: 0 };
  const proxy = await lab.proxy({
    rewrite(small, path) {
      const text = toRealSize(small, path);
      bytes.all += text.length;
      if (path.includes("/pods")) bytes.pods += text.length;
      return text;
    },
  });

  // The Leases are then read only by the sweeps.
  const server = await warmServer(behind(lab, proxy), { policy: { sweepEvery: "10s", watchEvery: "1h" } });
  const [firstBytes, podBytes] = [bytes.all, bytes.pods];
  await eventually(() => sweepsOf(server).length > 1, 60_000);
  const [settled, beforeBytes] = [sweepsOf(server).length, bytes.all];
  await eventually(() => sweepsOf(server).length >= settled + RUNS, 120_000);
  const quietBytes = (bytes.all - beforeBytes) / RUNS;
  const quietMs = median(
    sweepsOf(server)
      .slice(settled)
      .map(({ tookMs }) => tookMs),
  );
  const peakMb = peakMbOf(server.pid());
  await server.stop();
  return { firstMs: sweepsOf(server)[0].tookMs, firstBytes, podBytes, quietBytes, quietMs, peakMb };
}

/** The event comes as a sweep begins, or else as one has ended. */
async function deaths(lab: Lab): Promise<{ duringMs: number; betweenMs: number }> {
  const scenarios = await repeat(2 * RUNS, () => lab.scenario());
  const server = await warmServer(lab, { policy: { sweepEvery: "12s" } });
  const times = await repeat(2 * RUNS, async (index) => {
    const count = sweepsOf(server).length;
    await eventually(() => sweepsOf(server).length > count, 60_000);
    const nextAtMs = Date.now() - sweepsOf(server).at(-1).tookMs + 12_000;
    if (index % 2 === 0) await eventually(() => Date.now() >= nextAtMs, 60_000);
    const ms = await timeDeath(scenarios[index], server);
    // Its incident would go on looking, and weigh on the next.
    await eventually(async () => {
      await server.fetch("/v1/cleanup", { json: { target: `node/${scenarios[index].node.name}` } });
      return (await server.get("/v1/status")).clusters[0].incidents.length === 0;
    }, 120_000);
    return ms;
  });
  await server.stop();
  const [duringMs, betweenMs] = [0, 1].map((kind) => median(times.filter((_, index) => index % 2 === kind)));
  return { duringMs, betweenMs };
}

export const benchLargePods = (): Promise<Figure[]> =>
  inLab(async (lab) => {
    await addBallast(lab, 0, 500);
    const medium = await sweeps(lab);
    await addBallast(lab, 500, 5000);
    const large = await sweeps(lab);
    return figuresOf(medium, large, await deaths(lab));
  }, NO_EVICTIONS);

type Sweeps = Awaited<ReturnType<typeof sweeps>>;

function figuresOf(medium: Sweeps, large: Sweeps, death: Awaited<ReturnType<typeof deaths>>): Figure[] {
  const podKb = (large.podBytes / 50_000 / 1024).toFixed(1);
  const share = large.firstBytes / large.quietBytes;
  return [
    against(`The first sweep of 5,000 nodes, with pods of ${podKb} KB`, large.firstMs, "500 nodes", medium.firstMs, 12),
    {
      work: "Peak memory",
      measured: `${Math.round(large.peakMb)} MB`,
      baseline: `500 nodes: ${Math.round(medium.peakMb)} MB`,
      target: "≤ 300 MB",
      met: large.peakMb <= 300,
    },
    {
      work: "Each later sweep, while nothing changes",
      measured: `${(large.quietBytes / MB).toFixed(1)} MB (1/${Math.round(share)}) in ${time(large.quietMs)}`,
      baseline: `the first: ${Math.round(large.firstBytes / MB)} MB`,
      target: "≤ 1/20",
      met: share >= 20,
    },
    against("A death during such a sweep", death.duringMs, "between two", death.betweenMs, 1.5),
  ];
}
