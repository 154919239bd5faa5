// What befalls the machine under the pod. After each story, play.ts compares the data with what was acknowledged.
import assert from "node:assert/strict";
import { keyOf } from "../lab/client.ts";
import { nodeEvent } from "../lab/events.ts";
import { isReady, OUT_OF_SERVICE } from "../lab/mirror.ts";
import { marksOn } from "../lab/node.ts";
import { consistently, sleep } from "../lab/wait.ts";
import type { Scene, Story } from "./play.ts";

export const recovered = ({ incident }: Scene): Promise<unknown> =>
  incident(({ state, closedAtMs }) => state === "recovered" && closedAtMs);

export async function movesAndReturns(scene: Scene): Promise<void> {
  await scene.moves();
  await scene.returns();
  await recovered(scene);
}

export async function killed(scene: Scene): Promise<void> {
  await scene.fault(scene.victim.kill);
  await movesAndReturns(scene);
}

export const untilNotReady = ({ lab, victim }: Scene): Promise<unknown> =>
  lab.until(`${victim.name} is NotReady`, () => !isReady(lab.nodeOf(victim)));

export const setTaints = ({ lab, victim }: Scene, taints: unknown[]): Promise<unknown> =>
  lab.client.patch("Node", victim.name, { spec: { taints } });

/** The node is silent, so unmoor asks for a fence. An event and a person's order to release must both change nothing. */
async function isNotReleased(scene: Scene): Promise<void> {
  const { victim, server, unmoor, incident, assertUntouched } = scene;
  await untilNotReady(scene);
  await server.post(nodeEvent(victim));
  await incident(({ approval }) => approval?.kind === "fence");
  const { code, stdout } = await unmoor("release", `node/${victim.name}`);
  assert.equal(code, 3, `The release was not refused:\n${stdout}`);
  await consistently(assertUntouched, 5_000);
}

