// An incident's history: entries that are only ever appended, and everything that can be read off them.
import { z } from "zod";
import { Question, Verdict } from "./plan.ts";

export const Pause = z.object({
  by: z.string(),
  reason: z.string().optional(),
  atMs: z.number(),
  untilMs: z.number().optional(),
  /** `node/NAME`. Absent, it covers the whole cluster. */
  target: z.string().optional(),
});
export type Pause = z.infer<typeof Pause>;

export const Drain = z.object({
  by: z.string(),
  /** Ordered by a person rather than by a notice. */
  manual: z.boolean(),
  atMs: z.number(),
  deadlineAtMs: z.number(),
  /** It evicts pods that no controller replaces, too. */
  force: z.boolean().optional(),
  /** The machine that is drained, once that is known. */
  machine: z.string().optional(),
  /** How it ended, once it has. A machine that has lost its name to another counts as having died. */
  end: z.enum(["drained", "timed-out", "died"]).optional(),
  /** What was still in its way at the deadline. */
  blockers: z.array(z.string()).optional(),
});
export type Drain = z.infer<typeof Drain>;

/**
 * - `recovered`: the pods run again.
 * - `released`: the volumes are free, but no replacement is expected, or it is stuck on something else.
 * - `abandoned`: unmoor could not do it, and a person must.
 */
export const IncidentState = z.enum(["open", "recovered", "released", "abandoned"]);
export type IncidentState = z.infer<typeof IncidentState>;

export const Phase = z.object({
  /** `held` is time in which nothing would have gone on without a person, and none had been asked a question. */
  name: z.enum(["detect", "approve", "held", "fence", "detach", "start"]),
  startedAtMs: z.number(),
  endedAtMs: z.number().optional(),
});
export type Phase = z.infer<typeof Phase>;

/** One asking of a question, with its latest answer. */
export const Approval = Question.extend({
  /** Counted from 1 within the incident, so that a yes that was meant for one asking is not taken for the next. */
  number: z.number(),
  machine: z.string().optional(),
  askedAtMs: z.number(),
  decision: z.object({ approved: z.boolean(), by: z.string(), atMs: z.number() }).optional(),
});
export type Approval = z.infer<typeof Approval>;

const Dated = z.object({
  atMs: z.number(),
  /** It comes from a record that did not keep its time, so `atMs` only gives it a place. */
  undated: z.boolean().optional(),
});

/** How things stand from now on. One is added whenever that changes. */
const Seen = Dated.extend({
  kind: z.literal("seen"),
  state: IncidentState,
  phase: Phase.shape.name.optional(),
  summary: z.string().optional(),
  verdict: Verdict.optional(),
  /** The last heartbeat, where the node was alive until now. */
  heardAtMs: z.number().optional(),
  /** The codes of the holds that only a person can end. */
  holds: z.array(z.string()).optional(),
  /** The machine's last settled power state. */
  machine: z
    .object({ id: z.string(), power: z.enum(["running", "off", "gone"]), boot: z.string().optional() })
    .optional(),
  /** The Node has an out-of-service taint that is not ours. */
  foreignTaint: z.boolean().optional(),
  /** The pods that were not stranded before. */
  pods: z.array(z.string()).optional(),
  /** Given until a step has been tried or withheld, so the last is what that step rested on. */
  evidence: z.array(z.string()).optional(),
  /** A proof of death that came later, as it does after a fence. */
  proof: z.string().optional(),
});
export type Seen = z.infer<typeof Seen>;

export const Deed = z.enum(["powerOff", "start", "destroy", "taint"]);
export type Deed = z.infer<typeof Deed>;

export const Entry = z.discriminatedUnion("kind", [
  Seen,
  Dated.extend({ kind: z.literal("asked"), number: z.number(), question: Question, machine: z.string().optional() }),
  /** `question` is as it stood at the answer: pods can come and go while it waits. */
  Dated.extend({
    kind: z.literal("answered"),
    number: z.number(),
    approved: z.boolean(),
    by: z.string(),
    question: Question,
  }),
  /** The question ceased to stand before anybody had answered it. */
  Dated.extend({ kind: z.literal("withdrawn"), number: z.number() }),
  /** A release. */
  Dated.extend({
    kind: z.literal("ordered"),
    by: z.string(),
    fence: z.boolean().optional(),
    discard: z.boolean().optional(),
    confirmOff: z.boolean().optional(),
  }),
  /** An order came to nothing, because of this hold. */
  Dated.extend({
    kind: z.literal("refused"),
    by: z.string(),
    order: z.enum(["release", "drain"]),
    hold: z.string(),
    reason: z.string(),
  }),
  /** A drain has begun, or has moved on. `by` is given where a person has just ordered it. */
  Dated.extend({ kind: z.literal("drain"), by: z.string().optional(), drain: Drain }),
  /** These steps were withheld, by a pause, the mode or another store's Lease. `hold` is the code that says which. */
  Dated.extend({
    kind: z.literal("paused"),
    by: z.string().optional(),
    hold: z.string().optional(),
    reason: z.string().optional(),
    steps: z.array(z.string()),
  }),
  /** A pause has come to cover the machine, or has ceased to. One that has run out was ended `by` nobody. */
  Dated.extend({ kind: z.literal("pause-began"), pause: Pause, by: z.string() }),
  Dated.extend({ kind: z.literal("pause-ended"), by: z.string().optional() }),
  /** A step went ahead on a person's word, where this hold would have stopped it. */
  Dated.extend({ kind: z.literal("overridden"), by: z.string(), hold: z.string(), reason: z.string() }),
  /** Done by somebody else. `atMs` is when unmoor saw it. */
  Dated.extend({ kind: z.literal("external"), deed: Deed }),
  /** The machine needs nothing more. It is the last entry. */
  Dated.extend({ kind: z.literal("closed") }),
]);
export type Entry = z.infer<typeof Entry>;
export type EntryOf<K extends Entry["kind"]> = Extract<Entry, { kind: K }>;

