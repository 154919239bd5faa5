import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { Agent, request } from "node:http";
import type { Json } from "../lab/client.ts";
import { stateChange } from "../lab/events.ts";
import { eventually, type Lab, type LabOptions, startLab } from "../lab/lab.ts";
import type { ApiProxy } from "../lab/proxy.ts";
import type { Scenario } from "../lab/scenario.ts";
import { type Runner, type Server, TOKENS } from "../lab/unmoor.ts";

export type Figure = { work: string; measured: string; baseline?: string; target?: string; met?: boolean };

export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];
export const time = (ms: number): string =>
  ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;

/** A time beside its baseline, which it may exceed `most` times. */
export function against(work: string, ms: number, name: string, baselineMs: number, most?: number): Figure {
  const ratio = ms / baselineMs;
  const goal = most === undefined ? {} : { target: `≤ ${most}×`, met: ratio <= most };
  return { work, measured: `${time(ms)} (${ratio.toFixed(2)}×)`, baseline: `${name}: ${time(baselineMs)}`, ...goal };
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAtMs = performance.now();
  await work();
  return performance.now() - startedAtMs;
}

/** One after another. */
export async function repeat<T>(count: number, work: (index: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let index = 0; index < count; index++) results.push(await work(index));
  return results;
}

/** A figure from a run that the referee objects to is no figure. */
export async function inLab<T>(work: (lab: Lab) => Promise<T>, options?: LabOptions): Promise<T> {
  const lab = await startLab(options);
  try {
    const result = await work(lab);
    lab.assertSafe();
    return result;
  } finally {
    await lab.stop();
  }
}

/** An enforcing server that has swept each of its clusters, or as many as `clusters` says. */
export async function warmServer(runner: Pick<Runner, "serve">, config: Json = {}, clusters?: number): Promise<Server> {
  const startedAtMs = Date.now();
  const server = await runner.serve({ config: { mode: "enforce", ...config } });
  await eventually(async () => {
    const all = (await server.get("/v1/status")).clusters;
    return all.filter(({ sweep }: Json) => sweep?.atMs >= startedAtMs).length >= (clusters ?? all.length);
  }, 600_000);
  return server;
}

/** For `warmServer`: its server reaches the API server through the proxy. */
export const behind = (lab: Lab, { env }: ApiProxy): Pick<Runner, "serve"> => ({
  serve: (options) => lab.serve({ ...options, env }),
});

const agent = new Agent({ keepAlive: true, maxSockets: 32 });

/** Gives the status, if there was a reply. `fetch` would take more time from the lab than the event takes from unmoor. */
export const post = (server: Server, event: Json): Promise<number | undefined> =>
  new Promise((resolve) => {
    const headers = { authorization: `Bearer ${TOKENS.events}`, "content-type": "application/json" };
    request(`${server.url}/v1/events`, { method: "POST", headers, agent }, (reply) =>
      resolve(reply.resume().statusCode),
    )
      .on("error", () => resolve(undefined))
      .end(JSON.stringify(event));
  });

/** From the death, and its event, to the volume attached elsewhere. The kubelet's wait for its next status is left out. */
export const timeDeath = (s: Scenario, server: Server): Promise<number> =>
  timed(async () => {
    s.node.terminate();
    await server.post(stateChange(s.node));
    await s.app.attachedTo(s.spare, 300_000);
  });

/** The fastest that a script which needs no proof can be. */
export const timeFloor = (s: Scenario): Promise<number> =>
  timed(async () => {
    s.node.terminate();
    await s.node.taint();
    await s.app.forceDeletePodsOn(s.node);
    await s.app.attachedTo(s.spare, 300_000);
  });

export const residentMb = (server: Server): number =>
  Number(execFileSync("ps", ["-o", "rss=", "-p", String(server.pid())], { encoding: "utf8" })) / 1024;

/** The most that has ever been resident. */
export const peakMbOf = (pid: number | undefined): number =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
