// What each line of a file holds in memory during the selected time.
import { bytes, el, svg } from "../../export/assets/dom.js";
import { unpack } from "./model.js";
import { selectedRows, selection } from "./selection.js";

export const MEMORY_COLUMNS = ["At the peak", "At the end", "Allocated", "Held over time"];
const CURVE_POINTS = 55;

/** @typedef {{figures: number[], curve: number[]}} LineMemory The figures are those of the first three columns. */

/** @type {(history: Float64Array) => LineMemory} */
const inSelectedTime = (history) => {
  const { from, to } = selection();
  let [peak, held, allocated, before] = [0, 0, 0, 0];
  const curve = Array(CURVE_POINTS).fill(0);
  for (let at = 0; at < history.length && history[at] < to; at += 4) {
    [peak, held, allocated] = history.subarray(at + 1, at + 4);
    if (history[at] < from) before = allocated;
    const point = Math.max(0, Math.floor(((history[at] - from) / (to - from)) * CURVE_POINTS));
    // A point shows the most within its time, so that a short peak is seen.
    curve[point] = history[at] < from ? held : Math.max(curve[point], held);
    curve.fill(held, point + 1);
  }
  return { figures: [peak, held, allocated - before], curve };
};

/** @type {(lines: Map<number, LineMemory>, line: number, more: LineMemory, join: (a: number, b: number) => number) => void} */
const joinInto = (lines, line, { figures, curve }, join) => {
  const known = lines.get(line);
  lines.set(line, {
    figures: figures.map((value, at) => join(value, known?.figures[at] ?? 0)),
    curve: curve.map((value, at) => join(value, known?.curve[at] ?? 0)),
  });
};

/** @param {string} file Each figure is the largest among the selected rows. */
export function memoryByLine(file) {
  /** @type {Map<number, LineMemory>} */
  const memory = new Map();
  for (const row of selectedRows()) {
    // A line can be listed once for each function that it is part of.
    /** @type {Map<number, LineMemory>} */
    const own = new Map();
    for (const entry of row.allocations ?? []) {
      if (entry.file === file)
        joinInto(own, entry.line, inSelectedTime(unpack(entry.history)), (a, b) => a + b);
    }
    for (const [line, values] of own) joinInto(memory, line, values, Math.max);
  }
  return memory;
}

/** @param {LineMemory | undefined} memory */
export function memoryCells(memory) {
  if (!memory) return MEMORY_COLUMNS.map(() => el("td"));
  const { figures, curve } = memory;
  const most = Math.max(...curve);
  const label = `From ${bytes(curve[0])} to ${bytes(figures[1])}, and at most ${bytes(most)}`;
  const outline = curve.map((value, at) => `V${1 - value / most}H${at + 1}`).join("");
  const picture = {
    class: "spark",
    viewBox: `0 0 ${CURVE_POINTS} 1`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": label,
  };
  const spark = most > 0 ? svg("svg", picture, svg("path", { d: `M0 1${outline}V1Z` })) : "";
  return [
    ...figures.map((value) => el("td", { class: "number" }, value ? bytes(value) : "")),
    el("td", { title: most > 0 ? label : "" }, spark),
  ];
}
