import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { inspect } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { STORE_FORMAT } from "../../src/model/runtime.ts";
import { openPostgres, type PostgresRows, type Use } from "../../src/store/postgres.node.ts";
import { createPool } from "../../src/store/postgres-pool.node.ts";
import { databaseOf } from "../../src/store/postgres-url.ts";
import { rowsContract } from "../contracts/rows.ts";
import { temporaryDirectory } from "../lab/processes.ts";
import { PASSWORD, type Postgres, startPostgres } from "./postgres-server.ts";

let server: Postgres;
let shared: PostgresRows;
let dir: Awaited<ReturnType<typeof temporaryDirectory>>;

function certificate(name: string) {
  const [cert, key] = ["crt", "key"].map((ending) => `${dir.path}/${name}.${ending}`);
  const request = "req -x509 -nodes -days 2 -newkey rsa:2048 -subj /CN=db -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "pipe" });
  return { "server.crt": readFileSync(cert, "utf8"), "server.key": readFileSync(key, "utf8") };
}

beforeAll(async () => {
  dir = await temporaryDirectory();
  certificate("other");
  // The worst defaults that a server could have.
  const careless = {
    synchronous_commit: "off",
    wal_writer_delay: "10s",
    default_transaction_isolation: "repeatable read",
  };
  server = await startPostgres({ ...careless, ssl: "on" }, certificate("own"));
  shared = await openPostgres(await server.create(), {});
});
afterAll(async () => {
  await shared?.close();
  await Promise.all([server?.stop(), dir.remove()]);
});

async function open(url: string, use?: Use, env = {}) {
  const rows = await openPostgres(url, env, use);
  onTestFinished(rows.close);
  return rows;
}

