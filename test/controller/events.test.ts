import { describe, expect, it } from "vitest";
import { runLocally } from "../../src/controller/local.ts";
import { hintBudget } from "../../src/providers/hints.ts";
import { openStore } from "../../src/store/store.ts";
import { addHost } from "../simulation/model/host.ts";
import { sourcePort } from "../simulation/ports/cloud.ts";
import { clusterPort } from "../simulation/ports/cluster.ts";
import { createLife } from "../simulation/ports/life.ts";
import { createWire } from "../simulation/ports/wire.ts";
import { createStage, type StageOptions } from "../simulation/stage.ts";

const HOUR_MS = 3_600_000;

/** A deployment whose calls are counted. `burst` is the events' budget, which never refills. */
async function counted({ burst = 10_000, ...options }: StageOptions & { burst?: number } = {}) {
  const stage = await createStage({ responders: 0, ...options });
  const { model, links, rows, policy, deployment } = stage;
  const life = createLife(model, "unmoor", () => {});
  const wire = createWire(model, deployment.random, life, stage.witness);
  const [source, cluster] = [sourcePort(model, wire, links.cloud, "main"), clusterPort(model, wire, links.api)];
  const budget = hintBudget(life.clock, "the cloud", { burst, perSecond: 1e-9 });
  const calls: string[] = [];
  const busy = { now: 0, most: 0 };
  const metered = (port, spent) => ({
    ...port,
    async read(refs, purpose) {
      try {
        if (purpose === "hint") budget.admit();
      } catch {
        return refs.map(({ id }) => ({ id, detail: "The budget is spent.", ...spent }));
      }
      calls.push(purpose);
      return port.read(refs, purpose);
    },
  });
  const get = (kind, ...rest) => {
    calls.push(`get ${kind} ${rest[0]}`);
    busy.most = Math.max(busy.most, ++busy.now);
    return cluster.get(kind, ...rest).finally(() => busy.now--);
  };
  const put = (table, key, ...rest) => {
    calls.push(`put ${table} ${key}`);
    return rows.put(table, key, ...rest);
  };
  const power = metered(source.power, { power: "unknown", rootDisks: [], disksDeletedWithIt: [] });
  const disks = metered(source.disks, { state: "unknown", holders: [] });
  const ports = {
    name: "sim",
    mode: "enforce",
    policy,
    cluster: { ...cluster, get },
    sources: [{ ...source, power, disks }],
    rows: { ...rows, put },
    clock: life.clock,
    randomId: deployment.random.id,
    log: { info() {}, warn() {}, error: (message) => expect.unreachable(message) },
    listeners: [deployment.listener],
  };
  const { api } = runLocally([ports], { timers: true, timer: life.timer });
  await stage.advance(2_000);
  calls.length = 0;
  const hint = (...targets: string[]) =>
    api.accept(
      targets.map((target) => ({ target, source: "an event" })),
      {},
    );
  const count = (prefix: string) => calls.filter((call) => call.startsWith(prefix)).length;
  const hasActed = () => stage.timeline().some((line) => line.includes("sends "));
  async function flood(forMs: number) {
    for (let ms = 0; ms < forMs; ms += 200) {
      await hint(`node/n${(ms / 200) % 3}`);
      await stage.advance(200);
    }
  }
  return { stage, calls, busy, hint, count, flood, hasActed };
}

describe("events about healthy nodes", () => {
  it("spend no proof, and ever less of their own budget", async () => {
    const { flood, count, stage } = await counted({ cloud: "hetzner" });
    await flood(120_000);
    expect(count("proof")).toBe(0);
    // Three machines and one disk, each read once in a pause that doubles from half a second.
    expect(count("hint")).toBeGreaterThan(4);
    expect(count("hint")).toBeLessThanOrEqual(4 * 9);
    await stage.advance(70_000);
    expect(await stage.rows.list("sim/hints")).toEqual([]);
  });

  it("open no hold and no incident once that budget is spent", async () => {
    const { flood, count, stage } = await counted({ burst: 3 });
    await flood(90_000);
    expect([count("hint"), count("proof"), [...stage.seen], await stage.cases()]).toEqual([3, 0, [], []]);
  });

  it("are put off, and not dropped", async () => {
    const { hint, stage, count } = await counted();
    await hint("node/n1");
    await stage.advance(300);
    await hint("node/n1");
    await stage.advance(200);
    expect(count("hint")).toBe(1);
    await stage.advance(500);
    expect(count("hint")).toBe(2);
  });

  it("come to an end where one names a volume that two nodes have", async () => {
    const { hint, stage } = await counted();
    const { memories } = openStore(stage.rows, "sim");
    const memory = await memories.read("node/n0");
    await memories.update("node/n1", (other) => ({ ...other, volumes: memory.volumes }));
    await hint("node/n1");
    await stage.advance(400);
    await hint(`volume/${memory.volumes[0].name}`);
    await stage.advance(10_000);
    expect(await stage.rows.list("sim/hints")).toEqual([]);
  });

  it.each([0, 10_000])("never keep a late Lease waiting (budget: %i)", async (burst) => {
    const { flood, stage, hasActed } = await counted({ burst, policy: { sweepEveryMs: HOUR_MS } });
    await flood(70_000);
    stage.terminate("n0");
    await flood(17_000);
    expect(hasActed()).toBe(true);
  });

  it("cost few proofs about a hung node either, however many come", async () => {
    async function proofsWith(eventsEveryMs: number) {
      const { hint, stage, count } = await counted({ cloud: "hetzner" });
      stage.hang("n0");
      for (let ms = 0; ms < 120_000; ms += eventsEveryMs) {
        await hint("node/n0");
        await stage.advance(eventsEveryMs);
      }
      return count("proof");
    }
    expect((await proofsWith(200)) - (await proofsWith(120_000))).toBeLessThanOrEqual(20);
  });

  it("add no read to a real death", async () => {
    const { hint, stage, calls, hasActed } = await counted();
    stage.terminate("n0");
    await hint("node/n0");
    await stage.advance(5_000, hasActed);
    // The machine, then its disk.
    expect([hasActed(), calls.filter((call) => !call.includes(" "))]).toEqual([true, ["hint", "proof"]]);
  });
});

