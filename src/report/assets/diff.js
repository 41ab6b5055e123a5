// Puts the comparison's page together.
import { bytes, duration, el, pageData, seconds, showAmountsAs } from "../../export/assets/dom.js";
import { flameGraph } from "../../export/assets/flame_graph.js";
import { choice, searchField, state } from "../../export/assets/state.js";
import { heading, pageHeader, sortableTable, startPage } from "./page.js";
import { lineLabel, studySections } from "./study.js";
/** @import { Column } from "./page.js" */
/** @import { Branch, Stacks } from "../../export/assets/flame_tree.js" */
/** @import { Line, Study } from "./study.js" */

/**
 * @typedef {{values: number[], change: number, significant: boolean, unclear?: boolean}} Change
 * @typedef {{label: string, change: Change}} Item
 * @typedef {{path: string, ranks: number, jobs: number, estimated: boolean, failure: string | null, gpu: Record<string, number | null> | null, efficiency: Record<string, number | null>, peak_rss_bytes: number | null}} Run
 * @typedef {{label: string, peak_bytes: number[], change_bytes: number, significant: boolean}} MemoryChange
 * @typedef {{name: string, runs: {count: number | null, median_s: number | null}[]}} Paces
 * @type {{
 *   verdict: string, view: string, unit: "seconds" | "samples" | "percent", wall: Change, runs: Run[],
 *   categories: (Change & {label: string})[], functions: {label: string, self: Change, total: Change}[],
 *   stacks: Stacks, before: number[], after: number[], hasMergedCalls: boolean,
 *   memory: Omit<MemoryChange, "label"> | null, allocations: MemoryChange[], scaling: Study | null,
 *   steps: Paces[], tasks: Paces[], lines: (Change & Line)[], left_out: string[],
 * }}
 */
const comparison = pageData();
const { runs, unit, wall, scaling } = comparison;
const hasTimes = unit === "seconds";
if (!hasTimes)
  showAmountsAs((value) =>
    unit === "samples" ? `${value.toFixed(0)} samples` : `${value.toFixed(1)}%`,
  );
const [fell, rose] = hasTimes ? ["faster", "slower"] : ["less", "more"];
const runName = (/** @type {number} */ index) =>
  scaling
    ? `${scaling.parameter} = ${scaling.values[index]}`
    : runs.length === 2
      ? ["Old", "New"][index]
      : `Run ${index + 1}`;
const showsAsZero = (/** @type {number} */ value) => parseFloat(seconds(value)) === 0;
const signed = (/** @type {number} */ value) =>
  showsAsZero(value) ? seconds(0) : `${value > 0 ? "+" : ""}${seconds(value)}`;

/** @type {(run: Run, index: number) => string} */
const describeRun = ({ path, ranks, jobs, estimated }, index) => {
  const each = ranks / Math.max(1, jobs);
  const size =
    each > 1
      ? `${Number.isInteger(each) ? "" : "about "}${Math.round(each)} ${jobs ? "ranks" : "files"}`
      : "";
  const notes = [
    jobs > 1 ? `the mean of ${jobs} runs${size && ` of ${size}`}` : size,
    estimated && "stacks are estimated",
  ].filter(Boolean);
  return `${path === runName(index) ? "" : `${runName(index)}: `}${path}${notes.length ? ` (${notes.join("; ")})` : ""}`;
};

/** @param {Change} change */
function judgement({ change: step, significant, unclear }) {
  // A run that fails early is not faster.
  if (runs.some(({ failure }) => failure)) return "";
  if (!significant) return el("span", { class: "faint" }, unclear ? "unclear" : "noise");
  return el("span", { class: step < 0 ? "faster" : "slower" }, step < 0 ? fell : rose);
}

/** @type {(name: string, title: string, items: Item[]) => HTMLElement} */
const changeTable = (name, title, items) => {
  /** @type {Column<Item>[]} */
  const columns = runs.map((_, run) => ({
    title: runName(run),
    key: ({ change }) => change.values[run],
    show: ({ change }) => seconds(change.values[run]),
  }));
  columns.push(
    {
      title: "Change",
      key: ({ change }) => change.change,
      show: ({ change }) => signed(change.change),
    },
    {
      title: "Verdict",
      key: ({ change }) => Number(change.significant) * Math.sign(change.change),
      show: ({ change }) => judgement(change),
    },
    { title, key: (item) => item.label, show: (item) => item.label },
  );
  return sortableTable(
    name,
    columns,
    items.filter(({ change }) => change.values.some((time) => time > 0)),
    10,
  );
};

