// unmoor inside the cluster that it looks after.
import { expect, test } from "vitest";
import { checkInCluster, ownNodeOf } from "../../src/config/in-cluster.node.ts";
import { parseConfig } from "../../src/config/parse.ts";
import { sent } from "../simulation/scripts.ts";
import { createStage } from "../simulation/stage.ts";

const POD = { KUBERNETES_SERVICE_HOST: "10.96.0.1", PG_SERVICE_HOST: "10.96.0.9", UNMOOR_NODE_NAME: "n0" };
const check = (config, env = POD) =>
  checkInCluster(parseConfig(JSON.stringify(config), env, "test"), env, async (host) => host === "pg.data.svc");

test.each([
  [{}, POD, "n0"],
  [{ servers: ["https://kubernetes.default.svc"] }, POD, "n0"],
  [{ servers: ["https://10.96.0.1"] }, POD, "n0"],
  [{ servers: ["https://other.example"] }, POD, undefined],
  [{ kubeconfig: "/other" }, POD, undefined],
  [{ eks: { name: "a", region: "b" } }, POD, undefined],
  [{}, { ...POD, KUBECONFIG: "/other" }, undefined],
  [{}, { UNMOOR_NODE_NAME: "n0" }, undefined],
])("the own node of %j with %j is %s", (connection, env, node) => {
  expect(ownNodeOf(connection, env)).toBe(node);
});

test.each([
  "unmoor.db",
  "postgres://localhost/u",
  "postgres://127.0.0.1/u",
  "postgres://[::1]/u",
  "postgres://%2Frun/u",
])("the store %s is refused, whatever is declared", async (store) => {
  await expect(check({ store, storeIsReplicated: true })).rejects.toThrow(/would die with its node/);
  await check({ store, clusters: [{ name: "other", kubeconfig: "/other" }] });
});

test.each(["pg", "pg.data", "PG.data.svc", "pg.data.svc.corp.", "pg-0.pg.data.svc.cluster.local", "10.96.0.9"])(
  "a store at the Service %s takes a declaration",
  async (host) => {
    const store = `postgres://u:hunter22@${host}/u`;
    await expect(check({ store })).rejects.toThrow(/^(?!.*hunter22).*storeIsReplicated/);
    await check({ store, storeIsReplicated: true });
  },
);

test.each(["db.example", "db.corp.example", "10.0.0.5"])("a store at %s needs only the node's name", async (host) => {
  const store = `postgres://${host}/u`;
  await check({ store });
  await expect(check({ store }, { ...POD, UNMOOR_NODE_NAME: " " })).rejects.toThrow(/UNMOOR_NODE_NAME/);
});

async function replicasOn(nodes: string[], fence: string) {
  const left = [...nodes];
  const wrap = (ports) => ({ ...ports, ownNode: left.shift() });
  const stage = await createStage({ responders: nodes.length, wrap, policy: { fence } });
  stage.mute("n0");
  const incident = async () => (await stage.answer(stage.api().incidents({}))).incidents[0];
  const kinds = async () => (await incident()).history.flatMap(({ kind }) => (/seen|tried/.test(kind) ? [] : kind));
  const senders = () => sent(stage, "powerOff");
  return { ...stage, incident, kinds, senders };
}

test("a yes to the replica on the node is carried out by the other, within a watch", async () => {
  const stage = await replicasOn(["n0", "n1"], "approve");
  await stage.advance(300_000);
  await stage.answer(stage.api().decide({ id: (await stage.incident()).id, approved: true, by: "ada" }));
  await stage.advance(stage.policy.watchEveryMs + 1000);
  expect(stage.senders()).toEqual([expect.stringContaining("unmoor-2")]);
  await stage.settle();
  expect([await stage.kinds(), stage.ledger.violations]).toEqual([["asked", "answered", "paused", "closed"], []]);
});

test("a replica by itself never powers off its node, and tells a person once", async () => {
  const stage = await replicasOn(["n0"], "auto");
  await stage.advance(600_000);
  expect([(await stage.incident()).plan.holds[0], await stage.kinds()]).toMatchObject([
    { code: "own-node", needsPerson: true },
    ["paused"],
  ]);
  await stage.answer(stage.api().release({ target: "node/n0", fence: true, by: "ada" }));
  await stage.advance(300_000);
  expect(stage.senders()).toEqual([]);
  stage.startProcess();
  await stage.advance(2000);
  expect(stage.senders()).toEqual([expect.stringContaining("unmoor-2")]);
});
