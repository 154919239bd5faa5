// The built Worker in real workerd, against the lab.
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeAll, expect } from "vitest";
import { stringify } from "yaml";
import type { Lab } from "../lab/lab.ts";
import type { Scenario } from "../lab/scenario.ts";
import { TOKENS } from "../lab/unmoor.ts";
import { consistently, eventually, sleep, useLab } from "../lab/use-lab.ts";
import { buildInto, startWorker, TOKEN_BINDINGS, workerIn } from "./worker-support.ts";

const test = useLab();
let script: string;

beforeAll(async () => {
  script = workerIn(await buildInto("worker"));
});

const NO_TIMERS = { watchEvery: "1h", sweepEvery: "1d" };
const CLOUDS = ["hetzner", "aws"];
const alertOn = (node: string) => ({ alerts: [{ status: "firing", labels: { alertname: "Test", node } }] });

const clusterOf = ({ id, proxy }: Scenario) => ({
  name: id,
  servers: [proxy.url.replace("127.0.0.1", "localhost")],
  token: `\${KUBE_TOKEN}`,
});

async function deploy(lab: Lab, scenario: Scenario, config: object = {}, metered = false) {
  const { tls, unmoor } = lab.controlPlane;
  const UNMOOR_CONFIG = stringify({ mode: "enforce", clusters: [clusterOf(scenario)], ...config });
  const worker = await startWorker({
    script,
    metered,
    ca: tls.ca,
    persist: join(scenario.dir, "objects"),
    bindings: { ...scenario.env, ...TOKEN_BINDINGS, KUBE_TOKEN: unmoor.token, UNMOOR_CONFIG },
  });
  return {
    ...worker,
    swept: (times = 1) => eventually(() => worker.logged("swept").length >= times),
    cli: (...args: string[]) =>
      scenario.unmoor(args, { env: { UNMOOR_URL: worker.url, UNMOOR_TOKEN: TOKENS.operator } }),
  };
}
type Deployed = Awaited<ReturnType<typeof deploy>>;

/** Gives each test `start`. Its Workers stop before the scenario's servers, which would wait for their connections. */
const it = test.extend<{ start(scenario: Scenario, config?: object, metered?: boolean): Promise<Deployed> }>({
  async start({ lab, onTestFailed }, use) {
    const workers: Deployed[] = [];
    onTestFailed(() => console.error(workers.map((worker) => worker.output().slice(-20_000)).join("\n")));
    await use(async (...args) => {
      const worker = await deploy(lab, ...args);
      workers.push(worker);
      return worker;
    });
    await Promise.all(workers.map((worker) => worker.stop()));
  },
}).concurrent;

it.for(CLOUDS)("a webhook moves a pod on %s", async (cloud, { lab, start }) => {
  const scenario = await lab.scenario({ cloud });
  const { node, spare, app } = scenario;
  const worker = await start(scenario, { policy: NO_TIMERS });
  await worker.cron();
  await worker.swept();
  node.powerOff();
  await consistently(() => lab.writes(scenario).length === 0, 2_000);

  expect((await worker.call("/v1/events", alertOn(node.name), TOKENS.events)).status).toBe(202);
  await app.runningOn(spare);
  await eventually(async () =>
    expect(JSON.stringify((await worker.cli("incidents", "--json")).json)).toMatch(
      /Alertmanager: Test.*recovered|recovered.*Alertmanager: Test/,
    ),
  );
  for (const secret of [lab.controlPlane.unmoor.token, scenario.env.HCLOUD_TOKEN, ...Object.values(TOKENS)])
    expect(worker.output()).not.toContain(secret);
});

it.for(CLOUDS)("the alarm alone moves a pod on %s", async (cloud, { lab, start }) => {
  const scenario = await lab.scenario({ cloud });
  const worker = await start(scenario, { policy: { sweepEvery: "1d" } });
  await worker.cron();
  await worker.swept();
  scenario.node.powerOff();
  await scenario.app.runningOn(scenario.spare);
  expect(JSON.stringify(await worker.get("/v1/incidents"))).toContain("its Lease is late");
});

