// Holds the Lease that lets this store act on its nodes.
import { Forbidden, messageOf, Problem } from "../model/errors.ts";
import {
  DEPLOYMENT,
  LEADER_LEASE_MS,
  type LeaderLease,
  type Standing,
  type Taken,
  type Tenure,
  type Vigil,
} from "../model/leader.ts";
import { hasPassed, type Instant, nowOn, plus } from "../model/time.ts";
import { ONLY, type Store } from "../store/store.ts";
import type { Ports } from "./ports.ts";
import { takenBy, vigilOver } from "./takeover.ts";

export type Leader = Readonly<{
  /** For a step that is about to be taken. It takes the Lease if need be, and makes no call while that is in hand. */
  claim(isApiDown: boolean): Promise<Standing>;
  /** Takes or renews the Lease, if that is due. */
  keep(): Promise<Standing>;
  /** As `keep`, but only for a Lease that has been claimed. */
  keepClaimed(): Promise<void>;
  /** Whether another store holds it, or that this cannot be told. It only reads. */
  peek(): Promise<Standing | undefined>;
  /** As `peek`, where a Lease that cannot be read may pass for nobody's, since `claim` decides. */
  rival(): Promise<Taken | undefined>;
  /** As `rival`, for a person who is waiting. An expired Lease is watched until it is renewed, or can be taken. */
  outwait(): Promise<Taken | undefined>;
  /** The Lease itself stays while this store has another user. `isNeeded` is asked last, and can call it off. */
  giveBack(isNeeded?: () => Promise<boolean>): Promise<void>;
}>;

const RENEW_EVERY_MS = 30_000;
/** A reconcile that starts on a renewal this old has made its last write, and seen it land, before the Lease expires. */
const USABLE_MS = 100_000;
/** A Lease that keeps failing for this long, on an API server that otherwise works, counts as refused. */
const PATIENCE_MS = 15_000;
/** How often a command tries to renew, and how often an expired Lease is read. */
export const RETRY_MS = 5_000;
const MOST_RACES = 3;
/** The row in which commands leave word for `status`. */
const COMMAND = "command";

type Found = Readonly<{ lease?: LeaderLease; vigil?: Vigil; taken?: Taken }>;

