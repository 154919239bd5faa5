import { randomUUID } from "node:crypto";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments, stringify } from "yaml";
import { type Binaries, controlPlaneBinaries } from "./binaries.ts";
import { issueCertificates, type Tls } from "./certificates.ts";
import { type Client, createClient } from "./client.ts";
import { apiServerFlags, auditPolicy, controllerManagerFlags, etcdFlags, schedulerFlags } from "./flags.ts";
import { freePort, type Program, startProgram, temporaryDirectory } from "./processes.ts";
import { eventually } from "./wait.ts";

const RBAC = new URL("../../infra/kubernetes/rbac.yaml", import.meta.url);

export type ControlPlaneOptions = {
  /** Leave out the controller manager and the scheduler. */
  apiServerOnly?: boolean;
  /** How many API servers share the one etcd. The controllers and `admin` use the first. */
  apiServers?: number;
  /** More flags for the controller manager. */
  controllerFlags?: string[];
};
export type ApiServer = { url: string; auditLog: string };
export type Credentials = {
  token: string;
  /** A file's path. */
  kubeconfig: string;
};
export type ControlPlane = {
  /** The first API server's. */
  url: string;
  apiServers: ApiServer[];
  etcdUrl: string;
  tls: Tls;
  caFile: string;
  /** Removed by `stop`. Each program logs to a file here. */
  dir: string;
  admin: Client & Credentials;
  /** The ServiceAccount of infra/kubernetes/rbac.yaml, with no other rights. */
  unmoor: Credentials;
  /** Writes a kubeconfig that trusts the lab's CA, and returns its path. */
  kubeconfig(url: string, token: string): string;
  /** Stops the controller manager where it stands, until the result is called. */
  freezeControllers(): () => void;
  stop(): Promise<void>;
};

/** Real etcd, API server, controller manager and scheduler on loopback, with default timers. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const [binaries, tls] = await Promise.all([controlPlaneBinaries(), issueCertificates()]);
  const { path: dir, remove } = await temporaryDirectory();
  const adminToken = randomUUID();
  const programs: Program[] = [];
  const clients: Client[] = [];
  let controllers: Program | undefined;

  function write(name: string, content: string): string {
    writeFileSync(join(dir, name), content, { mode: 0o600 });
    return join(dir, name);
  }

  function kubeconfig(server: string, token: string): string {
    const config = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "lab", cluster: { server, "certificate-authority-data": btoa(tls.ca) } }],
      users: [{ name: "lab", user: { token } }],
      contexts: [{ name: "lab", context: { cluster: "lab", user: "lab" } }],
      "current-context": "lab",
    };
    return write(`${randomUUID()}.kubeconfig`, stringify(config));
  }

  function connect(url: string): Client {
    const client = createClient({ url, ca: tls.ca, token: adminToken });
    clients.push(client);
    return client;
  }

  /** Starts a program and waits for `ready`. If the program exits first, the error quotes its log. */
  async function run(name: keyof Binaries, flags: string[], ready: () => Promise<unknown>): Promise<Program> {
    const log = join(dir, `${name}-${programs.length}.log`);
    const output = openSync(log, "a");
    // Collecting garbage less often takes a good part off the start.
    const program = startProgram([binaries[name], ...flags], { env: { GOGC: "300" }, cwd: dir, output });
    closeSync(output);
    programs.push(program);
    await eventually(() => !program.running() || ready(), 180_000);
    if (!program.running()) throw new Error(`${name} exited:\n${readFileSync(log, "utf8").slice(-2_000)}`);
    return program;
  }

  async function startApiServer(etcdUrl: string): Promise<ApiServer> {
    const port = await freePort();
    const url = `https://127.0.0.1:${port}`;
    const auditLog = write(`audit-${port}.jsonl`, "");
    const client = connect(url);
    await run("kube-apiserver", apiServerFlags(port, etcdUrl, auditLog), () => client.request("GET", "/readyz"));
    return { url, auditLog };
  }

  function freezeControllers(): () => void {
    controllers?.child.kill("SIGSTOP");
    return () => void controllers?.child.kill("SIGCONT");
  }

  async function stop(): Promise<void> {
    for (const client of clients) client.close();
    await Promise.all(programs.map((program) => program.stop()));
    await remove();
  }

  try {
    const caFile = write("ca.pem", tls.ca);
    write("cert.pem", tls.cert);
    write("key.pem", tls.key);
    write("tokens.csv", `${adminToken},admin,admin,system:masters\n`);
    write("audit.yaml", stringify(auditPolicy));

    const etcdUrl = `http://127.0.0.1:${await freePort()}`;
    const peerUrl = `http://127.0.0.1:${await freePort()}`;
    await run("etcd", etcdFlags(etcdUrl, peerUrl), async () => (await fetch(`${etcdUrl}/health`)).ok);
    // One after another: API servers that start together fight over the cluster's first objects.
    const apiServers: ApiServer[] = [];
    do apiServers.push(await startApiServer(etcdUrl));
    while (apiServers.length < (options.apiServers ?? 1));

    const { url } = apiServers[0] as ApiServer;
    const admin = { ...connect(url), token: adminToken, kubeconfig: kubeconfig(url, adminToken) };
    const token = await applyRbac(admin);
    if (!options.apiServerOnly) {
      const started = async () => Boolean(await admin.get("ServiceAccount", "default/default"));
      [, controllers] = await Promise.all([
        run("kube-scheduler", schedulerFlags(admin.kubeconfig), started),
        run(
          "kube-controller-manager",
          [...controllerManagerFlags(admin.kubeconfig), ...(options.controllerFlags ?? [])],
          started,
        ),
      ]);
    }
    const unmoor = { token, kubeconfig: kubeconfig(url, token) };
    return { url, apiServers, etcdUrl, tls, caFile, dir, admin, unmoor, kubeconfig, freezeControllers, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Applies the shipped manifest as it is, and returns a token of its ServiceAccount. */
async function applyRbac(admin: Client): Promise<string> {
  await eventually(async () => Boolean(await admin.get("Namespace", "kube-node-lease")));
  for (const document of parseAllDocuments(readFileSync(RBAC, "utf8"))) await admin.create(document.toJS());
  const path = "/api/v1/namespaces/unmoor/serviceaccounts/unmoor/token";
  return (await admin.request("POST", path, { spec: { expirationSeconds: 86_400 } })).status.token;
}
