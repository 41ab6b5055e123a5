// The rows, threads and time that the state selects, and the fields that set them.
import { el, seconds } from "../../export/assets/dom.js";
import { state } from "../../export/assets/state.js";
import { data, forEachCell, rows } from "./model.js";
/** @import { Row } from "./model.js" */

export const timeAt = (/** @type {number} */ bin) =>
  (data.startMicros + bin * data.binMicros) / 1e6;
/** @param {number} time Gives the nearest edge of a bin, so that the page's figures are those of the times that it shows. */
export const binAt = (time) =>
  Math.max(0, Math.min(data.bins, Math.round((time * 1e6 - data.startMicros) / data.binMicros)));
const timeText = (/** @type {number} */ bin) =>
  timeAt(bin).toFixed(Math.max(2, 6 - Math.floor(Math.log10(data.binMicros))));

/** @type {(fromKey: string, toKey: string) => {from: number, to: number}} In bins. It is the whole run unless the keys give a range. */
export const rangeOf = (fromKey, toKey) => {
  const [from, to] = [
    binAt(state.number(fromKey, -Infinity)),
    binAt(state.number(toKey, Infinity)),
  ];
  return from < to && rows.some((row) => row.lane) ? { from, to } : { from: 0, to: data.bins };
};

/** @param {number[]} numbers Gives a list such as 0,4-7. */
function listText(numbers) {
  const sorted = [...new Set(numbers)].sort((a, b) => a - b);
  const parts = sorted.map((number, at) =>
    sorted[at - 1] !== number - 1
      ? `,${number}`
      : sorted[at + 1] === number + 1
        ? ""
        : `-${number}`,
  );
  return parts.join("").slice(1);
}

/** @param {string} text Gives the first and last number of each part of a list such as 0,4-7. */
function parseList(text) {
  const parts = text.split(",").filter((part) => part.trim());
  return parts
    .map((part) => part.split("-").map(Number))
    .map(([first, last = first]) => [first, last]);
}

/** @type {(list: number[][], number: number | null) => boolean} */
const isListed = (list, number) =>
  number !== null && list.some(([first, last]) => number >= first && number <= last);

/** @typedef {Map<Row, Set<number> | null>} Chosen For each row, places in its `threads`, or null for all. */

/** @param {Chosen} chosen Gives the keys of the state that choose these. */
export function rowsText(chosen) {
  const threads = [...chosen].flatMap(([row, places]) =>
    [...(places ?? [])].map((place) => `${row.index}.${place}`),
  );
  return {
    rows: listText([...chosen].filter(([, places]) => !places).map(([row]) => row.index)),
    threads: threads.join(","),
  };
}

function readSelection() {
  const list = parseList(state.text("rows"));
  /** @type {Chosen} Empty for all. */
  const chosen = new Map(rows.filter((row) => isListed(list, row.index)).map((row) => [row, null]));
  for (const [index, place] of state
    .text("threads")
    .split(",")
    .map((pair) => pair.split(".").map(Number))) {
    const row = rows[index];
    if (row?.threads[place] && chosen.get(row) !== null)
      chosen.set(row, (chosen.get(row) ?? new Set()).add(place));
  }
  return {
    chosen,
    ...rangeOf("from", "to"),
    weights: new Float64Array(data.stacks.parents.length),
  };
}

/** `weights` has the own seconds of each stack. */
let selected = readSelection();
export const selection = () => selected;
export const selectedRows = () => (selected.chosen.size ? [...selected.chosen.keys()] : rows);

/**
 * @param {(row: Row, stack: number, seconds: number, activity: number, waits: boolean) => void} visit Is called for each selected cell.
 * @param {Row[]} among
 */
export function weigh(visit, among = selectedRows()) {
  for (const row of among) {
    forEachCell(row, selected.chosen.get(row) ?? null, selected, (stack, time, activity, waits) =>
      visit(row, stack, time, activity, waits),
    );
  }
}

let selectionKeys = "";
state.onChange(() => {
  const keys = JSON.stringify(["rows", "threads", "from", "to"].map((key) => state.text(key)));
  if (keys === selectionKeys) return;
  [selectionKeys, selected] = [keys, readSelection()];
  weigh((_, stack, time) => (selected.weights[stack] += time));
});

