import { vi } from "vitest";
import { digestOf, reviewOf } from "../../src/diagnose/review.ts";
import type { Api, ClusterStatus, Report } from "../../src/model/api.ts";
import { type Attempt, describe, type Incident, type IncidentView } from "../../src/model/incident.ts";
import type { Hold, Plan, Question, Step } from "../../src/model/plan.ts";
import { upgradeIncident } from "../../src/store/format-1/incident.ts";

export const T0 = Date.UTC(2026, 0, 15, 3, 12, 0);
export const ID = "20260115-031200-k3x9";

export const DETACH: Step = {
  action: "detach",
  key: "detach/100200",
  summary: "Detach volume 100200 from server 4711",
  reason: "The server is off, so it cannot write to the volume.",
  needs: "death",
  disk: { provider: "hetzner", id: "100200" },
  force: false,
};
export const TAINT: Step = {
  action: "taint",
  key: "taint",
  summary: "Taint node worker-2 as out of service",
  reason: "This tells Kubernetes that nothing is mounted there, so that it does not wait six minutes to detach.",
  needs: "death",
};
export const UNMARK: Step = { ...TAINT, action: "unmark", marks: [], key: "unmark", summary: "Lift the taint" };

export const WAIT: Hold = { code: "driver", reason: "The driver has 9s to finish.", next: "Wait.", needsPerson: false };
export const OBSERVING: Hold = {
  code: "observing",
  reason: "unmoor is in observe mode.",
  next: "Enforce.",
  needsPerson: true,
};
export const ASK: Hold = {
  code: "needs-approval",
  reason: "The machine still runs, so it may still write.",
  next: "If you are sure that it has hung, power it off and free its volumes with unmoor release node/worker-2 --fence",
  needsPerson: true,
};
export const QUESTION: Question = {
  kind: "fence",
  summary: "Power off server 4711 (node worker-2)?",
  downSinceMs: T0 - 200_000,
  stranded: ["db/postgres-0"],
  bystanders: ["web/front-7c9d"],
  consequence: "It is powered on again once its volumes are free.",
};

export const aPlan = (over: Partial<Plan> = {}): Plan => ({
  cluster: "prod",
  subject: "node/worker-2",
  machine: { provider: "hetzner", id: "4711" },
  verdict: "off",
  evidence: ["Hetzner says that server 4711 is off.", "The node's Lease was last renewed 47s ago."],
  stranded: ["db/postgres-0"],
  steps: [DETACH, TAINT],
  later: [UNMARK],
  holds: [],
  ...over,
});
export const HELD = aPlan({ verdict: "silent", steps: [], later: [DETACH, TAINT], holds: [ASK], question: QUESTION });

export const tried = (step: Step, afterMs: number, over: Partial<Attempt> = {}): Attempt => ({
  step,
  startedAtMs: T0 + afterMs,
  finishedAtMs: T0 + afterMs,
  result: "done",
  ...over,
});

/** A record whose history leads to this view. Format 1 stored the view itself, so its upgrade makes one. */
export function storedOf({ plan, phases, ...view }: IncidentView): Incident {
  const detect = { name: "detect", startedAtMs: view.openedAtMs };
  const old = { ...view, plan: { ...plan, steps: [], later: [] }, phases: phases.length > 0 ? phases : [detect] };
  return { ...upgradeIncident(old), plan };
}

export function anIncident(over: Partial<IncidentView> = {}): IncidentView {
  const view = { ...USUAL, ...over };
  return { ...view, history: describe(storedOf(view), [], view.steps).history };
}

const USUAL: IncidentView = {
  id: ID,
  cluster: "prod",
  subject: "node/worker-2",
  state: "open",
  summary: "Freeing 1 volume.",
  trigger: "A late Lease",
  openedAtMs: T0,
  updatedAtMs: T0,
  plan: aPlan(),
  evidence: aPlan().evidence,
  pods: ["db/postgres-0"],
  phases: [],
  steps: [],
  history: [],
};
export const RECOVERED = anIncident({
  state: "recovered",
  summary: "db/postgres-0 runs again.",
  endedAtMs: T0 + 200,
  plan: aPlan({ steps: [], later: [] }),
  steps: [tried(DETACH, 0), tried(TAINT, 100)],
});

export const aReport = (over: Partial<Report> = {}): Report => ({
  cluster: "prod",
  mode: "enforce",
  nodes: 3,
  volumes: 1,
  plans: [],
  incidents: [],
  holds: [],
  ...over,
});

export const STATUS: ClusterStatus = {
  cluster: "prod",
  mode: "enforce",
  pause: { by: "root", reason: "Kernel upgrades", atMs: T0, untilMs: T0 + 7_200_000 },
  sweep: { atMs: T0 - 12_000, tookMs: 300, nodes: 3, volumes: 1, holds: [] },
  incidents: [anIncident()],
};

export function fakeApi() {
  const api = {
    accept: vi.fn<Api["accept"]>(async () => {}),
    plan: vi.fn<Api["plan"]>(async () => [aReport({ plans: [aPlan()] })]),
    record: vi.fn<Api["record"]>(async () => []),
    explain: vi.fn<Api["explain"]>(async ({ target }) => {
      return {
        cluster: "prod",
        target,
        state: "healthy",
        summary: "Nothing is stuck.",
        chain: [],
        blockers: [],
        next: "Nothing.",
      };
    }),
    doctor: vi.fn<Api["doctor"]>(async () => [{ cluster: "prod", mode: "enforce", findings: [] }]),
    sweep: vi.fn<Api["sweep"]>(async () => [aReport({ plans: [aPlan()], incidents: [ID] })]),
    cleanup: vi.fn<Api["cleanup"]>(async () => [aReport()]),
    release: vi.fn<Api["release"]>(async () => ({ status: "accepted", plan: aPlan(), incident: anIncident() })),
    drain: vi.fn<Api["drain"]>(async () => ({ status: "accepted", plan: aPlan(), incident: anIncident() })),
    incidents: vi.fn<Api["incidents"]>(async () => ({ incidents: [anIncident(), RECOVERED] })),
    report: vi.fn<Api["report"]>(async () => reviewOf([digestOf(RECOVERED, T0)], T0 - 86_400_000, T0)),
    incident: vi.fn<Api["incident"]>(async () => RECOVERED),
    decide: vi.fn<Api["decide"]>(async () => anIncident()),
    pause: vi.fn<Api["pause"]>(async () => [STATUS]),
    resume: vi.fn<Api["resume"]>(async () => [STATUS]),
    status: vi.fn<Api["status"]>(async () => [STATUS]),
    tryChannels: vi.fn<Api["tryChannels"]>(async () => [{ channel: "slack", sent: true }]),
    exportRows: vi.fn<Api["exportRows"]>(async () => ({ rows: [] })),
    importRows: vi.fn<Api["importRows"]>(async () => ({ finished: true })),
    isReady: vi.fn<Api["isReady"]>(async () => true),
  };
  return api;
}

export const called = (api: ReturnType<typeof fakeApi>) =>
  Object.entries(api).flatMap(([name, method]) => (method.mock.calls.length > 0 ? [name] : []));

export function recordingLog() {
  const lines: Record<string, unknown>[] = [];
  const record = (msg: string, fields = {}) => void lines.push({ msg, ...fields });
  return { lines, log: { info: record, warn: record, error: record } };
}
