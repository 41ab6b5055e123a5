// usage: node flame_parity.mjs CHROMIUM FLAME.svg REPORT.html QUERY...
// Gives each flame graph's boxes, row by row from left to right, and what each query finds in it.
import { pathToFileURL } from "node:url";
import { report } from "./chromium.mjs";

await report(async (page, svg, html, ...queries) => {
  const labels = (selector) =>
    page.$$eval(selector, (boxes) =>
      boxes
        .map((box) => [box.getBoundingClientRect(), box.dataset.label])
        .sort(([a], [b]) => a.top - b.top || a.left - b.left)
        .map(([, label]) => label),
    );
  const look = async (file) => {
    await page.goto(pathToFileURL(file).href);
    const seen = { boxes: await labels(".box"), found: {} };
    for (const query of queries) {
      await page.locator("input[type=search]").fill(query);
      seen.found[query] = await labels(".box:not(.dim)");
    }
    return seen;
  };
  const seen = { svg: await look(svg), page: await look(html) };
  await page.getByLabel("Native frames").uncheck();
  return { ...seen, withoutNative: await labels(".box") };
});
