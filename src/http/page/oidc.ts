// Sign-in with OpenID Connect: the authorization code flow, with PKCE, a state and a nonce.

import type { Hono } from "hono";
import { getCookie } from "hono/cookie";
import {
  AuthorizationResponseError,
  allowInsecureRequests,
  authorizationCodeGrant,
  buildAuthorizationUrl,
  type ClientAuth,
  ClientSecretBasic,
  ClientSecretPost,
  type Configuration,
  calculatePKCECodeChallenge,
  discovery,
  fetchUserInfo,
  ResponseBodyError,
  randomNonce,
  randomPKCECodeVerifier,
  randomState,
} from "openid-client";
import { z } from "zod";
import { count } from "../../diagnose/words.ts";
import { jsonOf } from "../../lib/text.ts";
import { messageOf, Problem } from "../../model/errors.ts";
import { msFrom } from "../../model/time.ts";
import type { Oidc } from "../access/settings.ts";
import { noteOn } from "../access/visit.ts";
import type { PageEnv, PageOptions } from "./reply.ts";
import { nameFrom, oidcSecretOf, openSession } from "./session.ts";
import { admit, askToSignIn, destinationOf, keepCookie } from "./sign-in.ts";

const COOKIE = "unmoor_sign_in";
const SIGN_IN_MS = 600_000;
const DISCOVERY_MS = 3_600_000;

/** What the browser keeps while it is away at the provider. */
const Begun = z.object({ state: z.string(), nonce: z.string(), verifier: z.string(), next: z.string() });
type Begun = z.infer<typeof Begun>;

const Text = z.string().optional().catch(undefined);
const Profile = z.looseObject({
  sub: z.string(),
  email: Text,
  email_verified: z.union([z.boolean(), z.stringbool()]).catch(false),
  preferred_username: Text,
});
const Groups = z.union([z.array(z.string()), z.string().transform((one) => [one])]).catch([]);

function discover({ issuer, clientId, clientSecret }: Oidc): Promise<Configuration> {
  // Basic is what a provider must take, unless it says otherwise. Many decode it wrongly, so it comes second.
  const authenticate: ClientAuth = (server, ...rest) => {
    const posts = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
    return (posts ? ClientSecretPost : ClientSecretBasic)(clientSecret)(server, ...rest);
  };
  // The config allows http only on loopback.
  const execute = /^http:/i.test(issuer) ? [allowInsecureRequests] : [];
  return discovery(new URL(issuer), clientId, undefined, authenticate, { execute, timeout: 10 });
}

/** Many providers leave the groups out of the ID token. */
async function personAt(
  provider: Configuration,
  { groupsClaim }: Oidc,
  back: URL,
  begun: Begun,
): Promise<{ name: string; groups: string[] }> {
  const checks = { pkceCodeVerifier: begun.verifier, expectedState: begun.state, expectedNonce: begun.nonce };
  const tokens = await authorizationCodeGrant(provider, back, { ...checks, idTokenExpected: true });
  const signed = Profile.parse(tokens.claims());
  const lacksGroups = signed[groupsClaim] === undefined && provider.serverMetadata().userinfo_endpoint;
  const profile = lacksGroups
    ? Profile.parse({ ...tokens.claims(), ...(await fetchUserInfo(provider, tokens.access_token, signed.sub)) })
    : signed;
  // At some providers, anybody can give themselves any address.
  const email = profile.email_verified ? profile.email : undefined;
  const groups = Groups.parse(groupsClaim === "email" ? email : profile[groupsClaim]);
  return { name: nameFrom(email ?? profile.preferred_username ?? "") || nameFrom(profile.sub), groups };
}

/** The provider's own code for it, where there is one. Its replies hold tokens, so nothing else of them is quoted. */
const causeOf = (error: unknown): string =>
  error instanceof AuthorizationResponseError || error instanceof ResponseBodyError
    ? error.error.replace(/[^\w]/g, "").slice(0, 40)
    : messageOf(error).slice(0, 200);

export function oidcRoutes(page: Hono<PageEnv>, options: PageOptions, oidc: Oidc): void {
  const { site, clock, log } = options;
  const redirectUri = `${site.publicUrl}/callback`;
  let known: { provider: Configuration; atMs: number } | undefined;

  async function provider(): Promise<Configuration> {
    if (known && msFrom(clock, known.atMs) < DISCOVERY_MS) return known.provider;
    const found = await discover(oidc).catch((error: unknown) => {
      const next = "Check access.oidc.issuer, or sign in with a token.";
      throw new Problem("unavailable", `The sign-in provider cannot be read (${causeOf(error)}). ${next}`);
    });
    known = { provider: found, atMs: clock.now() };
    return found;
  }

  page.get("/oidc", async (c) => {
    const next = destinationOf(c.req.query("next") ?? "");
    const begun: Begun = { state: randomState(), nonce: randomNonce(), verifier: randomPKCECodeVerifier(), next };
    const away = buildAuthorizationUrl(await provider(), {
      redirect_uri: redirectUri,
      scope: [...new Set(["openid", ...oidc.scopes])].join(" "),
      state: begun.state,
      nonce: begun.nonce,
      code_challenge: await calculatePKCECodeChallenge(begun.verifier),
      code_challenge_method: "S256",
    });
    keepCookie(c, COOKIE, JSON.stringify(begun), SIGN_IN_MS);
    return c.redirect(away.href, 303);
  });

  page.get("/callback", async (c) => {
    const begun = Begun.safeParse(jsonOf(getCookie(c, COOKIE) ?? "")).data;
    keepCookie(c, COOKIE, "", 0);
    const refuse = (why: string): Promise<Response> => {
      noteOn(c, { refusal: why });
      return askToSignIn(c, options, { path: begun?.next ?? "", why }, 403);
    };
    if (!begun) return refuse("That sign-in was begun over 10 minutes ago, or in another browser. Try again.");
    const back = new URL(redirectUri + new URL(c.req.url).search);
    const person = await personAt(await provider(), oidc, back, begun).catch(causeOf);
    if (typeof person === "string") return refuse(`The provider did not sign you in (${person}).`);
    const { name } = person;
    const groups = [...new Set(site.access.groups?.map((group) => group.name))].filter((each) =>
      person.groups.includes(each),
    );
    if (groups.length === 0)
      return refuse(
        `${name} is in no group that has a role here. The provider named ${count(person.groups.length, "group")} in "${oidc.groupsClaim}".`,
      );
    log.info("signed in", { person: name, groups: groups.join() });
    const session = await openSession(oidcSecretOf(oidc, options.keys), { via: "oidc", name, groups }, clock.now());
    return admit(c, session, begun.next);
  });
}
