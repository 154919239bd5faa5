import type { Disk, Machine, World } from "../world.ts";
import { ApiError } from "./server.ts";

export type Ec2Settings = {
  /** The most that a listing returns at once, whatever `MaxResults` asks for. */
  pageSize: number;
  /** Precede each page of a listing with an empty one that carries only a `NextToken`. */
  emptyPages: boolean;
  /** Ids of the right form that EC2 cannot have issued. A filter passes over them. */
  malformedIds: string[];
  /** The type of each EC2 Fleet, by id. */
  fleets: Record<string, "instant" | "request" | "maintain">;
  /** The Spot instances whose request is persistent. That of any other is one-time. */
  persistentSpot: string[];
};

/** One authenticated request: what it says, and the account and region that it can see. */
export type Query = {
  world: World;
  settings: Ec2Settings;
  params: Record<string, string>;
  account: string;
  region: string;
};

export const invalid = (code: string, message: string): ApiError => new ApiError(400, code, message);

/** The values of `Name.1`, `Name.2` and so on. */
export function list({ params }: Pick<Query, "params">, name: string): string[] {
  const values: string[] = [];
  for (let n = 1; `${name}.${n}` in params; n++) values.push(params[`${name}.${n}`] ?? "");
  return values;
}

export function required({ params }: Query, name: string): string {
  const value = params[name];
  if (!value) throw invalid("MissingParameter", `The request must contain the parameter ${name}`);
  return value;
}

export function visible({ account, region }: Query, resource: Machine | Disk): boolean {
  const erased = "power" in resource ? resource.power === "purged" : resource.deleted;
  return resource.provider === "aws" && resource.account === account && resource.zone.startsWith(region) && !erased;
}

function byId<T extends Machine | Disk>(query: Query, ids: string[], all: ReadonlyMap<string, T>, kind: Kind): T[] {
  const pattern = new RegExp(`^${kind.prefix}-([0-9a-f]{8}|[0-9a-f]{17})$`);
  const malformed = ids.find((id) => !pattern.test(id) || query.settings.malformedIds.includes(id));
  if (malformed !== undefined) throw invalid(kind.malformed, `Invalid id: "${malformed}"`);
  const found = [...new Set(ids)].flatMap((id) => all.get(id) ?? []).filter((each) => visible(query, each));
  const seen = new Set(found.map(({ id }) => id));
  const unknown = ids.filter((id) => !seen.has(id));
  if (unknown.length === 0) return found;
  const [plural, verb] = unknown.length > 1 ? ["s", "do"] : ["", "does"];
  throw invalid(kind.notFound, `The ${kind.noun}${plural} '${unknown.join(", ")}' ${verb} not exist`);
}

type Kind = { prefix: string; noun: string; malformed: string; notFound: string };

export const instancesById = (query: Query, ids: string[]): Machine[] =>
  byId(query, ids, query.world.machines, {
    prefix: "i",
    noun: "instance ID",
    malformed: "InvalidInstanceID.Malformed",
    notFound: "InvalidInstanceID.NotFound",
  });

export const volumesById = (query: Query, ids: string[]): Disk[] =>
  byId(query, ids, query.world.disks, {
    prefix: "vol",
    noun: "volume",
    malformed: "InvalidVolumeID.Malformed",
    notFound: "InvalidVolume.NotFound",
  });

/** For each filter name, the values that a resource has. */
export type Fields<T> = Record<string, (resource: T) => string[]>;

function valueTest(values: string[]): (value: string) => boolean {
  const exact = new Set(values);
  const wildcards = values
    .filter((value) => /[*?]/.test(value))
    .map((value) => value.replace(/[^\w*?]/g, "\\$&").replace(/[*?]/g, (char) => (char === "*" ? ".*" : ".?")))
    .map((source) => new RegExp(`^${source}$`));
  return (value) => exact.has(value) || wildcards.some((pattern) => pattern.test(value));
}

export function filterOf<T extends Machine | Disk>(query: Query, fields: Fields<T>): (resource: T) => boolean {
  const tests: ((resource: T) => boolean)[] = [];
  let total = 0;
  for (let n = 1; `Filter.${n}.Name` in query.params; n++) {
    const name = query.params[`Filter.${n}.Name`] ?? "";
    const values = list(query, `Filter.${n}.Value`);
    const tag = (resource: T): string[] => [resource.tags[name.slice("tag:".length)] ?? []].flat();
    const read = name.startsWith("tag:") && "tag-key" in fields ? tag : fields[name];
    if (!read) throw invalid("InvalidParameterValue", `The filter '${name}' is invalid`);
    total += values.length;
    const accepts = valueTest(values);
    tests.push((resource) => read(resource).some(accepts));
  }
  if (total > 200) {
    throw invalid("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200");
  }
  return (resource) => tests.every((test) => test(resource));
}

export type Page<T> = { items: T[]; nextToken?: string };

/** One page of what the caller may list. A token names the last id served, so changes between pages skip nothing. */
export function pageOf<T extends Machine | Disk>(query: Query, all: Iterable<T>, keep: (each: T) => boolean): Page<T> {
  const { params, settings } = query;
  const maxResults = Number(params.MaxResults ?? Number.POSITIVE_INFINITY);
  if (params.MaxResults !== undefined && !(maxResults >= 5 && maxResults <= 1000)) {
    throw invalid("InvalidParameterValue", `Value ( ${params.MaxResults} ) for parameter maxResults is invalid.`);
  }
  const token = /^(first|again):(.*)$/.exec(params.NextToken ? decode(params.NextToken) : "first:");
  if (!token) throw invalid("InvalidPaginationToken", "The pagination token is not valid");
  const [, visit, after = ""] = token;
  if (settings.emptyPages && visit === "first") return { items: [], nextToken: encode(`again:${after}`) };

  const showManaged = params.IncludeManagedResources === "true";
  const rest = [...all]
    .filter((each) => each.id > after && visible(query, each) && (showManaged || !each.managed) && keep(each))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  const items = rest.slice(0, Math.min(maxResults, settings.pageSize));
  return { items, nextToken: items.length < rest.length ? encode(`first:${items.at(-1)?.id}`) : undefined };
}

const encode = (text: string): string => Buffer.from(text).toString("base64");
const decode = (token: string): string => Buffer.from(token, "base64").toString();
