// What the server said of an action. Success is shown for a moment, and a refusal until the visitor moves on.

const TOAST_MS = 6000;
const toast = /** @type {HTMLElement} */ (document.getElementById("toast"));
const banner = /** @type {HTMLElement} */ (document.getElementById("refusal"));
let toastTimer = 0;
/** @type {HTMLOutputElement | null} where the latest refusal is shown, in its own form */
let refusal = null;

banner.querySelector("button")?.addEventListener("click", clearMessages);

/** @param {string} message */
export function announce(message) {
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => toast.replaceChildren(), TOAST_MS);
}

/**
 * @param {HTMLFormElement} form may have left the page
 * @param {string} message
 */
export function refuse(form, message) {
  refusal = /** @type {HTMLOutputElement} */ (form.querySelector("output"));
  refusal.value = message;
  keepRefusalInSight();
  refusal?.scrollIntoView({ block: "nearest" });
}

/** Moves a refusal to the banner once its form has left the page. */
export function keepRefusalInSight() {
  if (!refusal || refusal.isConnected) return;
  banner.querySelector("p")?.replaceChildren(refusal.value);
  banner.hidden = false;
  refusal = null;
}

export function clearMessages() {
  if (refusal) refusal.value = "";
  refusal = null;
  banner.hidden = true;
}
