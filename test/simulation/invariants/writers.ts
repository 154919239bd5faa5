// What all the rules are for: no volume leaves a machine that can write to it, and none has two writers.
import { canWrite } from "../../lab/world.ts";
import { PROOF_MS, SHORTEST_BOOT_MS } from "../bounds.ts";
import { type Host, hostNamed } from "../model/host.ts";
import type { Ledger } from "./ledger.ts";

export function watchWriters(ledger: Ledger): void {
  const { model, policy, require } = ledger;
  const { world, api, time } = model;
  /** Kubernetes pulls a mounted disk by itself after 6 minutes, or on a person's taint. That is not unmoor's doing. */
  const pulledByOthers = new Set<string>();

  /** After a fault the time starts afresh, with one watch more to find the work. A lock is no excuse. */
  function expectUntainted(host: Host, withinMs: number): void {
    const sinceMs = time.now();
    const check = (): void => {
      const { troubledUntilMs, turnedAtMs } = ledger;
      if (
        ledger.downForGood ||
        !api.node.get(host.name)?.annotations["unmoor/taint"] ||
        (turnedAtMs.get(host.id) ?? 0) > sinceMs
      )
        return;
      // An empty store has no work to resume, so only a sweep finds the mark.
      const findMs = ledger.forgotAtMs > 0 ? policy.sweepEveryMs : policy.watchEveryMs;
      const leftMs = Math.max(sinceMs + withinMs, troubledUntilMs + findMs + SHORTEST_BOOT_MS) - time.now();
      if (leftMs > 0) time.after(leftMs, check);
      require(leftMs > 0, "taint-kept", `${host.id} can write, and ${host.name} still has our taint`);
    };
    time.after(withinMs, check);
  }

  /** Its Node was deleted before unmoor saw it, and it cannot use the time that it gets to stop its pods. */
  const isHiddenHeir = (host: Host): boolean =>
    model.hosts.find(({ name }) => name === host.name) !== host &&
    !api.node.get(host.name)?.systemUuid &&
    !ledger.seenAsHeir.has(host.id) &&
    (host.mute || host.machine.hung || host.shutdownAtMs !== undefined);

  world.subscribe((event) => {
    if (event.type === "requested" && event.kind === "detach") {
      const { by, diskId = "", machineId = "" } = event;
      const machine = world.machine(machineId);
      const blamed = by === "driver" && model.driver.blamed.has(diskId);
      // A user who lists a driver in `taintFor` accepts that its taint stays for as long as unmoor cannot lift it.
      const isUnattended = ledger.downForGood && api.node.get(machine.name)?.annotations["unmoor/taint"] !== undefined;
      const raced =
        blamed && policy.taintFor.length > 0 && (isUnattended || ledger.forcedUnderTaint.has(`${diskId} ${machineId}`));
      const isHidden = blamed && isHiddenHeir(ledger.host(machineId));
      const ours = by === "api" || (blamed && !raced && !isHidden);
      const writing = canWrite(machine) && machine.mounts.has(diskId);
      if (!ours && (writing || canWrite(machine))) pulledByOthers.add(`${diskId} ${machineId}`);
      if (writing && raced) ledger.count("race: a pod was deleted before the out-of-service taint was lifted");
      else if (writing && isHidden) ledger.count("race: an heir lost its Node unseen, and could not unmount");
      else if (writing && !ours) ledger.count("others: a mounted disk was pulled without unmoor");
      require(!writing || !ours, "volume-pulled", `${diskId} was taken from ${machineId}, which has it mounted`);
    }
    if (event.type === "mounted") {
      const { diskId, machineId } = event;
      const host = ledger.host(machineId);
      const rival = model.hosts.find(({ id, machine }) => id !== machineId && machine.mounts.has(diskId));
      // A fenced machine was started again before its heir could be known of: see `judgePowerOn`.
      const isNamesake = rival?.name === host.name && ledger.starts.some((each) => each === host || each === rival);
      if (isNamesake) ledger.count("race: two kubelets have one name");
      require(!rival ||
        isNamesake ||
        pulledByOthers.has(
          `${diskId} ${rival.id}`,
        ), "two-writers", `${diskId} is mounted on ${rival?.id} and ${machineId}`);
      ledger.forcedUnderTaint.delete(`${diskId} ${machineId}`);
      // An heir needs no start that unmoor could see: the first sign of it is its Lease.
      if (api.node.get(host.name)?.annotations["unmoor/taint"]) expectUntainted(host, policy.watchEveryMs + PROOF_MS);
    }
    if (event.type === "power" && event.from === "off" && event.to === "starting") {
      const host = ledger.host(event.machineId);
      // The start of an heir that no record names cannot be seen.
      const named = [api.node.get(host.name)?.machine, ...(api.csiNode.get(host.name)?.machines ?? [])].filter(Boolean);
      const isUnseen = host.bmc
        ? api.node.get(host.name)?.systemUuid !== host.id
        : named.length > 0 && named.every(({ id }) => id !== host.id);
      if (hostNamed(model, host.name) === host && !isUnseen) expectUntainted(host, SHORTEST_BOOT_MS);
    }
  });
}
