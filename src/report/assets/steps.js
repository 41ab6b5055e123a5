// The steps of the program's loops over time.
import { duration, el, hideTip, seconds, showTip } from "../../export/assets/dom.js";
import { state } from "../../export/assets/state.js";
import { data } from "./model.js";
import { sortableTable } from "./page.js";
import { binAt, rangeText, select } from "./selection.js";
import { sourceLink } from "./tables.js";
/** @import { Column } from "./page.js" */
/** @import { Loop } from "./model.js" */
/** @import { View } from "./tables.js" */

/** @param {{start: number, seconds: number}} stretch Gives the keys of the state that select it. */
const timesOf = ({ start, seconds: length }) =>
  rangeText(Math.min(binAt(start), data.bins - 1), binAt(start + length));

/** @param {{start: number, seconds: number}} stretch */
function isSelected(stretch) {
  const { from, to } = timesOf(stretch);
  return state.text("from") === from && state.text("to") === to;
}

/** @type {(loop: Loop, number: number) => HTMLElement[]} */
const stepBars = ({ curve }, number) => {
  const [start, end] = [
    curve[0].start,
    Math.max(...curve.map((stretch) => stretch.start + stretch.seconds)),
  ];
  const longest = Math.max(...curve.map((stretch) => stretch.seconds / stretch.count));
  const picked = Math.max(0, curve.findIndex(isSelected));
  const bars = curve.map((stretch, index) => {
    const [{ first }, each] = [stretch, stretch.seconds / stretch.count];
    const text =
      stretch.count === 1
        ? `Step ${first}: ${duration(each)}`
        : `Steps ${first} to ${first + stretch.count - 1}: ${duration(each)} each`;
    const keydown = (/** @type {KeyboardEvent} */ event) =>
      bars[index + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0)]?.focus();
    const showText = () =>
      showTip(text, bar.getBoundingClientRect().left, bar.getBoundingClientRect().top);
    const [left, width] = [stretch.start - start, stretch.seconds].map(
      (time) => (100 * time) / (end - start),
    );
    /** @type {HTMLElement} */
    const bar = el("button", {
      style: `left:${left}%;width:${width}%;--height:${Math.max(1, (100 * each) / longest)}%`,
      tabindex: index === picked ? 0 : -1,
      "aria-label": text,
      "aria-pressed": String(isSelected(stretch)),
      "data-key": `step ${number} ${index}`,
      click: () => select(isSelected(stretch) ? { from: "", to: "" } : timesOf(stretch)),
      keydown,
      mouseenter: showText,
      focus: showText,
      mouseleave: hideTip,
      blur: hideTip,
    });
    return bar;
  });
  const axis = el(
    "div",
    { class: "axis faint" },
    el("span", {}, seconds(start)),
    el("span", {}, `The highest bar is ${duration(longest)} a step.`),
    el("span", {}, seconds(end)),
  );
  return [el("div", { class: "step-bars" }, ...bars), axis];
};

/** @type {(loop: Loop, number: number) => HTMLElement} */
const loopPart = (loop, number) => {
  const { site, job, count, median_s, first_s, last_s, hasTrend, slowest } = loop;
  const trend = hasTrend
    ? `, and they ${last_s > first_s ? "grow" : "shrink"} from ${duration(first_s)} to ${duration(last_s)}`
    : "";
  const summary = `${count} steps in ${seconds(loop.seconds)}. A usual one takes ${duration(median_s)}${trend}.`;
  /** @type {Column<Loop["slowest"][number]>[]} */
  const columns = [
    {
      title: "Slowest step",
      key: (step) => step.index,
      show: (step) =>
        el(
          "button",
          {
            class: "link",
            "data-key": `slow ${number} ${step.index}`,
            click: () => select(timesOf(step)),
          },
          String(step.index),
        ),
    },
    { title: "At", key: (step) => step.start, show: (step) => seconds(step.start) },
    { title: "Takes", key: (step) => step.seconds, show: (step) => duration(step.seconds) },
    {
      title: "Mostly because of",
      key: (step) => step.site.label,
      show: (step) =>
        el("span", {}, sourceLink(step.site), step.rank === null ? "" : ` on rank ${step.rank}`),
    },
  ];
  const title = el(
    "div",
    { class: "bar" },
    el("h3", {}, data.jobCount > 1 ? `Job ${job + 1}: ` : "", sourceLink(site)),
    summary,
  );
  return el(
    "div",
    {},
    title,
    ...(loop.curve.length ? stepBars(loop, number) : []),
    slowest.length ? sortableTable(`slowest${number}`, columns, slowest) : "",
  );
};

/** @returns {View} */
export function stepView() {
  const element = el("div", { id: "steps" });
  const hint = el(
    "p",
    { class: "faint" },
    "Click a bar to select its time for the other tabs. Steps that few samples have seen share a bar.",
  );
  return { element, draw: () => element.replaceChildren(hint, ...data.loops.map(loopPart)) };
}
