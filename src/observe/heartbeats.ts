// The heartbeats of the whole cluster, read once and shared by the watch and by every reconcile at a silent machine.
import { isLate, LEASE_LATE_MS } from "../model/heartbeat.ts";
import type { Lease } from "../model/records.ts";
import { type Heartbeats, isMassSilence } from "../model/snapshot.ts";
import { ONLY } from "../store/store.ts";
import { type ObserveDeps, present } from "./deps.ts";
import { readMachines } from "./sources.ts";

export type LeaseReading = Readonly<{
  readAtMs: number;
  /** By node name. `stillSinceMs` is when this process first saw the present stamp. */
  leases: ReadonlyMap<string, Lease & { stillSinceMs: number }>;
  /** Of the silence that this node is part of, or else of the latest. The nodes of other silences do not count at all. */
  heartbeatsOf(node?: string): Heartbeats;
}>;

/** Reads the Leases, unless they were read within `maxAgeMs`. */
export type Monitor = (maxAgeMs: number) => Promise<LeaseReading>;

/** Why a Lease is late. Kubernetes before 1.29 could leave one behind for good when its Node was deleted: it is `leaked`. */
type Fate = "silent" | "dead" | "leaked";

const CLOUD_EVERY_MS = 60_000;

/** Silences that begin further apart than this have different causes. */
const TOGETHER_MS = 600_000;

/** Oldest first: the runs of these that fell silent one after another. */
function runsOf(silent: readonly Lease[]): Lease[][] {
  const runs: Lease[][] = [];
  for (const lease of silent.toSorted((a, b) => a.renewedAtMs - b.renewedAtMs)) {
    const run = runs.at(-1);
    if (run && lease.renewedAtMs - (run.at(-1)?.renewedAtMs ?? 0) <= TOGETHER_MS) run.push(lease);
    else runs.push([lease]);
  }
  return runs;
}

/** All that it holds may be lost at any time: a new process only counts from later, and asks again. */
export function createMonitor(deps: ObserveDeps): Monitor {
  let last: LeaseReading | undefined;
  let reading: Promise<LeaseReading> | undefined;
  const states = new Map<string, { stamp: string; fate: Fate; atMs: number }>();

  /** Proven deaths are no mass silence. A machine that is merely "not found" might be the wrong credentials. */
  async function fatesOf(late: readonly Lease[]): Promise<Fate[]> {
    const nowMs = deps.clock.now();
    const stale = late.filter(({ name, stamp }) => {
      const state = states.get(name);
      return state?.stamp !== stamp || (state.fate !== "leaked" && nowMs - state.atMs > CLOUD_EVERY_MS);
    });
    const memories = await Promise.all(stale.map(({ name }) => deps.store.memories.read(`node/${name}`)));
    const [machines, nodes] = await Promise.all([
      readMachines(deps.sources, present(memories.map((memory) => memory?.machine)), "survey"),
      memories.includes(undefined) ? deps.cluster.list("node") : [],
    ]);
    const cases = await Promise.all(stale.map(({ name }) => deps.store.cases.read(`node/${name}`)));
    const nodeNames = new Set(nodes.map(({ name }) => name));
    stale.forEach(({ name, stamp }, index) => {
      const memory = memories[index];
      const power = machines.get(memory?.machine?.id ?? "")?.power;
      const death = cases[index]?.notes.death;
      const isProven = death?.proven && !death.contested && death.machine === memory?.machine?.id;
      const dead = power === "off" || power === "terminated" || (power === "missing" && isProven);
      states.set(name, {
        stamp,
        fate: dead ? "dead" : memory || nodeNames.has(name) ? "silent" : "leaked",
        atMs: nowMs,
      });
    });
    return late.map(({ name }) => states.get(name)?.fate ?? "silent");
  }

  async function read(): Promise<LeaseReading> {
    const readAtMs = deps.clock.now();
    const all = await deps.cluster.list("lease");
    const seenAtMs = deps.clock.now();
    // While the API server was away, no kubelet could report either. That time is nobody's silence.
    const unbroken = last && seenAtMs - last.readAtMs < deps.policy.watchEveryMs + LEASE_LATE_MS;
    const leases = new Map(
      all.map((lease) => {
        const before = unbroken ? last?.leases.get(lease.name) : undefined;
        return [lease.name, { ...lease, stillSinceMs: before?.stamp === lease.stamp ? before.stillSinceMs : seenAtMs }];
      }),
    );
    for (const name of states.keys()) if (!leases.has(name)) states.delete(name);
    const late = all.filter((lease) => isLate(lease, readAtMs));
    const crowded = isMassSilence({ silent: late.length, nodes: all.length }, deps.policy);
    const fates = crowded ? await fatesOf(late) : late.map((): Fate => "silent");
    const count = (fate: Fate): number => fates.filter((each) => each === fate).length;
    const massSilenceAtMs = await deps.store.massSilenceAtMs.read(ONLY);
    const runs = runsOf(late.filter((_, index) => fates[index] === "silent"));
    const counted = (run: readonly Lease[] = []): Heartbeats => ({
      nodes: all.length - count("leaked") - (count("silent") - run.length),
      moving: all.length - late.length,
      silent: run.length,
      massSilenceAtMs,
    });
    const heartbeatsOf = (node?: string): Heartbeats =>
      counted(runs.find((run) => run.some(({ name }) => name === node)) ?? runs.at(-1));
    last = { readAtMs, leases, heartbeatsOf };
    return last;
  }

  function next(): Promise<LeaseReading> {
    reading ??= read().finally(() => {
      reading = undefined;
    });
    return reading;
  }

  return async (maxAgeMs) => {
    const oldestMs = deps.clock.now() - maxAgeMs;
    if (last && last.readAtMs > oldestMs) return last;
    // One that is under way may have listed the Leases long ago.
    const joined = await next();
    return joined.readAtMs >= oldestMs ? joined : next();
  };
}
