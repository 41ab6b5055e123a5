import { chromium } from "playwright-core";

// Runs `visit` on a new page of the Chromium named on the command line, and prints what it saw as
// JSON, along with any script error or attempt to use the network. Emulating a GPU doubles the CPU
// time, so only a viewer that needs WebGL gets one.
export async function report(visit, { needsWebGl = false } = {}) {
  const browser = await chromium.launch({
    executablePath: process.argv[2],
    args: needsWebGl
      ? ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
      : ["--disable-gpu", "--disable-software-rasterizer"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, offline: true });
    page.setDefaultTimeout(90_000);
    const problems = [];
    page.on("pageerror", (error) => problems.push(String(error)));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    page.on("request", (request) => {
      if (request.url().startsWith("http")) problems.push(request.url());
    });
    const seen = await visit(page, ...process.argv.slice(3));
    console.log(JSON.stringify({ ...seen, problems }));
  } finally {
    await browser.close();
  }
}

export function tableIn(page, where) {
  return page.$$eval(`${where} tbody tr`, (rows) =>
    rows.map((row) => [...row.cells].map((cell) => cell.textContent)),
  );
}
