// Signing in to AKS and GKE. test/ci has EKS, which needs moto.
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { managedOptions } from "../../src/kubernetes/managed.ts";
import { startAzure } from "../lab/emulators/azure.ts";
import { AZURE_TOKENS } from "../lab/emulators/entra.ts";
import { startGcp } from "../lab/emulators/gcp.ts";
import { GOOGLE_TOKENS } from "../lab/emulators/google-tokens.ts";
import { PROJECT, SUBSCRIPTION } from "../lab/paths.ts";
import { createWorld } from "../lab/world.ts";
import { skippingClock } from "./cloud-harness.ts";

const AKS = { aks: { subscription: SUBSCRIPTION, resourceGroup: "lab", name: "lab" } };
const GKE = { gke: { project: PROJECT, location: "europe-west1", name: "lab" } };

async function setUp() {
  const [azure, gcp] = await Promise.all([startAzure(createWorld()), startGcp(createWorld())]);
  onTestFinished(async () => void (await Promise.all([azure.close(), gcp.close()])));
  const host = { env: { ...azure.env, ...gcp.env }, clock: skippingClock(), log: console };
  return { azure, gcp, optionsOf: (connection: object) => managedOptions(connection, {}, host) };
}

const kubeconfig = (user: object) =>
  stringify({
    clusters: [{ cluster: { server: "https://lab.example:443", "certificate-authority-data": "Q0E=" } }],
    users: [{ user }],
  });

test("AKS is found through Resource Manager, and gets a token of its own", async () => {
  const { azure, optionsOf } = await setUp();
  azure.settings.kubeconfig = kubeconfig({ exec: { command: "kubelogin" } });
  const { token, endpoint } = optionsOf(AKS);
  expect([await endpoint(), await token()]).toEqual([
    { servers: ["https://lab.example:443"], ca: "Q0E=" },
    AZURE_TOKENS.full,
  ]);
  expect(azure.entra.calls.map(({ params }) => params.scope)).toEqual([
    `${azure.url}/.default`,
    "6dae42f8-4368-4678-94ff-3960e28e3630/.default",
  ]);
});

test("an AKS cluster without Entra is refused, and its administrator's key is neither used nor shown", async () => {
  const { azure, optionsOf } = await setUp();
  azure.settings.kubeconfig = kubeconfig({ "client-key-data": "c2VjcmV0" });
  await expect(optionsOf(AKS).endpoint()).rejects.toThrow(
    /^The AKS cluster lab does not use Entra\. Give `servers`, `ca` and `token` instead\.$/,
  );
});

test.each([
  [false, { servers: ["https://192.0.2.7"], ca: "Q0E=" }],
  [true, { servers: ["https://gke-1.example"] }],
])("GKE, with its DNS endpoint open: %s", async (allowExternalTraffic, expected) => {
  const { gcp, optionsOf } = await setUp();
  gcp.settings.cluster = {
    endpoint: "192.0.2.7",
    masterAuth: { clusterCaCertificate: "Q0E=" },
    controlPlaneEndpointsConfig: { dnsEndpointConfig: { endpoint: "gke-1.example", allowExternalTraffic } },
  };
  const { token, endpoint } = optionsOf(GKE);
  expect([await endpoint(), await token()]).toEqual([expected, GOOGLE_TOKENS.full]);
});

test("a cluster that cannot be read is named, with what to check", async () => {
  const { optionsOf } = await setUp();
  await expect(optionsOf({ gke: { ...GKE.gke, project: "other" } }).endpoint()).rejects.toThrow(
    /GKE cluster lab .* container\.clusters\.get/,
  );
  await expect(optionsOf({ aks: { ...AKS.aks, resourceGroup: "other" } }).endpoint()).rejects.toThrow(
    /AKS cluster lab .*ResourceGroupNotFound/,
  );
});

test("a cluster cannot be two at once", async () => {
  const { optionsOf } = await setUp();
  expect(() => optionsOf({ ...AKS, ...GKE })).toThrow(/has aks and gke/);
});
