// The steady clock: monotonic time plus an offset, which only the API server's Date header can change.
import type { Clock } from "../model/time.ts";

export type HostTime = Readonly<{
  wall(): number;
  /** Absent on Workers, where `performance.now()` is only the wall clock again. */
  monotonic?(): number;
  sleep(ms: number): Promise<void>;
}>;

export type SteadyClock = Clock &
  Readonly<{
    /** How far its one setting has moved it. `now()` less this runs straight on through that setting. */
    setByMs(): number;
    /** Call it as a request leaves, and its result with the Date header of the API server's reply. */
    compare(): (dateMs: number) => void;
  }>;

/** The Date header is cut down to whole seconds. */
const ROUNDING_MS = 1_000;
/** The clock is left alone while it is this close. */
const TOLERANCE_MS = 1_000;
const LEAST_JUMP_MS = 2_000;
/** How much faster or slower it may run to follow the server, as NTP's own limit. Processes would else drift apart. */
const SLEW = 0.0005;

/** How far another clock is ahead of ours. The server wrote its time at some point of the call, hence a range. */
type Leads = Readonly<{ wallMs: number; serverLeastMs: number; serverMostMs: number }>;

const errorOf = ({ serverLeastMs, serverMostMs }: Leads): number =>
  serverLeastMs > TOLERANCE_MS || serverMostMs < -TOLERANCE_MS ? serverLeastMs + ROUNDING_MS / 2 : 0;

export function createClock({ wall, monotonic, sleep }: HostTime): SteadyClock {
  const source = monotonic ?? wall;
  let lastMs = source();
  let elapsedMs = 0;
  let offsetMs = wall();
  let setByMs = 0;
  let driftMs = 0;
  let steadySinceMs = 0;
  let last: Leads | undefined;
  /** The wall clock's lead as the last call left that showed us not to be behind. Older moves explain nothing. */
  let levelWallMs = 0;

  function elapsed(): number {
    const ms = source();
    const passedMs = Math.max(0, ms - lastMs);
    const slewedMs = Math.sign(driftMs) * Math.min(Math.abs(driftMs), passedMs * SLEW);
    driftMs -= slewedMs;
    levelWallMs -= slewedMs;
    elapsedMs += passedMs + slewedMs;
    lastMs = ms;
    return elapsedMs;
  }
  const now = (): number => Math.floor(elapsed() + offsetMs);

  function set(leads: Leads): void {
    setByMs = errorOf(leads);
    offsetMs += setByMs;
  }

  /** The wall clock says whether the host was upset, and the server by how much: a step back can hide part of a suspend. */
  function catchUp(leads: Leads, last: Leads): void {
    const hasWallMoved = [levelWallMs, last.wallMs].some((wallMs) => Math.abs(leads.wallMs - wallMs) > LEAST_JUMP_MS);
    const behindMs = hasWallMoved ? leads.serverLeastMs - Math.min(0, last.serverMostMs) : 0;
    if (behindMs > LEAST_JUMP_MS) offsetMs += behindMs;
    // With no monotonic time a step forward cannot be kept out, but the server shows that there was one.
    const hasStepped = !monotonic && last.serverLeastMs - leads.serverMostMs > LEAST_JUMP_MS;
    if (behindMs > LEAST_JUMP_MS || hasStepped) steadySinceMs = now();
  }

  return {
    now,
    wall,
    sleep,
    steadySinceMs: () => steadySinceMs,
    setByMs: () => setByMs,
    compare() {
      // A jump that comes while the request is out says nothing of when it left.
      const sentMs = elapsed() + offsetMs - setByMs;
      const sentWallMs = wall() - elapsedMs;
      return (dateMs) => {
        const leads = (): Leads => ({
          wallMs: wall() - now(),
          serverLeastMs: dateMs - now(),
          serverMostMs: dateMs + ROUNDING_MS - (sentMs + setByMs),
        });
        if (last) catchUp(leads(), last);
        else set(leads());
        last = leads();
        driftMs = errorOf(last);
        if (last.serverMostMs <= LEAST_JUMP_MS) levelWallMs = sentWallMs - offsetMs;
      };
    },
  };
}
