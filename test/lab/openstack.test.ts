import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { holdersOf, incidentsOf } from "./cases/support.ts";
import type { Json } from "./client.ts";
import { deleteFromDatabase, deleteLeavingOrphans, loseHost } from "./emulators/openstack-state.ts";
import type { Lab } from "./lab.ts";
import type { Scenario } from "./scenario.ts";
import type { Server } from "./unmoor.ts";
import { consistently, eventually, sleep, useLab } from "./use-lab.ts";

const test = useLab();

const OPENSTACK = { cloud: "openstack" };
const STOP = /os-stop$/;
const enforce = (policy = {}) => ({ config: { mode: "enforce", policy: { watchEvery: "2s", ...policy } } });
const FENCING = { fence: "auto", silentFor: "15s" };
/** Kubernetes takes some 50 s to notice a silence, and a fence waits for that. */
const FENCE_MS = 180_000;

const holdOf = (server: Server, code: string): Promise<Json> =>
  eventually(async () => {
    const holds = (await incidentsOf(server)).flatMap(({ plan }) => plan.holds);
    return holds.find((hold) => hold.code === code) ?? false;
  }, FENCE_MS);

/** What is left once Gardener and Kubernetes are done with a machine: neither its Node nor its VolumeAttachment. */
async function forget({ node, app }: Scenario): Promise<void> {
  await node.taint();
  await app.forceDeletePodsOn(node);
  await eventually(() => app.attachments().every(({ spec }) => spec.nodeName !== node.name));
  await node.deleteNode();
  await eventually(() => expect(app.attachments()[0].status.attachError.message).toContain("volume is attached"));
}

async function expectUntouched(lab: Lab, scenario: Scenario): Promise<void> {
  const { node, app, spare, openstack } = scenario;
  expect(holdersOf(app.disks[0])).toEqual([node.id]);
  expect(openstack.count(/^DELETE/)).toBe(0);
  expect(await lab.marks(node)).not.toContain("unmoor/down");
  expect((await node.get()).status.volumesInUse).toHaveLength(1);
  expect(app.isAttachedTo(spare)).toBe(false);
}

test("a sweep finds a volume left in use on a deleted server, with neither Node nor attachment", async ({ lab }) => {
  const scenario = await lab.scenario(OPENSTACK);
  const { node, spare, app, openstack } = scenario;
  deleteLeavingOrphans(lab.world, node.id);
  await forget(scenario);
  expect(holdersOf(app.disks[0])).toEqual([node.id]);

  const { code, json } = await scenario.unmoor(["sweep", "--json"], enforce());
  expect(json.incidents).toMatchObject([{ subject: `instance/${node.id}` }]);
  expect(json.incidents[0].evidence.join()).toContain("compute_terminate_instance");
  expect(code).toBe(0);
  await app.runningOn(spare);
  expect(openstack.count("DELETE /attachments/{id}")).toBe(1);
});

test("a Nova notification prompts the check of a deleted server", async ({ lab }) => {
  const scenario = await lab.scenario(OPENSTACK);
  const { node, spare, app } = scenario;
  const server = await scenario.serve(enforce({ watchEvery: "1h", sweepEvery: "1d" }));
  await eventually(() => server.logs().some(({ msg }) => msg === "swept"));
  deleteLeavingOrphans(lab.world, node.id);
  const calls = scenario.openstack.count();
  await consistently(() => scenario.openstack.count() === calls, 3_000);

  const sample = readFileSync(
    new URL("../fixtures/events/openstack-instance-delete-end.json", import.meta.url),
    "utf8",
  );
  const event = JSON.parse(sample);
  event.payload["nova_object.data"].uuid = node.id;
  expect((await server.post(event)).status).toBe(202);
  await app.runningOn(spare, 90_000);
  expect(await incidentsOf(server)).toMatchObject([{ subject: `node/${node.name}` }]);
  expect(server.logs().filter(({ msg }) => msg === "swept")).toHaveLength(1);
});

test("a server that is shut off is released by the driver", async ({ lab }) => {
  const scenario = await lab.scenario(OPENSTACK);
  await scenario.serve(enforce());
  scenario.node.powerOff();
  await scenario.app.runningOn(scenario.spare, 90_000);
  expect(scenario.openstack.count(/^(DELETE|POST)/)).toBe(0);
});

