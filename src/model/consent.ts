// What people have said. It can allow a step or forbid it. Only a confirmation stands in for a source's word.
import { z } from "zod";
import type { Hold, Step } from "./plan.ts";
import { Instant } from "./time.ts";

/** A person's order to free one machine's volumes. */
export const Order = z.object({ by: z.string(), at: Instant, machine: z.string().optional() });
export type Order = z.infer<typeof Order>;

/** A yes or a no to one fence, or to one discard. It covers nothing else. */
export const GivenAnswer = z.object({
  question: z.enum(["fence", "discard"]),
  /** Absent where no source knows the machine. */
  machine: z.string().optional(),
  /** For a discard: the member whose claims are meant. Absent, a person has named the whole node. */
  pod: z.string().optional(),
  /** For a no to a discard: the member's pinned volumes, by which it is known under another name. */
  volumes: z.array(z.string()).optional(),
  /** For a yes to a fence: the Lease's stamp in the silence that it is about. */
  stamp: z.string().optional(),
  approved: z.boolean(),
  by: z.string(),
  at: Instant,
});
export type GivenAnswer = z.infer<typeof GivenAnswer>;

/** A person's word that a machine is off, with its Node's UID and boot and its Lease's stamp as they then were. */
export const Confirmation = z.object({
  by: z.string(),
  at: Instant,
  uid: z.string().optional(),
  bootId: z.string().optional(),
  stamp: z.string().optional(),
});
export type Confirmation = z.infer<typeof Confirmation>;

/** How long an order, a yes or a confirmation lasts. A no stands until a person changes it. */
export const WORD_LASTS_MS = 900_000;

/** Adds an answer, in place of those that it changes. */
export const withAnswer = (answers: readonly GivenAnswer[], answer: GivenAnswer): GivenAnswer[] => [
  ...answers.filter(({ question, pod }) => question !== answer.question || (answer.pod ?? pod) !== pod),
  answer,
];

/** Something outside the planner that keeps steps from being taken, such as the mode or a pause. Undoing is exempt, except that a power-on waits while another store holds the Lease. */
export type Restraint = Readonly<{
  hold: Hold;
  /** Whether it binds a step that a person has ordered too. */
  binds: "automatic" | "all";
  /** Absent, it binds steps of every kind. */
  only?: Step["action"];
}>;
