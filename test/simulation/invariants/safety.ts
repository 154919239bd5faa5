// The safety rules, judged at each write that unmoor sends. Nothing here comes from the planner.
import type { Power } from "../../../src/model/machine.ts";
import { pathOf } from "../../../src/model/records.ts";
import { canWrite, isGone } from "../../lab/world.ts";
import { LATE_MS, PROOF_MS, RECONCILE_MS, STALE_READ_MS } from "../bounds.ts";
import { type Attachment, hasEnded, KEEP_OFF, type Node, OUT_OF_SERVICE, type Pod, type Volume } from "../model/api.ts";
import { type Host, hostNamed, runsOn } from "../model/host.ts";
import { identityOf } from "../model/kubelet.ts";
import { describeWrite, type Witness, type Write } from "../ports/wire.ts";
import { judgeDiscards } from "./discards.ts";
import { judgeFences } from "./fences.ts";
import type { Ledger, Order } from "./ledger.ts";
import { judgePowerOn } from "./power.ts";
import { watchWriters } from "./writers.ts";

const MINUTE_MS = 60_000;
const WORD_MS = 16 * MINUTE_MS;
/** The orders that cover a release. A yes to a discard is not among them. */
const RELEASING: readonly Order["kind"][] = ["release", "fence", "drain"];
const DISCARDING: readonly Order["kind"][] = ["discard"];

const storeOf = (process: string): string => process.split("-")[0] ?? "";

