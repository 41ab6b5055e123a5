// The report's data.
import { pageData } from "../../export/assets/dom.js";
/** @import { Stacks } from "../../export/assets/flame_tree.js" */

/**
 * @typedef {{label: string, file: string, line: number}} Place
 * @typedef {Place & {call: string}} Site
 *
 * @typedef {object} PackedRow A rank, a program without a launcher, or a file without times.
 * @property {string} label
 * @property {number | null} rank
 * @property {number} job
 * @property {string} lane By bin, the share of each activity. Empty for a file that has no times.
 * @property {{label: string, process: string, lane: string}[]} threads By process.
 * @property {string} [tasks] By bin: 0, or the number of a task from 1.
 * @property {{file: string, line: number, history: string}[]} [allocations] Each entry of a history is a
 *   bin and, as of its end, the bytes held at the peak, held now, and allocated.
 * @property {string} [host]
 * @property {number} [cores] Of that host.
 * @property {string[]} curves
 * @property {Record<string, string[]>} [processCurves]
 * @property {number} binsInSlice
 * @property {string} cells Each is a slice of time, a stack, a kind as `forEachCell` reads it, and microseconds.
 * @property {string} [path] Its part of the critical path. Each entry is a bin, a stack, a place in `threads`
 *   plus 1, and microseconds.
 *
 * @typedef {object} WhatIf
 * @property {Site} site
 * @property {boolean} isLine
 * @property {{factor: number, wall: number, range: number[] | null, note: string, next: string}[]} outcomes
 *   A range is the likely wall time, the lowest and the highest.
 *
 * @typedef {object} Loop
 * @property {Site} site
 * @property {number} job
 * @property {number} count
 * @property {number} seconds
 * @property {number} median_s
 * @property {number} first_s
 * @property {number} last_s
 * @property {boolean} hasTrend
 * @property {{first: number, count: number, start: number, seconds: number}[]} curve
 * @property {{index: number, start: number, seconds: number, site: Site, rank: number | null}[]} slowest
 *
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} message
 * @property {string} remedy
 * @property {string} pattern Only advice has this and the next two.
 * @property {string} source
 * @property {string} rewrite
 * @property {number} saving
 * @property {number[]} ranks
 * @property {number[]} jobs
 * @property {string} file
 * @property {number} line
 *
 * @typedef {object} JobSummary
 * @property {string} command
 * @property {string} size
 * @property {number} real
 * @property {number} cpu
 * @property {Record<string, number | null>} efficiency As in the JSON report: a figure that is not known has only its bounds.
 * @property {string[]} blindSpots
 *
 * @typedef {object} MpiCall
 * @property {Site} site
 * @property {number} job
 * @property {number} seconds
 * @property {number | null} wait_s
 * @property {number | null} transfer_s
 * @property {number | null} bytes
 * @property {boolean} inferred
 *
 * @typedef {{seconds: number, waiters: string, wait: Site, passedOn: boolean, late: string, cause: Site, inferred: boolean}} Chain
 *
 * @typedef {object} Messages
 * @property {boolean} complete
 * @property {{least: number, most: number, count: number, bytes: number}[]} sizes
 * @property {number[][]} pairs Each is a sender, a receiver, a count and bytes.
 * @property {number} pairCount Of all pairs, also those that are not listed.
 * @property {number} ranks
 * @property {number} block How many ranks a cell of the matrix stands for, on each side.
 * @property {string} matrix A count and bytes for each cell, sender by sender.
 *
 * @typedef {object} ReportData
 * @property {string} title
 * @property {string} view Which samples the page was made of.
 * @property {JobSummary[]} jobs The first few.
 * @property {number} jobCount
 * @property {string[]} merged
 * @property {boolean} estimated
 * @property {number | null} sampleSeconds What stands for one sample, if the files hold no times.
 * @property {number} startMicros
 * @property {number} binMicros
 * @property {number} bins
 * @property {{key: string, label: string}[]} activities
 * @property {PackedRow[]} rows
 * @property {Stacks} stacks
 * @property {{file: string, line: number}[]} lines By frame.
 * @property {Place[]} functions
 * @property {{id: number, self: number, total: number, calls: number, callers: number[][]}[] | null} measured
 *   The functions of cProfile files. Each caller is a place in `functions`, with its seconds.
 * @property {number[]} functionOf By frame.
 * @property {Site[]} sites
 * @property {number[]} siteOf By stack.
 * @property {number[]} lineSiteOf By stack: the site of the line that it counts for.
 * @property {WhatIf[]} whatIf
 * @property {Loop[]} loops
 * @property {Finding[]} findings
 * @property {string} verdict What is said if there are no findings.
 * @property {{calls: MpiCall[], jobs: {chains: Chain[], messages: Messages | null}[]}} mpi
 * @property {{name: string, seconds: number}[]} tasks
 * @property {{label: string, isBytes: boolean, values: number[]}[]} gpuCurves Negative for unknown.
 * @property {Record<string, {text?: string, note: string}>} sources
 */

