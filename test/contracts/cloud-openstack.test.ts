import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { recogniserOf } from "../../src/providers/index.ts";
import { fetchTrusting } from "../../src/providers/trust.node.ts";
import { issueCertificates } from "../lab/certificates.ts";
import { ALWAYS } from "../lab/emulators/faults.ts";
import { type OpenStackEmulator, startOpenStack } from "../lab/emulators/openstack.ts";
import { OS_APPLICATION_CREDENTIAL, OS_PASSWORD } from "../lab/emulators/openstack-keystone.ts";
import { deleteFromDatabase, deleteLeavingOrphans, loseHost, novaRecord } from "../lab/emulators/openstack-state.ts";
import { DEFAULT_ACCOUNT } from "../lab/world.ts";
import { cloudContract } from "./cloud-contract.ts";
import { type CloudHarness, canned, NEVER, stage } from "./cloud-harness.ts";

const recogniser = recogniserOf({});

const ID = "3f6c1d52-8a47-4be0-9c15-7d20e4a9b861";
const APPLICATION = {
  OS_PASSWORD: undefined,
  OS_APPLICATION_CREDENTIAL_ID: OS_APPLICATION_CREDENTIAL.id,
  OS_APPLICATION_CREDENTIAL_SECRET: OS_APPLICATION_CREDENTIAL.secret,
};

const openstack: CloudHarness<OpenStackEmulator> = {
  provider: "openstack",
  start: startOpenStack,
  powers: {
    running: "running",
    starting: "changing",
    stopping: "changing",
    rebooting: "changing",
    migrating: "changing",
    terminating: "changing",
    off: "off",
    hibernated: "suspended",
    terminated: "missing",
    purged: "missing",
  },
  absent: { machine: ID, disk: ID.replace("3f", "4e") },
  calls: {
    readMachine: /^GET \/servers\/(detail|\{id\})$/,
    readDisk: /^GET \/volumes/,
    detach: /^DELETE /,
    powerOff: /os-stop$/,
    powerOn: /os-start$/,
  },
  credentials: {
    none: { OS_AUTH_URL: undefined, OS_PASSWORD: undefined },
    bad: { OS_PASSWORD: "wrong" },
    readOnly: { OS_USERNAME: "reader" },
    otherProject: { OS_USERNAME: "stranger", OS_PROJECT_NAME: "other" },
  },
  signingIn({ emulator, connect }, meanwhile) {
    emulator.keystone.before(/tokens/, meanwhile);
    return connect();
  },
  credentialVariable: "OS_PASSWORD",
  secret: OS_PASSWORD,
  endpoint: (url) => ({
    OS_COMPUTE_ENDPOINT_OVERRIDE: `${url}/compute`,
    OS_BLOCK_STORAGE_ENDPOINT_OVERRIDE: `${url}/volume`,
  }),
  errorBody: (message) => JSON.stringify({ badRequest: { code: 400, message } }),
};

cloudContract(openstack);

/** A running server that holds a volume. */
async function scene() {
  const lab = await stage(openstack);
  const machine = lab.addMachine();
  const disk = lab.addDisk(machine);
  return {
    ...lab,
    machine,
    disk,
    record: novaRecord(lab.world.machine(machine.id)),
    read: async (cloud = lab.cloud) => (await cloud.power.read([machine], "proof"))[0],
    detach: (cloud = lab.cloud, deadline = NEVER) => cloud.disks.detach({ disk, machine, force: false }, deadline),
    holders: () => lab.world.disk(disk.id).holders.map(({ machineId }) => machineId),
  };
}

const state = (status: string, vmState?: string, task?: string | null, power?: number) => ({
  status,
  "OS-EXT-STS:vm_state": vmState,
  "OS-EXT-STS:task_state": task,
  "OS-EXT-STS:power_state": power,
});

