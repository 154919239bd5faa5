// Rule 1 cannot wait for a lock that a crash has left: a machine that is started mounts its volumes long before.
import { apply } from "../apply/apply.ts";
import { messageOf, Problem } from "../model/errors.ts";
import { TAINT_MARK } from "../model/marks.ts";
import { nodeNameOf } from "../observe/senses.ts";
import { urgentOf } from "../plan/undo.ts";
import { lockAgeMs } from "../store/locks.ts";
import { assess } from "./assess.ts";
import { openCasefile } from "./casefile.ts";
import type { Context } from "./context.ts";
import { STAND_IN_MS } from "./pace.ts";

/** For a subject that is locked. It may lift our taint and add that step to the incident, and writes nothing else. */
export async function standIn(context: Context, subject: string): Promise<void> {
  const { store, clock, cluster } = context;
  const name = nodeNameOf(subject);
  if (!name || !context.mayStandIn(subject)) return;
  try {
    if ((await lockAgeMs(store, subject, clock)) < STAND_IN_MS) return;
    const node = await cluster.get("node", name);
    if (!node || !(TAINT_MARK in node.annotations)) return;
    const file = await openCasefile(context, subject);
    if (!file.current().incident) return;
    const { snapshot, decision } = await assess(context, subject, {}, file);
    // It has no lock to outlive: the Node's resourceVersion is its only guard, and the only one that it needs.
    const hands = { ...context, snapshot, deadlineAtMs: Number.POSITIVE_INFINITY };
    await apply(urgentOf(decision.plan, snapshot), hands, file.journal);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    context.log.warn("a locked node could not be checked", { cluster: context.name, subject, error: messageOf(error) });
  }
}
