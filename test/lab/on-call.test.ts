// explain, doctor, init and rehearsals, through the real command and a real control plane.
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { enforcing, incidentsOf, signedInBy } from "./cases/support.ts";
import type { Json } from "./client.ts";
import { EC2_KEYS } from "./emulators/ec2.ts";
import { HETZNER_TOKENS } from "./emulators/hetzner.ts";
import { OS_APPLICATION_CREDENTIAL } from "./emulators/openstack-keystone.ts";
import type { Lab } from "./lab.ts";
import type { Scenario } from "./scenario.ts";
import { type RunOptions, TOKENS } from "./unmoor.ts";
import { eventually, useLab } from "./use-lab.ts";

const test = useLab();

const flat = (text: string) => text.replace(/\s+/g, " ");
const explain = async (s: Scenario, target: string) => (await s.unmoor(["explain", target, "--json"])).json;
const actionsOf = ({ steps, later }: Json) => [...steps, ...later].map(({ action }) => action);
const enforce = { mode: "enforce" };

async function doctor(s: Scenario, options?: RunOptions) {
  const { code, json } = await s.unmoor(["doctor", "--json"], options);
  const { findings } = json.clusters[0];
  const said = (status: string): string[] =>
    findings.filter((each) => each.status === status).map(({ check, summary }) => `${check}: ${summary}`);
  return { code, ok: said("ok"), warn: said("warn"), fail: said("fail") };
}

const signedInByInit = (lab: Lab, s: Scenario) =>
  signedInBy(lab, s, readFileSync(join(s.dir, "unmoor-rbac.yaml"), "utf8"));

test("explain follows a pod from healthy to stranded, and its command mends it", async ({ lab }) => {
  const s = await lab.scenario();
  const target = `pod/${s.id}/app-0`;
  expect(await explain(s, target)).toMatchObject({ state: "healthy", blockers: [], next: "Nothing." });

  s.node.powerOff();
  const { state, chain, command } = await explain(s, target);
  expect([state, command]).toEqual(["actionable", `unmoor release node/${s.node.name}`]);
  expect(chain.map(({ kind }) => kind)).toEqual(["pod", "claim", "volume", "attachment", "node", "machine"]);
  const { stdout } = await s.unmoor(["explain", `volume/${s.app.disks[0].id}`]);
  expect(flat(stdout)).toContain(`cloud ${s.app.disks[0].id} is attached to ${s.node.id}`);
  expect(stdout.split("\n").length).toBeLessThan(32);
  expect(lab.writes(s, { events: true })).toEqual([]);
  expect(() => statSync(join(s.dir, "unmoor.db"))).toThrow("ENOENT");

  expect((await s.unmoor(command.split(" ").slice(1))).code).toBe(0);
  await s.app.runningOn(s.spare);
});

test("explain says when the trouble is not unmoor's", async ({ lab }) => {
  const s = await lab.scenario({ kind: "Deployment" });
  const pod = (name: string, spec: Json) => ({
    kind: "Pod",
    metadata: { name, namespace: s.id },
    spec: { containers: [{ name: "main", image: "main" }], ...spec },
  });
  const request = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } }, storageClassName: "" };
  await lab.admin.create({ kind: "PersistentVolumeClaim", metadata: { name: "new", namespace: s.id }, spec: request });
  await lab.admin.create(pod("unbound", { volumes: [{ name: "v", persistentVolumeClaim: { claimName: "new" } }] }));
  await lab.admin.create(pod("picky", { nodeSelector: { gpu: "yes" } }));
  await s.node.patch({ spec: { unschedulable: true } });
  await lab.admin.patch("Deployment", `${s.id}/app`, { spec: { template: { metadata: { annotations: { v: "2" } } } } });
  const rolled = await eventually(() => s.app.pods().find(({ spec }) => spec.nodeName === s.spare.name) ?? false);

  const rolling = await explain(s, `pod/${s.id}/${rolled.metadata.name}`);
  expect(rolling).toMatchObject({ state: "not-ours", next: expect.stringContaining("Recreate") });
  expect(await explain(s, `pod/${s.id}/unbound`)).toMatchObject({
    state: "not-ours",
    command: `kubectl -n ${s.id} describe pvc new`,
  });
  expect(await explain(s, `pod/${s.id}/picky`)).toMatchObject({
    state: "not-ours",
    blockers: [expect.stringContaining("node affinity/selector")],
  });
  expect(await s.unmoor(["explain", `pod/${s.id}/nobody`])).toMatchObject({ code: 2, stdout: "" });
  expect(lab.writes(s, { events: true })).toEqual([]);
});

