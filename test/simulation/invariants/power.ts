// unmoor powers on only what its own stop may have powered off.
import { canWrite } from "../../lab/world.ts";
import { CALL_TIMEOUT_MS, LATE_WRITE_MS, RECONCILE_MS } from "../bounds.ts";
import { type Host, hostNamed } from "../model/host.ts";
import { identityOf } from "../model/kubelet.ts";
import type { Ledger } from "./ledger.ts";

export function judgePowerOn(ledger: Ledger, host: Host, what: string): void {
  const { model, policy } = ledger;
  const require = (holds: unknown, rule: string, why: string): void => ledger.require(holds, rule, `${what} ${why}`);
  require(!host.owner && !host.instanceStore, "fence-restart", "though a stop destroys it");
  require(policy.afterFence === "restart", "fence-restart", "against policy.afterFence");
  const heir = hostNamed(model, host.name);
  const isTaken = heir && heir !== host && model.api.node.get(host.name)?.systemUuid === identityOf(heir).systemUuid;
  const isKnown = isTaken && model.time.now() - (heir.renewals[1] ?? model.time.now()) > RECONCILE_MS;
  require(!isKnown, "inherited-name", `though ${heir?.id} has taken its name`);
  if (canWrite(host.machine) || ledger.stoppedByUs.has(host)) return;

  // Somebody else has stopped it. That can pass for our doing only while a stop of ours is unaccounted for.
  const offAtMs = ledger.turnedAtMs.get(host.id) ?? 0;
  const stop = ledger.stops.findLast((each) => each.host === host && !each.turnedAway);
  // A step is stored before it is sent, so after a crash or a failed store nobody can tell whether it was.
  const storedAtMs = ledger.hinderedUntilMs() > ledger.stopStoredAtMs ? ledger.stopStoredAtMs : 0;
  const sentAtMs = Math.max(stop?.atMs ?? 0, storedAtMs);
  require(sentAtMs > 0, "foreign-power", "though unmoor never powered it off");
  require(!ledger.destroyedAtMs(host, sentAtMs), "foreign-power", "though it has been made again since unmoor's stop");

  const toldAtMs = ledger.toldToStopAtMs.get(host.id) ?? 0;
  require(toldAtMs < sentAtMs || toldAtMs > offAtMs, "foreign-power", "though a person stopped it, as told");
  const overAtMs = Math.max(
    sentAtMs + policy.fenceTimeoutMs + CALL_TIMEOUT_MS + LATE_WRITE_MS,
    ledger.hinderedUntilMs(),
  );
  const renewals = host.renewals.filter((atMs) => atMs > overAtMs);
  require(renewals.length < 3, "foreign-power", "though it has been back at work since unmoor's stop");
}
