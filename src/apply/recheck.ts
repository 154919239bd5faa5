// Just before each write: does its proof still hold, is the Node the same, and is nothing newly marked unmoor/ignore?
import { Problem } from "../model/errors.ts";
import { unlessSucceeded } from "../model/identity.ts";
import { isUnadopted } from "../model/marks.ts";
import { type Outcome, stale } from "../model/outcome.ts";
import { PROOF_MAX_AGE_MS, type ProofOfDeath } from "../model/proof.ts";
import { isDuty, type Proposal } from "../model/proposal.ts";
import { type Pod, pathOf } from "../model/records.ts";
import { instantIn, isKeptAway, type Snapshot } from "../model/snapshot.ts";
import { earlierOf, hasPassed, type Instant, nowOn, plus } from "../model/time.ts";
import { present } from "../observe/deps.ts";
import { readDisks, readMachines } from "../observe/sources.ts";
import { objectionOf } from "../plan/evidence/confirmation.ts";
import { judge } from "../plan/evidence/verdict.ts";
import { type ApplyDeps, retry } from "./deps.ts";

/** Gets the deadline, which the port checks once more as the request leaves. */
export type Write = (deadline: Instant) => Promise<Outcome>;
/** A further recheck. It answers only to object. */
export type Check = () => Promise<Outcome | undefined>;
/** Sends the write if the step's grounds still stand. */
export type Guard = (step: Proposal, write: Write, alongside?: Check) => Promise<Outcome>;

/** A write may rest on reads this recent, except that a detach always gets its own read of the machine. */
const REUSE_MS = 1000;
/** The two clocks drift apart by less than this within a reconcile, unless one of them is set. */
const DRIFT_MS = 1000;
/** Less than it takes a Lease to fall late, so a plan cannot have missed a silence that began after it. */
const PLAN_MAX_AGE_MS = 10_000;

/** For a step that rests on the health of other nodes, which is not read again. */
export const unlessRecent = ({ snapshot, clock }: ApplyDeps): Outcome | undefined =>
  clock.now() - snapshot.askedAtMs > PLAN_MAX_AGE_MS ? stale("The guards were checked too long ago.") : undefined;

export function createGuard(deps: ApplyDeps, steps: readonly Proposal[]): Guard {
  const { snapshot, clock } = deps;
  const readAt = instantIn(snapshot, snapshot.leaseReadAtMs);

  /** Steps that are taken side by side share one read. */
  function shared<T>(first: () => T, read: () => Promise<T>): (anew?: boolean) => Promise<T> | T {
    let last: { at: Instant; answer?: Promise<T> } = { at: readAt };
    return (anew) => {
      const now = nowOn(clock);
      if (anew || hasPassed(plus(last.at, REUSE_MS), now)) last = { at: now, answer: read() };
      return last.answer ?? first();
    };
  }
  const changes = shared(
    (): Outcome | undefined => undefined,
    () => changeInCluster(deps, steps),
  );
  let prove: ((anew: boolean) => Promise<ProofOfDeath | Outcome> | ProofOfDeath | Outcome) | undefined;

  return async (step, write, alongside) => {
    if (isDuty(step)) return write(deps.deadline);
    const { proof } = step;
    const checkedAt = alongside ? nowOn(clock) : instantIn(snapshot, snapshot.askedAtMs);
    if (proof?.of === "death") {
      prove ??= shared<ProofOfDeath | Outcome>(
        () => proof,
        () => proveAgain(proof, deps),
      );
    }
    const [proven, ...objections] = await Promise.all([
      proof?.of === "death" ? prove?.(step.action === "detach") : proof,
      changes(),
      alongside?.(),
    ]);
    if (proven && "result" in proven) return proven;
    const objection = objections.find((each) => each !== undefined);
    if (objection) return objection;

    const deadline = proven?.deadline ?? plus(checkedAt, PROOF_MAX_AGE_MS);
    const now = nowOn(clock);
    if (hasPassed(deadline, now)) return retry("The evidence was more than 5 s old by the time it had been read.");
    // Only the wall clock shows a suspend, and it would hide one that is shorter than the step.
    if (now.wallMs - now.ms < snapshot.wallOffsetMs - DRIFT_MS) return retry("The clock has just been set back.");
    if (hasPassed(deps.deadline, now)) return retry("This reconcile ran out of time.");
    return write(earlierOf(deadline, deps.deadline));
  };
}