/** Passes everything on, until `onAnswer` is set: that is called in place of the next answer, which is lost. */
async function relayed(url: string) {
  const relay = { onAnswer: undefined as (() => unknown) | undefined, isMute: false, url };
  const listener = createServer((client) => {
    const upstream = connect(server.port, "127.0.0.1").on("error", () => client.destroy());
    client.on("error", () => {}).on("close", () => upstream.destroy());
    client.pipe(upstream).on("data", async (data) => {
      const { onAnswer } = relay;
      relay.onAnswer = undefined;
      if (!onAnswer) return void (relay.isMute || client.write(data));
      upstream.pause();
      await onAnswer();
      client.destroy();
    });
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void listener.close());
  relay.url = url.replace(`:${server.port}/`, `:${listener.address().port}/`);
  return relay;
}

rowsContract("PostgreSQL", () => shared);

test("replicas that start together on an empty database share one store", async () => {
  const url = await server.create();
  const replicas = await Promise.all([1, 2, 3, 4, 5, 6].map(() => open(url.replace("postgres:", "postgresql:"))));
  const versions = await Promise.all(replicas.map((rows) => rows.put("t", "k", "v", null)));
  expect(versions.filter(Boolean)).toHaveLength(1);
  expect(await server.sql("SELECT * FROM unmoor_format", url)).toEqual([{ format: STORE_FORMAT }]);
});

test("a range ends below a key, and a key may hold any character", async () => {
  for (const key of ["a", "b\0", "c"]) await shared.put("range", key, key);
  expect(await shared.list("range", { below: "c", descending: true })).toMatchObject([{ value: "b\0" }, { key: "a" }]);
});

test("reading creates nothing, and a newer format is refused", async () => {
  const url = await server.create();
  expect(await (await open(url, "read")).list("t")).toEqual([]);
  expect(await server.sql("SELECT FROM pg_tables WHERE tablename LIKE 'unmoor%'", url)).toEqual([]);
  await open(url);
  await server.sql("UPDATE unmoor_format SET format = format + 1", url);
  await expect(open(url)).rejects.toThrow(/written by a newer unmoor/);
});

test("a snapshot does not see what is written after its first read", async () => {
  const url = await server.create();
  const rows = await open(url);
  await rows.put("first", "k", "moving");
  const snapshot = await open(url, "snapshot");
  expect(await snapshot.list("second")).toEqual([]);
  await Promise.all([rows.put("second", "k", "moving"), rows.delete("first", "k")]);
  expect(await snapshot.list("first")).toHaveLength(1);
  expect(await snapshot.list("second")).toEqual([]);
});

test("the password may come from PGPASSWORD, and no error shows it", async () => {
  const url = await server.create();
  await open(url.replace(/:[^:]*@/, "@"), "write", { PGPASSWORD: PASSWORD });
  for (const [wrong, advice] of [
    [url.replace("s3cret", "s3cret2"), /Check the user and the password/],
    [server.urlOf("absent"), /Create that database/],
  ] as const) {
    const error = await open(wrong).catch((caught) => caught);
    expect(error.message).toMatch(advice);
    expect(inspect(error, { depth: 9 })).not.toContain("s3cret");
  }
});

test.each(["require", "verify-ca", "verify-full"])("sslmode=%s checks the certificate and its name", async (mode) => {
  const plain = await server.create();
  const url = `${plain}?sslmode=${mode}`;
  await open(`${url}&sslrootcert=${dir.path}/own.crt`);
  const ours = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'unmoor'";
  expect(await server.sql(`SELECT ssl FROM ${ours} AND datname = current_database()`, plain)).toEqual([{ ssl: true }]);
  await expect(open(url)).rejects.toThrow(/certificate/);
  await expect(open(`${url}&sslrootcert=${dir.path}/other.crt`)).rejects.toThrow(/certificate/);
  const byOtherName = `${url.replace("127.0.0.1", "localhost")}&sslrootcert=${dir.path}/own.crt`;
  await expect(open(byOtherName)).rejects.toThrow(/certificate/);
});

test("only a database on this host is reached without TLS unasked", () => {
  const hasTls = (url: string) => Boolean(createPool(databaseOf(url), {}).options.ssl);
  const plain = [
    "127.0.0.1/u",
    "localhost/u",
    "[::1]/u",
    "x/u?host=/run/postgresql",
    "db.example.com/u?sslmode=disable",
  ];
  const guarded = ["db.example.com/u", "10.0.0.5/u", "127.example.com/u"];
  expect([...plain, ...guarded].filter((rest) => hasTls(`postgres://u@${rest}`))).toEqual(guarded);
});

test("a write whose answer is lost is never taken for a rival's", async () => {
  const url = await server.create();
  const relay = await relayed(url);
  const [rows, rival] = [await open(relay.url), await open(url)];
  let version = null;
  for (const value of ["created", "replaced"]) {
    relay.onAnswer = () => {};
    version = await rows.put("t", "k", value, version);
    expect(await rival.get("t", "k")).toEqual({ key: "k", value, version });
  }
  relay.onAnswer = () => rival.put("t", "k", "the rival's");
  await expect(rows.put("t", "k", "landed", version)).rejects.toThrow(/may have happened/);
  const row = await rows.get("t", "k");
  expect(row?.value).toBe("the rival's");
  relay.onAnswer = () => {};
  await expect(rows.delete("t", "k", row?.version)).rejects.toThrow(/may have happened/);
});

test("a call to a server that says nothing ends, and the next works", async () => {
  const relay = await relayed(await server.create());
  const rows = await open(relay.url);
  relay.isMute = true;
  await expect(rows.get("t", "k")).rejects.toMatchObject({ kind: "unavailable" });
  relay.isMute = false;
  expect(await rows.get("t", "k")).toBeUndefined();
});

test("a crash of the server loses no write that was answered, and a standby is refused", async () => {
  await shared.put("crash", "k", "answered");
  await server.crash();
  await expect(shared.get("crash", "k")).rejects.toThrow(/Check that the server is up/);
  await server.start();
  expect(await shared.get("crash", "k")).toMatchObject({ value: "answered" });

  await server.crash();
  server.write("standby.signal", "");
  await server.start();
  await expect(shared.get("crash", "k")).rejects.toThrow(/is a standby/);
});