test.each([
  [`openstack:///${ID}`, ID],
  [`openstack://RegionOne/${ID}`, ID, "RegionOne"],
  [`openstack:///eu-de-1/${ID.toUpperCase()}`, ID, "eu-de-1"],
  [`openstack:///${ID}/action`, undefined],
  [`openstack:///a/b/${ID}`, undefined],
  [ID, undefined],
])("the provider id %s", (providerId, id, zone) => {
  expect(recogniser.machineOfProviderId(providerId)).toEqual(id && { provider: "openstack", id, zone });
});

test("Cinder's driver is recognised, and Manila's is not", () => {
  const ref = { provider: "openstack", id: ID };
  expect(recogniser.diskOfDriver("cinder.csi.openstack.org", ID)).toEqual(ref);
  expect(recogniser.machineOfDriver("cinder.csi.openstack.org", ID)).toEqual(ref);
  expect(recogniser.diskOfDriver("nfs.manila.csi.openstack.org", ID)).toBeUndefined();
});

describe("a server", () => {
  test.each<[...Parameters<typeof state>, string]>([
    ["SHELVED_OFFLOADED", "shelved_offloaded", null, 4, "off"],
    ["SHELVED_OFFLOADED", "shelved_offloaded", "spawning", 4, "changing"],
    ["SHELVED", "shelved", null, 4, "changing"],
    ["SHUTOFF", "stopped", "rebooting_hard", 4, "changing"],
    ["SHUTOFF", "stopped", null, 1, "unknown"],
    ["SHUTOFF", "stopped", null, 0, "unknown"],
    ["SHUTOFF", "stopped", undefined, 4, "unknown"],
    ["SHUTOFF", undefined, undefined, undefined, "unknown"],
    ["ACTIVE", "active", "powering-off", 1, "changing"],
    ["ACTIVE", "active", "image_uploading", 1, "running"],
    ["ACTIVE", "active", null, 4, "running"],
    ["ACTIVE", "active", null, 3, "suspended"],
    ["PAUSED", "paused", null, 3, "suspended"],
    ["RESCUE", "rescued", null, 1, "changing"],
    ["VERIFY_RESIZE", "resized", null, 4, "changing"],
    ["ERROR", "error", null, 4, "unknown"],
    ["UNKNOWN", "stopped", null, 4, "unknown"],
    ["SOFT_DELETED", "soft-delete", null, 4, "unknown"],
    ["DELETED", "deleted", null, 0, "unknown"],
  ])("%s, %s, task %s, power %s is %s", async (status, vmState, task, powerState, power) => {
    const { record, read, machine } = await scene();
    record.shows = state(status, vmState, task, powerState);
    const found = await read();
    expect(found?.power).toBe(power);
    expect(found?.ticket?.includes(machine.id) ?? false).toBe(power === "unknown" || power === "changing");
  });

  test("on a dead host accepts a stop, never finishes it, and has a ticket", async () => {
    const { cloud, world, machine, read } = await scene();
    loseHost(world, machine.id);
    expect(await cloud.power.powerOff(machine, { force: false }, NEVER)).toEqual({ result: "done" });
    expect(await read()).toMatchObject({
      power: "changing",
      ticket: expect.stringContaining("hypervisor may be down"),
    });
  });

  test("that is rebooting makes a stop stale, and one that is locked refuses it", async () => {
    const { cloud, world, machine, record, detach } = await scene();
    world.setPower(machine.id, "rebooting");
    expect(await cloud.power.powerOff(machine, { force: false }, NEVER)).toMatchObject({ result: "stale" });
    record.locked = true;
    const locked = { result: "refused", detail: expect.stringContaining("server unlock") };
    expect([await cloud.power.powerOff(machine, { force: false }, NEVER), await detach()]).toEqual([locked, locked]);
  });

  test("that is off on a dead host cannot be detached from, and the answer says why", async () => {
    const { world, machine, detach } = await scene();
    world.powerOff(machine.id);
    loseHost(world, machine.id);
    expect(await detach()).toEqual({ result: "retry", detail: expect.stringMatching(/host .* is down/) });
  });

  test("that boots from a volume names it, alive or deleted, and it is never detached", async () => {
    const { cloud, world, emulator, machine, addDisk, read } = await scene();
    const [root, bootable, doomed] = [addDisk(machine, { root: true }), addDisk(machine, { root: true }), addDisk()];
    world.machine(machine.id).rootDiskId = root.id;
    world.attach(doomed.id, machine.id, { deleteOnTermination: true });
    expect(await read()).toMatchObject({ rootDisks: [root.id], disksDeletedWithIt: [doomed.id] });
    deleteLeavingOrphans(world, machine.id);
    expect(await read()).toMatchObject({ power: "missing", rootDisks: [root.id] });
    expect(await cloud.disks.detach({ disk: root, machine, force: false }, NEVER)).toMatchObject({ result: "refused" });
    // With no volume on the first device, any that could have been booted from counts.
    world.detach(root.id, machine.id);
    expect(await read()).toMatchObject({ rootDisks: [bootable.id] });
    expect(emulator.count(/^DELETE \/attachments/)).toBe(0);
  });

  test("is not missing on a 404 that does not name it", async () => {
    const { connect, emulator, read } = await scene();
    const cloud = connect({ OS_COMPUTE_ENDPOINT_OVERRIDE: `${emulator.url}/v2.1` });
    expect(await read(cloud)).toMatchObject({ power: "unknown" });
  });
});

