// The part of the comparison's page that shows how a program scales.
import { el, seconds } from "../../export/assets/dom.js";
import { state } from "../../export/assets/state.js";
import { chart } from "./chart.js";
import { heading, sortableTable, stackedBar } from "./page.js";
/** @import { Column } from "./page.js" */

/**
 * @typedef {{function: string, file: string | null, line: number | null}} Line
 * @typedef {"wall_s" | "speedup" | "efficiency" | "throughput"} Figure
 * @typedef {Record<Figure | `${Figure}_spread`, (number | null)[]> & {
 *   parameter: string, kind: string, values: (number | string)[], throughput_unit: string,
 *   ideal_s: number[], startup_s: number[], core_wait_s: number[], starved: boolean[],
 *   request: string[], request_for: string | null,
 *   predicted: {value: number, wall_s: number | null, low_s: number, high_s: number, note: string | null}[],
 *   lines: (Line & {seconds: number[], loss_s: number, growth: string | null, predicted_s: (number | null)[]})[],
 * }} Study As in `diff --json`.
 */

/** @param {Line} line */
export const lineLabel = ({ function: name, file, line }) =>
  file ? `${name} (${file.split("/").pop()}:${line})` : name;

const plain = (/** @type {number} */ value) => String(+value.toPrecision(3));
/** @type {Record<Figure, {title: string, show: (value: number) => string}>} */
const FIGURES = {
  wall_s: { title: "Wall time", show: (value) => `${plain(value)} s` },
  speedup: { title: "Speed-up", show: plain },
  efficiency: { title: "Efficiency", show: (value) => `${Math.round(100 * value)}%` },
  throughput: { title: "Throughput", show: plain },
};

/** @type {(study: Study) => Figure[]} */
const figuresOf = ({ kind }) =>
  kind === "size"
    ? ["wall_s", "throughput"]
    : kind === "setting"
      ? ["wall_s", "speedup"]
      : ["wall_s", "speedup", "efficiency"];

/** @param {Study} study */
function charts(study) {
  const { values, ideal_s, wall_s, parameter } = study;
  // Values that are words stand at equal distances.
  const xs = values.map((value, index) => (typeof value === "number" ? value : 2 ** index));
  const nameOf = (/** @type {number} */ x) => String(values[xs.indexOf(x)] ?? x);
  const order = xs.map((_, index) => index).sort((a, b) => xs[a] - xs[b]);
  return figuresOf(study).map((figure) => {
    const measured = order.map((index) => {
      const [y, spread] = [study[figure][index] ?? 0, study[`${figure}_spread`][index] ?? 0];
      return { x: xs[index], y, low: y - spread, high: y + spread };
    });
    // Speed-up and efficiency would be higher by as much as the time would be shorter.
    const idealAt = (/** @type {number} */ index) =>
      figure === "wall_s"
        ? ideal_s[index]
        : ((study[figure][index] ?? 0) * (wall_s[index] ?? 0)) / ideal_s[index];
    const ideal = figure === "throughput" ? [] : order.map((index) => [xs[index], idealAt(index)]);
    const predicted = study.predicted.flatMap(({ value, wall_s: y, low_s, high_s }) =>
      figure === "wall_s" && y !== null ? [{ x: value, y, low: low_s, high: high_s }] : [],
    );
    return chart({ ...FIGURES[figure], measured, ideal, predicted }, nameOf, parameter);
  });
}

/** @param {Study} study */
function valueTable(study) {
  /** @type {Column<number>[]} */
  const columns = [
    { title: study.parameter, key: (index) => index, show: (index) => String(study.values[index]) },
  ];
  for (const figure of new Set([...figuresOf(study), /** @type {Figure} */ ("throughput")])) {
    const { title, show } = FIGURES[figure];
    const spread = (/** @type {number} */ index) => study[`${figure}_spread`][index];
    const exact =
      figure === "wall_s"
        ? seconds
        : figure === "efficiency"
          ? show
          : (/** @type {number} */ value) => value.toFixed(value < 100 ? 2 : 0);
    columns.push({
      title,
      key: (index) => study[figure][index] ?? 0,
      show: (index) =>
        exact(study[figure][index] ?? 0) +
        (spread(index) === null ? "" : ` ± ${exact(spread(index) ?? 0)}`),
    });
  }
  if (study.starved.includes(true))
    columns.push({
      title: "Note",
      key: (index) => String(study.starved[index]),
      show: (index) => (study.starved[index] ? "waits for cores, and is left out of the fit" : ""),
    });
  return sortableTable(
    "values",
    columns,
    study.values.map((_, index) => index),
  );
}

