// The built program on an empty cluster: its config changes, and its store is backed up, moved and upgraded.
import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import Database from "libsql";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { portsOf } from "../../functions/wiring.node.ts";
import { parseConfig } from "../../src/config/parse.ts";
import { createApi } from "../../src/controller/api.ts";
import { createController } from "../../src/controller/controller.ts";
import { createApp } from "../../src/http/app.ts";
import { listen } from "../../src/http/server.node.ts";
import { STORE_FORMAT } from "../../src/model/runtime.ts";
import { dynamoRows } from "../../src/store/dynamo-rows.ts";
import { openSqlite } from "../../src/store/sqlite.node.ts";
import { recordingLog } from "../http/fake-operator.ts";
import { temporaryDirectory } from "../lab/processes.ts";
import { createRunner, TOKENS } from "../lab/unmoor.ts";
import { eventually } from "../lab/wait.ts";
import { createTable, startMoto } from "./aws-moto.ts";
import { startPostgres } from "./postgres-server.ts";
import { buildInto, startWorker, TOKEN_BINDINGS, workerIn } from "./worker-support.ts";

const emptyCluster = await listen(
  ({ url }) =>
    /\/(nodes|leases)\/./.test(url)
      ? Response.json({ kind: "Status", reason: "NotFound", code: 404 }, { status: 404 })
      : Response.json({ kind: "List", metadata: {}, items: [] }),
  "127.0.0.1",
  0,
);
afterAll(emptyCluster.close);
const clusterNamed = (name: string) => ({ name, servers: [emptyCluster.url], token: "a-dummy-token" });

let dist: string;
beforeAll(async () => {
  dist = await buildInto("day-two");
});

async function place(env = {}) {
  const { path: dir, remove } = await temporaryDirectory();
  const runner = createRunner(dir, { AWS_EC2_METADATA_DISABLED: "true", ...env });
  onTestFinished(() => runner.killAll().then(remove));
  return runner;
}

/** As the kubelet updates a ConfigMap: the file is a link through `..data`, and that is what changes. */
function configMap(dir: string) {
  let versions = 0;
  symlinkSync("..data/unmoor.yaml", join(dir, "unmoor.yaml"));
  return (config: object | string) => {
    const folder = join(dir, `..${++versions}`);
    mkdirSync(folder);
    writeFileSync(join(folder, "unmoor.yaml"), typeof config === "string" ? config : JSON.stringify(config));
    symlinkSync(folder, join(dir, "..next"));
    renameSync(join(dir, "..next"), join(dir, "..data"));
  };
}

test("a new config is taken up, and a bad one is refused while the old goes on", async () => {
  const { dir, serve, unmoor } = await place();
  const write = configMap(dir);
  const good = { clusters: [clusterNamed("a")] };
  write(good);
  const server = await serve({ config: null });
  const statuses = async () => (await server.get("/v1/status")).clusters;
  const [{ config: first }] = await statuses();
  expect((await unmoor(["validate", "--json"])).json.hash).toBe(first.hash);

  const twin = { tokens: [{ name: "twin", token: TOKENS.read, role: "operate" }] };
  for (const [bad, reason] of [
    [{ ...good, mdoe: "enforce" }, "mdoe"],
    ["", "is empty"],
    [{ ...good, store: "other.db" }, "restart"],
    [{ ...good, access: twin }, "environment's too"],
  ] as const) {
    write(bad);
    await eventually(async () => expect((await statuses())[0].config.refused.reason).toContain(reason));
    expect(await statuses()).toMatchObject([{ cluster: "a", config: first }]);
  }
  await eventually(async () => expect((await unmoor(["status"])).stdout).toMatch(/Config +\w{12}.*\n.*Refused/));

  const added = { name: "added", token: "an-added-token-0123456789", role: "read" };
  write({ clusters: [clusterNamed("a"), clusterNamed("b")], access: { tokens: [added] } });
  await eventually(async () => (await statuses())[1]?.sweep !== undefined);
  const [{ config: second }] = await statuses();
  expect([second.hash === first.hash, second.refused]).toEqual([false, undefined]);
  const headers = { authorization: `Bearer ${added.token}` };
  expect((await server.fetch("/v1/status", { token: "none", headers })).status).toBe(200);

  process.kill(server.pid(), "SIGHUP");
  await eventually(async () => (await statuses())[0].config.loadedAtMs > second.loadedAtMs);
  rmSync(join(dir, "unmoor.yaml"));
  await eventually(async () => expect((await statuses())[0].config.refused.reason).toContain("no such file"));
  expect((await server.fetch("/readyz", { token: "none" })).status).toBe(200);
  expect((await server.stop()).code).toBe(0);
});

