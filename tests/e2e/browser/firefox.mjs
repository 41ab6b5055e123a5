// usage: node firefox.mjs FIREFOX REPORT.html DIFF.html FLAME.svg
// Takes the main paths through each page. Playwright cannot drive a Firefox that it has not built.
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const [executablePath, reportFile, diffFile, svgFile] = process.argv.slice(2);
// Firefox's own services must not reach any server.
const browser = await puppeteer.launch({
  browser: "firefox",
  executablePath,
  timeout: 90_000,
  extraPrefsFirefox: { "network.dns.disabled": true },
});
try {
  const page = await browser.newPage();
  await page.setViewport({ width: 1366, height: 1400 });
  const seen = { problems: [], tabs: {}, matched: [], zoomed: [] };
  page.on("pageerror", (error) => seen.problems.push(String(error)));
  const text = (selector) =>
    page.$eval(selector, (element) => element.value ?? element.textContent);

  for (const file of [svgFile, diffFile, reportFile]) {
    await page.goto(pathToFileURL(file).href);
    await page.click('.box[data-label^="solve"]');
    await page.type('input[data-key="search"]', "gemm");
    await page.reload();
    seen.matched.push(await text("#matched"));
    seen.zoomed.push(
      await page.$eval('[data-key="zoomed box"]', (box) => box.getAttribute("data-label")),
    );
  }

  await page.click("#lanes", { offset: { x: 400, y: 30 } });
  seen.ranks = [await text("#ranks")];
  await page.evaluate(
    () =>
      new Promise((done) => (addEventListener("hashchange", done, { once: true }), history.back())),
  );
  seen.ranks.push(await text("#ranks"));
  for (const tab of await page.$$("[role=tab]")) {
    await tab.click();
    seen.tabs[await tab.evaluate((element) => element.textContent)] = await text("#panel");
  }
  console.log(JSON.stringify(seen));
} finally {
  await browser.close();
}
