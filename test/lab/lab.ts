import { clusterReferee } from "./cluster-referee.ts";
import { type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";
import { startMirror } from "./mirror.ts";
import { type LabNode, marksOn } from "./node.ts";
import { type ApiProxy, type ProxyOptions, startProxy } from "./proxy.ts";
import { createReferee, type Violation } from "./referee.ts";
import { createScenario, type Scenario, type ScenarioOptions, scenarioOf } from "./scenario.ts";
import { startAttacher } from "./stand-ins/attacher.ts";
import { startCloudController } from "./stand-ins/cloud-controller.ts";
import { startLocalPath } from "./stand-ins/local-path.ts";
import { startSurroundings } from "./surroundings.ts";
import { createWorld, type DurationsMs } from "./world.ts";
import { auditReader, cloudWrites, type KubernetesWrite, type Write } from "./writes.ts";

export { consistently, eventually, sleep } from "./wait.ts";

export type LabOptions = Omit<ControlPlaneOptions, "apiServerOnly"> & {
  /** The clouds are instant by default. */
  durationsMs?: DurationsMs;
};
export type Lab = Awaited<ReturnType<typeof startLab>>;

/**
 * A real control plane, with stand-ins for kubelets, CSI drivers and clouds, and a referee.
 * The lab's own `unmoor`, `serve` and `env` reach the API server directly, and see every scenario.
 */
export async function startLab({ durationsMs, ...options }: LabOptions = {}) {
  const controlPlane = await startControlPlane(options);
  const { admin } = controlPlane;
  const world = createWorld({ durationsMs });
  const referee = createReferee(world);
  const stopping = new AbortController();
  const mirror = await startMirror(admin);
  const context = { client: admin, mirror, world, signal: stopping.signal };
  const { close, ...surroundings } = await startSurroundings(
    controlPlane,
    world,
    "lab",
    controlPlane.unmoor.kubeconfig,
  );

  const nodes: LabNode[] = [];
  const scenarios: Scenario[] = [];
  const proxies: ApiProxy[] = [];
  const excused: Scenario[] = [];
  let scenarioCount = 0;

  const attacher = startAttacher(context);
  startLocalPath(context);
  startCloudController(context, (name) => {
    const node = nodes.findLast((each) => each.name === name);
    return node?.options.cloudController ? node.machine : undefined;
  });

  const readAudit = auditReader(controlPlane.apiServers.map(({ auditLog }) => auditLog));
  const taintFor = (name: string): string[] =>
    [surroundings, ...scenarios.filter(({ id }) => id === scenarioOf({ metadata: { name } }))].flatMap((each) =>
      each.taintFor(),
    );
  const judgeWrites = clusterReferee(context, referee, nodes, readAudit, taintFor);
  // An attachment's name is a hash, and a refused write names nothing else.
  const attachmentOwners = new Map<string, string | undefined>();
  mirror.on("VolumeAttachment", (attachment) => attachmentOwners.set(attachment.metadata.name, scenarioOf(attachment)));
  const ownerOf = ({ name, namespace, body }: KubernetesWrite): string | undefined =>
    attachmentOwners.get(name) ??
    scenarioOf({ metadata: { name, namespace } }) ??
    scenarioOf({ metadata: body?.involvedObject });

  function violations(scenario?: Scenario): Violation[] {
    judgeWrites();
    return referee.violations.filter(({ message }) => scenario?.isNamedIn(message) ?? true);
  }

  return {
    ...surroundings,
    controlPlane,
    admin,
    mirror,
    world,

    async scenario(options: ScenarioOptions = {}): Promise<Scenario> {
      const stage = { ...context, controlPlane, attacher, nodes };
      const scenario = await createScenario(stage, `lab${++scenarioCount}`, options);
      scenarios.push(scenario);
      return scenario;
    },

    /** A proxy that hides nothing. Pass its `env` to a run. */
    async proxy(options?: ProxyOptions): Promise<ApiProxy> {
      const proxy = await startProxy(controlPlane, options);
      proxies.push(proxy);
      return proxy;
    },

    marks: async (node: LabNode): Promise<string[]> => marksOn(await node.get()),

    /**
     * Every change that unmoor has asked for, in the scenario or anywhere, in order.
     * Events and unmoor's own Lease count only on request.
     */
    writes(scenario?: Scenario, { events = false, leases = false } = {}): Write[] {
      const toCloud = [surroundings, ...scenarios].flatMap((source) =>
        cloudWrites(source.cloudCalls()).filter(
          ({ what }) => !scenario || source === scenario || scenario.isNamedIn(what),
        ),
      );
      const toCluster = readAudit().filter(
        (write) =>
          (events || write.resource !== "events") &&
          (leases || write.resource !== "leases") &&
          (!scenario || ownerOf(write) === scenario.id),
      );
      return [...toCloud, ...toCluster].sort((a, b) => a.atMs - b.atMs);
    },

    violations,
    /** For a test that provokes the referee on purpose, and checks `violations(scenario)` itself. */
    excuse: (scenario: Scenario): void => void excused.push(scenario),
    /** Throws, with the timeline, if the referee has seen anything that is not excused. */
    assertSafe(): void {
      const unsafe = violations().some(({ message }) => !excused.some((scenario) => scenario.isNamedIn(message)));
      if (unsafe) referee.assertClean();
    },

    async stop(): Promise<void> {
      stopping.abort();
      const closings = [close(), ...[...scenarios, ...proxies].map((each) => each.close())];
      await Promise.allSettled(closings);
      await controlPlane.stop();
      await Promise.all(closings);
    },
  };
}
