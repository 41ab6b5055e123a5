// A source file, with the time and the memory of each line.
import { el, seconds } from "../../export/assets/dom.js";
import { state } from "../../export/assets/state.js";
import { functionTimes } from "./function_times.js";
import { MEMORY_COLUMNS, memoryByLine, memoryCells } from "./line_memory.js";
import { data, rows, walkStacks } from "./model.js";
import { stackedBar } from "./page.js";
import { selection, weigh } from "./selection.js";
/** @import { FunctionTime } from "./function_times.js" */
/** @import { Finding, Row } from "./model.js" */
/** @import { View } from "./tables.js" */

/** @typedef {{own: number, total: number, activities: number[], byRow: Map<Row, number>}} LineTime */

// In a narrow window, these leave their room to the source.
const MINOR_COLUMNS = ["Split", "Own, by rank", "At the end", "Allocated"];

/** @param {string} file */
function timesByLine(file) {
  /** @type {Map<number, LineTime>} */
  const times = new Map();
  const lineAt = (/** @type {number} */ node) => {
    const place = data.lines[data.stacks.frameOf[node]];
    return place.file === file ? place.line : 0;
  };
  walkStacks(selection().weights, lineAt, (line, _, total, isOutermost) => {
    if (!line || !isOutermost) return;
    const time = times.get(line) ?? {
      own: 0,
      total: 0,
      activities: data.activities.map(() => 0),
      byRow: new Map(),
    };
    time.total += total;
    times.set(line, time);
  });
  const timeOfSite = data.sites.map((site) =>
    site.file === file ? times.get(site.line) : undefined,
  );
  weigh((row, stack, amount, activity) => {
    const time = timeOfSite[data.lineSiteOf[stack]];
    if (!time) return;
    time.own += amount;
    time.activities[activity] += amount;
    time.byRow.set(row, (time.byRow.get(row) ?? 0) + amount);
  });
  return times;
}

/** @type {(time: LineTime, most: number) => HTMLElement} */
const splitCell = ({ activities }, most) => {
  const parts = data.activities
    .map((activity, kind) => ({ ...activity, time: activities[kind] }))
    .filter(({ time }) => time > 0);
  const text = parts.map(({ label, time }) => `${label} ${seconds(time)}`).join(", ");
  const bar = stackedBar(
    parts.map(({ key, time }) => [key, time]),
    most,
  );
  return el(
    "td",
    {},
    text ? el("span", { role: "img", "aria-label": text, title: text }, bar) : "",
  );
};

/** @type {(time: LineTime, count: number) => HTMLElement} `count` is the number of selected rows. */
const spreadCell = ({ byRow }, count) => {
  const times = [...byRow].sort((a, b) => b[1] - a[1]);
  const least = times.length === count ? times[count - 1][1] : 0;
  return el(
    "td",
    { class: "spread" },
    times.length ? `${seconds(least)} to ${seconds(times[0][1])} on ${times[0][0].label}` : "",
  );
};

/** @param {FunctionTime} time cProfile knows no lines, so a function's time gets a row of its own. */
function functionRow({ id, self, total, calls }) {
  const count = calls === null ? "" : `, ${calls} call${calls === 1 ? "" : "s"}`;
  const text = `${data.functions[id].label}, the whole function: ${seconds(self)} own, ${seconds(total)} in all${count}`;
  return el("tr", { class: "function" }, el("td", { colspan: 2 }, text));
}

/** @type {(finding: Finding, columns: number) => HTMLElement} */
const adviceRow = ({ kind, pattern, saving, remedy, rewrite }, columns) => {
  const title = `${pattern || kind}${saving > 0 && kind !== "stuck" ? `, could save up to ${seconds(saving)}` : ""}. `;
  return el(
    "tr",
    { class: "advice" },
    el(
      "td",
      { colspan: columns },
      el("div", {}, el("strong", {}, title), remedy, rewrite && el("code", {}, rewrite)),
    ),
  );
};

