import type { Ref } from "../model/machine.ts";
import { type Outcome, stale } from "../model/outcome.ts";
import type { Proposal, ProposalOf } from "../model/proposal.ts";
import type { Source, Traits } from "../model/source.ts";
import { readMachines, sourceOf } from "../observe/sources.ts";
import { isReserved, limitOf, remediatorOf, reservationOf, rivalOf, stillCount } from "../plan/rules/guards.ts";
import { LONGEST_CALL_MS } from "../plan/tries.ts";
import { ONLY } from "../store/store.ts";
import { type ApplyDeps, retry } from "./deps.ts";
import { asRetry, type Check, type Guard, unlessRecent, type Write } from "./recheck.ts";

/** Then the next plan takes over, which heeds a pause, a shutdown and the lock. */
const LONGEST_QUEUE_MS = 2000;

export function sourceFor({ sources }: ApplyDeps, machine: Ref): Source {
  const source = sourceOf(sources, machine);
  if (!source) throw new Error(`A step was planned for ${machine.id}, which no source knows.`);
  return source;
}

/** It comes before the recheck, so that no proof ages in a queue. A step that gets no turn is planned again. */
export async function hasTurn(step: Proposal, deps: ApplyDeps, queuedAtMs: number): Promise<boolean> {
  const disks = step.action === "detach" ? sourceFor(deps, step.proof.machine).disks : undefined;
  return !disks?.turn || (deps.clock.now() - queuedAtMs < LONGEST_QUEUE_MS && disks.turn());
}

export function detach(step: ProposalOf<"detach">, deps: ApplyDeps, guard: Guard): Promise<Outcome> {
  const { disk, force, proof } = step;
  const { machine } = proof;
  const { disks, traits, name } = sourceFor(deps, machine);
  if (!disks) throw new Error(`A detach was planned at ${name}, which has no disks.`);

  /** The holder is the only thing that aims a call which names no machine. */
  const isStillHeld: Check = async () => {
    const [now] = await disks.read([disk], "proof");
    if (!now || now.state === "unknown") return retry(now?.detail ?? "The disk could not be read again.");
    const [holder, rival] = now.holders;
    const alone = holder?.machine === machine.id && holder.state === "attached" && !rival;
    return alone ? undefined : stale(`${disk.id} is no longer simply attached to ${machine.id}.`);
  };
  const write: Write = (deadline) => disks.detach({ disk, machine, force }, deadline);
  if (traits.detach !== "unaddressed") return guard(step, write);
  return withNoneInDoubt(machine, traits, deps, () => guard(step, write, isStillHeld));
}

/** A machine can be the subject under two names, and each incident knows only of its own calls. */
async function withNoneInDoubt(
  { id }: Ref,
  { inDoubtMs }: Traits,
  { store: { detaches }, clock }: ApplyDeps,
  send: () => Promise<Outcome>,
): Promise<Outcome> {
  const last = await detaches.get(id);
  const latestMs = clock.now() + LONGEST_CALL_MS + inDoubtMs;
  const isFree = !last || clock.now() >= last.value;
  // A damaged row lies further ahead than any call can, and counts from now.
  const version = (isFree || last.value > latestMs) && (await detaches.put(id, latestMs, last?.version ?? null));
  if (!version || !isFree) return retry(`An earlier detach from ${id} may still land.`);
  const outcome = await send().catch(asRetry);
  const ended =
    outcome.result === "unknown" ? detaches.put(id, clock.now() + inDoubtMs, version) : detaches.delete(id, version);
  // A row that stays as it is only makes the next call wait.
  await ended.catch(() => {});
  return outcome;
}

export async function powerOff(
  step: ProposalOf<"powerOff">,
  machine: Ref,
  deps: ApplyDeps,
  guard: Guard,
): Promise<Outcome> {
  const { cluster, sources, snapshot } = deps;
  const refusal = await reserve(step, deps);
  if (refusal) return refusal;

  const isStillSilent: Check = async () => {
    const [lease, node, machines] = await Promise.all([
      cluster.get("lease", snapshot.nodeName ?? ""),
      cluster.get("node", snapshot.nodeName ?? ""),
      readMachines(sources, [machine], "proof"),
    ]);
    const now = machines.get(machine.id);
    const isReadyAgain = node?.ready && !snapshot.node?.ready;
    if (lease?.stamp !== snapshot.lease?.stamp || isReadyAgain) return stale("Its kubelet has just reported.");
    if (node?.unschedulable && !snapshot.node?.unschedulable) return stale("It has just been cordoned.");
    if (remediatorOf(node) && !remediatorOf(snapshot.node)) return stale("Another remediator has just taken it on.");
    if (!now || now.power === "unknown") return retry(`The machine could not be read again. ${now?.detail ?? ""}`);
    const same =
      now.power === snapshot.machines[0]?.power && now.uuid === snapshot.machines[0].uuid && now.boot === step.boot;
    return same ? unlessRecent(deps) : stale(`${now.id} is now ${now.detail}.`);
  };
  const { power } = sourceFor(deps, machine);
  return guard(step, (deadline) => power.powerOff(machine, { force: step.force }, deadline), isStillSilent);
}

async function reserve(
  step: ProposalOf<"powerOff">,
  { store, snapshot, policy, clock }: ApplyDeps,
): Promise<Outcome | undefined> {
  const wanted = reservationOf(snapshot, clock.now());
  let refusal: Outcome | undefined;
  await store.fences.update(ONLY, (fences = []) => {
    const limit = rivalOf(fences, wanted) ?? (step.ordered ? undefined : limitOf(fences, wanted, policy));
    refusal = limit && stale(limit.reason);
    return limit || isReserved(fences, wanted) ? undefined : [...stillCount(fences, wanted.atMs), wanted];
  });
  return refusal;
}
