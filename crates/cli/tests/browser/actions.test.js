// An action does what the person meant, once, and what was typed is not lost.

import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import { fitsAPhone, inspect, launch, press, sees, seesMoreRows, type, visit } from "./browser.js";
import { Project } from "./project.js";

/** @typedef {import("./browser.js").Page} Page */

const browser = await launch();
after(() => browser.close());

/** @param {import("node:test").TestContext} t */
function newProject(t) {
  const project = new Project({ MODELLED_TUNED: "1" });
  t.after(() => project.remove());
  return project;
}

/**
 * A project whose first timed tests have left baselines to review.
 * @param {import("node:test").TestContext} t
 */
function withPendingFiles(t) {
  const project = newProject(t);
  project.run(["test", "perf"], { status: 1 });
  return project;
}

/**
 * @param {Page} page
 * @returns {string[]} the names of the actions that the page sends from now on
 */
function watchActions(page) {
  /** @type {string[]} */
  const sent = [];
  page.on("request", (request) => request.method() === "POST" && sent.push(...Object.keys(request.postDataJSON())));
  return sent;
}

/**
 * A double click so slow that the page has changed under the pointer by the second click.
 * @param {import("./browser.js").Locator} button
 * @param {() => Promise<unknown>} change waits for that change, and may move the pointer
 */
async function slowDoubleClick(button, change) {
  await button.click();
  await change();
  await button.page().mouse.down({ clickCount: 2 });
  await button.page().mouse.up({ clickCount: 2 });
}

test("a double click accepts one file, however fast or slow", async (t) => {
  const project = withPendingFiles(t);
  await visit(browser, `${(await project.serve()).link}#review`, async (page) => {
    const [cards, sent] = [page.getByRole("article"), watchActions(page)];
    const accept = page.getByRole("button", { name: "Accept" }).first();
    await cards.nth(2).waitFor();
    const before = await cards.count();
    for (const field of await page.getByLabel("Reason").all()) await field.fill("a first baseline");
    await accept.dblclick();
    await cards.nth(before - 1).waitFor({ state: "detached" });
    await slowDoubleClick(accept, () => cards.nth(before - 2).waitFor({ state: "detached" }).then(() => accept.hover()));
    await press(page, "link", "Gate");
    assert.deepEqual(sent, ["accept", "accept"]);
  });
});

test("Enter accepts with the typed reason, and the focus moves to the next card", async (t) => {
  const project = withPendingFiles(t);
  await visit(browser, `${(await project.serve()).link}#review`, async (page) => {
    const [cards, sent] = [page.getByRole("article"), watchActions(page)];
    await sees(cards.first().getByRole("definition"), /^demo$/);
    await sees(cards.first().getByRole("definition"), /^Modelled X1/);
    const [first, second] = await cards.evaluateAll((all) => all.map((it) => it.getAttribute("data-key") ?? ""));
    await cards.nth(1).getByLabel("Reason").fill("not sure yet");
    await type(page, "Reason", "as designed");
    await page.keyboard.down("Enter");
    await page.locator(`[data-key="${second}"] :focus`).waitFor();
    // The key is still down, and repeats.
    await page.keyboard.down("Enter");
    await page.keyboard.up("Enter");
    assert.equal(await page.locator(":focus").inputValue(), "not sure yet");
    assert.match(project.read(first.replace(/\.new$/, "")), /reason: "as designed"/);
    await inspect(page, "review-next");
    assert.deepEqual(sent, ["accept"]);
  });
});

test("a reason outlasts a rerun, another page and a reload, and a refusal outlasts its card", async (t) => {
  const project = withPendingFiles(t);
  await visit(browser, `${(await project.serve()).link}#review`, async (page) => {
    const file = (await page.getByRole("article").first().getAttribute("data-key")) ?? "";
    const [card, pending] = [page.locator(`article[data-key="${file}"]`), project.read(file)];
    await type(page, "Reason", "half a thought");
    const absences = [
      async () => {
        fs.rmSync(project.path(file));
        await card.waitFor({ state: "detached" });
        project.write(file, pending);
      },
      () => press(page, "link", "Gate").then(() => press(page, "link", "Review")),
      () => page.reload(),
    ];
    for (const absence of absences) {
      await absence();
      assert.equal(await card.getByLabel("Reason").inputValue(), "half a thought");
    }

    // The file goes between the click and the server's reading of it.
    await page.route(/\/action/, (route) => (fs.rmSync(project.path(file)), route.continue()));
    await card.getByRole("button", { name: "Accept" }).click();
    await card.waitFor({ state: "detached" });
    await sees(page.getByRole("alert"), "no longer waits for review");
    await fitsAPhone(page.locator("#refusal p"));
    await inspect(page, "review-refused");
    await press(page, "button", "Dismiss");
    await page.locator("#refusal").waitFor({ state: "hidden" });
  });
});

test("an edited grid is as it was left", async (t) => {
  await visit(browser, `${(await newProject(t).serve()).link}#run`, async (page) => {
    await type(page, "Shapes", "n=1:9:1");
    await page.getByText("Sampling and devices").click();
    await type(page, "GPUs", "1");
    await press(page, "link", "Campaigns");
    await page.reload();
    await press(page, "link", "Run");
    assert.equal(await page.getByLabel("Shapes").inputValue(), "n=1:9:1");
    assert.ok(await page.getByLabel("GPUs").isVisible(), "a field that is set is not folded away");
    await type(page, "Shapes", "n=5");
    await sees(page, "--gpu 1 --shapes n=5");
  });
});

test("a stopped campaign stays stopped, survives refused and smaller runs, and resumes on its GPU", async (t) => {
  const project = new Project();
  t.after(() => (project.stop("long"), project.remove()));
  const [slow, quick] = [await project.serve([], { MODELLED_DELAY_MS: "2000" }), await project.serve()];
  const grid = "#run?name=long&op=unverified&arm=resident&preset=full&gpu=1&shapes=n%3D1:30:1";
  await visit(browser, `${slow.link}${grid}`, async (page) => {
    const sent = watchActions(page);
    await page.getByRole("button", { name: "Start" }).dblclick();
    await seesMoreRows(page, 0);
    await slowDoubleClick(page.getByRole("button", { name: "Stop" }), () => page.getByRole("button", { name: "Resume" }).hover());
    await press(page, "link", "Edit the grid");
    assert.deepEqual(sent, ["start", "stop"]);
  });
  const kept = project.rows("long").length;
  await visit(browser, `${quick.link}${grid}`, async (page) => {
    await type(page, "GPUs", "7");
    await press(page, "button", "Start");
    await sees(page.locator("output, .notice.bad"), "cuda:7 was asked for");
    assert.equal(await page.getByText("Started").count(), 0);
    await inspect(page, "run-refused");
    await page.goto(`${quick.link}#campaign?name=long`);
    await sees(page, "The last run was refused");
    await inspect(page, "campaign-refused");

    await press(page, "link", "Edit the grid");
    assert.equal(await page.getByLabel("GPUs").inputValue(), "1");
    await type(page, "Shapes", "n=100,101");
    await press(page, "button", "Start");
    await sees(page, `${kept + 2} of 32 rows`);
    await sees(page.locator(".heading"), "stopped");
    await inspect(page, "campaign-unfinished");
    await press(page, "button", "Resume");
    await sees(page.locator(".heading"), "finished");
    assert.equal(project.rows("long").length, 32);
    assert.deepEqual(project.rows("long").filter((row) => !row.card.endsWith(":1")), []);
  });
});