function functionTable() {
  const filter = state.text("filter").toLowerCase();
  const differs = (/** @type {Change} */ { values }) =>
    !showsAsZero(Math.max(...values) - Math.min(...values));
  /** @typedef {(typeof comparison.functions)[number]} Item */
  // A function's own time says most, unless only that of what it calls has changed.
  const main = (/** @type {Item} */ { self, total }) =>
    self.significant || !total.significant ? self : total;
  const weight = (/** @type {Item} */ { self, total }) =>
    2 * Number(self.significant) + Number(total.significant && !self.significant);
  const items = comparison.functions
    .filter(({ label, self, total }) =>
      filter ? label.toLowerCase().includes(filter) : differs(self) || differs(total),
    )
    .sort((a, b) => weight(b) - weight(a) || Math.abs(main(b).change) - Math.abs(main(a).change));
  /** @type {Column<Item>[]} */
  const columns = /** @type {const} */ ([
    ["Own", "self"],
    ["Total", "total"],
  ]).flatMap(([title, key]) => [
    ...[0, runs.length - 1].map((run) => ({
      title: `${title}, ${runName(run).replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase())}`,
      key: (/** @type {Item} */ item) => item[key].values[run],
      show: (/** @type {Item} */ item) => seconds(item[key].values[run]),
    })),
    { title: "Change", key: (item) => item[key].change, show: (item) => signed(item[key].change) },
  ]);
  columns.push(
    {
      title: "Verdict",
      key: (item) => Number(main(item).significant) * Math.sign(main(item).change),
      show: (item) => judgement(main(item)),
    },
    { title: "Function", key: (item) => item.label, show: (item) => item.label },
  );
  return items.length
    ? sortableTable("functions", columns, items, 10)
    : el("p", { class: "empty" }, filter ? "No function matches." : "No function has changed.");
}

/** The figures that are no times: efficiencies, memory and steps. */
function figureTable() {
  /** @type {(efficiency: Run["efficiency"], key: string) => string} */
  const share = (efficiency, key) =>
    [...new Set(efficiency[key] === null ? [`${key}_low`, `${key}_high`] : [key])]
      .map((part) => Math.round(100 * (efficiency[part] ?? NaN)))
      .join("–")
      .replace(/.*NaN.*/, "unknown")
      .replace(/\d$/, "$&%");
  const names = {
    parallel: "parallel efficiency",
    load_balance: "load balance",
    communication: "communication efficiency",
  };
  const hasRanks = runs.some(
    ({ ranks, jobs, efficiency }) => ranks > jobs && efficiency.parallel_low !== null,
  );
  const figures = [
    ...(hasRanks ? Object.entries(names) : []).map(([key, label]) => ({
      label,
      cells: runs.map(({ efficiency }) => share(efficiency, key)),
    })),
    ...(runs[0].peak_rss_bytes === null
      ? []
      : [{ label: "peak memory", cells: runs.map((run) => bytes(run.peak_rss_bytes ?? 0)) }]),
    ...[
      ...comparison.steps.map((loop) => ({ ...loop, name: `loop in ${loop.name}` })),
      ...comparison.tasks,
    ].map(({ name, runs: paces }) => ({
      label: name,
      cells: paces.map(({ count, median_s }) =>
        count ? `${count} × ${duration(median_s ?? 0)}` : "",
      ),
    })),
  ];
  /** @type {Column<(typeof figures)[number]>[]} */
  const columns = runs.map((_, run) => ({
    title: runName(run),
    key: ({ cells }) => parseFloat(cells[run]) || 0,
    show: ({ cells }) => cells[run],
  }));
  return figures.length
    ? sortableTable(
        "figures",
        [...columns, { title: "Figure", key: ({ label }) => label, show: ({ label }) => label }],
        figures,
        10,
      )
    : "";
}

function gpuTable() {
  const metrics = Object.entries({
    utilization: "utilisation",
    sm_active: "SM active",
    sm_occupancy: "SM occupancy",
    pipe_fp32_active: "FP32",
    pipe_tensor_active: "tensor",
  });
  /** @type {Column<[string, string]>[]} */
  const columns = runs.map(({ gpu }, run) => ({
    title: runName(run),
    key: ([key]) => gpu?.[key] ?? -1,
    show: ([key]) => gpu?.[key]?.toFixed(0).concat("%") ?? "n/a",
  }));
  return sortableTable(
    "gpus",
    [
      ...columns,
      { title: "GPUs, as whole devices", key: ([, label]) => label, show: ([, label]) => label },
    ],
    metrics,
  );
}

