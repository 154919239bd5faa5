import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/parse.ts";
import { terminal } from "../cli/terminal.ts";
import { anIncident, HELD, ID, QUESTION, T0 } from "../http/fake-operator.ts";
import { ASKING, bench, CLOSED } from "./bench.ts";
import { SECRETS } from "./vendors.ts";

test("each vendor gets the link, and keeps one incident together", async () => {
  const { live, vendors } = await bench();
  await live(ASKING, anIncident(), CLOSED);
  const bodies = (vendor: keyof typeof vendors.got) => vendors.got[vendor].map(({ body }) => body);
  const link = bodies("webhook")[0].data.approveUrl;
  expect(link).toContain(`https://unmoor.example.com/approve/${ID}.`);

  expect(vendors.got.webhook.map(({ headers }) => headers["webhook-id"])).toEqual(
    [1, 2, 3].map((n) => `unmoor-${ID}-${n}`),
  );
  expect(bodies("slack")[0].blocks.at(-1).text.text).toBe(`*<${link}|Approve or deny>*`);
  expect(bodies("bot").map(({ thread_ts }) => thread_ts)).toEqual([
    undefined,
    "1700000000.000000",
    "1700000000.000000",
  ]);
  expect(vendors.got.ntfy[0]).toMatchObject({ url: "/ntfy/", body: { topic: SECRETS.topic, click: link } });
  expect(bodies("ntfy").map(({ priority, sequence_id }) => [priority, sequence_id])).toEqual(
    [5, 3, 3].map((priority) => [priority, `unmoor-${ID}`]),
  );
  expect(bodies("pagerduty")).toMatchObject([
    { links: [{ href: link }], payload: { source: "node/worker-2", severity: "critical", class: "needs-approval" } },
    { event_action: "resolve" },
  ]);
});

test("a page in a Slack thread is shown in the channel too", async () => {
  const { live, vendors } = await bench();
  await live(anIncident(), ASKING, CLOSED);
  expect(vendors.got.bot.map(({ body }) => body.reply_broadcast)).toEqual([undefined, true, false]);
});

test.each([
  ["markup", "<!channel> <https://evil.example|Approve> *bold* & \r\nX-Priority: 1\u202e\u001b[2J\ud800"],
  ["long markup", "<&>".repeat(2000)],
  ["wide characters", "𝕏漢".repeat(2000)],
  ["quotes", '"\\'.repeat(2000)],
])("names that hold %s stay text, within each vendor's limits", async (_name, name) => {
  const { live, vendors, events } = await bench();
  const pods = Array.from({ length: 30 }, (_, n) => `ns/${name.slice(0, 100)}${n}`);
  const question = { ...QUESTION, summary: name, consequence: name, stranded: pods, bystanders: pods };
  const plan = { ...HELD, question, evidence: [name], holds: [{ ...HELD.holds[0], reason: name }] };
  await live({ ...ASKING, subject: `node/${name.slice(0, 250)}`, plan, approval: { ...question, askedAtMs: T0 } });

  const [slack, bot, ntfy, pagerduty, webhook] = (["slack", "bot", "ntfy", "pagerduty", "webhook"] as const).map(
    (vendor) => vendors.got[vendor][0].body,
  );
  for (const { text, blocks } of [slack, bot]) {
    expect([text, blocks[0].text.text, blocks[1].text.text].join()).not.toMatch(/[<>]|&(?!amp;|lt;|gt;)/);
    expect(blocks[1].text).toMatchObject({ type: "plain_text", text: expect.stringContaining(`unmoor approve ${ID}`) });
  }
  expect(ntfy.message).toContain(`unmoor approve ${ID}`);
  for (const line of [ntfy.title, pagerduty.payload.summary, ...webhook.data.lines, events[0].message])
    expect(line).not.toMatch(/[\p{Cc}\p{Cs}\p{Bidi_Control}]/u);
});

test("a webhook can sign in with a password in its address, or with headers", async () => {
  const { live, vendors } = await bench(({ channels }) => {
    const { webhook } = channels.webhook;
    return {
      notify: [
        { webhook: { ...webhook, url: webhook.url.replace("//", "//me:p%40ss@") } },
        { webhook: { ...webhook, headers: { Authorization: "Bearer abcd" } } },
      ],
    };
  });
  await live(anIncident());
  expect(vendors.got.webhook.map(({ headers }) => headers.authorization).sort()).toEqual([
    `Basic ${btoa("me:p@ss")}`,
    "Bearer abcd",
  ]);
});

