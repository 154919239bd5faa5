import { type ChildProcess, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtemp } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Writable } from "node:stream";

export type Exit = { code: number | null; signal: NodeJS.Signals | null };
export type Program = {
  child: ChildProcess;
  exited: Promise<Exit>;
  running(): boolean;
  stop(signal?: NodeJS.Signals): Promise<Exit>;
};

// The shell becomes the program, keeping its pid, and leaves behind a watcher of descriptor 3. That pipe closes
// without a line only if this process has died, even of SIGKILL, and the watcher then takes the program down too.
const TETHER = '{ read -r _ <&3 || kill -KILL $$; } </dev/null >/dev/null 2>&1 & exec "$@" 3<&-';

/** Starts a program that cannot outlive this process. Its output is piped, unless `output` is a descriptor or "inherit". */
export function startProgram(
  command: string[],
  { env, cwd, output }: { env: NodeJS.ProcessEnv; cwd?: string; output?: number | "inherit" },
): Program {
  const out = output ?? "pipe";
  const child = spawn("/bin/sh", ["-c", TETHER, "sh", ...command], { env, cwd, stdio: ["ignore", out, out, "pipe"] });
  const tether = (child.stdio[3] as Writable).on("error", () => {});
  child.once("exit", () => tether.end("\n"));
  const exited = once(child, "close").then(([code, signal]) => ({ code, signal }));
  return {
    child,
    exited,
    running: () => child.exitCode === null && child.signalCode === null,
    stop(signal = "SIGKILL") {
      child.kill(signal);
      return exited;
    },
  };
}

/** A directory that goes on `remove`, or shortly after this process dies. */
export async function temporaryDirectory(): Promise<{ path: string; remove(): Promise<void> }> {
  const path = await mkdtemp(join(tmpdir(), "unmoor-lab-"));
  const script = 'read -r _ || sleep 1; rm -rf "$1"';
  const sweeper = spawn("/bin/sh", ["-c", script, "sh", path], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  const removed = once(sweeper, "exit");
  return {
    path,
    async remove() {
      if (sweeper.stdin.writable) sweeper.stdin.end("\n");
      await removed;
    },
  };
}

/** A free port below the ephemeral range, where no outgoing connection can take it before its server has started. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 32_768);
    const probe = createServer().listen(port, "127.0.0.1");
    try {
      await once(probe, "listening");
      await once(probe.close(), "close");
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
}
