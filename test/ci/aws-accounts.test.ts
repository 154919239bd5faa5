// The module and its sub-module applied to moto: two accounts, three regions, and each kind of URL.
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { Json } from "../lab/client.ts";
import { actionsOf, allows } from "./aws-iam.ts";
import { ACCOUNT, parameter, REGION, startMoto } from "./aws-moto.ts";
import { eks, hcl, moduleOf, openWorkspace } from "./aws-tofu.ts";

const moto = await startMoto();
const { init, tofu, provider, accessEntries, close } = await openWorkspace(moto);
afterAll(() => close().finally(moto.stop));

const FAR = "444455556666";
const role = (name: string): string => `arn:aws:iam::${FAR}:role/${name}`;
const secrets = { UNMOOR_TOKEN: parameter("token") };
const hooks = { drainOnNotice: true, terminationHooks: ["unmoor"] };

/** Each of these clusters has a role of its own, so that its rights can be told from the others'. */
const RIGHTS: Record<string, [object, string[]]> = {
  observing: [{ mode: "observe", policy: hooks }, []],
  unfenced: [{ policy: { fence: "off" } }, ["ec2:DetachVolume"]],
  "left-off": [{ policy: { afterFence: "leaveOff" } }, ["ec2:DetachVolume", "ec2:StopInstances"]],
  restarting: [{}, ["ec2:DetachVolume", "ec2:StartInstances", "ec2:StopInstances", "kms:CreateGrant"]],
  hookless: [{ policy: { fence: "off", drainOnNotice: true } }, ["ec2:DetachVolume"]],
  hooked: [
    { policy: { fence: "off", ...hooks } },
    ["autoscaling:CompleteLifecycleAction", "autoscaling:RecordLifecycleActionHeartbeat", "ec2:DetachVolume"],
  ],
};
const ownBus = { notify: { eventbridge: { bus: "own" } } };
const config = {
  mode: "enforce",
  notify: [{ eventbridge: { bus: "replaced-everywhere" } }],
  clusters: [
    {
      ...eks("prod"),
      ...ownBus,
      sources: [
        { name: "north", aws: { region: "eu-north-1" } },
        { name: "west", aws: { region: "us-west-2", roleArn: role("ops/west"), externalId: "prod-7" } },
      ],
    },
    ...Object.entries(RIGHTS).map(([name, [keys]]) => ({
      ...eks(name, "us-west-2"),
      ...keys,
      notify: [],
      aws: { roleArn: role(name) },
    })),
  ],
};
const manual = { policy: hooks, clusters: [{ ...eks("manual"), azure: { clientSecret: `\${UNMOOR_TOKEN}` } }] };

const root = (urlAuth: string): string =>
  [
    provider("far", `region = "eu-west-1"\nassume_role {\nrole_arn = "${role("admin")}"\n}`),
    provider("zurich", 'region = "eu-central-2"'),
    moduleOf("unmoor", `alarms = false\nurl_auth = "${urlAuth}"\nsecrets = ${hcl(secrets)}\nconfig = ${hcl(config)}`),
    moduleOf(
      "zurich",
      `providers = { aws = aws.zurich }\nname = "zurich"\nalarms = false\nmanual_actions = true\nurl_auth = "${urlAuth}"
       secrets = ${hcl(secrets)}\nconfig = ${hcl(manual)}`,
    ),
    /```hcl\n(module "unmoor_far".*?)```/s
      .exec(readFileSync(new URL("../../docs/deploy-aws.md", import.meta.url), "utf8"))[1]
      .replace("./node_modules/", "./"),
    moduleOf("near", `unmoor = module.unmoor.accounts["${ACCOUNT}"]`, "/account"),
    'output "all" {\nvalue = { unmoor = module.unmoor, zurich = module.zurich }\n}\n',
  ].join("");

let state: Json;
async function apply(urlAuth: string): Promise<void> {
  await init(root(urlAuth));
  await tofu("apply", "-auto-approve", "-parallelism=30");
  state = JSON.parse(await tofu("show", "-json")).values;
}
const outputs = () => state.outputs.all.value;
const made = (start: string): Json[] =>
  state.root_module.child_modules
    .flatMap(({ resources }) => resources)
    .filter(({ address }) => address.startsWith(`module.${start}`))
    .map(({ values }) => values);
const policyOf = (start: string, key = "policy"): Json => JSON.parse(made(start)[0][key]);
const writesOf = (policy: Json): string[] =>
  actionsOf(policy).filter((action) => /^(ec2|kms|autoscaling|sts|events):(?!Describe)/.test(action));

beforeAll(() => apply("iam"));

test.for(Object.entries(RIGHTS))("the cluster %s gets only the writes that it switches on", ([name, [, writes]]) => {
  expect(writesOf(policyOf(`unmoor_far.aws_iam_role_policy.this["${role(name)}"]`))).toEqual(writes);
  expect(accessEntries.get(name).principalArn).toBe(role(name));
  expect(accessEntries.get(name).kubernetesGroups.includes("unmoor-act")).toBe(writes.length > 0);
});

test("manual_actions grants what an order needs, but no hook, and Azure's secret needs no token of the role's", () => {
  expect(writesOf(policyOf("zurich.aws_iam_role_policy"))).toEqual(RIGHTS.restarting[1]);
});

