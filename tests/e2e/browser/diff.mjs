// usage: node diff.mjs CHROMIUM DIFF.html
import { pathToFileURL } from "node:url";
import { report } from "./chromium.mjs";

await report(async (page, file) => {
  await page.goto(pathToFileURL(file).href);
  const colours = await page.$$eval(".box", (all) =>
    all.map((box) => [box.dataset.label, box.style.background]),
  );
  return {
    text: await page.innerText("body"),
    title: await page.innerText("h1"),
    first: await page.locator("#functions tbody tr").first().innerText(),
    colours: Object.fromEntries(colours),
  };
});
