import type { Pause } from "../model/operator.ts";
import { createMonitor, type Monitor } from "../observe/pulse.ts";
import { ONLY, openStore, type Store } from "../store/store.ts";
import { type Crowd, createCrowd, createThrottle, STAND_IN_MS, type Throttle } from "./pace.ts";
import type { Ports } from "./ports.ts";

/** The ports, and what is built on them once. */
export type Context = Ports & Readonly<{ store: Store; monitor: Monitor; crowd: Crowd; mayStandIn: Throttle }>;

export function contextOf(ports: Ports): Context {
  const senses = { ...ports, store: openStore(ports.rows, ports.name) };
  const mayStandIn = createThrottle(ports.clock, STAND_IN_MS);
  return { ...senses, monitor: createMonitor(senses), crowd: createCrowd(ports.clock), mayStandIn };
}

export async function pauseOf({ store, clock }: Context): Promise<Pause | undefined> {
  const pause = await store.pause.read(ONLY);
  return pause && clock.now() < (pause.untilMs ?? Number.POSITIVE_INFINITY) ? pause : undefined;
}
