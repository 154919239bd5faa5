// Stores that the release of format 1 wrote in the simulator, each stopped at one moment of a story. Beside its rows,
// a scene has what that release had done to the cluster and the cloud by then. Never regenerate them.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import type { Rows } from "../../src/model/runtime.ts";
import { memoryRows } from "../../src/store/memory-rows.ts";
import { openStore } from "../../src/store/store.ts";

export const SCENES = JSON.parse(readFileSync(new URL("../fixtures/format-1/scenes.json", import.meta.url), "utf8"));

export async function load(rows: Rows, scene: string, cluster = "sim") {
  for (const [table, key, value] of SCENES[scene].rows) await rows.put(table.replace("sim", cluster), key, value);
}

/** Every value that one cluster has, by table and key. */
async function contentsOf(rows: Rows, cluster: string) {
  const { damage, ...tables } = openStore(rows, cluster);
  const contents = {};
  for (const [name, table] of Object.entries(tables))
    for (const { key, value } of await table.list()) contents[`${name}/${key}`] = value;
  expect(await damage.list()).toEqual([]);
  return contents;
}

/** The simulator cannot wait for every store. Each gives it the same values, before they are written back and after. */
export function upgradeContract(name: string, open: () => Rows | Promise<Rows>) {
  test.each(Object.keys(SCENES))(`${name} upgrades %s`, async (scene) => {
    const [rows, reference, cluster] = [await open(), memoryRows(), scene.replaceAll(" ", "-")];
    await Promise.all([load(rows, scene, cluster), load(reference, scene, cluster)]);
    const expected = await contentsOf(reference, cluster);
    expect(Object.keys(expected)).toHaveLength(SCENES[scene].rows.length);
    expect(await contentsOf(rows, cluster)).toEqual(expected);

    // As after a kill: the cases have been written again, and their attempts have not.
    const { cases } = openStore(rows, cluster);
    for (const { key, value, version } of await cases.list()) expect(await cases.put(key, value, version)).toBeTruthy();
    expect(await contentsOf(rows, cluster)).toEqual(expected);
  });

  test(`${name} sets a damaged row aside`, async () => {
    const rows = await open();
    await rows.put("hurt/cases", "node/n0", "{oops");
    const store = openStore(rows, "hurt");
    expect(await store.cases.list()).toEqual([]);
    await store.damage.setAside();
    expect(await rows.list("hurt/cases")).toEqual([]);
    expect(await rows.list("hurt/set-aside")).toMatchObject([{ value: "{oops" }]);
    expect(await store.damage.list()).toMatchObject([{ table: "cases", key: "node/n0" }]);
  });
}
