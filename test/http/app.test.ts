import { describe, expect, test } from "vitest";
import { createApp } from "../../src/http/app.ts";
import { type Tokens, tokensFrom } from "../../src/http/tokens.ts";
import { Problem } from "../../src/model/errors.ts";
import { TOKENS } from "../page/scenes.ts";
import { ASK, aPlan, called, fakeApi, HELD, ID, recordingLog } from "./fake-operator.ts";

const MIB = 1024 * 1024;
const EVENT = JSON.stringify({
  source: "aws.ec2",
  "detail-type": "EC2 Instance State-change Notification",
  detail: { "instance-id": "i-0123456789abcdef0", state: "terminated" },
});
const ORDER = JSON.stringify({ target: "node/worker-2" });
const BODIES: Record<string, string> = {
  "/v1/events": EVENT,
  "/v1/release": ORDER,
  "/v1/drain": ORDER,
  "/v1/store/export": JSON.stringify({ cluster: "prod" }),
  "/v1/store/import": JSON.stringify({ cluster: "prod", digest: "d", stage: "check" }),
};
const QUERIES: Record<string, object> = { "/v1/explain": { target: "node/worker-2" } };

function setUp(tokens: Tokens = TOKENS) {
  const api = fakeApi();
  const { log, lines } = recordingLog();
  const app = createApp({ api, tokens, log });
  const headers = { authorization: `Bearer ${TOKENS.operator}` };
  const get = (path: string) => app.request(path, { headers });
  const post = (path: string, body?: unknown, more = {}) =>
    app.request(path, {
      method: "POST",
      headers: { ...headers, ...more },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  return { app, api, lines, get, post, headers };
}

async function problemOf(response: Response, status: number) {
  expect([response.status, response.headers.get("content-type")]).toEqual([status, "application/problem+json"]);
  const document = (await response.json()) as { status: number; detail: string; plan?: unknown };
  expect(document.status).toBe(status);
  return document;
}

/** With no token set the page has no routes. Its own are tried in test/page. */
const ROUTES = [...new Set(setUp({}).app.routes.map(({ method, path }) => `${method} ${path}`))].filter(
  (route) => !route.startsWith("ALL "),
);

describe("each token does only its own job", () => {
  const forEvents = (route: string) => (route.endsWith(" /v1/events") ? "ok" : 403);
  const never = () => 401;
  const CALLERS: [string, { bearer?: string; query?: string; tokens?: Tokens }, (route: string) => "ok" | number][] = [
    ["the operator token", { bearer: TOKENS.operator }, () => "ok"],
    ["the read token", { bearer: TOKENS.read }, (route) => (route.startsWith("GET ") ? "ok" : 403)],
    ["the events token", { bearer: TOKENS.events }, forEvents],
    ["the events token in the URL", { query: TOKENS.events }, forEvents],
    ["the operator token in the URL", { query: TOKENS.operator }, never],
    ["the read token in the URL", { query: TOKENS.read }, never],
    ["no token", {}, never],
    ["a token cut short", { bearer: TOKENS.operator.slice(0, -1) }, never],
    ["any token, when none is set", { bearer: TOKENS.operator, tokens: {} }, never],
    ["an empty token, when it is set empty", { bearer: "", query: "", tokens: { operator: "", events: "" } }, never],
  ];

  describe.each(CALLERS)("%s", (_name, { bearer, query, tokens }, expected) => {
    test.each(ROUTES)("%s", async (route) => {
      const { app, api, lines } = setUp(tokens);
      const [method, path] = route.replace(":id", ID).split(" ");
      const search = new URLSearchParams({ ...QUERIES[path], ...(query !== undefined && { token: query }) });
      const response = await app.request(`${path}?${search}`, {
        method,
        headers: bearer === undefined ? {} : { authorization: `Bearer ${bearer}` },
        body: BODIES[path],
      });
      const outcome = path === "/healthz" || path === "/readyz" ? "ok" : expected(route);
      if (outcome === "ok") {
        expect([200, 202]).toContain(response.status);
        if (path === "/metrics") expect(await response.text()).toContain("# TYPE unmoor_");
        else if (path.endsWith("/markdown")) expect(await response.text()).toMatch(/^# node/);
        else if (method === "OPTIONS") expect(response.headers.get("allow")).toContain("POST");
        else expect(await response.json()).toSatisfy((body) => typeof body === "object" && !Array.isArray(body));
      } else {
        expect((await problemOf(response, outcome)).detail).not.toContain("secret");
        expect(called(api)).toEqual([]);
      }
      expect(JSON.stringify(lines)).not.toContain("secret");
    });
  });

  test("tokens are trimmed, and a blank one is unset", () => {
    expect(tokensFrom({ UNMOOR_TOKEN: " 0123456789abcdef\n", UNMOOR_READ_TOKEN: " " })).toEqual({
      operator: "0123456789abcdef",
    });
  });

  test.each([
    [
      { UNMOOR_TOKEN: "0123456789abcdef", UNMOOR_EVENTS_TOKEN: "0123456789abcdef" },
      /UNMOOR_TOKEN and UNMOOR_EVENTS_TOKEN are the same/,
    ],
    [{ UNMOOR_READ_TOKEN: "a\nbc" }, /^UNMOOR_READ_TOKEN holds a space/],
  ])("%j is refused", (env, message) => expect(() => tokensFrom(env)).toThrow(message));
});

describe("events", () => {
  test.each(["application/json", "text/plain", "application/x-www-form-urlencoded"])("come as %s", async (type) => {
    const { post, api } = setUp();
    const response = await post("/v1/events?cluster=prod&other=1", `\ufeff${EVENT}`, { "content-type": type });
    const target = "instance/i-0123456789abcdef0";
    expect([response.status, await response.json()]).toEqual([202, { accepted: 1, targets: [target] }]);
    expect(api.accept).toHaveBeenCalledWith([expect.objectContaining({ target })], { cluster: "prod" });
  });

  test.each(["", "{", '{"hello":1}'])("%j is a 400", async (body) => {
    const { post, api } = setUp();
    await problemOf(await post("/v1/events", body), 400);
    expect(called(api)).toEqual([]);
  });

  test.each([new Problem("unavailable", "The store is full."), new Error("disk")])("%s is a 503", async (error) => {
    const { post, api } = setUp();
    api.accept.mockRejectedValue(error);
    await problemOf(await post("/v1/events", EVENT), 503);
  });

  test("4 MiB is the limit", async () => {
    const { post } = setUp();
    expect((await post("/v1/events", EVENT.padEnd(4 * MIB))).status).toBe(202);
    await problemOf(await post("/v1/events", EVENT.padEnd(4 * MIB + 1)), 413);
    await problemOf(await post("/v1/events", "", { "content-length": String(4 * MIB + 1) }), 413);
  });

  test("a stream of no stated length is cut off at the limit", async () => {
    const { app, headers } = setUp();
    let sent = 0;
    const body = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(MIB).fill(++sent)) });
    await problemOf(await app.request("/v1/events", { method: "POST", headers, body, duplex: "half" }), 413);
    expect(sent).toBeLessThan(8);
  });
});

