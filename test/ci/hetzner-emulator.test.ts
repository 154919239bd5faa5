import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Ajv } from "ajv";
import addFormats from "ajv-formats";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { HETZNER_TOKENS, startHetzner } from "../lab/emulators/hetzner.ts";
import { ROUTES } from "../lab/emulators/hetzner-routes.ts";
import { manualClock } from "../lab/emulators/manual-clock.ts";
import { createReferee } from "../lab/referee.ts";
import { createWorld } from "../lab/world.ts";
import { debianProgram } from "./infra-support.ts";

if (!process.env.HETZNER_OPENAPI) throw new Error("Set HETZNER_OPENAPI to the path of Hetzner's OpenAPI document.");
const spec = JSON.parse(readFileSync(process.env.HETZNER_OPENAPI, "utf8"));

/** OpenAPI 3.0 allows `nullable` beside `allOf` or `enum`, where JSON Schema needs null spelled out. */
function spellOutNull(_key, schema) {
  if (schema?.nullable !== true) return schema;
  const { nullable, ...rest } = schema;
  return { anyOf: [{ type: "null" }, rest] };
}
const ajv = addFormats(new Ajv({ strict: false, allErrors: true, formats: { decimal: true } }));
ajv.addSchema({ components: JSON.parse(JSON.stringify(spec.components), spellOutNull) }, "hetzner");

function violationsOfSpec(route: string, status: number, json: unknown) {
  const [method = "", path = ""] = route.split(" ");
  const { responses } = spec.paths[path][method.toLowerCase()];
  const response = responses[status] ?? responses[`${String(status)[0]}XX`];
  if (!response) return [`${route} never answers ${status}`];
  if (!response.content) return json === undefined ? [] : ["a body where none belongs"];
  return ajv.validate(`hetzner${response.content["application/json"].schema.$ref}`, json) ? [] : ajv.errors;
}

