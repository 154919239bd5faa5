import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect } from "vitest";
import { listen } from "../../src/http/server.node.ts";
import { Problem } from "../../src/model/errors.ts";
import { cloudWrites, enforcing, incidentOn, incidentsOf } from "../lab/cases/support.ts";
import { TOKENS as LAB_TOKENS } from "../lab/unmoor.ts";
import { eventually, useLab } from "../lab/use-lab.ts";
import { ASKING, aCluster, OBSERVED, stage, TOKENS } from "../page/scenes.ts";
import { launchChromium, openTab, SIZES, shoot, tabTo } from "./page-browser.ts";
import { buildInto } from "./worker-support.ts";

const test = useLab();
const closers: (() => Promise<void>)[] = [];
let browser: Browser;

beforeAll(async () => {
  await buildInto("page");
  browser = await launchChromium();
});
afterAll(async () => {
  await browser?.close();
  await Promise.all(closers.map((close) => close()));
});

async function serve(handler: Parameters<typeof listen>[0]): Promise<string> {
  const { url, close } = await listen(handler, "127.0.0.1", 0);
  closers.push(close);
  return url;
}

/** Passes /unmoor/… on without its prefix and under another host, as a reverse proxy does. */
async function relay(request: Request, to: string): Promise<Response> {
  const { pathname, search } = new URL(request.url);
  if (!pathname.startsWith("/unmoor/")) return new Response(null, { status: 404 });
  const { method, headers } = request;
  const body = method === "POST" ? await request.text() : undefined;
  return fetch(to + pathname.slice("/unmoor".length) + search, { method, headers, body, redirect: "manual" });
}

const heading = (page: Page, name: string) => page.getByRole("heading", { name }).waitFor();

test.for(["phone", "desktop"] as const)(
  "on a %s, the link in a notification approves a power-off, and its page follows the pod to Ready",
  { timeout: 170_000 },
  async (size, { lab }) => {
    const s = await lab.scenario({ cloud: "hetzner", spares: 2, node: { bootMs: 5_000 } });
    await s.addApp({ name: "web", kind: "Deployment", volumes: 0 });
    const links: string[] = [];
    const receiver = await serve(async (request) => {
      const { data } = await request.json();
      if (data.approveUrl) links.push(data.approveUrl);
      return new Response();
    });
    const front = await serve((request) => relay(request, server.url));
    const config = { publicUrl: `${front}/unmoor`, notify: [{ webhook: { url: receiver } }] };
    const server = await enforcing(s, { silentFor: "15s" }, config);
    const { page, faults, overflows } = await openTab(browser, front, SIZES[size]);

    s.node.hang();
    await eventually(() => links.length > 0, 100_000);
    await page.goto(links[0]);
    await heading(page, `Power off ${s.node.name}`);
    expect(await page.locator("#question").innerText()).toMatch(/app-0.*Would die too.*web-.*powered on again/s);
    expect([lab.writes(s), await overflows()]).toEqual([[], false]);
    await shoot(page, `question-${size}`);

    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("Approved by an approval link").waitFor();
    await page.evaluate("window.neverReloaded = true");
    await shoot(page, `following-${size}`);
    const powerOffs = () => cloudWrites(lab, s).filter((what) => what.endsWith("poweroff")).length;
    const running = page.getByRole("paragraph").filter({ hasText: `Running again: ${s.id}/app-0` });
    await eventually(async () => powerOffs() > 1 || (await running.isVisible()), 90_000);
    await eventually(async () => powerOffs() > 1 || (await incidentsOf(server))[0].closedAtMs !== undefined);
    expect(powerOffs(), "one approval is good for one power-off").toBe(1);
    await page.locator("main[data-refresh='']").waitFor();
    expect(await running.isVisible()).toBe(true);
    expect(s.nodes.slice(1).some((node) => s.app.podOn(node))).toBe(true);
    expect([await page.evaluate("window.neverReloaded"), await page.getByRole("button").count()]).toEqual([true, 0]);
    expect(await overflows()).toBe(false);
    await incidentOn(server, s.node, { state: "recovered", approval: { decision: { by: "an approval link" } } });
    await shoot(page, `recovered-${size}`);

    await page.getByRole("link", { name: "unmoor" }).click();
    await page.getByLabel("Token").fill(LAB_TOKENS.operator);
    await page.keyboard.press("Enter");
    await heading(page, "Nothing is stuck");
    await page.getByRole("link", { name: `node/${s.node.name}` }).waitFor();
    await shoot(page, `overview-${size}`);
    expect([faults, await overflows()]).toEqual([[], false]);
    expect(s.transcript()).not.toContain(links[0].slice(-16));
  },
);

