// The report's data, and what is selected of it.
"use strict";
/* global pageData */
/* exported data, rows, selection, unpack, select, onSelect, weigh, weightsOf, spanOfLine */

/**
 * @typedef {{label: string, file: string, line: number}} Place
 * @typedef {object} PackedRow
 * @property {string} label
 * @property {number | null} rank
 * @property {number} job
 * @property {string} lane Empty for a file that has no times.
 * @property {{label: string, lane: string}[]} threads
 * @property {string} [tasks] By bin: 0, or the number of a task from 1.
 * @property {string[]} curves
 * @property {number} slices
 * @property {string} cells Each is a slice of time, a stack and microseconds.
 *
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} message
 * @property {string} remedy
 * @property {number} saving
 * @property {number[]} ranks
 * @property {number[]} jobs
 * @property {string} file
 * @property {number} line
 *
 * @typedef {object} ReportData
 * @property {string} title
 * @property {string[]} summary
 * @property {string[]} merged
 * @property {boolean} estimated
 * @property {number | null} sampleSeconds What stands for one sample, if the files hold no times.
 * @property {number} start
 * @property {number} seconds
 * @property {number} bins
 * @property {{key: string, label: string}[]} activities
 * @property {PackedRow[]} rows
 * @property {Stacks} stacks
 * @property {Place[]} functions
 * @property {number[]} functionOf By frame.
 * @property {(Place & {call: string})[]} sites
 * @property {number[]} siteOf By stack.
 * @property {number[]} hotspotOf By stack: its part whose innermost function gets its own time.
 * @property {Finding[]} findings
 * @property {string} verdict What is said if there are no findings.
 * @property {{name: string, seconds: number}[]} tasks
 * @property {{label: string, isBytes: boolean, values: number[]}[]} gpuCurves Negative for unknown.
 * @property {Record<string, {text?: string, note: string}>} sources
 */

/** @type {ReportData} */
const data = pageData();

/** @param {string} text Unsigned LEB128 numbers, in base64. */
function unpack(text) {
  const packed = atob(text);
  const numbers = new Float64Array(packed.length);
  let count = 0;
  for (let at = 0, scale = 1; at < packed.length; at++) {
    const byte = packed.charCodeAt(at);
    numbers[count] += (byte & 127) * scale;
    scale *= 128;
    if (byte < 128) {
      count++;
      scale = 1;
    }
  }
  return numbers.slice(0, count);
}

const rows = data.rows.map((row) => ({ ...row, cells: unpack(row.cells) }));
/** @typedef {(typeof rows)[number]} Row */

const selection = {
  /** @type {Set<Row>} Empty for all. */
  rows: new Set(),
  from: 0, // In bins.
  to: data.bins,
};

/** @type {(() => void)[]} */
const selectionListeners = [];

/** @param {() => void} listener */
function onSelect(listener) {
  selectionListeners.push(listener);
}

/** @param {Partial<typeof selection>} change */
function select(change) {
  Object.assign(selection, change);
  for (const listener of selectionListeners) listener();
}

/** @param {(row: Row, stack: number, seconds: number) => void} visit Is called with the seconds of each selected cell. */
function weigh(visit) {
  for (const row of selection.rows.size ? selection.rows : rows) {
    const width = data.bins / row.slices;
    for (let at = 0; at < row.cells.length; at += 3) {
      const left = row.cells[at] * width;
      const share = (Math.min(selection.to, left + width) - Math.max(selection.from, left)) / width;
      if (share > 0) visit(row, row.cells[at + 1], (share * row.cells[at + 2]) / 1e6);
    }
  }
}

/** The own seconds of each stack. */
function weightsOf() {
  const weights = new Float64Array(data.stacks.parents.length);
  weigh((_, stack, time) => (weights[stack] += time));
  return weights;
}

/**
 * From the first to the last bin in which these rows are at a line.
 * @type {(chosen: Row[], file: string, line: number) => {from: number, to: number}}
 */
const spanOfLine = (chosen, file, line) => {
  const isThere = data.sites.map((site) => site.file === file && site.line === line);
  let [from, to] = [data.bins, 0];
  for (const row of chosen) {
    const width = data.bins / row.slices;
    for (let at = 0; at < row.cells.length; at += 3) {
      if (!isThere[data.siteOf[row.cells[at + 1]]]) continue;
      from = Math.min(from, row.cells[at] * width);
      to = Math.max(to, (row.cells[at] + 1) * width);
    }
  }
  return from < to ? { from, to } : { from: 0, to: data.bins };
};
