// The handler itself, given the events of each kind of URL.
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { CreateQueueCommand, SQSClient } from "@aws-sdk/client-sqs";
import { PutParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { json, startFront } from "./aws-front.ts";
import { createTable, parameter, startMoto } from "./aws-moto.ts";

const TOKEN = "a-long-operator-token";
const [moto, apiServer] = await Promise.all([startMoto(), startFront(() => json({ items: [], metadata: {} }))]);
afterAll(() => Promise.all([moto.stop(), apiServer.close()]));

await new SSMClient(moto.options).send(new PutParameterCommand({ Name: "token", Value: TOKEN, Type: "SecureString" }));
const settings = {
  name: "unmoor",
  queueUrl: (await new SQSClient(moto.options).send(new CreateQueueCommand({ QueueName: "unmoor" }))).QueueUrl,
  table: await createTable(new DynamoDBClient(moto.options), "unmoor"),
  secrets: { UNMOOR_TOKEN: parameter("token") },
  config: { clusters: [{ name: "prod", servers: [apiServer.url] }] },
};
const env = { ...moto.env, UNMOOR_LAMBDA: JSON.stringify(settings) };
for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
const { handler } = await import("../../functions/lambda/main.ts");

const bearer = { authorization: `Bearer ${TOKEN}` };
const signed = { authorization: "AWS4-HMAC-SHA256 Credential=CALLER/…", "x-unmoor-token": TOKEN };

test.for([
  ["a function URL", "abc.lambda-url.us-east-1.on.aws", "203.0.113.7", bearer],
  ["a function URL behind IAM", "abc.lambda-url.us-east-1.on.aws", "2001:db8::7", signed],
  ["an HTTP API", "abc.execute-api.eu-central-2.amazonaws.com", "203.0.113.8", bearer],
  ["an HTTP API behind IAM", "abc.execute-api.eu-central-2.amazonaws.com", "203.0.113.9", signed],
] as const)("each order through %s is logged with its source address", async ([, domainName, sourceIp, proof]) => {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const post = (path: string, headers: object) =>
    handler(
      {
        version: "2.0",
        routeKey: "$default",
        rawPath: path,
        rawQueryString: "",
        headers: {
          host: domainName,
          "content-type": "application/json",
          "x-forwarded-for": "198.51.100.1",
          ...headers,
        },
        requestContext: { domainName, stage: "$default", http: { method: "POST", path, sourceIp } },
        body: JSON.stringify({ by: "test" }),
        isBase64Encoded: false,
      },
      { getRemainingTimeInMillis: () => 300_000 },
    );

  expect(await post("/v1/pause", proof)).toMatchObject({ statusCode: 200 });
  await post("/v1/resume", proof);
  await post("/v1/pause", { ...signed, "x-unmoor-token": "a-token-that-is-wrong" });
  const lines = write.mock.calls.map(([line]) => String(line));
  const from = { address: sourceIp, forwardedFor: "198.51.100.1" };
  expect(lines.map((line) => JSON.parse(line)).filter(({ msg }) => msg === "request")).toMatchObject([
    { ...from, path: "/v1/pause", status: 200, token: "operator" },
    { ...from, path: "/v1/resume", status: 200, token: "operator" },
    { ...from, path: "/v1/pause", status: expect.toBeOneOf([401, 429]) },
  ]);
  expect(lines.join()).not.toContain(TOKEN);
});
