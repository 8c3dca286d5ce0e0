// Sends a form as an action, once for each time that the visitor meant to.

import { draft, saveDraft } from "./drafts.js";
import { fieldsOf } from "./forms.js";
import { announce, clearMessages, refuse } from "./messages.js";
import { holdStill, main, refresh } from "./page.js";
import { ask, reasonOf } from "./server.js";

/** The page stays as it is for this long after a press, so that a second press meets the same, busy form. */
const DOUBLE_PRESS_MS = 500;

/** @typedef {{ refused: boolean, message: string, then: string | null }} Reply */

/**
 * Drops the later clicks of a double click, however slow, and the repeats of a key that is held down.
 * @param {MouseEvent | KeyboardEvent} event
 */
export function dropRepeat(event) {
  if (!(event.target instanceof Element)) return;
  const isRepeat =
    event instanceof KeyboardEvent
      ? event.repeat && event.key === "Enter" && event.target.closest("form")
      : event.detail > 1 && event.target.closest("[data-action]");
  if (isRepeat) event.preventDefault();
}

/**
 * @param {HTMLFormElement} form
 * @param {string} action
 */
export async function act(form, action) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  clearMessages();
  const others = cardsAround(form);
  const [reply] = await Promise.all([send(action, fieldsOf(form)), holdStill(DOUBLE_PRESS_MS)]);
  // An action is about what the page first showed. The visitor is now told of any change, so it may be taken in.
  for (const field of form.querySelectorAll("[data-pinned]")) field.removeAttribute("data-pinned");
  const key = form.dataset.draft;
  if (key) saveDraft(key, reply.refused ? { reason: draft(key).reason ?? "" } : {});
  if (reply.then && form.isConnected) location.hash = reply.then;
  await refresh({ anew: true });
  // A form that leads to another page stays busy until it is gone.
  if (!reply.then) form.ariaBusy = null;
  if (reply.refused) return refuse(form, reply.message);
  announce(reply.message);
  if (others && !form.isConnected && !document.activeElement?.closest("form")) focusFirstOf(others);
}

/**
 * @param {string} action
 * @param {Record<string, string>} fields
 * @returns {Promise<Reply>}
 */
async function send(action, fields) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" } };
  try {
    return await (await ask("/action", { ...request, body: JSON.stringify({ [action]: fields }) })).json();
  } catch (error) {
    return { refused: true, message: reasonOf(error), then: null };
  }
}

/**
 * @param {HTMLFormElement} form
 * @returns {Element[] | null} the cards after the form's own, then those before it; null if it is in no card
 */
function cardsAround(form) {
  const cards = [...main.querySelectorAll("article")];
  const own = cards.findIndex((card) => card.contains(form));
  return own < 0 ? null : [...cards.slice(own + 1), ...cards.slice(0, own).reverse()];
}

/** @param {Element[]} cards may have left the page, and others have come */
function focusFirstOf(cards) {
  const card = cards.find((it) => it.isConnected) ?? main.querySelector("article");
  const reason = card?.querySelector("input[name=reason]");
  if (!(reason instanceof HTMLElement)) return;
  reason.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}