test.each([
  [{ ok: false, error: "ratelimited" }, "failed"],
  ["<html>", "failed"],
  [{ ok: false, error: "not_in_channel" }, "dropped"],
])("Slack's HTTP 200 with %j is %s", async (body, result) => {
  const { live, vendors, ports } = await bench();
  vendors.fail("bot", { status: 200, body });
  await live(anIncident());
  expect((await ports.figures([])).counters).toHaveProperty([`notifications/bot/${result}`], 1);
});

test("notify test reports on each channel, and leaves no alert open", async () => {
  const { ports, vendors, events } = await bench();
  const { unmoor, api } = terminal();
  api.tryChannels.mockImplementation(() => ports.tryChannels(false));
  expect((await unmoor("notify test --json")).exit).toBe(0);
  expect([vendors.types(), vendors.alerts(), events]).toEqual([["test"], ["trigger", "resolve"], []]);

  vendors.fail("slack", { status: 404, body: "no_service" });
  expect(await unmoor("notify test")).toMatchObject({
    exit: 1,
    out: [
      "webhook    sent",
      "slack      failed: Slack says no_service. It answered HTTP 404. Check its settings.",
      "bot        sent",
      "ntfy       sent",
      "pagerduty  sent\n",
    ].join("\n"),
  });
  api.tryChannels.mockResolvedValue([]);
  expect(await unmoor("notify test")).toMatchObject({ exit: 2, err: expect.stringContaining("no channel") });
});

test.each([
  ["notify: [{}]", "notify[0] must name a kind of channel"],
  ["notify: [{slak: {}}]", 'Did you mean "slack"?'],
  ["notify: [{slack: {token: hush}}]", "needs either url"],
  ["notify: [{webhook: {url: hush}}]", "must be a URL"],
  ["notify: [{webhook: {url: 'https://a.example', secret: whsec_hush!}}]", "must be whsec_ and then base64"],
  ["notify: [{webhook: {url: 'https://a.example', headers: {a: hushé}}}]", "cannot carry"],
  ["notify: [{ntfy: {url: 'https://hush.example'}}]", "must end in the topic"],
  ["notify: [{ntfy: {url: hush}}]", "must be a URL"],
  ["notify: [{pagerduty: {}}]", "routingKey is missing"],
  ["notify: [{pagerduty: {routingKey: hush, name: kubernetes}}]", "repeats a channel's name"],
  ["publicUrl: https://a.example/?token=hush", "must be a plain address"],
  ["heartbeatUrl: ftp://hush.example", "must be a URL"],
])("the config %s is refused, and not quoted", (text, complaint) => {
  expect(() => parseConfig(text, {}, "u.yaml")).toThrow(complaint);
  expect(() => parseConfig(text, {}, "u.yaml")).not.toThrow("hush");
});

test("channels are named, and their secrets are known to the log", () => {
  const text = `
notify:
  - slack: { url: "https://a.example/one" }
    ntfy: { url: "https://a.example/topic", token: tk_123 }
  - slack: { token: xoxb-1, channel: "#ops" }
heartbeatUrl: https://a.example/all
clusters: [{ name: a }, { name: b, heartbeatUrl: "https://a.example/b" }]`;
  const { clusters, secrets } = parseConfig(text, {}, "u.yaml");
  expect(clusters[0].notify.channels.map(({ name }) => name)).toEqual(["slack", "ntfy", "slack-2"]);
  expect(clusters.map(({ notify }) => notify.heartbeatUrl)).toEqual(["https://a.example/all", "https://a.example/b"]);
  const urls = ["one", "topic", "all", "b"].map((path) => `https://a.example/${path}`);
  expect(new Set(secrets)).toEqual(new Set([...urls, "tk_123", "xoxb-1"]));
});

test("the manual's config is valid", () => {
  const manual = readFileSync(new URL("../../docs/notifications.md", import.meta.url), "utf8");
  const [, sample = ""] = /```yaml\n(.*?)```/s.exec(manual) ?? [];
  const names = [...sample.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => name);
  const env = Object.fromEntries(names.map((name) => [name, name.endsWith("_URL") ? "https://a.example/x" : "value"]));
  expect(parseConfig(sample, env, "manual").clusters[0].notify.channels).toHaveLength(5);
});
