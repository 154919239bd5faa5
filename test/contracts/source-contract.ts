// What `PowerSource` promises, of every source, whatever it is reached by. cloud-contract.ts adds what only clouds do.
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import type { Power, Ref } from "../../src/model/machine.ts";
import { type Source, Traits } from "../../src/model/source.ts";
import { nowOn, plus } from "../../src/model/time.ts";
import { isSameUuid } from "../../src/model/uuid.ts";
import { connectSources, sourceSettings } from "../../src/providers/index.ts";
import type { Host } from "../../src/providers/provider.ts";
import { runnerOf } from "../../src/providers/run.node.ts";
import { fetchPinning, fetchTrusting } from "../../src/providers/trust.node.ts";
import { ALWAYS, type Injection, type Match } from "../lab/emulators/faults.ts";
import type { Emulator } from "../lab/emulators/server.ts";
import { NEVER, skippingClock } from "./cloud-harness.ts";

export type Credentials = "right" | "wrong" | "readOnly";

/** One machine at one source, which are both gone when the test ends. It runs at first. */
export type Rig = {
  ref: Ref;
  /** Well formed, but of nothing that is there. */
  absent: Ref;
  connect(credentials: Credentials, host?: Partial<Host>): Source;
  /** Behind the source's back. `state` is a key of the harness' `powers`. */
  put(state: string): unknown;
  /** The truth. */
  isOff(): boolean | Promise<boolean>;
  /** From now on, nothing answers. */
  unplug(): unknown;
  failedLogins?(): number;
  /** For a source that is reached over HTTP. */
  http?: { emulator: Emulator; writes: Match };
};

export type Harness = {
  start(): Promise<Rig>;
  /** How each state that `put` can bring about reads. It has `running` and `off`. */
  powers: Record<string, Power>;
  /** Which credentials it can be given, beside the right ones. */
  credentials: Credentials[];
  secret?: string;
  /** It locks an account after a few wrong passwords. */
  locks?: boolean;
  hasUuids?: boolean;
  isHttp?: boolean;
};

export const UNANSWERED: [string, Injection][] = [
  ["a timeout", { kind: "hang" }],
  ["a reset connection", { kind: "drop" }],
  ["half a reply", { kind: "truncate" }],
  ["a 500", { kind: "error" }],
  ["a 503", { kind: "error", status: 503 }],
  ["a proxy's 502 page", { kind: "html" }],
  ["a proxy's 404 page", { kind: "html", status: 404 }],
  ["a proxy's 200 page", { kind: "html", status: 200 }],
];
export const MALFORMED = ["", "*", "i-*", "vol-?", "1/actions/poweroff", "../1", "1?a=b", "1\n", "-h", "a; b"];

/** The source that this section of a config describes, as `unmoor serve` would have it. */
export function sourceOf(provider: string, section: object, host: Partial<Host> = {}): Source {
  const { sources } = sourceSettings;
  const quiet = () => {};
  const lent = {
    env: {},
    clock: skippingClock(),
    log: { info: quiet, warn: quiet, error: quiet },
    fetchPinning,
    fetchTrusting,
  };
  const all = connectSources(
    { sources: sources.parse([{ name: "lab", [provider]: section }]) },
    { ...lent, readFile: (path) => readFile(path, "utf8"), run: runnerOf(process.env), ...host },
  );
  return all.at(-1) as Source;
}

