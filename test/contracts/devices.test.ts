// BMCs and hypervisors that are reached over HTTP. Those that take a program are in test/ci, against the real ones.
import { X509Certificate } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { issueCertificates } from "../lab/certificates.ts";
import { LOGIN, READER } from "../lab/emulators/devices.ts";
import { ALWAYS } from "../lab/emulators/faults.ts";
import { PVE_CALLS, PVE_SECRET, PVE_TOKENS, startProxmox } from "../lab/emulators/proxmox.ts";
import { RESET, SYSTEM, startBmc } from "../lab/emulators/redfish.ts";
import { startRobot } from "../lab/emulators/robot.ts";
import { POWER_CALL, startVcenter } from "../lab/emulators/vsphere.ts";
import { createWorld, uuidOf } from "../lab/world.ts";
import { canned, NEVER, skippingClock } from "./cloud-harness.ts";
import { sourceContract, sourceOf } from "./source-contract.ts";

const LOGINS = {
  right: LOGIN,
  wrong: { ...LOGIN, password: "wrong-secret" },
  readOnly: { ...LOGIN, username: READER },
};
const COMMON = { credentials: ["wrong", "readOnly"], secret: LOGIN.password, isHttp: true };

/** One machine behind an emulator. `describeIt` gives its place, and the config. */
async function rigOf(provider: string, start, describeIt) {
  const world = createWorld();
  const machine = world.addMachine({ provider, name: "db-1" });
  const emulator = await start(world, machine);
  onTestFinished(emulator.close);
  const { place, nowhere, writes, section, ...rest } = describeIt(emulator, machine);
  const ref = { provider, id: uuidOf(machine), place, tie: "uuid" };
  const connect = (credentials = "right", host = {}, more = {}) =>
    sourceOf(provider, { ...section(credentials), ...more }, host);
  const source = connect();
  const rig = {
    world,
    machine,
    emulator,
    source,
    ref,
    absent: { ...ref, id: uuidOf({ id: "absent" }), place: nowhere },
    connect,
    put: (state) => world.setPower(machine.id, state),
    isOff: () => machine.power === "off",
    unplug: () => emulator.inject({ kind: "drop", times: ALWAYS }),
    failedLogins: () => emulator.state.failedLogins,
    http: { emulator, writes },
    read: async (from = source) => (await from.power.read([rig.ref], "proof"))[0],
    off: (from = source) => from.power.powerOff(rig.ref, { force: false }, NEVER),
    ...rest,
  };
  return rig;
}

