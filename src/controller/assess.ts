// Observe and plan. Only the taking of the Lease, and the storing of a notice, write anything.

import type { Entry } from "../model/history.ts";
import type { IncidentView } from "../model/incident.ts";
import type { Memory } from "../model/memory.ts";
import type { Notes } from "../model/notes.ts";
import type { Plan } from "../model/plan.ts";
import { isDuty } from "../model/proposal.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { knownOf } from "../observe/known.ts";
import { observe } from "../observe/snapshot.ts";
import { type Decision, decide } from "../plan/planner.ts";
import type { Input } from "../plan/situation.ts";
import { type Memories, recall } from "../store/memories.ts";
import type { Context } from "./context.ts";
import { restraintOfLease, restraintOfRival, restraintsOn } from "./restraints.ts";
import { openSubject, type SubjectState } from "./subject-state.ts";

/** Why the reconcile is taken, and what it brings. */
export type Cause = Readonly<{
  trigger: string;
  /** A timer's reconcile, which is dropped if another reconcile has put it off since. */
  onlyIfDue?: boolean;
  /** A hint that brings nothing with it, and so can be left to a reconcile that is about to be taken anyway. */
  plain?: boolean;
  /** Only an event speaks for it, so a machine whose Lease still moves is read on the events' own budget. */
  hinted?: boolean;
  /** A survey's, where it is newer than the store's. */
  memories?: Memories;
  /** Adds an order or a hint's news to the notes. */
  amend?: (notes: Notes) => Notes;
  /** As `amend`, once the first snapshot is there. */
  consider?: (notes: Notes, snapshot: Snapshot) => Promise<Notes>;
  asked?: Input["asked"];
  /** Judges the first plan. If it says no, nothing is done, and nothing is stored but what `declined` gives. */
  proceed?: (plan: Plan, incident: IncidentView | undefined) => boolean;
  /** Adds to the history of an incident that was there already. */
  declined?: (plan: Plan, nowMs: number) => Entry[];
  /** Adds to the incident's history. */
  annotate?: (incident: IncidentView, nowMs: number) => Entry[];
  /** Store the incident and leave its steps to a reconcile of their own, so that a person gets an answer at once. */
  defer?: boolean;
}>;

export type Assessment = Readonly<{ snapshot: Snapshot; input: Input; decision: Decision }>;

export async function assess(
  context: Context,
  subject: string,
  { memories, amend, consider, asked, hinted }: Omit<Cause, "trigger">,
  state: SubjectState,
): Promise<Assessment> {
  const { store, policy, clock } = context;
  const before = amend?.(state.current().notes) ?? state.current().notes;
  const memory = memories?.get(subject) ?? (await store.memories.read(subject));
  const all = async (): Promise<Iterable<Memory>> => (memories ?? (await recall(store))).values();
  const snapshot = await observe(context, context.monitor, { subject, memory, notes: before, memories: all, hinted });
  const considered = (await consider?.(before, snapshot)) ?? before;
  const notes = snapshot.unreachable ? considered : { ...considered, known: knownOf(snapshot, context) };
  const times = { nowMs: clock.now(), steadySinceMs: clock.steadySinceMs() };
  const input = { snapshot, policy, notes, attempts: state.attempts(), asked, ...times };
  return { snapshot, input, decision: decide(input) };
}

/** The decision as it stands under the mode, a pause and the like. Those are read only if there is work to withhold. */
export async function restrained(context: Context, { input, decision }: Assessment): Promise<Decision> {
  const rival = decision.permitted.some(({ action }) => action === "powerOn") && (await restraintOfRival(context));
  if (rival) return decide({ ...input, restraints: [rival] });
  if (decision.permitted.every(isDuty)) return decision;
  const restraints = await restraintsOn(context, input);
  const allowed = restraints.length > 0 ? decide({ ...input, restraints }) : decision;
  const lease = allowed.permitted.every(isDuty) ? undefined : await restraintOfLease(context, input.snapshot);
  return lease ? decide({ ...input, restraints: [lease, ...restraints] }) : allowed;
}

export async function preview(context: Context, subject: string, cause: Omit<Cause, "trigger">): Promise<Plan> {
  const state = await openSubject(context, subject);
  return (await assess(context, subject, cause, state)).decision.plan;
}
