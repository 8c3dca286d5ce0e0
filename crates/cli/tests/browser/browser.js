// Headless Chromium, and what every page is held to.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

const WIDE = { width: 1360, height: 900 };
const NARROW = { width: 400, height: 800 };
const PATIENCE_MS = 90_000;

export function launch() {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const places = ["google-chrome", "chromium", "chromium-browser"].flatMap((name) => folders.map((it) => path.join(it, name)));
  const executablePath = process.env.KERNELGATE_CHROMIUM ?? places.find((place) => fs.existsSync(place));
  assert.ok(executablePath, "there is no Chromium on the PATH; install one, or name it in KERNELGATE_CHROMIUM");
  const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"].map((it) => `--disable-${it}`);
  return chromium.launch({ executablePath, args: [...quiet, "--no-first-run"] });
}

/**
 * Opens a page for `use`, and fails if it logs an error, raises a dialog or asks another origin for anything.
 * @param {import("playwright-core").Browser} browser
 * @param {URL | string} address
 * @param {(page: Page, complaints: string[]) => Promise<void>} use
 */
export async function visit(browser, address, use) {
  const page = await browser.newPage({ viewport: WIDE });
  /** @type {string[]} */
  const complaints = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("dialog", (dialog) => complaints.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => {
    const asked = new URL(request.url());
    if (asked.protocol !== "data:" && asked.origin !== new URL(address).origin) complaints.push(`asked for ${asked}`);
  });
  try {
    await page.goto(String(address));
    await use(page, complaints);
    assert.deepEqual(complaints, []);
  } catch (error) {
    console.error(complaints.join("\n"), await page.locator("body").innerText());
    throw error;
  } finally {
    await page.close();
  }
}

/**
 * Waits until the text is in sight.
 * @param {Page | Locator} within
 * @param {string | RegExp} text
 */
export function sees(within, text) {
  return within.getByText(text).filter({ visible: true }).first().waitFor();
}

/**
 * Reaches the element with the Tab key alone.
 * @param {Locator} element
 */
export async function tabTo(element) {
  await element.waitFor();
  // Finding it by its role costs more than a key does, so it is found again only if the page has replaced it.
  let found = await element.elementHandle();
  for (let presses = 0; presses < 200; presses++) {
    const key = await found?.evaluate((it) => {
      if (!it.isConnected) return "gone";
      if (it === document.activeElement) return "there";
      const isBehind = (document.activeElement?.compareDocumentPosition(it) ?? 0) & Node.DOCUMENT_POSITION_PRECEDING;
      return isBehind ? "Shift+Tab" : "Tab";
    });
    if (key === "there") return;
    if (key === "gone" || !key) found = await element.elementHandle();
    else await element.page().keyboard.press(key);
  }
  assert.fail(`the Tab key never reaches ${element}`);
}

/**
 * Reaches a button or a link by keyboard, presses Enter, and waits for the page that a link leads to.
 * @param {Page} page
 * @param {"button" | "link"} role
 * @param {string | RegExp} name
 */
export async function press(page, role, name) {
  await tabTo(page.getByRole(role, { name, exact: true }).first());
  await page.keyboard.press("Enter");
  if (role === "link") await arrives(page);
}

/**
 * Waits until a served page shows its address. The one before may have a field of the same name.
 * @param {Page} page
 */
export function arrives(page) {
  return page.waitForFunction(() => {
    const shown = document.querySelector("main")?.dataset.address;
    return shown === undefined || shown === (location.hash.slice(1) || "gate");
  });
}

/**
 * @param {Page} page
 * @param {string} label
 * @param {string} text replaces what the field holds
 */
export async function type(page, label, text) {
  await tabTo(page.getByLabel(label, { exact: true }).first());
  await page.keyboard.press("ControlOrMeta+A");
  await page.keyboard.insertText(text);
}

/**
 * Checks that the page fits a phone and a desktop, and that its controls have names. With `KERNELGATE_SCREENSHOTS`
 * set to a folder, it leaves a picture of each there.
 * @param {Page} page
 * @param {string} name
 */
export async function inspect(page, name) {
  for (const size of [NARROW, WIDE]) {
    await page.setViewportSize(size);
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    assert.ok(width <= size.width, `${name} is ${width} px wide in a window of ${size.width} px`);
    const folder = process.env.KERNELGATE_SCREENSHOTS;
    if (folder) await page.screenshot({ path: path.join(folder, `${name}-${size.width}.png`), fullPage: size === WIDE });
  }
  const roles = await page.locator("body").ariaSnapshot();
  assert.doesNotMatch(roles, /^ *- (button|link|textbox|searchbox|combobox|checkbox|img)(?! ")/m, `${name} has a nameless control`);
}

/**
 * Checks that it can be read on a phone without scrolling sideways.
 * @param {Locator} element
 */
export async function fitsAPhone(element) {
  await element.page().setViewportSize(NARROW);
  const right = await element.last().evaluate((it) => {
    const box = it.getBoundingClientRect();
    return Math.max(box.right, box.left + it.scrollWidth);
  });
  assert.ok(right <= NARROW.width, `${element} ends at ${right} px`);
  await element.page().setViewportSize(WIDE);
}

/**
 * Waits until the first figure in sight has been drawn.
 * @param {Page} page
 */
export async function seesFigure(page) {
  const image = await page.locator("figure img").filter({ visible: true }).first().elementHandle();
  await page.waitForFunction((it) => it instanceof HTMLImageElement && it.complete && it.naturalWidth > 100, image);
}

/**
 * Waits until a campaign's page counts more timed rows than `least`.
 * @param {Page} page
 * @param {number} least
 */
export function seesMoreRows(page, least) {
  return page.waitForFunction((rows) => parseInt(document.querySelector(".tabs a")?.textContent ?? "") > rows, least);
}
