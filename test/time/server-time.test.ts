import { expect, test } from "vitest";
import { withServerTime } from "../../src/kubernetes/server-time.ts";
import { clusterOn } from "../contracts/kubernetes-support.ts";
import { machine, STEP_MS, T0 } from "./machine.ts";

/** Its server says that the Lease was renewed 20 s ago. */
function setUp(wallOffMs: number, status = 200) {
  const host = machine({ wallOffMs });
  const { time } = host;
  const clock = { ...host.clock, sleep: () => new Promise<void>(setImmediate) };
  const { transport, setClock } = withServerTime(async () => {
    const lease = { metadata: { name: "a" }, spec: { renewTime: new Date(time.server - 20_000) } };
    return { status, headers: { date: new Date(time.server).toUTCString() }, text: JSON.stringify(lease) };
  }, clock);
  async function ageMs() {
    const askedAtMs = clock.now();
    return askedAtMs - ((await clusterOn(transport, clock).get("lease", "a"))?.renewedAtMs ?? Number.NaN);
  }
  return { ...host, setClock, ageMs };
}

test.each([0, STEP_MS, -STEP_MS])("a Lease keeps its age through every step, on a host %i ms off", async (offMs) => {
  const { time, setClock, ageMs } = setUp(offMs);
  await setClock();
  for (const [wallMs, serverMs] of [
    [0, 0],
    [STEP_MS, 0],
    [-STEP_MS, 0],
    [0, STEP_MS],
    [0, -2 * STEP_MS],
  ]) {
    time.wall += wallMs;
    time.server += serverMs;
    expect(Math.abs((await ageMs()) - 20_000)).toBeLessThanOrEqual(500);
  }
});

test.each([STEP_MS, -STEP_MS])("the read that sets a clock %i ms off makes no Lease look older", async (offMs) => {
  expect(await setUp(offMs).ageMs()).toBeLessThanOrEqual(20_000);
});

test("a proxy's error does not set the clock", async () => {
  const { clock, setClock } = setUp(STEP_MS, 502);
  await setClock();
  expect(clock.now()).toBe(T0 + STEP_MS);
});

test.each([
  ["hangs", () => new Promise<never>(() => {})],
  ["fails", () => Promise.reject(new Error("down"))],
])("work can start while the API server %s", async (_, transport) => {
  await expect(withServerTime(transport, machine().clock).setClock()).resolves.toBeUndefined();
});
