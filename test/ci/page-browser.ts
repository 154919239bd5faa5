import { join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { which } from "../lab/binaries.ts";

export const SIZES = {
  phone: { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true, deviceScaleFactor: 2 },
  desktop: { viewport: { width: 1200, height: 800 } },
};

export function launchChromium(): Promise<Browser> {
  const executablePath = process.env.CHROMIUM_BIN || which("chromium", process.env.PATH);
  if (!executablePath) throw new Error("No chromium on PATH. Run `apt-get install chromium`, or set CHROMIUM_BIN.");
  const off = ["gpu", "quic", "background-networking", "component-update", "sync"].map((what) => `--disable-${what}`);
  return chromium.launch({ executablePath, args: [...off, "--no-first-run"] });
}

/** A tab with no cookies. `faults` gathers policy violations, script errors and requests to another origin. */
export async function openTab(browser: Browser, origins: string | string[], options: BrowserContextOptions) {
  const context = await browser.newContext(options);
  const faults: string[] = [];
  await context.route(
    (url) => ![origins].flat().includes(url.origin),
    (route) => {
      faults.push(`a request to ${route.request().url()}`);
      return route.abort();
    },
  );
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  const overflows = (): Promise<boolean> =>
    page.evaluate(`document.documentElement.scrollWidth > ${options.viewport?.width}`);
  return { page, faults, overflows };
}

/** With UNMOOR_SHOTS set to a folder, it leaves screenshots there. */
export async function shoot(page: Page, name: string): Promise<void> {
  if (!process.env.UNMOOR_SHOTS) return;
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const path = join(process.env.UNMOOR_SHOTS, `${name}-${colorScheme}.png`);
    await page.screenshot({ path, fullPage: true, caret: "initial" });
  }
}

export async function tabTo(page: Page, text: string): Promise<void> {
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press("Tab");
    if ((await page.locator(":focus").allInnerTexts())[0]?.startsWith(text)) return;
  }
  throw new Error(`The Tab key does not reach "${text}".`);
}
