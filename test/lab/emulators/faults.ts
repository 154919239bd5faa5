export type Call = {
  /** "DetachVolume" on EC2; a route such as "POST /volumes/{id}/actions/detach" on Hetzner. */
  action: string;
  params: Record<string, string>;
  atMs: number;
  /** Missing until a reply is sent, which may be never. */
  status?: number;
  errorCode?: string;
  fault?: Fault["kind"];
};

/** Picks calls by the action's exact name, by a pattern for it, or by any test. */
export type Match = string | RegExp | ((call: Call) => boolean);

export type Fault =
  /** Served late. It takes effect even if the caller has given up by then. */
  | { kind: "delay"; delayMs: number }
  | { kind: "throttle" }
  /** Takes effect, but the connection closes halfway through the reply. */
  | { kind: "truncate" }
  /**
   * No reply, a reset connection, the vendor's own 5xx, or a proxy's page (502 unless `status` says otherwise).
   * The call has no effect unless `landsAfterMs` is given; 0 means at once.
   */
  | { kind: "hang" | "drop" | "error" | "html"; status?: number; landsAfterMs?: number };

export type Injection = Fault & {
  /** Every call, if left out. */
  action?: Match;
  /** Once by default, or without end when there is a `probability`. */
  times?: number;
  probability?: number;
  seed?: number;
};

/** For `times`. */
export const ALWAYS = Number.POSITIVE_INFINITY;

type Hook = (call: Call) => unknown;

export function matches(match: Match | undefined, call: Call): boolean {
  if (typeof match === "function") return match(call);
  return match instanceof RegExp ? match.test(call.action) : match === undefined || match === call.action;
}

/** Numbers in [0, 1) from a linear congruential generator: the same seed gives the same faults. */
function seeded(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b1);
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

export function createFaults() {
  const injections = new Set<{ injection: Injection; left: number; random(): number }>();
  const hooks = new Set<{ match: Match; hook: Hook; left: number }>();

  return {
    /** Returns a function that ends the fault. Where several match a call, the earliest wins. */
    inject(injection: Injection): () => void {
      const left = injection.times ?? (injection.probability === undefined ? 1 : ALWAYS);
      const entry = { injection, left, random: seeded(injection.seed ?? injections.size + 1) };
      injections.add(entry);
      return () => injections.delete(entry);
    },
    /** Runs and awaits `hook` once, just before the nth matching call from now is served. */
    before(match: Match, hook: Hook, nth = 1): void {
      hooks.add({ match, hook, left: nth });
    },
    async runHooks(call: Call): Promise<void> {
      const due = [...hooks].filter((entry) => matches(entry.match, call) && --entry.left === 0);
      for (const entry of due) hooks.delete(entry);
      for (const { hook } of due) await hook(call);
    },
    draw(call: Call): Fault | undefined {
      for (const entry of injections) {
        const { action, probability = 1 } = entry.injection;
        if (entry.left <= 0 || !matches(action, call) || entry.random() >= probability) continue;
        entry.left -= 1;
        return entry.injection;
      }
      return undefined;
    },
  };
}
