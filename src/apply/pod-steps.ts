import { type Outcome, stale } from "../model/outcome.ts";
import type { ProposalOf } from "../model/proposal.ts";
import { type ObjectRef, type Pod, refOf } from "../model/records.ts";
import type { ApplyDeps } from "./deps.ts";
import { asRetry, type Guard, type Write } from "./recheck.ts";

const MOST_RACES = 4;
const MARKED = "It was marked as failed.";
const MAYBE_MARKED = "No answer said whether it was marked as failed.";

/**
 * First marks the pod as failed by a disruption, as Kubernetes' pod collector does. Without that a Job counts it as a
 * failure of its own, and a pod that a finalizer keeps goes on holding its volumes.
 */
export async function removePod(step: ProposalOf<"delete">, deps: ApplyDeps, guard: Guard): Promise<Outcome> {
  const { cluster, snapshot } = deps;
  const planned = snapshot.pods.find(({ uid }) => uid === step.object.uid);
  let object: ObjectRef = step.object;

  /** A controller that keeps editing a dead machine's pod would outrun every plan, so a call follows such edits. */
  async function send(write: Write): Promise<Outcome | "gone"> {
    for (let race = 0; ; race++) {
      const outcome = await guard(step, write).catch(asRetry);
      if (outcome.result !== "stale" || !planned || step.proof.of !== "death" || race === MOST_RACES) return outcome;
      // If that cannot be read, the next plan finds out.
      const now = await merelyEdited(planned, deps).catch(() => undefined);
      if (now === "gone") return now;
      if (!now || now.resourceVersion === object.resourceVersion) return outcome;
      object = now;
    }
  }

  const hasEnded = planned?.phase === "Failed" || planned?.phase === "Succeeded";
  let wasSent = false;
  const fail: Write = (deadline) => {
    wasSent = true;
    return cluster.failPod(object, deadline);
  };
  const failed = hasEnded ? undefined : await send(fail);
  if (failed === "gone") return stale("It has gone.");
  if (failed && !wasSent) return failed;
  // The volume matters more than a patch that is refused, or that keeps failing.
  const isSettled = !failed || failed.result === "done" || failed.result === "refused";
  if (!isSettled && (failed.result === "stale" || !step.insists)) return failed;
  object = { ...object, resourceVersion: failed?.resourceVersion ?? object.resourceVersion };

  const removed = await send((deadline) => cluster.remove("pod", object, deadline));
  const isFailed = failed?.result === "done";
  // A controller deletes a failed pod by itself, and may be quicker.
  if (removed === "gone" && isFailed) return { result: "done", detail: `${MARKED} Somebody else then deleted it.` };
  const isInDoubt = failed?.result === "unknown";
  if (removed === "gone") return { result: isInDoubt ? "unknown" : "stale", detail: "It has gone." };
  if (removed.result === "done") return { result: "done", detail: failed?.detail };
  const before = isFailed ? MARKED : isInDoubt ? MAYBE_MARKED : undefined;
  const told = before ? { ...removed, detail: `${before} ${removed.detail ?? ""}`.trim() } : removed;
  // Any other result would say that nothing has happened.
  return (isFailed || isInDoubt) && removed.result !== "refused" ? { ...told, result: "unknown" } : told;
}

/** The pod's new version, if nobody has marked it and no kubelet has been heard from. */
async function merelyEdited(planned: Pod, { cluster, snapshot }: ApplyDeps): Promise<ObjectRef | "gone" | undefined> {
  const [pod, lease] = await Promise.all([
    cluster.get("pod", planned.name, planned.namespace),
    cluster.get("lease", snapshot.nodeName ?? ""),
  ]);
  if (pod?.uid !== planned.uid) return "gone";
  const isUnchanged = !pod.ignored && pod.containers === planned.containers && lease?.stamp === snapshot.lease?.stamp;
  return isUnchanged ? refOf(pod) : undefined;
}
