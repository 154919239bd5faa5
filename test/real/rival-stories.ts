// The same death as in `kill`, met in other ways, so that the times can stand side by side.
import { keyOf } from "../lab/client.ts";
import { OUT_OF_SERVICE } from "../lab/mirror.ts";
import { sleep } from "../lab/wait.ts";
import type { Scene, Story } from "./play.ts";
import { movesAndReturns, setTaints, untilNotReady } from "./stories.ts";

const LIKE_KILL = { workload: "postgres", storage: "csi" } as const;
const QUICK = "nodeStatusUpdateFrequency: 1s\nnodeStatusReportFrequency: 5m";
/** For a kubelet that has just started to come to rest. */
const SETTLING_MS = 30_000;

/** The kubelet that takes the volume looks at its status every second, for as long as the work takes. */
async function withQuickKubelet({ lab, spare }: Scene, work: () => Promise<void>): Promise<void> {
  async function restartAfter(edit: string): Promise<void> {
    await spare.sh(`${edit}\nsync\nsystemctl restart kubelet`);
    await sleep(SETTLING_MS);
    await lab.ready(spare);
  }
  await restartAfter(`echo '${QUICK}' >> /etc/kubelet.yaml`);
  await work();
  await restartAfter("sed -i /^nodeStatus/d /etc/kubelet.yaml");
}

async function taint(scene: Scene): Promise<void> {
  const { taints = [] } = scene.lab.nodeOf(scene.victim).spec;
  await setTaints(scene, [...taints, { key: OUT_OF_SERVICE, value: "nodeshutdown", effect: "NoExecute" }]);
}

async function movesAndIsRepaired(scene: Scene): Promise<void> {
  scene.markReleased();
  await scene.moves();
  if (scene.lab.nodeOf(scene.victim)) await setTaints(scene, []);
  scene.victim.start();
  await scene.lab.ready(scene.victim);
}

export const RIVAL_STORIES = {
  "quick-kubelet": {
    ...LIKE_KILL,
    title: "Killed, with an event and a quick kubelet",
    tell: (scene) => withQuickKubelet(scene, () => scene.killAndTell().then(() => movesAndReturns(scene))),
  },

  "rival-script": {
    ...LIKE_KILL,
    title: "The scripted floor, with a quick kubelet",
    observes: true,
    tell: (scene) =>
      withQuickKubelet(scene, async () => {
        await scene.fault(scene.victim.kill);
        await taint(scene);
        await scene.lab.client.delete("Pod", keyOf(scene.app.pod()), { gracePeriodSeconds: 0 });
        await movesAndIsRepaired(scene);
      }),
  },

  "rival-taint": {
    ...LIKE_KILL,
    title: "A remediator that fences at NotReady, in no time, and taints",
    observes: true,
    async tell(scene) {
      await scene.fault(scene.victim.kill);
      await untilNotReady(scene);
      await taint(scene);
      await movesAndIsRepaired(scene);
    },
  },

  "rival-none": {
    ...LIKE_KILL,
    title: "Kubernetes alone, the Node deleted at NotReady",
    observes: true,
    async tell(scene) {
      await scene.fault(scene.victim.kill);
      await untilNotReady(scene);
      await scene.lab.client.delete("Node", scene.victim.name);
      await movesAndIsRepaired(scene);
    },
  },
} satisfies Record<string, Story>;
