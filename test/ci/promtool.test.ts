// Needs promtool, from Debian's package `prometheus`.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import YAML from "yaml";
import { renderPrometheus } from "../../src/http/metrics/prometheus.ts";
import { RECOVERED, STATUS } from "../http/fake-operator.ts";
import { ASKING, bench } from "../notify/bench.ts";
import { readYaml } from "./infra-support.ts";

const FOLDER = fileURLToPath(new URL("../../infra/prometheus", import.meta.url));
const ALERTS = join(FOLDER, "alerts.yaml");

function promtool(args: string[], input?: string): void {
  const { status, stdout, stderr, error } = spawnSync("promtool", args, { input, encoding: "utf8" });
  if (error) throw new Error(`Cannot run promtool (${error.message}). Install Debian's package prometheus.`);
  expect(status, stdout + stderr).toBe(0);
}

function yamlFile(content: object): string {
  const folder = mkdtempSync(join(tmpdir(), "unmoor-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "input.yaml");
  writeFileSync(file, YAML.stringify(content));
  return file;
}

test("the metrics pass the linter, for a busy cluster and one that was never swept", async () => {
  const { live, ports } = await bench();
  await live(ASKING, RECOVERED);
  const busy = { ...STATUS, incidents: [ASKING], figures: await ports.figures([]) };
  promtool(["check", "metrics"], renderPrometheus([busy, { cluster: "new", mode: "observe", incidents: [] }]));
});

test("the example config and its rules are valid", () => {
  promtool(["check", "config", "--syntax-only", join(FOLDER, "prometheus.yaml")]);
  promtool(["check", "rules", "--lint-fatal", ALERTS]);
});

const PROD = { cluster: "prod" };
const SLACK = { ...PROD, channel: "slack" };

/** A series with a value each minute, a minute at which the alert is still quiet, and one at which it fires. */
const CASES: [alert: string, series: string, values: string, quiet: number, firing: number, labels: object][] = [
  ["UnmoorDown", 'up{job="unmoor"}', "1x9 0x10", 14, 15, { job: "unmoor" }],
  ["UnmoorReplicaDown", 'up{job="unmoor",instance="b"}', "1x9 0x20", 24, 25, { job: "unmoor" }],
  ["UnmoorBlind", 'unmoor_last_good_sweep_timestamp_seconds{cluster="prod"}', "0+60x10 600x20", 17, 18, PROD],
  ["UnmoorNeedsPerson", 'unmoor_incidents_needing_person{cluster="prod"}', "0x4 1x5", 5, 6, PROD],
  ["UnmoorPodsStranded", 'unmoor_stranded_pods{cluster="prod"}', "2x4 0x4 2x15", 19, 20, PROD],
  ["UnmoorDetachMisdirected", 'unmoor_steps_total{cluster="prod",result="misdirected"}', "0x4 1x5", 4, 5, PROD],
  ["UnmoorNotificationsStuck", 'unmoor_notifications_waiting{cluster="prod",channel="slack"}', "1x15", 9, 10, SLACK],
  [
    "UnmoorNotificationsDropped",
    'unmoor_notifications_total{cluster="prod",channel="slack",result="dropped"}',
    "3x4 4x5",
    4,
    5,
    SLACK,
  ],
  ["UnmoorLeftPaused", 'unmoor_paused{cluster="prod"}', "1x250", 239, 240, PROD],
];

test("each alert fires when it should, and no sooner", () => {
  const { rules } = readYaml(ALERTS).groups[0];
  expect(CASES.map(([alert]) => alert)).toEqual(rules.map(({ alert }: { alert: string }) => alert));
  const tests = CASES.map(([alertname, series, values, quiet, firing, labels], at) => {
    const summary = rules[at].annotations.summary.replace(
      /\{\{ \$labels\.(\w+) \}\}/g,
      (_: string, label: keyof typeof SLACK) => SLACK[label],
    );
    const alert = { exp_labels: { ...labels, ...rules[at].labels }, exp_annotations: { summary } };
    const isReplica = alertname === "UnmoorReplicaDown";
    return {
      interval: "1m",
      input_series: [{ series, values }, ...(isReplica ? [{ series: 'up{job="unmoor"}', values: "1x30" }] : [])],
      alert_rule_test: [
        ...(isReplica ? [{ alertname: "UnmoorDown", eval_time: `${firing}m`, exp_alerts: [] }] : []),
        { alertname, eval_time: `${quiet}m`, exp_alerts: [] },
        { alertname, eval_time: `${firing}m`, exp_alerts: [alert] },
      ],
    };
  });
  promtool(["test", "rules", yamlFile({ rule_files: [ALERTS], tests })]);
});

test("each query of the dashboard is valid", () => {
  const { panels } = JSON.parse(readFileSync(join(FOLDER, "../helm/unmoor/files/dashboard.json"), "utf8"));
  const rules = panels
    .flatMap(({ targets }) => targets)
    .map(({ expr }, at) => ({ record: `query${at}`, expr: expr.replace(/\$__(range|rate_interval)/g, "5m") }));
  expect(rules.length).toBeGreaterThan(0);
  promtool(["check", "rules", yamlFile({ groups: [{ name: "dashboard", rules }] })]);
});
