import type {
  Answer,
  ClusterStatus,
  ConfigState,
  DrainOrder,
  IncidentQuery,
  PauseOrder,
  Period,
  ReleaseOrder,
  Reply,
  Report,
  ResumeOrder,
  Trial,
} from "../model/api.ts";
import type { Checkup } from "../model/checkup.ts";
import { messageOf, Problem } from "../model/errors.ts";
import type { Explanation } from "../model/explanation.ts";
import type { Hint } from "../model/hint.ts";
import type { IncidentView } from "../model/incident.ts";
import type { Assumption, Recording } from "../model/recording.ts";
import type { Digest } from "../model/review.ts";
import type { Job, Scheduler } from "../model/runtime.ts";
import type { ImportPart, ImportState, RowPage } from "../model/transfer.ts";
import { findIncident, newestFirst, unclosedIncidents, viewOf } from "../store/incidents.ts";
import { StoreFailure } from "../store/rules.ts";
import { ONLY } from "../store/store.ts";
import { createAdmission, STRANGERS } from "./admit.ts";
import { contextOf } from "./context.ts";
import { damageHolds } from "./damage.ts";
import { doctor, logMissingRights } from "./doctor.ts";
import { explain } from "./explain.ts";
import { accept, followHint } from "./hints.ts";
import { listDigests, listIncidents } from "./incidents.ts";
import { lastStanding } from "./leader.ts";
import { locate } from "./locate.ts";
import { decide, drain, release } from "./orders.ts";
import { createStoreOutage } from "./outage.ts";
import { type Dating, endPause, pausesOf, startPause } from "./pause.ts";
import type { Ports } from "./ports.ts";
import { createReadiness } from "./readiness.ts";
import { reconcile } from "./reconcile.ts";
import { record, rehearse } from "./rehearse.ts";
import { createResolver } from "./resolve.ts";
import { holdOfRival } from "./restraints.ts";
import { cleanup, plan, sweep } from "./sweep.ts";
import { createSweepTurn } from "./sweep-turn.ts";
import { exportRows, importRows } from "./transfer.ts";
import { createWatch, keepLease } from "./watch.ts";

/** One cluster's share of the `Api`. Arguments and results are plain JSON, so it can sit behind an RPC. */
export interface ClusterApi {
  accept(hints: Hint[]): Promise<void>;
  plan(): Promise<Report>;
  /** Assumptions about nodes that are not this cluster's are passed over. */
  rehearse(assumptions: Assumption[]): Promise<Report>;
  record(): Promise<Recording>;
  /** `undefined` if this cluster has no such target. */
  explain(target: string): Promise<Explanation | undefined>;
  doctor(): Promise<Checkup>;
  sweep(): Promise<Report>;
  knows(target: string): Promise<boolean>;
  release(order: ReleaseOrder): Promise<Answer>;
  drain(order: DrainOrder): Promise<Answer>;
  cleanup(subject: string | undefined): Promise<Report>;
  incidents(query: IncidentQuery, limit: number): Promise<IncidentView[]>;
  digests(period: Period): Promise<Digest[]>;
  incident(id: string): Promise<IncidentView | undefined>;
  decide(reply: Reply): Promise<IncidentView>;
  pause(order: PauseOrder): Promise<ClusterStatus>;
  resume(order: ResumeOrder): Promise<ClusterStatus>;
  status(): Promise<ClusterStatus>;
  /** With `ownOnly`, not those that it shares with other clusters. */
  tryChannels(ownOnly: boolean): Promise<Trial[]>;
  exportRows(cursor: string | undefined): Promise<RowPage>;
  importRows(part: ImportPart): Promise<ImportState>;
  /** False while the watch or the sweep cannot run, for a fault of unmoor's own or of its store. It calls nothing. */
  isHealthy(): Promise<boolean>;
  /** As `isHealthy`, and false too if the store does not answer now, a timer has stopped, or this process is stopping. */
  isReady(): Promise<boolean>;
}