export function createLeader(deps: Ports & Readonly<{ store: Store }>): Leader {
  const { store, clock, log, policy, mode, isCommand, name: cluster } = deps;
  const leases = deps.cluster.leaderLeases;
  const user = isCommand ? `${COMMAND}-${deps.randomId().slice(0, 8)}` : DEPLOYMENT;
  const row = isCommand ? COMMAND : DEPLOYMENT;
  /** An observing deployment gives the Lease back, and may do so in another process. */
  const mayTrustMemory = isCommand || mode === "enforce";
  let tenure: Tenure | undefined;
  let storeId: string | undefined;
  let trying: Promise<Standing> | undefined;

  const isWithin = (ms: number, { at }: Tenure): boolean =>
    at.ms <= clock.now() && !hasPassed(plus(at, ms), nowOn(clock));
  const mayAct = ({ standing: { state } }: Tenure): boolean => state === "held" || state === "refused";
  const isInHand = (ms: number): boolean => tenure !== undefined && mayAct(tenure) && isWithin(ms, tenure);

  /** A deployment can be many short-lived processes, so what one has found out is kept in the store. */
  async function recall(ms: number): Promise<void> {
    if (isCommand || (mayTrustMemory && isInHand(ms))) return;
    const stored = await store.tenures.read(row).catch(() => (mayTrustMemory ? tenure : undefined));
    const isNewer = tenure && (!stored || tenure.at.ms >= stored.at.ms || stored.at.ms > clock.now());
    if (!isNewer || (!mayTrustMemory && tenure && mayAct(tenure))) tenure = stored;
  }

  /** It is read each time, since the store's file may have been replaced, or the row set aside. */
  async function ownId(): Promise<string> {
    const stored = await store.id.read(ONLY).catch((error: unknown) => storeId ?? Promise.reject(error));
    storeId = stored ?? storeId;
    if (stored) return stored;
    await store.id.put(ONLY, storeId ?? deps.randomId(), null);
    return ownId();
  }

  async function find(last: Tenure | undefined): Promise<Found> {
    const lease = await leases.get(policy.nodeSelector);
    storeId ??= await store.id.read(ONLY);
    if (!lease?.store || lease.store === storeId) return { lease };
    const vigil = vigilOver(lease, last, nowOn(clock));
    return { lease, vigil, taken: takenBy(lease, vigil) };
  }

  const otherUsers = ({ users }: LeaderLease): LeaderLease["users"] =>
    Object.fromEntries(
      Object.entries(users).filter(([name, atMs]) => name !== user && clock.now() - atMs < LEADER_LEASE_MS),
    );

  function renewed(lease: LeaderLease | undefined, id: string, { ms }: Instant): LeaderLease {
    const others = lease?.store === id ? otherUsers(lease) : {};
    const own = isCommand ? { retryMs: RETRY_MS } : { url: deps.publicUrl, retryMs: policy.watchEveryMs };
    const { url, retryMs } = lease && DEPLOYMENT in others ? lease : { url: undefined, ...own };
    const { resourceVersion } = lease ?? {};
    const users = { ...others, [user]: ms };
    return { selector: policy.nodeSelector, resourceVersion, store: id, url, retryMs, renewedAtMs: ms, users };
  }

  function failure(detail: string, at: Instant, vigil: Vigil | undefined): Tenure {
    const sinceMs = tenure?.standing.state === "unknown" ? Math.min(tenure.standing.sinceMs, at.ms) : at.ms;
    return { at, standing: { state: "unknown", detail, sinceMs }, vigil };
  }

  async function attempt(id: string, race = 0): Promise<Tenure> {
    const at = nowOn(clock);
    try {
      const { lease, vigil, taken } = await find(tenure);
      if (taken) return { at, standing: taken, vigil };
      const { result, detail = "" } = await leases.put(renewed(lease, id, at));
      if (result === "done") return { at, standing: { state: "held" } };
      if (result === "refused") return { at, standing: { state: "refused", detail }, vigil };
      if (result === "stale" && race < MOST_RACES) return await attempt(id, race + 1);
      const failed = failure(detail, at, vigil);
      // No other store has it, and this one cannot get it: a webhook that was on the dead node, say.
      const isLasting = failed.standing.state === "unknown" && clock.now() - failed.standing.sinceMs >= PATIENCE_MS;
      const isRefusal = result !== "stale" && (isLasting || tenure?.standing.state === "refused");
      return isRefusal ? { at, standing: { state: "refused", detail }, vigil } : failed;
    } catch (error) {
      if (error instanceof Forbidden) return { at, standing: { state: "refused", detail: error.message } };
      if (error instanceof Problem) return failure(error.message, at, tenure?.vigil);
      throw error;
    }
  }

  function report(standing: Standing): void {
    if (standing.state === "held") log.info("this store holds the Lease", { cluster });
    if (standing.state === "taken")
      log.warn("another store holds the Lease, so this one only undoes its own marks", { cluster, url: standing.url });
    if (standing.state === "refused")
      log.warn("the Lease was refused, so nothing keeps a second store from acting", {
        cluster,
        error: standing.detail,
      });
  }

  async function tryNow(): Promise<Standing> {
    const next = await attempt(await ownId());
    // A renewal that fails takes nothing from the one before it.
    if (next.standing.state === "unknown" && tenure && isInHand(USABLE_MS)) return tenure.standing;
    if (next.standing.state !== tenure?.standing.state) report(next.standing);
    tenure = next;
    await store.tenures
      .put(row, next)
      .catch((error: unknown) => log.warn("the Lease's state was not stored", { cluster, error: messageOf(error) }));
    return next.standing;
  }

  function tryOnce(): Promise<Standing> {
    trying ??= tryNow().finally(() => {
      trying = undefined;
    });
    return trying;
  }

  async function keep(): Promise<Standing> {
    await recall(RENEW_EVERY_MS);
    return tenure && isInHand(RENEW_EVERY_MS) ? tenure.standing : tryOnce();
  }

  async function peek(): Promise<Standing | undefined> {
    await recall(USABLE_MS);
    try {
      return isInHand(USABLE_MS) ? undefined : (await find(tenure)).taken;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      return error instanceof Forbidden ? undefined : { state: "unknown", detail: error.message, sinceMs: clock.now() };
    }
  }

  async function rival(): Promise<Taken | undefined> {
    const standing = await peek();
    return standing?.state === "taken" ? standing : undefined;
  }

  return {
    keep,
    peek,
    rival,
    async claim(isApiDown) {
      await recall(USABLE_MS);
      if (tenure && isInHand(USABLE_MS)) return tenure.standing;
      // To ask a server that is down would only make the proof grow old.
      if (isApiDown && tenure?.standing.state === "unknown" && isWithin(RENEW_EVERY_MS, tenure)) return tenure.standing;
      await tryOnce();
      // This process may have been stalled while it tried.
      if (tenure && (!mayAct(tenure) || isInHand(USABLE_MS))) return tenure.standing;
      return { state: "unknown", detail: "Its renewal took too long.", sinceMs: clock.now() };
    },
    async keepClaimed() {
      await recall(RENEW_EVERY_MS);
      if (tenure && tenure.standing.state !== "taken") await keep();
    },
    async outwait() {
      let taken = await rival();
      while (taken?.freeAtMs !== undefined && !deps.signal?.aborted) {
        const standing = await tryOnce();
        taken = standing.state === "taken" ? standing : undefined;
        if (taken?.freeAtMs !== undefined) await clock.sleep(Math.min(RETRY_MS, taken.freeAtMs - clock.now()));
      }
      return taken;
    },
    async giveBack(isNeeded) {
      await trying?.catch(() => {});
      await recall(0);
      const last = tenure?.standing.state;
      if (last === undefined) return;
      tenure = undefined;
      // A command's word of a refusal stays, for `status` to show.
      if (!isCommand || last !== "refused") await store.tenures.delete(row);
      for (let race = 0; race <= MOST_RACES && (last === "held" || last === "unknown"); race++) {
        const { lease }: Found = await find(tenure).catch((error: unknown) =>
          error instanceof Problem ? {} : Promise.reject(error),
        );
        if (!lease || lease.store !== storeId || (await isNeeded?.())) return;
        const users = otherUsers(lease);
        const isLast = Object.keys(users).length === 0;
        const { result } = await (isLast ? leases.remove(lease) : leases.put({ ...lease, users }));
        if (result !== "stale") return;
      }
    },
  };
}

/** What came of the latest try, by any process of this store. */
export async function lastStanding(store: Store): Promise<Standing | undefined> {
  const [last] = (await store.tenures.list()).sort((a, b) => b.value.at.ms - a.value.at.ms);
  return last?.value.standing;
}
