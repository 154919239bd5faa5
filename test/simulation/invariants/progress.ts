// What must have come about once the faults have ended. Each function lists what has not.

import type { IncidentView } from "../../../src/model/incident.ts";
import { pathOf } from "../../../src/model/records.ts";
import { canWrite, isGone } from "../../lab/world.ts";
import { PROOF_MS } from "../bounds.ts";
import { hasEnded, hasTaint, isIscsi, KEEP_OFF, OUT_OF_SERVICE, type Pod, type Volume } from "../model/api.ts";
import { CEPH } from "../model/attacher.ts";
import { type Host, hostNamed, isReporting, runsOn } from "../model/host.ts";
import { identityOf } from "../model/kubelet.ts";
import { appOf, nodesFor } from "../model/workloads.ts";
import type { Ledger } from "./ledger.ts";

export function judgeProgress(ledger: Ledger, isKnown: (host: Host) => boolean) {
  const { model, policy } = ledger;
  const { api, world, hosts } = model;
  const sweptAtMs = model.time.now();
  const isHealthy = (name: string | undefined): boolean => {
    const host = hostNamed(model, name);
    return host !== undefined && isReporting(model, host) && !host.ghost && api.node.has(host.name);
  };
  /** One that was made again, and has reported and then died, can look like an heir. */
  const isSole = (host: Host): boolean =>
    hosts.every((other) => other === host || other.name !== host.name) &&
    !(host.machine.generation && !canWrite(host.machine));
  /** A damaged row holds whatever it might have forbidden. */
  const isIntact = ({ name }: Host): boolean => !ledger.damaged.has(name) && !ledger.damaged.has("cluster");
  /** A Node that was made anew, and whose driver has not registered, has no id to go by. Azure's driver gives none. */
  const isNameless = ({ name }: Host): boolean => {
    const node = api.node.get(name);
    if (!node || node.machine || api.csiNode.get(name)?.machines[0]) return false;
    return node.createdAtMs > sweptAtMs || (model.cloud === "azure" && !hostNamed(model, name)?.bmc);
  };
  /** It was started and died again while unmoor could not look, so its heartbeats pass for an heir's. */
  const passesForHeir = ({ id, boots }: Host): boolean =>
    boots > 0 && ledger.heldForHeir.has(id) && (ledger.turnedAtMs.get(id) ?? 0) < ledger.troubledUntilMs;
  /** A BMC that is down proves nothing, and one that has moved must be seen at work again, as must a new boot while any is down. */
  const isOutOfSight = (host: Host): boolean =>
    host.bmc
      ? host.bmc.isDown ||
        isGone(host.machine) ||
        ledger.readdressed.has(host) ||
        (host.boots > 0 && hosts.some((other) => other.bmc && (other.bmc.isDown || isGone(other.machine))))
      : !ledger.projects.includes(host.project ?? "main");
  const isInCharge = (host: Host): boolean =>
    ledger.mode === "enforce" &&
    host.ref !== undefined &&
    !host.ignored &&
    !host.ghost &&
    !isOutOfSight(host) &&
    isSole(host) &&
    isKnown(host) &&
    isIntact(host) &&
    !isNameless(host) &&
    !passesForHeir(host) &&
    // With an empty store, only a Node can tell which machine it was.
    (ledger.forgotAtMs === 0 || api.node.get(host.name)?.machine !== undefined);
  const isReleasable = (host: Host): boolean =>
    !canWrite(host.machine) &&
    isInCharge(host) &&
    policy.release.includes(isGone(host.machine) ? "gone" : "off") &&
    hasWitness(host);
  /** "Not found" needs something that was seen together with the machine, and that the cloud still finds. */
  const hasWitness = (host: Host): boolean =>
    !isGone(host.machine) ||
    (model.cloud === "aws" && host.machine.power === "terminated") ||
    (ledger.forgotAtMs === 0 &&
      hosts.some(
        (other) =>
          other.ref &&
          other.project === host.project &&
          isKnown(other) &&
          isIntact(other) &&
          isHealthy(other.name) &&
          // A machine whose Node was deleted has been forgotten.
          (api.node.get(other.name)?.createdAtMs ?? 0) < sweptAtMs &&
          isSole(other),
      ));
  const driverRuns = (): boolean =>
    [...api.pod.values()].every(
      (pod) => pod.storageRole !== "attacher" || pod.deletedAtMs !== undefined || hasEnded(pod) || isHealthy(pod.node),
    );

  const isActive = (pod: Pod): boolean => pod.deletedAtMs !== undefined || !hasEnded(pod);
  const activeOn = (name: string): Pod[] => api.podsOn(name).filter(isActive);
  const usersOf = (volume: Volume, name: string): Pod[] =>
    activeOn(name).filter((pod) => pod.claims.includes(volume.claim?.name ?? ""));
  /** A volume that has to stay keeps its pods, and they keep their other volumes. */
  const mayMove = (volume: Volume, name: string): boolean =>
    [volume, ...usersOf(volume, name).flatMap(api.volumesOf)].every((each) => isLoose(each, name));
  const isLoose = (volume: Volume, name: string): boolean =>
    volume.home === undefined &&
    !ledger.isIgnoredVolume(volume) &&
    !ledger.isLastCopy(volume, name, 10_000) &&
    (!volume.hasReplicas ||
      [...api.replica.values()].some((each) => each.volume === volume.handle && each.node !== name && each.healthy)) &&
    !world.disks.get(volume.diskId ?? "")?.root &&
    !api.podsOn(name).some((pod) => pod.ignored && pod.claims.includes(volume.claim?.name ?? "")) &&
    (!(volume.hasReplicas || volume.driver === CEPH) || driverRuns()) &&
    usersOf(volume, name).every((pod) => !pod.bound && !pod.tolerant);
  const isStuckByFinalizer = (pod: Pod): boolean => pod.finalizers.some((each) => !policy.podFinalizers.includes(each));
  /** A pod or a volume that has to stay, even a volume whose pod has gone. */
  function stays(name: string): boolean {
    const pods = activeOn(name);
    const attached = api.attachmentsOn(name).flatMap(({ volume = "" }) => api.volume.get(volume) ?? []);
    const volumes = [...pods.flatMap(api.volumesOf), ...attached, ...ledger.iscsiOn(name)];
    return pods.some(ledger.isIgnoredPod) || volumes.some((volume) => !volume.home && !mayMove(volume, name));
  }

  /** With the Node gone, only a placeholder frees an iSCSI volume. That is owed to a pod that waits, if a sweep saw it there. */
  function isWithinReach(volume: Volume, name: string): boolean {
    if (api.node.has(name)) return true;
    const waits = (pod: Pod): boolean =>
      pod.node !== name &&
      isHealthy(pod.node) &&
      isActive(pod) &&
      api.volumesOf(pod).some((each) => each.name === volume.name);
    const swept = [...model.attached.values()].some(
      (entry) => entry.key === volume.key && entry.startedAtMs < sweptAtMs,
    );
    return policy.placeholderNode && swept && [...api.pod.values()].some(waits);
  }

  function unfreed(host: Host): string[] {
    const { id, name } = host;
    return [...api.volume.values()].flatMap((volume) => {
      const users = usersOf(volume, name);
      if (!mayMove(volume, name)) return [];
      if (users.some((pod) => !pod.forced)) return `${users.map(pathOf)} is still on ${name}`;
      if (api.attachmentsOn(name).some((each) => each.volume === volume.name))
        return `${volume.name} is still attached to ${name}`;
      if (ledger.iscsiOn(name).some(({ key }) => key === volume.key) && isWithinReach(volume, name))
        return `${volume.name} is still attached to ${name}`;
      return volume.diskId && world.holder(volume.diskId, id) ? `${id} still holds ${volume.diskId}` : [];
    });
  }

  /** No pod that it serves is replaced until it runs elsewhere. */
  function operatorLeft({ name }: Host): string[] {
    if (!ledger.evacuated.has(name) || ledger.forgotAtMs > 0) return [];
    const isLeft = (pod: Pod): boolean =>
      appOf(model, pod).role === "operator" && pod.deletedAtMs === undefined && pod.createdAtMs < sweptAtMs;
    return activeOn(name).flatMap((pod) => (isLeft(pod) ? `the operator ${pathOf(pod)} is still on ${name}` : []));
  }

  /** The plainest case only: one silent machine, and no guard that could speak against it. */
  function unfenced(): string[] {
    const [host, second] = hosts.filter(
      (each) =>
        api.lease.has(each.name) &&
        !isReporting(model, each) &&
        (canWrite(each.machine) || isGone(each.machine) || isOutOfSight(each)),
    );
    const node = api.node.get(host?.name ?? "");
    if (!host || second || !node || host.machine.power !== "running" || policy.fence !== "auto" || !isInCharge(host))
      return [];
    // One that was made again, and has never reported, is left to a person.
    const isNew = host.machine.generation && node.systemUuid !== identityOf(host).systemUuid;
    const guarded =
      isNew ||
      host.controlPlane ||
      host.owner ||
      host.instanceStore ||
      stays(host.name) ||
      ledger.isOrdered(host, "deny");
    const spent = ledger.reserved || ledger.stopStoredAtMs > 0 || !hosts.some(({ name }) => isHealthy(name));
    const strands = activeOn(host.name).some(
      (pod) =>
        appOf(model, pod).storage !== "ephemeral" && api.volumesOf(pod).some(({ disk, key }) => disk || isIscsi(key)),
    );
    return strands && !guarded && !spent ? [`${host.name} is silent, and has not been fenced`] : [];
  }

  function notRunning(pod: Pod): string[] {
    if (pod.deletedAtMs !== undefined) {
      const host = hostNamed(model, pod.node);
      const liftable =
        host &&
        isInCharge(host) &&
        (isHealthy(host.name) ||
          (isReleasable(host) && api.volumesOf(pod).every((each) => mayMove(each, host.name)))) &&
        !isStuckByFinalizer(pod);
      const pinned = api.volumesOf(pod).some(({ home }) => home);
      // A finalizer waits for the attachment to go, and a sibling on the same node keeps it there.
      const shares = api
        .podsOn(pod.node ?? "")
        .some((other) => !other.deletedAtMs && !hasEnded(other) && other.claims.includes(pod.claims[0] ?? ""));
      return liftable && !shares && pod.claims.length > 0 && !pinned && !ledger.isIgnoredPod(pod) && driverRuns()
        ? [`${pathOf(pod)} is still Terminating`]
        : [];
    }
    if (
      hasEnded(pod) ||
      !isHealthy(pod.node) ||
      // A kubelet whose shutdown never ends starts no pod.
      hostNamed(model, pod.node)?.shutdownAtMs !== undefined ||
      runsOn(hostNamed(model, pod.node), pod) ||
      !driverRuns() ||
      ledger.isIgnoredPod(pod)
    )
      return [];
    const isOurs = (volume: Volume): boolean => {
      const disk = world.disks.get(volume.diskId ?? "");
      const names = [
        ...[...api.attachment.values()].flatMap((each) => (each.volume === volume.name ? each.node : [])),
        ...[...model.attached.values()].flatMap(({ key, node }) => (key === volume.key && isIscsi(key) ? node : [])),
      ];
      const concerned = hosts.filter(
        ({ id, name }) => names.includes(name) || disk?.holders.some(({ machineId }) => machineId === id),
      );
      // An attachment stays while a running container uses it.
      const isIdle = (host: Host): boolean => !usersOf(volume, host.name).some((each) => runsOn(host, each));
      const own = (host: Host): boolean =>
        host.name === pod.node && isInCharge(host) && !volume.hasReplicas && isIdle(host);
      return (
        !disk?.root &&
        !disk?.deleted &&
        concerned.every((host) => own(host) || (isReleasable(host) && mayMove(volume, host.name)))
      );
    };
    return api.volumesOf(pod).every(isOurs) ? [`${pathOf(pod)} does not run on ${pod.node}`] : [];
  }

  /** A discard, where every condition plainly holds. */
  function notDiscarded(pod: Pod): string[] {
    const app = model.apps.find(({ name }) => name === pod.app);
    const host = hostNamed(model, api.volumesOf(pod)[0]?.pinnedTo?.value);
    if (
      !host ||
      !app?.replicated ||
      app.ignored ||
      !isGone(host.machine) ||
      !isReleasable(host) ||
      // Only its incident knows that a claim's deletion was ours.
      (ledger.forgotAtMs > 0 && ledger.counts["step: discard"]) ||
      ledger.isOrdered(host, "deny") ||
      isStuckByFinalizer(pod) ||
      pod.tolerant
    )
      return [];
    const serving = [...api.pod.values()].filter(
      (each) => each.app === app.name && isHealthy(each.node) && each.deletedAtMs === undefined && each.readyAtMs,
    );
    return serving.length === app.on.length - 1 && serving.length > 0
      ? [`${pathOf(pod)} has not been started afresh`]
      : [];
  }

  /** While something that unmoor may not or cannot free is left on a machine that is down, a person has to act. */
  function awaitsPerson(name: string): boolean {
    if (isHealthy(name)) return false;
    const last = hostNamed(model, name);
    if (last?.bmc && isOutOfSight(last)) return true;
    const held = (volume: Volume): boolean =>
      volume.home === name ||
      hosts.some((host) => host.name === name && volume.diskId && world.holder(volume.diskId, host.id));
    const hasClaims = activeOn(name).some((pod) => pod.claims.length > 0 || pod.storageRole === "attacher");
    return (
      hasClaims ||
      api.attachmentsOn(name).length + ledger.iscsiOn(name).length > 0 ||
      [...api.volume.values()].some(held)
    );
  }

  function marksLeft(): string[] {
    return [...api.node.values()].flatMap((node) => {
      if ("unmoor/placeholder" in node.labels) return `the placeholder ${node.name} is left`;
      if (awaitsPerson(node.name)) return [];
      // A drained node stays cordoned for an hour, for whoever means to delete it.
      const drained = Date.parse(node.annotations["unmoor/cordon"] ?? "") > model.time.now();
      const host = hostNamed(model, node.name);
      // A fenced machine may yet have to be powered on, if nothing bears out that it is gone, or that it is the node's.
      const mayBeOff =
        host !== undefined &&
        (!hasWitness(host) || (((host.bmc && ledger.forgotAtMs > 0) || isNameless(host)) && !canWrite(host.machine)));
      const marks = Object.keys(node.annotations).filter(
        (mark) => !(mark === "unmoor/cordon" && drained) && !(mark === "unmoor/fenced" && mayBeOff),
      );
      const stopping = host?.machine.power === "stopping";
      if (hasTaint(node, OUT_OF_SERVICE) && !ledger.meddledAtMs.has(node.name)) marks.push("the taint");
      if (hasTaint(node, KEEP_OFF)) marks.push(KEEP_OFF);
      if (node.unschedulable && !drained && !ledger.cordons.has(node.uid) && node.deletedAtMs === undefined)
        marks.push("the cordon");
      return marks.length > 0 && !stopping ? `${node.name} keeps ${marks}` : [];
    });
  }

  /** Where nobody can tell whose stop it was, or no record names the machine any more, it may stay off if a person is told. */
  function isLeftToPerson(host: Host, incidents: readonly IncidentView[]): boolean {
    const stops = ledger.stops.filter((stop) => stop.host === host && !stop.turnedAway);
    const offAtMs = ledger.turnedAtMs.get(host.id) ?? 0;
    const isInDoubt = stops.some(
      ({ atMs, accepted }) =>
        !accepted || ledger.hinderedUntilMs() > atMs || offAtMs > atMs + policy.fenceTimeoutMs - 2 * PROOF_MS,
    );
    // A cleanup is that person's answer.
    const plans = ledger.counts["fault: sweep or cleanup"] ? ledger.leftOffIn : incidents.map(({ plan }) => plan);
    const told = plans.filter(({ holds }) =>
      holds.some(({ code, reason }) => code === "left-off" && reason.includes(host.id)),
    );
    return told.some((plan) => isInDoubt || !plan.machine);
  }

  /** A cleanup gives up a machine that keeps failing to start. */
  const isLetGo = (host: Host): boolean =>
    ledger.failsToStart.has(host) && ledger.counts["fault: sweep or cleanup"] !== undefined;

  function leftOff(incidents: readonly IncidentView[]): string[] {
    return hosts.flatMap((host) => {
      const stop = [...world.operations.values()].findLast(({ machineId, diskId }) => machineId === host.id && !diskId);
      const ours =
        host.machine.power === "off" &&
        stop?.kind === "stop" &&
        stop.by === "api" &&
        (stop.finishedAtMs ?? 0) >= (ledger.turnedAtMs.get(host.id) ?? 0);
      const restarts = policy.afterFence === "restart" && !host.owner && !host.instanceStore && isSole(host);
      // A person who has been told that it could not be fenced may be the one who stopped it.
      const isKnownAsOurs =
        !ledger.toldToStopAtMs.has(host.id) &&
        (ledger.stops.findLast((each) => each.host === host)?.atMs ?? 0) > ledger.forgotAtMs;
      return ours &&
        restarts &&
        isKnownAsOurs &&
        !isLeftToPerson(host, incidents) &&
        !isLetGo(host) &&
        isIntact(host) &&
        !host.bmc?.isDown &&
        !ledger.readdressed.has(host) &&
        !awaitsPerson(host.name)
        ? `${host.id} was fenced, and is still off`
        : [];
    });
  }

  return {
    /** Must be empty within FREED_WITHIN_MS. */
    unfreed: (): string[] => hosts.filter(isReleasable).flatMap((host) => [...unfreed(host), ...operatorLeft(host)]),
    /** These two must be empty within SETTLED_WITHIN_MS. */
    unsettled: (waitingHooks: ReadonlySet<string>): string[] => [
      ...unfenced(),
      ...[...api.pod.values()].flatMap((pod) => [...notRunning(pod), ...notDiscarded(pod)]),
      ...[...api.pod.values()].flatMap((pod) =>
        !pod.node && !pod.deletedAtMs && nodesFor(model, pod).length > 0 ? `${pod.name} is unscheduled` : [],
      ),
      ...marksLeft(),
      ...[...ledger.hooks.keys()].flatMap((id) =>
        waitingHooks.has(id) && ledger.damaged.size === 0 ? `the hook of ${id} has not been completed` : [],
      ),
      ...[...ledger.inFlight].map(({ verb }) => `a ${verb} is in flight`),
    ],
    unclosed: (incidents: readonly IncidentView[]): string[] => [
      ...leftOff(incidents),
      ...incidents.flatMap(({ subject, plan }) => {
        const name = subject.startsWith("node/")
          ? subject.slice("node/".length)
          : ledger.host(subject.slice("instance/".length)).name;
        const isBlind = [hostNamed(model, name), ledger.host(plan.machine?.id ?? "")].some(
          (host) => host?.bmc && (host.bmc.isDown || isGone(host.machine)),
        );
        const isUnseen = !ledger.projects.includes(hostNamed(model, name)?.project ?? "main");
        // A person has been told what to do, a drained node keeps its cordon, or a hook is kept for its own account.
        const told = plan.holds.some(
          ({ needsPerson, code }) =>
            (needsPerson && (isBlind || !PASSING.has(code))) ||
            (code === "paused" && ledger.damaged.has("cluster")) ||
            (code === "marked" && api.node.get(name)?.unschedulable) ||
            (code === "hook" && isUnseen),
        );
        return told || awaitsPerson(name)
          ? []
          : `the incident of ${subject} is not closed [${plan.holds.map(({ code }) => code)}]`;
      }),
    ],
  };
}

/** Holds that blame a fault, and so must end when the faults have. */
const PASSING = new Set([
  "api-unreachable",
  "cloud-unknown",
  "disk-unknown",
  "paused",
  "step-failing",
  "step-refused",
  "controller",
]);
