// The largest cluster that a Worker is said to sweep, in a real API server.
import { expect, test } from "vitest";
import { addBallast, NO_EVICTIONS } from "../bench/ballast.ts";
import { inLab } from "../bench/measure.ts";
import { buildInto, startWorker, TOKEN_BINDINGS, workerIn } from "./worker-support.ts";

test("a Worker sweeps 1,000 nodes with 4,000 volumes, and says so when there is one more", async () => {
  const dist = await buildInto("worker-capacity");
  await inLab(async (lab) => {
    await addBallast(lab, 0, 1000);
    // workerd does not enforce the isolate's 128 MB, so the same sweep is also made in a smaller heap than that.
    const capped = await lab.unmoor(["sweep", "--json"], { env: { NODE_OPTIONS: "--max-old-space-size=80" } });
    expect([capped.code, capped.json.reports[0].nodes]).toEqual([0, 1000]);

    const { url, tls, unmoor } = lab.controlPlane;
    const clusters = [{ name: "large", servers: [url.replace("127.0.0.1", "localhost")], token: unmoor.token }];
    const UNMOOR_CONFIG = JSON.stringify({ clusters, policy: { sweepEvery: "1d" } });
    const worker = await startWorker({
      script: workerIn(dist),
      ca: tls.ca,
      bindings: { ...lab.env, ...TOKEN_BINDINGS, UNMOOR_CONFIG },
    });
    const sweep = async () => (await (await worker.call("/v1/sweep", {})).json()).reports[0];
    try {
      expect(await sweep()).toMatchObject({ nodes: 1000, volumes: 4000, plans: [], holds: [] });
      await addBallast(lab, 1000, 1001);
      expect((await sweep()).error).toMatch(/more than (1000 nodes|4000 volumes).*Lambda or on a VM/);
    } finally {
      await worker.stop();
    }
  }, NO_EVICTIONS);
});
