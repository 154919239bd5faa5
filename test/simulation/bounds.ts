// What the simulated world never exceeds. Safety rests on these, so docs/maintainers/simulation.md lists them.
// None is imported from src: a change there must not move the world that it is judged in.

/** A write that gets no answer is given up after this long. */
export const CALL_TIMEOUT_MS = 10_000;
/** Such a write lands within this long of being given up, or never. */
export const LATE_WRITE_MS = 30_000;
/** A cloud read shows the truth of at most this long ago. */
export const STALE_READ_MS = 5_000;
/** A machine that is started needs at least this long before its kubelet can mount anything. */
export const SHORTEST_BOOT_MS = 15_000;
/** A CSI driver's call reaches the cloud within the attacher's timeout, or never. */
export const DRIVER_CALL_MS = 15_000;

// What unmoor promises.

/** The oldest evidence on which a write may be sent. */
export const PROOF_MS = 5_000;
/** No reconcile lasts longer, so nothing that unmoor acts on was read before this. */
export const RECONCILE_MS = 40_000;
/** A Lease that has stood still for this long is late. */
export const LATE_MS = 15_000;
/** A lock that is left behind has expired, and been noticed, after this long. */
export const LOCK_MS = 65_000;
/** A Lease that another store has left behind has expired, and been taken over, after this long. */
export const TAKEOVER_MS = 240_000;
/** Once the faults have ended, a dead machine is freed within this long: well short of Kubernetes' 6 minutes. */
export const FREED_WITHIN_MS = 240_000;
/** And everything else is put right within this long. */
export const SETTLED_WITHIN_MS = 1_800_000;
