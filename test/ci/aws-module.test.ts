// What moto cannot apply is checked in the plan.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { renderEmbeddedMetrics } from "../../src/http/metrics/cloudwatch.ts";
import { benchLambda, LAMBDA_TARGETS } from "../bench/lambda.ts";
import { startControlPlane } from "../lab/control-plane.ts";
import { eventually } from "../lab/wait.ts";
import { allows } from "./aws-iam.ts";
import { ACCOUNT, parameter, startMoto } from "./aws-moto.ts";
import { hcl, moduleOf as module, openWorkspace } from "./aws-tofu.ts";

const moto = await startMoto();
const { init, tofu, tofuWith, dir, dist, close } = await openWorkspace(moto);
afterAll(() => close().finally(moto.stop));

const read = (path: string): string => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const PROD = '{ name = "prod", eks = { name = "prod", region = "eu-west-1" } }';

const secretsOf = (...names: string[]): string =>
  `secrets = ${hcl(Object.fromEntries(names.map((name) => [name, parameter(name)])))}`;

/** The words of each error of a plan. */
async function complaintsOf(changed = {}): Promise<string[]> {
  const stdout = await tofuWith(changed, "plan", "-json").catch((error) => error.stdout);
  const errors = stdout
    .trim()
    .split("\n")
    .flatMap((line) => JSON.parse(line).diagnostic ?? []);
  return errors.filter(({ severity }) => severity === "error").map(({ detail }) => detail.replace(/\s+/g, " "));
}

test("the bundle is within its target, and has no client for PostgreSQL", () => {
  expect(benchLambda({ dist, rounds: 1 }).bundleBytes).toBeLessThanOrEqual(LAMBDA_TARGETS.bundleBytes);
  const notices = readFileSync(join(dist, "lambda/THIRD-PARTY-NOTICES.txt"), "utf8");
  expect(notices).toMatch(/^hono /m);
  expect(notices).not.toMatch(/^pg[ -]/m);
});

test("the module is tidy, and plans the docs' example and a cluster that is yet to be created", async () => {
  const [, example] = /```hcl\n(module .*?)```/s.exec(read("docs/deploy-aws.md"));
  writeFileSync(join(dir, "unmoor.yaml"), /```yaml\n(.*?)```/s.exec(read("docs/deploy-aws.md"))[1]);
  const mixed = `
    name = "mixed"
    lifecycle_hooks = ["drain"]
    vpc = { subnet_ids = ["subnet-1", "subnet-2"], security_group_ids = ["sg-1"] }
    kms_key_arns = ["arn:aws:kms:us-east-1:111122223333:key/1"]
    config = {
      notify = [{ eventbridge = null }, { slack = { url = "$\${SLACK_URL}" } }]
      clusters = [
        { name = "new", mode = "Enforce", policy = { fence = false }, eks = { name = terraform_data.cluster.id, region = "eu-north-1" } },
        { name = "far", eks = { name = "far", region = "us-west-2" }, aws = { roleArn = terraform_data.cluster.id } },
        { name = "edge", servers = ["https://edge.example"], token = "$\${EDGE}", hetzner = { token = "$\${HCLOUD_TOKEN}" } },
      ]
    }`;
  const listed = `
    name = "listed"
    ${secretsOf("WIDE", "OTHER")}
    lifecycle_hooks = ["drain"]
    config = {
      mode = "enforce"
      policy = { terminationHooks = "backup" }
      clusters = [{
        name = "wide", servers = ["https://wide.example"], token = "$\${WIDE}"
        sources = [
          { name = "north", aws = { region = "eu-north-1" } },
          { name = "west", aws = { region = "us-west-2", roleArn = "arn:aws:iam::444455556666:role/unmoor" } },
          { name = "second", hetzner = { token = "$\${OTHER}" } },
        ]
      }]
    }`;
  const output = 'output "policies" {\nvalue = module.listed.cluster_policies\n}\n';
  const later = 'resource "terraform_data" "cluster" {}\n';
  await init(
    example.replace("./node_modules/", "./") + later + module("mixed", mixed) + module("listed", listed) + output,
  );
  await tofu("fmt", "-check", "-diff", "-recursive", "unmoor/infra/aws");
  await tofu("validate");
  await tofu("plan", "-out=plan");
  const { resource_changes: changes, output_changes: outputs } = JSON.parse(await tofu("show", "-json", "plan"));
  const planned = (start: string) =>
    changes.filter(({ address }) => address.startsWith(`module.${start}`)).map(({ change }) => change.after);

  expect(planned("mixed.aws_eks_access_entry")).toMatchObject([
    { region: "eu-north-1", kubernetes_groups: ["unmoor-act", "unmoor-read"] },
  ]);
  expect(planned("mixed.aws_lambda_function.")).toMatchObject([
    { vpc_config: [{ subnet_ids: ["subnet-1", "subnet-2"] }] },
  ]);
  const hooksOf = (name: string) =>
    JSON.parse(planned(`${name}.aws_cloudwatch_event_rule.this["lifecycle-hook"]`)[0].event_pattern).detail;
  expect([hooksOf("unmoor"), hooksOf("mixed")]).toEqual([undefined, { LifecycleHookName: ["drain"] }]);
  expect(hooksOf("listed")).toEqual({ LifecycleHookName: ["backup", "drain"] });
  expect(Object.keys(outputs.policies.after)).toEqual(["wide/west"]);
  const west = JSON.parse(outputs.policies.after["wide/west"]);
  const grant = (context = {}) => ({
    action: "kms:CreateGrant",
    resource: "arn:aws:kms:us-west-2:444455556666:key/1",
    context,
  });
  const byEc2 = { "kms:GrantIsForAWSResource": "true", "kms:ViaService": "ec2.us-west-2.amazonaws.com" };
  expect([allows([west], grant(byEc2)), allows([west], grant())]).toEqual([true, false]);
  expect(planned("mixed.aws_lambda_function_url")).toEqual([]);
  expect(planned("mixed.aws_cloudwatch_metric_alarm")).toHaveLength(4);

  const line = JSON.parse(renderEmbeddedMetrics({ cluster: "prod", incidents: [] }, 0));
  const [{ Namespace, Dimensions, Metrics }] = line._aws.CloudWatchMetrics;
  const [deadLetters, noSweep] = planned("unmoor.aws_cloudwatch_metric_alarm");
  expect(deadLetters.dimensions).toEqual({ QueueName: "unmoor-dead-letters" });
  expect(noSweep).toMatchObject({ namespace: Namespace, treat_missing_data: "breaching" });
  expect(noSweep.dimensions).toEqual(Object.fromEntries(Dimensions[0].map((name) => [name, line[name]])));
  expect(Metrics).toContainEqual(expect.objectContaining({ Name: noSweep.metric_name }));
});

