// The module applied to moto, and the bundle that it uploaded run against the lab under the policy that it applied.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  CreateEventBusCommand,
  EventBridgeClient,
  PutEventsCommand,
  PutRuleCommand,
  PutTargetsCommand,
} from "@aws-sdk/client-eventbridge";
import { CreateSecretCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { CreateQueueCommand, GetQueueAttributesCommand, SQSClient } from "@aws-sdk/client-sqs";
import { PutParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { afterAll, beforeAll, expect, vi } from "vitest";
import type { Json } from "../lab/client.ts";
import { stateChange } from "../lab/events.ts";
import { TOKENS } from "../lab/unmoor.ts";
import { consistently, eventually, useLab } from "../lab/use-lab.ts";
import { actionsOf, allows } from "./aws-iam.ts";
import { ACCOUNT, parameter, REGION, startMoto } from "./aws-moto.ts";
import { eks, hcl, openWorkspace } from "./aws-tofu.ts";
import { drainQueue, runDeployed } from "./lambda-deployed.ts";

const moto = await startMoto();
const workspace = await openWorkspace(moto);
vi.stubEnv("UNMOOR_BIN", join(workspace.dist, "cli/unmoor.js"));
const sqs = new SQSClient(moto.options);
const bus = new EventBridgeClient(moto.options);
const ssm = new SSMClient(moto.options);
afterAll(() => workspace.close().finally(moto.stop));

const sample = (name: string) =>
  JSON.parse(readFileSync(new URL(`../fixtures/events/aws-${name}.json`, import.meta.url), "utf8"));
const tagged = (cluster: string) => ({ machine: { tags: { [`kubernetes.io/cluster/${cluster}`]: "owned" } } });
const ROLE = "arn:aws:iam::444455556666:role/unmoor";

async function publish(event): Promise<void> {
  const entry = { Source: event.source, DetailType: event["detail-type"], Detail: JSON.stringify(event.detail) };
  await bus.send(new PutEventsCommand({ Entries: [entry] }));
}

/** Where the events that unmoor publishes end up. */
async function subscribe(name: string): Promise<string> {
  const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: name }));
  const [EventBusName, Arn] = [name, `arn:aws:sqs:${REGION}:${ACCOUNT}:${name}`];
  await bus.send(new CreateEventBusCommand({ Name: name }));
  await bus.send(new PutRuleCommand({ Name: name, EventBusName, EventPattern: '{"source":["unmoor"]}' }));
  await bus.send(new PutTargetsCommand({ Rule: name, EventBusName, Targets: [{ Id: "queue", Arn }] }));
  return QueueUrl;
}

let outputs: Json;
let newsQueue: string;
beforeAll(async () => {
  const SecretString = JSON.stringify({ operator: TOKENS.operator });
  const { ARN } = await new SecretsManagerClient(moto.options).send(
    new CreateSecretCommand({ Name: "unmoor", SecretString }),
  );
  await ssm.send(
    new PutParameterCommand({ Name: "/unmoor/events", Value: `${TOKENS.events}\n`, Type: "SecureString" }),
  );
  newsQueue = await subscribe("news");
  const secrets = { UNMOOR_TOKEN: `${ARN}:operator`, UNMOOR_EVENTS_TOKEN: parameter("unmoor/events") };
  const copies = {
    observing: { secrets, config: { clusters: [eks("observing")] } },
    enforcing: {
      secrets,
      config: { mode: "enforce", notify: [{ eventbridge: { bus: "news" } }], clusters: [eks("enforcing")] },
    },
    draining: {
      secrets,
      lifecycle_hooks: ["unmoor-terminate"],
      config: { mode: "enforce", policy: { drainOnNotice: true, fence: "off" }, clusters: [eks("draining")] },
    },
    remote: {
      secrets: { URL: parameter("url"), CA: parameter("ca"), TOKEN: parameter("token") },
      config: {
        policy: { fence: "auto", silentFor: "15s" },
        clusters: [
          {
            name: "remote",
            mode: "enforce",
            servers: [`\${URL}`],
            ca: `\${CA}`,
            token: `\${TOKEN}`,
            aws: { roleArn: ROLE },
          },
        ],
      },
    },
    idle: {
      secrets: {},
      vpc: { subnet_ids: ["subnet-1"], security_group_ids: ["sg-1"] },
      config: { clusters: [eks("idle")] },
    },
  };
  await workspace.init(`
    module "unmoor" {
      for_each = ${hcl(copies)}
      source   = "./unmoor/infra/aws"
      name     = each.key
      config   = each.value.config
      secrets  = each.value.secrets
      vpc      = lookup(each.value, "vpc", null)
      lifecycle_hooks = lookup(each.value, "lifecycle_hooks", [])
      alarms   = false # moto does not speak the provider's protocol for them.
    }
    output "all" { value = module.unmoor }`);
  await workspace.tofu("apply", "-auto-approve", "-parallelism=50");
  outputs = JSON.parse(await workspace.tofu("output", "-json", "all"));
});

const test = useLab();

