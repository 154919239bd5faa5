// Machines that no one cloud account knows: behind BMCs, on hypervisors, in several accounts.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parse } from "yaml";
import { LOGIN } from "../emulators/devices.ts";
import { startEc2 } from "../emulators/ec2.ts";
import { ALWAYS } from "../emulators/faults.ts";
import { PVE_TOKENS, startProxmox } from "../emulators/proxmox.ts";
import { startBmc } from "../emulators/redfish.ts";
import { startRobot } from "../emulators/robot.ts";
import { startVcenter } from "../emulators/vsphere.ts";
import { addLonghornVolume, LONGHORN } from "../longhorn.ts";
import { hasTaint, OUT_OF_SERVICE } from "../mirror.ts";
import { TOKENS } from "../unmoor.ts";
import { eventually, useLab } from "../use-lab.ts";
import { uuidOf } from "../world.ts";
import { doneIn, enforcing, holdOn, incidentOn, incidentsOf, stateChange } from "./support.ts";

const test = useLab();
const RBD = "rook-ceph.rbd.csi.ceph.com";
const METAL = { cloud: "metal", iscsi: true };

const having = (...sources) => ({ clusters: [{ name: "default", sources }] });
const remotely = (s, server, ...args: string[]) =>
  s.unmoor([...args, "--url", server.url], { env: { UNMOOR_TOKEN: TOKENS.operator } });

async function started(onTestFinished, starting) {
  const emulator = await starting;
  onTestFinished(emulator.close);
  return emulator;
}

async function rackOf({ lab, onTestFinished }, nodes) {
  const bmcs = await Promise.all(nodes.map(({ machine }) => started(onTestFinished, startBmc(lab.world, machine))));
  return { bmcs, source: { name: "rack", redfish: { endpoints: bmcs.map(({ url }) => url), ...LOGIN } } };
}

test("a server and its BMC lose power together: it is held with the command to run, and then released", async ({
  lab,
  onTestFinished,
}) => {
  const s = await lab.scenario(METAL);
  const { bmcs, source } = await rackOf({ lab, onTestFinished }, s.nodes);
  const server = await enforcing(s, {}, having(source));
  const confirm = (node) => server.fetch("/v1/release", { json: { target: `node/${node.name}`, confirmOff: true } });
  bmcs[0].inject({ kind: "drop", times: ALWAYS });
  expect((await confirm(s.node)).status, "while its Lease moves").toBe(409);

  s.node.powerOff();
  s.spare.stopKubelet();
  await Promise.all([s.node.notReady(), s.spare.notReady()]);
  const refused = await confirm(s.spare);
  expect([refused.status, await refused.text()]).toEqual([409, expect.stringContaining("is On")]);
  s.spare.startKubelet();
  const { next } = await holdOn(server, s.node, "cloud-unknown");
  expect(lab.writes(s)).toEqual([]);

  const [, command] = /`unmoor (release \S+ --confirm-off)`/.exec(next);
  expect((await remotely(s, server, ...command.split(" "))).code).toBe(0);
  await s.app.runningOn(s.spare);
  const { history } = await incidentOn(server, s.node, { state: "recovered" });
  expect(history).toContainEqual(
    expect.objectContaining({ kind: "ordered", confirmOff: true, by: expect.stringContaining("operator token") }),
  );
});

test("a VM on Proxmox migrates and hangs under Ceph RBD: fenced, and tainted for just the unpublish", async ({
  lab,
  onTestFinished,
}) => {
  const s = await lab.scenario({ cloud: "metal", driver: RBD, spares: 2 });
  const pve = await started(onTestFinished, startProxmox(lab.world));
  const [vm] = s.nodes.map(({ machine }) => pve.add(machine));
  const tainted = [];
  lab.mirror.on("VolumeAttachment", ({ metadata, spec }, type) => {
    if (spec.nodeName === s.node.name && metadata.deletionTimestamp && type !== "DELETED")
      tainted.push(s.node.get().then((node) => hasTaint(node, OUT_OF_SERVICE)));
  });
  s.breakDriver({ only: "detach", delayMs: 3000 });
  const policy = { fence: "auto", silentFor: "15s", sweepEvery: "1h", taintFor: [RBD] };
  const server = await enforcing(
    s,
    policy,
    having({ name: "pve", proxmox: { endpoint: pve.url, token: PVE_TOKENS.full } }),
  );
  vm.node = "pve2";
  pve.down.add("pve1");
  s.node.hang();

  const incident = await incidentOn(server, s.node, { state: "recovered", closedAtMs: expect.any(Number) });
  const done = doneIn(incident).filter((step) => step !== "keepOff" && step !== "markFenced");
  expect([done, await tainted[0]]).toEqual([["powerOff", "delete pod", "taint", "powerOn"], true]);
  await s.node.ready();
  expect(await lab.marks(s.node)).toEqual([]);
});