describe("a deleted server", () => {
  test("has proof if its host destroyed it, and only its own attachment is deleted", async () => {
    const { cloud, world, machine, disk, read, detach, holders, addMachine } = await scene();
    const other = addMachine();
    world.disk(disk.id).multiAttach = true;
    world.attach(disk.id, other.id);
    deleteLeavingOrphans(world, machine.id);
    expect(await read()).toMatchObject({ power: "missing", deletionProof: expect.stringContaining("req-delete") });
    expect(await cloud.disks.read([disk], "proof")).toMatchObject([{ holders: [{ machine: machine.id }, {}] }]);
    expect(await detach()).toEqual({ result: "done" });
    expect(holders()).toEqual([other.id]);
    expect(await detach()).toMatchObject({ result: "stale" });
  });

  test.each([
    ["deleted from the database alone", "missing", undefined],
    ["whose host failed to destroy it", "missing", "Error"],
    ["whose host is still at work", "changing", null],
  ] as const)("%s has a ticket and no proof, and keeps its attachment", async (_name, power, result) => {
    const { world, machine, record, read, detach, holders } = await scene();
    (result === undefined ? deleteFromDatabase : deleteLeavingOrphans)(world, machine.id);
    record.terminateResult = result;
    const found = await read();
    expect(found).toMatchObject({ power, ticket: expect.stringContaining(machine.id) });
    expect(found?.deletionProof).toBeUndefined();
    expect(await detach()).toMatchObject({ result: "stale" });
    expect(holders()).toEqual([machine.id]);
  });

  test("has no proof once its history is archived, and can still be released on an earlier one", async () => {
    const { world, machine, read, detach } = await scene();
    deleteLeavingOrphans(world, machine.id);
    world.purge(machine.id);
    expect(await read()).not.toHaveProperty("deletionProof");
    expect(await detach()).toEqual({ result: "done" });
  });

  test("is unknown while its history fails to load, and nothing is deleted", async () => {
    const { world, emulator, machine, read, detach, holders } = await scene();
    deleteLeavingOrphans(world, machine.id);
    emulator.inject({ kind: "error", action: /instance-actions/, times: ALWAYS });
    expect(await read()).toMatchObject({ power: "unknown" });
    expect(await detach()).toMatchObject({ result: "retry" });
    expect(holders()).toEqual([machine.id]);
  });

  test.each(["attaching", "detaching"] as const)("is not waited for to finish %s", async (left) => {
    const { cloud, world, machine, disk, detach, holders } = await scene();
    deleteLeavingOrphans(world, machine.id);
    Object.assign(world.holder(disk.id, machine.id) ?? {}, { state: left });
    expect(await cloud.disks.read([disk], "proof")).toMatchObject([
      { holders: [{ machine: machine.id, state: "attached" }] },
    ]);
    expect(await detach()).toEqual({ result: "done" });
    expect(holders()).toEqual([]);
  });

  test.each([
    [404, "itemNotFound"],
    [409, "conflictingRequest"],
    [429, "overLimit"],
  ])("with two attachments is not called unchanged when the second deletion gets a %i", async (code, kind) => {
    const { connect, world, machine, disk, detach } = await scene();
    deleteLeavingOrphans(world, machine.id);
    const second = ID.replace("3f", "4e");
    const attachments = [ID, second].map((id) => ({
      id,
      status: "attached",
      instance: machine.id,
      volume_id: disk.id,
    }));
    const volume = { id: disk.id, status: "in-use", bootable: "false", attachments: [] };
    const cinder = await canned(({ url }) =>
      url.endsWith(second)
        ? { status: code, body: JSON.stringify({ [kind]: { code, message: second } }) }
        : { body: JSON.stringify({ attachments, volume }) },
    );
    expect(await detach(connect({ OS_BLOCK_STORAGE_ENDPOINT_OVERRIDE: cinder.url }))).toEqual({
      result: "unknown",
      detail: expect.stringContaining("Deleted 1 of the 2 attachments"),
    });
  });

  test("keeps its attachment if the deadline passes between the calls of a detach", async () => {
    const { cloud, world, emulator, machine, detach, holders, skip, deadlineIn } = await scene();
    deleteLeavingOrphans(world, machine.id);
    emulator.before(/instance-actions/, () => skip(70_000, "now"));
    expect(await detach(cloud, deadlineIn(60_000))).toMatchObject({ result: "retry" });
    expect(holders()).toEqual([machine.id]);
  });

  test("cannot be released with an application credential, and the answer says why", async () => {
    const { connect, emulator, world, machine, detach } = await scene();
    deleteLeavingOrphans(world, machine.id);
    const detail = expect.stringMatching(/application credential.*password/);
    expect(await detach(connect(APPLICATION))).toEqual({ result: "refused", detail });
    emulator.inject({ kind: "error", action: "DELETE /attachments/{id}" });
    expect(await detach()).toMatchObject({ result: "unknown" });
    expect(emulator.count("DELETE /attachments/{id}")).toBe(2);
  });
});

