// One cluster, measured at five nodes, then at 500, then at 5,000.
import { type Lab, sleep } from "../lab/lab.ts";
import { addBallast, NO_EVICTIONS } from "./ballast.ts";
import { middle, type Profile, profiled } from "./cpu.ts";
import {
  against,
  behind,
  type Figure,
  inLab,
  median,
  repeat,
  residentMb,
  time,
  timeDeath,
  timed,
  timeFloor,
  warmServer,
} from "./measure.ts";

/** Of the Lease, the Node, the pod, its claim and its namespace. */
const RECHECK_CALLS = 5;
const RUNS = 3;
const SWEEPS = 5;
const LISTS = [
  "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases",
  "/apis/storage.k8s.io/v1/csinodes",
  "/apis/storage.k8s.io/v1/volumeattachments",
  ...["nodes", "persistentvolumes", "persistentvolumeclaims", "namespaces", "pods"].map(
    (plural) => `/api/v1/${plural}`,
  ),
];

/** The same lists as a sweep reads, side by side, parsed and thrown away. */
const plainRead = ({ admin }: Lab): Promise<unknown> =>
  Promise.all(
    LISTS.map(async (path) => {
      let token = "";
      do token = (await admin.request("GET", `${path}?limit=500&continue=${token}`)).metadata.continue;
      while (token);
    }),
  );

async function sweeps(lab: Lab): Promise<Profile & { readMs: number; peakMb: number }> {
  const server = await warmServer(lab, { policy: { sweepEvery: "1h" } });
  let peakMb = 0;
  const sampler = setInterval(() => {
    peakMb = Math.max(peakMb, residentMb(server));
  }, 500);
  async function sweep(): Promise<void> {
    const [{ error, holds }] = (await (await server.fetch("/v1/sweep", { json: {} })).json()).reports;
    if (error || holds.length > 0) throw new Error(`The sweep was incomplete: ${error ?? holds[0].reason}`);
  }
  const rounds = await repeat(SWEEPS, async () => ({
    readMs: await timed(() => plainRead(lab)),
    ...(await profiled(sweep)),
  })).finally(() => clearInterval(sampler));
  await server.stop();
  return { ...middle(rounds), readMs: median(rounds.map(({ readMs }) => readMs)), peakMb };
}

/** Calls are counted until the pod is marked as failed, but for those that go beside the release: Events and the timer's lists. */
async function death(lab: Lab): Promise<{ ms: number; calls: number }> {
  const s = await lab.scenario();
  const proxy = await lab.proxy();
  const server = await warmServer(behind(lab, proxy), { policy: { sweepEvery: "1h" } });
  await sleep(2000);
  const [fromMs, ms] = [Date.now(), await timeDeath(s, server)];
  const own = proxy.requests.filter(({ atMs }) => atMs >= fromMs);
  const calls = own
    .slice(0, own.findIndex(({ method, path }) => method === "PATCH" && path.includes("/pods/")) + 1)
    .filter(({ path }) => !/\/(leases|events)\?|watch=true/.test(path));
  // Its incident would go on looking, and be counted with the next.
  await server.fetch("/v1/cleanup", { json: { target: `node/${s.node.name}` } });
  await s.node.deleteNode();
  await server.stop();
  return { ms, calls: calls.length };
}

/** With an etcd before 3.5.13, the API server cannot use its index for this, and reads every pod. */
async function podsOfOneNode({ admin, controlPlane }: Lab): Promise<Figure> {
  const { etcdserver } = await (await fetch(`${controlPlane.etcdUrl}/version`)).json();
  const list = (): Promise<unknown> =>
    admin.request("GET", "/api/v1/pods?limit=500&fieldSelector=spec.nodeName=ballast-0");
  const ms = median(await repeat(RUNS, () => timed(list)));
  return { work: `Of that, the API server's list of one node's pods, on etcd ${etcdserver}`, measured: time(ms) };
}

async function deaths(run: () => ReturnType<typeof death>): ReturnType<typeof death> {
  const runs = await repeat(RUNS, run);
  return { ms: median(runs.map(({ ms }) => ms)), calls: median(runs.map(({ calls }) => calls)) };
}

export async function benchLarge(): Promise<Figure[]> {
  const small = await deaths(() => inLab((lab) => addBallast(lab, 0, 3).then(() => death(lab)), NO_EVICTIONS));
  return inLab(async (lab) => {
    await addBallast(lab, 0, 500);
    const medium = await sweeps(lab);
    await addBallast(lab, 500, 5000);
    const large = await sweeps(lab);
    const big = await deaths(() => death(lab));
    const floorMs = median(await repeat(RUNS, async () => timeFloor(await lab.scenario())));
    const among = against("A death among 5,000 nodes", big.ms, "among 5", small.ms, 1.5);
    return [
      against("A sweep of 500 nodes", medium.ms, "a plain paged read", medium.readMs, 2),
      against(
        "A sweep of 5,000 nodes, 20,000 volumes and 50,000 pods",
        large.ms,
        "a plain paged read",
        large.readMs,
        2,
      ),
      against("Its growth", large.ms, "500 nodes", medium.ms, 12),
      { work: "Its CPU time", measured: large.cpu, baseline: `500 nodes: ${medium.cpu}` },
      {
        work: "Its peak memory",
        measured: `${Math.round(large.peakMb)} MB`,
        baseline: `500 nodes: ${Math.round(medium.peakMb)} MB`,
        target: "≤ 256 MB",
        met: large.peakMb <= 256,
      },
      { ...among, baseline: `${among.baseline}; scripted floor among 5,000: ${time(floorMs)}` },
      await podsOfOneNode(lab),
      {
        work: "Its calls to Kubernetes",
        measured: `${big.calls}`,
        baseline: `among 5: ${small.calls}`,
        target: "no more, but for one recheck if the proof has aged",
        met: big.calls <= small.calls + RECHECK_CALLS,
      },
    ];
  }, NO_EVICTIONS);
}