export interface Controller extends ClusterApi {
  /** Never rejects: a failure is logged, and the next watch finds the work again. Says whether it went well. */
  run(job: Job): Promise<boolean>;
  /** For a command, which has no watch to renew the Lease. Neither rejects: at worst, the Lease expires. */
  renewLease(): Promise<void>;
  giveLeaseBack(): Promise<void>;
}

/** The runtime runs the `watch` and `sweep` jobs at the policy's intervals, and whatever else is scheduled. */
export function createController(ports: Ports): Controller {
  /** A sweep has been scheduled for a reason, so it is not left to another replica. */
  let isSweepAsked = false;
  const scheduler: Scheduler = {
    merges: ports.scheduler.merges,
    schedule(job, atMs) {
      isSweepAsked ||= job.kind === "sweep";
      return ports.scheduler.schedule(job, atMs);
    },
  };
  const context = contextOf({ ...ports, scheduler });
  const { store, clock, log, leader, name: cluster } = context;
  const watch = createWatch(context);
  const outage = createStoreOutage(context);
  /** The kinds of job whose last run ended by a fault that was neither the cluster's nor a source's. */
  const broken = new Set<Job["kind"]>();
  /** It is made up for as soon as the store works, since this process is unhealthy until then. */
  let hasMissedSweep = false;
  const isHealthy = (): boolean => !outage.isUnderWay() && !broken.has("watch") && !broken.has("sweep");
  const readiness = createReadiness(context);
  const subjectsOf = createResolver(context, watch);
  const { admit, checkStrangers, retryStrangers } = createAdmission(context, watch);

  const leaseFailed = (error: unknown): void =>
    log.warn("the Lease could not be tended", { cluster, error: messageOf(error) });

  let hasLoggedRights = false;
  /** After the first sweep, so that it delays no release. */
  async function logRights(): Promise<void> {
    if (!hasLoggedRights) hasLoggedRights = await logMissingRights(context);
  }

  const turn = ports.timer && createSweepTurn(context);
  async function sweepInTurn(): Promise<void> {
    const isNeeded = isSweepAsked || broken.has("sweep");
    isSweepAsked = false;
    if (turn && !(await turn.take(isNeeded))) return;
    await sweep(context, "timer").finally(logRights);
    await turn?.swept();
  }

  let storedConfig: ConfigState | undefined;
  /** For a `status` that reads the store itself. */
  async function storeConfig(): Promise<void> {
    const config = ports.config?.();
    if (config && config !== storedConfig) await store.config.put(ONLY, config);
    storedConfig = config;
  }

  const undated = new Set<Dating>();
  async function datePauses(): Promise<void> {
    for (const date of undated) if (await date()) undated.delete(date);
  }

  function work(job: Job): Promise<unknown> | undefined {
    switch (job.kind) {
      case "watch": {
        // A deployment that cannot act must not keep another store from it.
        const lease = outage.isUnderWay() ? undefined : keepLease(context).catch(leaseFailed);
        return outage
          .follow()
          .then(retryStrangers)
          .then(storeConfig)
          .then(watch.run)
          .finally(() => Promise.all([lease, datePauses(), ports.onWatch?.(ports)]))
          .finally(readiness.watched);
      }
      case "sweep":
        return sweepInTurn();
      case "deliver":
        return ports.deliver?.(ports);
      case "hint":
        return job.target === STRANGERS ? checkStrangers() : followHint(context, job.target, subjectsOf);
      case "look":
        return reconcile(context, job.target, { trigger: "a timer", onlyIfDue: true }).then((seen) =>
          // Whoever holds the lock schedules the next reconcile, but may be a process that is about to end.
          seen === "busy" && ports.scheduler.merges ? ports.scheduler.schedule(job, clock.now() + 500) : undefined,
        );
    }
  }

  async function status(): Promise<ClusterStatus> {
    const [config, health, pauses, unclosed, lease] = await Promise.all([
      ports.isCommand ? store.config.read(ONLY) : ports.config?.(),
      store.health.read(ONLY),
      pausesOf(context),
      unclosedIncidents(store),
      lastStanding(store),
    ]);
    const incidents = await Promise.all(unclosed.sort(newestFirst).map((incident) => viewOf(store, incident)));
    const figures = await ports.figures?.(incidents);
    const damage = await damageHolds(context);
    const holds = damage.length > 0 ? damage : undefined;
    const ofNodes = pauses.filter(({ target }) => target);
    const paused = {
      pause: pauses.find(({ target }) => !target),
      nodePauses: ofNodes.length > 0 ? ofNodes : undefined,
    };
    return { cluster, mode: ports.mode, config, ...paused, lease, ...health, holds, incidents, figures };
  }

  /** The incidents that a pause covers take note of its start and its end at once. */
  async function afterPause(source: string, { target }: ResumeOrder): Promise<ClusterStatus> {
    const now = await status();
    const covered = now.incidents.filter(({ subject }) => subject === (target ?? subject));
    await accept(
      context,
      covered.map(({ subject }) => ({ target: subject, source })),
    );
    return now;
  }

  return {
    async run(job) {
      try {
        await work(job);
        broken.delete(job.kind);
        if (hasMissedSweep && !outage.isUnderWay()) {
          hasMissedSweep = false;
          await scheduler.schedule({ kind: "sweep" }, clock.now());
        }
        return true;
      } catch (error) {
        const fields = {
          cluster,
          job: job.kind,
          target: "target" in job ? job.target : undefined,
          error: messageOf(error),
        };
        log[error instanceof Problem ? "warn" : "error"]("a job failed, and will be tried again", fields);
        if (error instanceof StoreFailure || !(error instanceof Problem)) broken.add(job.kind);
        else broken.delete(job.kind);
        if (error instanceof StoreFailure) await outage.check();
        hasMissedSweep ||= job.kind === "sweep" && outage.isUnderWay();
        return false;
      }
    },
    renewLease: () => leader.keepClaimed().catch(leaseFailed),
    giveLeaseBack: () => leader.giveBack().catch(leaseFailed),
    accept: admit,
    plan: () => plan(context),
    rehearse: (assumptions) => rehearse(context, assumptions),
    record: () => record(context),
    explain: (target) => explain(context, target),
    doctor: () => doctor(context),
    async sweep() {
      // A command would have ended before it could take over from a store that has stopped.
      if (ports.isCommand && ports.mode === "enforce") await leader.outwait();
      return sweep(context, "person");
    },
    knows: async (target) => (await locate(context, target)).subjects.length > 0,
    release: (order) => release(context, order),
    drain: (order) => drain(context, order),
    cleanup: (subject) =>
      cleanup(context, subject).catch(async (error: unknown) => {
        if (!(error instanceof StoreFailure)) throw error;
        await outage.liftMarks();
        throw new Problem("unavailable", `${error.message} Without it, only the marks that are overdue were tried.`);
      }),
    status,
    exportRows: (cursor) => exportRows(context, cursor),
    importRows: (part) => importRows(context, part),
    isHealthy: async () => isHealthy(),
    isReady: async () => isHealthy() && readiness.isReady(),
    tryChannels: async (ownOnly) => (await ports.tryChannels?.(ownOnly)) ?? [],

    incidents: (query, limit) => listIncidents(store, query, limit),
    digests: (period) => listDigests(store, period, clock.now()),
    async incident(id) {
      const incident = await findIncident(store, id);
      return incident && viewOf(store, incident);
    },
    async decide(reply) {
      const incident = await findIncident(store, reply.id);
      if (!incident) throw new Problem("not-found", `There is no incident ${reply.id}.`);
      return decide(context, await viewOf(store, incident), reply);
    },
    async pause(order) {
      // A pause in this store would not reach the deployment that acts, and must not seem to.
      const rival = await context.leader.rival();
      if (rival && !rival.byCommand && rival.freeAtMs === undefined) {
        const { reason, next } = holdOfRival(rival);
        throw new Problem("refused", `Nothing was paused. ${reason} ${next}`);
      }
      const date = await startPause(context, order);
      if (!(await date())) undated.add(date);
      log.info("paused", { cluster, target: order.target, by: order.by, reason: order.reason });
      return afterPause("a pause", order);
    },
    async resume(order) {
      await endPause(context, order);
      log.info("resumed", { cluster, target: order.target, by: order.by });
      return afterPause("a resume", order);
    },
  };
}
