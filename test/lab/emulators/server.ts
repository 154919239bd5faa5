import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createSecureServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Tls } from "../certificates.ts";
import type { Clock } from "../world.ts";
import { type Call, createFaults, type Fault, type Match, matches } from "./faults.ts";

export type HttpRequest = { method: string; url: URL; headers: IncomingHttpHeaders; body: string };
export type Reply = {
  status: number;
  headers: Record<string, string>;
  body: string;
  errorCode?: string;
  reason?: string;
};

/** One request as its vendor understands it. Nothing touches the world until `serve` is called. */
export type Exchange = Pick<Call, "action" | "params"> & {
  serve(): Reply;
  throttled(): Reply;
  failed(status: number): Reply;
};

/** An error that the vendor's API would answer with. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export type Emulator = Awaited<ReturnType<typeof startEmulator>>;

const proxyPage = (status: number): Reply => ({
  status,
  headers: { "content-type": "text/html" },
  body: `<html>\r\n<head><title>${status}</title></head>\r\n<body><h1>${status}</h1><hr>proxy</body>\r\n</html>\r\n`,
});

/** Serves a vendor's API on loopback, with a call log and injected faults. */
export async function startEmulator(clock: Clock, understand: (request: HttpRequest) => Exchange, tls?: Tls) {
  const { inject, before, runHooks, draw } = createFaults();
  const calls: Call[] = [];
  const bugs: unknown[] = [];
  const sleep = (delayMs: number): Promise<void> => new Promise((wake) => clock.setTimeout(wake, delayMs));

  async function handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    const url = new URL(incoming.url ?? "/", "http://127.0.0.1");
    const exchange = understand({ method: incoming.method ?? "GET", url, headers: incoming.headers, body });
    const call: Call = { action: exchange.action, params: exchange.params, atMs: clock.now() };
    calls.push(call);
    const fault = draw(call);
    if (fault) call.fault = fault.kind;
    if (fault?.kind === "delay") await sleep(fault.delayMs);
    await runHooks(call);

    const reply = answer(exchange, fault);
    if (fault?.kind === "drop") response.destroy();
    if (!reply) return;
    call.status = reply.status;
    if (reply.errorCode) call.errorCode = reply.errorCode;
    // Half of a reply that has no body ends in its headers.
    if (fault?.kind === "truncate" && !reply.body)
      return void response.socket?.end(`HTTP/1.1 ${reply.status} OK\r\ncont`);
    response.writeHead(reply.status, reply.reason, {
      ...reply.headers,
      "content-length": Buffer.byteLength(reply.body),
    });
    if (fault?.kind === "truncate")
      response.write(reply.body.slice(0, reply.body.length / 2), () => response.destroy());
    else response.end(reply.body);
  }

  function answer(exchange: Exchange, fault: Fault | undefined): Reply | undefined {
    if (!fault || fault.kind === "delay" || fault.kind === "truncate") return exchange.serve();
    if (fault.kind === "throttle") return exchange.throttled();
    if (fault.landsAfterMs === 0) exchange.serve();
    else if (fault.landsAfterMs) sleep(fault.landsAfterMs).then(exchange.serve).catch(remember);
    if (fault.kind === "error") return exchange.failed(fault.status ?? 500);
    return fault.kind === "html" ? proxyPage(fault.status ?? 502) : undefined;
  }

  function remember(bug: unknown): void {
    bugs.push(bug);
  }

  const options = { keepAliveTimeout: 120_000 };
  const server = tls ? createSecureServer({ ...options, cert: tls.cert, key: tls.key }) : createServer(options);
  server.on("request", (incoming, response) => {
    handle(incoming, response).catch((bug: unknown) => {
      remember(bug);
      response.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    count: (match?: Match): number => calls.filter((call) => matches(match, call)).length,
    counts(): Record<string, number> {
      const counts: Record<string, number> = {};
      for (const { action } of calls) counts[action] = (counts[action] ?? 0) + 1;
      return counts;
    },
    inject,
    before,
    /** Throws if a hook or the emulator itself threw, which a caller that retries would otherwise hide. */
    async close(): Promise<void> {
      const closed = new Promise((done) => server.close(done));
      server.closeAllConnections();
      await closed;
      if (bugs.length > 0) throw new AggregateError(bugs, `The emulator or one of its hooks threw: ${bugs[0]}`);
    },
  };
}
