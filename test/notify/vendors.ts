// One loopback server that plays each receiver, and refuses what the vendor's published format does not allow.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { z } from "zod";
import type { Json } from "../lab/client.ts";

export const SECRETS = {
  signing: `whsec_${Buffer.from("a signing key of thirty-two byte").toString("base64")}`,
  hook: "hook-path-5f1c9a",
  slackPath: "T000-B000-slackpath",
  botToken: "xoxb-bot-token-77aa",
  topic: "topic-e81b44",
  ntfyToken: "tk_ntfy_token_19cd",
  routingKey: "R".repeat(32),
  ping: "ping-uuid-0c3d",
};

const plainText = (most: number) =>
  z.strictObject({ type: z.literal("plain_text"), text: z.string().min(1).max(most), emoji: z.boolean().optional() });
const mrkdwn = z.strictObject({ type: z.literal("mrkdwn"), text: z.string().min(1).max(3000) });
const SlackMessage = z.strictObject({
  text: z.string().max(4000),
  blocks: z
    .array(
      z.union([
        z.strictObject({ type: z.literal("header"), text: plainText(150) }),
        z.strictObject({ type: z.literal("section"), text: z.union([plainText(3000), mrkdwn]) }),
      ]),
    )
    .max(50),
  mrkdwn: z.boolean().optional(),
  unfurl_links: z.boolean().optional(),
  unfurl_media: z.boolean().optional(),
});
const BotMessage = SlackMessage.extend({
  channel: z.string(),
  thread_ts: z.string().optional(),
  reply_broadcast: z.boolean().optional(),
});

const NtfyName = z.string().regex(/^[-_A-Za-z0-9]{1,64}$/);
const NtfyMessage = z.strictObject({
  topic: NtfyName,
  sequence_id: NtfyName.optional(),
  title: z.string(),
  message: z.string().refine((message) => Buffer.byteLength(message) < 4096),
  priority: z.int().min(1).max(5),
  tags: z.array(z.string()),
  click: z.url().optional(),
  actions: z
    .array(z.strictObject({ action: z.literal("view"), label: z.string(), url: z.url() }))
    .max(3)
    .optional(),
});

const alert = { routing_key: z.string().length(32), dedup_key: z.string().min(1).max(255) };
const PagerDutyEvent = z.union([
  z.strictObject({ ...alert, event_action: z.literal("resolve") }),
  z.strictObject({
    ...alert,
    event_action: z.literal("trigger"),
    client: z.string().optional(),
    client_url: z.url().optional(),
    links: z.array(z.strictObject({ href: z.url(), text: z.string() })).optional(),
    payload: z.strictObject({
      summary: z.string().min(1).max(1024),
      source: z.string().min(1),
      severity: z.enum(["critical", "error", "warning", "info"]),
      timestamp: z.iso.datetime().optional(),
      group: z.string().optional(),
      class: z.string().optional(),
      custom_details: z.object({}).optional(),
    }),
  }),
]);

type Vendor = "webhook" | "slack" | "bot" | "ntfy" | "pagerduty" | "heartbeat";
type Received = { body: Json; headers: IncomingHttpHeaders; url: string };
type Reply = { status: number; body?: unknown; headers?: Record<string, string> };
/** Stands in for the vendor's own answer. */
type Fault = Reply | "hang" | "reset";

export async function startVendors() {
  const got: Record<Vendor, Received[]> = { webhook: [], slack: [], bot: [], ntfy: [], pagerduty: [], heartbeat: [] };
  const faults = new Map<Vendor, { fault: Fault; times: number }>();
  const calls: Vendor[] = [];
  const posted = new Set<string>();

  /** Each throws at a request that is malformed. */
  const answers: Record<Vendor, (raw: string, headers: IncomingHttpHeaders) => Reply> = {
    heartbeat: () => ({ status: 200 }),
    webhook(raw, headers) {
      new Webhook(SECRETS.signing).verify(raw, headers as Record<string, string>);
      z.object({ type: z.string().regex(/^[\w.]+$/), timestamp: z.iso.datetime(), data: z.object({}) }).parse(
        JSON.parse(raw),
      );
      return { status: 204 };
    },
    slack(raw) {
      SlackMessage.parse(JSON.parse(raw));
      return { status: 200, body: "ok" };
    },
    bot(raw, { authorization }) {
      const { thread_ts } = BotMessage.parse(JSON.parse(raw));
      if (authorization !== `Bearer ${SECRETS.botToken}`)
        return { status: 200, body: { ok: false, error: "invalid_auth" } };
      if (thread_ts && !posted.has(thread_ts)) throw new Error("no such parent");
      const ts = `1700000000.${String(posted.size).padStart(6, "0")}`;
      posted.add(ts);
      return { status: 200, body: { ok: true, ts } };
    },
    ntfy(raw, { authorization }) {
      NtfyMessage.parse(JSON.parse(raw));
      if (Buffer.byteLength(raw) > 8192) return { status: 413 };
      return { status: authorization === `Bearer ${SECRETS.ntfyToken}` ? 200 : 403, body: {} };
    },
    pagerduty(raw) {
      const { dedup_key } = PagerDutyEvent.parse(JSON.parse(raw));
      return { status: 202, body: { status: "success", message: "Event processed", dedup_key } };
    },
  };

  const server = createServer(async (request, response) => {
    const { headers, url = "" } = request;
    const vendor = url.split("/")[1] as Vendor;
    const raw = await text(request).catch(() => "");
    const reply = ({ status, body = "", headers }: Reply) =>
      response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
    calls.push(vendor);
    const staged = faults.get(vendor);
    if (staged && staged.times-- > 0) {
      const { fault } = staged;
      return fault === "hang" ? undefined : fault === "reset" ? request.socket.destroy() : reply(fault);
    }
    try {
      if (raw && !headers["content-type"]?.startsWith("application/json")) throw new Error("not JSON");
      const answer = answers[vendor](raw, headers);
      if (answer.status < 300) got[vendor].push({ body: raw && JSON.parse(raw), headers, url });
      reply(answer);
    } catch {
      reply({ status: 400, body: "invalid_payload" });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const channels = {
    webhook: { webhook: { url: `${base}/webhook/${SECRETS.hook}`, secret: SECRETS.signing } },
    slack: { slack: { url: `${base}/slack/${SECRETS.slackPath}` } },
    bot: { slack: { name: "bot", url: `${base}/bot`, token: SECRETS.botToken, channel: "C0123456789" } },
    ntfy: { ntfy: { url: `${base}/ntfy/${SECRETS.topic}`, token: SECRETS.ntfyToken } },
    pagerduty: { pagerduty: { url: `${base}/pagerduty/v2/enqueue`, routingKey: SECRETS.routingKey } },
  };
  return {
    got,
    /** Entries for the config's `notify`. */
    channels,
    config: {
      notify: Object.values(channels),
      publicUrl: "https://unmoor.example.com",
      heartbeatUrl: `${base}/heartbeat/${SECRETS.ping}`,
    },
    tries: (vendor: Vendor) => calls.filter((called) => called === vendor).length,
    fail: (vendor: Vendor, fault: Fault, times = Number.POSITIVE_INFINITY) => void faults.set(vendor, { fault, times }),
    types: (): string[] => got.webhook.map(({ body }) => body.type),
    alerts: (): string[] => got.pagerduty.map(({ body }) => body.event_action),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
export type Vendors = Awaited<ReturnType<typeof startVendors>>;
