// Puts the report's page together.
import { el, showAmountsAs } from "../../export/assets/dom.js";
import { state } from "../../export/assets/state.js";
import { data } from "./model.js";
import { mpiView } from "./mpi.js";
import { pageHeader, startPage } from "./page.js";
import { selection, selectionBar } from "./selection.js";
import { sourceView } from "./source.js";
import { stepView } from "./steps.js";
import { summarySection } from "./summary.js";
import { bottomUpView, flameView, functionView, taskView } from "./tables.js";
import { timeline } from "./timeline.js";
import { timedRows } from "./timeline_lanes.js";
import { whatIfView } from "./what_if.js";
/** @import { View } from "./tables.js" */

const { sampleSeconds } = data;
if (sampleSeconds) showAmountsAs((value) => `${Math.round(value / sampleSeconds)} samples`);
const merged = el("p", { id: "merged", class: "faint" }, data.merged.join(" "));
const top = timedRows.length
  ? [summarySection(), el("section", { id: "timeline" }, timeline(), merged)]
  : [merged];

/** @type {Record<string, View>} */
const views = {
  "Flame graph": flameView(),
  Functions: functionView(),
  "Bottom-up": bottomUpView(),
};
const calls = [...data.sites, ...data.mpi.calls.map(({ site }) => site)].filter(
  (site) => site.call,
);
const kinds = new Set(
  calls.map(({ call }) => (/^(MPI_|mpi4py|torch\.)/.test(call) ? "MPI" : "GPU")),
);
if (kinds.size) views[[...kinds].sort().reverse().join(" and ")] = mpiView();
if (data.loops.length) views.Steps = stepView();
if (data.tasks.length) views.Tasks = taskView();
views.Source = sourceView();
if (data.whatIf.length) views["What if"] = whatIfView();

const names = Object.keys(views);
const open = (/** @type {number} */ index, series = "") =>
  state.set({ tab: index ? names[index] : "" }, { series });
const tabs = names.map((name, index) => {
  const keydown = (/** @type {KeyboardEvent} */ event) => {
    const step = event.key === "ArrowRight" ? 1 : event.key === "ArrowLeft" ? names.length - 1 : 0;
    if (!step) return;
    tabs[(index + step) % names.length].focus();
    open((index + step) % names.length, "tab keys");
  };
  return el(
    "button",
    { role: "tab", "aria-controls": "panel", click: () => open(index), keydown },
    name,
  );
});
const panel = el("div", { id: "panel", role: "tabpanel", tabindex: -1, "data-key": "view" });
const empty = el(
  "p",
  { class: "empty" },
  "No samples are in the selection. Widen it, or show everything.",
);
const bar = timedRows.length ? selectionBar() : "";

state.onChange(() => {
  const current = Math.max(0, names.indexOf(state.text("tab")));
  tabs.forEach((tab, index) => {
    tab.setAttribute("aria-selected", String(index === current));
    tab.tabIndex = index === current ? 0 : -1;
  });
  panel.setAttribute("aria-label", names[current]);
  const view = selection().weights.some((weight) => weight > 0)
    ? views[names[current]]
    : { element: empty, draw() {} };
  if (panel.firstChild !== view.element) panel.replaceChildren(view.element);
  view.draw();
});

const estimate =
  "A cProfile file holds only who called whom. Each function's own time is exact, but the stacks are estimated.";
const warning = data.estimated ? el("p", { class: "warning" }, estimate) : "";
const section = el(
  "section",
  { id: "views", tabindex: -1, "data-key": "views", "aria-label": "Views of the selection" },
  warning,
  bar,
  el("div", { role: "tablist" }, ...tabs),
  panel,
);
startPage(pageHeader(data.title, [data.view]), ...top, section);
// A link that someone has sent is about what its tab shows, which lies below the timeline.
if (["tab", "zoom", "search"].some((key) => state.text(key))) {
  section.scrollIntoView();
  (panel.querySelector("tr.picked") ?? panel.querySelector(".box:not(.dim)"))?.scrollIntoView({
    block: "nearest",
  });
}
