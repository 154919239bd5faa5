import type { Outcome } from "../model/outcome.ts";
import type { StepOf } from "../model/plan.ts";
import { type Pod, refOf } from "../model/records.ts";
import type { Hands } from "./hands.ts";
import type { Guard } from "./proof.ts";

const MOST_RACES = 4;

/** A controller that keeps editing a dead machine's pod would outrun every plan, so the call follows such edits. */
export async function removePod(step: StepOf<"delete">, { cluster, snapshot }: Hands, guard: Guard): Promise<Outcome> {
  const planned = snapshot.pods.find(({ uid }) => uid === step.object.uid);
  for (let race = 0, object = step.object; ; race++) {
    const outcome = await guard(step, () => cluster.remove("pod", object));
    if (outcome.result !== "stale" || step.needs !== "death" || race === MOST_RACES) return outcome;
    const pod = await cluster.get("pod", object.name, object.namespace);
    if (!pod || pod.resourceVersion === object.resourceVersion || !isStill(pod, planned)) return outcome;
    object = refOf(pod);
  }
}

/** No kubelet has reported on it, and nobody has marked it. */
const isStill = (pod: Pod, planned: Pod | undefined): boolean =>
  pod.uid === planned?.uid && pod.containers === planned.containers && !pod.ignored;