test.for([
  ["aws", { AWS_ACCESS_KEY_ID: EC2_KEYS.readOnly }, { AWS_ACCESS_KEY_ID: EC2_KEYS.otherAccount }, "ec2:DetachVolume"],
  ["hetzner", { HCLOUD_TOKEN: HETZNER_TOKENS.readOnly }, { HCLOUD_TOKEN: HETZNER_TOKENS.otherProject }, "write"],
] as const)("doctor tells good credentials for %s from read-only and foreign ones", async (row, { lab }) => {
  const [cloud, readOnly, foreign, call] = row;
  const s = await lab.scenario({ cloud });
  const good = await doctor(s, { config: enforce });
  expect(good).toMatchObject({ code: 0, fail: [] });
  expect(good.ok).toContain(`cloud: ${cloud}: the credentials see this cluster's 2 machines and 1 disk.`);
  expect(good.ok).toContainEqual(expect.stringContaining(call));

  const weak = await doctor(s, { config: enforce, env: readOnly });
  expect([weak.code, weak.fail[0]]).toEqual([1, expect.stringMatching(`may not use .*${call}`)]);
  const lost = await doctor(s, { env: foreign });
  expect([lost.code, lost.fail]).toEqual([
    1,
    [expect.stringContaining("No source can prove dead"), expect.stringContaining("though their kubelets report")],
  ]);

  // Hetzner is asked to start server 0, which cannot exist.
  const asked = lab.writes(s, { events: true }).map(({ what, status }) => [what, status]);
  const probe = "POST /servers/0/actions/poweron";
  expect(asked).toEqual(cloud === "aws" ? [] : [404, 401].map((status) => [probe, status]));
});

test("doctor warns of an OpenStack application credential", async ({ lab }) => {
  const s = await lab.scenario({ cloud: "openstack" });
  const { id, secret } = OS_APPLICATION_CREDENTIAL;
  const env = { OS_PASSWORD: undefined, OS_APPLICATION_CREDENTIAL_ID: id, OS_APPLICATION_CREDENTIAL_SECRET: secret };
  const orphans = expect.stringContaining("orphaned attachment");
  const config = { notify: [{ ntfy: { url: "http://127.0.0.1:9/topic" } }], policy: { fence: "auto" } };
  const byPassword = await doctor(s, { config });
  expect(byPassword.warn).not.toContainEqual(orphans);
  expect(byPassword.ok).toContain("approvals: When unmoor needs a person, it tells ntfy.");
  expect(await doctor(s, { env })).toMatchObject({ code: 0, warn: expect.arrayContaining([orphans]) });
  expect(lab.writes(s, { events: true })).toEqual([]);
});

test("doctor finds nodes without ids, and an API address that is one node's", async ({ lab }) => {
  const s = await lab.scenario({ node: { providerId: "k3s" } });
  const [bare, single] = await Promise.all([s.addNode({ cloud: "metal" }), s.addNode({ providerId: "none" })]);
  const addresses = [{ type: "InternalIP", address: "127.0.0.1" }];
  await lab.admin.patch("Node", s.spare.name, { status: { addresses } }, "status");
  const { warn } = await doctor(s);
  expect(warn).toContainEqual(expect.stringContaining(`No source can prove dead, or fence: ${bare.name}.`));
  expect(warn).toContainEqual(expect.stringContaining(`Only one record gives the id of ${single.name},`));
  expect(warn).toContainEqual(expect.stringContaining(`is that of the node ${s.spare.name}.`));

  s.proxy.cutOff();
  expect(await doctor(s)).toMatchObject({ code: 1, fail: [expect.stringMatching(/^cluster: Cannot list/)] });
});

test("unmoor frees a deleted node's volume with exactly the config and the RBAC that init wrote", async ({ lab }) => {
  const s = await lab.scenario();
  expect((await s.unmoor(["init", "--mode", "enforce"])).code).toBe(0);
  const env = await signedInByInit(lab, s);
  const { code, ok } = await doctor(s, { env });
  expect([code, ok]).toEqual([0, expect.arrayContaining([expect.stringMatching(/every right.* drain a node/)])]);
  const greedy = await doctor(s, { env, config: { ...enforce, policy: { drainOnNotice: true } } });
  expect(greedy.fail).toEqual(["rights: unmoor cannot drain a node: it may not create pods/eviction."]);

  s.node.terminate();
  await s.node.deleteNode();
  const { json } = await s.unmoor(["release", `node/${s.node.name}`, "--json"], { env });
  expect(json.incident.state).toBe("recovered");
  expect(json.incident.steps.filter(({ result }) => result === "refused")).toEqual([]);
  await s.app.runningOn(s.spare);
});

