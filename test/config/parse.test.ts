// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the config's own syntax
import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import YAML from "yaml";
import { parseConfig } from "../../src/config/parse.ts";
import { configJsonSchema } from "../../src/config/schema.ts";
import { DEFAULT_POLICY } from "../../src/model/policy.ts";

const SILENT = { channels: [], publicUrl: undefined, heartbeatUrl: undefined };
const FULL = readFileSync(new URL("../fixtures/unmoor.yaml", import.meta.url), "utf8");
const SECRET = "s3cr3t-T0ken";
const ENV = { HCLOUD_TOKEN: SECRET, SEVEN: "7", YES: "True", BLANK: "", TRICKY: "a: ${SEVEN} # $& 'b" };
const parse = (text) => parseConfig(text, ENV, "u.yaml");

function errorOf(text) {
  try {
    parse(text);
  } catch (error) {
    expect(error).toMatchObject({ name: "Problem", kind: "usage" });
    return error.message;
  }
  expect.unreachable("the config was accepted");
}

test.each(["", "# nothing\n", "---\n", "{}", "policy:\nnotify:\n"])("%j gives the defaults", (text) => {
  expect(parseConfig(text, {}, "u.yaml")).toEqual({
    store: "./unmoor.db",
    site: { access: {} },
    clusters: [
      { name: "default", mode: "observe", policy: DEFAULT_POLICY, connection: {}, clouds: {}, notify: SILENT },
    ],
    secrets: [],
  });
});

test.each([
  ["YAML", FULL],
  ["YAML from Windows", `\ufeff${FULL.replaceAll("\n", "\r\n")}`],
  ["YAML from a web page", FULL.replace(/^ +(- )?|: /gm, (layout) => layout.replaceAll(" ", "\u00a0"))],
  ["YAML between markers", `---\n${FULL}---\n`],
  ["JSON", JSON.stringify({ $schema: "./schema.json", ...YAML.parse(FULL) })],
  ["JSON with tabs", JSON.stringify(YAML.parse(FULL), null, "\t")],
])("reads a full config as %s", (_name, text) => {
  expect(parse(text)).toEqual({
    store: "./state/unmoor.db",
    site: { access: {} },
    clusters: [
      {
        name: "prod",
        mode: "enforce",
        policy: DEFAULT_POLICY,
        connection: { kubeconfig: "./prod.conf" },
        clouds: { hetzner: { token: SECRET } },
        notify: { ...SILENT, scope: "prod" },
      },
      {
        name: "staging",
        mode: "observe",
        policy: { ...DEFAULT_POLICY, fence: "auto", silentForMs: 90_000 },
        connection: { servers: ["https://10.0.0.1:6443"], caFile: "~/ca.pem", tokenFile: "/run/token" },
        clouds: { aws: { region: "eu-west-1" } },
        notify: { ...SILENT, scope: "staging" },
      },
    ],
    secrets: [SECRET],
  });
});

test.each([
  ["fence: off", { fence: "off" }],
  ["fence: false", { fence: "off" }],
  ["fence: ' Auto '", { fence: "auto" }],
  ["afterFence: leaveoff", { afterFence: "leaveOff" }],
  ["release: [false]", { release: ["off"] }],
  ["release: gone", { release: ["gone"] }],
  ["release:", { release: [] }],
  ["maxSilent: 12.5 %", { maxSilent: 0.125 }],
  ["maxSilent: 100%", { maxSilent: 1 }],
  ["maxFencesPerHour: 0", { maxFencesPerHour: 0 }],
  ["maxFencesPerHour: ${SEVEN}", { maxFencesPerHour: 7 }],
  ["drainOnNotice: ${YES}", { drainOnNotice: true }],
  ["placeholderNode: no", { placeholderNode: false }],
  ["silentFor: 15s", { silentForMs: 15_000 }],
  ["fenceTimeout: ${SEVEN}m", { fenceTimeoutMs: 420_000 }],
  ["watchEvery: ${UNSET:-500ms}", { watchEveryMs: 500 }],
  ["sweepEvery: ${BLANK:-2m}", { sweepEveryMs: 120_000 }],
  ["driverGrace: ${SEVEN:-1}s", { driverGraceMs: 7_000 }],
  ["discardLocalAfter: 1h", { discardLocalAfterMs: 3_600_000 }],
  ["finalizerGrace: 2s", { finalizerGraceMs: 2_000 }],
  ["keepIncidentsFor: 1d", { keepIncidentsForMs: 86_400_000 }],
  ["podFinalizers: [mysql.oracle.com/membership]", { podFinalizers: ["mysql.oracle.com/membership"] }],
  [
    "nodeSelector: {a.io/v: 1.10, b: 007, c: true, d: ''}",
    { nodeSelector: { "a.io/v": "1.10", b: "007", c: "true", d: "" } },
  ],
])("policy.%s, at the top and in a cluster", (line, change) => {
  const policy = { ...DEFAULT_POLICY, ...change };
  expect(parse(`policy:\n  ${line}`).clusters[0].policy).toStrictEqual(policy);
  expect(parse(`clusters:\n- name: a\n  policy:\n    ${line}`).clusters[0].policy).toStrictEqual(policy);
});