export function sourceContract(harness: Harness): void {
  async function stage(credentials: Credentials = "right", host: Partial<Host> = {}) {
    const rig = await harness.start();
    const clock = skippingClock();
    const source = rig.connect(credentials, { clock, ...host });
    const read = async (ref = rig.ref) => (await source.power.read([ref], "proof"))[0];
    const off = (ref = rig.ref, deadline = NEVER) => source.power.powerOff(ref, { force: false }, deadline);
    return { ...rig, source, clock, read, off };
  }

  test("its traits are valid", async () => {
    const { source } = await stage();
    expect(Traits.parse(source.traits)).toEqual(source.traits);
    expect(source.hasUuids ?? false).toBe(harness.hasUuids ?? false);
    if (source.hasUuids) expect(source.traits.absence).toBe("nothing");
  });

  test.each(Object.entries(harness.powers))(
    "a machine that is %s reads as %s, for any purpose",
    async (state, power) => {
      const { source, ref, put } = await stage();
      await put(state);
      for (const purpose of ["proof", "hint", "survey"] as const)
        expect(await source.power.read([ref], purpose)).toMatchObject([{ id: ref.id, power }]);
    },
  );

  test("no read is answered from an earlier one", async () => {
    const { read, put } = await stage();
    const seen = [];
    for (const state of ["off", "running", "off"]) {
      await put(state);
      seen.push((await read()).power);
    }
    expect(seen).toEqual(["off", "running", "off"]);
  });

  test("what is not there is never off, spoils no other, and takes no write", async () => {
    const { source, ref, absent, off } = await stage();
    const [nothing, found] = await source.power.read([absent, ref], "proof");
    expect([nothing.id, nothing.power, found.power]).toEqual([
      absent.id,
      expect.stringMatching(/missing|unknown/),
      "running",
    ]);
    expect((await off(absent)).result).toMatch(/stale|refused|retry/);
    expect(await source.power.read([], "proof")).toEqual([]);
  });

  test("a malformed id or place is unknown, and its write is refused", async () => {
    const { ref, read, off, isOff, http } = await stage();
    for (const text of MALFORMED) {
      const bad = ref.place ? { ...ref, place: text } : { ...ref, id: text };
      expect([(await read(bad)).power, (await off(bad)).result], text).toEqual(["unknown", "refused"]);
    }
    expect([await isOff(), http?.emulator.calls ?? []]).toEqual([false, []]);
  });

  test("a machine is powered off and on, with one call each", async () => {
    const { source, ref, read, off, isOff, http } = await stage();
    expect(await off()).toEqual({ result: "done" });
    expect([await isOff(), (await read()).power]).toEqual([true, "off"]);
    expect(await source.power.powerOn(ref, NEVER)).toEqual({ result: "done" });
    expect([await isOff(), (await read()).power]).toEqual([false, "running"]);
    if (http) expect(http.emulator.count(http.writes)).toBe(2);
  });

  test("a second power-off does not switch it on again", async () => {
    const { off, isOff } = await stage();
    await off();
    await off();
    expect(await isOff()).toBe(true);
  });

  test.each(["now", "wall"] as const)("nothing is sent once `%s` alone has passed the deadline", async (hand) => {
    const { ref, clock, off, isOff } = await stage();
    const deadline = plus(nowOn(clock), 60_000);
    clock.skip(70_000, hand);
    expect(await off(ref, deadline)).toEqual({ result: "retry", detail: expect.stringContaining("too old") });
    expect(await isOff()).toBe(false);
  });

  test("a source that does not answer proves nothing, though its machine is off", async () => {
    const { source, ref, read, put, unplug } = await stage();
    await put("off");
    expect((await read()).power).toBe("off");
    await unplug();
    const { power, detail } = await read();
    expect([power, detail]).toEqual(["unknown", expect.not.stringContaining("bug")]);
    expect((await source.power.powerOn(ref, NEVER)).result).not.toBe("done");
  });

  if (harness.credentials.includes("wrong"))
    test("wrong credentials are named as the cause, and no secret is repeated", async () => {
      const { read, off, isOff } = await stage("wrong");
      const said = [await read(), await off()];
      expect(said).toMatchObject([{ power: "unknown", failure: "refused" }, { result: "refused" }]);
      expect(JSON.stringify(said)).not.toMatch(new RegExp(`wrong-secret|${harness.secret}`));
      expect(await isOff()).toBe(false);
    });

  if (harness.credentials.includes("readOnly"))
    test("read-only credentials read, and their write is refused", async () => {
      const { read, off, isOff } = await stage("readOnly");
      expect([(await off()).result, (await read()).power, await isOff()]).toEqual(["refused", "running", false]);
    });

  if (harness.locks)
    test("a wrong password is tried once, however many ask, and again only after 15 minutes", async () => {
      const { source, clock, read, off, failedLogins } = await stage("wrong");
      const askAll = () => Promise.all([read(), read(), read(), off(), source.power.list?.()]);
      await askAll();
      const once = failedLogins?.();
      clock.skip(890_000);
      await askAll();
      expect([once, failedLogins?.()]).toEqual([1, 1]);
      clock.skip(11_000);
      await askAll();
      expect(failedLogins?.()).toBe(2);
    });

  if (harness.hasUuids) {
    test("its list gives the machine's UUID, and the place at which it reads", async () => {
      const { source, ref } = await stage();
      const own = (await source.power.list?.())?.filter(({ uuids }) => uuids?.some((uuid) => isSameUuid(uuid, ref.id)));
      expect(own).toMatchObject([{ id: ref.place, power: "running" }]);
    });

    test("a place that holds another machine is not read as this one, and is not switched", async () => {
      const { source, ref, read, off, put, isOff } = await stage();
      const other = { ...ref, id: "0a7c41e9-5d2b-46f0-8123-456789abcdef" };
      expect([(await off(other)).result, await isOff()]).toEqual(["retry", false]);
      await put("off");
      expect(await read(other)).toMatchObject({ power: "unknown", detail: expect.stringContaining("another machine") });
      expect([(await source.power.powerOn(other, NEVER)).result, await isOff()]).toEqual(["retry", true]);
    });
  }

  if (harness.isHttp)
    describe.each([...UNANSWERED, ["throttling", { kind: "throttle" }] as [string, Injection]])(
      "%s",
      (_name, fault) => {
        const isHang = fault.kind === "hang";

        test("is unknown to a read", async () => {
          const { read, put, http } = await stage("right", isHang ? { timeouts: { readMs: 80, writeMs: 80 } } : {});
          await put("off");
          http?.emulator.inject({ ...fault, times: ALWAYS });
          expect(await read()).toMatchObject({ power: "unknown", detail: expect.not.stringMatching(/<html|bug/) });
        });

        test("leaves a write in doubt unless it was turned away, and that is sent once", async () => {
          const { off, http } = await stage("right", isHang ? { timeouts: { readMs: 4_000, writeMs: 500 } } : {});
          http?.emulator.inject({ ...fault, action: http.writes, times: ALWAYS });
          expect((await off()).result).toBe(fault.kind === "throttle" ? "retry" : "unknown");
          await sleep(20);
          expect(http?.emulator.count(http.writes)).toBe(1);
        });
      },
    );
}
