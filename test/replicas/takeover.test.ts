// One replica dies or stands still, on virtual time.
import { expect, test } from "vitest";
import { STALE_AFTER_MS, takeLock } from "../../src/store/locks.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { openStore } from "../../src/store/store.ts";
import { createLife } from "../simulation/ports/life.ts";
import { sent } from "../simulation/scripts.ts";
import { createStage, type Stage } from "../simulation/stage.ts";

const FENCE = { responders: 2, policy: { fence: "auto" }, durationsMs: { stop: 3000, start: 3000 } };
const WRITES = [0, 1, 2, 3, 4, 5, 6];

/** Hangs a node, and has something befall the replica that is about to make that write of the recovery. */
async function atWrite(number: number, befall) {
  const stage = await createStage(FENCE);
  let [count, victim] = [0, undefined];
  for (const process of stage.living()) {
    process.beforeWrite = () => {
      if (count++ !== number) return;
      victim = process;
      befall(process, stage);
    };
  }
  stage.hang("n0");
  await stage.advance(600_000, () => victim !== undefined);
  expect(victim).toBeDefined();
  return { ...stage, victim };
}

async function expectDoneOnce(stage: Stage) {
  await stage.advance(180_000);
  await stage.settle();
  expect(stage.ledger.violations).toEqual([]);
  expect(["powerOff", "detach", "powerOn"].map((verb) => sent(stage, verb).length)).toEqual([1, 1, 1]);
}

test.each(WRITES)("killed with write %i in flight, the other has taken over within 15 s", async (number) => {
  const stage = await atWrite(number, (process, { model }) => model.time.after(1, process.end));
  const { cases } = openStore(stage.rows, "sim");
  const before = await cases.get("node/n0");
  await stage.advance(15_000);
  expect((await cases.get("node/n0"))?.version).not.toBe(before?.version);
  await expectDoneOnce(stage);
});

test.each(WRITES.flatMap((number) => (["stall", "suspend"] as const).map((how) => [how, number] as const)))(
  "after a %s just before write %i, for as long as a takeover takes, it is not sent",
  async (how, number) => {
    const stage = await atWrite(number, (process) => process[how](STALE_AFTER_MS));
    const own = () => sent(stage, "").filter((line) => line.includes(stage.victim.name));
    const before = own();
    await stage.advance(STALE_AFTER_MS + 5);
    expect(own()).toEqual(before);
    await expectDoneOnce(stage);
  },
);

async function rivals() {
  const { model, advance } = await createStage({ responders: 0 });
  const [rows, faults] = [memoryRows(), { losesAnswers: false }];
  const put = (...args) => rows.put(...args).then((done) => (faults.losesAnswers ? Promise.reject(new Error()) : done));
  const [a, b] = ["a", "b"].map((name) => createLife(model, name, () => {}));
  const lock = await takeLock(openStore({ ...rows, put }, "c"), "node/n", "a", a.clock, a.timer);
  const contend = () => takeLock(openStore(rows, "c"), "node/n", "b", b.clock, b.timer);
  return { a, b, lock, contend, advance, faults, rows };
}

test("a lock that is renewed is kept, whatever the other's wall clock does, and its deadline moves", async () => {
  const { a, b, lock, contend, advance } = await rivals();
  for (let second = 0; second < 30; second++) {
    expect([await contend(), lock.deadline().ms > a.clock.now()]).toEqual([undefined, true]);
    b.stepWallClock(3_600_000);
    await advance(1000);
  }
});

test("a renewal that gets no answer does not move the deadline, and a later one does", async () => {
  const { a, lock, advance, faults, rows } = await rivals();
  faults.losesAnswers = true;
  await advance(STALE_AFTER_MS);
  expect(lock.deadline().ms).toBeLessThan(a.clock.now());
  faults.losesAnswers = false;
  await advance(2000);
  expect(lock.deadline().ms).toBeGreaterThan(a.clock.now());
  await lock.release();
  expect(await rows.list("c/locks")).toEqual([]);
});

test("a holder that wakes after a takeover neither renews the lock nor releases it", async () => {
  const { a, lock, contend, advance, rows } = await rivals();
  a.stall(10_000);
  await contend();
  await advance(STALE_AFTER_MS);
  expect(await contend()).toMatchObject({ wasAbandoned: true });
  await advance(10_000);
  await lock.release();
  expect(lock.deadline().ms).toBeLessThan(a.clock.now());
  expect(await rows.list("c/locks")).toMatchObject([{ value: expect.stringContaining('"holder":"b"') }]);
});

test("three replicas sweep no more often than one, and another takes over from the sweeper", async () => {
  const sweepers: number[] = [];
  let lives = 0;
  const wrap = (ports, own = lives++) => ({ ...ports, onGoodSweep: async () => void sweepers.push(own) });
  const stage = await createStage({ responders: 3, wrap });
  sweepers.length = 0;
  await stage.advance(10 * stage.policy.sweepEveryMs);
  expect(sweepers).toHaveLength(10);
  stage.living()[sweepers.at(-1)].end();
  await stage.advance(2 * stage.policy.sweepEveryMs);
  expect(sweepers.length).toBeGreaterThan(10);
});
