// What a faster function or line would gain. The answers were worked out when the page was made.
import { el, percent, seconds } from "../../export/assets/dom.js";
import { state } from "../../export/assets/state.js";
import { data } from "./model.js";
import { figureTile } from "./page.js";
import { sourceLink } from "./tables.js";
/** @import { WhatIf } from "./model.js" */
/** @import { View } from "./tables.js" */

const speedText = (/** @type {number} */ factor) =>
  factor === 0 ? "no time" : `${Math.round(100 * factor)}% of its time`;

/** @param {WhatIf} choice */
function labelOf({ site, isLine }) {
  if (!isLine) return `function ${site.label}`;
  const text = data.sources[site.file]?.text?.split(/\r\n|\n|\r/)[site.line - 1]?.trim();
  return `line ${site.label}${text ? `: ${text.slice(0, 60)}` : ""}`;
}

/** @param {WhatIf["outcomes"][number]} outcome */
function answer({ wall, range, note, next }) {
  if (!range) return [el("p", { class: "warning" }, note)];
  const [likely, low, high] = range;
  const gain = Math.max(0, wall - likely);
  const tiles = [
    figureTile(seconds(likely), "predicted wall time", `${seconds(low)} to ${seconds(high)}`),
    figureTile(seconds(gain), "gained", `${percent(gain, wall)} of ${seconds(wall)}`),
  ];
  return [
    el("div", { class: "tiles" }, ...tiles),
    el("p", { id: "bottleneck" }, "The end then waits most for ", el("strong", {}, next), "."),
    el("p", {}, note),
  ];
}

/** @returns {View} */
export function whatIfView() {
  const factors = data.whatIf[0].outcomes.map(({ factor }) => factor);
  const choose = () => state.set({ code: code.selectedIndex || "" });
  const code = el(
    "select",
    { id: "code", autocomplete: "off", "data-key": "code", change: choose },
    ...data.whatIf.map((choice) => el("option", {}, labelOf(choice))),
  );
  const slide = () => state.set({ factor: factors[Number(slider.value)] }, { series: "factor" });
  const slider = el("input", {
    id: "factor",
    type: "range",
    min: 0,
    max: factors.length - 1,
    autocomplete: "off",
    "data-key": "factor",
    input: slide,
  });
  const [speed, result] = [el("strong"), el("div", { id: "prediction", "aria-live": "polite" })];

  function draw() {
    const choice = data.whatIf[state.number("code", 0)] ?? data.whatIf[0];
    const index = Math.max(0, factors.indexOf(state.number("factor", 0.5)));
    code.selectedIndex = data.whatIf.indexOf(choice);
    slider.value = String(index);
    speed.textContent = speedText(factors[index]);
    slider.setAttribute("aria-valuetext", speedText(factors[index]));
    result.replaceChildren(
      ...answer(choice.outcomes[index]),
      el("p", {}, "In the source: ", sourceLink(choice.site)),
    );
  }

  const controls = el(
    "div",
    { class: "bar" },
    el("label", {}, "If the ", code),
    el("label", {}, "took ", slider),
    speed,
  );
  const hint =
    "The change includes what the code calls, whatever is selected. For other code or factors, use `pysample report --what-if NAME=0.5`.";
  return {
    element: el("div", { id: "what-if" }, controls, result, el("p", { class: "faint" }, hint)),
    draw,
  };
}