describe("Redfish", () => {
  const start = (tls?) =>
    rigOf(
      "redfish",
      (world, machine) => startBmc(world, machine, tls),
      ({ url }) => ({
        place: url + SYSTEM,
        nowhere: `${url}/redfish/v1/Systems/2`,
        writes: RESET,
        section: (credentials) => ({ endpoints: [url], ...LOGINS[credentials] }),
      }),
    );
  const powers = {
    running: "running",
    off: "off",
    starting: "changing",
    stopping: "changing",
    hibernated: "suspended",
    terminated: "unknown",
  };
  sourceContract({ ...COMMON, start, powers, locks: true, hasUuids: true });

  test("where the BMC offers only a button that toggles, nothing is sent", async () => {
    const { emulator, read, off } = await start();
    emulator.state.resetTypes = ["PushPowerButton", "GracefulShutdown"];
    expect((await read()).cannotStop).toContain("ForceOff");
    expect([(await off()).result, emulator.count(RESET)]).toEqual(["refused", 0]);
  });

  test("a proof is one call, and a fence that has just read makes one more", async () => {
    const { emulator, read, off } = await start();
    await read();
    await off();
    expect(emulator.calls.map(({ action, params }) => params.ResetType ?? action)).toEqual([
      `GET ${SYSTEM}`,
      "ForceOff",
    ]);
  });

  test("a BMC that is down spoils only its own entry, and one that is named twice is listed once", async () => {
    const { emulator, connect } = await start();
    const dead = await canned(() => ({ body: "" }));
    await dead.close();
    const listed = await connect(
      "right",
      {},
      { endpoints: [dead.url, emulator.url, emulator.url + SYSTEM] },
    ).power.list();
    expect(listed.map(({ id, power }) => [id, power])).toEqual([
      [dead.url, "unknown"],
      [emulator.url + SYSTEM, "running"],
    ]);
  });

  test("a reply cannot send the password to another host", async () => {
    const { emulator, connect } = await start();
    const { url } = await canned(() => ({
      body: JSON.stringify({ Members: [{ "@odata.id": emulator.url + SYSTEM }] }),
    }));
    expect(await connect("right", {}, { endpoints: [url] }).power.list()).toMatchObject([{ power: "unknown" }]);
    expect(emulator.calls).toEqual([]);
  });

  test("a mapping may name just the BMC", async () => {
    const { emulator, connect, put } = await start();
    const { mapped, power } = connect("right", {}, { endpoints: undefined, machines: { "DB-1": emulator.url } });
    put("off");
    const ref = { provider: "redfish", ...mapped.get("db-1"), tie: "mapping" };
    expect(await power.read([ref], "proof")).toMatchObject([{ id: "db-1", power: "off" }]);
  });

  test("a password that was once taken is tried again after a minute, and a new one at once", async () => {
    const { connect, read, failedLogins } = await start();
    let password = "wrong-secret";
    const clock = skippingClock();
    const source = connect(
      "right",
      { clock, readFile: async () => `${password}\r\n` },
      { password: undefined, passwordFile: "p" },
    );
    await read(source);
    password = LOGIN.password;
    expect([(await read(source)).power, failedLogins()]).toEqual(["running", 1]);

    const replies = [200, 401, 200];
    const busy = await canned(() => ({ status: replies.shift() ?? 401, body: '{"PowerState":"On"}' }));
    const flaky = connect("right", { clock }, { endpoints: [busy.url] });
    const ask = async () =>
      (await flaky.power.read([{ provider: "redfish", id: "a", place: busy.url + SYSTEM }], "proof"))[0].power;
    expect([await ask(), await ask(), await ask()]).toEqual(["running", "unknown", "unknown"]);
    clock.skip(61_000);
    expect(await ask()).toBe("running");
  });

  test("a rejection that comes after the read has given up still counts", async () => {
    const { emulator, connect, read, failedLogins } = await start();
    const source = connect("wrong", { timeouts: { readMs: 500, writeMs: 500 } });
    const answer = {};
    emulator.before(/GET/, () => new Promise((resolve) => Object.assign(answer, { now: resolve })));
    expect((await read(source)).detail).toContain("did not answer");
    answer.now();
    expect([(await read(source)).detail, failedLogins()]).toEqual([expect.stringContaining("spare the account"), 1]);
  });

  test("events in any number spend a small budget, and leave a proof its own", async () => {
    const { emulator, connect, ref, read } = await start();
    const source = connect("right", { clock: { ...skippingClock(), now: () => 0 } });
    for (let n = 0; n < 200; n++) await source.power.read([ref], "hint");
    expect([emulator.count(), (await read(source)).power]).toEqual([50, "running"]);
  });

  test("TLS is verified, by a CA or a fingerprint, before the password is sent", async () => {
    const [tls, other] = await Promise.all([issueCertificates(), issueCertificates()]);
    const { emulator, connect, read, off } = await start(tls);
    const pinOf = ({ cert }) => new X509Certificate(cert).fingerprint256;
    const trusting = (ca) => connect("right", { readFile: async () => ca }, { caFile: "ca.pem" });
    const pinning = (...fingerprint) => connect("right", {}, { fingerprint });
    for (const source of [connect(), trusting(other.ca), pinning(pinOf(other))])
      expect(await read(source)).toMatchObject({
        power: "unknown",
        detail: expect.stringContaining("redfish.fingerprint"),
      });
    expect(emulator.calls).toEqual([]);

    const pinned = pinning(pinOf(other), `sha256 Fingerprint=${pinOf(tls).toLowerCase()}`);
    for (const source of [trusting(tls.ca), pinned, pinned]) expect((await read(source)).power).toBe("running");
    expect(await off(pinned)).toEqual({ result: "done" });
  });
});

describe("Proxmox", () => {
  const tokens = { right: PVE_TOKENS.full, wrong: "unmoor@pve!fence=wrong-secret", readOnly: PVE_TOKENS.readOnly };
  const start = () =>
    rigOf(
      "proxmox",
      (world) => startProxmox(world),
      (pve, machine) => ({
        vm: pve.add(machine),
        place: "100",
        nowhere: "999",
        writes: /^POST/,
        section: (credentials) => ({ endpoint: pve.url, token: tokens[credentials] }),
      }),
    );
  const powers = {
    running: "running",
    off: "off",
    starting: "changing",
    stopping: "changing",
    migrating: "changing",
    hibernated: "suspended",
    terminated: "missing",
  };
  sourceContract({ ...COMMON, start, powers, secret: PVE_SECRET, hasUuids: true });

  test.each([
    ["stopped, under a backup's lock", "off", { lock: "backup" }, "changing"],
    ["stopped, and wanted by the HA manager", "off", { ha: "started" }, "changing"],
    ["stopped while its host is being fenced", "off", { ha: "fence" }, "changing"],
    ["stopped by the HA manager", "off", { ha: "stopped" }, "off"],
    ["paused", "running", { qmpstatus: "paused" }, "suspended"],
    ["stalled by a kernel panic", "running", { qmpstatus: "guest-panicked" }, "running"],
  ])("a VM that is %s", async (_name, state, change, power) => {
    const { vm, put, read } = await start();
    put(state);
    Object.assign(vm, change);
    expect((await read()).power).toBe(power);
  });

  test("a VM is found on its new host, even if it migrates in the middle of a read", async () => {
    const { vm, emulator, read } = await start();
    emulator.before(PVE_CALLS.status, () => Object.assign(vm, { node: "pve2" }));
    expect((await read()).power).toBe("running");
    expect(emulator.calls.at(-1).params.node).toBe("pve2");
  });

  test("a VM whose host is unreachable is unknown, whatever it was", async () => {
    const { emulator, source, put, read } = await start();
    put("off");
    emulator.down.add("pve1");
    expect(await read()).toMatchObject({ power: "unknown", detail: expect.stringContaining("host cannot be reached") });
    expect(await source.power.list()).toMatchObject([{ id: "100", power: "unknown" }]);
  });

  test("a stop overrules a shutdown, but not under HA, and is not sent to a VM that is locked", async () => {
    for (const [change, result, overrules] of [
      [{}, "done", ["1"]],
      [{ ha: "started" }, "done", [undefined]],
      [{ lock: "backup" }, "refused", []],
    ]) {
      const { vm, emulator, off } = await start();
      Object.assign(vm, change);
      expect((await off()).result).toBe(result);
      const stops = emulator.calls.filter(({ action }) => action === PVE_CALLS.stop);
      expect(stops.map(({ params }) => params["overrule-shutdown"])).toEqual(overrules);
    }
  });

  test("the next endpoint takes over from one that is down", async () => {
    const { emulator, connect, read } = await start();
    const dead = await canned(() => ({ body: "" }));
    await dead.close();
    const source = connect("right", {}, { endpoint: undefined, endpoints: [dead.url, `${emulator.url}/api2/json/`] });
    expect((await read(source)).power).toBe("running");
  });

  test("the token's rights are found out without using them", async () => {
    const { emulator, connect, ref } = await start();
    const grants = await Promise.all(["right", "readOnly"].map((each) => connect(each).grants({ machine: ref })));
    expect([grants.flat().map(({ allowed }) => allowed), emulator.count(/^POST/)]).toEqual([["yes", "no"], 0]);
  });
});

