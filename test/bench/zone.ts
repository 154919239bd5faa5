// Fifty machines with 150 volumes die together.
import pLimit from "p-limit";
import { stateChange } from "../lab/events.ts";
import { eventually, type Lab, sleep } from "../lab/lab.ts";
import type { Scenario } from "../lab/scenario.ts";
import type { Server } from "../lab/unmoor.ts";
import { middle, type Profile, profiled } from "./cpu.ts";
import { against, behind, type Figure, inLab, post, repeat, time, timeFloor, warmServer } from "./measure.ts";

const MACHINES = 50;
const REPEATS = 20;
const RUNS = 3;
/** EC2 allows a burst of 50 detaches, and then 5 a second. */
const DETACHES_MS = ((3 * MACHINES - 50) / 5) * 1000;

const zone = (lab: Lab): Promise<Scenario[]> =>
  pLimit(4).map(Array.from({ length: MACHINES }), () => lab.scenario({ volumes: 3 }));
const allAttached = (all: Scenario[]): Promise<unknown> =>
  Promise.all(all.map((s) => s.app.attachedTo(s.spare, 600_000)));

/** The time until every volume is attached elsewhere. A sender that finds the server down gives up, as most do. */
async function outage(all: Scenario[], server: Server, how: "terminate" | "powerOff"): Promise<Profile> {
  for (const { node } of all) node[how]();
  const events = Array.from({ length: REPEATS }, () => all.map(({ node }) => stateChange(node))).flat();
  const [result] = await Promise.all([
    profiled(() => allAttached(all)),
    pLimit(MACHINES).map(events, (event) => post(server, event)),
  ]);
  return result;
}

async function floor(lab: Lab): Promise<Profile> {
  const all = await zone(lab);
  return profiled(() => Promise.all(all.map(timeFloor)));
}

async function calm(lab: Lab, how: "terminate" | "powerOff"): Promise<Profile & { calls: Figure }> {
  const all = await zone(lab);
  const server = await warmServer(lab);
  const before = lab.ec2.count(/^Describe/);
  const result = await outage(all, server, how);
  const [reads, throttled] = [lab.ec2.count(/^Describe/) - before, lab.ec2.throttledCount()];
  const measured = `${reads} reads, ${lab.ec2.count("DetachVolume")} detaches, ${throttled} throttled`;
  return { ...result, calls: { work: "Its calls to EC2", measured, target: "none throttled", met: throttled === 0 } };
}

async function stormy(lab: Lab): Promise<Figure> {
  const all = await zone(lab);
  const proxy = await lab.proxy();
  const server = await warmServer(behind(lab, proxy));
  // Of every 20 calls to either API, three are slow and three fail, one of them after taking effect.
  lab.ec2.inject({ kind: "delay", delayMs: 2000, probability: 0.15, seed: 1 });
  lab.ec2.inject({ kind: "error", probability: 0.12, seed: 2 });
  lab.ec2.inject({ kind: "drop", landsAfterMs: 500, probability: 0.065, seed: 3 });
  const nth =
    (...slots: number[]) =>
    () =>
      slots.includes((proxy.requests.length * 7) % 20);
  proxy.before(nth(0, 1, 2), () => sleep(1000), Number.POSITIVE_INFINITY);
  proxy.refuse(nth(3, 4), 503);
  proxy.cutOff(nth(5), "loseReply");

  async function killTwice(): Promise<void> {
    for (const afterMs of [5000, 70_000]) {
      await sleep(afterMs);
      await server.kill();
      await server.restart();
    }
  }
  const [{ ms }] = await Promise.all([outage(all, server, "powerOff"), killTwice()]);
  await Promise.all(all.map((s) => s.app.runningOn(s.spare)));
  const marks = async (): Promise<number> => (await Promise.all(all.map(({ node }) => lab.marks(node)))).flat().length;
  await eventually(async () => (await sleep(2000).then(marks)) === 0, 300_000).catch(String);
  const left = await marks();
  return {
    work: "The same, stopped, with 30% of calls failing or slow and the server killed twice",
    measured: `all attached in ${time(ms)}; ${lab.violations().length} violations; ${left} marks left`,
    target: "all recover, safely",
    met: left === 0,
  };
}

export async function benchZone(): Promise<Figure[]> {
  const pairs = await repeat(RUNS, async () => ({
    scripted: await inLab(floor),
    terminated: await inLab((lab) => calm(lab, "terminate")),
  }));
  const scripted = middle(pairs.map((pair) => pair.scripted));
  const terminated = middle(pairs.map((pair) => pair.terminated));
  const stopped = await inLab((lab) => calm(lab, "powerOff"));
  return [
    against(
      "50 instances with 150 volumes terminated, each event sent 20 times",
      terminated.ms,
      "scripted floor",
      scripted.ms,
      1.5,
    ),
    { work: "Its CPU time", measured: terminated.cpu, baseline: `scripted floor: ${scripted.cpu}` },
    terminated.calls,
    against("The same, stopped, so that 150 disks must be detached", stopped.ms, "EC2's limits", DETACHES_MS, 1.5),
    stopped.calls,
  ];
}

export const benchStorm = async (): Promise<Figure[]> => [await inLab(stormy)];
