// The stories in which no cloud knows the machines, and nothing but power stops a second writer.
import assert from "node:assert/strict";
import { consistently } from "../lab/wait.ts";
import type { Scene, Story } from "./play.ts";
import { killed, recovered, untilNotReady } from "./stories.ts";

const heldBy = ({ incident }: Scene, code: string): Promise<unknown> =>
  incident(({ plan }) => plan.holds.some((hold) => hold.code === code && hold.needsPerson));

async function order({ unmoor, victim }: Scene, expected: number, ...flags: string[]): Promise<void> {
  const { code, stdout, stderr } = await unmoor("release", `node/${victim.name}`, ...flags);
  assert.equal(code, expected, stdout + stderr);
}

/** It keeps its memory, so not even a person's word frees its volume. Afterwards the same pod writes on. */
async function sleeps(scene: Scene, fallAsleep: () => unknown, wake: () => unknown): Promise<void> {
  await scene.fault(fallAsleep);
  await untilNotReady(scene);
  await heldBy(scene, "suspended");
  await order(scene, 3, "--confirm-off");
  await consistently(scene.assertUntouched, 5_000);
  await wake();
  await scene.stays();
  await scene.lab.ready(scene.victim);
  scene.assertUntouched();
}

export const METAL_STORIES = {
  "libvirt-kill": { title: "libvirt: killed", source: "libvirt", workload: "postgres", storage: "iscsi", tell: killed },

  "libvirt-fence": {
    title: "libvirt: hung, fenced and brought back",
    source: "libvirt",
    workload: "counter",
    storage: "iscsi",
    policy: { fence: "auto", silentFor: "30s" },
    async tell(scene) {
      await scene.fault(scene.victim.crash);
      await scene.returns(scene.moves);
      await recovered(scene);
    },
  },

  "libvirt-pause": {
    title: "libvirt: paused and resumed",
    source: "libvirt",
    workload: "counter",
    storage: "iscsi",
    policy: { fence: "auto", silentFor: "30s" },
    tell: (scene) => sleeps(scene, scene.victim.freeze, scene.victim.thaw),
  },

  "libvirt-save": {
    title: "libvirt: managedsave, and started",
    source: "libvirt",
    workload: "counter",
    storage: "iscsi",
    policy: { fence: "auto", silentFor: "30s" },
    tell: (scene) =>
      sleeps(scene, () => scene.lab.libvirtd?.virsh("managedsave", scene.victim.name), scene.victim.start),
  },

  "ipmi-ceph": { title: "IPMI: killed", source: "ipmi", workload: "counter", storage: "rbd", tell: killed },

  "dead-bmc": {
    title: "IPMI: killed with its BMC, and confirmed off",
    source: "ipmi",
    workload: "counter",
    storage: "iscsi",
    async tell(scene) {
      const { victim, bmcs } = scene;
      await scene.fault(() => Promise.all([bmcs.get(victim)?.stop(), victim.kill()]));
      await untilNotReady(scene);
      await heldBy(scene, "cloud-unknown");
      scene.assertUntouched();
      await Promise.all([order(scene, 0, "--confirm-off"), scene.moves()]);
      await scene.returns();
    },
  },

  "agent-kill": {
    title: "Fence agent: killed, and a person bears the mapping out",
    source: "agent",
    workload: "counter",
    storage: "iscsi",
    async tell(scene) {
      await scene.fault(scene.victim.kill);
      await heldBy(scene, "mapping-untried");
      scene.assertUntouched();
      await Promise.all([order(scene, 0), scene.moves()]);
      await scene.returns();
    },
  },

  "agent-fence": {
    title: "Fence agent: paused, and fenced on approval",
    source: "agent",
    workload: "postgres",
    storage: "iscsi",
    policy: { fence: "auto", silentFor: "30s" },
    async tell(scene) {
      await scene.fault(scene.victim.freeze);
      await untilNotReady(scene);
      await heldBy(scene, "mapping-untried");
      await order(scene, 3, "--confirm-off");
      scene.assertUntouched();
      await scene.returns(() => Promise.all([order(scene, 0, "--fence"), scene.moves()]));
      await recovered(scene);
    },
  },
} satisfies Record<string, Story>;
