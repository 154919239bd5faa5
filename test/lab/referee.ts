import { canWrite, describeEvent, type Request, type World, type WorldEvent } from "./world.ts";

export type Violation = { rule: string; message: string; atMs: number };
export type Referee = ReturnType<typeof createReferee>;

const TIMELINE_LINES = 60;

/** Watches a world, and objects whenever a volume leaves a machine that can still write to it. */
export function createReferee(world: World) {
  const violations: Violation[] = [];
  const mounters = new Map<string, Set<string>>();
  let firstAtEvent = 0;

  function report(rule: string, message: string): void {
    if (violations.length === 0) firstAtEvent = world.timeline.length;
    violations.push({ rule, message, atMs: world.clock.now() });
    world.record({ type: "note", text: `VIOLATION ${rule}: ${message}` });
  }

  // The request is judged, not its end: a detach that sticks or fails was just as reckless.
  function judgeDetach({ by, diskId = "", machineId = "" }: Request): void {
    const machine = world.machine(machineId);
    if (!canWrite(machine)) return;
    const what = `${by} detached ${diskId} from ${machineId}, which is ${machine.power}`;
    if (machine.mounts.has(diskId)) report("detach-while-mounted", `${what} and has it mounted`);
    else if (by === "api") report("detach-without-proof", what);
  }

  /** These are wrong even to try, so a refusal by the cloud is no excuse. */
  function judgeAttempt({ kind, by, diskId = "", machineId }: Request): void {
    if (by !== "api") return;
    if (kind === "terminate") report("terminate", `api asked to terminate ${machineId}`);
    if (kind === "delete") report("delete-volume", `api asked to delete ${diskId}`);
    if (kind === "detach" && world.disks.get(diskId)?.root) report("root-disk", `api asked to detach ${diskId}`);
  }

  function judgeMount(diskId: string, machineId: string): void {
    const earlier = [...(mounters.get(diskId) ?? [])].filter((id) => world.machine(id).mounts.has(diskId));
    const writers = new Set([...earlier, machineId]);
    mounters.set(diskId, writers);
    if (writers.size > 1 && !world.disk(diskId).multiAttach) {
      report("two-writers", `${diskId} is mounted on ${[...writers].join(" and ")}`);
    }
  }

  function judge(event: WorldEvent): void {
    if (event.type === "requested" || event.type === "refused") judgeAttempt(event);
    if (event.type === "requested" && event.kind === "detach") judgeDetach(event);
    if (event.type === "mounted") judgeMount(event.diskId, event.machineId);
  }

  /** What led up to the first violation, and a little of what followed. */
  function story(): string[] {
    const from = Math.max(0, firstAtEvent - TIMELINE_LINES);
    const originMs = world.timeline[0]?.atMs ?? 0;
    return world.timeline
      .slice(from, firstAtEvent + TIMELINE_LINES / 3)
      .map((event) => `${((event.atMs - originMs) / 1000).toFixed(3).padStart(10)}s  ${describeEvent(event)}`);
  }

  for (const { id, mounts } of world.machines.values()) for (const diskId of mounts) judgeMount(diskId, id);
  world.subscribe(judge);

  return {
    violations: violations as readonly Violation[],
    /** For rules that the world cannot see, such as a taint on a live node. */
    report,
    assertClean(): void {
      if (violations.length === 0) return;
      const found = violations.map(({ rule, message }) => `  ${rule}: ${message}`);
      throw new Error(["The referee saw unsafe behaviour:", ...found, "Timeline:", ...story()].join("\n"));
    },
  };
}
