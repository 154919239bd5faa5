import { randomUUID } from "node:crypto";
import { DEFAULT_ACCOUNT, type World } from "../world.ts";
import { type QueryState, queryExchange } from "./aws-query.ts";
import { ACTIONS } from "./ec2-actions.ts";
import { type Ec2Settings, invalid, list, type Query } from "./ec2-query.ts";
import { toXml } from "./ec2-xml.ts";
import { ApiError, type Emulator, type Exchange, type HttpRequest, type Reply, startEmulator } from "./server.ts";
import { type TokenBucket, tokenBucket } from "./token-bucket.ts";

/** Access key ids. Signatures are not verified, so any secret will do. */
export const EC2_KEYS = { full: "LABFULLKEY", readOnly: "LABREADONLYKEY", otherAccount: "LABOTHERACCOUNTKEY" };

export type Ec2Emulator = Emulator & {
  /** May be changed while it runs. */
  settings: Ec2Settings;
  keys: QueryState["keys"];
  roles: QueryState["roles"];
  lifecycleActions: QueryState["lifecycleActions"];
  /** What points the AWS SDK at this emulator. */
  env: Record<string, string>;
  /** Calls refused by the token buckets. Injected throttling is not counted. */
  throttledCount(): number;
};

const HEADERS = { "content-type": "text/xml;charset=UTF-8" };
const PROLOG = '<?xml version="1.0" encoding="UTF-8"?>\n';
const THROTTLED = new ApiError(503, "RequestLimitExceeded", "Request limit exceeded.");

function errorReply({ status, code, message }: ApiError): Reply {
  const body = toXml({ Response: { Errors: { Error: { Code: code, Message: message } }, RequestID: randomUUID() } });
  return { status, headers: HEADERS, body: PROLOG + body, errorCode: code };
}

/** The burst, and the refill per second, of the bucket that a request draws on. */
function requestLimit(action: string, params: Record<string, string>): [number, number] {
  if (action === "StartInstances") return [5, 2];
  if (action === "TerminateInstances") return [100, 5];
  if (!action.startsWith("Describe")) return [50, 5];
  const narrowed = Object.keys(params).some((name) => /^(Filter\.|\w+Id\.|MaxResults|NextToken)/.test(name));
  return narrowed ? [100, 20] : [50, 10];
}

/** EC2's query API over a world. The access key picks the account, and the signature's scope the region. */
export async function startEc2(world: World) {
  const settings: Ec2Settings = {
    pageSize: Number.POSITIVE_INFINITY,
    emptyPages: false,
    malformedIds: [],
    fleets: {},
    persistentSpot: [],
  };
  const keys: Ec2Emulator["keys"] = new Map([
    [EC2_KEYS.full, { account: DEFAULT_ACCOUNT }],
    [EC2_KEYS.readOnly, { account: DEFAULT_ACCOUNT, readOnly: true }],
    [EC2_KEYS.otherAccount, { account: "444455556666" }],
  ]);
  const state: QueryState = { world, keys, roles: new Map(), lifecycleActions: [] };
  const buckets = new Map<string, TokenBucket>();

  function spend(scope: string, [size, perSecond]: [number, number], count = 1): void {
    const name = `${scope}/${size}`;
    const bucket = buckets.get(name) ?? tokenBucket(world.clock, size, perSecond);
    buckets.set(name, bucket);
    if (!bucket.take(count)) throw THROTTLED;
  }

  function perform(action: string, params: Record<string, string>, authorization = ""): Reply {
    const [, keyId = "", region = ""] = /Credential=([^/]+)\/\d{8}\/([^/]+)\/ec2\//.exec(authorization) ?? [];
    const key = keys.get(keyId);
    if (!key) throw new ApiError(401, "AuthFailure", "AWS was not able to validate the provided access credentials");
    const handler = Object.hasOwn(ACTIONS, action) ? ACTIONS[action] : undefined;
    if (!handler) throw invalid("InvalidAction", `The action ${action} is not valid for this web service.`);

    const query: Query = { world, settings, params, account: key.account, region };
    const scope = `${key.account}/${region}/${action}`;
    spend(scope, requestLimit(action, params));
    if (/^(Stop|Terminate)/.test(action)) spend(scope, [1000, 20], list(query, "InstanceId").length);
    if (action === "StartInstances") spend(scope, [1000, 2], list(query, "InstanceId").length);
    if (key.readOnly && !action.startsWith("Describe")) {
      const message = `You are not authorized to perform this operation: no policy allows the ec2:${action} action.`;
      throw new ApiError(403, "UnauthorizedOperation", message);
    }
    if (params.DryRun === "true") {
      throw new ApiError(412, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.");
    }
    const result = toXml({ requestId: randomUUID(), ...handler(query) });
    const body = `${PROLOG}<${action}Response xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">${result}</${action}Response>`;
    return { status: 200, headers: HEADERS, body };
  }

  /** The referee must hear of a forbidden call even when it is turned away. */
  function recordRefusal(action: string, params: Record<string, string>, reason: string): void {
    if (params.DryRun === "true") return;
    const refused = { type: "refused", by: "api", reason } as const;
    const { VolumeId: diskId, InstanceId: machineId } = params;
    if (action === "DetachVolume") world.record({ ...refused, kind: "detach", diskId, machineId });
    if (action === "DeleteVolume") world.record({ ...refused, kind: "delete", diskId });
    if (action === "TerminateInstances") {
      world.record({ ...refused, kind: "terminate", machineId: list({ params }, "InstanceId").join() });
    }
  }

  function understand({ url, body, headers }: HttpRequest): Exchange {
    const { Action: action = "", Version, ...params } = Object.fromEntries(new URLSearchParams(body || url.search));
    const other = queryExchange(state, action, params, headers.authorization);
    if (other) return other;
    return {
      action,
      params,
      serve() {
        try {
          return perform(action, params, headers.authorization);
        } catch (error) {
          if (!(error instanceof ApiError)) throw error;
          recordRefusal(action, params, error.code);
          return errorReply(error);
        }
      },
      throttled: () => errorReply(THROTTLED),
      failed: (status) =>
        errorReply(new ApiError(status, status === 503 ? "Unavailable" : "InternalError", "An error has occurred.")),
    };
  }

  const emulator = await startEmulator(world.clock, understand);
  const env = {
    AWS_ENDPOINT_URL: emulator.url,
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: EC2_KEYS.full,
    AWS_SECRET_ACCESS_KEY: "lab-secret",
    AWS_EC2_METADATA_DISABLED: "true",
  };
  const throttledCount = (): number =>
    emulator.count(({ errorCode, fault }) => errorCode === THROTTLED.code && fault !== "throttle");
  const { roles, lifecycleActions } = state;
  return { ...emulator, settings, keys, roles, lifecycleActions, env, throttledCount } satisfies Ec2Emulator;
}
