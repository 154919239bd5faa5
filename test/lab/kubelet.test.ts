// The stand-in kubelet is held to the same rows as the real one, so that the lab is no kinder to unmoor than a cluster.
import { expect } from "vitest";
import { departures, EPISODES, type Episode, type View } from "../contracts/kubelet-contract.ts";
import { renewalOf } from "./cases/support.ts";
import { type Json, keyOf } from "./client.ts";
import type { Lab } from "./lab.ts";
import type { Scenario } from "./scenario.ts";
import { RENEW_EVERY_MS, STATUS_EVERY_MS } from "./stand-ins/kubelet.ts";
import { consistently, eventually, sleep, useLab } from "./use-lab.ts";
import { recordViews } from "./views.ts";

const test = useLab();

/** Sets the scene, and calls `record` with the node's name where the episode begins. It ends when the node has settled. */
type Play = (s: Scenario, record: (name: string) => Promise<void>, lab: Lab) => Promise<unknown>;

const PLAYS: Record<Episode, Play> = {
  async "a first boot"({ id, addNode, node }, record) {
    await record(`${id}-new`);
    await addNode({ pace: node.options.pace ?? "real" }, `${id}-new`);
  },
  async "a pod's start"({ node, spare, app }, record, { admin }) {
    await record(spare.name);
    await node.patch({ spec: { unschedulable: true } });
    await admin.delete("Pod", keyOf(app.podOn(node)));
    await app.runningOn(spare);
  },
  async "a pod's end"({ id, node, app }, record, { admin }) {
    await record(node.name);
    await admin.patch("StatefulSet", `${id}/app`, { spec: { replicas: 0 } });
    await eventually(() => app.attachments().length === 0);
  },
  async "a graceful shutdown"({ node }, record) {
    await record(node.name);
    node.shutDown();
    await eventually(() => node.machine.power === "off");
  },
  async "a reset under a pod"({ node, app }, record) {
    await record(node.name);
    node.reset();
    await node.ready();
    await app.runningOn(node);
  },
  async "a restart of the kubelet"({ node }, record) {
    node.stopKubelet();
    await record(node.name);
    node.startKubelet();
    await node.ready();
  },
  async "a resume after a pause"({ node }, record) {
    node.hang();
    await sleep(12_000);
    await record(node.name);
    node.recover();
    await sleep(STATUS_EVERY_MS);
  },
  async "a return after a release"({ node, spare, app }, record, lab) {
    node.powerOff();
    await node.patch({ spec: { unschedulable: true } });
    await lab.admin.patch("Node", node.name, { status: { volumesInUse: [] } }, "status");
    await app.forceDeletePodsOn(node);
    await app.attachedTo(spare);
    await record(node.name);
    node.start();
    await node.ready();
  },
  async "a bare Node under a live kubelet"({ spare }, record, lab) {
    await spare.deleteNode();
    await eventually(async () => !(await lab.admin.get("CSINode", spare.name)) && !(await renewalOf(lab, spare)));
    await record(spare.name);
    await lab.admin.create({ kind: "Node", metadata: { name: spare.name } });
    await spare.ready();
    const { labels, annotations } = (await spare.get()).metadata;
    expect([Object.keys(labels).filter((key) => !key.startsWith("beta.")), annotations]).toEqual([
      ["kubernetes.io/arch", "kubernetes.io/os"],
      undefined,
    ]);
  },
};

const ROWS = (Object.keys(EPISODES) as Episode[]).flatMap((episode) =>
  [false, true].map((hurried) => ({ episode, hurried })),
);

test.for(ROWS)("it reports $episode as the real one does (hurried: $hurried)", async (row, { lab }) => {
  const s = await lab.scenario({ pace: row.hurried ? "hurried" : undefined });
  const context = { client: lab.admin, mirror: lab.mirror, world: lab.world };
  let views = (): View[] => [];
  async function record(name: string): Promise<void> {
    views = (await recordViews(context, name))();
  }
  await PLAYS[row.episode](s, record, lab);
  await eventually(() => expect(departures(row.episode, views())).toEqual([]));
});

test("it mounts a volume no sooner than its next status, however early that is attached", async ({ lab }) => {
  const { node, spare, app } = await lab.scenario();
  const heartbeatMs = async (): Promise<number> =>
    Date.parse((await spare.get()).status.conditions[0].lastHeartbeatTime);
  const beforeMs = await heartbeatMs();
  node.powerOff();
  await node.taint();
  await app.forceDeletePodsOn(node);
  await app.runningOn(spare);
  const mounted = lab.world.timeline.find((event) => event.type === "mounted" && event.machineId === spare.id);
  expect(mounted?.atMs).toBeGreaterThanOrEqual(beforeMs + STATUS_EVERY_MS);
});

test("it renews its Lease no more often than the real one, and not at all without a Node", async ({ lab }) => {
  const { node } = await lab.scenario({ volumes: 0, spares: 0 });
  const first = await renewalOf(lab, node);
  await eventually(async () => (await renewalOf(lab, node)) !== first);
  expect(Date.parse(await renewalOf(lab, node)) - Date.parse(first)).toBeGreaterThanOrEqual(RENEW_EVERY_MS);

  await node.deleteNode();
  await eventually(async () => !(await renewalOf(lab, node)));
  await consistently(async () => !(await node.get()) && !(await renewalOf(lab, node)), RENEW_EVERY_MS);
});

test("a shutdown leaves the pod Succeeded, and says who ended it", async ({ lab }) => {
  const { node, app } = await lab.scenario({ kind: "Pod" });
  const before = await renewalOf(lab, node);
  node.shutDown();
  await eventually(() => node.machine.power === "off");
  const { phase, conditions } = app.pods()[0].status;
  expect([phase, conditions.find(({ type }: Json) => type === "DisruptionTarget").reason]).toEqual([
    "Succeeded",
    "TerminationByKubelet",
  ]);
  expect(await renewalOf(lab, node)).not.toBe(before);
});
