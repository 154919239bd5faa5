import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { CreateTableCommand, type DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { condaTools } from "../lab/binaries.ts";
import { freePort, startProgram } from "../lab/processes.ts";
import { eventually } from "../lab/wait.ts";

export const ACCOUNT = "123456789012";
export const REGION = "us-east-1";

export const parameter = (name: string): string => `arn:aws:ssm:${REGION}:${ACCOUNT}:parameter/${name}`;

export type Moto = Awaited<ReturnType<typeof startMoto>>;

export const motoTools = () => condaTools("moto", ["moto=5.1.22", "flask", "flask-cors", "jsonpath-ng"]);

/** An emulator of AWS, on loopback. `options` points an SDK client at it, and `env` a whole process. */
export async function startMoto() {
  const [bin, port] = await Promise.all([motoTools(), freePort()]);
  const output = openSync(devNull, "w");
  const command = [join(bin, "moto_server"), "-H", "127.0.0.1", "-p", String(port)];
  const program = startProgram(command, { env: { PATH: bin, AWS_EC2_METADATA_DISABLED: "true" }, output });
  closeSync(output);
  const url = `http://127.0.0.1:${port}`;
  await eventually(async () => (await fetch(`${url}/moto-api/`)).ok, 120_000);
  const options = { endpoint: url, region: REGION, credentials: { accessKeyId: "test", secretAccessKey: "test" } };
  const env = {
    AWS_ENDPOINT_URL: url,
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_PROFILE: undefined,
    AWS_EC2_METADATA_DISABLED: "true",
  };

  /** For the services whose SDK unmoor does not use. moto picks the service by the signature's scope. */
  async function fetchFrom(service: string, path: string, init: RequestInit = {}): Promise<Response> {
    const authorization = `AWS4-HMAC-SHA256 Credential=test/20260101/${REGION}/${service}/aws4_request`;
    const response = await fetch(url + path, { ...init, headers: { authorization } });
    if (!response.ok) throw new Error(`moto answered ${path} with ${response.status}: ${await response.text()}`);
    return response;
  }

  return { url, options, env, fetchFrom, stop: () => program.stop() };
}

/** A store's table, for the tests that apply no module. */
export async function createTable(client: DynamoDBClient, TableName: string): Promise<string> {
  await client.send(
    new CreateTableCommand({
      TableName,
      BillingMode: "PAY_PER_REQUEST",
      AttributeDefinitions: ["pk", "sk"].map((AttributeName) => ({ AttributeName, AttributeType: "S" })),
      KeySchema: [
        { AttributeName: "pk", KeyType: "HASH" },
        { AttributeName: "sk", KeyType: "RANGE" },
      ],
    }),
  );
  return TableName;
}