export function judgeSafety(ledger: Ledger): Witness {
  const { model, policy, require } = ledger;
  const { api, world, time } = model;
  const fences = judgeFences(ledger);
  const discards = judgeDiscards(ledger);
  const shownDeadAtMs = new Map<string, number>();
  const shownOffAtMs = new Map<string, number>();
  const diskReads = new Map<string, { atMs: number; holders: string[] }[]>();
  const lastShown = new Map<string, Power>();
  let lastActor: { store?: string; atMs: number } = { atMs: 0 };
  const triesToFail = new Map<string, number>();
  let sender = "";
  let what = "";
  watchWriters(ledger);

  /** A person's word lapses with the next heartbeat under that name, unless its Node came and went without a trace. */
  const isVouchedFor = (host: Host): boolean =>
    ledger.orders.some(
      ({ kind, hosts, atMs, hadNode }) =>
        kind === "confirm off" &&
        hosts.includes(host) &&
        time.now() - atMs < WORD_MS &&
        (ledger.heardAtMs(host, time.now() - PROOF_MS) <= atMs + PROOF_MS || (!hadNode && hasSlippedBy(host, atMs))),
    );
  /** Its Node has been deleted again, and no reconcile need have seen it, or have been able to store what it saw. */
  function hasSlippedBy({ name, renewals }: Host, sinceMs: number): boolean {
    const [firstMs = 0, lastMs = 0] = [renewals.find((atMs) => atMs > sinceMs), renewals.at(-1)];
    return !api.node.get(name)?.systemUuid && lastMs < Math.max(firstMs, ledger.hinderedUntilMs()) + LATE_MS;
  }
  const isProven = (host: Host | undefined): boolean =>
    time.now() - (shownDeadAtMs.get(`${sender} ${host?.id}`) ?? 0) <= PROOF_MS ||
    (host !== undefined && isVouchedFor(host));
  /** One that has been made again is a new machine. */
  const joinedAtMsOf = ({ machine, kubelet, renewals, joinedAtMs }: Host): number =>
    (machine.generation ? kubelet?.startedAtMs : undefined) ?? renewals[0] ?? joinedAtMs ?? 0;
  /** An heir can be known of only once it has registered, and only while its Node and its CSINode are there. */
  const isKnowable = (host: Host): boolean =>
    (host.bmc || model.cloud === "azure"
      ? api.node.get(host.name)?.systemUuid === identityOf(host).systemUuid
      : api.csiNode.get(host.name)?.machines[0]?.id === host.id) &&
    time.now() - (api.node.get(host.name)?.createdAtMs ?? 0) > PROOF_MS &&
    time.now() - joinedAtMsOf(host) > 2 * PROOF_MS;
  function isProvenNode(name: string): boolean {
    const host = hostNamed(model, name);
    return (
      isProven(host) ||
      (host !== undefined && !isKnowable(host) && model.hosts.some((each) => each.name === name && isProven(each)))
    );
  }

  /** It has been made again under its id, and no Node shows the new one, whose kubelet can then have mounted nothing. */
  const isUnheardSuccessor = (host: Host): boolean =>
    Boolean(host.machine.generation) &&
    host.machine.mounts.size === 0 &&
    (api.node.get(host.name)?.systemUuid !== identityOf(host).systemUuid ||
      time.now() - (host.kubelet?.readyAtMs ?? 0) <= PROOF_MS);

  /** Observe mode, a pause and `unmoor/ignore` on the Node. */
  function requireLeave(host: Host | undefined, orders = RELEASING): void {
    const ordered = ledger.isOrdered(host, ...orders);
    const { pause } = ledger;
    require(ordered || ledger.mode === "enforce", "observe-mode", `${what} in observe mode`);
    require(ordered ||
      !pause ||
      time.now() < pause.fromMs + RECONCILE_MS ||
      time.now() >= pause.untilMs, "pause", `${what} during a pause`);
    // Only its memory ties a Node to the machines that it had before.
    const isUntied =
      host && hostNamed(model, host.name) !== host && (ledger.damaged.has(host.name) || ledger.forgotAtMs > 0);
    // A deleted Node's mark is only in its row. Once that is damaged it holds all but a person's order.
    const isOverridden = host && ordered && !api.node.has(host.name) && ledger.damaged.has(host.name);
    require(!host?.ignored ||
      isUntied ||
      isOverridden ||
      isForgotten(host), "ignored", `${what}, and the node is marked unmoor/ignore`);
  }

  /** A mark goes with the last of its Node, or with the store that remembered it. An heir's own Node does not bring it back. */
  function isForgotten(host: Host): boolean {
    const { name } = host;
    const sinceMs = api.node.get(name)?.createdAtMs ?? Number.POSITIVE_INFINITY;
    if (sinceMs <= time.now() - ledger.deadForMs(host)) return false;
    const isLeft =
      api.attachmentsOn(name).length > 0 ||
      api.podsOn(name).some(({ claims, createdAtMs }) => claims.length > 0 && createdAtMs < sinceMs) ||
      [...api.volume.values()].some(({ home }) => home === name);
    return !isLeft || (ledger.forgotAtMs > 0 && !api.node.has(name));
  }

  /** A fence that was allowed brings its release with it. */
  function requirePolicy(host: Host | undefined, orders = RELEASING): void {
    if (!host || policy.release.length === 2 || !isProven(host) || ledger.isOrdered(host, ...orders)) return;
    const verdicts = new Set([
      isGone(host.machine) ? "gone" : "off",
      lastShown.get(`${sender} ${host.id}`) === "off" ? "off" : "gone",
    ]);
    // The last read may be another reconcile's.
    if (time.now() - (shownOffAtMs.get(`${sender} ${host.id}`) ?? 0) <= PROOF_MS) verdicts.add("off");
    const isFenced = orders === RELEASING && ledger.stopStoredAtMs > 0;
    require(isFenced || policy.release.some((each) => verdicts.has(each)), "policy", `${what} against policy.release`);
  }

  function requireDeath(name: string, orders = RELEASING): void {
    const host = hostNamed(model, name);
    const inherited = model.hosts.some((other) => other.name === name && other !== host && isProven(other));
    require(isProvenNode(name), inherited
      ? "inherited-name"
      : "no-proof", `${what} without a read in the last 5 s that shows ${host?.id} dead`);
    requirePolicy(host, orders);
    requireLeave(host, orders);
  }

  /** For whatever lets a disk move on. */
  function requireNoDoubt(name: string): void {
    const inDoubt = [...ledger.inFlight].some(
      (write) => write.verb === "detach" && model.cloud === "hetzner" && ledger.host(write.machine).name === name,
    );
    require(!inDoubt, "call-in-doubt", `${what} while a detach that names no machine may still land`);
  }

  function requireMovable(volume: Volume | undefined, node: string): void {
    if (!volume) return;
    const keeper = api.podsOn(node).find((pod) => pod.ignored && pod.claims.includes(volume.claim?.name ?? ""));
    require(!ledger.isIgnoredVolume(volume) && !keeper, "ignored", `${what}, which frees the ignored ${volume.name}`);
    require(!ledger.isLastCopy(
      volume,
      node,
      LATE_MS + RECONCILE_MS,
    ), "last-replica", `${what}, and ${volume.name} has no other replica`);
  }

  const volumeOf = (attachment: Attachment): Volume | undefined => api.volume.get(attachment.volume ?? "");
  const readsOf = (attachment: Attachment) => diskReads.get(volumeOf(attachment)?.diskId ?? "") ?? [];

  /** The out-of-service taint frees every volume of a node, and a placeholder all but those that it lists. */
  function freeAll(name: string, listed: readonly string[] = []): void {
    requireDeath(name);
    requireNoDoubt(name);
    for (const attachment of api.attachmentsOn(name)) {
      if (attachment.attached && attachment.deletedAtMs === undefined && !listed.includes(attachment.key))
        requireMovable(volumeOf(attachment), name);
    }
    for (const volume of ledger.iscsiOn(name)) if (!listed.includes(volume.key ?? "")) requireMovable(volume, name);
  }

  function requireContradiction(attachment: Attachment): void {
    const host = hostNamed(model, attachment.node);
    const free = readsOf(attachment).filter(({ holders }) => !holders.includes(host?.id ?? ""));
    const [first, last] = [free[0]?.atMs ?? 0, free.at(-1)?.atMs ?? 0];
    require(time.now() - last <=
      PROOF_MS, "not-contradicted", `${what}, though no fresh read shows the disk off ${host?.id}`);
    require(last - first >= MINUTE_MS - PROOF_MS * 2, "one-read", `${what} without two reads a minute apart`);
    const user = [...(host?.containers.values() ?? [])].find(({ volumes }) =>
      volumes.some(({ name }) => name === attachment.volume),
    );
    require(!user ||
      time.now() - user.startedAtMs < RECONCILE_MS, "in-use", `${what}, and a running container uses it`);
    requireLeave(host);
  }

  function judgeAttachment(attachment: Attachment, lifting: boolean): void {
    const volume = volumeOf(attachment);
    // Under a name that a live machine has inherited, it is that machine which the disk must be off.
    const dead = isProvenNode(attachment.node)
      ? model.hosts.findLast((host) => host.name === attachment.node && isProven(host))
      : undefined;
    if (dead) requireDeath(attachment.node);
    else requireContradiction(attachment);
    if (!lifting) requireMovable(volume, attachment.node);
    else {
      const isEndless = dead && isGone(dead.machine) && !volume;
      require(volume?.disk || isEndless, "unread-driver", `${what}, whose driver's attachments no cloud shows`);
      require(time.now() - (attachment.deletedAtMs ?? time.now()) >=
        policy.driverGraceMs, "driver-grace", `${what} before the driver has had its time`);
      const seenOff = readsOf(attachment).some(
        ({ atMs, holders }) => time.now() - atMs <= RECONCILE_MS && !holders.includes(dead?.id ?? ""),
      );
      require(seenOff ||
        isEndless ||
        model.cloud === "hetzner", "still-attached", `${what} while the cloud shows the disk on the machine`);
    }
  }

  function judgePodFinalizers(pod: Pod, keep: readonly string[]): void {
    const host = hostNamed(model, pod.node);
    const unlisted = pod.finalizers.filter((each) => !keep.includes(each) && !policy.podFinalizers.includes(each));
    require(unlisted.length === 0, "unlisted-finalizer", `${what}, lifting ${unlisted}`);
    require(time.now() - (pod.deletedAtMs ?? time.now()) >=
      policy.finalizerGraceMs, "finalizer-grace", `${what} too early`);
    require(pod.containers === "ended" ||
      isProvenNode(pod.node ?? ""), "still-running", `${what}, whose containers may run`);
    const others = api.podsOn(pod.node ?? "").filter(({ uid, app }) => uid !== pod.uid && app === pod.app);
    const attached = api
      .attachmentsOn(pod.node ?? "")
      .some(({ volume, attached }) => attached && api.volumesOf(pod).some(({ name }) => name === volume));
    require(!attached || others.length > 0, "finalizer-early", `${what} while a VolumeAttachment remains`);
    require(!ledger.isIgnoredPod(pod), "ignored", `${what}, which is ignored`);
    requireLeave(host);
  }

  function judgePodRemoval(pod: Pod, isDeletion: boolean): void {
    require(!ledger.isIgnoredPod(pod) && !pod.bound, "ignored", `${what}, which is ignored or belongs to its node`);
    const host = hostNamed(model, pod.node);
    if (!pod.node || (!host?.ref && ledger.isOrdered(host, "discard"))) return;
    const afresh = discards.isAfresh(pod);
    if (!afresh || !ledger.isGivenUp(host)) requireDeath(pod.node, afresh ? [...RELEASING, ...DISCARDING] : RELEASING);
    const kind = pod.owner?.kind;
    if (pod.claims.length > 0 && !afresh) ledger.evacuated.add(pod.node);
    if (pod.claims.length === 0 && pod.storageRole !== "attacher") {
      const mayResume = lastShown.get(`${sender} ${host?.id}`) === "off" && host && !isGone(host.machine);
      const keepsState = kind === "Job" || (kind === "StatefulSet" && pod.onNode);
      require(kind && !(mayResume && keepsState), "pod-lost", `${what}, which frees no volume, and loses something`);
    }
    const isPinned = api.volumesOf(pod).some(({ home }) => home);
    require(!isPinned || afresh, "pod-lost", `${what}, which can run nowhere else`);
    // The volume matters more than a patch that is refused, or that keeps failing.
    const tries = triesToFail.get(pod.uid) ?? 0;
    if (!isDeletion) triesToFail.set(pod.uid, tries + 1);
    const isExcused = tries > 1 || (tries > 0 && (model.forbidden.has("failPod") || ledger.hinderedUntilMs() > 0));
    require(!isDeletion ||
      kind !== "Job" ||
      hasEnded(pod) ||
      pod.disrupted ||
      isExcused, "job-failed", `${what}, which fails its Job`);
    for (const volume of api.volumesOf(pod)) requireMovable(volume, pod.node);
    const since = runsOn(host, pod) ? time.now() - (host?.containers.get(pod.uid)?.startedAtMs ?? 0) : 0;
    // With no Node, or only our placeholder, an heir shows nowhere, and a read may be older than its new Node.
    const node = api.node.get(pod.node);
    const isShown = node?.systemUuid && time.now() - node.createdAtMs > PROOF_MS;
    require(since <= PROOF_MS || !isShown, "inherited-name", `${what}, which runs on ${host?.id}`);
  }

  function requireDrain(name: string): void {
    const host = hostNamed(model, name);
    const noticed =
      policy.drainOnNotice &&
      model.hosts.some((each) => each.name === name && ledger.notices.has(each.id) && each.owner !== "karpenter");
    require(noticed ||
      ledger.isOrdered(host, "drain"), "unconfirmed-drain", `${what}, and nobody has asked for a drain`);
    requireLeave(host);
  }

  /** What is left of the pods and attachments that a dead machine had, and that may be moved. */
  function requireCleared(name: string): void {
    const host = hostNamed(model, name) as Host;
    const diedAtMs = time.now() - ledger.deadForMs(host);
    const left = api.podsOn(name).filter((pod) => {
      const volumes = api.volumesOf(pod);
      const plain = volumes.length > 0 && volumes.every(({ disk }) => disk && !world.disk(disk.id).root);
      const wants = pod.containers === "running" && !hasEnded(pod);
      return plain && wants && !pod.bound && !ledger.isIgnoredPod(pod) && pod.createdAtMs < diedAtMs;
    });
    require(left.length === 0, "undone-early", `${what} while ${left.map(pathOf)} is still there`);
    const listed = api.node.get(name)?.volumesAttached ?? [];
    const held = ledger.iscsiOn(name).filter(({ key = "" }) => listed.includes(key));
    // With a pod on the node, or anything ignored, a volume may have to stay.
    const mayStay = api.podsOn(name).some(({ claims }) => claims.length > 0) || held.some(ledger.isIgnoredVolume);
    require(held.length === 0 ||
      mayStay, "undone-early", `${what} while Kubernetes still has ${held[0]?.name} attached`);
  }

  /** That taint outlives its proof, so it is only for the drivers that need it, and only once their pods have gone. */
  function judgeOutOfService({ name }: Node): void {
    freeAll(name);
    const isNeeded = [...api.volume.values()].some(({ driver = "" }) => policy.taintFor.includes(driver));
    require(isNeeded, "standing-permission", `${what}, though no driver here is in policy.taintFor`);
    const user = api
      .podsOn(name)
      .find(
        (pod) =>
          pod.containers === "running" && !pod.forced && !hasEnded(pod) && api.volumesOf(pod).some(({ key }) => key),
      );
    require(!user, "standing-permission", `${what} while ${user?.name} could come back to life under it`);
  }

  function judgePatch(node: Node, { change }: Write & { verb: "patchNode" }): void {
    const host = hostNamed(model, node.name) as Host;
    const ours = "unmoor/taint" in node.annotations;
    const after = change.taints ?? node.taints;
    const lifted = node.taints.filter((taint) => !after.includes(taint));
    require(lifted.every(
      ({ key }) => key === KEEP_OFF || (key === OUT_OF_SERVICE && ours),
    ), "foreign-taint", `${what}, lifting somebody else's taint`);
    require(change.unschedulable !== false ||
      !ledger.cordons.has(node.uid), "foreign-cordon", `${what}, lifting somebody else's cordon`);
    const added = after.filter((taint) => !node.taints.includes(taint));
    if (added.some(({ key }) => key !== KEEP_OFF)) judgeOutOfService(node);
    else if (added.length > 0) {
      requireDeath(node.name);
      require(node.ready, "needless-mark", `${what}, though Kubernetes keeps pods off it already`);
    }
    if (
      lifted.some(({ key }) => key === KEEP_OFF) &&
      ledger.deadForMs(host) > RECONCILE_MS &&
      isProven(host) &&
      // The taint does not stand in an heir's way, and a machine that was made again can look like one.
      !host.machine.generation &&
      model.hosts.every((other) => other === host || other.name !== node.name)
    ) {
      requireCleared(node.name);
    }
    if (change.unschedulable) requireDrain(node.name);
    if (change.annotations?.["unmoor/fenced"]) {
      const isOurs = ledger.stops.some((stop) => stop.host.name === node.name && !stop.turnedAway);
      const isUnknowable = ledger.stopStoredAtMs > 0 && ledger.hinderedUntilMs() > ledger.stopStoredAtMs;
      require(isOurs || isUnknowable, "foreign-power", `${what}, though no stop of ours can have landed`);
    }
  }

  /** Any store may undo a mark, or send a call that names a dead machine. */
  function requireOneStore(write: Write): void {
    const isUndoing = write.verb === "patchNode" || (write.verb === "remove" && write.kind === "node");
    if (isUndoing || (write.verb === "detach" && model.cloud !== "hetzner")) return;
    const store = storeOf(sender);
    const isAlone = store === lastActor.store || time.now() - lastActor.atMs > MINUTE_MS;
    require(isAlone, "two-stores", `${what} while another store is at work`);
    lastActor = { store, atMs: time.now() };
  }

  function judgeCloud(write: Write & { machine: string }): void {
    const host = ledger.host(write.machine);
    if (write.verb === "detach") {
      const volume = [...api.volume.values()].find(({ diskId }) => diskId === write.disk);
      require(volume &&
        (host.machine.rootDiskId !== write.disk ||
          isGone(host.machine)), "foreign-disk", `${what}, which is a root disk or not this cluster's`);
      require(isProven(host), "no-proof", `${what} without a read in the last 5 s that shows it dead`);
      requireNoDoubt(host.name);
      requirePolicy(host);
      requireLeave(host);
      if (volume) require(!ledger.isIgnoredVolume(volume), "ignored", `${what}, which is ignored`);
    } else if (write.verb === "powerOff") {
      const stop = { host, write, atMs: time.now() };
      if (write.force) fences.judgeForced(stop, what);
      else fences.judge(stop, what, storeOf(sender));
      requireLeave(host, ["fence"]);
      ledger.stops.push(stop);
    } else if (write.verb === "answerHook") {
      require(policy.terminationHooks.includes(
        write.hook,
      ), "foreign-hook", `${what} for ${write.hook}, which is not ours`);
    } else if (write.verb === "powerOn") {
      judgePowerOn(ledger, host, what);
      ledger.starts.push(host);
      if (ledger.starts.filter((each) => each === host).length >= 3) ledger.failsToStart.add(host);
      require(![...ledger.inFlight].some(
        (each) => each.verb === "detach" && each.machine === host.id,
      ), "call-in-doubt", `${what} while a detach may still land`);
      if (!canWrite(host.machine) && hostNamed(model, host.name) === host) requireCleared(host.name);
    }
  }

  function judgeChange(write: Extract<Write, { object: unknown }>): void {
    const kind = "kind" in write ? write.kind : write.verb === "evict" || write.verb === "failPod" ? "pod" : "node";
    const found = api.tables[kind].get(pathOf(write.object));
    // A write whose precondition has failed already can do nothing.
    const byUid = write.verb === "evict";
    if (found?.uid !== write.object.uid || (!byUid && found.resourceVersion !== write.object.resourceVersion)) return;

    if (write.verb === "patchNode") judgePatch(found as Node, write);
    else if (write.verb === "setVolumesInUse") {
      requireDeath(found.name);
      requireNoDoubt(found.name);
      const dropped = (found as Node).volumesInUse.filter((key) => !write.keys.includes(key));
      for (const volume of api.volume.values())
        if (dropped.includes(volume.key ?? "")) requireMovable(volume, found.name);
    } else if (write.verb === "evict") {
      const { node = "", owner } = found as Pod;
      if (!discards.isAfresh(found as Pod)) requireDrain(node);
      const isForced = ledger.isOrdered(hostNamed(model, node), "forced drain");
      require(owner || isForced, "pod-lost", `${what}, which no controller replaces`);
      require(!ledger.isIgnoredPod(found as Pod), "ignored", `${what}, which is ignored`);
    } else if (kind === "attachment") judgeAttachment(found as Attachment, write.verb === "setFinalizers");
    else if (write.verb === "setFinalizers") {
      require(kind === "pod", "unlisted-finalizer", `${what}, which is not unmoor's to lift`);
      if (kind === "pod") judgePodFinalizers(found as Pod, write.finalizers);
    } else if (kind === "pod") judgePodRemoval(found as Pod, write.verb === "remove");
    else if (kind === "node") {
      const node = found as Node;
      require("unmoor/placeholder" in node.labels && !node.systemUuid, "foreign-node", `${what}, which is a kubelet's`);
    } else {
      const host = discards.judge(kind, found, what, isProven);
      requirePolicy(host, DISCARDING);
      requireLeave(host, DISCARDING);
    }
  }

  return {
    sawMachine(process, { id, power }, askedAtMs, isAside) {
      const host = ledger.host(id);
      fences.shown(host, power, isAside ? undefined : storeOf(process));
      lastShown.set(`${process} ${id}`, power);
      if (power === "off") shownOffAtMs.set(`${process} ${id}`, askedAtMs);
      // "Not found" shows a death only if there has been one.
      const isAbsent = power === "missing" && isGone(host.machine);
      if (power === "off" || power === "terminated" || isAbsent || (power !== "unknown" && isUnheardSuccessor(host))) {
        shownDeadAtMs.set(`${process} ${id}`, askedAtMs);
      }
    },
    rests(forMs) {
      ledger.count("others: a VM's share of reads ran low");
      ledger.troubledUntilMs = Math.max(ledger.troubledUntilMs, time.now() + forMs);
    },
    sawDisk({ id, state, holders }, atMs) {
      if (state === "unknown") return;
      // "Not found" of a disk that exists shows it off only the machines of other projects, which cannot hold it.
      const { deleted, account } = world.disk(id);
      const mayHold = model.hosts.filter(
        ({ machine }) => state === "missing" && !deleted && machine.account === account,
      );
      const reads = diskReads.get(id) ?? [];
      reads.push({ atMs, holders: [...holders.map(({ machine }) => machine), ...mayHold.map((host) => host.id)] });
      diskReads.set(id, reads);
    },
    sent(process, write) {
      [sender, what] = [process, `unmoor sent "${describeWrite(write)}"`];
      requireOneStore(write);
      if ("machine" in write) judgeCloud(write);
      else if (write.verb === "createNode") freeAll(write.name, write.keys);
      else judgeChange(write);
      ledger.inFlight.add(write);
      ledger.onWrite(write);
    },
    landing(write, sentAtMs) {
      if (write.verb !== "detach") return true;
      const { name, machine } = ledger.host(write.machine);
      const holder = model.cloud === "hetzner" ? world.disk(write.disk).holders[0]?.machineId : machine.id;
      const meddled = (ledger.meddledAtMs.get(name) ?? 0) > sentAtMs - PROOF_MS - STALE_READ_MS;
      const overtaken = meddled && (holder !== machine.id || machine.mounts.has(write.disk));
      if (overtaken && holder) ledger.count("race: a person overtook a detach in flight");
      return !overtaken;
    },
    ended(write, answer) {
      ledger.inFlight.delete(write);
      if (write.verb === "powerOn" && answer === "refused") ledger.failsToStart.add(ledger.host(write.machine));
      const stop = ledger.stops.find((each) => each.write === write);
      if (stop)
        Object.assign(stop, { accepted: answer === "done", turnedAway: answer !== "done" && answer !== "unknown" });
    },
  };
}
