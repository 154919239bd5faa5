// Observe and plan. Nothing here writes.
import type { Incident } from "../model/incident.ts";
import type { CloudRef } from "../model/machine.ts";
import type { Notes } from "../model/notes.ts";
import type { Plan } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { knownOf } from "../observe/known.ts";
import { present } from "../observe/senses.ts";
import { observe } from "../observe/snapshot.ts";
import { type Decision, decide } from "../plan/planner.ts";
import type { Input } from "../plan/situation.ts";
import type { Memories } from "../store/memories.ts";
import { type Casefile, openCasefile } from "./casefile.ts";
import type { Context } from "./context.ts";

/** Why the look is taken, and what it brings. */
export type Occasion = Readonly<{
  trigger: string;
  /** A timer's look, which is dropped if another look has put it off since. */
  onlyIfDue?: boolean;
  /** A hint that brings nothing with it, and so can be left to a look that is about to be taken anyway. */
  plain?: boolean;
  /** A survey's, where it is newer than the store's. */
  memories?: Memories;
  /** Adds an order or a hint's news to the notes. */
  amend?: (notes: Notes) => Notes;
  /** As `amend`, once the first snapshot is there. */
  consider?: (notes: Notes, snapshot: Snapshot) => Promise<Notes>;
  asked?: Input["asked"];
  /** Judges the first plan. If it says no, nothing is stored or done. */
  proceed?: (plan: Plan, incident: Incident | undefined) => boolean;
  /** Adds to the incident's record. */
  annotate?: (incident: Incident) => Incident;
  /** Store the incident and leave its steps to a look of their own, so that a person gets an answer at once. */
  defer?: boolean;
}>;

export type Assessment = Readonly<{ snapshot: Snapshot; decision: Decision }>;

export async function assess(
  context: Context,
  subject: string,
  { memories, amend, consider, asked }: Omit<Occasion, "trigger">,
  file: Casefile,
): Promise<Assessment> {
  const { store, policy, clock } = context;
  const before = amend?.(file.current().notes) ?? file.current().notes;
  const memory = memories?.get(subject) ?? (await store.memories.read(subject));
  const neighbours = async (): Promise<CloudRef[]> => {
    const known = memories
      ? [...memories.values()]
      : (await store.memories.list({ limit: 50 })).map(({ value }) => value);
    return present(known.map(({ machine }) => machine));
  };
  const snapshot = await observe(context, context.monitor, { subject, memory, notes: before, neighbours });
  const considered = (await consider?.(before, snapshot)) ?? before;
  const notes = snapshot.unreachable ? considered : { ...considered, known: knownOf(snapshot, context) };
  return {
    snapshot,
    decision: decide({ snapshot, policy, notes, attempts: file.attempts(), asked, nowMs: clock.now() }),
  };
}

export async function preview(context: Context, subject: string, occasion: Omit<Occasion, "trigger">): Promise<Plan> {
  const file = await openCasefile(context, subject);
  return (await assess(context, subject, occasion, file)).decision.plan;
}