test("a cluster overrides the policy key by key, and may merge another's settings", () => {
  const { clusters } = parse(`
    policy: {fence: auto, maxFencesPerHour: 1}
    clusters:
      - &a {name: a, context: shared, policy: {fence: off}}
      - {name: b, <<: *a}
      - {name: c}`);
  expect(
    clusters.map(({ name, connection, policy }) => [name, connection.context, policy.fence, policy.maxFencesPerHour]),
  ).toEqual([
    ["a", "shared", "off", 1],
    ["b", "shared", "off", 1],
    ["c", undefined, "auto", 1],
  ]);
});

test.each([
  ["${TRICKY}", ENV.TRICKY],
  ["a$${SEVEN}$b$$", "a${SEVEN}$b$$"],
  ["a${BLANK}${UNSET:-}b # ${UNSET}", "ab"],
])("expands %s", (value, expected) => {
  expect(parse(`store: ${value}`).store).toBe(expected);
});

test("reads a cluster's sources, and collects their secrets", () => {
  const { clusters, secrets } = parse(
    "clusters: [{ name: a, sources: [{ name: hetzner, hetzner: { token: other-project } }, { name: west, aws: }] }]",
  );
  expect(clusters[0].clouds.sources).toEqual([
    { name: "hetzner", hetzner: { token: "other-project" } },
    { name: "west", aws: {} },
  ]);
  expect(secrets).toContain("other-project");
});

test.each([
  [
    "sources: [{ name: b }]",
    "sources[0] needs exactly one of these keys: aws, azure, gcp, digitalocean, hetzner, openstack",
  ],
  ["sources: [{ name: b, aws: {}, hetzner: {} }]", "sources[0] needs exactly one"],
  ["sources: [{ aws: {} }]", "sources[0].name is missing"],
  ["sources: [{ name: b, aws: {} }, { name: b, hetzner: {} }]", "sources[1].name repeats that of sources[0]"],
  ["aws: {}, sources: [{ name: aws, aws: {} }]", "sources[0].name repeats that of the cluster's aws source"],
  ["sources: [{ name: aws, hetzner: {} }]", "sources[0].name repeats that of the cluster's aws source"],
])("refuses %s", (keys, message) => {
  expect(errorOf(`clusters: [{ name: a, ${keys} }]`)).toContain(message);
});

test("collects the secrets of the config and of the environment, and nothing else", () => {
  const text = `clusters: [{name: a, token: cluster-token, tokenFile: /file, headers: {X-Auth: header-value},
    policy: {nodeSelector: {key: label}}, hetzner: {endpoint: "http://user:url-password@localhost"}}]`;
  const env = { UNMOOR_READ_TOKEN: "read-token", AWS_SECRET_ACCESS_KEY: "aws-secret", AWS_REGION: "eu-west-1" };
  expect(parseConfig(text, env, "u.yaml").secrets.sort()).toEqual([
    "aws-secret",
    "cluster-token",
    "header-value",
    "read-token",
    "url-password",
  ]);
});

