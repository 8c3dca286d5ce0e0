// How long a large campaign takes to open in a browser, and a new row to show. Its rows are synthetic.
//
//     cargo build --release --bins --example synthesize && npm run bench

import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { launch, visit } from "../tests/browser/browser.js";
import { Project, target } from "../tests/browser/project.js";

const ROWS = 100_000;
const [OPENINGS, ARRIVALS] = [5, 20];
const TARGETS = { open: 2000, row: 1000 };

const program = process.env.KERNELGATE_PROGRAM ?? path.join(target, "release/cargo-kernelgate");
const [project, browser] = [new Project({}, program), await launch()];
let rows = 0;

/** @param {number} more */
function grow(more) {
  project.synthesize(["large", "--from", String(rows), "--rows", String(more)]);
  rows += more;
}

/**
 * Waits until the page counts every row, and has painted its table.
 * @param {import("playwright-core").Page} page
 */
async function showsAll(page) {
  await page.waitForFunction((wanted) => {
    const [timed, failed] = [...document.querySelectorAll(".tabs a")].map((tab) => parseInt(tab.textContent ?? ""));
    return timed + failed === wanted && document.querySelector("[aria-label=Rows] td");
  }, rows);
  await page.evaluate(() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))));
}

/**
 * The slowest try is held to the target.
 * @param {string} what
 * @param {number[]} times in milliseconds
 * @param {number} limit
 */
function report(what, times, limit) {
  const sorted = times.map(Math.round).sort((a, b) => a - b);
  const [median, worst] = [sorted[sorted.length >> 1], Math.max(...sorted)];
  console.log(`${what}: median ${median} ms, slowest ${worst} ms of ${times.length}; ${worst < limit ? "under" : "OVER"} ${limit} ms`);
  if (worst >= limit) process.exitCode = 1;
}

try {
  grow(ROWS);
  /** @type {{ open: number[], row: number[] }} */
  const times = { open: [], row: [] };
  for (let opening = 1; opening <= OPENINGS; opening++) {
    // A new server has read none of the log.
    const { link, interrupt } = await project.serve();
    await visit(browser, `${link}#review`, async (page) => {
      await page.goto("about:blank");
      const asked = performance.now();
      await page.goto(`${link}#campaign?name=large`);
      await showsAll(page);
      times.open.push(performance.now() - asked);
      for (let arrival = 0; opening === OPENINGS && arrival < ARRIVALS; arrival++) {
        // Rows come at every moment between two of the page's requests.
        await sleep((arrival * 137) % 500);
        const written = performance.now();
        grow(1);
        await showsAll(page);
        times.row.push(performance.now() - written);
      }
    });
    await interrupt();
  }
  report(`opening ${ROWS} rows`, times.open, TARGETS.open);
  report("showing a new row", times.row, TARGETS.row);
} finally {
  await Promise.all([browser.close(), project.remove()]);
}
