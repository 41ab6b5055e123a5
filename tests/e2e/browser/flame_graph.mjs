// usage: node flame_graph.mjs CHROMIUM FLAME.svg
import { pathToFileURL } from "node:url";
import { report } from "./chromium.mjs";

await report(async (page, file) => {
  await page.goto(pathToFileURL(file).href);
  const box = (text) => page.locator(".box", { hasText: text }).first();
  const share = async (text) =>
    (await box(text).count())
      ? box(text).evaluate((element) => parseFloat(element.style.width) / 100)
      : 0;
  const shares = async () => ({ sleep: await share("time.sleep"), work: await share(/^work /) });

  const seen = { before: await shares(), found: {} };
  await box("time.sleep").hover();
  seen.tooltip = await page.locator("#tip:visible").textContent();
  await box("time.sleep").click();
  seen.zoomed = await shares();
  await page.click("#reset");
  seen.reset = await shares();

  for (const query of ["((([", ".+", "time.sleep}"]) {
    await page.keyboard.press("Escape");
    await page.keyboard.press("Control+f");
    await page.keyboard.type(query);
    seen.found[query] = await page.textContent("#matched");
  }
  await page.keyboard.press("Escape");
  seen.dimAfterEscape = await page.locator(".dim").count();
  seen.injected = (await page.locator("#injected").count()) > 0;
  seen.legendColours = await page.$$eval(".swatch", (keys) =>
    keys.map((key) => getComputedStyle(key).backgroundColor),
  );
  return seen;
});