/** @type {ReportData} */
export const data = pageData();

/** @param {string} text Unsigned LEB128 numbers, in base64. */
export function unpack(text) {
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

export const rows = data.rows.map((row, index) => ({
  ...row,
  index,
  cells: unpack(row.cells),
  path: unpack(row.path ?? ""),
}));
/** @typedef {(typeof rows)[number]} Row */

/**
 * Visits the cells of a row that overlap a range of bins, each with its seconds within the range.
 * @param {Row} row
 * @param {Set<number> | null} threads Places in `row.threads`, or null for all threads.
 * @param {{from: number, to: number}} range
 * @param {(stack: number, seconds: number, activity: number, waits: boolean, left: number, right: number) => void} visit
 */
export function forEachCell({ lane, cells, binsInSlice }, threads, { from, to }, visit) {
  // No part of a file without times can be said to lie within a range.
  if (!lane && to - from < data.bins) return;
  const kinds = data.activities.length;
  for (let at = 0; at < cells.length; at += 4) {
    const left = cells[at] * binsInSlice;
    const right = Math.min(data.bins, left + binsInSlice);
    const share = (Math.min(to, right) - Math.max(from, left)) / (right - left);
    // The lowest bit says that it waits, and the next that it counts only if its thread is chosen.
    const flags = Math.floor(cells[at + 2] / kinds);
    if (share > 0 && (threads ? threads.has((flags >> 2) - 1) : !(flags & 2))) {
      visit(
        cells[at + 1],
        (share * cells[at + 3]) / 1e6,
        cells[at + 2] % kinds,
        Boolean(flags & 1),
        left,
        right,
      );
    }
  }
}

/** @type {(row: Row, threads: Set<number> | null, visit: (bin: number, stack: number, seconds: number) => void) => void} */
export const forEachOnPath = ({ path }, threads, visit) => {
  for (let at = 0; at < path.length; at += 4)
    if (!threads || threads.has(path[at + 2] - 1))
      visit(path[at], path[at + 1], path[at + 3] / 1e6);
};

/** @param {number} stack The result is a place in `data.functions`, or -1 for the empty stack. */
export const functionAt = (stack) =>
  stack === 0 ? -1 : data.functionOf[data.stacks.frameOf[stack]];

/**
 * Calls `visit` for each stack with time, callers first, with the seconds beneath it and whether it
 * is the outermost with its key: recursion counts once.
 * @template Key
 * @param {Float64Array} weights
 * @param {(node: number) => Key} keyOf
 * @param {(key: Key, node: number, total: number, isOutermost: boolean) => void} visit
 */
export function walkStacks(weights, keyOf, visit) {
  const { parents } = data.stacks;
  const totals = Float64Array.from(weights);
  /** @type {number[][]} */
  const children = parents.map(() => []);
  for (let node = parents.length - 1; node > 0; node--) {
    totals[parents[node]] += totals[node];
    if (totals[node] > 0) children[parents[node]].push(node);
  }
  const open = new Map();
  const pending = [...children[0]];
  for (let next; (next = pending.pop()); ) {
    const key = keyOf(Math.abs(next));
    const depth = open.get(key) ?? 0;
    open.set(key, depth + Math.sign(next));
    if (next < 0) continue;
    visit(key, next, totals[next], depth === 0);
    pending.push(-next);
    for (const child of children[next]) pending.push(child);
  }
}

/** @param {string} name Of a variable in style.css, for drawing on a canvas. */
export function colourOf(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
