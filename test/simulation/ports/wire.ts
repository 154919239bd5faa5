// What lies between one unmoor process and the world: latency, failures, lost answers, and its own death.
import type { DeletableKind, NodeChange } from "../../../src/model/cluster.ts";
import type { Disk, Machine } from "../../../src/model/machine.ts";
import type { Outcome, Result } from "../../../src/model/outcome.ts";
import type { ObjectRef } from "../../../src/model/records.ts";
import { hasPassed, type Instant, nowOn } from "../../../src/model/time.ts";
import { CALL_TIMEOUT_MS, LATE_WRITE_MS } from "../bounds.ts";
import type { Model } from "../model/model.ts";
import type { Random } from "../random.ts";
import type { Life } from "./life.ts";

/** The state of the path to the API server, the cloud or the store. The numbers are shares of all calls. */
export type Link = {
  latencyMs: number;
  /** These take seconds. */
  slow: number;
  /** These are turned away at once. */
  throttled: number;
  /** These get no answer. A write among them lands at once, later, or never. */
  lost: number;
  /** Only writes are lost. */
  lostWrites: number;
  /** The other end is down, and every call is lost. */
  down?: boolean;
};

export const healthyLink = (latencyMs: number): Link => ({ latencyMs, slow: 0, throttled: 0, lost: 0, lostWrites: 0 });

/** Everything that unmoor can do to a cluster or a cloud. */
export type Write =
  | { verb: "detach"; disk: string; machine: string; force: boolean }
  | { verb: "powerOff"; machine: string; force: boolean }
  | { verb: "powerOn"; machine: string }
  | { verb: "answerHook"; machine: string; hook: string }
  | { verb: "patchNode"; object: ObjectRef; change: NodeChange }
  | { verb: "setVolumesInUse"; object: ObjectRef; keys: string[] }
  | { verb: "setFinalizers"; kind: DeletableKind; object: ObjectRef; finalizers: string[] }
  | { verb: "markDetached"; kind: "attachment"; object: ObjectRef }
  | { verb: "remove"; kind: DeletableKind; object: ObjectRef }
  | { verb: "evict" | "failPod"; object: ObjectRef }
  | { verb: "createNode"; name: string; keys: string[] };

/** Told of all that passes between unmoor and the world. */
export type Witness = Readonly<{
  /** `isAside`: it was only read beside another machine, as the witness of that one's absence. */
  sawMachine(process: string, machine: Machine, askedAtMs: number, isAside?: boolean): void;
  sawDisk(disk: Disk, askedAtMs: number): void;
  /** A source has asked for a machine to be left alone for this long. */
  rests(forMs: number): void;
  /** A row is about to land in the process's store. */
  stored?(process: string, table: string, key: string, text: string): void;
  sent(process: string, write: Write): void;
  /** Just before it lands. False if it must not: see "Races that nobody can win" in docs/maintainers/simulation.md. */
  landing(write: Write, sentAtMs: number): boolean;
  /** It has landed, or never will. `answer` is what its sender will be told. */
  ended(write: Write, answer: Result): void;
}>;

export type Wire = ReturnType<typeof createWire>;

export const never = <T>(): Promise<T> => new Promise(() => {});

export function describeWrite(write: Write): string {
  const what = "object" in write ? `${"kind" in write ? `${write.kind} ` : ""}${write.object.name}` : "";
  if (write.verb === "patchNode") return `patchNode ${what} ${JSON.stringify(write.change)}`;
  if (write.verb === "detach") return `detach ${write.disk} from ${write.machine}${write.force ? " by force" : ""}`;
  return `${write.verb} ${what || ("machine" in write ? write.machine : "name" in write ? write.name : "")}`;
}

export function createWire({ time, note }: Model, random: Random, life: Life, witness: Witness) {
  const happens = (share: number): boolean => share > 0 && random.chance(share);
  const delayOf = (link: Link): number => (happens(link.slow) ? random.scale(500, 9_000) : link.latencyMs);

  function send(link: Link, write: Write, land: () => Outcome, resolve: (outcome: Outcome) => void): void {
    const sentAtMs = time.now();
    const text = describeWrite(write);
    const lost = link.down || happens(link.lost) || happens(link.lostWrites);
    const throttled = !lost && happens(link.throttled);
    const dropped = throttled || (lost && random.chance(0.25));
    note(life.name, `sends ${text}${throttled ? " (throttled)" : lost ? " (no answer will come)" : ""}`);
    witness.sent(life.name, write);

    const answer = (afterMs: number, outcome: Outcome): unknown =>
      time.wake(afterMs, () => life.hear(() => resolve(outcome)));
    const late = lost && random.chance(0.7);
    if (lost) answer(CALL_TIMEOUT_MS, { result: "unknown", detail: "It did not answer." });
    time.after(late ? random.int(1, CALL_TIMEOUT_MS + LATE_WRITE_MS - 1) : Math.ceil(delayOf(link) / 2), () => {
      const outcome: Outcome =
        !dropped && witness.landing(write, sentAtMs) ? land() : { result: "retry", detail: "It is throttling us." };
      witness.ended(write, lost ? "unknown" : outcome.result);
      if (!dropped && (lost || outcome.result !== "done")) note(life.name, `${text} lands: ${outcome.result}`);
      if (!lost) answer(Math.ceil(delayOf(link) / 2), outcome);
    });
  }

  return {
    life,
    witness,
    random,
    happens,

    /** Served at once and delivered later: the stalest that a consistent read can be. Either function may throw. */
    read<T>(link: Link, serve: () => T, failed: (why: string) => T, deliver?: (value: T) => T): Promise<T> {
      life.beforeCall(false);
      if (!life.alive) return never();
      const lost = link.down || happens(link.lost);
      const why = lost ? "It did not answer." : happens(link.throttled) ? "It is throttling us." : undefined;
      const value = (why ? undefined : serve()) as T;
      return new Promise((resolve, reject) => {
        const arrive = (): void => {
          try {
            resolve(why ? failed(why) : deliver ? deliver(value) : value);
          } catch (error) {
            reject(error);
          }
        };
        time.wake(lost ? CALL_TIMEOUT_MS : delayOf(link), () => life.hear(arrive));
      });
    },

    /** As in the real transports, the deadline is checked last of all. */
    write(link: Link, write: Write, deadline: Instant | undefined, land: () => Outcome): Promise<Outcome> {
      life.beforeCall(true);
      life.beforeWrite?.(write.verb);
      return new Promise((resolve) =>
        life.hear(() =>
          deadline && hasPassed(deadline, nowOn(life.clock))
            ? resolve({ result: "retry", detail: "Its deadline had passed." })
            : send(link, write, land, resolve),
        ),
      );
    },
  };
}