test("with the driver wedged, Nova detaches, and only once the attachment is being deleted", async ({ lab }) => {
  const scenario = await lab.scenario(OPENSTACK);
  const { node, spare, app, openstack } = scenario;
  scenario.breakDriver({ only: "detach", wedged: true });
  const deleting: boolean[] = [];
  openstack.before(/^DELETE \/servers/, () => deleting.push(Boolean(app.attachments()[0].metadata.deletionTimestamp)));
  node.powerOff();
  const { code } = await scenario.unmoor(["release", `node/${node.name}`], enforce({ driverGrace: "2s" }));
  await app.runningOn(spare);
  expect({ code, deleting, writes: openstack.count(/^DELETE/) }).toEqual({ code: 0, deleting: [true], writes: 1 });
});

test("the lab's attacher undoes a detach while the attachment is intact", async ({ lab }) => {
  const scenario = await lab.scenario(OPENSTACK);
  const [disk] = scenario.app.disks;
  scenario.node.powerOff();
  lab.world.detach(disk.id, scenario.node.id);
  expect(holdersOf(disk)).toEqual([]);
  await eventually(() => expect(holdersOf(disk)).toEqual([scenario.node.id]));
});

test("a deletion that no host confirmed is held, with text for a ticket", async ({ lab }) => {
  const scenario = await lab.scenario(OPENSTACK);
  const { node } = scenario;
  const server = await scenario.serve(enforce(FENCING));
  deleteFromDatabase(lab.world, node.id);
  const hold = await holdOf(server, "deletion-unproven");
  expect(hold.next).toMatch(new RegExp(`operator: "Server ${node.id} .*database alone.*" If you`));
  expect((await server.fetch("/v1/release", { json: { target: `node/${node.name}`, fence: true } })).status).toBe(409);
  await expectUntouched(lab, scenario);
  expect(lab.writes(scenario)).toEqual([]);
});

test("a hung server is fenced, released and started again", async ({ lab }) => {
  const scenario = await lab.scenario({ ...OPENSTACK, spares: 2 });
  const { node, nodes, app, openstack } = scenario;
  await scenario.serve(enforce(FENCING));
  node.hang();
  await app.runningOn(nodes.slice(1), FENCE_MS);
  await node.ready();
  await eventually(async () => expect(await lab.marks(node)).toEqual([]));
  expect([openstack.count(STOP), openstack.count(/os-start$/)]).toEqual([1, 1]);
});

test("a server on a dead hypervisor cannot be fenced, and nothing is released", async ({ lab }) => {
  const scenario = await lab.scenario({ ...OPENSTACK, spares: 2 });
  const server = await scenario.serve(enforce({ ...FENCING, fenceTimeout: "10s" }));
  loseHost(lab.world, scenario.node.id);
  const hold = await holdOf(server, "could-not-fence");
  expect(hold.reason).toMatch(/^Could not fence .*powering-off/);
  expect(hold.next).toMatch(new RegExp(`Server ${scenario.node.id} .*hypervisor may be down`));
  expect(scenario.openstack.count(STOP)).toBe(1);
  await expectUntouched(lab, scenario);
});

test("a server that begins a reboot just before the stop is not fenced", async ({ lab }) => {
  const scenario = await lab.scenario({ ...OPENSTACK, spares: 2 });
  const { node, app, openstack } = scenario;
  const server = await scenario.serve(enforce(FENCING));
  lab.world.stickMachine(node.id, { reboot: "never" });
  openstack.before(STOP, () => lab.world.reboot(node.id));
  node.hang();
  await holdOf(server, "changing");
  await consistently(() => expectUntouched(lab, scenario), 3_000);

  lab.world.stickMachine(node.id, {});
  await app.runningOn(node);
  await eventually(async () => expect(await lab.marks(node)).toEqual([]));
  expect(openstack.calls.filter(({ action }) => action.startsWith("POST"))).toMatchObject([{ status: 409 }]);
});

test("a drain returns only once Cinder shows the volume detached", async ({ lab }) => {
  const scenario = await lab.scenario(OPENSTACK);
  const { node, spare, app } = scenario;
  const [disk] = app.disks;
  lab.world.stickDisk(disk.id, { detach: "never" });
  const run = scenario.spawn(["drain", `node/${node.name}`], { config: {} });
  await eventually(() => disk.holders[0]?.state === "detaching");
  // With the cluster's record gone too, only Cinder can tell that the volume is still held.
  const [{ metadata }] = app.attachments();
  await lab.admin.patch("VolumeAttachment", metadata.name, { metadata: { finalizers: [] } });
  await sleep(6_000);
  expect(run.running()).toBe(true);

  lab.world.stickDisk(disk.id, {});
  expect((await run.exited).code).toBe(0);
  expect(holdersOf(disk)).not.toContain(node.id);
  await app.runningOn(spare);
  expect(scenario.openstack.count(/^(DELETE|POST)/)).toBe(0);
});