describe("vSphere", () => {
  const start = () =>
    rigOf("vsphere", startVcenter, (vcenter, machine) => ({
      vm: vcenter.add(machine),
      place: "vm-40",
      nowhere: "vm-999",
      writes: POWER_CALL,
      section: (credentials) => ({ endpoint: `${vcenter.url}/sdk`, ...LOGINS[credentials] }),
    }));
  const powers = { running: "running", off: "off", hibernated: "suspended", terminated: "missing" };
  sourceContract({ ...COMMON, start, powers, locks: true, hasUuids: true });

  test.each([[["host-1"]], [["host-1", "host-2"]]])(
    "the last state of a host that vCenter has lost is no proof: %j",
    async (lost) => {
      const { emulator, put, read } = await start();
      put("off");
      expect((await read()).power).toBe("off");
      for (const host of lost) emulator.hosts.set(host, "NOT_RESPONDING");
      put("running");
      expect(await read()).toMatchObject({
        power: "unknown",
        detail: expect.stringContaining("no host that is connected"),
      });
    },
  );

  test("a VM that has migrated is read on its new host, though the old one is down", async () => {
    const { emulator, vm, read } = await start();
    vm.host = "host-2";
    emulator.hosts.set("host-1", "NOT_RESPONDING");
    expect((await read()).power).toBe("running");
  });

  test("one session serves all calls, and one that has ended is replaced", async () => {
    const { emulator, read } = await start();
    await Promise.all([read(), read(), read()]);
    emulator.sessions.clear();
    expect([(await read()).power, emulator.count("POST /api/session")]).toEqual(["running", 2]);
  });
});

describe("Hetzner Robot", () => {
  const start = () =>
    rigOf("robot", startRobot, (robot, { id }) => ({
      ref: { provider: "robot", id: `bm-${id}` },
      absent: { provider: "robot", id: "bm-999999" },
      writes: /^POST/,
      section: (credentials) => ({ endpoint: robot.url, ...LOGINS[credentials] }),
    }));
  sourceContract({ ...COMMON, start, powers: { running: "running", off: "off", terminated: "missing" }, locks: true });

  test("the button that toggles is never pressed", async () => {
    const { emulator, source, ref, off } = await start();
    await off();
    await source.power.powerOn(ref, NEVER);
    const posts = emulator.calls.filter(({ action }) => action.startsWith("POST"));
    expect(posts.map(({ action, params }) => params.type ?? action)).toEqual(["power_long", "POST /wol/{number}"]);
  });

  test("a model that shows no power state is unknown, and is sent nothing", async () => {
    const { emulator, machine, read, off } = await start();
    emulator.older.add(machine.id);
    expect(await read()).toMatchObject({ power: "unknown", detail: expect.stringContaining("not supported") });
    expect([(await off()).result, emulator.count(/^POST/)]).toEqual(["retry", 0]);
  });

  test("an hour of sweeps and events leaves most of the quota to proofs", async () => {
    const { emulator, connect, ref, read } = await start();
    const clock = skippingClock();
    const source = connect("right", { clock });
    let last = [];
    for (let minute = 0; minute < 60; minute++, clock.skip(60_000))
      for (const purpose of ["hint", "survey"]) last = await source.power.read(Array(5).fill(ref), purpose);
    expect(emulator.count()).toBeLessThanOrEqual(150);
    expect([last.at(-1).failure, (await read(source)).power]).toEqual(["rationed", "running"]);
  });
});
