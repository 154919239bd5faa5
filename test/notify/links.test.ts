import { expect, test } from "vitest";
import { LINK_LIFE_MS, signLink, verifyLink } from "../../src/notify/links.ts";

const [SECRET, NOW] = ["operator-token", 1_800_000_000_000];
const incident = { id: "0mjl3k2aa-9f3c1d", askedAtMs: NOW - 5 };
const link = await signLink({ secret: SECRET, publicUrl: "https://example.com/unmoor/", ...incident, nowMs: NOW });
const token = link.replace("https://example.com/unmoor/approve/", "");

test("a link names one question of one incident, until it expires", async () => {
  const expiresAtMs = NOW + LINK_LIFE_MS;
  const { id } = incident;
  expect(await verifyLink(SECRET, token, expiresAtMs - 1)).toEqual({
    valid: true,
    id,
    askedAtMs: NOW - 5,
  });
  expect(await verifyLink(SECRET, token, expiresAtMs)).toEqual({ valid: false, why: "expired", id });
});

test("a change to any one character makes it invalid", async () => {
  const altered = [...token].map((char, at) => token.slice(0, at) + (char === "a" ? "b" : "a") + token.slice(at + 1));
  for (const text of [...altered, token.slice(0, -1), `${token}0`, `${token}\n`, "", "x".repeat(100_000)])
    expect(await verifyLink(SECRET, text, NOW)).toEqual({ valid: false, why: "invalid" });
});

test.each(["another-token", "", undefined])("the secret %j does not verify it", async (secret) => {
  expect(await verifyLink(secret, token, NOW)).toEqual({ valid: false, why: "invalid" });
});