test("a server behind a BMC and a migrated VM on vSphere are found by UUID, and released, beside a cloud's node", async ({
  lab,
  onTestFinished,
}) => {
  const s = await lab.scenario({ ...METAL, spares: 0 });
  const [guest, spare] = [await s.addNode(), await s.addNode({ cloud: "hetzner" })];
  const second = await s.addApp({ name: "second", iscsi: true, on: [guest] });
  const { source } = await rackOf({ lab, onTestFinished }, [s.node]);
  const vcenter = await started(onTestFinished, startVcenter(lab.world));
  const vm = vcenter.add(guest.machine);
  const server = await enforcing(
    s,
    { sweepEvery: "1h" },
    having(source, { name: "vc", vsphere: { endpoint: vcenter.url, ...LOGIN } }),
  );

  const { json } = await remotely(s, server, "doctor", "--json");
  expect(json.clusters[0].nodes).toMatchObject([
    { node: s.node.name, provenBy: "rack", fencedBy: "rack", tiedBy: "uuid" },
    { node: guest.name, provenBy: "vc", fencedBy: "vc", machine: vm.vm },
    { node: spare.name, provenBy: "hetzner", fencedBy: "hetzner", tiedBy: "id" },
  ]);
  vm.host = "host-2";
  vcenter.hosts.set("host-1", "NOT_RESPONDING");
  s.node.powerOff();
  guest.powerOff();
  await Promise.all([s.app.runningOn(spare), second.runningOn(spare)]);
});

test("a silent node is left alone, whatever is said at a place that may not be its machine's", async ({
  lab,
  onTestFinished,
}) => {
  const s = await lab.scenario({ ...METAL, spares: 0 });
  const names = ["twin", "zeros", "lost", "stopping", "asleep", "restarts", "suspended"];
  const others = await Promise.all(names.map(() => s.addNode()));
  await Promise.all(names.map((name, at) => s.addApp({ name, iscsi: true, on: [others[at]] })));
  const [twin, zeros, lost, stopping, asleep, restarts, suspended] = others;
  const stranger = lab.world.addMachine({ provider: "metal", power: "off" });
  const { bmcs, source } = await rackOf({ lab, onTestFinished }, [s.node, zeros, lost, stopping]);
  const [pve, vcenter] = await Promise.all(
    [startProxmox, startVcenter].map((start) => started(onTestFinished, start(lab.world))),
  );
  pve.add(stranger, { uuid: uuidOf(twin.machine) });
  for (const { machine } of [twin, asleep]) pve.add(machine);
  pve.add(restarts.machine, { ha: "started" });
  vcenter.add(suspended.machine);
  bmcs[1].state.uuid = "00000000-0000-0000-0000-000000000000";
  const hypervisors = [
    { name: "pve", proxmox: { endpoint: pve.url, token: PVE_TOKENS.full } },
    { name: "vc", vsphere: { endpoint: vcenter.url, ...LOGIN } },
  ];
  const server = await enforcing(
    s,
    { fence: "auto", silentFor: "15s", maxSilent: "100%" },
    having(source, ...hypervisors),
  );

  for (const node of [s.node, twin, zeros, lost]) node.stopKubelet();
  for (const at of [0, 1]) bmcs[at].state.machine = stranger;
  bmcs[2].inject({ kind: "error", status: 404, times: ALWAYS });
  lab.world.setPower(stopping.id, "stopping");
  for (const node of [asleep, suspended]) node.hibernate();
  restarts.powerOff();

  const expected = [
    "cloud-unknown",
    "duplicate-uuid",
    "no-id",
    "cloud-unknown",
    "changing",
    "suspended",
    "changing",
    "suspended",
  ];
  await eventually(async () => {
    const incidents = await incidentsOf(server);
    const codeOf = ({ name }) => incidents.find(({ subject }) => subject === `node/${name}`)?.plan.holds[0]?.code;
    expect(s.nodes.map(codeOf)).toEqual(expected);
  });
  expect([lab.writes(s), [...bmcs, pve].map(({ count }) => count(/^POST/))]).toEqual([[], [0, 0, 0, 0, 0]]);
});