/** Oldest first. Entries of other kinds, such as tries, may be among them. */
export type History = readonly (Entry | Readonly<{ kind: "tried" }>)[];

export const entriesOf = <K extends Entry["kind"]>(history: History, kind: K): EntryOf<K>[] =>
  history.filter((entry): entry is EntryOf<K> => entry.kind === kind);

export const lastOf = <K extends Entry["kind"]>(history: History, kind: K): EntryOf<K> | undefined =>
  history.findLast((entry): entry is EntryOf<K> => entry.kind === kind);

export const closedAtMsOf = (history: History): number | undefined => lastOf(history, "closed")?.atMs;

/** When it came to be in the state that it has ended in. */
export function endedAtMsOf(history: History): number | undefined {
  const seen = entriesOf(history, "seen");
  const state = seen.at(-1)?.state ?? "open";
  return state === "open" ? undefined : seen[seen.findLastIndex((each) => each.state !== state) + 1]?.atMs;
}

export function phasesOf(history: History, beganAtMs: number): Phase[] {
  const phases: Phase[] = [{ name: "detect", startedAtMs: beganAtMs }];
  for (const { phase, atMs } of entriesOf(history, "seen")) {
    const current = phases.slice(-1).find(({ endedAtMs }) => endedAtMs === undefined);
    if (phase === current?.name) continue;
    if (current) current.endedAtMs = atMs;
    if (phase) phases.push({ name: phase, startedAtMs: atMs });
  }
  return phases;
}

export function evidenceOf(history: History): string[] {
  const seen = entriesOf(history, "seen");
  const grounds = seen.findLast(({ evidence }) => evidence)?.evidence ?? [];
  return [...grounds, ...seen.flatMap(({ proof }) => (proof ? `then: ${proof}` : []))];
}

export const podsOf = (history: History): string[] => entriesOf(history, "seen").flatMap(({ pods = [] }) => pods);

/** Of every hold that has needed a person. */
export const holdCodesOf = (history: History): string[] => [
  ...new Set([
    ...entriesOf(history, "seen").flatMap(({ holds = [] }) => holds),
    ...entriesOf(history, "refused").map(({ hold }) => hold),
  ]),
];

/** The pause that covered the machine at its last reconcile. */
export function pauseIn(history: History): Pause | undefined {
  const last = history.findLast(({ kind }) => kind === "pause-began" || kind === "pause-ended");
  return last?.kind === "pause-began" ? last.pause : undefined;
}

/** The summary of every question that was asked, by its number. */
export const questionsOf = (history: History): string[] =>
  entriesOf(history, "asked")
    .sort((a, b) => a.number - b.number)
    .map(({ question }) => question.summary);

/** Every asking that is open or was answered, oldest first. */
export function approvalsOf(history: History): Approval[] {
  const approvals = new Map<number, Approval>();
  for (const entry of history) {
    if (entry.kind === "asked") {
      const { number, question, machine, atMs } = entry;
      approvals.set(number, { ...question, number, machine, askedAtMs: atMs });
    } else if (entry.kind === "answered") {
      const { number, question, approved, by, atMs } = entry;
      const asked = approvals.get(number);
      if (asked) approvals.set(number, { ...asked, ...question, decision: { approved, by, atMs } });
    } else if (entry.kind === "withdrawn") approvals.delete(entry.number);
  }
  return [...approvals.values()];
}

/** The asking that was last put or answered, unless it has been withdrawn. An open one comes first. */
export function approvalOf(history: History): Approval | undefined {
  const approvals = approvalsOf(history);
  const last = history.findLast((entry) => entry.kind === "asked" || entry.kind === "answered");
  return approvals.find(({ decision }) => !decision) ?? approvals.find(({ number }) => number === last?.number);
}

/** The person whose order, or yes, this entry is. */
export function wordOf(entry: History[number]): string | undefined {
  if (entry.kind === "answered") return entry.approved ? entry.by : undefined;
  return entry.kind === "ordered" || entry.kind === "drain" ? entry.by : undefined;
}

export const orderedByOf = (history: History): string | undefined => history.map(wordOf).findLast(Boolean);
