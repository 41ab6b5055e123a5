// Where scripts run, the SVG's picture gives way to the flame graph of the pages.
import { bytes, duration, el, pageData, percent, tip } from "./dom.js";
import { flameGraph } from "./flame_graph.js";
import { state } from "./state.js";
/** @import { Stacks } from "./flame_tree.js" */

/** @type {{title: string, summary: string, hasTimes: boolean, hasSamples: boolean, isBytes: boolean, stacks: Stacks, seconds: number[], samples: number[]}} */
const data = pageData();

/** @type {(values: number[], whole: number[]) => string} */
const amount = ([time, samples], whole) => {
  if (data.isBytes) return `${bytes(time)}, ${percent(time, whole[0])}`;
  const count = `${samples} sample${samples === 1 ? "" : "s"}`;
  return [data.hasTimes && duration(time), data.hasSamples && count, percent(time, whole[0])]
    .filter(Boolean)
    .join(", ");
};
const graph = flameGraph(data.stacks, { width: ([time]) => time, amount });
const keys = [...document.querySelectorAll(".key")].map((key) =>
  el("span", {}, el("span", { class: `swatch ${key.classList[1]}` }), key.textContent ?? ""),
);
const header = el(
  "header",
  {},
  el("h1", {}, data.title),
  el("p", { class: "faint" }, data.summary),
  el("div", { class: "bar faint" }, ...keys),
);

// The graph scrolls within the window, so that its controls can stay on top.
const holder = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
for (const element of [holder, document.documentElement])
  for (const size of ["width", "height"]) element.setAttribute(size, "100%");
holder.append(el("main", {}, header, graph.element, tip));
document.getElementById("picture")?.replaceWith(holder);

addEventListener("keydown", (event) => {
  if (
    (event.key === "/" && event.target !== graph.search) ||
    (event.key === "f" && (event.ctrlKey || event.metaKey))
  ) {
    event.preventDefault();
    graph.search.focus();
  } else if (event.key === "Escape") {
    graph.reset();
  }
});
addEventListener("resize", () => state.draw());
state.onChange(() => graph.draw([data.seconds, data.samples]));
state.draw();
graph.showMatch();
