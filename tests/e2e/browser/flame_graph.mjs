// usage: node flame_graph.mjs CHROMIUM FLAME.svg
import { pathToFileURL } from "node:url";
import { report } from "./chromium.mjs";

await report(async (page, file) => {
  await page.goto(pathToFileURL(file).href);
  // Handles, since the script takes a frame's title away while it is pointed at.
  const box = (text) => page.locator(".frame", { hasText: text }).first().locator("rect").elementHandle();
  const [all, sleep, work] = await Promise.all([/^all/, "time.sleep", /^work /].map(box));
  const width = (rect) => rect.evaluate((element) => element.getBoundingClientRect().width);
  const shares = async () => ({
    sleep: (await width(sleep)) / (await width(all)),
    work: (await width(work)) / (await width(all)),
  });

  const seen = { before: await shares(), found: {} };
  await sleep.hover();
  seen.tooltip = await page.locator("#tooltip:visible").textContent();
  await sleep.click();
  seen.zoomed = await shares();
  await page.click("#reset");
  seen.reset = await shares();

  for (const query of ["((([", ".", "time.sleep}"]) {
    await page.keyboard.press("Escape");
    await page.keyboard.press("Control+f");
    await page.keyboard.type(query);
    seen.found[query] = await page.textContent("#matched");
  }
  await page.keyboard.press("Escape");
  seen.matchesAfterEscape = await page.locator(".match").count();
  seen.injected = (await page.locator("#injected").count()) > 0;
  seen.legendColours = await page.$$eval(".key rect", (keys) =>
    keys.map((key) => getComputedStyle(key).fill),
  );
  return seen;
});
