import { ignoring, type Json, keyOf } from "../client.ts";
import type { Context } from "./context.ts";
import { type Volume, volumeOf } from "./drivers.ts";
import type { GuestClock } from "./guest-clock.ts";
import { type Containers, hasEnded, podStatus, reports } from "./pod-status.ts";
import type { Identity } from "./registration.ts";

/** A pod annotation: how long its containers take to exit. By default, the least time that a kubelet allows them. */
export const SHUTDOWN_ANNOTATION = "lab/shutdown-ms";
const DEFAULT_SHUTDOWN_MS = 2_000;

/** A pod as the machine has it, which can outlive the pod's object. */
type Sandbox = Containers & { volumes: Volume[]; shutdownMs: number; stoppingSinceMs?: number };
type Guest = {
  clock: GuestClock;
  awake(): boolean;
  /** The time that it writes down. */
  stampMs(): number;
};

/** The pods of one machine, and their mounts. */
export function createPods({ client, mirror, world }: Context, { name, machine }: Identity, guest: Guest) {
  const { clock, awake, stampMs } = guest;
  const sandboxes = new Map<string, Sandbox>();

  const boundPods = (): Map<string, Json> =>
    new Map(mirror.all("Pod").flatMap((pod) => (pod.spec.nodeName === name ? [[pod.metadata.uid, pod]] : [])));

  function track(shuttingDown: boolean): void {
    const pods = boundPods();
    for (const [uid, pod] of pods) {
      const volumes = sandboxes.has(uid) ? undefined : volumesOf(pod);
      const shutdownMs = Number(pod.metadata.annotations?.[SHUTDOWN_ANNOTATION] ?? DEFAULT_SHUTDOWN_MS);
      if (volumes) sandboxes.set(uid, { volumes, state: "waiting", restarts: 0, shutdownMs });
    }
    for (const [uid, sandbox] of sandboxes) {
      const pod = pods.get(uid);
      if (shuttingDown && sandbox.state !== "terminated") sandbox.endedByShutdown = true;
      if (!pod || pod.metadata.deletionTimestamp || hasEnded(pod) || sandbox.endedByShutdown) stop(sandbox, pod);
    }
  }

  /** Undefined while the mirror lacks one of the claims of a pod that is to run. */
  function volumesOf(pod: Json): Volume[] | undefined {
    const { namespace, name: podName, deletionTimestamp } = pod.metadata;
    const persistentVolumes = (pod.spec.volumes ?? [])
      .filter((volume: Json) => volume.persistentVolumeClaim || volume.ephemeral)
      .map((volume: Json) => volume.persistentVolumeClaim?.claimName ?? `${podName}-${volume.name}`)
      .map((claim: string) => mirror.get("PersistentVolumeClaim", `${namespace}/${claim}`)?.spec.volumeName)
      .map((volumeName: string) => mirror.get("PersistentVolume", volumeName));
    if (persistentVolumes.includes(undefined) && !deletionTimestamp) return undefined;
    const inline = (pod.spec.volumes ?? []).map((spec: Json) => ({ spec }));
    return [...persistentVolumes.filter(Boolean), ...inline].flatMap((volume: Json) => volumeOf(volume) ?? []);
  }

  function stop(sandbox: Sandbox, pod: Json): void {
    const graceMs = Math.max((pod?.metadata.deletionGracePeriodSeconds ?? 0) * 1_000, DEFAULT_SHUTDOWN_MS);
    sandbox.stoppingSinceMs ??= clock.now();
    const exitAtMs = sandbox.stoppingSinceMs + Math.min(sandbox.shutdownMs, graceMs);
    if (sandbox.state !== "running" || clock.hasReached(exitAtMs)) sandbox.state = "terminated";
  }

  function unmount(): void {
    const all = [...sandboxes.values()];
    const needed = all.flatMap(({ state, volumes }) => (state === "terminated" ? [] : volumes.map((v) => v.diskId)));
    for (const sandbox of all.filter(({ state }) => state === "terminated")) {
      for (const { diskId } of sandbox.volumes) if (!needed.includes(diskId)) world.unmount(diskId, machine.id);
      sandbox.volumes = [];
    }
  }

  /** A volume is mounted only once it is attached and `reported` in use: the controller relies on that. */
  function start(reported: string[]): void {
    const attached = (mirror.get("Node", name)?.status.volumesAttached ?? []).map((volume: Json) => volume.name);
    const mount = ({ uniqueName, diskId }: Volume): boolean =>
      reported.includes(uniqueName) && attached.includes(uniqueName) && world.mount(diskId, machine.id);
    for (const sandbox of sandboxes.values()) {
      const { state, volumes } = sandbox;
      if (state === "running" || state === "terminated" || !volumes.map(mount).every(Boolean)) continue;
      if (state === "interrupted") sandbox.restarts += 1;
      sandbox.state = "running";
    }
  }

  async function report(): Promise<void> {
    const pods = boundPods();
    for (const [uid, sandbox] of sandboxes) {
      const pod = pods.get(uid);
      if (!pod && sandbox.state === "terminated" && sandbox.volumes.length === 0) sandboxes.delete(uid);
      if (pod && awake()) await reportPod(pod, sandbox).catch(ignoring(404, 409));
    }
  }

  async function reportPod(pod: Json, sandbox: Sandbox): Promise<void> {
    const { uid, resourceVersion, deletionGracePeriodSeconds } = pod.metadata;
    if (!reports(pod, sandbox)) {
      const patch = { metadata: { resourceVersion }, status: podStatus(pod, sandbox, stampMs()) };
      mirror.saw("Pod", await client.patch("Pod", keyOf(pod), patch, "status"));
    }
    if (sandbox.state === "terminated" && deletionGracePeriodSeconds > 0 && awake()) {
      await client.delete("Pod", keyOf(pod), { gracePeriodSeconds: 0, preconditions: { uid } });
    }
  }

  return {
    track,
    unmount,
    start,
    report,
    /** The volumes that a pod wants or that are still mounted, as in `volumesInUse`. */
    inUse: (): string[] =>
      [...new Set([...sandboxes.values()].flatMap(({ volumes }) => volumes.map((v) => v.uniqueName)))].sort(),
    runs: (podUid: string): boolean => sandboxes.get(podUid)?.state === "running",
    losePower(): void {
      for (const sandbox of sandboxes.values()) if (sandbox.state === "running") sandbox.state = "interrupted";
    },
  };
}
