import { expect } from "vitest";
import { parseAllDocuments } from "yaml";
import type { Json } from "../client.ts";
import type { Lab } from "../lab.ts";
import type { LabNode } from "../node.ts";
import { copyRoles, type Scenario } from "../scenario.ts";
import type { Server } from "../unmoor.ts";
import { eventually, sleep } from "../wait.ts";

export { nodeEvent, stateChange } from "../events.ts";

/** A server in enforce mode, once its first sweep is behind it. */
export async function enforcing(scenario: Scenario, policy: Json = {}, config: Json = {}): Promise<Server> {
  const server = await scenario.serve({ config: { mode: "enforce", policy, ...config } });
  await eventually(async () => Boolean((await server.get("/v1/status")).clusters[0].sweep));
  return server;
}

export const incidentsOf = async (server: Server): Promise<Json[]> => (await server.get("/v1/incidents")).incidents;

/** Waits until the node's newest incident matches. */
export function incidentOn(server: Server, node: LabNode, like: Json = {}, timeoutMs = 120_000): Promise<Json> {
  return eventually(async () => {
    // Dozens of tests poll at once.
    await sleep(750);
    const incident = (await incidentsOf(server)).find(({ subject }) => subject === `node/${node.name}`);
    expect(incident).toMatchObject(like);
    return incident;
  }, timeoutMs);
}

/** Waits until the node's incident is held for this reason, and returns the hold. */
export async function holdOn(server: Server, node: LabNode, code: string, needsPerson = true): Promise<Json> {
  const holds = expect.arrayContaining([expect.objectContaining({ code, needsPerson })]);
  const { plan } = await incidentOn(server, node, { plan: { holds } });
  return plan.holds.find((hold: Json) => hold.code === code);
}

/** What an incident has done, in order: "detach", "keepOff", "delete pod". When marks come off is Kubernetes' timing. */
export const doneIn = ({ steps }: Json): string[] =>
  steps
    .filter(({ result, step }: Json) => result === "done" && step.action !== "unmark")
    .map(({ step }: Json) => [step.force && "force", step.action, step.kind].filter(Boolean).join(" "));

/** What a release does in Kubernetes to a Node that is still Ready, with one pod on it. */
export const UNMOUNT = ["keepOff", "forgetMounts", "delete pod"];

/** Applies a manifest with an account of the scenario's own in place of unmoor's, and signs in with that. */
export async function signedInBy(lab: Lab, s: Scenario, manifest: string): Promise<{ KUBECONFIG: string }> {
  const account = `${s.id}-account`;
  for (const document of parseAllDocuments(manifest.replace(/\bname: unmoor/g, `name: ${account}`)))
    await lab.admin.create(document.toJS());
  await copyRoles(lab.admin, account, s.id);
  const path = `/api/v1/namespaces/unmoor/serviceaccounts/${account}/token`;
  const { status } = await lab.admin.request("POST", path, { spec: {} });
  return { KUBECONFIG: lab.controlPlane.kubeconfig(s.proxy.url, status.token) };
}

/** The stamp on the node's Lease, if it has one. */
export const renewalOf = async (lab: Lab, { name }: LabNode): Promise<string | undefined> =>
  (await lab.admin.get("Lease", `kube-node-lease/${name}`))?.spec.renewTime;

export const cloudWrites = (lab: Lab, scenario: Scenario): string[] =>
  lab.writes(scenario).flatMap(({ to, what }) => (to === "cloud" ? what : []));

export const holdersOf = (disk: Json): string[] => disk.holders.map(({ machineId }: Json) => machineId);
