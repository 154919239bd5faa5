import { describe, expect, test } from "vitest";
import { recogniserOf } from "../../src/providers/index.ts";
import { type AzureEmulator, startAzure } from "../lab/emulators/azure.ts";
import { ASSERTION, AZURE_TOKENS, CLIENT_SECRET, TENANT } from "../lab/emulators/entra.ts";
import { SUBSCRIPTION, vmPath } from "../lab/paths.ts";
import { uuidOf } from "../lab/world.ts";
import { cloudContract } from "./cloud-contract.ts";
import { type CloudHarness, canned, clockAt, NEVER, stage } from "./cloud-harness.ts";

const azure: CloudHarness<AzureEmulator> = {
  provider: "azure",
  start: startAzure,
  powers: {
    running: "running",
    starting: "changing",
    stopping: "changing",
    terminating: "changing",
    off: "off",
    hibernated: "suspended",
    terminated: "missing",
  },
  quirks: { idsNameProject: true, hidesMoves: true, provesSingly: true, readsFirst: true },
  absent: { machine: `9.pool.lab.${SUBSCRIPTION}`, disk: `none.lab.${SUBSCRIPTION}` },
  calls: {
    readMachine: /^GetVm/,
    readDisk: /^GetDisk/,
    detach: /^attachDetach/,
    powerOff: /^powerOff/,
    powerOn: /^start/,
  },
  credentials: {
    none: { AZURE_CLIENT_SECRET: undefined },
    bad: { AZURE_CLIENT_SECRET: "wrong-secret" },
    readOnly: { AZURE_CLIENT_ID: "reader" },
    otherProject: { AZURE_CLIENT_ID: "stranger" },
  },
  signingIn({ connect, emulator }, meanwhile) {
    emulator.entra.before("GetToken", meanwhile);
    return connect();
  },
  credentialVariable: "AZURE_CLIENT_SECRET",
  secret: AZURE_TOKENS.full,
  endpoint: (url) => ({ AZURE_RESOURCE_MANAGER_ENDPOINT: url }),
  errorBody: (message) => JSON.stringify({ error: { code: "BadRequest", message } }),
};

cloudContract(azure);

const GROUP = `/subscriptions/${SUBSCRIPTION}/resourceGroups/MC_Shop_(prod).v2/providers/Microsoft.Compute`;
const { machineOfProviderId, diskOfDriver } = recogniserOf({});
const idOf = (path: string) => machineOfProviderId(`azure://${path}`)?.id;

describe("Azure's ids", () => {
  test.each([
    [
      `${GROUP}/virtualMachineScaleSets/Pool_a/virtualMachines/7`,
      `${GROUP}/virtualMachineScaleSets/pool_A/virtualMachines/POOL_a_7`,
    ],
    [`${GROUP}/virtualMachines/flex_1a2b3c4d`, `${GROUP}/virtualMachineScaleSets/flex/virtualMachines/flex_1a2b3c4d`],
    [`${GROUP}/virtualMachines/flex_12345678`, `${GROUP}/virtualMachineScaleSets/flex/virtualMachines/flex_12345678`],
    [`${GROUP}/virtualMachines/db.1`, `${GROUP}/virtualMachines/db.1`.toUpperCase()],
  ])("%s is also spelled %s", (one, other) => {
    expect(idOf(one)).toMatch(/^[a-z0-9._-]+$/);
    expect(idOf(other)).toBe(idOf(one));
  });

  test("no two VMs share one", () => {
    const paths = [
      "virtualMachines/7.pool",
      "virtualMachines/pool_7",
      "virtualMachineScaleSets/pool/virtualMachines/7",
    ];
    expect(new Set(paths.map((path) => idOf(`${GROUP}/${path}`))).size).toBe(3);
  });

  test("one with odd characters leads back to its path", async () => {
    const { connect, ref } = await stage(azure);
    const { url, requests } = await canned(() => ({ status: 500, body: "" }));
    await connect(azure.endpoint(url)).power.read([ref(idOf(`${GROUP}/virtualMachines/db.1`))], "proof");
    expect(decodeURIComponent(requests[0].url.split("?")[0]).toLowerCase()).toBe(
      `${GROUP}/virtualMachines/db.1`.toLowerCase(),
    );
  });

  test.each(["virtualMachines/..", "virtualMachines/a?b", "virtualMachines/a%2Fb", "virtualMachines", "disks/a"])(
    "%s is no VM",
    (path) => expect(idOf(`${GROUP}/${path}`)).toBeUndefined(),
  );

  test("a snapshot is no disk", () => {
    expect(diskOfDriver("disk.csi.azure.com", `${GROUP}/snapshots/a`)).toBeUndefined();
  });
});

