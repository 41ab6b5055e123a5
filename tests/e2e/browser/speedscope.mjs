// usage: node speedscope.mjs CHROMIUM SPEEDSCOPE/index.html PROFILE.json
import { pathToFileURL } from "node:url";
import { report } from "./chromium.mjs";

async function look(page, viewer, file) {
  await page.goto(pathToFileURL(viewer).href);
  await page.setInputFiles("input[type=file]", file);
  await page.waitForFunction(() => document.title.endsWith(" - speedscope"));
  await page.getByText("Sandwich").click();
  await page.getByText("time.sleep").first().waitFor();
  return { title: await page.title(), table: await page.innerText("body") };
}

await report(look, { needsWebGl: true });