const cluster = (keys: string): string => `config = { clusters = [{ name = "a", ${keys} }] }`;
const EKS = 'eks = { name = "a", region = "eu-west-1" }';

// A refused variable ends the plan before any config is judged, so the two kinds are planned apart.
test.for<[string, Record<string, string>]>([
  [
    "the module's",
    {
      "must list its clusters": "config = {}",
      "holds a secret": cluster('servers = ["https://a.example"], token = "hunter2"'),
      "never the secret itself": `${cluster(EKS)}\nsecrets = { UNMOOR_TOKEN = "hunter2" }`,
    },
  ],
  [
    "the function's",
    {
      "no kubeconfig or other file": cluster('kubeconfig = "a.conf"'),
      "clusters[0].eks.region": cluster('eks = { name = "a" }'),
      silentFr: `${cluster(`${EKS}, policy = { silentFr = "1m" }`)}\nsecrets = { UNMOOR_TOKEN = terraform_data.later.id }`,
      "needs the variable KUBE_TOKEN": cluster('servers = ["https://a.example"], token = "$${KUBE_TOKEN}"'),
    },
  ],
])("each mistake is refused by the plan, in %s words", async ([, mistakes]) => {
  const modules = Object.values(mistakes).map((body, index) => module(`m${index}`, body));
  await init(`resource "terraform_data" "later" {}\n${modules.join("")}`);
  const complaints = await complaintsOf({ KUBE_TOKEN: "the planning machine's own" });
  for (const words of Object.keys(mistakes)) expect(complaints).toContainEqual(expect.stringContaining(words));
  expect(complaints).toHaveLength(modules.length);
});

test("a runner with no Node.js is told so, and plans once the check is off, up to Lambda's last byte", async () => {
  const configOf = (padding: number) => ({
    $schema: `é<"${"x".repeat(padding)}`,
    clusters: [{ name: "prod", eks: { name: "prod", region: "eu-west-1" } }],
  });
  // As Lambda's refusal shows it: "String measured: {…}". OpenTofu writes a < as an escape.
  const queueUrl = `https://sqs.us-east-1.amazonaws.com/${ACCOUNT}/unmoor`;
  const settings = JSON.stringify({ name: "unmoor", table: "unmoor", queueUrl, secrets: {}, config: configOf(0) });
  const room = 4096 - Buffer.byteLength(JSON.stringify({ UNMOOR_LAMBDA: settings.replace("<", "\\u003c") }));
  const sized = (name: string, padding: number) =>
    module(name, `check_config = false\nconfig = ${hcl(configOf(padding))}`);
  await init(sized("fits", room) + sized("over", room + 1) + module("checked", `config = { clusters = [${PROD}] }`));
  expect((await complaintsOf({ PATH: "" })).sort()).toEqual([
    expect.stringContaining("take 4097 bytes"),
    expect.stringMatching(/"node".*not found/),
  ]);
});

test("the access entry's groups get the two tiers of rights", async () => {
  const { admin, stop } = await startControlPlane({ apiServerOnly: true });
  onTestFinished(stop);
  for (const document of parseAllDocuments(read("infra/aws/rbac.yaml"))) await admin.create(document.toJS());
  async function may(groups: string[], resourceAttributes: object): Promise<boolean> {
    const spec = { user: "a role", groups, resourceAttributes };
    return (await admin.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).status.allowed;
  }
  const leases = { verb: "list", group: "coordination.k8s.io", resource: "leases", namespace: "kube-node-lease" };
  await eventually(() => may(["unmoor-read", "unmoor-act"], { verb: "delete", resource: "pods" }));
  await eventually(() => may(["unmoor-read"], leases));
  expect(await may(["unmoor-read"], { verb: "list", resource: "nodes" })).toBe(true);
  expect(await may(["unmoor-read"], { verb: "delete", resource: "pods" })).toBe(false);
});
