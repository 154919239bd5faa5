// The data is the referee: each acknowledged write must be there afterwards, once and in order.
import { spawnSync } from "node:child_process";

export type Audit = { acknowledged: number; lost: string[]; repeated: string[]; misplaced: string[] };

/** Each write has a token of its own. One that is stored but was never acknowledged does no harm. */
export function audit(acknowledged: readonly string[], stored: readonly string[]): Audit {
  const [expected, present] = [new Set(acknowledged), new Set(stored)];
  const surviving = acknowledged.filter((token) => present.has(token));
  const found = [...present].filter((token) => expected.has(token));
  return {
    acknowledged: acknowledged.length,
    lost: acknowledged.filter((token) => !present.has(token)),
    repeated: stored.filter((token, index) => stored.indexOf(token) < index),
    misplaced: surviving.filter((token, index) => found[index] !== token),
  };
}

/** What e2fsck has against the unmounted filesystem in this file, if anything. */
export function damageIn(file: string): string | undefined {
  const { status, stdout, stderr, error } = spawnSync("e2fsck", ["-f", "-n", file], { encoding: "utf8" });
  if (error) throw error;
  // With -n it exits 0 although it has had to pass over the journal, or to leave a wrong count as it is.
  return status === 0 && !/skipping journal|\? no/.test(stdout) ? undefined : stdout + stderr;
}
