import { expect, test } from "vitest";
import { MINUTE_MS, machine, STEP_MS, T0 } from "./machine.ts";

test.each([
  [0, {}],
  [999, {}],
  [-900, {}],
  [0, { thereMs: 9_000 }],
  [0, { backMs: 9_000 }],
])("keeps the wall clock's time when the server is %i ms off and the call takes %j", (serverOffMs, call) => {
  const { clock, time, ask } = machine({ serverOffMs });
  ask(call);
  expect(clock.now()).toBe(time.wall);
});

test.each([STEP_MS, -STEP_MS, 3_000])("takes the server's time on a host that is %i ms off", (wallOffMs) => {
  const { clock, time, ask, pass } = machine({ wallOffMs });
  expect(clock.now()).toBe(T0 + wallOffMs);
  for (const _ of [1, 2, 3]) {
    ask();
    expect(Math.abs(clock.now() - time.server)).toBeLessThanOrEqual(500);
    pass(1_300);
  }
  expect([clock.wall(), clock.steadySinceMs()]).toEqual([time.wall, 0]);
});

test.each([0, STEP_MS, -STEP_MS])(
  "is moved by no step of one clock alone, on a host that is %i ms off",
  (wallOffMs) => {
    for (const which of ["wall", "server"] as const) {
      const { clock, time, ask, pass } = machine({ wallOffMs });
      ask();
      for (const stepMs of [STEP_MS, -2 * STEP_MS, STEP_MS, STEP_MS]) {
        const beforeMs = clock.now();
        time[which] += stepMs;
        pass(5_000);
        ask();
        expect([clock.now() - beforeMs, clock.steadySinceMs()]).toEqual([expect.closeTo(5_000, -1), 0]);
      }
    }
  },
);

test.each([
  ["all is well", 0, 0, 0],
  ["the host was ahead", STEP_MS, 0, 0],
  ["the host was behind", -STEP_MS, 0, 0],
  ["the wall clock has stepped back", 0, -STEP_MS, 0],
  ["the wall clock has stepped forward", 0, STEP_MS, 0],
  ["the server's clock has stepped back", 0, 0, -STEP_MS],
])("catches up once after a suspend, when %s", (_, wallOffMs, wallStepMs, serverStepMs) => {
  const { clock, time, ask, pass } = machine({ wallOffMs });
  ask();
  time.wall += wallStepMs;
  time.server += serverStepMs;
  ask();
  const beforeMs = clock.now();
  time.wall += MINUTE_MS;
  time.server += MINUTE_MS;
  ask();
  const wokenAtMs = clock.now();
  expect(wokenAtMs - beforeMs).toBeGreaterThanOrEqual(MINUTE_MS - 1_000);
  expect(wokenAtMs - beforeMs).toBeLessThanOrEqual(MINUTE_MS);
  pass(4_400);
  ask();
  expect([clock.now(), clock.steadySinceMs()]).toEqual([expect.closeTo(wokenAtMs + 4_400, -1), wokenAtMs]);
});

test.each([100, -100])("stays with the server for a month, on a host that drifts by %i ppm", (ppm) => {
  const { clock, time, ask, pass } = machine();
  for (let hours = 0; hours < 30 * 24; hours++) {
    ask();
    pass(60 * MINUTE_MS);
    time.server += (60 * MINUTE_MS * ppm) / 1e6;
  }
  expect(Math.abs(clock.now() - time.server)).toBeLessThan(3_000);
});

test("does not follow both clocks back", () => {
  const { clock, time, ask } = machine();
  ask();
  time.wall -= STEP_MS;
  time.server -= STEP_MS;
  ask();
  expect([clock.now(), clock.steadySinceMs()]).toEqual([T0, 0]);
});

test("with only a wall clock, goes on after a step back, and reports a step forward", () => {
  const { clock, time, ask, pass } = machine({ worker: true });
  ask();
  time.wall -= STEP_MS;
  ask();
  pass(5_000);
  ask({ backMs: 9_000 });
  expect([clock.now(), clock.steadySinceMs()]).toEqual([expect.closeTo(T0 + 14_000, -1), 0]);
  ask();
  time.wall += STEP_MS;
  ask();
  const steppedAtMs = clock.now();
  pass(5_000);
  ask();
  expect(clock.steadySinceMs()).toBe(steppedAtMs);
});

test.each([-STEP_MS, -MINUTE_MS / 2])("catches up after a suspend that a step of %i ms has hidden", (stepMs) => {
  const { clock, time, ask } = machine();
  ask();
  time.wall += stepMs + MINUTE_MS;
  time.server += MINUTE_MS;
  ask();
  expect(Math.abs(clock.now() - time.server)).toBeLessThanOrEqual(1_000);
});

test.each([3_000, -3_000])("follows no wrong Date on the strength of an old step of %i ms", (stepMs) => {
  const { clock, time, ask, pass } = machine();
  ask();
  time.wall += stepMs;
  for (const _ of [1, 2]) {
    pass(MINUTE_MS);
    ask();
  }
  const beforeMs = clock.now();
  time.server += STEP_MS;
  ask();
  expect([clock.now(), clock.steadySinceMs()]).toEqual([beforeMs, 0]);
});

test("catches up only once, though a reply from before the suspend comes after", () => {
  const { clock, time, ask } = machine();
  ask();
  const [compareLate, dateMs] = [clock.compare(), time.server];
  time.wall += MINUTE_MS + 3_000;
  time.server += MINUTE_MS;
  ask();
  compareLate(dateMs);
  ask();
  expect(Math.abs(clock.now() - time.server)).toBeLessThanOrEqual(1_000);
});

test("catches up after a suspend that the first reply was too slow to show", () => {
  const { clock, time, ask } = machine();
  ask();
  time.wall += 8_000;
  time.server += 8_000;
  ask({ backMs: 9_000 });
  ask();
  expect(Math.abs(clock.now() - time.server)).toBeLessThanOrEqual(1_000);
});

test("does not take its own slewing for a move of the wall clock", () => {
  const { clock, time, ask, pass } = machine();
  ask();
  time.server += STEP_MS;
  for (let minutes = 0; minutes < 180; minutes++) {
    pass(MINUTE_MS);
    ask();
  }
  expect(clock.steadySinceMs()).toBe(0);
});