describe("events about things that do not exist", () => {
  const ghosts = (prefix: string) => Array.from({ length: 400 }, (_, index) => `${prefix}ghost-${index}`);

  it("are neither stored nor looked up, for nodes and machines", async () => {
    const { hint, stage, calls } = await counted();
    await hint(...ghosts("node/"), ...ghosts("instance/"));
    await stage.advance(10_000);
    expect(calls.filter((call) => call.includes("ghost"))).toEqual([]);
  });

  it("are looked up a few at a time, for pods, and a real death goes first", async () => {
    const { hint, stage, busy, count, hasActed } = await counted();
    await hint(...ghosts("pod/db/"));
    stage.terminate("n0");
    await hint("node/n0");
    await stage.advance(5_000, hasActed);
    expect(count("get pod ghost")).toBeLessThan(400);
    await stage.advance(5_000);
    expect([hasActed(), count("get pod ghost")]).toEqual([true, 400]);
    expect(busy.most).toBeLessThan(30);
  });

  it("are told from those about a node that has only just joined", async () => {
    const { hint, stage, count } = await counted({ policy: { watchEveryMs: HOUR_MS, sweepEveryMs: HOUR_MS } });
    const { id } = addHost(stage.model, { name: "new" });
    await stage.advance(30_000);
    await hint(`instance/${id}`, "node/new");
    await stage.advance(2_000);
    expect(count("put sim/hints")).toBe(2);
  });
});

it("releases the 50 machines of a zone side by side", async () => {
  const nodes = Array.from({ length: 52 }, (_, index) => `n${index}`);
  const dead = nodes.slice(0, 50);
  const { hint, stage, count } = await counted({ nodes, apps: [{ name: "db", on: dead }] });
  for (const name of dead) stage.terminate(name);
  await hint(...dead.map((name) => `node/${name}`));
  await stage.advance(2_000, () => count("proof") > 0);
  expect(count("hint")).toBe(50);
});

describe("a retirement notice", () => {
  const policy = { drainOnNotice: true, watchEveryMs: 30_000, sweepEveryMs: 600_000 };

  async function noticed(trusted: boolean) {
    const stage = await createStage({ policy });
    const host = stage.host("n0");
    host.deadlineAtMs = stage.now() + 1.5 * HOUR_MS;
    await stage.hint(`instance/${host.id}`, {
      notice: { kind: "retirement", deadlineAtMs: host.deadlineAtMs, trusted },
    });
    await stage.advance(0.49 * HOUR_MS);
    expect(stage.runningOn("db")).toEqual(["n0"]);
    return { stage, host };
  }

  it.each([true, false])(
    "is followed an hour before its deadline, after a restart too (trusted: %s)",
    async (trusted) => {
      const { stage } = await noticed(trusted);
      stage.living()[0]?.crash();
      await stage.advance(180_000);
      expect(stage.runningOn("db")).toEqual([expect.not.stringMatching("n0")]);
      expect(await stage.rows.list("sim/notices")).toEqual([]);
    },
  );

  it("is tried again if the source cannot confirm it just then", async () => {
    const { stage } = await noticed(true);
    stage.links.cloud.down = true;
    await stage.advance(120_000);
    stage.links.cloud.down = false;
    await stage.advance(400_000);
    expect(stage.runningOn("db")).toEqual([expect.not.stringMatching("n0")]);
  });

  it("drains nothing, and is forgotten, if it has been called off", async () => {
    const { stage, host } = await noticed(true);
    host.deadlineAtMs = undefined;
    await stage.advance(1.2 * HOUR_MS);
    expect([stage.runningOn("db"), await stage.rows.list("sim/notices")]).toEqual([["n0"], []]);
  });

  it("is not lost when 60 nodes have just joined", async () => {
    const stage = await createStage({ policy });
    const [first] = Array.from({ length: 60 }, (_, index) => addHost(stage.model, { name: `new-${index}` }));
    await stage.advance(20_000);
    const notice = { kind: "retirement", deadlineAtMs: stage.now() + 600_000, trusted: true } as const;
    await stage.hint(`instance/${first?.id}`, { notice });
    await stage.advance(10_000);
    expect(stage.model.api.node.get("new-0")?.unschedulable).toBe(true);
  });
});

it("takes up work that the store has due further ahead than any pause", async () => {
  const stage = await createStage({ policy: { release: [] } });
  stage.powerOff("n0");
  await stage.advance(120_000);
  stage.living()[0]?.crash();
  const { cases } = openStore(stage.rows, "sim");
  const farMs = stage.now() + HOUR_MS;
  await cases.update("node/n0", (stored) => ({ ...stored, dueAtMs: farMs, changedAtMs: farMs }));
  await stage.advance(45_000);
  const { dueAtMs, changedAtMs } = await cases.read("node/n0");
  expect(Math.max(dueAtMs, changedAtMs)).toBeLessThan(stage.now() + 60_000);
});
