// usage: node report.mjs CHROMIUM REPORT.html
// Clicks through every view that the page has.
import { pathToFileURL } from "node:url";
import { report } from "./chromium.mjs";

await report(async (page, file) => {
  await page.goto(pathToFileURL(file).href);
  const table = (where) => page.$$eval(`${where} tbody tr`, (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
  const open = (name) => page.getByRole("tab", { name }).click();
  const boxes = () => page.$$eval(".box", (all) => all.map((box) => [box.ariaLabel, parseFloat(box.style.width), box.style.top]));
  const seen = { tabs: await page.getByRole("tab").allTextContents(), text: await page.innerText("body"), flame: await boxes() };

  await page.locator(".box").nth(1).click();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  seen.zoomed = await boxes();
  await page.keyboard.press("Escape");
  await page.getByLabel("Search frames").fill("MPI_");
  seen.matched = await page.textContent(".matched");
  await page.getByLabel("Inverted").check();
  seen.inverted = await boxes();
  await page.getByLabel("Native frames").uncheck();
  seen.withoutNative = await boxes();

  await page.getByRole("tab").first().focus();
  await page.keyboard.press("ArrowRight");
  seen.functions = await table("#functions");
  seen.detail = await page.innerText("#detail");
  await page.getByRole("button", { name: "Total", exact: true }).click();
  seen.byTotal = await table("#functions");
  await open("Bottom-up");
  await page.locator("#bottom-up > details[open] > :nth-child(2), #bottom-up > .leaf").first().waitFor();
  seen.bottomUp = await page.innerText("#bottom-up");
  await open("Source");
  seen.source = await table("#source");
  seen.sourceText = await page.innerText("[role=tabpanel]");
  seen.injected = await page.locator("#injected").count();
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  seen.themes = [await background()];
  await page.click("#theme");
  seen.themes.push(await background());
  if (!seen.tabs.includes("MPI")) return seen;

  await open("MPI");
  seen.mpi = await table("#views");
  const lanes = await page.locator("#lanes").boundingBox();
  await page.locator("#lanes").click({ position: { x: lanes.width / 2, y: 5 } });
  seen.firstRank = { ranks: await page.inputValue("#ranks"), mpi: await table("#views"), legend: await page.innerText("#legend") };
  await page.click("#everything");
  await page.locator("#lanes").hover({ position: { x: lanes.width * 0.6, y: 5 } });
  await page.mouse.down();
  await page.locator("#lanes").hover({ position: { x: lanes.width * 0.8, y: 5 } });
  await page.mouse.up();
  seen.range = { from: +(await page.inputValue("#from")), to: +(await page.inputValue("#to")), mpi: await table("#views") };
  await page.fill("#from", "9999");
  await page.keyboard.press("Enter");
  seen.empty = await page.innerText("[role=tabpanel]");
  await page.locator(".finding", { hasText: "straggler" }).click();
  seen.finding = { ranks: await page.inputValue("#ranks"), from: +(await page.inputValue("#from")), line: await page.innerText("tr.picked") };
  return seen;
});
