// What the emulators of BMCs and hypervisors share.
import type { Tls } from "../certificates.ts";
import { Refusal, type World } from "../world.ts";
import { ApiError, type HttpRequest, type Reply, startEmulator } from "./server.ts";

export const LOGIN = { username: "unmoor", password: "lab-pass:word-0123" };
/** With the same password. */
export const READER = "reader";

export type Asked = HttpRequest & { params: Record<string, string> };
export type Routes = Record<string, (request: Asked) => unknown>;

export type Dialect = {
  /** By method and path, with `{name}` for a part that varies. */
  routes: Routes;
  /** Throws unless the request may go on. */
  admit(request: Asked, route: string): void;
  errorBody(error: ApiError): unknown;
  /** Where the vendor's differ from 429, and 204 for no content. */
  throttled?: ApiError;
  wrap?(data: unknown): unknown;
};

/** The user whom Basic authentication names, if the password is right. */
export function userOf({ headers }: HttpRequest): string | undefined {
  const pair = Buffer.from(/^Basic (.+)$/.exec(headers.authorization ?? "")?.[1] ?? "", "base64").toString();
  return [LOGIN.username, READER].find((user) => pair === `${user}:${LOGIN.password}`);
}

export function startDevice(world: World, dialect: Dialect, tls?: Tls) {
  const { routes, throttled = new ApiError(429, "Throttled", "Too many requests"), wrap = (data) => data } = dialect;
  const patterns = Object.keys(routes).map((route) => ({
    route,
    pattern: new RegExp(`^${route.replaceAll(".", "\\.").replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}/?$`),
  }));
  const headers = { "content-type": "application/json" };
  const failure = (error: ApiError): Reply => ({
    status: error.status,
    reason: error.message.replace(/[^ -~]/g, " "),
    headers,
    body: JSON.stringify(dialect.errorBody(error)),
    errorCode: error.code,
  });

  function understand(request: HttpRequest) {
    const line = `${request.method} ${request.url.pathname}`;
    const known = patterns.find(({ pattern }) => pattern.test(line));
    const action = known?.route ?? line;
    const fields = request.body.startsWith("{")
      ? JSON.parse(request.body)
      : Object.fromEntries(new URLSearchParams(request.body));
    const params = { ...Object.fromEntries(request.url.searchParams), ...fields, ...known?.pattern.exec(line)?.groups };
    function serve(): Reply {
      try {
        dialect.admit({ ...request, params }, action);
        if (!known) throw new ApiError(404, "NOT_FOUND", "No such resource");
        const data = wrap(routes[action]({ ...request, params }));
        return { status: data === undefined ? 204 : 200, headers, body: JSON.stringify(data) ?? "" };
      } catch (error) {
        if (error instanceof Refusal) return failure(new ApiError(409, "Conflict", error.message));
        if (error instanceof ApiError) return failure(error);
        throw error;
      }
    }
    const failed = (status: number): Reply => failure(new ApiError(status, "INTERNAL_ERROR", "Something went wrong"));
    return { action, params, serve, throttled: () => failure(throttled), failed };
  }
  return startEmulator(world.clock, understand, tls);
}