async function setup() {
  const clock = manualClock();
  const world = createWorld({ clock });
  const referee = createReferee(world);
  const emulator = await startHetzner(world);
  onTestFinished(emulator.close);
  const a = world.addMachine({ provider: "hetzner", name: "node-a", tags: { pool: "db" } }).id;
  const b = world.addMachine({ provider: "hetzner", name: "node-b" }).id;
  const disk = world.addDisk({ provider: "hetzner", name: "data" }).id;
  world.attach(disk, a, { by: "driver" });

  /** Every reply that a test sees has been checked against the specification. */
  async function call(line: string, { token = HETZNER_TOKENS.full, body = undefined as unknown } = {}) {
    const [method, path] = line.split(" ");
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(emulator.endpoint + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    const json = text ? JSON.parse(text) : undefined;
    expect(violationsOfSpec(emulator.calls.at(-1)?.action ?? "", response.status, json), line).toEqual([]);
    return { ...json, headers: response.headers, outcome: `${response.status} ${json?.error?.code ?? "ok"}` };
  }
  return { clock, world, referee, emulator, a, b, disk, call };
}

describe("against the OpenAPI document", () => {
  test("the check can fail", async () => {
    const { call, a } = await setup();
    const { server } = await call(`GET /servers/${a}`);
    expect(violationsOfSpec("GET /servers/{id}", 200, { server: { ...server, status: "stopped" } })).not.toEqual([]);
    expect(violationsOfSpec("GET /servers/{id}", 404, { error: "gone" })).not.toEqual([]);
  });

  test.each(Object.keys(ROUTES))("%s succeeds, and fails, as specified", async (route) => {
    const { world, emulator, call, a, disk } = await setup();
    if (/attach$|^DELETE/.test(route)) world.detach(disk, a);
    const id = /actions\/\{id\}/.test(route) ? "1" : route.includes("/volumes") ? disk : a;
    const line = route
      .replace("{id}", id)
      .replace("{action_id}", "1")
      .replace(/^GET \/actions$/, "$&?id=1");
    const body = route.endsWith("/attach") ? { server: Number(a) } : undefined;

    expect((await call(line, { token: "wrong" })).outcome).toBe("401 unauthorized");
    if (route.includes("{id}")) {
      expect((await call(line, { token: HETZNER_TOKENS.otherProject })).outcome).toBe("404 not_found");
    }
    const readOnly = await call(line, { token: HETZNER_TOKENS.readOnly });
    expect(readOnly.outcome).toBe(route.startsWith("GET") ? "200 ok" : "401 token_readonly");
    emulator.inject({ kind: "error", status: 504 });
    emulator.inject({ kind: "throttle" });
    expect((await call(line)).outcome).toBe("504 timeout");
    expect((await call(line)).outcome).toBe("429 rate_limit_exceeded");
    expect((await call(line, { body })).outcome).toMatch(/^20[014] ok$/);
  });

  test.each([
    ["off", "off"],
    ["stopping", "stopping"],
    ["rebooting", "starting"],
    ["migrating", "migrating"],
    ["hibernated", "unknown"],
    ["terminating", "deleting"],
    ["terminated", undefined],
  ] as const)("a %s machine has the status %s", async (power, status) => {
    const { world, call, a } = await setup();
    world.setPower(a, power);
    expect((await call(`GET /servers/${a}`)).server?.status).toBe(status);
  });

  test("a restart does not change when a server was created", async () => {
    const { clock, world, call, a } = await setup();
    const { created } = (await call(`GET /servers/${a}`)).server;
    world.powerOff(a);
    clock.advance(60_000);
    world.start(a);
    expect((await call(`GET /servers/${a}`)).server.created).toBe(created);
  });

  test("an action locks its server until it ends", async () => {
    const { clock, world, call, a, b, disk, referee } = await setup();
    world.durationsMs.stop = 3000;
    const { action } = await call(`POST /servers/${a}/actions/poweroff`);
    expect(action).toMatchObject({ command: "stop_server", status: "running", finished: null });
    expect((await call(`GET /servers/${a}`)).server).toMatchObject({ status: "stopping", locked: true });
    expect((await call(`GET /servers/${a}/actions?status=running`)).actions).toEqual([action]);
    expect((await call(`POST /volumes/${disk}/actions/detach`)).outcome).toBe("423 locked");
    expect((await call(`POST /servers/${b}/actions/reset`)).action.command).toBe("reset_server");
    clock.advance(3000);
    expect((await call(`GET /actions/${action.id}`)).action.status).toBe("success");
    expect((await call(`POST /volumes/${disk}/actions/detach`)).outcome).toBe("201 ok");
    expect((await call(`GET /volumes/${disk}`)).volume.server).toBeNull();
    expect((await call(`POST /volumes/${disk}/actions/detach`)).outcome).toBe("422 service_error");
    referee.assertClean();
  });

  test("neither a shutdown of a hung server nor a failed poweroff stops it", async () => {
    const { world, call, a } = await setup();
    world.hang(a);
    world.stickMachine(a, { stop: "fails" });
    const shutdown = await call(`POST /servers/${a}/actions/shutdown`);
    const poweroff = await call(`POST /servers/${a}/actions/poweroff`);
    const { actions } = await call(`GET /actions?id=${shutdown.action.id}&id=${poweroff.action.id}`);
    expect(actions).toMatchObject([{ status: "success" }, { status: "error", error: { code: "action_failed" } }]);
    expect((await call(`GET /servers/${a}`)).server.status).toBe("running");
  });

  test("a detach that lands late hits the volume's new holder", async () => {
    const { clock, world, emulator, call, a, b, disk, referee } = await setup();
    world.powerOff(a);
    emulator.inject({ action: /detach/, kind: "error", status: 504, landsAfterMs: 2000 });
    await call(`POST /volumes/${disk}/actions/detach`);
    world.detach(disk, a, { by: "driver" });
    world.attach(disk, b, { by: "driver" });
    world.mount(disk, b);
    clock.advance(2000);
    await vi.waitUntil(() => referee.violations.length > 0);
    const [latest] = (await call(`GET /volumes/${disk}/actions?sort=id:desc`)).actions;
    expect(latest.resources).toContainEqual({ id: Number(b), type: "server" });
    expect(referee.violations).toMatchObject([{ rule: "detach-while-mounted" }]);
  });

  test("the referee hears of deletions, refused or not", async () => {
    const { call, a, disk, referee } = await setup();
    expect((await call(`DELETE /volumes/${disk}`)).outcome).toBe("422 service_error");
    await call(`DELETE /servers/${a}`, { token: HETZNER_TOKENS.readOnly });
    await call(`DELETE /servers/${a}`);
    expect(referee.violations.map(({ rule }) => rule)).toEqual(["delete-volume", "terminate", "terminate"]);
  });

  test("lists are paged and filtered", async () => {
    const { world, call } = await setup();
    for (let n = 0; n < 58; n++) world.addMachine({ provider: "hetzner", power: "off", tags: { pool: "web" } });
    const total = async (query: string) => (await call(`GET /servers?${query}`)).meta.pagination.total_entries;
    expect((await call("GET /servers")).servers).toHaveLength(25);
    const last = await call("GET /servers?per_page=100&page=2");
    expect(last.servers).toHaveLength(10);
    expect(last.meta.pagination).toMatchObject({ per_page: 50, previous_page: 1, next_page: null, last_page: 2 });
    expect(await total("name=node-b")).toBe(1);
    expect(await total("status=off")).toBe(58);
    expect(await total("label_selector=pool,pool!=web")).toBe(1);
    expect(await total("label_selector=!pool")).toBe(1);
    expect(await total("label_selector=pool+in+(db,web)")).toBe(59);
    expect((await call("GET /servers", { token: HETZNER_TOKENS.otherProject })).servers).toEqual([]);
    expect((await call("GET /servers?page=0")).outcome).toBe("422 invalid_input");
    expect((await call("GET /actions")).outcome).toBe("410 deprecated_api_endpoint");
  });

  test("the quota runs out, and refills at one call a second", async () => {
    const { clock, emulator, call } = await setup();
    emulator.setQuota({ remaining: 1 });
    expect(Object.fromEntries((await call("GET /volumes")).headers)).toMatchObject({
      "ratelimit-limit": "3600",
      "ratelimit-remaining": "0",
      "ratelimit-reset": String(clock.now() / 1000 + 3600),
    });
    expect((await call("GET /volumes", { token: HETZNER_TOKENS.readOnly })).outcome).toBe("429 rate_limit_exceeded");
    clock.advance(1000);
    expect([(await call("GET /volumes")).outcome, emulator.throttledCount()]).toEqual(["200 ok", 1]);
  });
});

test("Hetzner's own command line fences a server and moves its volume", async () => {
  const { world, emulator, a, b, disk, referee } = await setup();
  const home = mkdtempSync(join(tmpdir(), "hcloud-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  async function hcloud(line: string) {
    const env = { PATH: process.env.PATH, HOME: home, ...emulator.env };
    const { stdout } = await promisify(execFile)(debianProgram("hcloud", "hcloud-cli"), line.split(" "), { env });
    return stdout.trim();
  }
  for (let n = 0; n < 58; n++) world.addMachine({ provider: "hetzner" });
  world.hang(a);

  expect((await hcloud("server list -o noheader -o columns=id")).split("\n")).toHaveLength(60);
  await hcloud("server shutdown node-a");
  expect(await hcloud("server describe node-a -o format={{.Status}}")).toBe("running");
  await hcloud("server poweroff node-a");
  expect(await hcloud(`server describe ${a} -o format={{.Status}}`)).toBe("off");
  expect(await hcloud("volume list -o noheader -o columns=name,server")).toMatch(/^data\s+node-a$/);
  await hcloud("volume detach data");
  await hcloud("volume attach --server node-b data");
  await hcloud("server poweron node-a");
  await hcloud("server reset node-a");
  expect([world.machine(a).power, world.holder(disk, b)?.state]).toEqual(["running", "attached"]);

  world.stickMachine(b, { stop: "fails" });
  await expect(hcloud("server poweroff node-b")).rejects.toThrow("action_failed");
  world.setPower(b, "migrating");
  await expect(hcloud("server poweroff node-b")).rejects.toThrow("(locked)");
  referee.assertClean();
});
