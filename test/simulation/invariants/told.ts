// No workload stays down for five minutes on a dead or hung node with nobody told.
import { canWrite } from "../../lab/world.ts";
import { hasEnded, type Pod, type Volume } from "../model/api.ts";
import { type Host, hostNamed, runsOn } from "../model/host.ts";
import { appOf } from "../model/workloads.ts";
import type { Received } from "../ports/pager.ts";
import type { Ledger } from "./ledger.ts";

const TOLD_WITHIN_MS = 300_000;
/** After a fault of its own, unmoor needs a sweep to find a machine, and a silence must then outlast a blip. */
const RECOVERY_MS = 180_000;

export function judgeTold(ledger: Ledger) {
  const { model } = ledger;
  const { api, time } = model;
  const downSinceMs = new Map<Host, number>();
  /** By thread: whom its alert is about, and until when it was open. */
  const alerts = new Map<string, { incident?: string; about: (name: string) => boolean; untilMs: number }>();

  const isDown = (host: Host): boolean => !canWrite(host.machine) || host.machine.hung;
  const works = (pod: Pod): boolean =>
    model.hosts.some((host) => host.name === pod.node && !isDown(host) && runsOn(host, pod));

  /** unmoor is not about pods that Kubernetes moves by itself, or that it has been told to keep away from. */
  function isOurs(pod: Pod): boolean {
    const { kind, storage, on } = appOf(model, pod);
    const movesByItself = kind === "Deployment" && (storage === "nfs" || storage === "ephemeral");
    const isWanted = pod.deletedAtMs === undefined ? !hasEnded(pod) : !pod.forced && kind !== "Pod";
    const working = [...api.pod.values()].filter((each) => each.app === pod.app && works(each)).length;
    return (
      pod.claims.length > 0 &&
      !pod.bound &&
      !movesByItself &&
      isWanted &&
      !ledger.isIgnoredPod(pod) &&
      working < on.length
    );
  }

  function strands({ name }: Host, pod: Pod): boolean {
    // A driver's label need not name the node, so once the Node is deleted only the store knows whose it was.
    const isUntraceable = !api.node.has(name) && (ledger.forgotAtMs > 0 || ledger.damaged.has(name));
    const holds = ({ name: volume, home, pinnedTo }: Volume): boolean =>
      (home === name && (pinnedTo !== undefined || !isUntraceable)) ||
      api.attachmentsOn(name).some((each) => each.volume === volume);
    return !works(pod) && (pod.node === name || api.volumesOf(pod).some(holds));
  }

  const isTold = ({ name }: Host, sinceMs: number): boolean =>
    [...alerts.values()].some(({ about, untilMs }) => untilMs >= sinceMs && about(name));

  function check(): void {
    const pods = [...api.pod.values()].filter(isOurs);
    for (const host of model.hosts) {
      const isOwn = hostNamed(model, host.name) === host && !host.ignored && !api.node.get(host.name)?.ignored;
      const pod = isOwn && isDown(host) && pods.find((each) => strands(host, each));
      if (!pod || ledger.downForGood) {
        downSinceMs.delete(host);
        continue;
      }
      const sinceMs = downSinceMs.get(host) ?? time.now();
      downSinceMs.set(host, sinceMs);
      // If the Lease has gone before unmoor could look, nothing says since when, and the count starts afresh.
      const recoveryMs = api.lease.has(host.name) ? RECOVERY_MS : TOLD_WITHIN_MS;
      const dueAtMs = Math.max(sinceMs + TOLD_WITHIN_MS, ledger.hinderedUntilMs() + recoveryMs);
      const isKnown = isTold(host, sinceMs) || ledger.isOrdered(host, "deny");
      ledger.require(isKnown || time.now() < dueAtMs, "nobody-told", `${pod.name} is down on ${host.name}`);
    }
  }
  time.every(5_000, 0, check);

  return {
    receive({ thread, incident, urgency, resolves, subject, hold, lines }: Received): void {
      const open = alerts.get(thread);
      if (resolves && open) open.untilMs = time.now();
      if (urgency === "info") return;
      ledger.count(`alert: ${urgency}`);
      const isBlind = hold === "api-unreachable" || hold === "store-failing";
      const about = (name: string): boolean =>
        subject ? subject === `node/${name}` : isBlind || lines.some((line) => line.includes(`node/${name}`));
      alerts.set(thread, { incident, about, untilMs: Number.POSITIVE_INFINITY });
    },
    /** The alerts that are open, though their incident has closed. A store that is lost takes its threads with it. */
    unresolved: (unclosed: readonly string[]): string[] =>
      [...alerts].flatMap(([thread, { incident, untilMs }]) =>
        incident &&
        !unclosed.includes(incident) &&
        untilMs > time.now() &&
        ledger.forgotAtMs === 0 &&
        ledger.damaged.size === 0
          ? `the alert ${thread} is never resolved`
          : [],
      ),
    /** Somebody has yet to be told of a workload that is down. */
    isOwed: (): boolean =>
      [...downSinceMs].some(([host, sinceMs]) => !isTold(host, sinceMs) && !ledger.isOrdered(host, "deny")),
  };
}