/** The verdict is asked again, with the machine and the Lease as they are now. */
async function proveAgain(proof: ProofOfDeath, deps: ApplyDeps): Promise<ProofOfDeath | Outcome> {
  const { snapshot, notes, sources, cluster, clock, policy } = deps;
  const { nodeName, unreachable } = snapshot;
  const { ms, wallMs } = nowOn(clock);
  // That proof rests on the Node's boot and on the disks too.
  const isSucceeded = snapshot.machines.some(({ successor }) => successor);
  const [machines, lease, node, disks] = await Promise.all([
    readMachines(sources, proof.machine ? [proof.machine] : snapshot.ids.map(({ machine }) => machine), "proof"),
    nodeName && !unreachable ? cluster.get("lease", nodeName) : snapshot.lease,
    // A person's word is bound to the Node and its boot.
    nodeName && (!proof.machine || isSucceeded) ? cluster.get("node", nodeName) : snapshot.node,
    readDisks(sources, isSucceeded ? snapshot.volumeUses.flatMap(({ diskRef }) => diskRef ?? []) : [], "proof"),
  ]);
  if (lease && lease.stamp !== snapshot.lease?.stamp) return stale("A Lease of that name has just moved.");
  const times = { leaseReadAtMs: ms, askedAtMs: ms, wallOffsetMs: wallMs - ms };
  const fresh: Snapshot = {
    ...snapshot,
    ...times,
    lease,
    node,
    machines: [...machines.values()].map((each) => (isSucceeded ? unlessSucceeded(each, node, snapshot.memory) : each)),
    volumeUses: snapshot.volumeUses.map((use) => ({ ...use, disk: disks.get(use.diskRef?.id ?? "") ?? use.disk })),
  };
  const { proof: again, machine } = judge(fresh, notes);
  const isAsStrong = again && (again.machine || !proof.machine);
  const mayBeGone = policy.release.includes("gone");
  if (isAsStrong && (again.verdict === proof.verdict || (again.verdict === "gone" && mayBeGone))) return again;
  if (!proof.machine) {
    const objection = objectionOf(fresh);
    return objection ? { result: "refused", detail: objection.reason } : stale("The word that it is off has lapsed.");
  }
  if (machine?.power === "unknown") return retry(`The machine could not be read again. ${machine.detail}`);
  return stale(`${proof.machine.id} is now ${machine?.detail}.`);
}

/**
 * A power-off and an eviction can hit any pod. Every other write to a pod names its resourceVersion, so then only the
 * pods whose mark covers a volume are read. That spares a list, for which an older API server reads every pod it has.
 */
async function podsAgain(
  { snapshot: { nodeName }, cluster }: ApplyDeps,
  pods: readonly Pod[],
  steps: readonly Proposal[],
): Promise<Pod[]> {
  const hitsAny = pods.length > 0 && steps.some(({ action }) => action === "powerOff" || action === "evict");
  const users = pods.filter(({ node, claims, inlineKeys }) =>
    hitsAny ? node !== nodeName : claims.length > 0 || inlineKeys,
  );
  const [listed, ...read] = await Promise.all([
    hitsAny ? cluster.list("pod", { node: nodeName }, ({ ignored }) => ignored) : [],
    ...users.map(({ name, namespace }) => cluster.get("pod", name, namespace)),
  ]);
  return [...listed, ...present(read)];
}

async function changeInCluster(deps: ApplyDeps, steps: readonly Proposal[]): Promise<Outcome | undefined> {
  const { snapshot, cluster, policy } = deps;
  const { nodeName, unreachable, pods, volumeUses } = snapshot;
  if (unreachable) return undefined;
  const claims = volumeUses.flatMap((use) => (!use.ignored && use.claim) || []);
  // The mark of a pod that waits for a lost claim spares that claim.
  const waiting = steps.some(({ action }) => action === "discard") ? snapshot.others : [];
  const unmarked = [...pods, ...waiting].filter(({ ignored }) => !ignored);
  const namespaces = new Set([...claims, ...unmarked].map(({ namespace }) => namespace));
  const [node, marked, ...others] = await Promise.all([
    nodeName ? cluster.get("node", nodeName) : undefined,
    podsAgain(deps, unmarked, steps),
    ...claims.map(({ name, namespace }) => cluster.get("claim", name, namespace)),
    ...[...namespaces].map((name) => cluster.get("namespace", name)),
  ]);
  // A kubelet creates its Node seconds before its Lease, and can mount a volume between the two.
  if (node && !isUnadopted(node) && node.uid !== snapshot.node?.uid) return stale(`${node.name} is a new Node.`);
  if (node && isKeptAway({ ...snapshot, node }, policy))
    return stale(`${node.name} has just been marked to be left alone.`);
  const found = [...marked.filter((pod) => unmarked.some(({ uid }) => uid === pod.uid)), ...others].find(
    (each) => each?.ignored,
  );
  return found && stale(`${pathOf(found)} has just been marked unmoor/ignore.`);
}

/** For a read that fails on the way to a write, which is then never sent. */
export function asRetry(error: unknown): Outcome {
  if (error instanceof Problem) return retry(error.message);
  throw error;
}
