import { randomBytes } from "node:crypto";
import { DEFAULT_ACCOUNT, Refusal, type World } from "../world.ts";
import { ROUTES } from "./hetzner-routes.ts";
import { ApiError, type Emulator, type Exchange, type HttpRequest, type Reply, startEmulator } from "./server.ts";
import { type TokenBucket, tokenBucket } from "./token-bucket.ts";

/** 64 characters each, as Hetzner's own clients insist. */
export const HETZNER_TOKENS = {
  full: "labfull".padEnd(64, "0"),
  readOnly: "labreadonly".padEnd(64, "0"),
  otherProject: "labotherproject".padEnd(64, "0"),
};

export type HetznerEmulator = Emulator & {
  /** The API's base URL: `url` and "/v1". */
  endpoint: string;
  /** What points a Hetzner client at this emulator. */
  env: Record<string, string>;
  /** Sets the main project's hourly allowance, and how much of it is left. It refills evenly over the hour. */
  setQuota(quota: { limit?: number; remaining?: number }): void;
  /** Calls refused for want of quota. Injected throttling is not counted. */
  throttledCount(): number;
};

type Quota = { limit: number; bucket: TokenBucket };

const THROTTLED = new ApiError(429, "rate_limit_exceeded", "limit of requests per hour reached");
const SERVER_ERRORS: Record<number, string> = { 502: "bad_gateway", 503: "unavailable", 504: "timeout" };
const PATTERNS = Object.keys(ROUTES).map((route) => ({
  route,
  pattern: new RegExp(`^${route.replace(" ", " /v1").replace(/\{(\w+)\}/g, "(?<$1>\\d+)")}$`),
}));

function bodyFields(body: string): Record<string, string> | undefined {
  try {
    return Object.fromEntries(Object.entries(JSON.parse(body || "{}")).map(([name, value]) => [name, String(value)]));
  } catch {
    return undefined;
  }
}

function reply(status: number, json: object | undefined, quota: Quota | undefined): Reply {
  const headers = {
    "content-type": "application/json",
    "x-correlation-id": randomBytes(8).toString("hex"),
    ...(quota && {
      "ratelimit-limit": String(quota.limit),
      "ratelimit-remaining": String(quota.bucket.remaining()),
      "ratelimit-reset": String(Math.ceil(quota.bucket.fullAtMs() / 1000)),
    }),
  };
  return { status, headers, body: json ? JSON.stringify(json) : "" };
}

function errorReply({ status, code, message }: ApiError, quota: Quota | undefined): Reply {
  return { ...reply(status, { error: { code, message, details: null } }, quota), errorCode: code };
}

/** The Hetzner Cloud API over a world. The token picks the project. */
export async function startHetzner(world: World): Promise<HetznerEmulator> {
  const tokens = new Map<string, { project: string; readOnly?: boolean }>([
    [HETZNER_TOKENS.full, { project: DEFAULT_ACCOUNT }],
    [HETZNER_TOKENS.readOnly, { project: DEFAULT_ACCOUNT, readOnly: true }],
    [HETZNER_TOKENS.otherProject, { project: "other" }],
  ]);
  const quotas = new Map<string, Quota>();

  function resetQuota(project: string, limit = 3600, remaining = limit): Quota {
    const quota = { limit, bucket: tokenBucket(world.clock, limit, limit / 3600, remaining) };
    quotas.set(project, quota);
    return quota;
  }

  function understand({ method, url, headers, body }: HttpRequest): Exchange {
    const line = `${method} ${url.pathname}`;
    const known = PATTERNS.find(({ pattern }) => pattern.test(line));
    const action = known?.route ?? line;
    const search = url.searchParams;
    const fields = bodyFields(body);
    const query = Object.fromEntries([...search.keys()].map((name) => [name, search.getAll(name).join()]));
    const params = { ...query, ...fields, ...known?.pattern.exec(line)?.groups };
    const token = tokens.get(/^Bearer (.+)$/.exec(headers.authorization ?? "")?.[1] ?? "");
    const quota = (): Quota | undefined => token && (quotas.get(token.project) ?? resetQuota(token.project));

    function perform(): Reply {
      if (!token) throw new ApiError(401, "unauthorized", "unable to authenticate");
      if (!quota()?.bucket.take()) throw THROTTLED;
      if (!known) throw new ApiError(404, "not_found", "route not found");
      if (token.readOnly && method !== "GET") throw new ApiError(401, "token_readonly", "the token is read-only");
      if (!fields) throw new ApiError(400, "json_error", "invalid JSON in the request");
      const json = ROUTES[action]?.({ world, project: token.project, params, search });
      return reply(method === "POST" ? 201 : json ? 200 : 204, json, quota());
    }

    /** The referee must hear of a deletion even when it is turned away. */
    function recordRefusal(reason: string): void {
      const refused = { type: "refused", by: "api", reason } as const;
      if (action === "DELETE /servers/{id}") world.record({ ...refused, kind: "terminate", machineId: params.id });
      if (action === "DELETE /volumes/{id}") world.record({ ...refused, kind: "delete", diskId: params.id });
    }

    return {
      action,
      params,
      serve() {
        try {
          return perform();
        } catch (error) {
          if (error instanceof Refusal) return errorReply(new ApiError(422, "service_error", error.reason), quota());
          if (!(error instanceof ApiError)) throw error;
          recordRefusal(error.code);
          return errorReply(error, quota());
        }
      },
      throttled() {
        const throttled = errorReply(THROTTLED, quota());
        return { ...throttled, headers: { ...throttled.headers, "ratelimit-remaining": "0" } };
      },
      failed: (status) =>
        errorReply(new ApiError(status, SERVER_ERRORS[status] ?? "server_error", "something went wrong"), quota()),
    };
  }

  const emulator = await startEmulator(world.clock, understand);
  const endpoint = `${emulator.url}/v1`;
  return {
    ...emulator,
    endpoint,
    env: { HCLOUD_ENDPOINT: endpoint, HCLOUD_TOKEN: HETZNER_TOKENS.full },
    setQuota: ({ limit, remaining }) => void resetQuota(DEFAULT_ACCOUNT, limit, remaining),
    throttledCount: () => emulator.count(({ status, fault }) => status === 429 && fault !== "throttle"),
  };
}
