import { LOGIN } from "../lab/emulators/devices.ts";
import { startBmc } from "../lab/emulators/redfish.ts";
import { eventually, type Lab } from "../lab/lab.ts";
import type { Scenario } from "../lab/scenario.ts";
import { against, type Figure, inLab, median, repeat, time, timeFloor, warmServer } from "./measure.ts";
import { spread } from "./release.ts";

const METAL = { cloud: "metal", driver: "rook-ceph.rbd.csi.ceph.com" };
const POLL_MS = 15_000;
const [BMCS, ANSWER_MS] = [1000, 2000];

/** The scenario's servers, and so many more that are no node's. */
async function rackOf({ world }: Lab, s: Scenario, strangers = 0, delayMs = 0) {
  const machines = [
    ...s.nodes.map(({ machine }) => machine),
    ...Array.from({ length: strangers }, () => world.addMachine({ provider: "metal" })),
  ];
  const bmcs = await Promise.all(machines.map((machine) => startBmc(world, machine)));
  if (delayMs) for (const bmc of bmcs) bmc.inject({ kind: "delay", delayMs, times: Number.POSITIVE_INFINITY });
  const config = { clusters: [{ name: "rack", redfish: { endpoints: bmcs.map(({ url }) => url), ...LOGIN } }] };
  return { bmcs, config };
}

/** From a late Lease to the volume attached elsewhere, while sweeps follow one another without pause. */
async function amidSweeps(lab: Lab, strangers: number) {
  const s = await lab.scenario(METAL);
  const { bmcs, config } = await rackOf(lab, s, strangers, ANSWER_MS);
  const server = await warmServer(s, { ...config, policy: { sweepEvery: "5s" } });
  const sweep = async () => (await server.get("/v1/status")).clusters[0].sweep;
  const first = await sweep();
  const next = await eventually(async () => (await sweep()).atMs > first.atMs && sweep(), 120_000);
  s.node.powerOff();
  const { spec } = await lab.admin.get("Lease", `kube-node-lease/${s.node.name}`);
  await s.app.attachedTo(s.spare, 300_000);
  const proofMs = Date.now() - Date.parse(spec.renewTime) - POLL_MS;
  await s.close();
  await Promise.all(bmcs.map(({ close }) => close()));
  return { firstMs: first.tookMs, nextMs: next.tookMs, proofMs };
}

export const benchMetal = (): Promise<Figure[]> =>
  inLab(async (lab) => {
    const floorMs = median(await repeat(3, async () => timeFloor(await lab.scenario(METAL))));
    const racks: Awaited<ReturnType<typeof rackOf>>[] = [];
    async function prepare(s: Scenario): Promise<unknown> {
      racks.push(await rackOf(lab, s));
      return warmServer(s, racks.at(-1)?.config);
    }
    const polled = await spread(lab, METAL, prepare, ({ node }) => node.powerOff());
    const [few, many] = await Promise.all([amidSweeps(lab, 0), amidSweeps(lab, BMCS - 2)]);
    await Promise.all(racks.flatMap(({ bmcs }) => bmcs.map(({ close }) => close())));
    return [
      {
        work: "Power-off behind a BMC to volume attached, by polling",
        measured: `${time(median(polled))}, at worst ${time(Math.max(...polled))}`,
        baseline: `scripted floor: ${time(floorMs)}; one poll: ${time(POLL_MS)}`,
        target: "≤ 1.5× the floor, plus one poll",
        met: Math.max(...polled) <= 1.5 * floorMs + POLL_MS,
      },
      {
        work: "A sweep of 1,000 BMCs that each take 2 s to answer",
        measured: `${time(many.nextMs)}; the first, ${time(many.firstMs)}`,
        target: "< 60 s",
        met: many.firstMs < 60_000,
      },
      against(
        "A late Lease to volume attached, amid those sweeps",
        many.proofMs,
        "with two such BMCs",
        few.proofMs,
        1.2,
      ),
    ];
  });
