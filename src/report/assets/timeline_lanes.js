// The timeline's lanes: one for each rank, and beneath it its tasks, processes and threads.
import { state } from "../../export/assets/state.js";
import { data, forEachOnPath, rows, unpack } from "./model.js";
import { selection } from "./selection.js";
/** @import { Row } from "./model.js" */

/**
 * @typedef {object} Lane
 * @property {Row} row
 * @property {string} label
 * @property {number} depth How far its label is indented.
 * @property {number[] | null} threads Places in `row.threads`, or null for the whole row.
 * @property {Float64Array} shares By bin and activity.
 * @property {Float64Array} [tasks] For a lane that shows named tasks in place of its shares.
 */

export const timedRows = rows.filter((row) => row.lane);
// With more rows, tasks and processes have no lanes at first, so that all ranks are seen at once.
export const hasFewRows = timedRows.length <= 32;

/** @type {(shares: Float64Array, from: number, to: number, sums?: number[]) => number[]} Sums the bins by activity. */
export const addShares = (shares, from, to, sums = data.activities.map(() => 0)) => {
  for (let at = Math.floor(from) * sums.length; at < Math.ceil(to) * sums.length; at++) {
    const bin = Math.floor(at / sums.length);
    sums[at % sums.length] += shares[at] * (Math.min(to, bin + 1) - Math.max(from, bin));
  }
  return sums;
};

/** @param {Lane[]} threads In each bin, a process shows its thread that is awake for longest. */
function busiestShares(threads) {
  const kinds = data.activities.length;
  const idle = ["sleep", "gil"].map((key) =>
    data.activities.findIndex((activity) => activity.key === key),
  );
  const shares = new Float64Array(kinds * data.bins);
  for (let at = 0; at < shares.length; at += kinds) {
    const candidates = threads.map((thread) => thread.shares.subarray(at, at + kinds));
    const scores = candidates.map((bin) =>
      bin.reduce((sum, share, kind) => sum + (idle.includes(kind) ? share / 1000 : share), 0),
    );
    shares.set(candidates[scores.indexOf(Math.max(...scores))], at);
  }
  return shares;
}

/** @type {(row: Row, withTasks: boolean, withThreads: boolean) => Lane[]} */
const lanesOfRow = (row, withTasks, withThreads) => {
  /** @type {Lane[]} */
  const lanes = [{ row, label: row.label, depth: 0, threads: null, shares: unpack(row.lane) }];
  if (withTasks && row.tasks)
    lanes.push({ ...lanes[0], label: "tasks", depth: 1, tasks: unpack(row.tasks) });
  for (const process of new Set(row.threads.map((thread) => thread.process))) {
    if (!withThreads && !(process && hasFewRows)) continue;
    const threads = row.threads.flatMap((thread, place) =>
      thread.process === process
        ? [
            {
              row,
              label: thread.label,
              depth: process ? 2 : 1,
              threads: [place],
              shares: unpack(thread.lane),
            },
          ]
        : [],
    );
    if (process)
      lanes.push({
        row,
        label: process,
        depth: 1,
        threads: threads.flatMap((lane) => lane.threads),
        shares: busiestShares(threads),
      });
    if (withThreads) lanes.push(...threads);
  }
  return lanes;
};

/** @type {Map<string, Lane[]>} */
const lanesByOptions = new Map();

export function currentLanes() {
  const [withTasks, withThreads] = [state.flag("taskLanes", hasFewRows), state.flag("threadLanes")];
  const lanes =
    lanesByOptions.get(`${withTasks} ${withThreads}`) ??
    timedRows.flatMap((row) => lanesOfRow(row, withTasks, withThreads));
  lanesByOptions.set(`${withTasks} ${withThreads}`, lanes);
  return lanes;
}

/** @type {Map<Lane, Float64Array>} */
const sharesOnPath = new Map();

/** @param {Lane} lane Gives the share of each bin for which the lane is on the critical path. */
export function pathShares(lane) {
  if (lane.tasks || !lane.row.path.length) return undefined;
  if (!sharesOnPath.has(lane)) {
    const shares = new Float64Array(data.bins);
    forEachOnPath(
      lane.row,
      lane.threads && new Set(lane.threads),
      (bin, _, time) => (shares[bin] += (1e6 * time) / data.binMicros),
    );
    sharesOnPath.set(lane, shares);
  }
  return sharesOnPath.get(lane);
}

/** @param {Lane} lane */
export function isLaneChosen({ row, threads }) {
  const chosen = selection().chosen.get(row);
  return (
    !selection().chosen.size ||
    chosen === null ||
    Boolean(chosen && threads?.some((place) => chosen.has(place)))
  );
}
