import { type App, type AppOptions, admissionLabel, createApp } from "./app.ts";
import { type Client, ignoring, type Json } from "./client.ts";
import type { ControlPlane } from "./control-plane.ts";
import { createNode, type LabNode, type NodeOptions } from "./node.ts";
import { type ProxyOptions, startProxy } from "./proxy.ts";
import type { Attacher, DriverFault } from "./stand-ins/attacher.ts";
import type { Context } from "./stand-ins/context.ts";
import { startSurroundings } from "./surroundings.ts";

/** Node options given here apply to every node, and those under `node` to the first alone. */
export type ScenarioOptions = AppOptions &
  NodeOptions & {
    node?: NodeOptions;
    /** How many nodes are left empty. */
    spares?: number;
    /** The CSI controller is a Deployment that starts on `node`, and the driver works only while it runs. */
    csiController?: boolean;
  } & Pick<ProxyOptions, "watches">;
export type Scenario = Awaited<ReturnType<typeof createScenario>>;
export type Stage = Context & { controlPlane: ControlPlane; attacher: Attacher; nodes: LabNode[] };

/** Whatever a scenario makes is named after it, or lies in its namespace, or on one of its nodes. */
export function scenarioOf({ metadata, spec }: Json): string | undefined {
  const names = [metadata?.namespace, metadata?.name, spec?.nodeName];
  return names.map((name) => /^lab\d+(?=-|$)/.exec(name ?? "")?.[0]).find(Boolean);
}

/** The options for a proxy through which the scenario looks like a cluster of its own. */
export const viewOf = (id: string): ProxyOptions => ({
  hides: (item) => (scenarioOf(item) ?? id) !== id,
  leasesIn: id,
});

/** Gives an account the rights in `namespace` that it has in unmoor's own. Its roles are named after it. */
export async function copyRoles(client: Client, account: string, namespace: string): Promise<void> {
  for (const kind of ["Role", "RoleBinding"]) {
    const roles = await client.list(kind, { namespace: "unmoor" });
    for (const role of roles.filter(({ metadata }) => metadata.name.startsWith(`${account}-`)))
      await client.create({ ...role, kind, metadata: { name: role.metadata.name, namespace } });
  }
}

/**
 * A small cluster within the lab's, with `app` Ready on `node`. Its own unmoor (`unmoor`, `serve`, `env`) has its own
 * emulators and a proxy that hides the other scenarios, so faults, quotas, counts of nodes and unmoor's Lease never
 * cross over.
 */
export async function createScenario(stage: Stage, id: string, options: ScenarioOptions) {
  const { client, controlPlane, world, attacher } = stage;
  const { spares = 1, replicas = 1 } = options;
  const nodes: LabNode[] = [];
  const diskIds: string[] = [];
  const labels: Record<string, string> = {};

  async function addNode(own: NodeOptions = {}, name = `${id}-node${nodes.length}`): Promise<LabNode> {
    const merged = { ...options, ...own, labels: { ...options.labels, ...own.labels, ...labels } };
    const node = createNode(stage, name, merged);
    nodes.push(node);
    stage.nodes.push(node);
    await node.hurriedFor(node.ready);
    return node;
  }

  /** Another workload, with its replicas Ready on the nodes of `on`, in order: by default, the scenario's first. */
  async function addApp(own: AppOptions & { name: string; on?: LabNode[] }): Promise<App> {
    const homes = own.on ?? nodes.slice(0, own.replicas ?? 1);
    const label = { [admissionLabel(id, own.name)]: "true" };
    async function admit(node: LabNode): Promise<void> {
      Object.assign(node.kubelet.identity.labels, label);
      await node.patch({ metadata: { labels: label } }).catch(ignoring(404));
    }

    const [first] = homes as [LabNode];
    const app = await first.hurriedFor(async () => {
      await admit(first);
      const created = await createApp(stage, id, first, own);
      diskIds.push(...created.disks.map((disk) => disk.id));
      await created.runningOn(first);
      return created;
    });
    for (const node of homes.slice(1)) await node.hurriedFor(() => admit(node).then(() => app.runningOn(node)));
    await Promise.all(nodes.filter((node) => !homes.includes(node)).map(admit));
    Object.assign(labels, label);
    return app;
  }

  /** Makes the driver misbehave for this scenario's disks, or those of them that are named. Returns the cure. */
  const breakDriver = (fault: DriverFault): (() => void) => attacher.misbehave({ diskIds, ...fault });

  async function addCsiController(): Promise<App> {
    const containers = ["csi-attacher", "csi-plugin"];
    const controller = await addApp({ name: "csi-controller", kind: "Deployment", volumes: 0, containers });
    const runs = (pod: Json): boolean => nodes.some(({ kubelet }) => kubelet.runs(pod.metadata.uid));
    breakDriver({ wedged: () => !controller.pods().some(runs) });
    return controller;
  }

  await client.create({ kind: "Namespace", metadata: { name: id } });
  await copyRoles(client, "unmoor", id);
  await Promise.all(Array.from({ length: replicas + spares }, (_, index) => addNode(index === 0 ? options.node : {})));
  const csiController = options.csiController ? await addCsiController() : undefined;
  const app = await addApp({ name: "app", ...options });
  const proxy = await startProxy(controlPlane, { ...viewOf(id), watches: options.watches });
  const surroundings = await startSurroundings(controlPlane, world, id, proxy.env.KUBECONFIG);
  let closed: Promise<unknown> | undefined;

  return {
    ...surroundings,
    /** Also the name of its namespace. */
    id,
    node: nodes[0] as LabNode,
    /** The first empty node. */
    spare: nodes[replicas] as LabNode,
    nodes,
    app,
    csiController,
    proxy,
    addNode,
    addApp,
    breakDriver,
    /** A new machine registers under the name of `node`, adopting its Node object if that still exists. */
    inherit: (node: LabNode, own?: NodeOptions): Promise<LabNode> => addNode(own, node.name),
    /** Whether a text names one of its machines or disks by id. */
    isNamedIn: (text: string): boolean =>
      text.split(/[^\w.-]+/).some((word) => diskIds.includes(word) || nodes.some((node) => node.id === word)),
    /** Ends its unmoor processes and servers. Its nodes and pods stay. */
    close: (): Promise<unknown> => (closed ??= surroundings.close().finally(proxy.close)),
  };
}
