// What unmoor's own store, or the place where it runs, keeps it from doing.
import { type OfSubject, person, personAfter, SECONDS, time } from "./entry.ts";

type OfRow = Readonly<{ row: string }>;

const damaged = ({ row }: OfRow): string => `The store's row ${row} is damaged, and has been set aside.`;
const FIND_CAUSE = "Check the store's disk, and that no other program writes to it.";

export const STORE_HOLDS = {
  "store-damaged": person("A damaged row of the store was about this machine.", (f: OfRow & OfSubject) => [
    `${damaged(f)} It may have forbidden a step on ${f.subject}.`,
    `Check the machine, and run \`unmoor release ${f.subject}\`, with \`--fence\` if it may still run, or \`--discard\` to give up its local data. This also ends once the node is seen alive.`,
  ]),
  "store-damaged/fences": person(
    "A damaged row may have limited fences, so none is automatic for a while.",
    (f: OfRow) => [
      `${damaged(f)} It may have limited fences, so for a while none is automatic.`,
      "A release with --fence still powers a machine off.",
    ],
  ),
  "store-damaged/pause": person(
    "A damaged row may have been a pause, and counts as one.",
    (f: OfRow & { target?: string }) => [
      `${damaged(f)} It counts as a pause.`,
      `Run \`${["unmoor resume", f.target].join(" ").trim()}\`, or pause afresh if it was one.`,
    ],
  ),
  "store-damaged/told": time("A row has been set aside lately. It is only reported.", (f: OfRow) => [
    damaged(f),
    FIND_CAUSE,
  ]),
  "own-node": personAfter(
    30 * SECONDS,
    "A replica never powers off the node that it runs on, and leaves that to another.",
    (f: OfSubject) => [
      `This replica of unmoor runs on ${f.subject}, so it leaves the power-off to another.`,
      "Run a replica on another node, or power the machine off yourself. unmoor then frees its volumes.",
    ],
  ),
  "store-failing": person("The store cannot be used, so marks are lifted and nothing else.", (f: { cause: string }) => [
    `${f.cause} Until it works, unmoor lifts its own marks, and does nothing else.`,
    "Mend the store. unmoor then carries on by itself.",
  ]),
};
