// usage: node perfetto.mjs CHROMIUM PERFETTO_FOLDER TRACE.json
import { join } from "node:path";
import { report } from "./chromium.mjs";

const THREADS = `
  select process.name as process, thread.name as thread, is_main_thread as main, count(slice.id) as slices
  from thread join process using (upid) left join thread_track using (utid)
  left join slice on slice.track_id = thread_track.id where pid != 0 group by utid`;

async function look(page, folder, file) {
  // The viewer needs an origin. Its requests are answered from the folder, and reach no server.
  const origin = "http://perfetto.test";
  await page.route("**", (route) => {
    const url = new URL(route.request().url());
    if (url.origin !== origin) return route.abort();
    return route.fulfill({ path: join(folder, url.pathname) }).catch(() => route.abort());
  });
  await page.goto(`${origin}/index.html`);
  await page.setInputFiles("input[type=file]", file);
  await page.waitForFunction(() => window.app?.trace?.engine);
  const threads = await page.evaluate(async (query) => {
    const result = await window.app.trace.engine.query(query);
    const rows = [];
    for (const row = result.iter({}); row.valid(); row.next()) {
      rows.push(result.columns().map((name) => String(row.get(name))));
    }
    return rows;
  }, THREADS);
  return { threads };
}

await report(look, { needsWebGl: true });