async function deploy({ lab, onTestFinished }, name: string, options = {}) {
  const scenario = await lab.scenario({ ...tagged(name), ...options });
  const deployed = await runDeployed({ moto, workspace, lab, scenario, name, outputs: outputs[name] });
  onTestFinished(({ task }) => {
    if (task.result.state === "fail") console.error(`What ${name} said:\n${deployed.lines.join("\n").slice(-20_000)}`);
    return deployed.close();
  });
  return { ...scenario, ...deployed };
}

test("an event on the bus moves a pod, with no timer running", async ({ lab, onTestFinished }) => {
  const { node, spare, app, poll, request, actions, lines } = await deploy({ lab, onTestFinished }, "enforcing");
  poll();
  node.powerOff();
  await publish(stateChange(node, "stopped"));
  await app.runningOn(spare);

  // Only delayed messages can have brought the looks that follow the new pod.
  const news = [];
  await eventually(async () => {
    news.push(...(await drainQueue(sqs, newsQueue)));
    expect(news.map((event) => event["detail-type"])).toContain("incident.recovered");
  });
  const { json } = await request("GET", "/v1/incidents", { token: TOKENS.operator });
  const [incident] = json.incidents;
  expect(incident).toMatchObject({ state: "recovered", trigger: "EC2 state change: stopped" });
  expect(news.at(-1)).toMatchObject({
    source: "unmoor",
    detail: { cluster: "enforcing", incident: incident.id, subject: `node/${node.name}` },
  });
  expect(actions()).toEqual(expect.arrayContaining(["eks:DescribeCluster", "ec2:DetachVolume", "events:PutEvents"]));
  // The doctor's dry runs must be within the policy too.
  expect((await request("GET", "/v1/doctor", { token: TOKENS.operator })).statusCode).toBe(200);
  expect(actions()).toContain("ec2:StopInstances");
  expect(lines.join()).not.toMatch(/lab-\w+-token|k8s-aws-v1/);
});

test("in observe mode it reports, and has no right to act", async ({ lab, onTestFinished }) => {
  const it = await deploy({ lab, onTestFinished }, "observing");
  it.node.terminate();
  const posted = await it.request("POST", `/v1/events?token=${TOKENS.events}`, { body: stateChange(it.node) });
  expect(posted.statusCode).toBe(202);
  // Nothing has polled the queue yet, so that one invocation has done the looking.
  const status = await it.request("GET", "/v1/status", { token: TOKENS.operator });
  expect(status.body).toContain('"observing"');
  expect(status.body).toContain("unmoor is in observe mode");
  expect((await it.request("GET", "/v1/status")).statusCode).toBe(401);
  const signedIn = await it.request("POST", "/sign-in", { body: `token=${TOKENS.operator}` });
  const page = await it.request("GET", "/", { cookies: ["theme=dark", signedIn.cookies[0].split(";")[0]] });
  expect(page).toMatchObject({ statusCode: 200, body: expect.stringContaining(it.node.name) });

  const config = { clusters: [eks("observing")] };
  const fromShell = await it.unmoor(["plan"], { config, env: { ...it.awsEnv, AWS_REGION: undefined } });
  expect(fromShell.stdout).toContain("as unmounted");

  it.poll();
  await it.tick();
  const metrics = await eventually(() => it.logs().find((line) => line._aws) ?? false);
  expect(metrics).toMatchObject({ Cluster: "observing", GoodSweep: 1, OpenIncidents: 1 });
  expect(metrics._aws.CloudWatchMetrics[0].Namespace).toBe("observing");
  expect(lab.writes().filter(({ what }) => it.isNamedIn(what) || what.includes(it.node.name))).toEqual([]);
  const outward = actionsOf(it.policy).filter((action) => !/^(logs|sqs|dynamodb):/.test(action));
  expect(outward.filter((action) => !/:(Describe|Get)/.test(action))).toEqual([]);
  expect(workspace.accessEntries.get("observing").kubernetesGroups).toEqual(["unmoor-read"]);
});

test("the ticks alone find a hung machine in another account, fence it and restart it", async ({
  lab,
  onTestFinished,
}) => {
  const it = await deploy({ lab, onTestFinished }, "remote", { spares: 2 });
  const { tls, unmoor } = lab.controlPlane;
  for (const [Name, Value] of Object.entries({ url: it.proxy.url, ca: tls.ca, token: unmoor.token })) {
    await ssm.send(new PutParameterCommand({ Name, Value, Type: "SecureString" }));
  }
  it.poll();
  await it.tick();
  const ticking = setInterval(it.tick, 60_000);
  onTestFinished(() => clearInterval(ticking));
  it.node.hang();
  await eventually(() => it.nodes.slice(1).some((node) => it.app.podOn(node)), 120_000);
  await eventually(() => it.actions().includes("ec2:StartInstances"));
  expect(it.actions()).toEqual(expect.arrayContaining(["sts:AssumeRole", "ec2:StopInstances", "ec2:DetachVolume"]));
  expect(actionsOf(it.policy).filter((action) => action.startsWith("ec2:"))).toEqual([]);
  expect(outputs.remote.url ?? null).toBeNull();
});