/** @param {Study} study */
function lossParts(study) {
  const LEAST_SHARE_FOR_FULL_BAR = 0.1;
  const COLOURS = ["mpi", "native", "python", "io", "gil", "gpu"];
  const { values, ideal_s, parameter } = study;
  const lossesOf = (/** @type {number[]} */ times) =>
    times.map((time, index) => time - (times[0] * ideal_s[index]) / ideal_s[0]);
  const lines = study.lines.map((line) => ({
    label: lineLabel(line),
    times: line.seconds,
    growth: line.growth ?? "",
  }));
  const parts = [
    ...lines,
    { label: "[start-up]", times: study.startup_s, growth: "" },
    { label: "[waiting for a core]", times: study.core_wait_s, growth: "" },
  ]
    .map((part) => ({ ...part, losses: lossesOf(part.times) }))
    .filter(({ times }) => times.some((time) => time >= 0.005))
    .sort((a, b) => b.losses[values.length - 1] - a.losses[values.length - 1])
    .map((part, index) => ({ ...part, colour: COLOURS[index] ?? "unknown" }));
  const lossAt = (/** @type {number} */ index) => (study.wall_s[index] ?? 0) - ideal_s[index];
  // The bars have only the lines that lose. Losses that are mere noise get short ones.
  const most = Math.max(
    LEAST_SHARE_FOR_FULL_BAR * Math.max(...ideal_s),
    ...values.map((_, index) =>
      parts.reduce((sum, { losses }) => sum + Math.max(0, losses[index]), 0),
    ),
  );

  /** @type {Column<number>[]} */
  const bars = [
    { title: parameter, key: (index) => index, show: (index) => String(values[index]) },
    { title: "Loss", key: lossAt, show: (index) => seconds(lossAt(index)) },
    {
      title: "By line",
      key: String,
      show: (index) =>
        stackedBar(
          parts.map(({ colour, losses }) => [colour, Math.max(0, losses[index])]),
          most,
        ),
    },
  ];
  /** @type {Column<(typeof parts)[number]>[]} */
  const columns = values.map((value, index) => ({
    title: `${parameter} = ${value}`,
    key: ({ times }) => times[index],
    show: ({ times }) => seconds(times[index]),
  }));
  columns.push(
    {
      title: "Last loss",
      key: ({ losses }) => losses[values.length - 1],
      show: ({ losses }) => seconds(losses[values.length - 1]),
    },
    { title: "Grows as", key: ({ growth }) => growth, show: ({ growth }) => growth },
    {
      title: "Line",
      key: ({ label }) => label,
      show: ({ label, colour }) =>
        el(
          "span",
          {},
          el("span", { class: "swatch", style: `background:var(--${colour})` }),
          label,
        ),
    },
  );
  return [
    sortableTable("losses", bars, values.map((_, index) => index).slice(1)),
    el("br"),
    el("div", { class: "named-last" }, sortableTable("lines", columns, parts, 8)),
  ];
}

/** @param {Study} study */
export function studySections(study) {
  const { parameter, predicted, request, request_for } = study;
  const predictions = predicted.map(({ value, wall_s, low_s, high_s, note }, index) => {
    const [longest] = study.lines
      .filter((line) => line.predicted_s[index])
      .sort((a, b) => Number(b.predicted_s[index]) - Number(a.predicted_s[index]));
    const time =
      wall_s === null
        ? "unknown"
        : `about ${seconds(wall_s)} (${seconds(low_s)} to ${seconds(high_s)})`;
    return el(
      "p",
      { class: "prediction" },
      el("strong", {}, `Predicted for ${parameter} = ${value}: ${time}. `),
      longest
        ? `The longest line is then ${lineLabel(longest)}, with ${seconds(Number(longest.predicted_s[index]))}. `
        : "",
      note ?? "",
    );
  });
  const [valueHolder, lossHolder] = [el("div"), el("div")];
  state.onChange(() => {
    valueHolder.replaceChildren(valueTable(study));
    lossHolder.replaceChildren(...lossParts(study));
  });
  const key = `The dashed line is the ideal. Bars show the standard deviation of the repeats${predicted.length ? ", and in orange a prediction's range" : ""}. Throughput is in ${study.throughput_unit}, without start-up.`;
  return [
    el(
      "section",
      { id: "study" },
      heading("Scaling", key),
      el("div", { class: "charts" }, ...charts(study)),
      valueHolder,
      ...predictions,
    ),
    el(
      "section",
      {},
      heading(
        "Where the time is lost",
        "Seconds of an average rank beyond the ideal. A wait counts for its cause.",
      ),
      lossHolder,
    ),
    ...(request.length
      ? [
          el(
            "section",
            { id: "request" },
            heading("What to request", `For ${request_for}.`),
            el("pre", { tabindex: 0 }, request.join("\n")),
          ),
        ]
      : []),
  ];
}
