// The simulator's model of Kubernetes is worth something only if the real control plane behaves the same.
import { expect } from "vitest";
import {
  type Act,
  DRIVER_GRACE_MS,
  MOVE_MS,
  onModel,
  SCENARIOS,
  SILENT_FOR_MS,
  STILL_MS,
  stepsOf,
} from "../simulation/parity.ts";
import { incidentsOf } from "./cases/support.ts";
import type { Scenario } from "./scenario.ts";
import { eventually, sleep, useLab } from "./use-lab.ts";

const test = useLab();

const policy = { fence: "auto", silentFor: `${SILENT_FOR_MS / 1000}s`, driverGrace: `${DRIVER_GRACE_MS / 1000}s` };

test.for(SCENARIOS)("as on the model: $name", async (scenario, { lab }) => {
  const real: Scenario = await lab.scenario({ cloud: scenario.cloud, iscsi: scenario.storage === "iscsi" });
  const { node, nodes, app } = real;
  const acts: Record<Act, () => unknown> = {
    terminate: node.terminate,
    powerOff: node.powerOff,
    shutDown: node.shutDown,
    hang: node.hang,
    taint: () => node.taint(),
    forceDeletePods: () => app.forceDeletePodsOn(node),
    wedgeDriver: () => real.breakDriver({ only: "detach", wedged: true }),
    deleteNode: node.deleteNode,
    async placeholder() {
      await lab.admin.create({ kind: "Node", metadata: { name: node.name }, spec: { unschedulable: true } });
      await sleep(1_000);
      await node.deleteNode();
    },
  };
  const server = scenario.unmoor && (await real.serve({ config: { mode: "enforce", policy } }));
  if (server) await eventually(() => server.logs().some(({ msg }) => msg === "swept"));

  for (const act of scenario.acts) await acts[act]();
  if (server && scenario.unmoor === "is told") {
    const event = { kind: "Event", reason: "NodeNotReady", involvedObject: { kind: "Node", name: node.name } };
    expect((await server.post(event)).status).toBe(202);
  }
  // Where there must be no move, an attach is one already: the pod's start could hide behind the kubelet's next status.
  const move = scenario.moved ? app.runningOn(nodes.slice(1), MOVE_MS) : app.attachedTo(nodes.slice(1), STILL_MS);
  const moved = await move.then(
    () => true,
    () => false,
  );

  const modelled = await onModel(scenario);
  expect(modelled).toEqual({ moved: scenario.moved, steps: scenario.steps });
  await eventually(async () => {
    const steps = server ? stepsOf(await incidentsOf(server)) : [];
    expect({ moved, steps }).toEqual(modelled);
  });
});