it("a new workerd carries on from the stored alarm, with no request at all", async ({ lab, start }) => {
  const scenario = await lab.scenario();
  const first = await start(scenario);
  await first.cron();
  await first.swept();
  await first.stop();
  scenario.node.terminate();
  await scenario.node.deleteNode();
  await start(scenario);
  await scenario.app.runningOn(scenario.spare);
});

it("a sweep that hangs holds up neither a hint nor the watch", async ({ lab, start }) => {
  const scenario = await lab.scenario({ cloud: "hetzner" });
  const { node, proxy } = scenario;
  const worker = await start(scenario, { policy: { sweepEvery: "3s", watchEvery: "2s" } });
  await worker.cron();
  await worker.swept();
  let held: { atMs: number; sweeps: number } | undefined;
  const released = eventually(async () => (await lab.marks(node)).includes("unmoor/down"));
  const watchesSince = (atMs: number) =>
    proxy.requests.filter((request) => request.atMs > atMs && /\/leases\?/.test(request.path)).length;
  proxy.before(/^GET \/api\/v1\/nodes\?/, async () => {
    held = { atMs: Date.now(), sweeps: worker.logged("swept").length };
    await released;
  });

  await eventually(() => held !== undefined && watchesSince(held.atMs) >= 3);
  node.powerOff();
  await worker.call("/v1/events", alertOn(node.name));
  await released;
  // Had they waited for it, the sweep would have run out of time.
  await worker.swept(held.sweeps + 1);
  expect(worker.logged("the sweep was incomplete")).toEqual([]);
});

it("the command works through the Worker, and a failure keeps its kind", async ({ lab, start }) => {
  const [scenario, other] = await Promise.all([lab.scenario(), lab.scenario({ volumes: 0 })]);
  const { id, node, spare, app } = scenario;
  const worker = await start(scenario, { mode: "observe", clusters: [clusterOf(scenario), clusterOf(other)] });
  expect((await worker.cli("release", `node/${node.name}`, "--cluster", id)).code).toBeOneOf([0, 3]);
  expect((await worker.call("/v1/release", { target: "node/absent", cluster: id })).status).toBe(404);
  expect((await worker.call("/v1/release", { target: "nonsense" })).status).toBe(400);

  node.powerOff();
  expect((await worker.cli("sweep")).stdout).toContain("observe mode");
  expect(lab.writes(scenario)).toEqual([]);
  expect(await worker.cli("release", `node/${node.name}`, "--cluster", id)).toMatchObject({ code: 0 });
  await app.runningOn(spare);
  expect((await worker.cli("incidents", "--cluster", other.id)).stdout).not.toContain(node.name);
});

