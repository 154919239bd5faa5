// A thousand events a second for a minute, nearly all about other people's instances.
import { join } from "node:path";
import { openSqlite } from "../../src/store/sqlite.node.ts";
import { stateChange } from "../lab/events.ts";
import { eventually, sleep } from "../lab/lab.ts";
import type { Server } from "../lab/unmoor.ts";
import { against, type Figure, inLab, median, post, repeat, residentMb, timeDeath, warmServer } from "./measure.ts";

const PER_SECOND = 1000;
const SECONDS = 60;
const TICK_MS = 20;

type Flooded = { servers: Server[]; accepted: number; seconds: number };

/** The servers take the events in turn. */
export async function flood(servers: Server[], aboutUs: { id: string }): Promise<Flooded> {
  const send = (id: string): Promise<number | undefined> =>
    post(servers[(replies.length + Math.floor(replies.length / 100)) % servers.length], stateChange({ id }));
  const replies: Promise<number | undefined>[] = [];
  const startedAtMs = Date.now();
  while (replies.length < PER_SECOND * SECONDS) {
    const due = Math.min(PER_SECOND * SECONDS, ((Date.now() - startedAtMs) * PER_SECOND) / 1000);
    while (replies.length < due) {
      replies.push(
        send(replies.length % 100 === 0 ? aboutUs.id : `i-f${replies.length.toString(16).padStart(16, "0")}`),
      );
    }
    await sleep(TICK_MS);
  }
  const accepted = (await Promise.all(replies)).filter((status) => status === 202).length;
  return { servers, accepted, seconds: (Date.now() - startedAtMs) / 1000 };
}

/** Gives the servers `graceMs` to look into the hints that `unread` still counts in their store. */
export async function noneLost(
  work: string,
  { servers, accepted, seconds }: Flooded,
  unread: () => Promise<number>,
  graceMs: number,
): Promise<Figure> {
  await eventually(async () => (await unread()) === 0, graceMs).catch(String);
  const warnings = servers.flatMap((server) => server.logs()).filter(({ level }) => level !== "info").length;
  const left = await unread();
  return {
    work,
    measured: `${accepted} accepted in ${seconds.toFixed(1)} s; ${left} never looked into; ${warnings} warnings`,
    target: "none lost",
    met: accepted === PER_SECOND * SECONDS && left === 0,
  };
}

export const benchFlood = (): Promise<Figure[]> =>
  inLab(async (lab) => {
    const [healthy, ...doomed] = await repeat(7, () => lab.scenario());
    const server = await warmServer(lab);
    const quiet = await repeat(3, (index) => timeDeath(doomed[index], server));

    const memory: number[] = [];
    const [flooded, busy] = await Promise.all([
      flood([server], healthy.node),
      repeat(3, async (index) => {
        await sleep(17_000);
        memory.push(residentMb(server));
        return timeDeath(doomed[3 + index], server);
      }),
    ]);
    memory.push(residentMb(server));
    const rows = openSqlite(join(lab.dir, "unmoor.db"));
    const unread = async (): Promise<number> => (await rows.list("default/hints")).length;
    const figure = await noneLost("1,000 events a second for 60 s", flooded, unread, 20_000);
    rows.close();
    return [
      figure,
      {
        work: "Its memory, at each quarter",
        measured: `${memory.map(Math.round).join(", ")} MB`,
        target: "flat",
        met: Math.max(...memory) <= 1.25 * memory[0],
      },
      against("A real death in the midst", median(busy), "when quiet", median(quiet), 2),
    ];
  });