describe("Azure's traps", () => {
  test.each([
    [{ deallocated: "yes" }, "off"],
    [{ provisioning: "updating" }, "changing"],
    [{ provisioning: "creating" }, "changing"],
    [{ provisioning: "failed/InternalOperationError" }, "unknown"],
  ])("a stopped VM with %o is %s", async (tags, power) => {
    const { cloud, addMachine } = await stage(azure);
    expect(await cloud.power.read([addMachine({ power: "off", tags })], "proof")).toMatchObject([{ power }]);
  });

  test("a VM outside a scale set is read, stopped, and known by what a stop destroys", async () => {
    const { cloud, world, addMachine, addDisk } = await stage(azure);
    const machine = addMachine({ id: `db.lab.${SUBSCRIPTION}`, tags: { ephemeral: "yes" } });
    const disk = addDisk();
    world.attach(disk.id, machine.id, { deleteOnTermination: true });
    expect(await cloud.power.powerOff(machine, { force: false }, NEVER)).toEqual({ result: "done" });
    expect(await cloud.power.read([machine], "survey")).toMatchObject([
      { power: "off", stopErasesStorage: true, disksDeletedWithIt: [disk.id] },
    ]);
  });

  test("a resource group that is not found says nothing of the VM", async () => {
    const { cloud, ref } = await stage(azure);
    expect(await cloud.power.read([ref(`db.other.${SUBSCRIPTION}`)], "proof")).toMatchObject([
      { power: "unknown", detail: expect.stringContaining("ResourceGroupNotFound") },
    ]);
  });

  test("a shared disk shows every holder", async () => {
    const { cloud, world, addMachine, addDisk } = await stage(azure);
    const [one, other] = [addMachine(), addMachine()];
    const disk = addDisk(one, { multiAttach: true });
    world.attach(disk.id, other.id);
    expect(await cloud.disks.read([disk], "proof")).toMatchObject([
      { holders: [{ machine: one.id }, { machine: other.id }] },
    ]);
  });

  test.each([
    [{ properties: { diskState: "Attached" } }],
    [{ managedBy: "/subscriptions/x/somethingElse", properties: { diskState: "Attached" } }],
  ])("a disk whose holder cannot be read is not free: %o", async (fields) => {
    const { connect, ref } = await stage(azure);
    const { url } = await canned((request) => ({ body: JSON.stringify({ id: request.url.split("?")[0], ...fields }) }));
    expect(await connect(azure.endpoint(url)).disks.read([ref(azure.absent.disk)], "proof")).toMatchObject([
      { state: "unknown", detail: expect.stringContaining("names no VM") },
    ]);
  });

  test("a write for a VM that has been replaced is not sent, and one that may have reached the new VM says so", async () => {
    const { cloud, world, emulator, addMachine } = await stage(azure);
    const { id, provider } = addMachine();
    const aimed = () => ({ id, provider, incarnation: uuidOf(world.machine(id)) });
    const old = aimed();
    world.recreate(id);
    expect(await cloud.power.powerOff(old, { force: false }, NEVER)).toMatchObject({ result: "stale" });
    expect(emulator.count(azure.calls.powerOff)).toBe(0);
    emulator.before(azure.calls.powerOff, () => world.recreate(id));
    expect(await cloud.power.powerOff(aimed(), { force: false }, NEVER)).toMatchObject({ result: "misdirected" });
  });

  test("however often a VM is asked about, the driver keeps six reads at once and four a minute", async () => {
    const { connect, emulator, addMachine } = await stage(azure);
    const machine = addMachine();
    let nowMs = 0;
    const cloud = connect({}, { clock: clockAt(() => nowMs) });
    for (; nowMs < 45_000; nowMs += 500)
      for (const purpose of ["proof", "hint", "survey"] as const) await cloud.power.read([machine], purpose);
    expect(emulator.count("GetVm")).toBeLessThanOrEqual(30 + 8 * 0.75);
    expect(await cloud.power.read([machine], "proof")).toMatchObject([{ power: "unknown", failure: "rationed" }]);
    expect(await cloud.power.powerOn(machine, NEVER)).toEqual({ result: "done" });
  });

  test.each([
    [{}, "yes"],
    [azure.credentials.readOnly, "no"],
  ])("what %o may do is read from its roles: %s", async (env, allowed) => {
    const { connect, addMachine } = await stage(azure);
    expect(await connect(env).grants({ machine: addMachine() })).toMatchObject([
      { what: "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/powerOff/action", allowed },
      { allowed },
      { allowed },
    ]);
  });

  test("a source covers its own subscriptions, and maps a node by a resource id", async () => {
    const { connect, addMachine, ref } = await stage(azure);
    const machine = addMachine();
    const cloud = connect({}, {}, { azure: { subscriptions: [SUBSCRIPTION], machines: { db: vmPath(machine.id) } } });
    expect([cloud.covers(machine), cloud.covers(ref(`db.lab.${TENANT}`))]).toEqual([true, false]);
    expect(cloud.mapped.get("db")).toEqual({ id: machine.id });
  });
});

