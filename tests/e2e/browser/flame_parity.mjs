// usage: node flame_parity.mjs CHROMIUM FLAME.svg REPORT.html QUERY...
// Gives each flame graph's boxes, row by row from left to right, and what each query finds in it.
import { pathToFileURL } from "node:url";
import { report } from "./chromium.mjs";

await report(async (page, svg, html, ...queries) => {
  const labels = (selector) =>
    page.$$eval(selector, (boxes) =>
      boxes
        .map((box) => [box.getBoundingClientRect(), box.ariaLabel ?? box.querySelector("text").textContent, box])
        .map(([place, label, box]) => [box.ownerSVGElement ? [box.y.baseVal.value, box.x.baseVal.value] : [place.top, place.left], label])
        .sort(([a], [b]) => a[0] - b[0] || a[1] - b[1])
        .map(([, label]) => label),
    );
  const look = async (file, boxes, matches) => {
    await page.goto(pathToFileURL(file).href);
    const seen = { boxes: await labels(boxes), found: {} };
    for (const query of queries) {
      await page.locator("input[type=search]").focus();
      await page.keyboard.press("Control+a");
      await page.keyboard.type(query);
      seen.found[query] = await labels(matches);
    }
    return seen;
  };
  const seen = { svg: await look(svg, ".frame", ".frame.match"), page: await look(html, ".box", ".box:not(.dim)") };
  await page.getByLabel("Native frames").uncheck();
  return { ...seen, withoutNative: await labels(".box") };
});
