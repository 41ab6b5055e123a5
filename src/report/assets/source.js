// A source file, with the time and the memory of each line.
"use strict";
/* global el, seconds, bytes, state, data, rows, selection, weigh, walkStacks, stackedBar */
/* exported sourceView */

/** @typedef {{own: number, total: number, activities: number[], byRow: Map<Row, number>, frame: number}} LineTime */

/** @param {string} file */
function timesByLine(file) {
  /** @type {Map<number, LineTime>} */
  const times = new Map();
  const lineAt = (/** @type {number} */ node) => {
    const place = data.lines[data.stacks.frameOf[node]];
    return place.file === file ? place.line : 0;
  };
  walkStacks(selection.weights, lineAt, (line, node, total, isOutermost) => {
    if (!line || !isOutermost) return;
    const time = times.get(line) ?? { own: 0, total: 0, activities: data.activities.map(() => 0), byRow: new Map(), frame: data.stacks.frameOf[node] };
    time.total += total;
    times.set(line, time);
  });
  const timeOfSite = data.sites.map((site) => (site.file === file ? times.get(site.line) : undefined));
  weigh((row, stack, amount, activity) => {
    const time = timeOfSite[data.siteOf[stack]];
    if (!time) return;
    time.own += amount;
    time.activities[activity] += amount;
    time.byRow.set(row, (time.byRow.get(row) ?? 0) + amount);
  });
  return times;
}

const MEMORY_COLUMNS = ["At the peak", "At the end", "Allocated"];

/** @param {string} file Gives each line's figures for MEMORY_COLUMNS: the largest among the selected rows. */
function memoryByLine(file) {
  /** @type {Map<number, number[]>} */
  const memory = new Map();
  for (const row of selection.chosen.size ? selection.chosen.keys() : rows) {
    // A line can be listed once for each function that it is part of.
    /** @type {Map<number, number[]>} */
    const own = new Map();
    for (const entry of row.allocations ?? []) {
      if (entry.file === file) own.set(entry.line, entry.bytes.map((value, column) => value + (own.get(entry.line)?.[column] ?? 0)));
    }
    for (const [line, values] of own) memory.set(line, values.map((value, column) => Math.max(value, memory.get(line)?.[column] ?? 0)));
  }
  return memory;
}

/** @type {(time: LineTime, most: number) => HTMLElement} */
const splitCell = ({ activities }, most) => {
  const parts = data.activities.map((activity, kind) => ({ ...activity, time: activities[kind] })).filter(({ time }) => time > 0);
  const text = parts.map(({ label, time }) => `${label} ${seconds(time)}`).join(", ");
  const bar = stackedBar(parts.map(({ key, time }) => [key, time]), most);
  return el("td", {}, text ? el("span", { role: "img", "aria-label": text, title: text }, bar) : "");
};

/** @type {(time: LineTime, count: number) => HTMLElement} `count` is the number of selected rows. */
const spreadCell = ({ byRow }, count) => {
  const times = [...byRow].sort((a, b) => b[1] - a[1]);
  const least = times.length === count ? times[count - 1][1] : 0;
  return el("td", { class: "spread" }, times.length ? `${seconds(least)} to ${seconds(times[0][1])} on ${times[0][0].label}` : "");
};

/** @type {(time: LineTime, columns: number) => HTMLElement} cProfile knows no lines, so a function's time gets a row of its own. */
const functionRow = ({ own, total, frame }, columns) => {
  const { label, calls } = data.functions[data.functionOf[frame]];
  const text = `${label}, the whole function: ${seconds(own)} own, ${seconds(total)} in all${calls === null ? "" : `, ${calls} call${calls === 1 ? "" : "s"}`}`;
  return el("tr", { class: "function" }, el("td", { colspan: columns }, text));
};

/** @param {string} file */
function listing(file) {
  const times = timesByLine(file);
  const count = selection.chosen.size || rows.length;
  const most = Math.max(1e-9, ...[...times.values()].map(({ own }) => own));
  const amountCell = (/** @type {number} */ time) => el("td", { class: "number" }, time > 0 ? seconds(time) : "");
  /** @type {[string, (time: LineTime) => HTMLElement][]} */
  const columns = data.estimated ? [] : [["Own", ({ own }) => amountCell(own)], ["Total", ({ total }) => amountCell(total)]];
  if (columns.length && rows.every((row) => row.lane)) columns.push(["Split of own", (time) => splitCell(time, most)]);
  if (columns.length && count > 1) columns.push(["Own, by rank", (time) => spreadCell(time, count)]);
  const memory = memoryByLine(file);
  const memoryColumns = memory.size ? MEMORY_COLUMNS : [];
  const memoryCell = (/** @type {number | undefined} */ value) => el("td", { class: "number" }, value ? bytes(value) : "");

  const picked = state.number("line", [...times].find(([, { own }]) => own === most)?.[0] ?? 0);
  const lines = data.sources[file].text?.replace(/^\uFEFF/, "").split(/\r\n|\n|\r/) ?? [];
  const body = el("tbody");
  for (const number of [...new Set([...lines.map((_, index) => index + 1), ...times.keys()])].sort((a, b) => a - b)) {
    const time = times.get(number);
    if (time && data.estimated) body.append(functionRow(time, 2));
    const figures = [...columns.map(([, cell]) => (time ? cell(time) : el("td"))), ...memoryColumns.map((_, column) => memoryCell(memory.get(number)?.[column]))];
    const cells = [...figures, el("td", { class: "number faint" }, String(number)), el("td", { class: "text" }, lines[number - 1] ?? "")];
    body.append(el("tr", { class: number === picked ? "picked" : "" }, ...cells));
  }
  const head = [...columns.map(([title]) => title), ...memoryColumns, "Line", "Source"].map((title) => el("th", {}, title));
  return el("div", { id: "source", class: "code", tabindex: 0, role: "region", "aria-label": file }, el("table", {}, el("thead", {}, el("tr", {}, ...head)), body));
}

/** @returns {View} */
function sourceView() {
  const files = Object.keys(data.sources);
  if (!files.length) return { element: el("p", { class: "empty" }, "This page holds no source files."), draw() {} };
  const change = () => state.set({ file: files[chooser.selectedIndex], line: "" });
  const chooser = el("select", { "aria-label": "File", autocomplete: "off", change }, ...files.map((file) => el("option", {}, file)));
  const hint = data.estimated
    ? "cProfile times whole functions, not lines."
    : "A line's own time includes the libraries that it calls; its total also your functions. The split has the timeline's colours.";
  const memoryHint = rows.some((row) => row.allocations) ? " Memory is for the whole run, on the selected rank with the most." : "";
  const body = el("div");

  function draw() {
    chooser.selectedIndex = Math.max(0, files.indexOf(state.text("file")));
    const file = files[chooser.selectedIndex];
    const [code, { note }] = [listing(file), data.sources[file]];
    body.replaceChildren(note ? el("p", { class: "warning" }, note) : "", code);
    const picked = code.querySelector("tr.picked");
    if (picked instanceof HTMLElement) code.scrollTop = picked.offsetTop - code.clientHeight / 3;
  }

  return { element: el("div", {}, el("div", { class: "bar" }, chooser, el("span", { class: "faint" }, hint + memoryHint)), body), draw };
}
