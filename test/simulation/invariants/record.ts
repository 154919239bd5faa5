// The history accounts for every write that unmoor made, and claims none that it did not.
import type { Attempt } from "../../../src/model/incident.ts";
import type { Result } from "../../../src/model/outcome.ts";
import type { Step } from "../../../src/model/plan.ts";
import { KEEP_OFF } from "../model/api.ts";
import { describeWrite, type Witness, type Write } from "../ports/wire.ts";
import type { Ledger } from "./ledger.ts";

/** `isSure` says that no other try could have sent it. */
type Sent = { write: Write; answer?: Result; isSure: boolean };
type Open = Readonly<{ process: string; subject: string | undefined; step: Step; sent: Sent[] }>;

const NODE_PATCHES = ["taint", "cordon", "markFenced", "unmark"];

/** An `unmark` is the only patch that names annotations and sets none. */
const liftsMark = (write: Write): boolean =>
  write.verb === "patchNode"
    ? Object.values(write.change.annotations ?? { set: "" }).every((value) => value === null)
    : write.verb === "remove" && write.kind === "node";

function isFor(step: Step, write: Write): boolean {
  const isSame = "object" in step && "object" in write && step.object.uid === write.object.uid;
  switch (write.verb) {
    case "detach":
      return step.action === "detach" && write.disk === step.disk.id;
    case "patchNode":
      if (step.action === "keepOff") return write.change.taints?.some(({ key }) => key === KEEP_OFF) ?? false;
      return NODE_PATCHES.includes(step.action);
    case "setVolumesInUse":
      return step.action === "forgetMounts";
    case "createNode":
      return step.action === "placeholder";
    case "setFinalizers":
      return step.action === "liftFinalizers" && isSame;
    case "markDetached":
      return step.action === "reattach" && isSame;
    case "failPod":
      return step.action === "delete" && isSame;
    case "remove":
      if (write.kind === "node") return step.action === "placeholder" || step.action === "removePlaceholder";
      return (step.action === "delete" || step.action === "discard") && isSame;
    case "evict":
      return step.action === "evict" && isSame;
    default:
      return step.action === write.verb;
  }
}

export function judgeRecord(ledger: Ledger, inner: Witness) {
  /** By their keys in the store: the tries that have begun, and have no end yet. */
  const open = new Map<string, Open>();
  const subjects = new Map<string, string>();
  const sent = new Map<Write, Sent[]>();
  /** A mark may be lifted while the store fails. Its record is then owed by that process. */
  const owed: { process: string; write: Write }[] = [];
  const late = new Map<string, { step: Attempt["step"]; subject: string | undefined }>();

  function isAbout(subject: string | undefined, write: Write): boolean {
    if (write.verb === "powerOff" || write.verb === "powerOn")
      return subject === `node/${ledger.host(write.machine).name}`;
    const isOfNode = write.verb === "patchNode" || write.verb === "setVolumesInUse";
    return !isOfNode || subject === `node/${write.object.name}`;
  }

  function ended({ step, result, detail = "" }: Attempt, { process, sent: writes }: Open): void {
    const isDone = writes.some(({ answer }) => answer === "done");
    ledger.require(result !== "done" || isDone, "false-record", `"${step.summary}" is recorded as done, and was not`);
    for (const stop of ledger.stops)
      if (result === "done" && writes.some(({ write }) => write === stop.write)) stop.isOnRecord = true;
    const hidden = writes.filter(({ answer = "unknown", isSure }) => isSure && ["done", "unknown"].includes(answer));
    const denies = ["stale", "retry", "refused"].includes(result) && !detail.includes("was marked as failed");
    for (const { write } of denies ? hidden : []) {
      // It may be the mark lifter's, which stores no try beforehand. Its record is then owed.
      if (liftsMark(write)) owed.push({ process, write });
      else
        ledger.require(
          false,
          "false-record",
          `"${step.summary}" is recorded as ${result}, after ${describeWrite(write)}`,
        );
    }
  }

  const witness: Witness = {
    ...inner,
    stored(process, table, key, text) {
      if (!table.endsWith("/attempts") || process.startsWith("rival")) return;
      const attempt: Attempt = JSON.parse(text).value;
      const { step } = attempt;
      const begun = open.get(key);
      const subject = subjects.get(key.split("/")[0]);
      if (attempt.finishedAtMs === undefined) return void open.set(key, { process, subject, step, sent: [] });
      open.delete(key);
      if (begun) ended(attempt, begun);
      else late.set(key, { step, subject });
    },
    sent(process, write) {
      inner.sent(process, write);
      if (process.startsWith("rival")) return;
      const tries = [...open.values()].filter(
        (each) => each.process === process && isFor(each.step, write) && isAbout(each.subject, write),
      );
      const links = tries.map((each): Sent => each.sent[each.sent.push({ write, isSure: tries.length === 1 }) - 1]);
      sent.set(write, links);
      if (tries.length === 0 && liftsMark(write)) owed.push({ process, write });
      else ledger.require(tries.length > 0, "unrecorded", `no incident has a step for ${describeWrite(write)}`);
    },
    ended(write, answer) {
      inner.ended(write, answer);
      for (const link of sent.get(write) ?? []) link.answer = answer;
      // A placeholder's removal that loses a race is sent again within the same try.
      const index = owed.findIndex((each) => each.write === write);
      if (index >= 0 && write.verb === "remove" && answer === "stale") owed.splice(index, 1);
    },
  };

  return {
    witness,
    noteIncident: (id: string, subject: string): void => void subjects.set(id, subject),
    /** A process that has died has left only its log. */
    unrecorded(living: readonly string[]): string[] {
      const unused = [...late.values()];
      return owed.flatMap(({ process, write }) => {
        if (!living.includes(process)) return [];
        const index = unused.findIndex(({ step, subject }) => isFor(step, write) && isAbout(subject, write));
        if (index < 0) return `${describeWrite(write)} is on no record`;
        unused.splice(index, 1);
        return [];
      });
    },
  };
}
