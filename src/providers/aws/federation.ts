// Shows another cloud that this is an AWS role, such as a Lambda's, so that no key of that cloud need be kept.
import { SignatureV4 } from "@smithy/signature-v4";
import { z } from "zod";
import type { Host } from "../provider.ts";
import { GetWebIdentityTokenCommand, STSClient } from "./sdk.ts";
import { askSts, clientOptions, credentialsFromEnv, credentialsOf, type Send } from "./session.ts";
import { stsHostOf } from "./sts-host.ts";

const Issued = z.object({ WebIdentityToken: z.string() });

const stsOf = (host: Host): STSClient => new STSClient(clientOptions("STS", credentialsFromEnv(host), {}, host));

/** A JWT that the AWS account issues for this role. */
export async function webIdentityToken(audience: string, host: Host): Promise<string> {
  const sts = stsOf(host);
  const command = new GetWebIdentityTokenCommand({ Audience: [audience], SigningAlgorithm: "RS256" });
  const send: Send = (abortSignal) => sts.send(command, { abortSignal });
  return (await askSts(sts, "GetWebIdentityToken", Issued, send, host)).WebIdentityToken;
}

export type SignedCall = Readonly<{ url: string; method: string; headers: Readonly<Record<string, string>> }>;

/** A call of GetCallerIdentity, signed but not sent. Whoever sends it learns the role. */
export async function signedIdentityCall(headers: SignedCall["headers"], host: Host): Promise<SignedCall> {
  const sts = stsOf(host);
  const [credentials, region] = [await credentialsOf(sts), await sts.config.region()];
  const { sha256 } = sts.config;
  const hostname = stsHostOf(region);
  const query = { Action: "GetCallerIdentity", Version: "2011-06-15" };
  const signed = await new SignatureV4({ credentials, region, sha256, service: "sts", applyChecksum: false }).sign(
    { method: "POST", protocol: "https:", hostname, path: "/", query, headers: { host: hostname, ...headers } },
    { signingDate: new Date(host.clock.wall()) },
  );
  return { url: `https://${hostname}?${new URLSearchParams(query)}`, method: "POST", headers: signed.headers };
}