test("inside the cluster, serve refuses SQLite before it makes the file", async () => {
  const { dir, unmoor } = await place({ KUBERNETES_SERVICE_HOST: "127.0.0.1", UNMOOR_NODE_NAME: "n0" });
  const { code, stderr } = await unmoor(["serve", "--port", "0"], { config: { clusters: [clusterNamed("a")] } });
  expect([code, stderr]).toEqual([2, expect.stringContaining("SQLite")]);
  expect(() => readFileSync(join(dir, "unmoor.db"))).toThrow(/ENOENT/);
});

test("under serve, an export holds the last write, a copy of the file soon does, and an import is refused", async () => {
  const { dir, serve, unmoor } = await place();
  const config = { clusters: [clusterNamed("a")] };
  const server = await serve({ config });
  await server.fetch("/v1/pause", { json: { reason: "just now" } });
  expect((await unmoor(["store", "export", "backup", "--json"], { config })).json).toMatchObject({ consistent: true });
  expect(readFileSync(join(dir, "backup"), "utf8")).toContain("just now");
  await eventually(async () => {
    const store = join(dir, `${crypto.randomUUID()}.db`);
    copyFileSync(join(dir, "unmoor.db"), store);
    expect((await unmoor(["status"], { config: { ...config, store } })).stdout).toContain("just now");
  });
  expect(await unmoor(["store", "import", "backup"], { config })).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("in use"),
  });
});

/** A store that the release of that format wrote. */
function oldStore(dir: string, format: number) {
  const [store, dump] = [join(dir, "old.db"), readFileSync(`test/fixtures/store-format-${format}.sql`, "utf8")];
  const file = new Database(store);
  onTestFinished(() => void file.close());
  file.exec(dump);
  const name = /'(\w+)\/cases'/.exec(dump)[1];
  const policy = { keepIncidentsFor: "3650d" };
  return { file, name, config: { store, policy, clusters: [clusterNamed(name)] } };
}

test.each([1, 2])(
  "from format %i, and back: a backup changes nothing, and a newer store is refused",
  async (format) => {
    const { dir, unmoor } = await place();
    const { file, config } = oldStore(dir, format);
    const all = () => ["unmoor_format", "unmoor_rows"].map((table) => file.prepare(`SELECT * FROM ${table}`).all());
    const before = all();
    const { incidents } = (await unmoor(["incidents", "--json"], { config })).json;
    expect((await unmoor(["store", "export", "backup"], { config })).code).toBe(0);
    expect([all(), incidents.length > 0]).toEqual([before, true]);

    expect((await unmoor(["pause"], { config })).code).toBe(0);
    expect(all()[0]).toEqual([{ format: STORE_FORMAT }]);
    // As the next release leaves it.
    file.exec("UPDATE unmoor_format SET format = format + 1");
    const raised = all();
    expect((await unmoor(["serve", "--port", "0"], { config })).stderr).toContain("newer unmoor");
    expect(all()).toEqual(raised);
    const back = { config: { ...config, store: join(dir, "back.db") } };
    expect((await unmoor(["store", "import", "backup"], back)).code).toBe(0);
    expect((await unmoor(["incidents", "--json"], back)).json.incidents).toEqual(incidents);
  },
);

