// Keeps what was typed for as long as the tab lives: through a reload, a visit to another page, or a rerun of the
// tests that takes a form away for a moment.

/** A browser that is set to store nothing keeps them until the next reload. */
const storage = (() => {
  try {
    return window.sessionStorage;
  } catch {
    return null;
  }
})();
/** @type {Record<string, Record<string, string>>} the values of fields, by the name of their form or page */
const drafts = JSON.parse(storage?.getItem("drafts") ?? "{}");
/** @type {WeakSet<Element>} */
const restored = new WeakSet();

/**
 * @param {string} key
 * @param {Record<string, string>} fields
 */
export function saveDraft(key, fields) {
  drafts[key] = fields;
  storage?.setItem("drafts", JSON.stringify(drafts));
}

/**
 * @param {string} key
 * @returns {Record<string, string>}
 */
export function draft(key) {
  return Object.hasOwn(drafts, key) ? drafts[key] : {};
}

/**
 * Fills in each form that is new to the page.
 * @param {Element} page
 */
export function restoreDrafts(page) {
  for (const form of page.querySelectorAll("form[data-draft]")) {
    if (restored.has(form)) continue;
    restored.add(form);
    const fields = draft(form.getAttribute("data-draft") ?? "");
    for (const field of form.querySelectorAll("input")) field.value = fields[field.name] ?? field.value;
  }
}
