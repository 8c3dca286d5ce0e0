// The gate's page and review, by keyboard.

import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import { fitsAPhone, inspect, launch, press, sees, seesFigure, tabTo, type, visit } from "./browser.js";
import { HOSTILE, Project } from "./project.js";

const browser = await launch();
after(() => browser.close());

const HALVE = `__global__ void halve(const float* x, float* y, int n) {
    const int i = blockIdx.x * 32 + threadIdx.x;
    if (i < n) y[i] = x[i] / 2;
}
`;

/** @param {import("node:test").TestContext} t */
function halving(t) {
  const project = new Project({ ...Project.suite("pretend-gpu-suite"), KERNELGATE_DEVICE: "emulator" });
  t.after(() => project.remove());
  project.write("halve.cu", HALVE);
  return project;
}

test("every section of a new project says how to fill it", async (t) => {
  const project = halving(t);
  const server = await project.serve();
  await visit(browser, server.link, async (page, complaints) => {
    const sections = { Gate: "test", Review: "test", Campaigns: "bench", Compare: "bench", Profiles: "profile", History: "track", Tuning: "tune" };
    for (const [section, command] of Object.entries(sections)) {
      await press(page, "link", section);
      await page.getByRole("heading", { name: section, exact: true }).waitFor();
      await sees(page, `cargo kernelgate ${command}`);
    }
    await inspect(page, "empty");
    await page.goto(`${server.link}#nowhere`);
    await sees(page, "there is no such page");
    assert.deepEqual(complaints, []);
    await server.interrupt();
    await sees(page, "The server does not answer");
    await page.goto("about:blank");
    complaints.length = 0;
  });
});

test("a golden is rejected, comes back, and is accepted, each with a reason", async (t) => {
  const project = halving(t);
  const golden = "golden/halve/n=3.golden.snap";
  await visit(browser, `${(await project.serve()).link}#review`, async (page) => {
    await sees(page, "Nothing waits for review");
    project.run(["test", "golden"], { status: 1 });
    await sees(page, "golden of halve::golden::n=3");
    await type(page, "Reason", "  ");
    await press(page, "button", "Accept");
    await sees(page, "the reason is blank");
    await type(page, "Reason", `not yet ${HOSTILE}`);
    await press(page, "button", "Reject");
    await sees(page.getByRole("table"), `not yet ${HOSTILE}`);
    assert.ok(!fs.existsSync(project.path(golden)) && !fs.existsSync(project.path(`${golden}.new`)));

    project.run(["test", "golden"], { status: 1 });
    await sees(page, "The same was rejected");
    await type(page, "Reason", "halves are right");
    await inspect(page, "review-new");
    await press(page, "button", "Accept");
    await sees(page, "Nothing waits for review");
    assert.match(project.read(golden), /reason: "halves are right"/);
    project.run(["test", "golden"]);
  });
});

test("a file that has changed since it was shown is neither accepted nor rejected at the first try", async (t) => {
  const project = halving(t);
  const pending = "golden/halve/n=3.golden.snap.new";
  project.run(["test", "golden"], { status: 1 });
  await visit(browser, `${(await project.serve()).link}#review`, async (page) => {
    await sees(page, "golden of halve");
    for (const [button, value] of Object.entries({ Accept: 123, Reject: 456 })) {
      project.write(pending, project.read(pending).replace(/("values": \[\s*)[\d.]+/, `$1${value}.0`));
      await sees(page, `starts ${value}`);
      await type(page, "Reason", "as I saw it");
      await press(page, "button", button);
      await sees(page, /it has changed since this page first showed it|Nothing waits for review/);
      assert.ok(fs.existsSync(project.path(pending)), button);
      await page.locator("[data-pinned]").waitFor({ state: "attached" });
    }
    await press(page, "button", "Accept");
    await sees(page, "Nothing waits for review");
    assert.match(project.read(pending.replace(".new", "")), /456/);
  });
});

test("the gate shows a wrong kernel first, with its detail", async (t) => {
  const project = halving(t);
  project.run(["test", "code"]);
  await visit(browser, (await project.serve()).link, async (page) => {
    await sees(page.locator(".heading"), "incomplete");
    await sees(page.getByRole("table"), "it has no result yet");
    project.write("halve.cu", HALVE.replace("i < n", "i < n - 1"));
    project.run(["test", "weak"], { status: 1 });
    await sees(page.locator("details").first(), /values? w(as|ere) never written/);
    await sees(page.locator(".heading"), "failed");
    await inspect(page, "gate-wrong");
    await fitsAPhone(page.locator(".gist").first());
    await type(page, "Filter", "WEAK code");
    await page.getByText("weak::check", { exact: true }).waitFor({ state: "detached" });
    await tabTo(page.locator("summary"));
    await page.keyboard.press("Enter");
    await page.locator("details[open] pre").waitFor();
    project.write(`target/kernelgate/results/${"0".repeat(24)}.json`, "{");
    await sees(page, "0.json is corrupt");
    assert.equal(await page.locator("details[open] pre").count(), 1, "a damaged record hides no other");
  });
});

test("a regression shows its samples, and its baseline old beside new", async (t) => {
  const project = new Project();
  t.after(() => project.remove());
  project.run(["test", "perf"], { status: 1 });
  project.run(["accept", "--reason", HOSTILE]);
  project.write("twice.cu", project.read("twice.cu").replace("slower=1.00", "slower=1.30"));
  project.run(["test", "perf"], { status: 1 });
  await visit(browser, (await project.serve()).link, async (page) => {
    await sees(page.locator("summary"), /regressed: .* \+\d\d/);
    await seesFigure(page);
    await inspect(page, "gate-slow");
    await press(page, "link", "Review");
    await sees(page, HOSTILE);
    const [old, fresh] = [page.locator("del"), page.locator("ins")].map((side) => side.getByText('"hash"').first());
    assert.notEqual(await old.innerText(), await fresh.innerText());
    await inspect(page, "review-changed");
  });
});

test("the gate follows a review, an edit and a failed build", async (t) => {
  const project = halving(t);
  project.run(["test"], { status: 1 });
  await visit(browser, (await project.serve()).link, async (page) => {
    await sees(page, "rerun: cargo kernelgate test halve::golden::n=3");
    await press(page, "link", "Decide on its pending file");
    await sees(page, "golden of halve::golden::n=3");
    project.run(["accept", "--reason", "halves are right"]);
    project.run(["test", "golden"]);
    await press(page, "link", "Gate");
    await sees(page.locator(".heading"), /passed[^]*The last run finished, started just now, on commit/);
    project.write("halve.cu", `${HALVE}// An edit.\n`);
    await sees(page.locator(".heading"), "incomplete");
    await sees(page.locator("summary").first(), "passed, but halve.cu changed after it ran");
    await inspect(page, "gate-out-of-date");
    project.write("tests/kernels.rs", "fn main() { absent_name }");
    project.run(["test"], { status: 2 });
    await sees(page, "cannot find value `absent_name`");
    await sees(page.locator(".heading"), "failed");
    await inspect(page, "gate-build-failed");
  });
});