test("k3s with only Longhorn, on Hetzner Cloud and Robot: the mapping is proposed, and then serves", async ({
  lab,
  onTestFinished,
}) => {
  const s = await lab.scenario({
    cloud: "hetzner",
    providerId: "k3s",
    cloudDriver: false,
    driver: LONGHORN,
    disk: { provider: "longhorn" },
    spares: 0,
  });
  const dedicated = await s.addNode({ cloud: "robot", machine: { zone: s.node.machine.zone } });
  await addLonghornVolume(lab.admin, s.id, s.app.disks[0].id, [{ node: s.node }, { node: dedicated }]);
  const robot = { endpoint: (await started(onTestFinished, startRobot(lab.world))).url, ...LOGIN };

  const [init, doctor] = await Promise.all([
    s.unmoor(["init", "--discover", "--dir", "new"]),
    s.unmoor(["doctor", "--json"], { config: { clusters: [{ name: "default", robot }] } }),
  ]);
  expect(init.stdout).toContain("proposes machines for 1 more");
  expect(readFileSync(join(s.dir, "new/unmoor.yaml"), "utf8")).toContain(
    `#   machines: { ${s.node.name}: "${s.node.id}" }`,
  );
  const fixes = doctor.json.clusters[0].findings
    .filter(({ check }) => check === "sources")
    .map(({ fix }) => parse(/`(.*)`/.exec(fix)[1]));
  expect([doctor.code, fixes]).toEqual([
    1,
    [{ machines: { [s.node.name]: s.node.id } }, { machines: { [dedicated.name]: `bm-${dedicated.id}` } }],
  ]);

  const server = await enforcing(
    s,
    {},
    { clusters: [{ name: "default", hetzner: fixes[0], robot: { ...robot, ...fixes[1] } }] },
  );
  expect((await remotely(s, server, "doctor")).stdout).toContain(
    `robot can prove dead, and fence, as mapped: ${dedicated.name}.`,
  );
  s.node.powerOff();
  await holdOn(server, s.node, "mapping-untried");
  // That one is the doctor's question, to a server that cannot exist.
  expect(lab.writes(s).map(({ what }) => what)).toEqual(["POST /servers/0/actions/poweron"]);
  expect((await remotely(s, server, "release", `node/${s.node.name}`)).code).toBe(0);
  await s.app.runningOn(dedicated);
});

test("in two AWS accounts and two regions, each machine is asked of its own source, and one that hangs delays no other", async ({
  lab,
  onTestFinished,
}) => {
  const [roleArn, account] = ["arn:aws:iam::444455556666:role/unmoor", "444455556666"];
  const s = await lab.scenario({ machine: { account, zone: "us-west-2a" } });
  await (await s.addNode({ machine: {} })).patch({ spec: { unschedulable: true } });
  const west = await started(onTestFinished, startEc2(lab.world));
  west.roles.set(roleArn, { account });
  const sources = [
    { name: "east", aws: { region: "us-east-1" } },
    { name: "west", aws: { region: "us-west-2", roleArn, endpoint: west.url } },
  ];
  const server = await enforcing(s, {}, having(...sources));
  const { json } = await remotely(s, server, "doctor", "--json");
  expect(json.clusters[0].nodes.map(({ provenBy }) => provenBy)).toEqual(["west", "west", "east"]);

  s.ec2.inject({ kind: "hang", times: ALWAYS });
  s.node.powerOff();
  await server.post(stateChange(s.node, "stopped"));
  await s.app.runningOn(s.spare);
  const { steps } = await incidentOn(server, s.node, { state: "recovered" });
  const detaches = west.count(({ action, params }) => action === "DetachVolume" && !params.DryRun);
  expect([detaches, steps.filter(({ result }) => result === "retry")]).toEqual([1, []]);
});
