import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { getPriority, setPriority } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import type { Env } from "./cache.ts";
import type { Json } from "./client.ts";
import { type Exit, type Program, startProgram } from "./processes.ts";
import { eventually } from "./wait.ts";

export const TOKENS = {
  operator: "lab-operator-token-0123456789abcdef",
  read: "lab-read-token-0123456789abcdef0123",
  events: "lab-events-token-0123456789abcdef01",
};

export type RunOptions = {
  /** Written to a YAML file for `--config`, with a `store` unless it names one. A string is written as it is. `null` gives no flag. */
  config?: Record<string, unknown> | string | null;
  /** Laid over the lab's; `undefined` removes a variable. */
  env?: Env;
};
export type Result = {
  code: number | null;
  stdout: string;
  stderr: string;
  /** stdout, if it is JSON. */
  json: Json;
};
export type Server = Awaited<ReturnType<Runner["serve"]>>;
export type Runner = ReturnType<typeof createRunner>;

type Run = Program & { args: string[]; stdout: string; stderr: string };
type FetchOptions = RequestInit & { token?: keyof typeof TOKENS | "none"; json?: unknown };

function cliPath(): string {
  if (process.env.UNMOOR_BUILD_ERROR) throw new Error(`unmoor did not build:\n${process.env.UNMOOR_BUILD_ERROR}`);
  return resolve(process.env.UNMOOR_BIN || fileURLToPath(new URL("../../dist/cli/unmoor.js", import.meta.url)));
}

function parse(json: string): Json {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** Runs the built CLI in `dir`, with `baseEnv` and nothing of this process's. All its runs share one store. */
export function createRunner(dir: string, baseEnv: Env) {
  mkdirSync(dir, { recursive: true });
  const runs: Run[] = [];
  const taintFor = new Set<string>();

  function configArgs(config: RunOptions["config"]): string[] {
    if (config === undefined || config === null) return [];
    for (const driver of (config as Json).policy?.taintFor ?? []) taintFor.add(driver);
    const file = join(dir, `${randomUUID()}.yaml`);
    writeFileSync(file, typeof config === "string" ? config : stringify({ store: join(dir, "unmoor.db"), ...config }));
    return ["--config", file];
  }

  /** For a command that a test interrupts, or whose output it reads on the way. */
  function spawn(args: string[], { config, env }: RunOptions = {}): Run {
    const command = [process.execPath, cliPath(), ...args, ...configArgs(config)];
    const program = startProgram(command, { cwd: dir, env: { PATH: process.env.PATH, HOME: dir, ...baseEnv, ...env } });
    // Among dozens of tests, the stand-ins and the control plane must not wait behind a process that is starting.
    if (process.env.VITEST && program.child.pid) setPriority(program.child.pid, Math.min(19, getPriority() + 1));
    const run = { ...program, args, stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      program.child[stream]?.setEncoding("utf8").on("data", (chunk) => {
        run[stream] += chunk;
      });
    }
    runs.push(run);
    return run;
  }

  async function unmoor(args: string[], options?: RunOptions): Promise<Result> {
    const run = spawn(args, options);
    const { code } = await run.exited;
    return { code, stdout: run.stdout, stderr: run.stderr, json: parse(run.stdout) };
  }

  async function serve({ config = {}, env }: RunOptions = {}) {
    const tokens = {
      UNMOOR_TOKEN: TOKENS.operator,
      UNMOOR_READ_TOKEN: TOKENS.read,
      UNMOOR_EVENTS_TOKEN: TOKENS.events,
    };
    const lives: Run[] = [];
    const logsOf = (run: Run): Json[] => run.stderr.split("\n").map(parse).filter(Boolean);
    const signal = (name: NodeJS.Signals): Promise<Exit> => (lives.at(-1) as Run).stop(name);

    async function start(): Promise<string> {
      const run = spawn(["serve", "--port", "0"], { config, env: { ...tokens, ...env } });
      lives.push(run);
      const url = (): string => logsOf(run).find(({ msg }) => msg === "listening")?.url;
      await eventually(() => Boolean(url()) || !run.running());
      if (url()) return url();
      throw new Error(`unmoor serve exited with ${(await run.exited).code}:\n${run.stderr}`);
    }

    const server = {
      /** Changes with each restart. */
      url: await start(),
      /** With the operator's token unless told otherwise. Giving `json` makes it a POST. */
      fetch(path: string, { token = "operator", json, ...init }: FetchOptions = {}): Promise<Response> {
        const headers = new Headers(init.headers);
        if (token !== "none") headers.set("authorization", `Bearer ${TOKENS[token]}`);
        if (json !== undefined && !headers.has("content-type")) headers.set("content-type", "application/json");
        const post = json === undefined ? {} : { method: "POST", body: JSON.stringify(json) };
        return fetch(new URL(path, server.url), { ...post, ...init, headers });
      },
      async get(path: string): Promise<Json> {
        const response = await server.fetch(path);
        if (!response.ok) throw new Error(`GET ${path}: ${response.status} ${await response.text()}`);
        return response.json();
      },
      post: (event: unknown): Promise<Response> => server.fetch("/v1/events", { token: "events", json: event }),
      pid: (): number | undefined => lives.at(-1)?.child.pid,
      /** The JSON lines logged so far, across restarts. */
      logs: (): Json[] => lives.flatMap(logsOf),
      stop: (): Promise<Exit> => signal("SIGTERM"),
      kill: (): Promise<Exit> => signal("SIGKILL"),
      /** Stops it if it still runs, and starts it again on the same store. */
      async restart(): Promise<void> {
        await server.stop();
        server.url = await start();
      },
    };
    return server;
  }

  return {
    dir,
    unmoor,
    spawn,
    serve,
    /** The drivers that any run's config has listed in `policy.taintFor`. */
    taintFor: (): string[] => [...taintFor],
    /** Everything that every run has printed. */
    transcript: (): string =>
      runs.map((run) => `$ unmoor ${run.args.join(" ")}\n${run.stdout}${run.stderr}`).join("\n"),
    killAll: async (): Promise<void> => void (await Promise.all(runs.map((run) => run.stop()))),
  };
}
