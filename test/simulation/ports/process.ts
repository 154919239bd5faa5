// One unmoor process: the real responder, on ports that can fail and in a life that can end between any two calls.

import { type Local, runLocally } from "../../../src/controller/local.ts";
import type { Ports } from "../../../src/controller/ports.ts";
import { Problem } from "../../../src/model/errors.ts";
import type { Listener } from "../../../src/model/incident.ts";
import type { Mode, Policy } from "../../../src/model/policy.ts";
import type { LogFields, Rows } from "../../../src/model/runtime.ts";
import type { Project } from "../model/host.ts";
import type { Model } from "../model/model.ts";
import type { Random } from "../random.ts";
import { type Account, sourcePort } from "./cloud.ts";
import { clusterPort } from "./cluster.ts";
import { createLife, type Life } from "./life.ts";
import { rackPort } from "./rack.ts";
import { createWire, type Link, never, type Wire, type Witness } from "./wire.ts";

export type Links = Readonly<{ api: Link; cloud: Account; store: Link }>;

export type Deployment = Readonly<{
  model: Model;
  random: Random;
  links: Links;
  witness: Witness;
  rows: Rows;
  /** Those that it has a source for. */
  projects: readonly Project[];
  cluster: string;
  mode: Mode;
  policy: Policy;
  listener: Listener;
  wrap?: (ports: Omit<Ports, "scheduler">) => Omit<Ports, "scheduler">;
  /** It has no watch and no sweep, as on the command line. */
  isCommand?: boolean;
  /** As on Lambda and Workers, it has no timer of its own, so a lock is never renewed and lasts its whole minute. */
  isFunction?: boolean;
  publicUrl?: string;
  /** The responder has thrown something that it did not mean to. */
  onBug(text: string): void;
  onCrash(): void;
}>;

export type Process = Life & Local;

/** A failed write may have been stored all the same. */
function rowsPort({ model, links, rows }: Deployment, wire: Wire): Rows {
  const link = links.store;
  function call<T>(make: () => Promise<T>, isStep = false): Promise<T> {
    wire.life.beforeCall(isStep);
    if (!wire.life.alive) return never();
    const failed = wire.happens(link.throttled);
    const lost = wire.happens(link.lost);
    const delayMs = wire.happens(link.slow) ? wire.random.scale(500, 25_000) : link.latencyMs;
    if (!failed && !lost && delayMs === 0) return make();
    const answer = failed ? undefined : make();
    return new Promise((resolve, reject) => {
      const settle = (): void =>
        answer && !lost ? resolve(answer) : reject(new Problem("unavailable", "The store failed."));
      model.time.wake(delayMs + 1, () => wire.life.hear(settle));
    });
  }
  return {
    get: (table, key) => call(() => rows.get(table, key)),
    list: (table, range) => call(() => rows.list(table, range)),
    put: (table, key, value, expect) =>
      call(() => {
        wire.witness.stored?.(wire.life.name, table, key, value);
        return rows.put(table, key, value, expect);
      }, table.endsWith("/attempts")),
    delete: (table, key, expect) => call(() => rows.delete(table, key, expect)),
    reopen: () => rows.reopen?.(),
  };
}

export function startProcess(deployment: Deployment, name: string): Process {
  const { model, random, links, witness, mode, policy } = deployment;
  const life = createLife(model, name, deployment.onCrash);
  const say = (message: string, fields: LogFields = {}): void => {
    if (fields.state)
      model.note(name, `${fields.subject} is ${fields.verdict}, ${fields.state} [${fields.holds ?? ""}] ${message}`);
    else if (fields.result && fields.result !== "done")
      model.note(name, `${message}: ${fields.result}. ${fields.detail ?? ""}`);
  };
  const wire = createWire(model, random, life, witness);
  const ports = {
    name: deployment.cluster,
    mode,
    policy,
    cluster: clusterPort(model, wire, links.api),
    sources: [
      ...deployment.projects.map((project) => sourcePort(model, wire, links.cloud, project)),
      ...(model.hosts.some(({ bmc }) => bmc) ? [rackPort(model, wire, links.cloud)] : []),
    ],
    rows: rowsPort(deployment, wire),
    clock: life.clock,
    publicUrl: deployment.publicUrl,
    randomId: random.id,
    log: {
      info: say,
      warn: say,
      error: (message: string, fields?: LogFields) => deployment.onBug(`${message}: ${JSON.stringify(fields)}`),
    },
    listeners: [deployment.listener],
    timer: deployment.isFunction ? undefined : life.timer,
  };
  return Object.assign(
    life,
    runLocally([deployment.wrap?.(ports) ?? ports], { timers: !deployment.isCommand, timer: life.timer }),
  );
}