/** @param {Record<string, string | number>} changes A finding stays pressed only while its own selection holds. */
export function select(changes, series = "") {
  state.set({ finding: "", ...changes }, { series });
}

/** @type {(from: number, to: number) => Record<string, string>} The keys of the state for the bins that these touch. */
export const rangeText = (from, to) => ({
  from: timeText(Math.floor(from)),
  to: timeText(Math.max(Math.ceil(to), Math.floor(from) + 1)),
});

export function selectionBar() {
  const problem = el("span", { id: "problem", class: "problem", role: "alert" });
  const [start, end] = [0, data.bins].map(timeText);

  function changeTimes() {
    const [first, last] = [from.value.trim() || start, to.value.trim() || end].map(Number);
    if (Number.isNaN(first + last)) problem.textContent = "Type a time in seconds, such as 2.5.";
    else if (binAt(first) < binAt(last))
      select({ from: first > +start ? first : "", to: last < +end ? last : "" });
    else if (first < last && first < +end && last > +start)
      select(rangeText(Math.min(binAt(first), data.bins - 1), 0));
    else if (first >= last && first < +end)
      problem.textContent = `“From” must be before “to”, and ${first} is not before ${last}.`;
    else problem.textContent = `The run goes from ${start} to ${end} s.`;
  }

  const allRanks = rows.flatMap(({ rank }) => rank ?? []);
  function changeRanks() {
    const list = /^(\s*(\d+(\s*-\s*\d+)?\s*)?(,|$))*$/.test(ranks.value)
      ? parseList(ranks.value)
      : null;
    const absent = list?.flat().find((rank) => !allRanks.includes(rank));
    if (!list || list.some(([first, last]) => first > last))
      problem.textContent = "Type a list of ranks, such as 0,4-7.";
    else if (absent !== undefined)
      problem.textContent = `There is no rank ${absent}. The ranks are ${listText(allRanks)}.`;
    else
      select(
        rowsText(
          new Map(rows.filter(({ rank }) => isListed(list, rank)).map((row) => [row, null])),
        ),
      );
  }

  /** @type {(id: string, change: () => void) => HTMLInputElement} */
  const field = (id, change) =>
    el("input", { id, type: "text", autocomplete: "off", "aria-describedby": "problem", change });
  const [from, to, ranks] = [
    field("from", changeTimes),
    field("to", changeTimes),
    field("ranks", changeRanks),
  ];
  ranks.placeholder = "all";
  const everything = el(
    "button",
    {
      id: "everything",
      class: "plain",
      click: () => select({ rows: "", threads: "", from: "", to: "" }),
    },
    "Show everything",
  );
  const total = el("span", { id: "total", class: "faint grow", "aria-live": "polite" });

  state.onChange(() => {
    const { chosen, weights } = selected;
    problem.textContent = "";
    [from.value, to.value] = [selected.from, selected.to].map(timeText);
    ranks.value = listText([...chosen.keys()].flatMap(({ rank }) => rank ?? []));
    everything.setAttribute(
      "aria-disabled",
      String(!chosen.size && selected.from === 0 && selected.to === data.bins),
    );
    const threads = [...chosen.values()].reduce(
      (count, places) => count + (places?.size ?? Infinity),
      0,
    );
    const whose =
      threads > 0 && threads < Infinity
        ? `${threads} chosen thread${threads === 1 ? "" : "s"}`
        : "the threads";
    const count = chosen.size || rows.length;
    total.textContent = `${seconds(weights.reduce((a, b) => a + b, 0))}, summed over ${whose}${count > 1 ? ` of ${count} ${allRanks.length ? "ranks" : "files"}` : ""}`;
  });
  const rankField = allRanks.length ? el("label", {}, "Ranks ", ranks) : "";
  return el(
    "div",
    { class: "bar" },
    rankField,
    el("label", {}, "From ", from),
    el("label", {}, "to ", to, " s"),
    problem,
    total,
    everything,
  );
}
