import { execFile } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { condaTools } from "../lab/binaries.ts";
import type { Json } from "../lab/client.ts";
import { temporaryDirectory } from "../lab/processes.ts";
import { type AwsCall, json, type Route, startFront } from "./aws-front.ts";
import { type Moto, REGION } from "./aws-moto.ts";
import { ROOT } from "./checkout.ts";
import { mirrorProvider } from "./infra-support.ts";

const SERVICES = ["apigatewayv2", "cloudwatch", "dynamodb", "eks", "events", "iam", "lambda", "logs", "sqs", "sts"];

/** A value as HCL, in which `${` is plain text. */
export const hcl = (value: unknown): string => JSON.stringify(value).replaceAll("${", () => "$${");

/** A copy of the module, or of one within it. */
export const moduleOf = (name: string, body: string, within = ""): string =>
  `module "${name}" {\nsource = "./unmoor/infra/aws${within}"\n${body}\n}\n`;

/** The entry of an EKS cluster in the config. */
export const eks = (name: string, region = REGION) => ({ name, eks: { name, region } });

export type Workspace = Awaited<ReturnType<typeof openWorkspace>>;

/** moto lacks two of these APIs, and given a mapping it would want Docker. Each only gives back what it was given. */
function gapsOf(moto: Moto) {
  const recursion = new Map<string, Json>();
  const accessEntries = new Map<string, Json>();
  const mappings: Json[] = [];

  function mapping({ method, path, body }: AwsCall): Route {
    if (method !== "POST") return json(mappings[Number(path.split("/").at(-1))]);
    const { FunctionName: FunctionArn, ...given } = JSON.parse(String(body));
    mappings.push({ ...given, FunctionArn, UUID: String(mappings.length), State: "Enabled", LastModified: 0 });
    return json(mappings.at(-1), 202);
  }

  function route(call: AwsCall): Route {
    const { method, path, body } = call;
    if (path.includes("/event-source-mappings")) return mapping(call);
    const [, name] = /\/functions\/([^/]+)\/recursion-config/.exec(path) ?? [];
    const [, clusterName] = /^\/clusters\/([^/]+)\/access-entries/.exec(path) ?? [];
    if (name && method === "PUT") recursion.set(name, JSON.parse(String(body)));
    if (clusterName && method === "POST") accessEntries.set(clusterName, { clusterName, ...JSON.parse(String(body)) });
    if (name) return json(recursion.get(name));
    if (!clusterName) return { to: moto.url };
    return json({ accessEntry: { ...accessEntries.get(clusterName), createdAt: 0, modifiedAt: 0 } });
  }
  return { route, recursion, accessEntries, mappings };
}

/** The package as a user installs it, freshly built, beside a root module. All of it talks only to `moto`. */
export async function openWorkspace(moto: Moto) {
  const [tofuBin, { path: dir, remove }] = await Promise.all([
    condaTools("opentofu", ["opentofu"]),
    temporaryDirectory(),
  ]);
  const { route, ...gaps } = gapsOf(moto);
  const front = await startFront(route);
  const dist = join(dir, "unmoor/dist");
  cpSync(join(ROOT, "infra/aws"), join(dir, "unmoor/infra/aws"), { recursive: true });
  await promisify(execFile)("npm", ["run", "build"], { cwd: ROOT, env: { ...process.env, UNMOOR_DIST: dist } });

  for (const name of ["aws", "external"]) await mirrorProvider(name, join(dir, "mirror"));
  writeFileSync(join(dir, "tofurc"), `provider_installation {\n filesystem_mirror { path = "${dir}/mirror" }\n}\n`);
  const env = {
    HOME: dir,
    PATH: dirname(process.execPath),
    CHECKPOINT_DISABLE: "1",
    TF_CLI_CONFIG_FILE: join(dir, "tofurc"),
    TF_INPUT: "0",
    TF_CLI_ARGS: "-no-color",
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_ENDPOINT_URL: front.url,
  };
  const endpoints = Object.fromEntries(SERVICES.map((service) => [service, front.url]));
  const provider = { aws: { region: REGION, skip_metadata_api_check: true, endpoints } };
  writeFileSync(join(dir, "provider.tf.json"), JSON.stringify({ provider }));

  async function tofuWith(changed: object, ...args: string[]): Promise<string> {
    const options = { cwd: dir, env: { ...env, ...changed }, maxBuffer: 2 ** 26 };
    return (await promisify(execFile)(join(tofuBin, "tofu"), args, options)).stdout;
  }
  const tofu = (...args: string[]): Promise<string> => tofuWith({}, ...args);

  return {
    ...gaps,
    dist,
    dir,
    tofu,
    tofuWith,
    /** A further provider block, for another region or account. */
    provider: (alias: string, more: string): string =>
      `provider "aws" {\nalias = "${alias}"\nskip_metadata_api_check = true\n${more}\nendpoints {\n${SERVICES.map((service) => `${service} = "${front.url}"\n`).join("")}}\n}\n`,
    /** Replaces the root module, in which the package is `./unmoor`. */
    async init(source: string): Promise<void> {
      writeFileSync(join(dir, "main.tf"), source);
      await tofu("init", "-backend=false");
    },
    close: () => front.close().finally(remove),
  };
}
