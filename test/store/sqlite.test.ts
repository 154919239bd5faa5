import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import Database from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { openSqlite } from "../../src/store/sqlite.node.ts";
import { rowsContract } from "../contracts/rows.ts";
import { scratchPath, scratchSqlite } from "./scratch.ts";

function database(statements) {
  const path = scratchPath();
  const other = new Database(path);
  other.exec(statements);
  other.close();
  return path;
}

function fileOf(content) {
  const path = scratchPath();
  writeFileSync(path, content);
  return path;
}

async function racer(path, wins) {
  const child = spawn(process.execPath, ["--import", "tsx", join(import.meta.dirname, "racer.ts"), path, `${wins}`], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill());
  const lines = createInterface(child.stdout);
  await once(lines, "line");
  const counts = [];
  lines.on("line", (line) => counts.push(Number(line)));
  return { child, lines, counts, ended: once(child, "close"), start: () => child.stdin.end("go") };
}

rowsContract("SQLite", () => scratchSqlite());

test("creates its folder, and files that only their owner can read", async () => {
  const path = join(dirname(scratchPath()), "new folder", "é", "unmoor.db");
  await scratchSqlite(path).put("t", "a", "1");
  const modes = [dirname(path), path, `${path}-wal`].map((file) => statSync(file).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600]);
});

test("keeps rows, and repeats no version, across a restart", async () => {
  const path = scratchPath();
  const before = scratchSqlite(path);
  const kept = await before.put("t", "kept", "1");
  const deleted = await before.put("t", "deleted", "1");
  await before.delete("t", "deleted");
  before.close();
  await expect(before.get("t", "kept")).rejects.toMatchObject({ kind: "unavailable" });

  const after = scratchSqlite(path);
  expect(await after.list("t")).toEqual([{ key: "kept", value: "1", version: kept }]);
  expect(await after.put("t", "deleted", "1")).not.toBe(deleted);
});

test.each([
  [
    "a newer format",
    () => database("CREATE TABLE unmoor_format (format); INSERT INTO unmoor_format VALUES (99)"),
    /newer unmoor \(format 99.*Upgrade/,
  ],
  ["someone else's database", () => database("CREATE TABLE orders (id)"), /not unmoor's database/],
  ["a file that is no database", () => fileOf("mode: enforce\n".repeat(50)), /not an SQLite database/],
  ["a file of one byte", () => fileOf("x"), /not an SQLite database/],
  ["a cut-off database", () => fileOf(readFileSync(database("CREATE TABLE a (b)")).subarray(0, 200)), /is damaged/],
])("refuses %s, and leaves it untouched", (_name, make, message) => {
  const path = make();
  const before = readFileSync(path);
  expect(() => openSqlite(path)).toThrow(message);
  expect(readFileSync(path).equals(before)).toBe(true);
});

test.each([
  ["a folder", () => dirname(scratchPath())],
  ["a path below a file", () => join(fileOf(""), "unmoor.db")],
])("says what to do about %s", (_name, make) => {
  expect(() => openSqlite(make())).toThrow(/cannot be opened for writing.*Set "store"/);
});

test("processes that race to create and write one store lose no update", async () => {
  const path = scratchPath();
  const racers = await Promise.all([1, 2, 3].map(() => racer(path, 50)));
  for (const { start } of racers) start();
  expect(await Promise.all(racers.map(async ({ ended }) => (await ended)[0]))).toEqual([0, 0, 0]);
  const counts = racers.flatMap(({ counts }) => counts).sort((a, b) => a - b);
  expect(counts).toEqual(Array.from({ length: 150 }, (_, index) => index + 1));
});

test("a process killed while writing loses nothing that it was told is stored", async () => {
  const path = scratchPath();
  const { child, lines, counts, ended, start } = await racer(path, Number.POSITIVE_INFINITY);
  start();
  await once(lines, "line");
  child.kill("SIGKILL");
  await ended;
  expect(Number((await scratchSqlite(path).get("race", "count")).value)).toBeGreaterThanOrEqual(counts.at(-1));
});
