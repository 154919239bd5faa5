import { expect, onTestFinished, test, vi } from "vitest";
import { createWorkQueue, systemTimer } from "../../src/controller/work-queue.ts";
import { createClock } from "../../src/lib/clock.ts";
import { nodeTime } from "../../src/lib/system.ts";
import { LOCK_MS, lockAgeMs, takeLock } from "../../src/store/locks.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { openStore } from "../../src/store/store.ts";
import { machine, STEP_MS, T0 } from "./machine.ts";

test.each([
  ["the wall clock steps back", () => vi.setSystemTime(Date.now() - STEP_MS)],
  ["the wall clock steps forward", () => vi.setSystemTime(Date.now() + STEP_MS)],
  ["the clock is set back", (clock) => clock.compare()(Date.now() - STEP_MS)],
  ["the clock is set forward", (clock) => clock.compare()(Date.now() + STEP_MS)],
])("jobs run on time when %s", async (_, disturb) => {
  vi.useFakeTimers({ now: T0 });
  onTestFinished(() => void vi.useRealTimers());
  const clock = createClock(nodeTime);
  const startMs = performance.now();
  const ran: string[] = [];
  async function run({ kind }) {
    ran.push(`${kind} ${Math.round((performance.now() - startMs) / 1000)}`);
    await clock.sleep(2_000);
  }
  const queue = createWorkQueue(run, clock, systemTimer);
  queue.repeat({ kind: "watch" }, 5_000);
  await queue.schedule({ kind: "sweep" }, clock.now() + 12_000);
  await queue.schedule({ kind: "deliver" }, clock.now() + 14_000);
  await vi.advanceTimersByTimeAsync(1_000);
  disturb(clock);
  await queue.schedule({ kind: "sweep" }, clock.now() + 13_000);
  await queue.schedule({ kind: "deliver" }, clock.now() + 2_000);
  await vi.advanceTimersByTimeAsync(15_000);
  expect(ran).toEqual(["watch 0", "deliver 3", "watch 5", "watch 10", "sweep 12", "watch 15"]);
});

test("a lock that expires too far ahead lasts as long as a fresh one", async () => {
  const store = openStore(memoryRows(), "prod");
  const { clock, pass } = machine();
  await takeLock(store, "node/a", "ahead", machine({ wallOffMs: STEP_MS }).clock);
  expect(await takeLock(store, "node/a", "us", clock)).toBeUndefined();
  pass(LOCK_MS - 1);
  expect(await lockAgeMs(store, "node/a", clock)).toBe(LOCK_MS - 1);
  expect(await takeLock(store, "node/a", "us", clock)).toBeUndefined();
  pass(1);
  expect(await takeLock(store, "node/a", "us", clock)).toBeDefined();
});

test("a process whose clock is behind cuts no lock short, and times each holder's anew", async () => {
  const store = openStore(memoryRows(), "prod");
  const [right, behind] = [machine(), machine({ wallOffMs: -STEP_MS })];
  const first = await takeLock(store, "node/a", "first", right.clock);
  expect(await takeLock(store, "node/a", "behind", behind.clock)).toBeUndefined();
  expect(await takeLock(store, "node/a", "second", right.clock)).toBeUndefined();
  await first?.release();
  expect(await takeLock(store, "node/a", "second", right.clock)).toBeDefined();
  behind.pass(LOCK_MS);
  expect(await takeLock(store, "node/a", "behind", behind.clock)).toBeUndefined();
});

test("a process that has not followed a step back of every clock respects the lock of one that started since", async () => {
  const store = openStore(memoryRows(), "prod");
  const [old, fresh] = [machine(), machine({ wallOffMs: -STEP_MS })];
  old.time.wall -= STEP_MS;
  await takeLock(store, "node/a", "fresh", fresh.clock);
  expect(await takeLock(store, "node/a", "old", old.clock)).toBeUndefined();
  old.pass(LOCK_MS);
  expect(await takeLock(store, "node/a", "old", old.clock)).toBeDefined();
});
