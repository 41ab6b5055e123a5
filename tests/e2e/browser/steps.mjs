// usage: node steps.mjs CHROMIUM STEPS.json
// Does what a reader would, one step after another. Each step is a name below with its arguments.
// Prints what the steps that look at the page have seen.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { report, tableIn } from "./chromium.mjs";

await report(async (page, steps) => {
  // The page redraws on the event that follows a change of its address.
  const travel = async (direction) => {
    await page.evaluate(
      (step) =>
        new Promise(
          (done) => (addEventListener("hashchange", done, { once: true }), history.go(step)),
        ),
      direction,
    );
  };
  const first = (selector) => page.locator(selector).first();
  const actions = {
    open: (file) => page.goto(pathToFileURL(file).href),
    go_to: async (file, hash) => {
      await page.goto("about:blank");
      await page.goto(`${pathToFileURL(file).href}#${hash}`);
    },
    choose: (selector, index) => first(selector).selectOption({ index }),
    reload: () => page.reload(),
    back: () => travel(-1),
    forward: () => travel(1),
    follow_copied_link: async () => {
      const address = page.url();
      await page.goto("about:blank");
      await page.goto(address);
    },
    resize: async (width, height) => {
      await page.setViewportSize({ width, height });
      await page.waitForFunction(
        (wanted) => innerWidth === wanted[0] && innerHeight === wanted[1],
        [width, height],
      );
      await page.evaluate(
        () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
      );
    },
    click: (selector, x, y) =>
      first(selector).click({ position: x === undefined ? undefined : { x, y } }),
    hover: (selector, x, y) => first(selector).hover({ position: { x, y } }),
    scroll_to: (selector) => first(selector).evaluate((element) => element.scrollIntoView()),
    focus: (selector) => first(selector).focus(),
    type: async (selector, text) => {
      await first(selector).fill(text);
      await first(selector).blur();
    },
    press: async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    },
  };
  const looks = {
    text: (selector) => first(selector).textContent(),
    value: (selector) => first(selector).evaluate((element) => element.value),
    table: (selector) => tableIn(page, selector),
    attributes: (selector, name) =>
      page.$$eval(
        selector,
        (all, wanted) => all.map((element) => element.getAttribute(wanted)),
        name,
      ),
    focused: () =>
      page.evaluate(
        () =>
          document.activeElement.dataset.label ??
          document.activeElement.ariaLabel ??
          document.activeElement.textContent,
      ),
    is_on_screen: (selector) =>
      first(selector).evaluate((element) => {
        const { top, bottom } = element.getBoundingClientRect();
        return top >= -1 && bottom <= innerHeight + 1;
      }),
    texts: (selector) => page.locator(selector).allTextContents(),
    address: () => page.evaluate(() => location.hash),
    history_length: () => page.evaluate(() => history.length),
    // Whether the end of the element's text is within its box.
    shows_end: (selector) =>
      first(selector).evaluate((element) => {
        const [range, nodes] = [
          new Range(),
          document.createTreeWalker(element, NodeFilter.SHOW_TEXT),
        ];
        while (nodes.nextNode()) range.selectNode(nodes.currentNode);
        return range.getBoundingClientRect().right <= element.getBoundingClientRect().right;
      }),
    overflows: () => page.evaluate(() => document.documentElement.scrollWidth > innerWidth),
    // The words and numbers that are split over two lines.
    broken_words: () =>
      page.evaluate(() => {
        const [broken, nodes] = [
          [],
          document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT),
        ];
        for (let node; (node = nodes.nextNode()); ) {
          for (const { 0: word, index } of node.data.matchAll(/[\w.]{2,30}/g)) {
            const range = new Range();
            range.setStart(node, index);
            range.setEnd(node, index + word.length);
            if (
              new Set([...range.getClientRects()].map(({ top }) => top)).size > 1 &&
              !node.parentElement.closest(".command")
            )
              broken.push(word);
          }
        }
        return broken;
      }),
    serious_faults: async () => {
      await page.evaluate(
        readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8"),
      );
      const { violations } = await page.evaluate(() => window.axe.run());
      return violations
        .filter(({ impact }) => ["serious", "critical"].includes(impact))
        .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    },
  };

  const seen = [];
  for (const [name, ...words] of JSON.parse(readFileSync(steps, "utf8"))) {
    if (name in looks) seen.push(await looks[name](...words));
    else await actions[name](...words);
  }
  return { seen };
});
