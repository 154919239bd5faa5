import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { CreateSecretCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { DeleteParameterCommand, PutParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { keepDeployment } from "../../functions/lambda/current.ts";
import { readSecrets } from "../../functions/lambda/secrets.ts";
import { ACCOUNT, createTable, parameter, startMoto } from "./aws-moto.ts";

const moto = await startMoto();
afterAll(moto.stop);
for (const [name, value] of Object.entries(moto.env)) vi.stubEnv(name, value);

const ssm = new SSMClient(moto.options);

test("a secret is read whole or by key, and a failure names it without quoting it", async () => {
  const create = async (Name: string, SecretString: string) =>
    (await new SecretsManagerClient(moto.options).send(new CreateSecretCommand({ Name, SecretString }))).ARN;
  const [plain, keyed] = await Promise.all([create("plain", "hunter2\n"), create("keyed", '{"a":"one"}')]);
  expect(await readSecrets({ A: plain, B: `${keyed}:a`, C: `${keyed}:a::` })).toEqual({
    A: "hunter2",
    B: "one",
    C: "one",
  });
  await expect(readSecrets({ A: `${plain}:a` })).rejects.toThrow(
    `Cannot read A from ${plain}: it is not JSON with text under "a". Add that key.`,
  );
  await expect(readSecrets({ A: parameter("absent") })).rejects.toThrow(/Cannot read A from .*ParameterNotFound/);
});

test("a rotated token takes over within five minutes, and the last one outlives an outage", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const rotate = (Value: string) =>
    ssm.send(new PutParameterCommand({ Name: "token", Value, Type: "SecureString", Overwrite: true }));
  const settings = {
    name: "unmoor",
    queueUrl: `${moto.url}/${ACCOUNT}/unused`,
    table: await createTable(new DynamoDBClient(moto.options), "unmoor"),
    secrets: { UNMOOR_TOKEN: parameter("token") },
    config: { clusters: [{ name: "prod", servers: [moto.url] }] },
  };
  const current = keepDeployment({
    UNMOOR_LAMBDA: JSON.stringify(settings),
    UNMOOR_READ_TOKEN: "plain-0123456789abcdef",
  });
  async function statusWith(token: string): Promise<number> {
    const app = await (await current()).app();
    return (await app.request("/openapi.json", { headers: { authorization: `Bearer ${token}` } }, {})).status;
  }
  const statuses = async () => [
    await statusWith("first-0123456789abcdef"),
    await statusWith("second-0123456789abcdef"),
    await statusWith("plain-0123456789abcdef"),
  ];
  const wait = () => vi.setSystemTime(Date.now() + 5 * 60_000);

  await rotate("first-0123456789abcdef");
  const opened = await current();
  wait();
  expect(await current()).toBe(opened);
  await rotate("second-0123456789abcdef");
  expect(await statuses()).toEqual([200, 401, 401]);
  wait();
  expect(await statuses()).toEqual([401, 200, 401]);

  (await current()).stopping.abort();
  expect((await current()).stopping.signal.aborted).toBe(false);
  await ssm.send(new DeleteParameterCommand({ Name: "token" }));
  wait();
  expect(await statuses()).toEqual([401, 200, 401]);
});