test("the reservation of a shelved server is released through Nova", async () => {
  const { cloud, world, machine, disk, record, detach, holders } = await scene();
  world.powerOff(machine.id);
  record.shows = state("SHELVED_OFFLOADED", "shelved_offloaded", null, 4);
  Object.assign(world.holder(disk.id, machine.id) ?? {}, { state: "attaching" });
  expect(await cloud.disks.read([disk], "proof")).toMatchObject([{ holders: [{ state: "attached" }] }]);
  expect([await detach(), holders()]).toEqual([{ result: "done" }, []]);
});

test("an attachment that only Cinder knows is left alone while its server exists", async () => {
  const { world, machine, detach, holders } = await scene();
  world.machine(machine.id).disks.clear();
  expect(await detach()).toEqual({ result: "refused", detail: expect.stringContaining("operator") });
  expect(holders()).toEqual([machine.id]);
});

test("a survey of thousands is paged, and a few servers in a large project are read by id", async () => {
  const { cloud, emulator, addMachine } = await stage(openstack);
  const machines = Array.from({ length: 3_000 }, () => addMachine());
  expect((await cloud.power.read(machines, "survey")).every(({ power }) => power === "running")).toBe(true);
  expect(emulator.counts()).toEqual({ "GET /servers/detail": 15 });
  for (const _ of [1, 2]) {
    expect(await cloud.power.read(machines.slice(0, 20), "proof")).toMatchObject(Array(20).fill({ power: "running" }));
  }
  expect(emulator.counts()).toEqual({ "GET /servers/detail": 16, "GET /servers/{id}": 40 });
});

