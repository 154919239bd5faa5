// What a release has stored opens, whole, in every later one. Each fixture is the dump of a store that such a release
// wrote, in the lab or the simulator. Never regenerate one: add the next format's beside it.
import { readFileSync } from "node:fs";
import Database from "libsql";
import { expect, test } from "vitest";
import { openTallies } from "../../src/http/metrics/tally.ts";
import { openOutbox } from "../../src/notify/outbox.ts";
import { decode } from "../../src/store/format.ts";
import { openStore } from "../../src/store/store.ts";
import { scratchPath, scratchSqlite } from "../store/scratch.ts";

test.each([
  [1, /cases|archive|outbox/],
  [2, /outbox/],
])("format %d loses no row, and no field of a row whose shape is the same", async (format, reshaped) => {
  const path = scratchPath();
  const old = new Database(path);
  old.exec(readFileSync(new URL(`../fixtures/store-format-${format}.sql`, import.meta.url), "utf8"));
  const written = old.prepare("SELECT tbl, key, value FROM unmoor_rows ORDER BY version").all();
  old.close();

  const rows = scratchSqlite(path);
  const { damage, ...tables } = openStore(rows, "default");
  const all = [...Object.values(tables), openOutbox(rows, "default"), openTallies(rows, "default")];
  const read = (await Promise.all(all.map((table) => table.list()))).flat();
  expect(await damage.list()).toEqual([]);
  expect(written.length).toBeGreaterThan(10);
  expect(read.sort((a, b) => Number(a.version) - Number(b.version))).toMatchObject(
    written.map(({ tbl, key, value }) => (reshaped.test(tbl) ? { key } : { key, value: decode(value).value })),
  );
  const outbox = written.filter(({ tbl }) => /outbox/.test(tbl));
  expect(outbox).not.toEqual([]);
  for (const { key, value } of outbox) {
    const { paging, ...rest } = decode(value).value;
    expect(await openOutbox(rows, "default").read(key)).toMatchObject({ ...rest, raised: paging ? ["critical"] : [] });
  }
});
