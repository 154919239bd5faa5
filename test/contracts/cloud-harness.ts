import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished, vi } from "vitest";
import type { Power } from "../../src/model/machine.ts";
import type { Source } from "../../src/model/source.ts";
import { type Clock, nowOn, plus } from "../../src/model/time.ts";
import { connectSources, type SourceSections } from "../../src/providers/index.ts";
import type { Host } from "../../src/providers/provider.ts";
import type { Match } from "../lab/emulators/faults.ts";
import type { Emulator } from "../lab/emulators/server.ts";
import { createWorld, type World, type Power as WorldPower } from "../lab/world.ts";

type Env = Record<string, string | undefined>;
type Connect = (env?: Env, host?: Partial<Host>, sections?: SourceSections) => Source;

/** All that a provider supplies to join the contract suite. One without disks leaves out what names them. Each `Env` is laid over the emulator's own. */
export type CloudHarness<E extends Emulator & { env: Env } = Emulator & { env: Env }> = {
  provider: string;
  start(world: World): Promise<E>;
  /** How each state of the world reads. */
  powers: Partial<Record<WorldPower, Power>>;
  /** Well formed, but of nothing that exists. */
  absent: { machine: string; disk?: string };
  calls: Record<"readMachine" | "powerOff" | "powerOn", Match> & Partial<Record<"readDisk" | "detach", Match>>;
  /** A source that has yet to get its credentials, and runs `meanwhile` as it waits for them. */
  signingIn(lab: { emulator: E; connect: Connect }, meanwhile: () => void): Source;
  credentials: Record<"none" | "bad" | "readOnly" | "otherProject", Env>;
  /** Where it differs from a cloud whose ids are bare and whose lists say everything. */
  quirks?: {
    /** An id names its project, so the credentials of another are refused. */
    idsNameProject?: boolean;
    /** It has no word for attaching or detaching. */
    hidesMoves?: boolean;
    /** Proof that a machine is off takes a call for that one machine. */
    provesSingly?: boolean;
    /** It reads the machine before each write. */
    readsFirst?: boolean;
    /** The states that a survey reads as off. */
    surveyedAsOff?: WorldPower[];
  };
  /** The variable that a message about credentials must name. */
  credentialVariable: string;
  secret: string;
  endpoint(url: string): Env;
  /** The vendor's own error reply, with this message. */
  errorBody(message: string): string;
};

/** A deadline that does not pass. */
export const NEVER = { ms: Number.POSITIVE_INFINITY, wallMs: Number.POSITIVE_INFINITY };

/** A clock that the test sets, on which no wait takes any time. */
export const clockAt = (now: () => number): Clock => ({
  now,
  wall: now,
  steadySinceMs: () => 0,
  sleep: async () => {},
});

/** A clock that runs, and that a test can move on: both its hands, or one. */
export function skippingClock() {
  const skipped = { now: 0, wall: 0 };
  return {
    now: () => Date.now() + skipped.now,
    wall: () => Date.now() + skipped.wall,
    steadySinceMs: () => 0,
    sleep,
    skip(ms: number, only?: "now" | "wall") {
      for (const hand of only ? [only] : (["now", "wall"] as const)) skipped[hand] += ms;
    },
  };
}

export const SHORT = { timeouts: { readMs: 300, writeMs: 300 } };

/** A world, its emulator and an adapter, all gone when the test ends. */
export async function stage<E extends Emulator & { env: Env }>(harness: CloudHarness<E>) {
  // Left to itself, the AWS SDK would look for credentials in the home directory and at the metadata address.
  for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) vi.stubEnv(name, undefined);
  vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
  vi.stubEnv("AWS_CONFIG_FILE", "/dev/null");
  vi.stubEnv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null");

  const { provider } = harness;
  const world = createWorld();
  const emulator = await harness.start(world);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await emulator.close();
  });

  const logged: unknown[] = [];
  const note = (...line: unknown[]) => void logged.push(line);
  const clock = skippingClock();
  const connectAll = (env: Env = {}, host: Partial<Host> = {}, sections: SourceSections = {}) =>
    connectSources(sections, {
      env: { ...emulator.env, ...env },
      clock,
      log: { info: note, warn: note, error: note },
      readFile: (path) => readFile(path, "utf8"),
      ...host,
    }).filter((source) => source.provider === provider);
  const connect: Connect = (...given) => connectAll(...given)[0];

  const ref = (id: string) => ({ provider, id });
  const addMachine = (spec = {}) => ref(world.addMachine({ provider, ...spec }).id);
  function addDisk(holder?: { id: string }, spec = {}) {
    const { id } = world.addDisk({ provider, ...spec });
    if (holder) world.attach(id, holder.id);
    return ref(id);
  }
  const { skip } = clock;
  const deadlineIn = (ms: number) => plus(nowOn(clock), ms);
  return { world, emulator, cloud: connect(), connect, connectAll, deadlineIn, ref, addMachine, addDisk, logged, skip };
}

type Asked = { url: string; body: string };
type Canned = { status?: number; headers?: Record<string, string>; body: string };

/** A server for replies that no emulator gives. */
export async function canned(answer: (request: Asked) => Canned) {
  const requests: Asked[] = [];
  const server = createServer(async (request, response) => {
    const asked = { url: request.url ?? "", body: await text(request) };
    requests.push(asked);
    const { status = 200, headers, body } = answer(asked);
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => new Promise((done) => server.close(done).closeAllConnections());
  onTestFinished(async () => void (await close()));
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, close };
}
