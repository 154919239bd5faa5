import { inLab, warmServer } from "../bench/measure.ts";
import { stateChange } from "../lab/events.ts";
import type { Lab } from "../lab/lab.ts";
import type { Scenario } from "../lab/scenario.ts";
import type { Server } from "../lab/unmoor.ts";
import { show, showIncident } from "./commands.ts";
import { chapter, headline, note, seconds } from "./stage.ts";

const SILENT_FOR = "20s";

export async function inTheLab(): Promise<void> {
  note("Starting etcd, kube-apiserver, the controller manager and the scheduler. Kubelets and clouds are stand-ins.");
  await inLab(async (lab) => {
    await deadAndAlive(lab);
    await hung(lab);
  });
  headline("The referee saw no volume leave a machine that could still write to it.");
}

const serve = (s: Scenario): Promise<Server> => warmServer(s, { policy: { fence: "auto", silentFor: SILENT_FOR } });

async function deadAndAlive(lab: Lab): Promise<void> {
  const s = await lab.scenario({ cloud: "aws", name: "postgres" });
  const server = await serve(s);

  chapter("1. A machine dies under a StatefulSet");
  note(`postgres-0 runs on ${s.node.name}, with an EBS volume. The instance is stopped, and EventBridge says so.`);
  const diedAtMs = Date.now();
  s.node.powerOff();
  await server.post(stateChange(s.node, "stopped"));
  await s.app.attachedTo(s.spare);
  const attachedMs = Date.now() - diedAtMs;
  await s.app.runningOn(s.spare);
  const runningMs = Date.now() - diedAtMs;
  await showIncident(s, server, "endedAtMs");
  headline(`The volume was attached to ${s.spare.name} ${seconds(attachedMs)} after the death.`);
  note(
    `postgres-0 ran there after ${seconds(runningMs)}: a kubelet mounts only once it has next reported its status. ` +
      "Left alone, the pod would never have moved.",
  );

  chapter("2. Somebody asks to free a machine that is alive");
  const code = await show(s, server, "release", `node/${s.spare.name}`);
  if (code !== 3) throw new Error(`The release should have been refused, and exited with ${code}.`);
  await s.close();
}

async function hung(lab: Lab): Promise<void> {
  const s = await lab.scenario({
    cloud: "hetzner",
    providerId: "k3s",
    controlPlane: true,
    spares: 2,
    name: "postgres",
  });
  const server = await serve(s);

  chapter("3. A Hetzner server hangs, and the cloud still says that it runs");
  note(
    `Three k3s-style nodes, with fence: auto and silentFor: ${SILENT_FOR}. No event arrives. This takes half a minute.`,
  );
  const hungAtMs = Date.now();
  s.node.hang();
  const pod = await s.app.runningOn(s.nodes.slice(1), 120_000);
  const tookMs = Date.now() - hungAtMs;
  await showIncident(s, server, "closedAtMs");
  await s.node.ready();
  const marks = await lab.marks(s.node);
  if (marks.length > 0) throw new Error(`${s.node.name} still has ${marks.join(", ")}.`);
  headline(
    `postgres-0 ran on ${pod.spec.nodeName} ${seconds(tookMs)} after the hang. ${s.node.name} is back, untainted.`,
  );
}