test("by keyboard alone: sign in, pause while the page changes, resume and sign out", async ({ lab }) => {
  const s = await lab.scenario({ cloud: "hetzner" });
  const server = await enforcing(s);
  const { page, faults } = await openTab(browser, server.url, SIZES.desktop);
  const { keyboard } = page;
  const pause = async () => (await server.get("/v1/status")).clusters[0].pause;
  await page.goto(server.url);
  await page.locator("[name=token]:focus").waitFor();
  await keyboard.type(LAB_TOKENS.operator);
  await keyboard.press("Tab");
  await keyboard.type("ops\n");
  await heading(page, "Nothing is stuck");
  expect(await page.evaluate("document.cookie")).toBe("");

  await tabTo(page, "Pause");
  for (const key of ["Enter", "Tab", "ArrowDown", "Tab"]) await keyboard.press(key);
  await keyboard.type("kernel ");
  s.node.hang();
  await page.locator("#now").waitFor({ timeout: 100_000 });
  await keyboard.type("upgrade\n");
  await page.getByText("kernel upgrade", { exact: true }).waitFor();
  const { by, atMs, untilMs } = await pause();
  expect([by, untilMs - atMs]).toEqual(["ops (operator token)", 4 * 3_600_000]);
  await shoot(page, "paused-desktop");

  await tabTo(page, "Resume");
  await keyboard.press("Enter");
  await page.locator("summary", { hasText: "Pause" }).waitFor();
  expect(await pause()).toBeUndefined();
  await tabTo(page, "Sign out");
  await keyboard.press("Enter");
  await heading(page, "Sign in");
  expect([faults, await page.context().cookies()]).toEqual([[], []]);
});

test("a refresh keeps the focus when things vanish, and owns up when it fails", async () => {
  const { app, world, api } = stage();
  const url = await serve(app.fetch);
  const { page, faults } = await openTab(browser, url, SIZES.desktop);
  await page.goto(url);
  await page.getByLabel("Token").fill(TOKENS.operator);
  await page.keyboard.press("Enter");
  await page.getByText("Pause prod").click();
  await page.getByLabel("Reason").fill("half a thou");

  api.incidents.mockRejectedValueOnce(new Problem("unavailable", "The store does not answer."));
  await page.getByText("unmoor is not answering").waitFor();
  world.clusters = [aCluster()];
  await heading(page, "Nothing is stuck");
  await page.getByText("unmoor is not answering").waitFor({ state: "hidden" });
  expect(await page.locator(":focus").inputValue()).toBe("half a thou");

  world.nowMs += 13 * 3_600_000;
  await heading(page, "Sign in");
  expect(faults).toEqual([]);
});

test("without script, on a narrow phone and with the longest names, a question can be answered", async () => {
  const { app, world, api, link } = stage();
  const long = "n".repeat(253);
  const bystanders = Array.from({ length: 110 }, (_, index) => `${long}/${index}`);
  const approval = { ...ASKING.approval, summary: `Power off ${long}?`, bystanders };
  world.incident = { ...ASKING, cluster: long, approval };
  world.clusters = [aCluster({ cluster: long, incidents: [world.incident, { ...OBSERVED, subject: long }] })];
  const url = await serve(app.fetch);
  const narrow = { viewport: { width: 320, height: 568 }, javaScriptEnabled: false };
  const { page, overflows } = await openTab(browser, url, narrow);

  await page.goto(url);
  await page.getByLabel("Token").fill(TOKENS.operator);
  await page.keyboard.press("Enter");
  await page.getByText("1 question needs an answer.").waitFor();
  expect(await overflows()).toBe(false);
  await page.goto(url + (await link()));
  expect(await overflows()).toBe(false);
  await page.getByRole("button", { name: "Deny" }).click();
  await eventually(() => expect(api.decide).toHaveBeenCalledWith(expect.objectContaining({ approved: false })));
});
