import { execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { median } from "./measure.ts";

export const LAMBDA_TARGETS = { bundleBytes: 3_000_000, extraMs: 300 };

export type LambdaFigures = {
  /** Every file that Lambda unpacks. */
  bundleBytes: number;
  /** Medians of whole processes, from start to exit. */
  emptyMs: number;
  importMs: number;
  extraMs: number;
};

const DIST = process.env.UNMOOR_DIST || fileURLToPath(new URL("../../dist", import.meta.url));

function timeMs(script: string): number {
  const startedAtMs = performance.now();
  execFileSync(process.execPath, ["--input-type=module", "--eval", script], { env: {} });
  return performance.now() - startedAtMs;
}

/** Measures the built bundle. The two kinds of process take turns, so that other load weighs on both alike. */
export function benchLambda({ dist = DIST, rounds = 11 } = {}): LambdaFigures {
  const folder = resolve(dist, "lambda");
  const load = `await import(${JSON.stringify(pathToFileURL(join(folder, "index.js")))});`;
  const times = Array.from({ length: rounds }, () => [timeMs(""), timeMs(load)]);
  const [emptyMs, importMs] = [0, 1].map((kind) => Math.round(median(times.map((round) => round[kind]))));
  return {
    bundleBytes: readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0),
    emptyMs,
    importMs,
    extraMs: importMs - emptyMs,
  };
}