/** @param {string} file */
function listing(file) {
  /** @type {Map<number, LineTime>} */
  const times = data.estimated ? new Map() : timesByLine(file);
  const functions = data.estimated
    ? functionTimes().filter(({ id }) => data.functions[id].file === file)
    : [];
  const count = selection().chosen.size || rows.length;
  const most = Math.max(1e-9, ...[...times.values()].map(({ own }) => own));
  const amountCell = (/** @type {number} */ time) =>
    el("td", { class: "number" }, time > 0 ? seconds(time) : "");
  /** @type {[string, (time: LineTime) => HTMLElement][]} */
  const columns = data.estimated
    ? []
    : [
        ["Own", ({ own }) => amountCell(own)],
        ["Total", ({ total }) => amountCell(total)],
      ];
  if (columns.length && rows.every((row) => row.lane))
    columns.push(["Split", (time) => splitCell(time, most)]);
  if (columns.length && count > 1)
    columns.push(["Own, by rank", (time) => spreadCell(time, count)]);
  const memory = memoryByLine(file);
  const memoryColumns = memory.size ? MEMORY_COLUMNS : [];

  const busiest =
    [...times].find(([, { own }]) => own === most)?.[0] ??
    data.functions[functions.sort((a, b) => b.self - a.self)[0]?.id]?.line;
  const picked = state.number("line", busiest ?? 0);
  const lines = data.sources[file].text?.replace(/^\uFEFF/, "").split(/\r\n|\n|\r/) ?? [];
  const numbers = new Set([
    ...lines.map((_, index) => index + 1),
    ...times.keys(),
    ...functions.map(({ id }) => data.functions[id].line),
  ]);
  const titles = [...columns.map(([title]) => title), ...memoryColumns, "Line", "Source"];
  /** @type {(cell: HTMLElement, column: number) => unknown} */
  const markMinor = (cell, column) =>
    cell.classList.toggle("minor", MINOR_COLUMNS.includes(titles[column]));
  const body = el("tbody");
  for (const number of [...numbers].sort((a, b) => a - b)) {
    const time = times.get(number);
    body.append(
      ...functions.filter(({ id }) => data.functions[id].line === number).map(functionRow),
    );
    const figures = [
      ...columns.map(([, cell]) => (time ? cell(time) : el("td"))),
      ...(memory.size ? memoryCells(memory.get(number)) : []),
    ];
    const click = () => state.set({ file, line: number });
    const link = el(
      "button",
      {
        class: "link",
        click,
        tabindex: time || number === picked ? 0 : -1,
        "data-key": `line ${number}`,
        title: "Put this line into the page's address",
      },
      String(number),
    );
    const cells = [
      ...figures,
      el("td", { class: "number" }, link),
      el("td", { class: "text" }, lines[number - 1] ?? ""),
    ];
    cells.forEach(markMinor);
    body.append(el("tr", { class: number === picked ? "picked" : "" }, ...cells));
    body.append(
      ...data.findings
        .filter((finding) => finding.file === file && finding.line === number)
        .map((finding) => adviceRow(finding, cells.length)),
    );
  }
  const head = titles.map((title) => el("th", {}, title));
  head.forEach(markMinor);
  return el(
    "div",
    { id: "source", class: "code", tabindex: 0, role: "region", "aria-label": file },
    el("table", {}, el("thead", {}, el("tr", {}, ...head)), body),
  );
}

/** @returns {View} */
export function sourceView() {
  const files = Object.keys(data.sources);
  if (!files.length)
    return { element: el("p", { class: "empty" }, "This page holds no source files."), draw() {} };
  const change = () => state.set({ file: files[chooser.selectedIndex], line: "" });
  const chooser = el(
    "select",
    { "aria-label": "File", autocomplete: "off", change },
    ...files.map((file) => el("option", {}, file)),
  );
  const hint = data.estimated
    ? "cProfile times whole functions, not lines."
    : "A line's own time includes the libraries that it calls; its total also your functions. The split has the timeline's colours.";
  const memoryHint = rows.some((row) => row.allocations)
    ? " Memory is as of the range's end, for all processes of the selected rank with the most."
    : "";
  const body = el("div");

  function draw() {
    chooser.selectedIndex = Math.max(0, files.indexOf(state.text("file")));
    const file = files[chooser.selectedIndex];
    const [code, { note }] = [listing(file), data.sources[file]];
    const scrolled = body.querySelector(".code")?.scrollTop ?? 0;
    body.replaceChildren(note ? el("p", { class: "warning" }, note) : "", code);
    const picked = code.querySelector("tr.picked");
    if (!(picked instanceof HTMLElement)) return;
    // A click on a line's number leaves the listing where it is.
    const isInView =
      picked.offsetTop > scrolled &&
      picked.offsetTop < scrolled + code.clientHeight - 2 * picked.offsetHeight;
    code.scrollTop = isInView ? scrolled : picked.offsetTop - code.clientHeight / 3;
  }

  return {
    element: el(
      "div",
      {},
      el("div", { class: "bar" }, chooser, el("span", { class: "faint" }, hint + memoryHint)),
      body,
    ),
    draw,
  };
}
