// Shows the page that the address names after its `#`, and keeps it up to date.

import { draft, restoreDrafts } from "./drafts.js";
import { loadFigures } from "./figures.js";
import { clearMessages, keepRefusalInSight } from "./messages.js";
import { patchChildren, resetQueries } from "./patch.js";
import { ask, reasonOf } from "./server.js";

const QUICKEST_MS = 250;
const RETRY_MS = 2000;

export const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const connection = /** @type {HTMLElement} */ (document.getElementById("connection"));
const siteTitle = document.title;

/** @typedef {{ createHTML(markup: string): string }} Policy */
/** @type {Policy} */
const asItIs = { createHTML: (markup) => markup };
// The security policy lets only this turn text into markup, and it is given only the server's pages.
const policy =
  /** @type {{ trustedTypes?: { createPolicy(name: string, rules: Policy): Policy } }} */ (
    window
  ).trustedTypes?.createPolicy("page", asItIs) ?? asItIs;

let shown = { address: "", tag: "" };
/** Whether the next page is another view of this one, and so keeps its place and focus. */
let stays = false;
let latest = 0;
let timer = 0;
/** While it is pending, the page that is shown takes in no change. */
let stillness = Promise.resolve();

/** @returns {string} */
export function address() {
  // A page's name is never a path, which could lead to something that is not a page.
  return /^#[a-z]+(\?|$)/.test(location.hash) ? location.hash.slice(1) : "gate";
}

export function stay() {
  stays = true;
}

/**
 * @param {number} milliseconds
 * @returns {Promise<void>} resolves when the page may change again
 */
export function holdStill(milliseconds) {
  stillness = new Promise((resolve) => setTimeout(resolve, milliseconds));
  return stillness;
}

export function focusHeading() {
  main.querySelector("h1")?.focus({ preventScroll: true });
}

/**
 * Fetches the page now, and again after a pause that grows with what it cost.
 * @param {{ anew?: boolean }} options `anew` patches the page even if the server's has not changed
 */
export async function refresh({ anew = false } = {}) {
  clearTimeout(timer);
  // The bare address of a page with a remembered form stands for that form as it was left.
  const remembered = draft(`#${address()}`).address;
  if (remembered) history.replaceState(null, "", remembered);
  const [turn, wanted, start] = [++latest, address(), performance.now()];
  let pause = RETRY_MS;
  try {
    const headers = new Headers(wanted === shown.address && !anew ? { "If-None-Match": shown.tag } : {});
    const response = await ask(`/page/${wanted}`, { headers });
    const markup = await response.text();
    const [isRepeat, cost] = [wanted === shown.address, performance.now() - start];
    if (isRepeat) await stillness;
    if (turn !== latest) return;
    if (response.ok) show(wanted, markup, response.headers.get("ETag") ?? "");
    connection.hidden = true;
    pause = isRepeat ? Math.max(QUICKEST_MS, cost) : QUICKEST_MS;
  } catch (error) {
    if (turn !== latest) return;
    if (connection.textContent !== reasonOf(error)) connection.textContent = reasonOf(error);
    connection.hidden = false;
  }
  if (!document.hidden) timer = window.setTimeout(() => refresh(), pause);
}

/**
 * @param {string} wanted
 * @param {string} markup
 * @param {string} tag
 */
function show(wanted, markup, tag) {
  const template = document.createElement("template");
  template.innerHTML = policy.createHTML(markup);
  const isOtherPage = wanted.split("?")[0] !== shown.address.split("?")[0];
  if (isOtherPage) clearMessages();
  if (wanted === shown.address || (stays && !isOtherPage)) {
    const hadFocus = main.contains(document.activeElement);
    patchChildren(main, template.content);
    resetQueries(main);
    if (hadFocus && !main.contains(document.activeElement)) focusHeading();
  } else {
    main.replaceChildren(template.content);
    window.scrollTo(0, 0);
    if (shown.address) focusHeading();
  }
  if (wanted !== shown.address) {
    stays = false;
    main.querySelector("[data-reveal]")?.scrollIntoView({ block: "nearest" });
  }
  restoreDrafts(main);
  keepRefusalInSight();
  shown = { address: pinAddress(wanted), tag };
  main.dataset.address = shown.address;
  document.title = `${main.querySelector("h1")?.textContent} · ${siteTitle}`;
  for (const entry of document.querySelectorAll("[data-pages]")) {
    entry.setAttribute("aria-current", String(entry.matches(`[data-pages~="${CSS.escape(wanted.split("?")[0])}"]`)));
  }
  loadFigures();
}

/**
 * Puts what the server chose for this page into the address, so that the page goes on showing the same thing.
 * @param {string} wanted
 * @returns {string} the address that the page now has
 */
function pinAddress(wanted) {
  const full = main.querySelector("[data-full-address]")?.getAttribute("data-full-address");
  if (!full || wanted !== address()) return wanted;
  history.replaceState(null, "", `#${full}`);
  return full;
}
