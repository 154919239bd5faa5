import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { Miniflare } from "miniflare";
import { TOKENS } from "../lab/unmoor.ts";

/** The shipped Wrangler config, which says how each Worker here is run. */
export const WRANGLER = JSON.parse(readFileSync("infra/cloudflare/wrangler.json", "utf8"));

export const TOKEN_BINDINGS = {
  UNMOOR_TOKEN: TOKENS.operator,
  UNMOOR_READ_TOKEN: TOKENS.read,
  UNMOOR_EVENTS_TOKEN: TOKENS.events,
};

/** Builds into a folder of the caller's own, since test files run side by side. The lab then runs that build's command. */
export async function buildInto(name: string): Promise<string> {
  const dist = resolve("node_modules/.cache", name);
  await promisify(execFile)("npm", ["run", "build"], { env: { ...process.env, UNMOOR_DIST: dist } });
  process.env.UNMOOR_BIN = join(dist, "cli/unmoor.js");
  return dist;
}

export const workerIn = (dist: string): string => readFileSync(join(dist, "worker/worker.js"), "utf8");

/** A main module that runs the Worker as it is, and logs the rows that each statement is billed for. */
const METER = `
import { Cluster as Unmetered } from "./worker.js";
export { default } from "./worker.js";
export class Cluster extends Unmetered {
  constructor(ctx, env) {
    super(ctx, env);
    const { sql } = ctx.storage;
    const exec = sql.exec.bind(sql);
    sql.exec = (...args) => {
      const cursor = exec(...args);
      const rows = cursor.toArray();
      if (cursor.rowsWritten) console.log(JSON.stringify({ msg: "wrote", rows: cursor.rowsWritten }));
      return { toArray: () => rows };
    };
  }
}`;

type Options = { script: string; metered?: boolean; bindings?: object; ca?: string; persist?: string };

/** Real workerd, which can reach nothing but loopback. */
export async function startWorker({ script, metered, bindings = {}, ca, persist }: Options) {
  const lines: string[] = [];
  const [{ name, class_name: className }] = WRANGLER.durable_objects.bindings;
  const miniflare = new Miniflare({
    modules: Object.entries({ ...(metered && { "meter.js": METER }), "worker.js": script }).map(([path, contents]) => ({
      type: "ESModule",
      path,
      contents,
    })),
    compatibilityDate: WRANGLER.compatibility_date,
    compatibilityFlags: WRANGLER.compatibility_flags,
    durableObjects: { [name]: { className, useSQLite: WRANGLER.migrations[0].new_sqlite_classes.includes(className) } },
    durableObjectsPersist: persist,
    bindings,
    outboundService: { network: { allow: ["127.0.0.0/8"], tlsOptions: { trustedCertificates: ca ? [ca] : [] } } },
    cf: false,
    telemetry: { enabled: false },
    unsafeTriggerHandlers: true,
    handleRuntimeStdio(...streams) {
      for (const input of streams) createInterface({ input }).on("line", (line) => lines.push(line));
    },
  });
  const url = (await miniflare.ready).origin;
  let stopped: Promise<void> | undefined;

  const call = (path: string, json?: unknown, token = TOKENS.operator): Promise<Response> =>
    fetch(url + path, {
      method: json === undefined ? "GET" : "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(json),
    });

  return {
    url,
    call,
    get: async (path: string) => (await call(path)).json(),
    cron: (): Promise<Response> => fetch(`${url}/cdn-cgi/handler/scheduled`),
    output: (): string => lines.join("\n"),
    logged: (msg: string) => lines.filter((line) => line.includes(`"msg":"${msg}"`)).map((line) => JSON.parse(line)),
    stop: (): Promise<void> => (stopped ??= miniflare.dispose()),
  };
}