function memoryTable() {
  if (!comparison.memory) return "";
  /** @type {Column<MemoryChange>[]} */
  const columns = runs.map((_, run) => ({
    title: runName(run),
    key: (line) => line.peak_bytes[run],
    show: (line) => bytes(line.peak_bytes[run]),
  }));
  const verdict = (/** @type {MemoryChange} */ line) =>
    line.change_bytes < 0
      ? el("span", { class: "faster" }, "less")
      : el("span", { class: "slower" }, "more");
  columns.push(
    {
      title: "Change",
      key: (line) => line.change_bytes,
      show: (line) => `${line.change_bytes < 0 ? "-" : "+"}${bytes(Math.abs(line.change_bytes))}`,
    },
    {
      title: "Verdict",
      key: (line) => Number(line.significant) * Math.sign(line.change_bytes),
      show: (line) => (line.significant ? verdict(line) : el("span", { class: "faint" }, "noise")),
    },
    { title: "Line", key: (line) => line.label, show: (line) => line.label },
  );
  return sortableTable(
    "memory",
    columns,
    [{ ...comparison.memory, label: "all lines" }, ...comparison.allocations],
    10,
  );
}

const functionsByLabel = new Map(comparison.functions.map((row) => [row.label, row]));

/** @param {Branch} branch A box is tinted only if the table calls its function's change real. */
function colour({ frame, parent, values: [before, after] }) {
  const LEAST_SHARE_OF_WALL = 0.02; // As kRerunShareOfWall in comparison.cpp.
  const row = functionsByLabel.get(frame.label);
  const agrees = (/** @type {Change | undefined} */ change) =>
    change?.significant && Math.sign(change.change) === Math.sign(after - before);
  const isReal =
    (parent ? agrees(row?.total) || agrees(row?.self) : agrees(wall)) &&
    Math.abs(after - before) > LEAST_SHARE_OF_WALL * Math.max(...wall.values);
  const strength = isReal ? 0.3 + (0.7 * Math.abs(after - before)) / Math.max(before, after) : 0;
  const hue = after < before ? [86, 180, 233] : [245, 135, 60];
  return `rgb(${hue.map((part) => 228 + (part - 228) * strength).join(" ")})`;
}

// With the sum of both runs as its width, a function that only one run has still gets a box.
const WIDTHS = ["both runs", "the first run", "the last run"];
const graph = flameGraph(comparison.stacks, {
  width: (values) => values[WIDTHS.indexOf(state.text("widths")) - 1] ?? values[0] + values[1],
  amount: ([before, after]) => `${seconds(before)} → ${seconds(after)} (${signed(after - before)})`,
  colour,
  controls: [choice("Widths of", "widths", WIDTHS)],
});

const split = [
  { label: hasTimes ? "wall time" : "in all", change: wall },
  ...comparison.categories.map((change) => ({ label: change.label, change })),
];
const lines = comparison.lines.map((change) => ({ label: lineLabel(change), change }));
const [splitHolder, figureHolder, functionHolder, lineHolder, memoryHolder] = Array.from(
  { length: 5 },
  () => el("div", { class: "named-last" }),
);
const functionHeading = heading(
  "Functions",
  "Total includes what a function calls.",
  searchField("Filter functions", "filter"),
);
state.onChange(() => {
  splitHolder.replaceChildren(changeTable("split", "Part", split));
  figureHolder.replaceChildren(figureTable(), runs.some((run) => run.gpu) ? gpuTable() : "");
  functionHolder.replaceChildren(functionTable());
  lineHolder.replaceChildren(changeTable("changed-lines", "Line", lines));
  memoryHolder.replaceChildren(memoryTable());
  graph.draw([comparison.before, comparison.after]);
});
const title = {
  seconds: "Seconds of an average rank",
  samples: "Samples",
  percent: "Percent of each run",
}[unit];
const key = `Blue got ${fell} and orange ${rose}, from the first run to the last. Grey is within the noise.${comparison.hasMergedCalls ? " The shortest calls count for their callers." : ""}`;
startPage(
  pageHeader(comparison.verdict, [
    ...(scaling ? [runs.map(describeRun).join("; ")] : runs.map(describeRun)),
    ...comparison.left_out.map((run) => `Left out: ${run}.`),
    `Shown: ${comparison.view}.`,
  ]),
  ...(scaling && (scaling.kind !== "setting" || runs.length > 2) ? studySections(scaling) : []),
  el("section", {}, functionHeading, functionHolder),
  lines.length
    ? el("section", {}, heading("Lines", "With the libraries that each calls."), lineHolder)
    : "",
  el(
    "section",
    {},
    heading(title),
    el("div", { class: runs.length > 2 ? "apart" : "beside even" }, splitHolder, figureHolder),
  ),
  ...(comparison.memory
    ? [el("section", {}, heading("Memory held at the peak"), memoryHolder)]
    : []),
  el("section", {}, heading("Flame graph", key), graph.element),
);