describe("the token", () => {
  test("is shared, and renewed before it expires", async () => {
    const { emulator, read, skip } = await scene();
    await Promise.all([read(), read(), read()]);
    skip(40 * 60_000);
    await read();
    expect(emulator.keystone.count()).toBe(1);
    skip(10 * 60_000);
    await read();
    expect(emulator.keystone.count()).toBe(2);
  });

  test("serves on while Keystone is down", async () => {
    const { emulator, read, skip } = await scene();
    await read();
    skip(50 * 60_000);
    emulator.keystone.inject({ kind: "error", times: ALWAYS });
    expect(await read()).toMatchObject({ power: "running" });
  });

  test("is replaced after a 401, and only then is a write sent again", async () => {
    const { cloud, emulator, machine, read } = await scene();
    await read();
    emulator.keystone.tokens.clear();
    expect(await read()).toMatchObject({ power: "running" });
    emulator.keystone.tokens.clear();
    expect(await cloud.power.powerOff(machine, { force: false }, NEVER)).toEqual({ result: "done" });
    expect(emulator.calls.filter(({ action }) => /os-stop/.test(action))).toMatchObject([
      { status: 401 },
      { status: 202 },
    ]);
  });

  test("that fails to come leaves a write unsent", async () => {
    const { emulator, detach } = await scene();
    emulator.keystone.inject({ kind: "drop" });
    expect(await detach()).toMatchObject({ result: "retry" });
    expect(emulator.calls).toEqual([]);
  });

  test("that is replaced only after the deadline does not bring a second write", async () => {
    const { cloud, emulator, read, detach, skip, deadlineIn } = await scene();
    await read();
    emulator.keystone.tokens.clear();
    emulator.keystone.before(/tokens/, () => skip(70_000, "wall"));
    expect(await detach(cloud, deadlineIn(60_000))).toMatchObject({ result: "retry" });
    expect(emulator.calls.filter(({ action }) => /^DELETE/.test(action))).toMatchObject([{ status: 401 }]);
  });

  test("is not asked for again at once with a password that was rejected", async () => {
    const { connect, emulator, read, skip } = await scene();
    const cloud = connect({ OS_PASSWORD: "wrong" });
    for (const _ of [1, 2, 3]) await read(cloud);
    expect(emulator.keystone.count()).toBe(1);
    skip(61_000);
    await read(cloud);
    expect(emulator.keystone.count()).toBe(2);
  });
});

describe("the catalog", () => {
  test("tells the region where none is set, and a server of another is never missing", async () => {
    const { connect, ref } = await scene();
    const [near, far] = ["RegionOne", "far"].map((zone) => ({ ...ref(ID), zone }));
    const covered = (cloud) => [near, far, ref(ID)].map(cloud.covers);
    expect(covered(connect({}, {}, { openstack: { region: "far" } }))).toEqual([false, true, true]);
    const cloud = connect({ OS_REGION_NAME: undefined });
    expect(await cloud.power.read([near, far], "proof")).toMatchObject([{ power: "missing" }, { power: "unknown" }]);
    expect(covered(cloud)).toEqual([true, false, true]);
  });

  test.each([
    [{}, "unknown", /RegionOne, far.*OS_REGION_NAME/],
    [{ OS_REGION_NAME: "nowhere" }, "unknown", /OS_REGION_NAME/],
    [{ OS_INTERFACE: "admin" }, "unknown", /OS_INTERFACE/],
    [{ OS_REGION_NAME: "RegionOne" }, "running", /ACTIVE/],
    [{ OS_INTERFACE: "internalURL" }, "running", /ACTIVE/],
  ])("of two regions, with %j, gives %s", async (env, power, detail) => {
    const { connect, emulator, read } = await scene();
    emulator.catalog[0]?.endpoints.push(
      { interface: "public", region_id: "far", url: `${emulator.url}/far` },
      { interface: "internal", region_id: "RegionOne", url: `${emulator.url}/compute/` },
    );
    expect(await read(connect(env))).toMatchObject({ power, detail: expect.stringMatching(detail) });
  });
});

