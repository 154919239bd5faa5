// Machines that hang while the cloud still says that they run.
import { expect } from "vitest";
import { type ScenarioOptions, viewOf } from "../scenario.ts";
import { TOKENS } from "../unmoor.ts";
import { consistently, eventually, useLab } from "../use-lab.ts";
import { cloudWrites, doneIn, enforcing, holdOn, incidentOn, incidentsOf, renewalOf } from "./support.ts";

const test = useLab({ apiServers: 2 });
const AUTO = { fence: "auto", silentFor: "15s" };
const K3S: ScenarioOptions = { cloud: "hetzner", providerId: "k3s", controlPlane: true, spares: 2 };

test("a hung server of a three-node k3s cluster is fenced, released and brought back untainted", async ({ lab }) => {
  const s = await lab.scenario(K3S);
  const server = await enforcing(s, AUTO);
  s.node.hang();
  const incident = await incidentOn(server, s.node, { state: "recovered", closedAtMs: expect.any(Number) });
  // Whether the Node is still Ready, and so needs the taint, is Kubernetes' timing.
  const done = doneIn(incident).filter((step) => step !== "keepOff");
  expect(done).toEqual(["powerOff", "forgetMounts", "markFenced", "delete pod", "powerOn"]);
  expect(incident.phases.map(({ name }) => name)).toEqual(
    ["detect", "fence", "detach", "start"].slice(0, Math.max(2, incident.phases.length)),
  );
  expect(s.nodes.slice(1).some((node) => s.app.podOn(node))).toBe(true);
  await s.node.ready();
  expect(await lab.marks(s.node)).toEqual([]);
});

test("by default a person is asked, with all they need to know, and the record says who decided", async ({ lab }) => {
  const s = await lab.scenario({ spares: 2, node: { machine: { statusChecks: { system: "impaired" } } } });
  await s.addApp({ name: "web", kind: "Deployment", volumes: 0 });
  const server = await enforcing(s, { silentFor: "15s", afterFence: "leaveOff" });
  s.node.hang();
  const { id, approval, plan } = await incidentOn(server, s.node, { approval: { kind: "fence" } });
  expect(approval).toMatchObject({
    machine: s.node.id,
    downSinceMs: expect.any(Number),
    stranded: [`${s.id}/app-0`],
    bystanders: [expect.stringMatching(`^${s.id}/web-`)],
    consequence: expect.stringContaining("left off"),
  });
  expect(plan.evidence.join("\n")).toMatch(/status check/i);
  expect(lab.writes(s)).toEqual([]);

  const { code } = await s.unmoor(["approve", id, "--url", server.url], { env: { UNMOOR_TOKEN: TOKENS.operator } });
  expect(code).toBe(0);
  const done = await incidentOn(server, s.node, { state: "recovered", closedAtMs: expect.any(Number) });
  expect(done.approval.decision).toMatchObject({ approved: true, by: expect.stringContaining("operator token") });
  expect([s.node.machine.power, await lab.marks(s.node)]).toEqual(["off", []]);
  expect((await server.fetch(`/v1/incidents/${id}/approve`, { json: {} })).status).toBe(409);
});

test("a denial stands, and an approval that comes after the kubelet is back does nothing", async ({ lab }) => {
  const [denied, late] = await Promise.all([lab.scenario({ spares: 2 }), lab.scenario({ spares: 2 })]);
  await Promise.all(
    [denied, late].map(async (s) => {
      const server = await enforcing(s, { silentFor: "15s" });
      s.node.hang();
      const { id } = await incidentOn(server, s.node, { approval: { kind: "fence" } });
      if (s === denied) {
        expect((await server.fetch(`/v1/incidents/${id}/deny`, { json: { by: "ops" } })).status).toBe(200);
        expect((await holdOn(server, s.node, "denied")).reason).toContain("ops");
      } else {
        const before = await renewalOf(lab, s.node);
        s.node.recover();
        await eventually(async () => (await renewalOf(lab, s.node)) !== before);
        expect((await server.fetch(`/v1/incidents/${id}/approve`, { json: {} })).status).toBe(409);
      }
      expect(lab.writes(s)).toEqual([]);
    }),
  );
});

test("`release --fence` needs no server, but overrides neither fence: off nor a machine that is alive", async ({
  lab,
}) => {
  const s = await lab.scenario({ cloud: "hetzner" });
  const release = (name: string, config = {}) => s.unmoor(["release", `node/${name}`, "--fence"], { config });
  expect((await release(s.node.name)).code).toBe(3);
  s.node.hang();
  await s.node.notReady();
  expect((await release(s.node.name, { policy: { fence: "off" } })).code).toBe(3);
  expect(lab.writes(s)).toEqual([]);

  expect((await release(s.node.name)).code).toBe(0);
  await s.app.runningOn(s.spare);
  await s.node.ready();
  expect(await lab.marks(s.node)).toEqual([]);
});

test("a stop that sticks is escalated with Force", async ({ lab }) => {
  const s = await lab.scenario({ spares: 2 });
  const server = await enforcing(s, { ...AUTO, fenceTimeout: "20s" });
  lab.world.stickMachine(s.node.id, { stop: "untilForced" });
  s.node.hang();
  const incident = await incidentOn(server, s.node, { state: "recovered" });
  expect(doneIn(incident).slice(0, 4)).toEqual(["powerOff", "markFenced", "force powerOff", "detach"]);
});

