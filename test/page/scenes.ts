// Incidents as the responder records them, for a page with no cluster behind it.
import { createApp } from "../../src/http/app.ts";
import type { Tokens } from "../../src/http/tokens.ts";
import type { ClusterStatus } from "../../src/model/api.ts";
import { signLink } from "../../src/notify/links.ts";
import {
  anIncident,
  aPlan,
  DETACH,
  fakeApi,
  HELD,
  QUESTION,
  recordingLog,
  T0,
  TAINT,
  tried,
} from "../http/fake-operator.ts";

export const TOKENS = { operator: "operator-secret", read: "read-secret", events: "events-secret" };
export const NOW = T0 + 60_000;

const DETECT = { name: "detect", startedAtMs: T0 - 200_000, endedAtMs: T0 } as const;
const APPROVAL = { ...QUESTION, number: 1, machine: "4711", askedAtMs: T0 };

export const ASKING = anIncident({
  summary: HELD.holds[0].reason,
  trigger: "a late Lease",
  plan: HELD,
  approval: APPROVAL,
  phases: [DETECT, { name: "approve", startedAtMs: T0 }],
});

export const APPROVED = anIncident({
  ...ASKING,
  state: "recovered",
  summary: "Running again: db/postgres-0 on worker-3.",
  endedAtMs: T0 + 51_000,
  closedAtMs: T0 + 55_000,
  plan: aPlan({ steps: [], later: [] }),
  approval: { ...APPROVAL, decision: { approved: true, by: "an approval link", atMs: T0 + 30_000 } },
  phases: [
    DETECT,
    { name: "approve", startedAtMs: T0, endedAtMs: T0 + 30_000 },
    { name: "fence", startedAtMs: T0 + 30_000, endedAtMs: T0 + 36_000 },
    { name: "detach", startedAtMs: T0 + 36_000, endedAtMs: T0 + 40_000 },
    { name: "start", startedAtMs: T0 + 40_000, endedAtMs: T0 + 51_000 },
  ],
  steps: [tried(DETACH, 36_000, { result: "retry" }), tried(DETACH, 37_000), tried(TAINT, 39_000)],
});

export const OBSERVED = anIncident({
  id: "observed",
  subject: "node/worker-5",
  summary: `${DETACH.summary}.`,
  plan: aPlan({
    holds: [
      {
        code: "observing",
        reason: "unmoor is in observe mode.",
        next: "Set `mode: enforce`, or run `unmoor release node/worker-5`.",
        needsPerson: true,
      },
    ],
  }),
  openedAtMs: NOW - 360_000,
  wouldHave: { atMs: NOW - 360_000, steps: [DETACH.summary, TAINT.summary] },
  phases: [
    { name: "detect", startedAtMs: NOW - 380_000, endedAtMs: NOW - 360_000 },
    { name: "detach", startedAtMs: NOW - 360_000 },
  ],
});

export const aCluster = (over: Partial<ClusterStatus> = {}): ClusterStatus => ({
  cluster: "prod",
  mode: "enforce",
  sweep: { atMs: NOW - 12_000, tookMs: 300, nodes: 12, volumes: 31, holds: [] },
  incidents: [],
  ...over,
});

/** The whole app, over an Operator that answers from `world`. A test changes `world` as it goes. */
export function stage(tokens: Tokens = TOKENS) {
  const world = { nowMs: NOW, incident: ASKING, clusters: [aCluster({ incidents: [ASKING] })], recent: [ASKING] };
  const api = fakeApi();
  api.incident.mockImplementation(async () => world.incident);
  api.incidents.mockImplementation(async () => ({ incidents: world.recent }));
  api.status.mockImplementation(async () => world.clusters);
  const { log, lines } = recordingLog();
  // These tests try hundreds of forgeries. Their pacing is tested in test/http.
  const throttle = async () => false;
  const app = createApp({ api, tokens, log, clock: { now: () => world.nowMs }, throttle });
  const link = ({ id, approval } = world.incident) =>
    signLink({ secret: TOKENS.operator, publicUrl: "", id, askedAtMs: approval.askedAtMs, nowMs: world.nowMs });
  return { app, world, api, lines, link };
}