test("with the RBAC of init --read-only, unmoor can look, and doctor says that it cannot act", async ({ lab }) => {
  const s = await lab.scenario();
  expect((await s.unmoor(["init", "--read-only"])).code).toBe(0);
  const env = await signedInByInit(lab, s);
  const cannot = expect.arrayContaining([expect.stringContaining("cannot free a volume: it may not patch nodes")]);
  expect(await doctor(s, { env })).toMatchObject({ code: 0, warn: cannot });
  expect(await doctor(s, { env, config: enforce })).toMatchObject({ code: 1, fail: cannot });
});

test("a snapshot replays offline, and its rehearsal is what a real death then brings", async ({ lab }) => {
  const s = await lab.scenario({ cloud: "hetzner", podLabels: { private: "label-value" } });
  const assume = ["--assume", `node/${s.node.name}=off`];
  const offline = { env: Object.fromEntries(Object.keys(s.env).map((name) => [name, undefined])) };
  const [before, after] = [join(s.dir, "before.json"), join(s.dir, "after.json")];
  writeFileSync(before, "", { mode: 0o644 });
  expect((await s.unmoor(["plan", "--save", before, "--json"])).json.reports[0].plans).toEqual([]);
  expect(statSync(before).mode & 0o777).toBe(0o600);
  for (const secret of [HETZNER_TOKENS.full, lab.controlPlane.unmoor.token, "label-value"]) {
    expect(readFileSync(before, "utf8")).not.toContain(secret);
  }

  s.node.powerOff();
  const [real] = (await s.unmoor(["plan", "--save", after, "--json"])).json.reports;
  const [live] = (await s.unmoor(["plan", "--json"])).json.reports;
  expect(actionsOf(real.plans[0])).toEqual(["keepOff", "forgetMounts", "delete"]);
  expect(real.plans[0].steps).toEqual(live.plans[0].steps);

  const calls = () => [s.proxy.requests.length, s.hetzner.count()];
  const callsBefore = calls();
  const [replayed] = (await s.unmoor(["plan", "--from", after, "--json"], offline)).json.reports;
  expect(replayed).toEqual({ ...real, savedAtMs: expect.any(Number) });
  const [rehearsed] = (await s.unmoor(["plan", "--from", before, ...assume, "--json"], offline)).json.reports;
  // A rehearsal has the Node NotReady already, so nothing needs to be kept off it.
  const summaries = ({ steps, later }: Json) =>
    [...steps, ...later].flatMap(({ action, summary }) => (action === "keepOff" ? [] : summary));
  expect(summaries(rehearsed.plans[0])).toEqual(summaries(real.plans[0]));
  expect(calls()).toEqual(callsBefore);
  expect(lab.writes(s, { events: true })).toEqual([]);
});

test("a deployment in enforce mode answers all of it for a read token, and a rehearsal sets nothing off", async ({
  lab,
}) => {
  const s = await lab.scenario({ spares: 2 });
  const server = await enforcing(s, { fence: "auto" });
  const remote = (...args: string[]) =>
    s.unmoor([...args, "--url", server.url], { env: { UNMOOR_READ_TOKEN: TOKENS.read } });
  const node = `node/${s.node.name}`;

  const gone = await remote("plan", "--assume", `${node}=gone`);
  expect(flat(gone.stdout)).toContain(`Rehearsal assuming that ${node} is gone`);
  expect(gone.stdout).not.toContain("To act now");
  const planOf = async (query: string) => (await server.get(`/v1/plan?${query}`)).reports[0].plans[0];
  expect(actionsOf(await planOf(`assume=${node}=silent`))).toEqual(["powerOff"]);
  const two = await planOf(`assume=${node}=silent&assume=node/${s.spare.name}=silent`);
  expect(two.holds).toMatchObject([{ code: "mass-silence" }]);
  expect((await server.fetch("/v1/plan?assume=node/nobody=off")).status).toBe(404);

  expect((await remote("explain", `instance/${s.node.id}`, "--json")).json.state).toBe("healthy");
  const { findings } = (await remote("doctor", "--json")).json.clusters[0];
  expect(findings.filter(({ check }) => check === "store")).toMatchObject([{ status: "ok" }]);
  await remote("plan", "--save", "remote.json");
  expect(JSON.parse(readFileSync(join(s.dir, "remote.json"), "utf8")).clusters[0].scenes).toHaveLength(1);
  expect(await incidentsOf(server)).toEqual([]);
  expect(lab.writes(s, { events: true })).toEqual([]);
});
