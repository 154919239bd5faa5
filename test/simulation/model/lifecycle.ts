// The controllers that run on timers: node lifecycle, the cloud's node controller, pod GC, and whoever owns a machine.
import { isGone } from "../../lab/world.ts";
import { hasTaint, NOT_READY, type Node, OUT_OF_SERVICE, type Pod } from "./api.ts";
import { hostNamed } from "./host.ts";
import type { Model } from "./model.ts";

const MONITOR_MS = 5_000;
const GRACE_MS = 50_000;
const TOLERATION_MS = 300_000;
const GC_MS = 20_000;
const QUARANTINE_MS = 40_000;
const SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown";

/** Cinder keeps the disks of a server that is deleted. The other clouds free them. */
export function destroy({ world, cloud }: Model, id: string): void {
  if (cloud === "openstack") world.machine(id).disks.clear();
  world.kill(id);
}

export function lifecycle(model: Model): () => void {
  const { api, time, random } = model;
  const missingAtMs = new Map<string, number>();
  const seen = new Map<string, string>();
  const isStopped = (): boolean => model.controllerManager.state === "stopped";
  const taint = (node: Node, key: string): Node["taints"] => [...node.taints, { key, effect: "NoSchedule" }];

  function monitor(node: Node): void {
    const heardAtMs = Math.max(node.lastHeardAtMs, api.lease.get(node.name)?.renewedAtMs ?? 0);
    if (node.ready && time.now() - heardAtMs > GRACE_MS) {
      model.note("k8s", `${node.name} is NotReady`);
      for (const host of model.hosts) if (host.name === node.name) host.missedAtMs = time.now();
      api.update("node", node, {
        ready: false,
        downAtMs: time.now(),
        taints: taint(node, "node.kubernetes.io/unreachable"),
      });
      for (const pod of api.podsOn(node.name)) api.update("pod", pod, { readyAtMs: undefined });
    }
    const tolerated = time.now() - (node.downAtMs ?? time.now()) < TOLERATION_MS;
    if (tolerated && !node.taints.some(({ effect }) => effect === "NoExecute")) return;
    for (const pod of api.podsOn(node.name)) {
      if (pod.deletedAtMs === undefined && !pod.tolerant && !pod.bound) api.remove("pod", pod, { disrupted: true });
    }
  }

  function consultCloud(node: Node): void {
    if (node.ready || node.deletedAtMs !== undefined || (node.providerId && !node.machine)) return;
    const host = model.hosts.findLast(({ id, name }) => (node.machine ? id === node.machine.id : name === node.name));
    if (!host || host.ghost || isGone(host.machine)) api.remove("node", node);
    else if (host.machine.power === "off" && !hasTaint(node, SHUTDOWN))
      api.update("node", node, { taints: taint(node, SHUTDOWN) });
  }

  time.every(MONITOR_MS, random.int(1, MONITOR_MS), () => {
    if (model.cloudController) for (const node of api.node.values()) consultCloud(node);
    if (!isStopped()) for (const node of api.node.values()) monitor(node);
    for (const replica of api.replica.values()) {
      const healthy = api.node.get(replica.node)?.ready ?? false;
      if (healthy !== replica.healthy) api.put("replica", { ...replica, healthy });
    }
    for (const { owner, machine } of model.hosts) {
      if (owner && machine.power === "off" && random.chance(0.2)) destroy(model, machine.id);
    }
  });

  function isGarbage(pod: Pod, name: string): boolean {
    const node = api.node.get(name);
    if (node) return pod.deletedAtMs !== undefined && !node.ready && hasTaint(node, OUT_OF_SERVICE);
    if (!missingAtMs.has(name)) missingAtMs.set(name, time.now());
    return time.now() - (missingAtMs.get(name) ?? 0) >= QUARANTINE_MS;
  }

  time.every(GC_MS, random.int(1, GC_MS), () => {
    if (isStopped()) return;
    for (const name of missingAtMs.keys()) if (api.node.has(name)) missingAtMs.delete(name);
    for (const pod of api.pod.values()) {
      if (pod.node && !(pod.forced && pod.phase === "Failed") && isGarbage(pod, pod.node))
        api.remove("pod", pod, { phase: "Failed", forced: true, disrupted: true });
    }
  });

  return () => {
    for (const node of api.node.values()) {
      if (seen.get(node.name) !== node.uid && !node.ready && !hasTaint(node, NOT_READY)) {
        api.update("node", node, { taints: taint(node, NOT_READY) });
      }
      seen.set(node.name, node.uid);
      // Karpenter drains, waits for the attachments of a node that is Ready, terminates, and only then lets the Node go.
      const host = node.deletedAtMs === undefined ? undefined : hostNamed(model, node.name);
      if (!host) continue;
      if (!node.unschedulable) api.update("node", node, { unschedulable: true });
      for (const pod of api.podsOn(node.name))
        if (pod.deletedAtMs === undefined && !pod.bound) api.remove("pod", pod, { disrupted: true });
      if (node.ready && !isGone(host.machine) && api.attachmentsOn(node.name).length > 0) continue;
      destroy(model, host.id);
      api.update("node", node, { finalizers: [] });
    }
    // A Node owns its Lease and its CSINode, and the garbage collector takes them a moment after it.
    for (const name of seen.keys()) {
      if (api.node.has(name)) continue;
      seen.delete(name);
      const deletedAtMs = time.now();
      time.after(random.scale(50, 2_000), () => {
        if ((hostNamed(model, name)?.kubelet?.startedAtMs ?? 0) > deletedAtMs) return;
        api.drop("lease", { name });
        api.drop("csiNode", { name });
      });
    }
  };
}
