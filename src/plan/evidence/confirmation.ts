// A person's word that a machine is off counts only where nothing speaks against it.
import { type Confirmation, WORD_LASTS_MS } from "../../model/consent.ts";
import { isBeating } from "../../model/heartbeat.ts";
import { hold } from "../../model/holds/holds.ts";
import { RENEWAL_SLACK_MS } from "../../model/identity.ts";
import type { Attempt } from "../../model/incident.ts";
import { MAY_WRITE } from "../../model/machine.ts";
import { realNode } from "../../model/marks.ts";
import type { Hold } from "../../model/plan.ts";
import { instantIn, type Snapshot } from "../../model/snapshot.ts";
import { hasPassed, type Instant, plus } from "../../model/time.ts";

/** What speaks against the word, if anything does. */
export function objectionOf(snapshot: Snapshot): Hold | undefined {
  const { subject, nodeName, node, machines, traits, unreachable } = snapshot;
  const up = machines.find(({ power, successor }) => MAY_WRITE.includes(power) || successor);
  if (up) return hold("not-off", { subject, machine: up.id, detail: up.successor ?? up.detail });
  if (unreachable || !nodeName) return hold("not-off/unread", { subject });
  if (isBeating(snapshot) || realNode(node)?.ready) return hold("not-off/reports", { subject });
  const unasked = machines.find(({ failure }) => failure === "rationed");
  if (unasked) return hold("not-off/unasked", { machine: unasked.id });
  // A cloud can always answer for its machines, given the credentials.
  const shutOut = traits?.absence !== "nothing" && machines.find(({ failure }) => failure === "refused");
  return shutOut ? hold("not-off/credentials", { machine: shutOut.id, detail: shutOut.detail }) : undefined;
}

/** Binds the word to the boot and the last heartbeat of the Node that it was given for. */
export const confirmationFor = (
  { node, lease }: Snapshot,
  given: Pick<Confirmation, "by" | "at" | "uid">,
): Confirmation => ({ ...given, bootId: realNode(node)?.bootId, stamp: lease?.stamp });

export const lapseOf = ({ at }: Confirmation): Instant => plus(at, WORD_LASTS_MS);

/** The word ends with the Node that it was given for: the machine may have reported just before that was deleted. */
export function isCurrent(word: Confirmation, snapshot: Snapshot): boolean {
  const { lease, askedAtMs, unreachable } = snapshot;
  const node = realNode(snapshot.node);
  return (
    !hasPassed(lapseOf(word), instantIn(snapshot, askedAtMs)) &&
    (node ? node.uid === word.uid && node.bootId === word.bootId : word.uid === undefined || Boolean(unreachable)) &&
    // An order can wait for its turn, and the machine can report meanwhile.
    (!lease || (lease.stamp === word.stamp && lease.renewedAtMs <= word.at.ms + RENEWAL_SLACK_MS))
  );
}

/** The check before a step may be the only read that gets an answer. What it has refused, only a new word allows. */
export const unlessRefused = (
  word: Confirmation | undefined,
  attempts: readonly Attempt[],
): Confirmation | undefined =>
  attempts.some(
    ({ step, result, startedAtMs }) =>
      word && result === "refused" && step.needs === "death" && startedAtMs >= word.at.ms,
  )
    ? undefined
    : word;