test("an import that is killed midway is finished by running it again", async () => {
  const { dir, unmoor, spawn } = await place();
  const [from, to] = ["from.db", "to.db"].map((name) => ({ store: join(dir, name), clusters: [clusterNamed("a")] }));
  const [source, target] = [openSqlite(from.store), openSqlite(to.store)];
  onTestFinished(() => void [source.close(), target.close()]);
  for (let at = 0; at < 20_000; at++) await source.put("a/set-aside", `${at}`, "text");
  await unmoor(["store", "export", "backup"], { config: from });
  const first = spawn(["store", "import", "backup"], { config: to });
  await eventually(async () => (await target.list("a/set-aside", { limit: 1 })).length > 0);
  await first.stop("SIGKILL");
  expect((await unmoor(["status"], { config: to })).stdout).toContain("has not finished");
  expect((await unmoor(["store", "import", "backup"], { config: to })).code).toBe(0);
  expect((await target.list("a/set-aside")).length).toBe(20_000);
});

/** The API over DynamoDB, as the Lambda function wires it. */
async function overDynamo(config: object): Promise<string> {
  const moto = await startMoto();
  onTestFinished(moto.stop);
  const client = new DynamoDBClient(moto.options);
  const [rows, { log }] = [await dynamoRows(client, await createTable(client, "moved")), recordingLog()];
  const [cluster] = parseConfig(JSON.stringify(config), {}, "test").clusters;
  const scheduler = { merges: false, schedule: async () => {} };
  const controller = createController({ ...portsOf(cluster, { env: {}, rows, log }), scheduler });
  const app = createApp({ api: createApi(new Map([[cluster.name, controller]])), tokens: TOKENS, log });
  const server = await listen((request) => app.fetch(request), "127.0.0.1", 0);
  onTestFinished(server.close);
  return server.url;
}

test("the history goes from SQLite through PostgreSQL, DynamoDB and a Durable Object, and arrives whole", async () => {
  const { dir, unmoor } = await place({ UNMOOR_TOKEN: TOKENS.operator });
  const { config } = oldStore(dir, 2);
  const { store: _, ...deployed } = config;
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const bindings = { ...TOKEN_BINDINGS, UNMOOR_CONFIG: JSON.stringify(deployed) };
  const worker = await startWorker({ script: workerIn(dist), bindings });
  onTestFinished(worker.stop);
  const stores = [
    { config },
    { config: { ...config, store: await postgres.create() } },
    { env: { UNMOOR_URL: await overDynamo(deployed) } },
    { env: { UNMOOR_URL: worker.url } },
    { config: { ...config, store: join(dir, "last.db") } },
  ];
  const closed = async (store) =>
    (await unmoor(["incidents", "--json"], store)).json.incidents.filter(({ closedAtMs }) => closedAtMs);
  const original = await closed(stores[0]);
  expect(original.length).toBeGreaterThan(0);
  for (const [at, store] of stores.slice(1).entries()) {
    const { json } = await unmoor(["store", "export", "moving", "--json"], stores[at]);
    expect(json).toMatchObject({ consistent: "config" in stores[at] });
    expect(await unmoor(["store", "import", "moving"], store)).toMatchObject({ code: 0, stderr: "" });
    expect(await closed(store)).toEqual(expect.arrayContaining(original));
  }
  await eventually(async () => (await worker.call("/readyz")).ok);
});

test("pg is in no bundle but the command's", () => {
  const hasPg = (bundle: string) =>
    /^pg-protocol\b/m.test(readFileSync(join(dist, bundle, "THIRD-PARTY-NOTICES.txt"), "utf8"));
  expect(["cli", "lambda", "worker"].map(hasPg)).toEqual([true, false, false]);
});