it("headers, notifications, the page, metrics and diagnoses work in workerd", async ({
  lab,
  start,
  onTestFinished,
}) => {
  const received: string[] = [];
  const receiver = createServer(async (request, response) => {
    received.push(`${request.url} ${request.headers["cf-access-client-id"]} ${await text(request)}`);
    response.end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => receiver.close().closeAllConnections());
  const url = `http://127.0.0.1:${receiver.address().port}`;

  const scenario = await lab.scenario();
  const { node, spare, app } = scenario;
  // The receiver is no API server, so the Worker moves on to the second.
  const servers = [`${url}/tunnel`, ...clusterOf(scenario).servers];
  const worker = await start(scenario, {
    clusters: [{ ...clusterOf(scenario), servers, headers: { "CF-Access-Client-Id": "the-client" } }],
    notify: [{ webhook: { url: `${url}/hook` } }],
    heartbeatUrl: `${url}/heartbeat`,
  });
  expect((await worker.cli("doctor", "--json")).stdout).toContain(scenario.id);
  expect((await worker.cli("explain", `node/${node.name}`)).stdout).toContain(node.id);
  node.terminate();
  await worker.call("/v1/events", alertOn(node.name));
  await app.runningOn(spare);

  for (const line of [/^\/tunnel\/\S+ the-client/, /^\/heartbeat undefined/, /^\/hook undefined .*recovered/])
    await eventually(() => expect(received).toContainEqual(expect.stringMatching(line)));
  expect(await (await worker.call("/metrics")).text()).toContain(`cluster="${scenario.id}"`);
  expect((await worker.call("/")).headers.get("content-type")).toContain("text/html");
  expect((await worker.get("/openapi.json")).paths).toHaveProperty(["/v1/events"]);
});

it("a quiet cluster fits the Free plan's daily row writes", async ({ lab, start, annotate }) => {
  const scenario = await lab.scenario({ cloud: "hetzner" });
  const { node, proxy, hetzner } = scenario;
  const watcher = await start(scenario, { policy: { watchEvery: "1s", sweepEvery: "1d" } }, true);
  await watcher.cron();
  await watcher.swept();
  await sleep(2_000);
  const writes = watcher.logged("wrote").length;
  await consistently(() => watcher.logged("wrote").length === writes, 4_000);
  await watcher.stop();

  const worker = await start(scenario, { policy: NO_TIMERS }, true);
  const totals = () => ({
    rows: worker.logged("wrote").reduce((sum, { rows }) => sum + rows, 0),
    subrequests: proxy.requests.length + hetzner.calls.length,
  });
  async function costOf(work: () => Promise<unknown>) {
    const before = totals();
    await work();
    return { rows: totals().rows - before.rows, subrequests: totals().subrequests - before.subrequests };
  }

  await worker.cron();
  await worker.swept();
  const sweep = await costOf(() => worker.call("/v1/sweep", {}).then(() => worker.swept(2)));
  node.powerOff();
  const recovery = await costOf(async () => {
    await worker.call("/v1/events", alertOn(node.name));
    await eventually(async () => expect(JSON.stringify(await worker.get("/v1/incidents"))).toContain('"recovered"'));
  });
  await annotate(JSON.stringify({ sweep, recovery }));
  expect(sweep.rows).toBeGreaterThan(0);
  // A sweep and a cron each minute, and an alarm each 5 s.
  expect(1_440 * (sweep.rows + 1) + 17_280).toBeLessThan(30_000);
});

it("a cluster that leaves the config is left alone, and keeps its history", async ({ lab, start }) => {
  const scenario = await lab.scenario({ volumes: 0 });
  const first = await start(scenario);
  await first.call("/v1/pause", { reason: "a test of memory" });
  await first.stop();

  const elsewhere = { name: "other", servers: [scenario.hetzner.url] };
  const second = await start(scenario, { clusters: [elsewhere] });
  const requests = scenario.proxy.requests.length;
  await eventually(() => expect(second.logged("the timers have stopped")[0].error).toContain(scenario.id));
  expect(scenario.proxy.requests).toHaveLength(requests);
  await second.stop();

  const third = await start(scenario);
  expect(JSON.stringify(await third.get("/v1/status"))).toContain("a test of memory");
});

it.for<[string, object, RegExp]>([
  ["no config", { UNMOOR_CONFIG: " " }, /UNMOOR_CONFIG is not set/],
  ["no servers", { UNMOOR_CONFIG: "mode: enforce" }, /default has no servers/],
  ["a private CA", { UNMOOR_CONFIG: { clusters: [{ name: "a", ca: "x" }] } }, /sets ca, but .* Tunnel/],
  ["a misspelt key", { UNMOOR_CONFIG: "mdoe: enforce" }, /mdoe.*mode/],
])("with %s, the operator is told why, and nobody else", async ([, bindings, cause], { onTestFinished }) => {
  const worker = await startWorker({ script, bindings: { ...TOKEN_BINDINGS, ...bindings } });
  onTestFinished(worker.stop);
  expect(await worker.get("/v1/status")).toMatchObject({ status: 503, detail: expect.stringMatching(cause) });
  const stranger = await fetch(`${worker.url}/healthz`);
  expect(stranger.status).toBe(503);
  expect(await stranger.text()).not.toMatch(cause);
  expect((await worker.cron()).ok).toBe(false);
});