describe("orders", () => {
  test("an accepted one points at its incident, and its author is recorded as a claim", async () => {
    const { post, api } = setUp();
    const response = await post("/v1/release", { target: " Node/Worker-2", fence: true, by: "ops" });
    expect([response.status, response.headers.get("location")]).toEqual([202, `/v1/incidents/${ID}`]);
    expect(api.release).toHaveBeenCalledWith({ target: "node/worker-2", fence: true, by: "ops (operator token)" });
  });

  test.each(["planned", "nothing-to-do"] as const)("%s is a 200", async (status) => {
    const { post, api } = setUp();
    api.drain.mockResolvedValue({ status, plan: aPlan() });
    const response = await post("/v1/drain", { target: "node/a", timeout: "2m", force: true });
    expect([response.status, await response.json()]).toEqual([200, { status, plan: aPlan() }]);
    expect(api.drain.mock.calls[0][0]).toMatchObject({ timeoutMs: 120_000, force: true });
  });

  test("a refusal is a 409 with the reason, the next step and the plan", async () => {
    const { post, api } = setUp();
    api.release.mockResolvedValue({ status: "refused", plan: HELD });
    const document = await problemOf(await post("/v1/release", ORDER), 409);
    expect(document).toMatchObject({ detail: `${ASK.reason} ${ASK.next}`, plan: HELD });
  });

  test.each([
    ["/v1/release", { target: "node/a", dryrun: true }, "dryrun"],
    ["/v1/release?dryRun=true", { target: "node/a" }, "dryRun"],
    ["/v1/release", { target: "node/a", fence: "false" }, "fence"],
    ["/v1/release", { target: "worker-2" }, "not a target"],
    ["/v1/release", undefined, "target"],
    ["/v1/release", "target=node/a", "not valid JSON"],
    ["/v1/drain", { target: "node/a", timeout: "soon" }, "timeout"],
    ["/v1/pause", { for: "0s" }, "for"],
    ["/v1/resume?cluster=prod", undefined, "cluster"],
    ["/v1/resume", { cluster: "" }, "cluster"],
    ["/v1/sweep", [], "object"],
  ])("%s with %j does nothing, and says why", async (path, body, word) => {
    const { post, api } = setUp();
    expect((await problemOf(await post(path, body), 400)).detail).toContain(word);
    expect(called(api)).toEqual([]);
  });
});

