// A certified OpenID provider on loopback. Its own sign-in screens take any password.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";

export const CLIENT = { clientId: "unmoor", clientSecret: "client-secret_0123+456789/abcdef" };

const PEOPLE = {
  ann: { email: "ann@example.com", email_verified: true, groups: ["everyone", "sre"] },
  bob: { email: "ann@example.com", email_verified: false, preferred_username: "bob", groups: ["dba"] },
  eve: { email: "eve@example.com", email_verified: true, groups: ["sales"] },
};

export async function startProvider(publicUrl: string, settings = {}) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(issuer, {
    clients: [
      { client_id: CLIENT.clientId, client_secret: CLIENT.clientSecret, redirect_uris: [`${publicUrl}/callback`] },
    ],
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ["lab"] },
    ttl: { AccessToken: 60, Grant: 60, IdToken: 60, Interaction: 60, Session: 60 },
    claims: { email: ["email", "email_verified"], profile: ["preferred_username", "groups"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...PEOPLE[sub] }) }),
    ...settings,
  });
  server.on("request", provider.callback());
  const close = (): void => void server.close().closeAllConnections();
  return { issuer, close };
}