describe("signing in to Azure", () => {
  const none = azure.credentials.none;
  const STS_REPLY = `<GetWebIdentityTokenResponse><GetWebIdentityTokenResult><WebIdentityToken>${ASSERTION}</WebIdentityToken></GetWebIdentityTokenResult></GetWebIdentityTokenResponse>`;

  async function powerWith(make: (lab: Awaited<ReturnType<typeof stage<AzureEmulator>>>) => unknown) {
    const lab = await stage(azure);
    const cloud = (await make(lab)) as typeof lab.cloud;
    const [{ power, detail }] = await cloud.power.read([lab.addMachine()], "proof");
    return power === "running" ? power : detail;
  }

  test("with a service account's token", async () => {
    const env = { ...none, AZURE_FEDERATED_TOKEN_FILE: "/token" };
    expect(await powerWith(({ connect }) => connect(env, { readFile: async () => `${ASSERTION}\n` }))).toBe("running");
  });

  test("as a Lambda's role", async () => {
    const { url, requests } = await canned(() => ({ body: STS_REPLY }));
    const lambda = { AWS_LAMBDA_FUNCTION_NAME: "unmoor", AWS_REGION: "eu-west-1", AWS_ENDPOINT_URL_STS: url };
    const keys = { AWS_ACCESS_KEY_ID: "AKIALAB", AWS_SECRET_ACCESS_KEY: "lab" };
    expect(await powerWith(({ connect }) => connect({ ...none, ...lambda, ...keys }))).toBe("running");
    expect(requests.map(({ body }) => decodeURIComponent(body))).toEqual([
      expect.stringContaining("Audience.member.1=api://AzureADTokenExchange"),
    ]);
  });

  test("as a Container App", async () => {
    const env = (url: string) => ({ ...none, IDENTITY_ENDPOINT: `${url}/msi/token`, IDENTITY_HEADER: CLIENT_SECRET });
    expect(await powerWith(({ connect, emulator }) => connect(env(emulator.entra.url)))).toBe("running");
  });

  test("as a VM, and only if the config says so", async () => {
    const asVm = (section: object) =>
      powerWith(({ connect, emulator }) =>
        connect({ ...none, AZURE_POD_IDENTITY_AUTHORITY_HOST: emulator.entra.url }, {}, { azure: section }),
      );
    expect([await asVm({ identity: "managed" }), await asVm({})]).toEqual([
      "running",
      expect.stringContaining("az login"),
    ]);
  });

  test("as whoever is logged in to az, unless the config names somebody", async () => {
    const run = async ({ program, args }) => ({
      code: program === "az" && args.includes(`--tenant=${TENANT}`) ? 0 : 1,
      stdout: `${AZURE_TOKENS.full}\n`,
      stderr: "",
    });
    expect(await powerWith(({ connect }) => connect(none, { run }))).toBe("running");
    expect(await powerWith(({ connect }) => connect(none, { run }, { azure: { clientId: "reader" } }))).toContain(
      "No Azure",
    );
  });

  test("once for many reads, and again before the token expires", async () => {
    const { cloud, emulator, addMachine, skip } = await stage(azure);
    const machines = [addMachine(), addMachine(), addMachine()];
    await cloud.power.read(machines, "proof");
    await cloud.power.read(machines, "proof");
    expect(emulator.entra.count()).toBe(1);
    skip(3_400_000, "wall");
    await cloud.power.read(machines, "proof");
    expect(emulator.entra.count()).toBe(2);
  });

  test("a 404 from the sign-in is not the VM's", async () => {
    const { url } = await canned(() => ({ status: 404, body: JSON.stringify({ error: "not_found" }) }));
    expect(await powerWith(({ connect }) => connect({ AZURE_AUTHORITY_HOST: url }))).toContain("Entra answered 404");
  });
});
