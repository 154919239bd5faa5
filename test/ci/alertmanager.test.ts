// What infra/kubernetes ships, against the lab and Debian's Alertmanager and promtool.
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect } from "vitest";
import { parseAllDocuments } from "yaml";
import { recognise } from "../../src/events/recognise.ts";
import { createClient } from "../lab/client.ts";
import { freePort, startProgram } from "../lab/processes.ts";
import { TOKENS } from "../lab/unmoor.ts";
import { consistently, eventually, useLab } from "../lab/use-lab.ts";
import { debianProgram, readYaml, run } from "./infra-support.ts";
import { buildInto } from "./worker-support.ts";

const test = useLab();
const RULES = "infra/kubernetes/prometheus-rules.yaml";
const ROUTE = "infra/kubernetes/alertmanager.yaml";

beforeAll(async () => void (await buildInto("alertmanager")));

test("the rules fire at the first scrape that shows a death, and for no healthy node", async () => {
  const promtool = debianProgram("promtool", "prometheus");
  expect(await run(promtool, ["check", "rules", "--lint-fatal", RULES])).toContain("SUCCESS");
  expect(await run(promtool, ["test", "rules", "test/ci/alertmanager-rules.yaml"])).toContain("SUCCESS");
});

test("the route takes each of the rules' alerts, and no other", async () => {
  const amtool = debianProgram("amtool", "prometheus-alertmanager");
  const receiverOf = async (name: string) =>
    (await run(amtool, ["config", "routes", "test", `--config.file=${ROUTE}`, `alertname=${name}`])).split("\n")[0];
  for (const { alert } of readYaml(RULES).groups[0].rules) expect(await receiverOf(alert)).toBe("unmoor");
  expect(await receiverOf("UnmoorDown")).toBe("people");
});

test("Alertmanager, with the shipped route, triggers a release", async ({ lab, onTestFinished }) => {
  const scenario = await lab.scenario({ cloud: "hetzner" });
  const { node, spare, app, dir } = scenario;
  const server = await scenario.serve({ config: { mode: "enforce", policy: { watchEvery: "1h", sweepEvery: "1d" } } });
  await eventually(() => server.logs().some(({ msg }) => msg === "swept"));

  const config = readFileSync(ROUTE, "utf8")
    .replace("https://unmoor.example.com", server.url)
    .replace("/etc/alertmanager/secrets/unmoor", dir);
  writeFileSync(join(dir, "alertmanager.yaml"), config);
  writeFileSync(join(dir, "token"), `${TOKENS.events}\n`);
  const address = `127.0.0.1:${await freePort()}`;
  const output = openSync(join(dir, "alertmanager.log"), "a");
  const alertmanager = startProgram(
    [
      debianProgram("prometheus-alertmanager", "prometheus-alertmanager"),
      "--config.file=alertmanager.yaml",
      "--storage.path=alertmanager",
      `--web.listen-address=${address}`,
      "--cluster.listen-address=",
    ],
    { env: {}, cwd: dir, output },
  );
  closeSync(output);
  onTestFinished(async () => void (await alertmanager.stop()));
  await eventually(async () => (await fetch(`http://${address}/-/ready`)).ok);

  node.powerOff();
  await consistently(() => lab.writes(scenario).length === 0, 2_000);
  const [{ alert, labels }] = readYaml(RULES).groups[0].rules;
  const posted = await fetch(`http://${address}/api/v2/alerts`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify([{ labels: { ...labels, alertname: alert, node: node.name } }]),
  });
  expect(posted.status).toBe(200);
  await app.runningOn(spare);
  expect(JSON.stringify(await server.get("/v1/incidents"))).toContain(`Alertmanager: ${alert}`);
});

test("the read-only tier by itself lets unmoor plan, and change nothing", async ({ lab }) => {
  const scenario = await lab.scenario();
  // A copy under another name, since the lab's own account has both tiers.
  const copyOf = (file: string) =>
    parseAllDocuments(
      readFileSync(`infra/kubernetes/${file}`, "utf8").replace(/(name|namespace): unmoor/g, "$1: reader"),
    ).map((document) => document.toJS());
  const objects = copyOf("rbac.yaml");
  expect(new Set(objects.map(({ metadata }) => metadata.labels["unmoor/tier"]))).toEqual(new Set(["read", "act"]));
  const readTier = objects.filter(({ metadata }) => metadata.labels["unmoor/tier"] === "read");
  for (const object of [...readTier, ...copyOf("token.yaml")]) await lab.admin.create(object);
  // The lab does not run the controller that would fill in that Secret.
  const tokenPath = "/api/v1/namespaces/reader/serviceaccounts/reader/token";
  const { token } = (await lab.admin.request("POST", tokenPath, { spec: {} })).status;

  scenario.node.powerOff();
  const env = { KUBECONFIG: lab.controlPlane.kubeconfig(scenario.proxy.url, token) };
  expect((await scenario.unmoor(["plan"], { env })).stdout).toContain(scenario.node.name);

  const reader = createClient({ url: lab.controlPlane.url, ca: lab.controlPlane.tls.ca, token });
  const review = { spec: { namespace: scenario.id } };
  const { status } = await reader.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", review);
  reader.close();
  const granted = status.resourceRules.filter(({ resources }) => !resources[0].startsWith("selfsubject"));
  expect([...new Set(granted.flatMap(({ verbs }) => verbs))].sort()).toEqual(["get", "list", "watch"]);
});

test("the API server accepts every field of cloudflared's Deployment", async ({ lab }) => {
  const path = "/apis/apps/v1/namespaces/unmoor/deployments?dryRun=All&fieldValidation=Strict";
  const created = await lab.admin.request("POST", path, readYaml("infra/cloudflare/tunnel/cloudflared.yaml"));
  expect(created.spec.replicas).toBe(2);
});

test("the event exporter's rules pass on just the reasons that unmoor reads", () => {
  const rules = readYaml("infra/kubernetes/event-exporter.yaml").route.routes[0].match;
  const passed = rules.flatMap(({ kind, reason }) => reason.match(/\w+/g).map((each) => [kind.slice(1, -1), each]));
  const message = "cannot attach: volume node affinity conflict";
  for (const [kind, reason] of passed) {
    expect(recognise({ involvedObject: { kind, name: "a" }, reason, message }), reason).toHaveLength(1);
  }
  const read = readFileSync("src/events/kubernetes-event.ts", "utf8").match(/(?<=^ {2}\[")\w+ \w+/gm);
  expect(passed.map(([kind, reason]) => `${kind.toLowerCase()} ${reason}`).sort()).toEqual(read?.sort());
});
