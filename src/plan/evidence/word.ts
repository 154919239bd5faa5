// Which of people's orders and answers still stand.

import { type GivenAnswer, type Order, WORD_LASTS_MS } from "../../model/consent.ts";
import { isSucceeded } from "../../model/fence.ts";
import { mayHaveHappened } from "../../model/incident.ts";
import type { Notes } from "../../model/notes.ts";
import { type Pod, pathOf } from "../../model/records.ts";
import { instantIn, type Snapshot } from "../../model/snapshot.ts";
import { hasPassed, plus } from "../../model/time.ts";
import type { Input } from "../situation.ts";
import { usesOf } from "./locality.ts";
import type { Judgement } from "./verdict.ts";

export const hasLapsed = ({ at }: Order, { snapshot, nowMs }: Input): boolean =>
  hasPassed(plus(at, WORD_LASTS_MS), instantIn(snapshot, nowMs));

export function standingOf(input: Input, judgement: Judgement): Pick<Notes, "order" | "answers"> {
  const { snapshot, notes, attempts } = input;
  const machine = judgement.machine?.id;
  const isAboutIt = (word: Order): boolean => !machine || !word.machine || word.machine === machine;
  const named = <W extends Order>(word: W): W => ({ ...word, machine: word.machine ?? machine });
  const stamped = (answer: GivenAnswer): GivenAnswer =>
    answer.question === "fence" && answer.approved
      ? { ...answer, stamp: answer.stamp ?? snapshot.lease?.stamp }
      : answer;

  // A release that an order has set going is carried through.
  const isUnderWay = ({ at }: Order): boolean =>
    attempts.some((each) => each.step.ordered && each.startedAtMs >= at.ms && mayHaveHappened(each));

  // One yes buys one power-off, of the boot that the person saw.
  const isSpent = ({ at, stamp }: GivenAnswer): boolean =>
    judgement.verdict === "gone" ||
    // A Lease that has gone may have moved first.
    (stamp !== undefined && stamp !== snapshot.lease?.stamp && !snapshot.unreachable) ||
    isSucceeded(notes.fence, judgement.machine) ||
    (judgement.lastDown !== undefined && judgement.lastDown.atMs >= at.ms) ||
    attempts.some(
      (each) =>
        each.step.action === "powerOff" &&
        each.startedAtMs >= at.ms &&
        (mayHaveHappened(each) || each.result === "refused"),
    );

  function stands(answer: GivenAnswer): boolean {
    // A no to a discard keeps a member's claims, whichever machine has taken the node's name since.
    if (answer.question === "discard") return !answer.approved || (isAboutIt(answer) && !hasLapsed(answer, input));
    if (!isAboutIt(answer) || (answer.approved && hasLapsed(answer, input))) return false;
    // A heartbeat ends a silence, and with it whatever was said about that silence.
    return answer.at.ms > (snapshot.lease?.renewedAtMs ?? 0) && !(answer.approved && isSpent(answer));
  }

  const { order } = notes;
  return {
    order: order && isAboutIt(order) && (!hasLapsed(order, input) || isUnderWay(order)) ? named(order) : undefined,
    answers: notes.answers.filter(stands).map((answer) => followed(stamped(named(answer)), snapshot)),
  };
}

/** A no to a discard is about the member's data, so it follows that to a pod of another name. */
function followed(answer: GivenAnswer, snapshot: Snapshot): GivenAnswer {
  if (answer.approved || !answer.pod) return answer;
  const pinned = (pod: Pod): string[] =>
    usesOf(pod, snapshot).flatMap(({ name, volume }) => (volume?.pinnedTo ? name : []));
  const pods = [...snapshot.pods, ...snapshot.others].filter((pod) => pinned(pod).length > 0);
  const member =
    pods.find((pod) => pathOf(pod) === answer.pod) ??
    pods.find((pod) => pinned(pod).some((name) => answer.volumes?.includes(name)));
  return member ? { ...answer, pod: pathOf(member), volumes: pinned(member) } : answer;
}

/** The latest answer to this fence, or to the discard of this member. */
export const answerTo = (
  { answers }: Notes,
  question: GivenAnswer["question"],
  pod?: string,
): GivenAnswer | undefined => answers.findLast((answer) => answer.question === question && (answer.pod ?? pod) === pod);

export const isApproved = (notes: Notes, question: GivenAnswer["question"], pod?: string): boolean =>
  answerTo(notes, question, pod)?.approved === true;