describe("clouds.yaml", () => {
  const host = (files: Record<string, string>) => ({
    readFile: async (path: string) => files[path] ?? Promise.reject(new Error("ENOENT")),
  });
  const BARE = { OS_AUTH_URL: undefined, OS_PASSWORD: undefined, HOME: "/home/a" };
  const entry = (url: string, more = {}) =>
    stringify({
      clouds: { prod: { auth: { auth_url: url, username: "member", project_id: DEFAULT_ACCOUNT }, ...more } },
    });
  const secure = (password: string) => `\uFEFFclouds:\r\n  prod:\r\n    auth: { password: ${password} }\r\n`;

  test.each([".", "/home/a/.config/openstack", "/etc/openstack"])("is found in %s, with secure.yaml", async (dir) => {
    const { connect, emulator, read } = await scene();
    const files = { [`${dir}/clouds.yaml`]: entry(emulator.keystone.url), [`${dir}/secure.yml`]: secure("old") };
    const cloud = connect({ ...BARE, OS_CLOUD: "prod" }, host(files));
    expect(await read(cloud)).toMatchObject({ power: "unknown", detail: expect.stringContaining('"prod"') });
    files[`${dir}/secure.yml`] = secure(OS_PASSWORD);
    expect(await read(cloud)).toMatchObject({ power: "running" });
  });

  test("takes OS_PASSWORD for OS_CLOUD, but not for a cloud that the config names", async () => {
    const { connect, emulator, read } = await scene();
    const [env, files] = [{ OS_CLIENT_CONFIG_FILE: "/c" }, host({ "/c": entry(emulator.keystone.url) })];
    expect(await read(connect({ ...env, OS_CLOUD: "prod" }, files))).toMatchObject({ power: "running" });
    const named = connect(env, files, { openstack: { cloud: "prod" } });
    expect(await read(named)).toMatchObject({ power: "unknown", detail: expect.stringContaining("Set password in") });
  });

  test("keeps a value that looks like a number as it is written", async () => {
    const { connect, read } = await scene();
    const { url, requests } = await canned(() => ({ status: 401, body: "" }));
    await read(connect({ OS_CLOUD: "prod" }, host({ "./clouds.yaml": entry(url), "./secure.yaml": secure("01e3") })));
    expect(requests.map(({ body }) => body)).toEqual([expect.stringContaining('"password":"01e3"')]);
  });

  test.each([
    [undefined, /OS_CLIENT_CONFIG_FILE/],
    ["clouds:\n  prod:\n    password: hunter2: [", /not valid YAML. Check line 3/],
    ["clouds: [hunter2]", /not laid out/],
    ["clouds: { test: {} }", /no cloud "prod".*: test/],
    ["clouds: { prod: { auth_type: v3oidcpassword } }", /auth_type/],
    ["clouds: { prod: { auth: { auth_url: hunter2 } } }", /auth_url .* must be an http/],
  ])("%j is refused, and never quoted", async (text, message) => {
    const { connect, read } = await scene();
    const found = await read(connect({ OS_CLOUD: "prod" }, host(text ? { "./clouds.yaml": text } : {})));
    expect(found).toMatchObject({ power: "unknown", detail: expect.stringMatching(message) });
    expect(found?.detail).not.toContain("hunter2");
  });

  test("names a private CA, which is trusted, and no other", async () => {
    const { connect, emulator, machine, read } = await scene();
    const [tls, other] = await Promise.all([issueCertificates(), issueCertificates()]);
    const server = createServer(tls, (request, response) =>
      request.method === "POST"
        ? response.writeHead(202).end()
        : response.end(JSON.stringify({ server: { id: machine.id, status: "ACTIVE" } })),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    const compute_endpoint_override = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const trusting = (cacert?: string) => {
      const clouds = entry(emulator.keystone.url, { cacert, compute_endpoint_override });
      const files = { "./clouds.yaml": clouds, "/own.pem": tls.ca, "/other.pem": other.ca };
      return connect({ OS_CLOUD: "prod" }, { ...host(files), fetchTrusting });
    };
    expect(await read(trusting("/own.pem"))).toMatchObject({ power: "running" });
    expect(await trusting("/own.pem").power.powerOn(machine, NEVER)).toEqual({ result: "done" });
    for (const cacert of [undefined, "/other.pem", "/absent.pem"]) {
      expect(await read(trusting(cacert))).toMatchObject({
        power: "unknown",
        detail: expect.stringContaining("cacert"),
      });
    }
  });
});
