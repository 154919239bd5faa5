// What one cluster keeps, and where. A change to any of these shapes needs an upgrade of what earlier releases wrote.
// A new table that a backup should hold goes into `COPIED_TABLES` too.

import { z } from "zod";
import { ClusterStatus, ConfigState } from "../model/api.ts";
import { Reservation } from "../model/fence.ts";
import { Hint, Notice } from "../model/hint.ts";
import { Entry, Pause } from "../model/history.ts";
import { Attempt, Incident } from "../model/incident.ts";
import { Tenure } from "../model/leader.ts";
import { Memory } from "../model/memory.ts";
import { Notes } from "../model/notes.ts";
import { Digest } from "../model/review.ts";
import type { Rows } from "../model/runtime.ts";
import { Turn } from "../model/snapshot.ts";
import { type DamageLog, openDamage } from "./damage.ts";
import { upgradeAttempt } from "./format-1/attempt.ts";
import { upgradeCase } from "./format-1/case.ts";
import { upgradeIncident } from "./format-1/incident.ts";
import * as Old from "./format-1/schemas.ts";
import { type Options, type Table, table } from "./table.ts";

/** The working state of one subject. */
export const Case = z.object({
  notes: Notes,
  /** Until it is closed and moves to the archive. */
  incident: Incident.optional(),
  /** Absent when nothing is expected to change. */
  dueAtMs: z.number().optional(),
  /** What prompted the first reconcile, kept for an incident that opens later. */
  trigger: z.string().optional(),
  /** When its plan last changed. Looks grow rarer from then on. */
  changedAtMs: z.number(),
});
export type Case = z.infer<typeof Case>;

/** A notice whose deadline lies too far ahead for a drain. It is followed again when it is due. */
const KeptNotice = z.object({
  kind: Notice.shape.kind,
  source: z.string(),
  deadlineAtMs: z.number(),
  dueAtMs: z.number(),
});

const Lock = z.object({
  holder: z.string(),
  expiresAtMs: z.number(),
  expiresAtWallMs: z.number().optional(),
  /** Present if its holder renews it, by writing the row again. */
  staleAfterMs: z.number().optional(),
});
export type StoredLock = z.infer<typeof Lock>;

const Card = z.object({ digest: Digest, words: z.array(z.string()) });
const Resume = z.object({ by: z.string(), atMs: z.number() });
const Sweep = z.object({ by: z.string(), atMs: z.number() });
const Import = z.object({ digest: z.string(), finished: z.boolean() });
const Health = ClusterStatus.pick({ sweep: true, goodSweepAtMs: true, holds: true });

export type Store = Readonly<{
  /** By subject. */
  cases: Table<Case>;
  /** Closed incidents, by id, until a sweep has filed them. */
  archive: Table<Incident>;
  /** Closed incidents, by id. Each has a card, and a row in `words` for each word that finds it. */
  filed: Table<Incident>;
  cards: Table<z.infer<typeof Card>>;
  /** By `WORD ID`. */
  words: Table<null>;
  /** By incident id and number. */
  attempts: Table<Attempt>;
  /** The older entries of a long history, by incident id and page. */
  history: Table<Entry[]>;
  /** Accepted, and not yet looked into. */
  hints: Table<Hint>;
  /** By `instance/ID`. */
  notices: Table<z.infer<typeof KeptNotice>>;
  /** By subject. */
  memories: Table<Memory>;
  /** From `instance/ID` to the subjects that remember it. */
  aliases: Table<string[]>;
  locks: Table<StoredLock>;
  /** By machine id: until when a detach from it, which could not name it, may still land. */
  detaches: Table<number>;
  /** By workload UID. */
  turns: Table<Turn>;
  /** The deployment's, and the last command's. */
  tenures: Table<Tenure>;
  /** By `node/NAME`, or `ONLY` for the whole cluster. */
  pause: Table<Pause>;
  /** Who last ended each of those. */
  resumes: Table<z.infer<typeof Resume>>;
  // These have one row each, `ONLY`.
  /** Random. The Lease names its holder by this. */
  id: Table<string>;
  fences: Table<Reservation[]>;
  massSilenceAtMs: Table<number>;
  health: Table<z.infer<typeof Health>>;
  /** Which replica began the last sweep. */
  sweeps: Table<z.infer<typeof Sweep>>;
  /** Of the replica that last loaded or refused one. */
  config: Table<ConfigState>;
  imports: Table<z.infer<typeof Import>>;
  damage: DamageLog;
}>;

export const ONLY = "only";

/** It lasts until a person resumes. Nothing says since when. */
const DAMAGED_PAUSE: Pause = { by: "A damaged row in the store", reason: "it may have been a pause", atMs: 0 };
/** Like any lock, it lasts a lock's time from when it is first seen. */
const DAMAGED_LOCK = { holder: "", expiresAtMs: Number.MAX_SAFE_INTEGER };

export function openStore(rows: Rows, cluster: string): Store {
  const open = <T>(name: string, schema: z.ZodType<T>, options?: Options<T>): Table<T> =>
    table(rows, `${cluster}/${name}`, schema, options);
  const attempts = open("attempts", Attempt, { upgrades: { 1: (value) => upgradeAttempt(Old.Attempt.parse(value)) } });
  const attemptsOf = async (id: string): Promise<Attempt[]> =>
    (await attempts.list({ prefix: `${id}/` })).map(({ value }) => value);
  return {
    cases: open("cases", Case, { upgrades: { 1: (value) => upgradeCase(value, attemptsOf) } }),
    archive: open("archive", Incident, { upgrades: { 1: upgradeIncident } }),
    filed: open("filed", Incident),
    cards: open("cards", Card),
    words: open("words", z.null(), { ifDamaged: null }),
    attempts,
    history: open("history", z.array(Entry)),
    hints: open("hints", Hint),
    notices: open("notices", KeptNotice),
    memories: open("memories", Memory),
    aliases: open("aliases", z.array(z.string())),
    locks: open("locks", Lock, { ifDamaged: DAMAGED_LOCK }),
    detaches: open("detaches", z.number(), { ifDamaged: Number.MAX_SAFE_INTEGER }),
    turns: open("turns", Turn),
    tenures: open("tenures", Tenure),
    id: open("id", z.string().min(1)),
    fences: open("fences", z.array(Reservation)),
    massSilenceAtMs: open("mass-silence", z.number()),
    pause: open("pause", Pause, { ifDamaged: DAMAGED_PAUSE }),
    resumes: open("resumes", Resume),
    health: open("health", Health),
    sweeps: open("sweeps", Sweep),
    config: open("config", ConfigState),
    imports: open("imports", Import),
    damage: openDamage(rows, cluster),
  };
}
