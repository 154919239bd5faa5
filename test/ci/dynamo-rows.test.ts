import { DynamoDBClient, PutItemCommand } from "@aws-sdk/client-dynamodb";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { STORE_FORMAT } from "../../src/model/runtime.ts";
import { dynamoRows } from "../../src/store/dynamo-rows.ts";
import { rowsContract } from "../contracts/rows.ts";
import { upgradeContract } from "../store/format-1.ts";
import { type AwsCall, json, type Route, startFront } from "./aws-front.ts";
import { createTable, startMoto } from "./aws-moto.ts";

const moto = await startMoto();
const client = new DynamoDBClient(moto.options);
afterAll(moto.stop);

const shared = await createTable(client, "shared");

/** Rows whose next calls go as `routes` says, and the rest to moto. */
async function troubled() {
  const routes: Route[] = [];
  const calls: AwsCall[] = [];
  const front = await startFront((call) => {
    calls.push(call);
    return routes.shift() ?? { to: moto.url };
  });
  onTestFinished(front.close);
  return {
    routes,
    calls,
    rows: await dynamoRows(new DynamoDBClient({ ...moto.options, endpoint: front.url }), shared),
  };
}

rowsContract("DynamoDB", () => dynamoRows(client, shared));
upgradeContract("DynamoDB", () => dynamoRows(client, shared));

test("a table keeps its format while it is only read, and the first write raises it", async () => {
  const TableName = await createTable(client, "older");
  const Item = { pk: { S: "unmoor" }, sk: { S: "format" }, val: { S: "1" }, ver: { S: "first" } };
  await client.send(new PutItemCommand({ TableName, Item }));
  const rows = await dynamoRows(client, TableName);
  expect(await rows.get("unmoor", "format")).toMatchObject({ value: "1" });
  await rows.put("any", "a", "b");
  expect(await rows.get("unmoor", "format")).toMatchObject({ value: String(STORE_FORMAT) });
});

test("an item of ours whose value is no text is read as a damaged row", async () => {
  const Item = { pk: { S: "typed" }, sk: { S: "a" }, val: { N: "7" }, ver: { S: "first" } };
  await client.send(new PutItemCommand({ TableName: shared, Item }));
  expect(await (await dynamoRows(client, shared)).get("typed", "a")).toMatchObject({ value: '{"N":"7"}' });
});

test("a write whose reply is lost still wins its own condition", async () => {
  const { routes, rows } = await troubled();
  let version = null;
  for (const value of ["created", "replaced"]) {
    routes.push({ to: moto.url, loseReply: true });
    version = await rows.put("lost", "lock", value, version);
    expect(await rows.get("lost", "lock")).toEqual({ key: "lock", value, version });
  }
});

test("a throttled write is sent again", async () => {
  const { routes, rows } = await troubled();
  routes.push(json({ __type: "ThrottlingException", message: "Slow down." }, 400));
  await rows.put("throttled", "a", "written");
  expect(await rows.get("throttled", "a")).toMatchObject({ value: "written" });
});

test("every read asks to be consistent, as moto's always are", async () => {
  const { calls, rows } = await troubled();
  await Promise.all([rows.get("any", "a"), rows.list("any")]);
  expect(calls.slice(-2).map(({ body }) => JSON.parse(String(body)).ConsistentRead)).toEqual([true, true]);
});

test("a failure names the table, and never quotes the signed request", async () => {
  await expect(dynamoRows(client, "absent")).rejects.toMatchObject({
    kind: "unavailable",
    message: expect.stringMatching(/table absent failed: ResourceNotFoundException/),
  });
  const { routes, rows } = await troubled();
  routes.push(json({ __type: "InvalidSignatureException", message: "x-amz-security-token:hunter2" }, 400));
  await expect(rows.get("any", "a")).rejects.toThrow(/failed: AWS rejected the credentials \(\w+\)\. Check/);
});

test("a table of a newer format, or with another's items, is refused", async () => {
  const rows = await dynamoRows(client, await createTable(client, "newer"));
  await client.send(new PutItemCommand({ TableName: "newer", Item: { pk: { S: "a" }, sk: { S: "b" } } }));
  await expect(rows.get("a", "b")).rejects.toThrow(/not unmoor's/);
  await rows.put("unmoor", "format", "99");
  await expect(dynamoRows(client, "newer")).rejects.toThrow(/newer unmoor \(format 99/);
});