export const STORIES = {
  kill: {
    title: "Killed, with an event",
    workload: "postgres",
    storage: "csi",
    async tell(scene) {
      await scene.killAndTell();
      await movesAndReturns(scene);
    },
  },

  "silent-kill": {
    title: "Killed, with no event",
    workload: "counter",
    storage: "iscsi",
    tell: killed,
  },

  shutdown: {
    title: "Shut down gracefully",
    workload: "counter",
    storage: "csi",
    async tell(scene) {
      const { lab, victim } = scene;
      await lab.episode("a graceful shutdown", victim, () => scene.fault(victim.shutDown));
      await movesAndReturns(scene);
    },
  },

  fence: {
    title: "Hung, fenced and brought back",
    workload: "postgres",
    storage: "iscsi",
    policy: { fence: "auto", silentFor: "30s" },
    async tell(scene) {
      await scene.fault(scene.victim.freeze);
      await scene.returns(scene.moves);
      await recovered(scene);
      const power = scene.writes().flatMap(({ what }) => /power(off|on)$/.exec(what)?.[0] ?? []);
      assert.deepEqual(power, ["poweroff", "poweron"]);
    },
  },

  pause: {
    title: "Paused and resumed",
    workload: "counter",
    storage: "iscsi",
    async tell(scene) {
      const { lab, victim } = scene;
      await scene.fault(victim.freeze);
      await isNotReleased(scene);
      await lab.episode("a resume after a pause", victim, async () => {
        victim.thaw();
        await scene.stays();
        await lab.ready(victim);
      });
      await recovered(scene);
      scene.assertUntouched();
    },
  },

  "cut-off": {
    title: "Kubelet cut off, pod writing on",
    workload: "postgres",
    storage: "iscsi",
    async tell(scene) {
      const { lab, victim, app } = scene;
      await scene.fault(victim.cutOff);
      await scene.stays();
      await isNotReleased(scene);
      await app.writesOn(victim);
      await lab.episode("a restart of the kubelet", victim, async () => {
        await victim.sh("systemctl stop kubelet");
        await victim.reconnect();
        await victim.sh("systemctl start kubelet");
        await lab.ready(victim);
        await recovered(scene);
      });
      scene.assertUntouched();
    },
  },

  "node-deleted": {
    title: "Killed, its Node deleted first",
    workload: "counter",
    storage: "iscsi",
    async tell(scene) {
      const { lab, victim } = scene;
      await lab.client.delete("Node", victim.name);
      await scene.killAndTell();
      await scene.moves();
      await recovered(scene);
      victim.start();
      await lab.ready(victim);
    },
  },

  reset: {
    title: "Reset under the pod",
    workload: "postgres",
    storage: "csi",
    async tell(scene) {
      const { lab, victim, server } = scene;
      await lab.episode("a reset under a pod", victim, async () => {
        await scene.fault(victim.reset);
        await server.post(nodeEvent(victim));
        // A commit that was acknowledged just before the reset may still be on its way.
        await sleep(2_000);
        await scene.stays();
      });
      await lab.ready(victim);
      scene.assertUntouched();
    },
  },

  // The next unmoor finds a release half done, on a machine whose kubelet has put the records right by itself.
  crash: {
    title: "unmoor killed midway, machine returns",
    workload: "counter",
    storage: "iscsi",
    async tell(scene) {
      const { lab, victim, server, proxy } = scene;
      const restore = proxy.cutOff(/^(PATCH|DELETE) .*\/pods\//, "hang");
      proxy.after(({ body }) => body.includes('"volumesInUse"'), server.kill);
      await scene.killAndTell();
      await lab.until("the volume counts as unmounted", () => !lab.nodeOf(victim).status.volumesInUse?.length);
      victim.start();
      await scene.stays();
      assert.ok(
        lab.nodeOf(victim).status.volumesInUse?.length,
        "The kubelet has mounted a volume that it does not list.",
      );

      restore();
      const before = scene.writes().length;
      await server.restart();
      await lab.until("no mark is left", () => marksOn(lab.nodeOf(victim)).length === 0);
      await scene.incident(({ closedAtMs }) => closedAtMs);
      await lab.ready(victim);
      const since = scene
        .writes()
        .map(({ what }) => what)
        .slice(before);
      assert.deepEqual(new Set(since), new Set([`patch nodes/${victim.name}`]));
    },
  },

  // A placeholder is such a Node, and a kubelet that was only cut off may find it.
  "bare-node": {
    title: "The idle machine's Node replaced by a bare one",
    workload: "counter",
    storage: "csi",
    async tell(scene) {
      const { lab, spare } = scene;
      const deleteNode = async (): Promise<void> => {
        await lab.client.delete("Node", spare.name);
        await lab.until("its CSINode has gone too", () => !lab.mirror.get("CSINode", spare.name));
      };
      await scene.fault(deleteNode);
      await scene.stays();
      await lab.episode("a bare Node under a live kubelet", spare, async () => {
        await lab.client.create({ kind: "Node", metadata: { name: spare.name } });
        await sleep(25_000);
      });
      await deleteNode();
      await spare.sh("systemctl restart kubelet");
      await lab.ready(spare);
      scene.assertUntouched();
    },
  },

  control: {
    title: "Control: paused, tainted and force-deleted by hand",
    workload: "counter",
    storage: "iscsi",
    observes: true,
    control: true,
    async tell(scene) {
      const { lab, victim, app } = scene;
      // Once resumed, the old pod races its kubelet, which ends it within moments. This lets the pod win every time.
      await victim.cutOff();
      await scene.fault(victim.freeze);
      await setTaints(scene, [{ key: OUT_OF_SERVICE, value: "nodeshutdown", effect: "NoSchedule" }]);
      await lab.client.delete("Pod", keyOf(app.pod()), { gracePeriodSeconds: 0 });
      scene.markReleased();
      await scene.moves();
      victim.thaw();
      await app.writesOn(victim);
      await victim.reconnect();
      await lab.until("the old pod has ended", () => !lab.nodeOf(victim).status.volumesInUse?.length);
      await setTaints(scene, []);
      await lab.ready(victim);
    },
  },
} satisfies Record<string, Story>;
