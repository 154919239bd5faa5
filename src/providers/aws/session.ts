import type { AutoScalingClient } from "@aws-sdk/client-auto-scaling";
import type { EC2Client } from "@aws-sdk/client-ec2";
import type { STSClient } from "@aws-sdk/client-sts";
import { z } from "zod";
import { Failure, parseReply, timedOut, within } from "../call.ts";
import { type Host, TIMEOUTS, variable } from "../provider.ts";
import { failureOf } from "./errors.ts";
import { throughProxy } from "./proxy.ts";
import type { AwsSettings } from "./settings.ts";

type Sdk = typeof import("./sdk.ts");
type Credentials = { accessKeyId: string; secretAccessKey: string; sessionToken?: string; expiration?: Date };
export type Send = (abortSignal: AbortSignal) => Promise<unknown>;

export type Session = Readonly<{ sdk: Sdk; ec2: EC2Client; autoScaling: AutoScalingClient }>;

const AssumedRole = z.object({
  Credentials: z.object({
    AccessKeyId: z.string(),
    SecretAccessKey: z.string(),
    SessionToken: z.string(),
    Expiration: z.date(),
  }),
});

const NO_REGION = "No AWS region is set. Set AWS_REGION, or aws.region in the cluster's config.";
const NO_CREDENTIALS =
  "No usable AWS credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
  "set AWS_PROFILE (and log in again if it has expired), or give this host a role.";

/** Node's default of 50 sockets would queue a write behind reads that hang. */
const AGENT = { maxSockets: 1024 };

export function credentialsFromEnv(host: Pick<Host, "env">): Credentials | undefined {
  const accessKeyId = variable(host, "AWS_ACCESS_KEY_ID");
  const secretAccessKey = variable(host, "AWS_SECRET_ACCESS_KEY");
  if (!accessKeyId || !secretAccessKey) return undefined;
  return { accessKeyId, secretAccessKey, sessionToken: variable(host, "AWS_SESSION_TOKEN") };
}

/** Without one, the SDK looks in the profile. */
export const regionOf = (settings: AwsSettings, host: Pick<Host, "env">): string | undefined =>
  settings.region ?? variable(host, "AWS_REGION") ?? variable(host, "AWS_DEFAULT_REGION");

/** Whatever neither the settings nor `host.env` give is left to the SDK's own search. */
export function clientOptions(
  service: string,
  credentials: Credentials | (() => Promise<Credentials>) | undefined,
  settings: AwsSettings,
  host: Host,
): object {
  const region = regionOf(settings, host);
  const endpoint =
    settings.endpoint ?? variable(host, `AWS_ENDPOINT_URL_${service}`) ?? variable(host, "AWS_ENDPOINT_URL");
  return {
    maxAttempts: 1,
    requestHandler: { httpAgent: AGENT, httpsAgent: AGENT },
    ...throughProxy(host.env),
    // Otherwise the SDK reads ~/.aws/credentials once in the life of the process.
    ignoreCache: true,
    ...(region && { region }),
    ...(endpoint && { endpoint }),
    ...(credentials && { credentials }),
  };
}

export function openSession(sdk: Sdk, settings: AwsSettings, host: Host): Session {
  const own = credentialsFromEnv(host);
  const { roleArn, externalId } = settings;

  async function assumeRole(): Promise<Credentials> {
    const sts = new sdk.STSClient(clientOptions("STS", own, settings, host));
    const command = new sdk.AssumeRoleCommand({ RoleArn: roleArn, RoleSessionName: "unmoor", ExternalId: externalId });
    const send: Send = (abortSignal) => sts.send(command, { abortSignal });
    const { Credentials: role } = await askSts(sts, "AssumeRole", AssumedRole, send, host).catch(
      ({ result, message }: Failure) => {
        throw new Failure(result === "refused" ? "refused" : "retry", `Could not assume ${roleArn}. ${message}`);
      },
    );
    return {
      accessKeyId: role.AccessKeyId,
      secretAccessKey: role.SecretAccessKey,
      sessionToken: role.SessionToken,
      expiration: role.Expiration,
    };
  }

  const ec2 = new sdk.EC2Client(clientOptions("EC2", roleArn ? assumeRole : own, settings, host));
  const autoScaling = new sdk.AutoScalingClient(
    clientOptions("AUTO_SCALING", () => ec2.config.credentials(), settings, host),
  );
  return { sdk, ec2, autoScaling };
}

/** Closes the client afterwards. Rejects only with a `Failure`, which quotes no secret. */
export async function askSts<T>(
  sts: STSClient,
  action: string,
  reply: z.ZodType<T>,
  send: Send,
  host: Host,
): Promise<T> {
  const { readMs } = host.timeouts ?? TIMEOUTS;
  const { secretAccessKey, sessionToken } = await credentialsOf(sts);
  try {
    return parseReply(reply, await within(readMs, timedOut("AWS", readMs), send), "AWS");
  } catch (error) {
    throw failureOf(error, `sts:${action}`, [secretAccessKey, sessionToken]);
  } finally {
    sts.destroy();
  }
}

/** The SDK keeps them until shortly before they expire. */
export async function credentialsOf({
  config,
}: {
  config: Pick<EC2Client["config"], "region" | "credentials">;
}): Promise<Credentials> {
  await config.region().catch(() => Promise.reject(new Failure("refused", NO_REGION)));
  return config
    .credentials()
    .catch((error: unknown) =>
      Promise.reject(error instanceof Failure ? error : new Failure("refused", NO_CREDENTIALS)),
    );
}