describe("errors", () => {
  test.each([
    ["usage", 400],
    ["not-found", 404],
    ["refused", 409],
    ["unavailable", 503],
  ] as const)("%s is a %d", async (kind, status) => {
    const { get, api } = setUp();
    api.plan.mockRejectedValue(new Problem(kind, "Because."));
    expect((await problemOf(await get("/v1/plan"), status)).detail).toBe("Because.");
  });

  test("an unexpected one goes to the log, not to the caller", async () => {
    const { get, api, lines } = setUp();
    api.plan.mockRejectedValue(new Error("innards"));
    expect((await problemOf(await get("/v1/plan"), 500)).detail).not.toContain("innards");
    expect(lines[0]).toMatchObject({ error: "innards" });
  });

  test("a wrong route or method is explained", async () => {
    const { get } = setUp();
    await problemOf(await get("/v1/nothing"), 404);
    const response = await get(`/v1/incidents/${ID}/approve`);
    expect(response.headers.get("allow")).toBe("POST");
    await problemOf(response, 405);
  });
});

test("/openapi.json describes every route, and its references resolve", async () => {
  const text = await (await setUp().get("/openapi.json")).text();
  const { paths, components } = JSON.parse(text);
  const described = Object.keys(paths).flatMap((path) =>
    Object.keys(paths[path]).map((method) => `${method.toUpperCase()} ${path.replace("{id}", ":id")}`),
  );
  expect([...described, "GET /openapi.json"].sort()).toEqual(ROUTES.toSorted());
  const referenced = new Set([...text.matchAll(/#\/components\/schemas\/(\w+)/g)].map(([, name]) => name));
  expect(referenced).toContain("Plan");
  expect(Object.keys(components.schemas).sort()).toEqual([...referenced].sort());
  expect(paths["/v1/drain"].post.requestBody.content["application/json"].schema).toMatchObject({
    required: ["target"],
    additionalProperties: false,
    properties: { timeout: { type: "string" } },
  });
});

test("a cleanup whose target is no machine is refused", async () => {
  const { post, api } = setUp();
  for (const target of ["", "pod/db/postgres-0", "volume/1"])
    await problemOf(await post("/v1/cleanup", { target }), 400);
  expect(called(api)).toEqual([]);
  await post("/v1/cleanup", { target: "Node/Worker-2" });
  expect(api.cleanup.mock.calls).toEqual([[{ target: "node/worker-2" }]]);
});