test("a notice drains a node if it came through the queue, and not over HTTP", async ({ lab, onTestFinished }) => {
  const it = await deploy({ lab, onTestFinished }, "draining");
  const notice = sample("asg-terminate-lifecycle");
  const { AutoScalingGroupName: group, LifecycleHookName: name, LifecycleActionToken: token } = notice.detail;
  const hook = { instanceId: it.node.id, group, name, token, result: undefined };
  it.ec2.lifecycleActions.push(hook);
  notice.detail.EC2InstanceId = it.node.id;
  it.poll();

  expect((await it.request("POST", "/v1/events", { token: TOKENS.operator, body: notice })).statusCode).toBe(202);
  await consistently(async () => expect(await lab.marks(it.node)).toEqual([]), 2_000);
  await publish(notice);
  await it.app.runningOn(it.spare);
  await eventually(() => expect(hook.result).toBe("CONTINUE"));
  expect(actionsOf(it.policy)).not.toContain("ec2:StopInstances");
});

test("a message that cannot be read ends among the dead letters, and its batch goes on", async ({
  lab,
  onTestFinished,
}) => {
  const it = await deploy({ lab, onTestFinished }, "idle", { volumes: 0 });
  const kinds = ["ec2-state-change", "spot-interruption", "rebalance-recommendation", "health-retirement"];
  const events = [...kinds, "health-degraded", "asg-terminate-lifecycle", "ebs-volume-notification"].map(sample);
  const ignored = sample("cloudtrail-detach-volume");
  // The alarm's rule is missing here, since moto cannot match within a list of objects.
  for (const event of [...events, ignored]) await publish(event);
  const arrived = (await drainQueue(sqs, it.queueUrl)).map(({ detail }) => detail);
  for (const { detail } of events) expect(arrived).toContainEqual(detail);
  expect(arrived).not.toContainEqual(ignored.detail);

  await it.send({ hello: "world" });
  await it.send({ cluster: "idle", job: { kind: "sweep" } });
  await it.send({ cluster: "since-removed", job: { kind: "watch" } });
  it.poll();
  await eventually(() => it.logs().some(({ msg }) => msg === "swept"));
  const letters = [];
  await eventually(
    async () => letters.push(...(await drainQueue(sqs, outputs.idle.dead_letter_queue_url))) > 0,
    120_000,
  );
  expect(letters).toEqual([{ hello: "world" }]);
  const tries = it.logs().filter(({ msg }) => msg?.startsWith("a message failed"));
  expect(tries.map(({ tries }) => tries)).toEqual([1, 2, 3, 4, 5]);
  await expect(it.invoke({ hello: "world" })).rejects.toThrow(/only messages from its queue/);

  const network = { action: "ec2:CreateNetworkInterface", resource: "*" };
  const fromCode = { "lambda:SourceFunctionArn": `arn:aws:lambda:${REGION}:${ACCOUNT}:function:idle` };
  expect([{}, fromCode].map((context) => allows([it.policy], { ...network, context }))).toEqual([true, false]);
});

test("the queue admits only its own rules and function, and the role only tagged machines", async () => {
  const QueueUrl = `${moto.url}/${ACCOUNT}/enforcing`;
  const { Attributes } = await sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ["All"] }));
  const admin = { Statement: [{ Effect: "Allow", Action: "*", Resource: "*" }] };
  const maySend = (context, ...own) =>
    allows([JSON.parse(Attributes.Policy), ...own], {
      action: "sqs:SendMessage",
      resource: Attributes.QueueArn,
      context,
    });
  const rule = (name: string) => ({
    "aws:PrincipalServiceName": "events.amazonaws.com",
    "aws:SourceArn": `arn:aws:events:${REGION}:${ACCOUNT}:rule/${name}`,
  });
  expect(maySend(rule("enforcing-tick"))).toBe(true);
  expect(maySend(rule("enforcing-forged"))).toBe(false);
  expect(maySend({ "aws:PrincipalArn": outputs.enforcing.role_arn }, admin)).toBe(true);
  expect(maySend({ "aws:PrincipalArn": `arn:aws:iam::${ACCOUNT}:role/admin` }, admin)).toBe(false);

  const policy = JSON.parse(outputs.remote.cluster_policies.remote);
  const resource = `arn:aws:ec2:${REGION}:${ACCOUNT}:instance/i-1`;
  const may = (action: string, cluster: string) =>
    allows([policy], { action, resource, context: { [`aws:ResourceTag/kubernetes.io/cluster/${cluster}`]: "owned" } });
  expect(may("ec2:StopInstances", "remote")).toBe(true);
  expect(may("ec2:StopInstances", "another")).toBe(false);
  expect(may("ec2:DetachVolume", "another")).toBe(false);
  expect(may("ec2:TerminateInstances", "remote")).toBe(false);
  expect(workspace.recursion.get("enforcing")).toEqual({ RecursiveLoop: "Allow" });
  const { Policy } = await (await moto.fetchFrom("lambda", "/2015-03-31/functions/enforcing/policy")).json();
  expect(actionsOf(JSON.parse(Policy))).toEqual(["lambda:InvokeFunction", "lambda:InvokeFunctionUrl"]);
});
