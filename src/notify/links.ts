// Approval links. Whoever holds one can answer one question, so a link is never logged or stored.
import { timingSafeEqual } from "hono/utils/buffer";
import { bytesOf, hex, hmac } from "./hmac.ts";

export const LINK_LIFE_MS = 3_600_000;

export type LinkRequest = Readonly<{
  /** The operator's token. Changing it ends every link. */
  secret: string;
  publicUrl: string;
  /** The incident, and when it asked its question. */
  id: string;
  askedAtMs: number;
  nowMs: number;
}>;

/** A valid link may still be spent: the caller checks that the question asked at `askedAtMs` is the open one. */
export type LinkCheck =
  | Readonly<{ valid: true; id: string; askedAtMs: number }>
  | Readonly<{ valid: false; why: "expired"; id: string }>
  | Readonly<{ valid: false; why: "invalid" }>;

const TOKEN = /^(([\w-]{1,100})\.([0-9a-z]{1,11})\.([0-9a-z]{1,11}))\.([0-9a-f]{40})$/;

async function sealOf(secret: string, claims: string): Promise<string> {
  const key = await hmac(bytesOf(secret), "unmoor approval link 1");
  return hex(await hmac(key, claims)).slice(0, 40);
}

export async function signLink({ secret, publicUrl, id, askedAtMs, nowMs }: LinkRequest): Promise<string> {
  const times = [askedAtMs, nowMs + LINK_LIFE_MS].map((ms) => Math.floor(ms).toString(36));
  const claims = [id, ...times].join(".");
  return `${publicUrl.replace(/\/+$/, "")}/approve/${claims}.${await sealOf(secret, claims)}`;
}

/** With no secret, no link is valid. */
export async function verifyLink(secret: string | undefined, token: string, nowMs: number): Promise<LinkCheck> {
  const [, claims, id = "", asked = "", expires = "", seal = ""] = TOKEN.exec(token) ?? [];
  if (!secret || !claims || !(await timingSafeEqual(await sealOf(secret, claims), seal)))
    return { valid: false, why: "invalid" };
  const expiresAtMs = Number.parseInt(expires, 36);
  if (nowMs >= expiresAtMs) return { valid: false, why: "expired", id };
  return { valid: true, id, askedAtMs: Number.parseInt(asked, 36) };
}
