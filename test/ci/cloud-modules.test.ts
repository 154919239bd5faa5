// infra/azure and infra/gcp against the real providers' schemas. Nothing is planned against either cloud.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { recognise } from "../../src/events/recognise.ts";
import { auditEvent } from "../lab/events.ts";
import { temporaryDirectory } from "../lab/processes.ts";
import { mirrorProvider, openTofu } from "./infra-support.ts";

const home = await temporaryDirectory();
const { tofu, evaluate } = await openTofu(home.path);
afterAll(home.remove);

const FILES = ["variables.tf", "locals.tf"];
const AZURE = {
  resource_group: { name: "ops", location: "westeurope" },
  node_resource_group_ids: ["/subscriptions/s/resourceGroups/nodes"],
};
const azure = (variables: object, expression: string) =>
  evaluate("infra/azure", FILES, { ...AZURE, ...variables }, expression);
const gcp = (variables: object, expression: string) =>
  evaluate("infra/gcp", FILES, { project: "shop", ...variables }, expression);

test.for([
  ["azure", "azurerm"],
  ["gcp", "google"],
])("infra/%s is valid for the provider %s, with nothing deprecated", async ([module, provider]) => {
  await mirrorProvider(provider, join(home.path, "mirror"));
  const dir = join(home.path, module);
  cpSync(`infra/${module}`, dir, { recursive: true });
  await tofu(dir, "init", "-backend=false");
  expect(JSON.parse(await tofu(dir, "validate", "-json")).diagnostics).toEqual([]);
});

test.for<[object, string[], string[]]>([
  [{}, [], []],
  [{ access: "read" }, [], []],
  [{ allow: ["detach"] }, ["attachDetachDataDisks"], ["detachDisk"]],
  [{ allow: ["fence"] }, ["powerOff"], ["stop"]],
  [{ allow: ["fence", "restart"] }, ["powerOff", "start"], ["stop", "start"]],
  [{ access: "fence" }, ["attachDetachDataDisks", "powerOff", "start"], ["detachDisk", "stop", "start"]],
])("with %j, a role may read, and besides only %j or %j", async ([variables, onAzure, onGcp]) => {
  const writesIn = (rights: string[]) => [
    ...new Set(
      rights.filter((right) => !/(read|get|list)$/.test(right)).map((right) => /(\w+)(\/action)?$/.exec(right)[1]),
    ),
  ];
  expect(writesIn(await azure(variables, "local.actions"))).toEqual(onAzure);
  expect(writesIn(await gcp(variables, "local.permissions"))).toEqual(onGcp);
});

test.for([
  ["delete", /allow may list only/],
  ["restart", /restarts only what it has fenced/],
] as const)("to allow only %s is refused", async ([use, message]) => {
  await expect(azure({ allow: [use] }, "local.actions")).rejects.toThrow(message);
  await expect(gcp({ allow: [use] }, "local.permissions")).rejects.toThrow(message);
});

test("Event Grid gets the events token only where it does not sign its pushes", async () => {
  const given = { events: { url: "https://unmoor.example/" }, events_token: "a+b" };
  expect(await azure(given, "local.events_url")).toBe("https://unmoor.example/v1/events?token=a%2Bb");
  expect(await azure({ ...given, entra_application_id: "app" }, "local.events_url")).toBe(
    "https://unmoor.example/v1/events",
  );
});

test("unmoor reads every method that the log sink lets through", async () => {
  const methods: string[] = await gcp({}, "local.methods");
  expect(methods).not.toEqual([]);
  expect(methods.filter((method) => recognise(auditEvent({ id: "db.us-east4-a.shop" }, method)).length !== 1)).toEqual(
    [],
  );
});

test("only the one role and the one service account are federated", async () => {
  const kubernetes = { issuer: "https://issuer.example", subject: "system:serviceaccount:unmoor:unmoor" };
  expect(
    await gcp({ aws: { role_arn: "arn:aws:iam::111122223333:role/ops/unmoor" }, kubernetes }, "local.federations"),
  ).toMatchObject({
    "aws-role": { subject: "arn:aws:sts::111122223333:assumed-role/unmoor", source: { environment_id: "aws1" } },
    kubernetes: { subject: kubernetes.subject, source: { file: "/var/run/secrets/gcp/token" } },
  });
});