test.each([
  ["\nmdoe: enforce", '2: Unknown key "mdoe". Did you mean "mode"?'],
  ["policy:\n  fence: off\n  silent_for: 1m", '3: policy: Unknown key "silent_for". Did you mean "silentFor"?'],
  ["clusters:\n- name: a\n  aws:\n    regoin: x", '4: clusters[0].aws: Unknown key "regoin". Did you mean "region"?'],
  ["fence: auto", '1: Unknown key "fence". It belongs under policy.'],
  ["kubeconfig: a", '1: Unknown key "kubeconfig". It belongs under clusters[].'],
  ["__proto__: {mode: enforce}", '1: Unknown key "__proto__".'],
  ["mode: act", "1: mode must be one of: observe, enforce."],
  ["mode:", "1: mode has no value."],
  ["policy: {fence: true}", "1: policy.fence must be one of: off, approve, auto."],
  ["policy:\n  release:\n  - gone\n  - silent", "4: policy.release[1] must be one of: gone, off."],
  ["policy:\n  silentFor: 60", "2: policy.silentFor: A duration needs a unit. Write 60s for seconds"],
  ["policy: {silentFor: 14s}", "1: policy.silentFor must be from 15s to 1d."],
  ["policy: {sweepEvery: 30d}", "1: policy.sweepEvery must be from 1s to 1d."],
  ["policy: {maxSilent: 0.34}", "1: policy.maxSilent must be a share from 0% to 100%, with its sign, such as 34%."],
  ["policy: {maxSilent: 101%}", "1: policy.maxSilent must be a share"],
  ["policy: {maxFencesPerHour: -1}", "1: policy.maxFencesPerHour must be at least 0."],
  ["policy: {maxFencesPerHour: 1.5}", "1: policy.maxFencesPerHour must be a whole number."],
  ["policy: {drainOnNotice: maybe}", "1: policy.drainOnNotice must be true or false."],
  ["policy: {nodeSelector: {pool: }}", "1: policy.nodeSelector.pool has no value."],
  ["policy: {nodeSelector: {a b: c}}", "1: policy.nodeSelector.a b must be a name such as"],
  ["policy: {nodeSelector: pool=db}", "1: policy.nodeSelector must be a section"],
  ["clusters: []", "1: clusters lists no cluster."],
  ["clusters:\n- context: a", "2: clusters[0].name is missing."],
  ["clusters:\n- name: Prod/1", "2: clusters[0].name must be lower-case"],
  ["clusters:\n- name: a\n- name: a", "3: clusters[1].name repeats that of clusters[0]."],
  ["clusters:\n- name: a\n  kubeconfig:", "3: clusters[0].kubeconfig has no value."],
  ["clusters:\n- name: a\n  token: ${BLANK}", "3: clusters[0].token is empty."],
  ["notify: [{slack: x}]", "1: notify[0].slack must be a section"],
  ["store: ${UNSET}", "1: store needs the variable UNSET."],
  ["store: ${constructor}", "1: store needs the variable constructor."],
  ["store: ${A:-${B}}", "1: store has a broken reference."],
  ["mode: observe\nmode: enforce", "2: This key appears twice."],
  ["mode: observe\n---\nmode: enforce", "2: The config has a second document."],
  ["policy:\n\tfence: off", "2: This is not valid YAML or JSON. Indent with spaces"],
  ["policy: {fence: ${YES}}", "1: This is not valid YAML or JSON."],
  ["policy: &a {nodeSelector: *a}", "1: The config is nested too deep."],
  ["\nstore: *a", "2: No anchor has this name."],
  ["mdoe: a\nstroe: b", '2: Unknown key "stroe". Did you mean "store"?'],
  ["policy:\n  <<: prod", '2: "<<" takes the alias'],
  ["store: !Ref Store", "1: Tags are not read."],
  ["- mode: enforce", "1: The config must be a section"],
])("refuses %j", (text, message) => {
  expect(errorOf(text)).toContain(`u.yaml:${message}`);
});

test("reports several mistakes at once, in order", () => {
  expect(errorOf("policy: {fence: x}\nmode: y")).toMatch(/^u.yaml:1: policy.fence .*\nu.yaml:2: mode .*$/);
});

test.each([
  "@",
  "mode: @",
  "mode: ${HCLOUD_TOKEN}",
  "store: *@",
  "store: !@ a",
  "store: |@",
  'store: "@',
  "store: ${@}",
  "policy: {silentFor: @, maxSilent: @, maxFencesPerHour: @}",
  "clusters: [{name: @, hetzner: {token:@}}]",
  "clusters: [{name: a, hetzner: @, headers: {@}, servers: ['https://a:@@b']}]",
])("quotes no secret from %j", (text) => {
  expect(errorOf(text.replaceAll("@", SECRET))).not.toMatch(/s3cr3t|T0ken/);
});

test("the JSON Schema takes the full config, and no unknown key", () => {
  const validate = new Ajv2020({ validateFormats: false }).compile(configJsonSchema());
  expect([validate(YAML.parse(FULL)), validate({ policy: { fense: "off" } })]).toEqual([true, false]);
});
