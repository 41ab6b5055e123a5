// usage: node report.mjs CHROMIUM REPORT.html
// Clicks through every view that the page has.
import { pathToFileURL } from "node:url";
import { report, tableIn } from "./chromium.mjs";

await report(async (page, file) => {
  await page.goto(pathToFileURL(file).href);
  const table = (where) => tableIn(page, where);
  const open = (name) => page.getByRole("tab", { name }).click();
  const boxes = () =>
    page.$$eval(".box", (all) =>
      all.map((box) => [box.dataset.label, parseFloat(box.style.width), box.style.top]),
    );
  const seen = {
    tabs: await page.getByRole("tab").allTextContents(),
    text: await page.innerText("body"),
    flame: await boxes(),
  };

  await page.locator(".box").nth(1).dispatchEvent("click");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  seen.zoomed = await boxes();
  await page.keyboard.press("Escape");
  await page.getByLabel("Search frames").fill("MPI_");
  seen.matched = await page.textContent("#matched");
  await page.getByLabel("Fold libraries").uncheck();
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
  seen.bottomUp = await page.innerText("#bottom-up");
  await open("Source");
  seen.source = await table("#source");
  seen.sourceText = await page.innerText("[role=tabpanel]");
  seen.injected = await page.locator("#injected").count();
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  seen.themes = [await background()];
  await page.click("#theme");
  seen.themes.push(await background());
  if (await page.locator("#curves").count()) {
    await page.locator("#curves").hover();
    seen.curves = await page.textContent("#tip");
  }
  if (seen.tabs.includes("GPU")) {
    await open("GPU");
    seen.gpu = await table("#calls");
  }
  if (!seen.tabs.includes("MPI")) return seen;

  await open("MPI");
  seen.mpi = await table("#calls");
  seen.split = await table("#split");
  seen.chains = await page.locator(".chains li").allInnerTexts();
  const lanes = await page.locator("#lanes").boundingBox();
  await page.locator("#lanes").click({ position: { x: lanes.width / 2, y: 5 } });
  const ranks = async () =>
    (await page.locator("#ranks").count()) ? page.inputValue("#ranks") : null;
  seen.firstRank = {
    ranks: await ranks(),
    mpi: await table("#calls"),
    legend: await page.innerText("#legend"),
  };
  await page.click("#everything");
  await page.locator("#lanes").hover({ position: { x: lanes.width * 0.6, y: 5 } });
  await page.mouse.down();
  await page.locator("#lanes").hover({ position: { x: lanes.width * 0.8, y: 5 } });
  await page.mouse.up();
  seen.range = {
    from: +(await page.inputValue("#from")),
    to: +(await page.inputValue("#to")),
    mpi: await table("#calls"),
  };
  if (!(await page.locator(".finding", { hasText: "straggler" }).count())) return seen;
  await page.locator(".finding", { hasText: "straggler" }).click();
  seen.finding = {
    ranks: await ranks(),
    from: +(await page.inputValue("#from")),
    line: await page.innerText("tr.picked"),
  };
  return seen;
});
