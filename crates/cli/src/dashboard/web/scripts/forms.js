// What typing in a form does: it changes the page's address (`data-query`), or is kept as a draft (`data-draft`).

import { saveDraft } from "./drafts.js";
import { address, refresh, stay } from "./page.js";

/**
 * A box that is not ticked gives an empty text.
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
export function fieldsOf(form) {
  const data = new FormData(form);
  const names = [...form.querySelectorAll("input, select, textarea")].map((field) => field.getAttribute("name") ?? "");
  return Object.fromEntries(names.map((name) => [name, data.getAll(name).join(",")]));
}

/**
 * @param {string} start an address
 * @param {Record<string, string>} fields
 * @returns {string} the address with those fields, at its first rows
 */
function withFields(start, fields) {
  const [name, text] = start.split("?");
  const query = new URLSearchParams(text);
  query.delete("from");
  for (const [field, value] of Object.entries(fields)) {
    if (value) query.set(field, value);
    else query.delete(field);
  }
  return query.size > 0 ? `#${name}?${query}` : `#${name}`;
}

/** @param {HTMLFormElement} form */
export function edited(form) {
  const fields = fieldsOf(form);
  // A reason is kept with the digest of the file that it was written for.
  if (form.dataset.draft) saveDraft(form.dataset.draft, fields.reason ? fields : {});
  const wanted = withFields(address(), fields);
  if (!form.hasAttribute("data-query") || wanted === `#${address()}`) return;
  if (form.hasAttribute("data-remembered")) saveDraft(wanted.split("?")[0], { address: wanted });
  stay();
  history.replaceState(null, "", wanted);
  void refresh();
}
