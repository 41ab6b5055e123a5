// usage: node open_page.mjs CHROMIUM REPORT.html
// Prints the seconds from navigation until the flame graph is on the screen.
import { pathToFileURL } from "node:url";
import { report } from "../tests/e2e/browser/chromium.mjs";

await report(async (page, file) => {
  await page.goto(pathToFileURL(file).href);
  await page.locator(".box").first().waitFor();
  const painted = () =>
    new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  return { seconds: (await page.evaluate(painted)) / 1000 };
});