test.for(["never completes", "is refused"])(
  "when the stop %s, it could not fence, and nothing is released",
  async (how, { lab }) => {
    const s = await lab.scenario({ spares: 2, node: { machine: { stopProtection: how === "is refused" } } });
    const server = await enforcing(s, { ...AUTO, fenceTimeout: "10s", sweepEvery: "3s" });
    lab.world.stickMachine(s.node.id, { stop: "never" });
    s.node.hang();
    await incidentOn(server, s.node, { state: "abandoned", summary: expect.stringContaining("Could not fence") });
    await consistently(async () => (await incidentsOf(server)).length === 1, 8000);
    expect(cloudWrites(lab, s).filter((what) => !what.startsWith("StopInstances"))).toEqual([]);
    expect(await lab.marks(s.node)).not.toContain("unmoor/down");
    expect((await s.node.get()).status.volumesInUse).toHaveLength(1);

    s.node.terminate();
    await incidentOn(server, s.node, { state: "recovered" });
  },
);

test("when a proxy fault silences most kubelets, nothing is fenced", async ({ lab }) => {
  const s = await lab.scenario({ cloud: "hetzner", replicas: 3, spares: 1 });
  const server = await enforcing(s, AUTO);
  for (const node of s.nodes.slice(0, 3)) node.stopKubelet();
  for (const node of s.nodes.slice(0, 3)) await holdOn(server, node, "mass-silence");
  await consistently(() => lab.writes(s).length === 0, 25_000);

  // The last one to come back gets the whole of silentFor.
  for (const node of s.nodes.slice(1, 3)) node.startKubelet();
  await holdOn(server, s.node, "mass-silence", false);
  s.node.startKubelet();
  await incidentOn(server, s.node, { state: "recovered" });
  expect(lab.writes(s)).toEqual([]);
});

test("a machine that is rebooting is waited for", async ({ lab }) => {
  const s = await lab.scenario({ cloud: "hetzner", spares: 2 });
  const server = await enforcing(s, AUTO);
  lab.world.stickMachine(s.node.id, { reboot: "never" });
  lab.world.reboot(s.node.id);
  await holdOn(server, s.node, "changing", false);
  await consistently(() => lab.writes(s).length === 0, 30_000);
});

test("a server that unmoor restarted, and that is still booting, is not fenced again", async ({ lab }) => {
  const s = await lab.scenario({ cloud: "hetzner", spares: 2, node: { bootMs: 40_000 } });
  const server = await enforcing(s, AUTO);
  s.node.hang();
  await holdOn(server, s.node, "booting", false);
  // Something is stranded there once more, so only the guard stands between it and a second fence.
  const spec = { nodeName: s.node.name, containers: [{ name: "csi-attacher", image: "csi-attacher" }] };
  await lab.admin.create({ kind: "Pod", metadata: { name: "late", namespace: s.id }, spec });
  await incidentOn(server, s.node, { closedAtMs: expect.any(Number) });
  expect(cloudWrites(lab, s).filter((what) => what.endsWith("poweroff"))).toHaveLength(1);
});

test.for<[string, ScenarioOptions, object, string]>([
  ["one of two control-plane nodes", { controlPlane: true }, {}, "control-plane"],
  ["a machine beyond the hourly cap", { spares: 2 }, { maxFencesPerHour: 0 }, "fence-limit"],
  [
    "an Auto Scaling instance whose volume would be deleted with it",
    { spares: 2, machine: { tags: { "aws:autoscaling:groupName": "nodes" } } },
    {},
    "fence-destroys-data",
  ],
])("%s is not fenced automatically", async ([, options, policy, code], { lab }) => {
  const s = await lab.scenario(options);
  s.app.disks[0].holders[0].deleteOnTermination = true;
  const server = await enforcing(s, { ...AUTO, ...policy });
  s.node.hang();
  await holdOn(server, s.node, code);
  expect(lab.writes(s)).toEqual([]);
});

test("a pause holds a fence until it is resumed", async ({ lab }) => {
  const s = await lab.scenario({ cloud: "hetzner", spares: 2 });
  const server = await enforcing(s, AUTO);
  const remote = (...args: string[]) =>
    s.unmoor(args, { env: { UNMOOR_URL: server.url, UNMOOR_TOKEN: TOKENS.operator } });
  expect((await remote("pause", "--for", "1h", "--reason", "kernel upgrade")).code).toBe(0);
  s.node.hang();
  expect((await holdOn(server, s.node, "paused")).reason).toContain("kernel upgrade");
  expect(lab.writes(s)).toEqual([]);
  expect((await remote("resume")).code).toBe(0);
  await incidentOn(server, s.node, { state: "recovered" });
});

test("when the hung node is the API server in the kubeconfig, another of `servers` is used", async ({ lab }) => {
  const s = await lab.scenario(K3S);
  const second = await lab.proxy({ ...viewOf(s.id), target: lab.controlPlane.apiServers[1].url });
  const clusters = [
    {
      name: "k3s",
      servers: [s.proxy.url, second.url],
      caFile: lab.controlPlane.caFile,
      token: lab.controlPlane.unmoor.token,
    },
  ];
  const server = await enforcing(s, AUTO, { clusters });
  s.node.hang();
  s.proxy.cutOff(/^/, "hang");
  await incidentOn(server, s.node, { state: "recovered" });
  expect(second.requests.some(({ method }) => method === "DELETE")).toBe(true);
});
