// Connects the browser's events to the other scripts. The server draws the pages.

import { act, dropRepeat } from "./actions.js";
import { loadFigures } from "./figures.js";
import { edited } from "./forms.js";
import { address, focusHeading, main, refresh, stay } from "./page.js";
import { withToken } from "./server.js";
import { moveOverMap } from "./tuning.js";

window.addEventListener("hashchange", () => refresh());
document.addEventListener("visibilitychange", () => refresh());
document.addEventListener("scroll", loadFigures, { passive: true });
document.getElementById("skip")?.addEventListener("click", focusHeading);
main.addEventListener("toggle", loadFigures, { capture: true });
main.addEventListener("keydown", moveOverMap);
main.addEventListener("keydown", dropRepeat);
main.addEventListener("click", dropRepeat);

main.addEventListener("click", ({ target, ctrlKey, metaKey }) => {
  const link = target instanceof Element ? target.closest("a[data-stay]") : null;
  if (link && link.getAttribute("href") !== `#${address()}` && !ctrlKey && !metaKey) stay();
  const figure = target instanceof Element ? target.closest(".zoom")?.querySelector("img")?.src : null;
  if (figure) window.open(figure, "_blank", "noopener");
  if (target instanceof HTMLElement && target.dataset.file) window.open(withToken(`/file/${target.dataset.file}`));
});

main.addEventListener("input", ({ target }) => {
  const form = target instanceof Element ? target.closest("form") : null;
  if (form) edited(form);
});

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const action = event.submitter?.dataset.action;
  if (action && event.target instanceof HTMLFormElement) void act(event.target, action);
});

void refresh();