test("the function may publish only on a bus that some cluster uses", () => {
  const mayPublish = (bus: string) =>
    allows([policyOf("unmoor.aws_iam_role_policy")], {
      action: "events:PutEvents",
      resource: `arn:aws:events:${REGION}:${ACCOUNT}:event-bus/${bus}`,
      context: { "events:source": "unmoor" },
    });
  expect(["own", "replaced-everywhere"].map(mayPublish)).toEqual([true, false]);
});

test("a source's role has the config's ARN, and trusts the function's role with the external id", () => {
  const address = `unmoor_far.aws_iam_role.this["${role("ops/west")}"]`;
  expect(made(address)[0].arn).toBe(role("ops/west"));
  expect(policyOf(address, "assume_role_policy").Statement).toEqual([
    {
      Effect: "Allow",
      Action: "sts:AssumeRole",
      Principal: { AWS: outputs().unmoor.role_arn },
      Condition: { StringEquals: { "sts:ExternalId": "prod-7" } },
    },
  ]);
  expect(
    allows([policyOf("unmoor.aws_iam_role_policy")], { action: "sts:AssumeRole", resource: role("ops/west") }),
  ).toBe(true);
});

test("each further region forwards what the function's own rules take, by a way that is open all along", () => {
  const [bus] = made("unmoor.aws_cloudwatch_event_bus.");
  const own = made("unmoor.aws_cloudwatch_event_rule").filter((rule) => rule.event_bus_name === "default");
  const patterns = own.flatMap(({ event_pattern }) => event_pattern || []).sort();
  for (const [name, place] of [
    ["unmoor_far", `us-west-2:${FAR}`],
    ["near", `eu-north-1:${ACCOUNT}`],
  ]) {
    const rules = made(`${name}.aws_cloudwatch_event_rule`);
    expect(rules.map(({ event_pattern }) => event_pattern).sort()).toEqual(patterns);
    for (const { arn } of rules) expect(arn).toContain(place);
    const target = { arn: bus.arn, role_arn: made(`${name}.aws_iam_role.forwarder`)[0].arn };
    expect(made(`${name}.aws_cloudwatch_event_target`)).toMatchObject(rules.map(() => target));
    const put = { action: "events:PutEvents", resource: bus.arn };
    expect(allows([policyOf(`${name}.aws_iam_role_policy.forwarder`)], put)).toBe(true);
  }
  const [{ Principal }] = policyOf("unmoor.aws_cloudwatch_event_bus_policy").Statement;
  expect([Principal.AWS].flat()).toEqual([`arn:aws:iam::${FAR}:root`]);
  const [rule] = made('unmoor.aws_cloudwatch_event_rule.this["forwarded"]');
  expect(rule.event_bus_name).toBe(bus.name);
  expect(new Set(JSON.parse(rule.event_pattern).source)).toEqual(
    new Set(patterns.flatMap((one) => JSON.parse(one).source)),
  );
  const [queue] = made("unmoor.aws_sqs_queue.work");
  expect(made('unmoor.aws_cloudwatch_event_target.this["forwarded"]')).toMatchObject([{ arn: queue.arn }]);
  const context = { "aws:PrincipalServiceName": "events.amazonaws.com", "aws:SourceArn": rule.arn };
  expect(
    allows([policyOf("unmoor.aws_sqs_queue_policy.work")], { action: "sqs:SendMessage", resource: queue.arn, context }),
  ).toBe(true);
});

test("a region with no function URLs gets an HTTP API, and either kind goes behind IAM and comes out again", async () => {
  const doors = () => [made("unmoor.aws_lambda_function_url")[0], made("zurich.aws_apigatewayv2_route")[0]];
  const urls = () => [outputs().unmoor.url, outputs().zurich.url];
  const before = urls();
  expect(before).toEqual([
    expect.stringContaining(".lambda-url."),
    expect.stringMatching(/execute-api\.eu-central-2.*\/$/),
  ]);
  expect([...made("zurich.aws_lambda_function_url"), ...made("unmoor.aws_apigatewayv2")]).toEqual([]);
  expect(made("zurich.aws_apigatewayv2_integration")).toMatchObject([{ payload_format_version: "2.0" }]);
  expect(doors()).toMatchObject(Array(2).fill({ authorization_type: "AWS_IAM" }));
  expect(made("unmoor.aws_lambda_permission")).toEqual([]);
  const invoke = { action: "lambda:InvokeFunction", resource: made("unmoor.aws_lambda_function.")[0].arn };
  const mayInvoke = (context) => allows([JSON.parse(outputs().unmoor.caller_policy)], { ...invoke, context });
  expect([{ "lambda:InvokedViaFunctionUrl": "true" }, {}].map(mayInvoke)).toEqual([true, false]);
  expect(actionsOf(JSON.parse(outputs().zurich.caller_policy))).toEqual(["execute-api:Invoke"]);

  await apply("token");
  expect(doors()).toMatchObject(Array(2).fill({ authorization_type: "NONE" }));
  expect(made("unmoor.aws_lambda_permission")).toHaveLength(2);
  expect(urls()).toEqual(before);
});

test("the sub-module refuses a provider that is signed in to another account", async () => {
  await init(root("token") + moduleOf("astray", `unmoor = module.unmoor.accounts["${FAR}"]`, "/account"));
  await expect(tofu("plan", "-refresh=false", "-target=module.astray")).rejects.toThrow(
    /is for the account 444455556666/,
  );
});
