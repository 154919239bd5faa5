import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { type Purpose, type Source, Traits } from "../../src/model/source.ts";
import { ALWAYS, type Injection } from "../lab/emulators/faults.ts";
import type { Power } from "../lab/world.ts";
import { type CloudHarness, canned, clockAt, NEVER, SHORT, stage } from "./cloud-harness.ts";
import { MALFORMED, sourceContract, UNANSWERED } from "./source-contract.ts";

type Write = "detach" | "powerOff" | "powerOn";

/** The contract of every source, and what a cloud promises beyond it: disks, batches and budgets. */
export function cloudContract(harness: CloudHarness): void {
  const { calls, credentials, quirks = {} } = harness;
  const hasDisks = harness.absent.disk !== undefined;
  const WRITES: Write[] = hasDisks ? ["detach", "powerOff", "powerOn"] : ["powerOff", "powerOn"];
  const perWrite = (value: unknown) => WRITES.map(() => value);
  const perRead = (machine: unknown, disk = machine) => (hasDisks ? [machine, disk] : [machine]);

  /** A machine that is off, and holds a disk if it can. */
  async function scene() {
    const lab = await stage(harness);
    const machine = lab.addMachine();
    const disk = hasDisks ? lab.addDisk(machine) : undefined;
    lab.world.powerOff(machine.id);
    const write = (cloud: Source, kind: Write, deadline = NEVER, on = machine) =>
      ({
        detach: () => cloud.disks.detach({ disk, machine: on, force: false }, deadline),
        powerOff: () => cloud.power.powerOff(on, { force: false }, deadline),
        powerOn: () => cloud.power.powerOn(on, deadline),
      })[kind]();
    const writeAll = (cloud: Source, on = machine) => Promise.all(WRITES.map((kind) => write(cloud, kind, NEVER, on)));
    async function read(cloud: Source, purpose: Purpose = "proof") {
      const [[found], disks] = await Promise.all([
        cloud.power.read([machine], purpose),
        cloud.disks?.read([disk], purpose),
      ]);
      return {
        states: perRead(found.power, disks?.[0].state),
        details: [found.detail, ...(disks ?? []).map(({ detail }) => detail)],
      };
    }
    return { ...lab, machine, disk, write, writeAll, read };
  }

  describe("as a source", () =>
    sourceContract({
      powers: { running: "running", off: "off" },
      credentials: ["wrong", "readOnly"],
      secret: harness.secret,
      async start() {
        const { world, emulator, connect, addMachine, ref } = await stage(harness);
        const machine = addMachine();
        const envs = { right: {}, wrong: credentials.bad, readOnly: credentials.readOnly };
        return {
          ref: machine,
          absent: ref(harness.absent.machine),
          connect: (kind, host) => connect(envs[kind], host),
          put: (state) => world.setPower(machine.id, state as Power),
          isOff: () => world.machine(machine.id).power === "off",
          unplug: () => emulator.inject({ kind: "drop", times: ALWAYS }),
        };
      },
    }));

  test("its traits are valid, and say how it detaches if it has disks", async () => {
    const { cloud } = await stage(harness);
    expect(Traits.parse(cloud.traits).detach !== undefined).toBe(hasDisks);
    expect(cloud.disks !== undefined).toBe(hasDisks);
  });

  describe("reads", () => {
    test.each(["proof", "hint", "survey"] as const)(
      "a %s tells each power state, in the order asked",
      async (purpose) => {
        const { cloud, world, addMachine } = await stage(harness);
        const cases = Object.entries(harness.powers).map(([state, power]) => {
          const ref = addMachine();
          world.setPower(ref.id, state as Power);
          return { ref, power: purpose === "survey" && quirks.surveyedAsOff?.includes(state as Power) ? "off" : power };
        });
        const asked = [...cases.toReversed(), ...cases];
        const machines = await cloud.power.read(
          asked.map(({ ref }) => ref),
          purpose,
        );
        expect(machines).toMatchObject(asked.map(({ ref, power }) => ({ id: ref.id, power })));
      },
    );

    test("an id that does not exist is missing, and spoils no other", async () => {
      const { cloud, machine, ref } = await scene();
      const absent = ref(harness.absent.machine);
      expect(await cloud.power.read([absent], "proof")).toMatchObject([{ power: "missing" }]);
      expect(await cloud.power.read([absent, machine], "proof")).toMatchObject([
        { power: "missing" },
        { power: "off" },
      ]);
    });

    test("a malformed id, or no id, never reaches the vendor", async () => {
      const { cloud, emulator, ref, writeAll } = await scene();
      for (const bad of MALFORMED.map(ref)) {
        expect(await cloud.power.read([bad], "proof")).toMatchObject([{ id: bad.id, power: "unknown" }]);
        expect(await writeAll(cloud, bad)).toMatchObject(perWrite({ result: "refused" }));
      }
      expect(await cloud.power.read([], "proof")).toEqual([]);
      expect(emulator.calls).toEqual([]);
    });

    test("a survey of 450 machines takes a few calls", async () => {
      const { cloud, emulator, addMachine } = await stage(harness);
      const machines = Array.from({ length: 450 }, () => addMachine());
      expect(await cloud.power.read(machines, "survey")).toMatchObject(
        machines.map(({ id }) => ({ id, power: "running" })),
      );
      expect(emulator.count()).toBeLessThanOrEqual(9);
    });

    test.each(["proof", "hint"] as const)("fifty reads at once, each a %s, share their calls", async (purpose) => {
      const { cloud, world, emulator, addMachine, addDisk } = await stage(harness);
      const reads = Array.from({ length: 50 }, async () => {
        const machine = addMachine();
        const disks = hasDisks ? [addDisk(machine), addDisk(machine), addDisk(machine)] : [];
        world.powerOff(machine.id);
        const [machines, found = []] = await Promise.all([
          cloud.power.read([machine], purpose),
          cloud.disks?.read(disks, purpose),
        ]);
        expect(machines).toMatchObject([{ id: machine.id, power: "off" }]);
        expect(found).toMatchObject(disks.map(({ id }) => ({ id, holders: [{ machine: machine.id }] })));
      });
      await Promise.all(reads);
      expect(emulator.count()).toBeLessThanOrEqual(quirks.provesSingly ? 66 : 6);
    });

    test("a read never joins a request that is in flight, and is never cached", async () => {
      const { cloud, world, emulator, machine } = await scene();
      let release = () => {};
      const held = new Promise<void>((arrived) =>
        emulator.before(calls.readMachine, () => {
          arrived();
          return new Promise<void>((resolve) => {
            release = resolve;
          });
        }),
      );
      const first = cloud.power.read([machine], "proof");
      await held;
      expect(await cloud.power.read([machine], "proof")).toMatchObject([{ power: "off" }]);
      world.start(machine.id);
      expect(await cloud.power.read([machine], "proof")).toMatchObject([{ power: "running" }]);
      release();
      await first;
    });

    test("a read outlasts one quick failure", async () => {
      const { cloud, emulator, read } = await scene();
      emulator.inject({ kind: "error", action: calls.readMachine });
      if (hasDisks) emulator.inject({ kind: "drop", action: calls.readDisk });
      expect((await read(cloud)).states).toEqual(perRead("off", "found"));
    });

    test.each<[string, Injection]>([...UNANSWERED, ["throttling", { kind: "throttle" }]])(
      "%s is unknown, never missing",
      async (_name, fault) => {
        const { connect, emulator, read } = await scene();
        emulator.inject({ ...fault, times: ALWAYS });
        const { states, details } = await read(connect({}, { timeouts: { readMs: 80, writeMs: 80 } }));
        expect(states).toEqual(perRead("unknown"));
        expect(details.join()).not.toMatch(/<html|bug/);
        expect(emulator.count()).toBeLessThanOrEqual(6);
      },
    );
  });

  describe("hints", () => {
    test("say all that a proof does, of fifty machines that have gone at once", async () => {
      const { connect, world, addMachine } = await stage(harness);
      const cloud = connect({}, { timeouts: { readMs: 30_000, writeMs: 30_000 } });
      const machines = Array.from({ length: 50 }, () => addMachine());
      for (const { id } of machines) world.kill(id);
      const hinted = await cloud.power.read(machines, "hint");
      expect(hinted.filter(({ power }) => power === "unknown" || power === "running")).toEqual([]);
      const proven = await cloud.power.read(machines, "proof");
      expect(hinted).toEqual(
        proven.map((each) => ({ ...each, deletionProof: each.deletionProof && expect.any(String) })),
      );
    });

    test("in any number spend a small budget, never wait for it, and leave a proof its own", async () => {
      const { connect, emulator, read } = await scene();
      const waitsMs: number[] = [];
      let nowMs = 0;
      const cloud = connect({}, { clock: { ...clockAt(() => nowMs), sleep: async (ms) => void waitsMs.push(ms) } });
      for (let n = 0; n < 400; n++) await read(cloud, "hint");
      const spent = emulator.count();
      expect(spent).toBeLessThanOrEqual(250);
      expect(await read(cloud, "hint")).toEqual({
        states: perRead("unknown"),
        details: perRead(expect.stringContaining("quota")),
      });
      expect(emulator.count()).toBe(spent);
      expect((await read(cloud)).states).toEqual(perRead("off", "found"));
      // Only the moment in which a batch gathers.
      expect(new Set(waitsMs)).toEqual(new Set([2]));
      nowMs += 120_000;
      expect((await read(cloud, "hint")).states).toEqual(perRead("off", "found"));
    });

    test("stand back for longer than proofs once the vendor has throttled", async () => {
      const { cloud, emulator, machine, skip } = await scene();
      const mend = emulator.inject({ kind: "throttle", times: ALWAYS });
      await cloud.power.read([machine], "proof");
      mend();
      skip(15_000);
      const before = emulator.count();
      expect(await cloud.power.read([machine], "hint")).toMatchObject([{ power: "unknown" }]);
      expect(emulator.count()).toBe(before);
      expect(await cloud.power.read([machine], "proof")).toMatchObject([{ power: "off" }]);
      skip(60_000);
      expect(await cloud.power.read([machine], "hint")).toMatchObject([{ power: "off" }]);
    });
  });

  describe.each(WRITES)("the deadline of %s", (kind) => {
    test.each(["now", "wall"] as const)(
      "passes on `%s` alone during the sign-in, and nothing is sent",
      async (hand) => {
        const lab = await scene();
        const cloud = harness.signingIn(lab, () => lab.skip(70_000, hand));
        expect(await lab.write(cloud, kind, lab.deadlineIn(60_000))).toEqual({
          result: "retry",
          detail: expect.stringContaining("too old"),
        });
        expect(lab.emulator.count(calls[kind])).toBe(0);
      },
    );

    test("outlasts the sign-in, and the write is sent", async () => {
      const lab = await scene();
      const cloud = harness.signingIn(lab, () => lab.skip(10_000));
      await lab.write(cloud, kind, lab.deadlineIn(60_000));
      expect(lab.emulator.count(calls[kind])).toBe(1);
    });
  });

  if (hasDisks)
    describe("disks", () => {
      test("a disk shows who holds it, through a slow attach and a slow detach", async () => {
        const { cloud, world, addMachine, addDisk } = await stage(harness);
        const [machine, disk] = [addMachine(), addDisk()];
        const expectHeld = async (...states: string[]) =>
          expect(await cloud.disks.read([disk], "proof")).toEqual([
            {
              id: disk.id,
              state: "found",
              holders: states.map((state) => ({ machine: machine.id, state: quirks.hidesMoves ? "attached" : state })),
            },
          ]);
        await expectHeld();
        world.stickDisk(disk.id, { attach: "never" });
        world.attach(disk.id, machine.id);
        await expectHeld("attaching");
        world.stickDisk(disk.id, { detach: "never" });
        await expectHeld("attached");
        world.detach(disk.id, machine.id);
        await expectHeld("detaching");
        world.stickDisk(disk.id, {});
        await expectHeld();
      });

      test("a disk that is free, or has moved to another machine, is left alone", async () => {
        const { cloud, world, machine, disk, write, addMachine } = await scene();
        world.detach(disk.id, machine.id);
        expect(await write(cloud, "detach")).toMatchObject({ result: "stale" });
        const next = addMachine();
        world.attach(disk.id, next.id);
        expect(await write(cloud, "detach")).toMatchObject({ result: "stale" });
        expect(world.disk(disk.id).holders).toMatchObject([{ machineId: next.id, state: "attached" }]);
      });

      test("a detach that loses the race to the driver is stale", async () => {
        const { cloud, world, emulator, machine, disk, write } = await scene();
        emulator.before(calls.detach, () => world.detach(disk.id, machine.id));
        expect(await write(cloud, "detach")).toMatchObject({ result: "stale" });
      });

      test("a disk is detached with one call", async () => {
        const { cloud, world, emulator, disk, write } = await scene();
        expect(await write(cloud, "detach")).toEqual({ result: "done" });
        expect([world.disk(disk.id).holders, emulator.count(calls.detach)]).toEqual([[], 1]);
      });

      test("one that does not exist is missing, spoils no other, and makes a detach stale", async () => {
        const { cloud, machine, disk, ref } = await scene();
        const absent = ref(harness.absent.disk);
        expect(await cloud.disks.read([disk, absent], "proof")).toMatchObject([
          { state: "found" },
          { state: "missing" },
        ]);
        expect(await cloud.disks.detach({ disk: absent, machine, force: false }, NEVER)).toMatchObject({
          result: "stale",
        });
      });

      test("a malformed id, or no id, never reaches the vendor", async () => {
        const { cloud, emulator, ref, machine } = await scene();
        for (const disk of MALFORMED.map(ref)) {
          expect(await cloud.disks.read([disk], "proof")).toMatchObject([{ id: disk.id, state: "unknown" }]);
          expect(await cloud.disks.detach({ disk, machine, force: false }, NEVER)).toMatchObject({ result: "refused" });
        }
        expect(await cloud.disks.read([], "proof")).toEqual([]);
        expect(emulator.calls).toEqual([]);
      });

      test("a survey of 450 takes a few calls", async () => {
        const { cloud, emulator, addMachine, addDisk } = await stage(harness);
        const machines = Array.from({ length: 450 }, () => addMachine());
        const disks = machines.map((machine) => addDisk(machine));
        expect(await cloud.disks.read(disks, "survey")).toMatchObject(
          machines.map(({ id }) => ({ holders: [{ machine: id }] })),
        );
        expect(emulator.count()).toBeLessThanOrEqual(9);
      });
    });

  describe("writes", () => {
    test("a write to a machine that does not exist is stale", async () => {
      const { cloud, ref, writeAll } = await scene();
      expect(await writeAll(cloud, ref(harness.absent.machine))).toMatchObject(perWrite({ result: "stale" }));
    });

    test.each([
      ...UNANSWERED.map(([name, fault]) => [name, "unknown", fault] as const),
      ["throttling", "retry", { kind: "throttle" }] as const,
    ])("%s gives %s, and the write is sent once", async (_name, result, fault) => {
      const { cloud, connect, emulator, writeAll } = await scene();
      for (const kind of WRITES) emulator.inject({ ...fault, action: calls[kind], times: ALWAYS });
      const hasty = connect({}, { timeouts: { readMs: 4_000, writeMs: 500 } });
      expect(await writeAll(fault.kind === "hang" ? hasty : cloud)).toMatchObject(perWrite({ result }));
      await sleep(20);
      expect(WRITES.map((kind) => emulator.count(calls[kind]))).toEqual(perWrite(1));
    });

    test("a refused connection is worth a retry", async () => {
      const { connect, writeAll, read } = await scene();
      const server = await canned(() => ({ body: "" }));
      await server.close();
      const cloud = connect(harness.endpoint(server.url), SHORT);
      expect(await writeAll(cloud)).toEqual(
        perWrite({ result: "retry", detail: expect.stringMatching(/ECONNREFUSED/) }),
      );
      expect((await read(cloud)).states).toEqual(perRead("unknown"));
    });

    test("a redirect is not followed", async () => {
      const { connect, emulator, write } = await scene();
      const { url } = await canned((request) => ({
        status: 307,
        headers: { location: emulator.url + request.url },
        body: "",
      }));
      expect(await write(connect(harness.endpoint(url)), "powerOn")).toMatchObject({
        result: quirks.readsFirst ? "retry" : "unknown",
      });
      expect(emulator.calls).toEqual([]);
    });
  });

  describe("credentials", () => {
    test.each(["none", "bad"] as const)("with %s, the answer says what to set", async (kind) => {
      const { connect, read, writeAll } = await scene();
      const cloud = connect(credentials[kind]);
      const detail = expect.stringContaining(harness.credentialVariable);
      expect(await read(cloud)).toEqual({ states: perRead("unknown"), details: perRead(detail) });
      expect(await writeAll(cloud)).toEqual(perWrite({ result: "refused", detail }));
    });

    test("read-only ones read, and their writes are refused", async () => {
      const { connect, read, writeAll } = await scene();
      const cloud = connect(credentials.readOnly);
      expect(await writeAll(cloud)).toMatchObject(perWrite({ result: "refused" }));
      expect((await read(cloud)).states).toEqual(perRead("off", "found"));
    });

    test("those of another project find nothing, so nothing corroborates a missing machine", async () => {
      const { connect, read } = await scene();
      expect((await read(connect(credentials.otherProject))).states).toEqual(
        perRead(quirks.idsNameProject ? "unknown" : "missing"),
      );
    });

    test.each([400, 500])("a secret that a %i echoes reaches no detail and no log", async (status) => {
      const { connect, read, writeAll, logged, machine } = await scene();
      const { url } = await canned(() => ({ status, body: harness.errorBody(`You sent\n${harness.secret} here`) }));
      const cloud = connect(harness.endpoint(url));
      const said = JSON.stringify([
        await Promise.all([read(cloud), writeAll(cloud), cloud.power.symptoms?.(machine)]),
        logged,
      ]);
      expect(said).toContain("You sent [secret] here");
      expect(said).not.toContain(harness.secret);
    });
  });
}
