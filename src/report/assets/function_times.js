// The time of each function in the selection, and who calls whom.
import { data, functionAt, walkStacks } from "./model.js";
import { selection, weigh } from "./selection.js";

/**
 * @typedef {{id: number, self: number, waiting: number, unknown: number, total: number, calls: number | null}} FunctionTime
 * `id` is a place in `data.functions`. The waiting and the unknown time are parts of `self`.
 */

/** The selected seconds by stack, where each stack ends at a function that a user would know. */
function hotspotWeights() {
  const weights = new Float64Array(selection().weights.length);
  selection().weights.forEach((weight, node) => (weights[data.stacks.hotspotOf[node]] += weight));
  return weights;
}

/** @returns {FunctionTime[]} */
export function functionTimes() {
  if (data.measured) return data.measured.map((time) => ({ ...time, waiting: 0, unknown: 0 }));
  const all = data.functions.map((_, id) => ({
    id,
    self: 0,
    waiting: 0,
    unknown: 0,
    total: 0,
    calls: null,
  }));
  const weights = hotspotWeights();
  walkStacks(weights, functionAt, (id, node, total, isOutermost) => {
    all[id].self += weights[node];
    if (isOutermost) all[id].total += total;
  });
  weigh((_, stack, amount, activity, waits) => {
    const time = all[functionAt(data.stacks.hotspotOf[stack])];
    if (time && waits) time.waiting += amount;
    else if (time && data.activities[activity].key === "unknown") time.unknown += amount;
  });
  return all.filter(({ total }) => total > 0);
}

/** @param {number} id Gives the seconds of the function's calls, by the function at their other end. */
export function edgesOf(id) {
  /** @type {Map<number, number>[]} */
  const [callers, callees] = [new Map(), new Map()];
  /** @type {(caller: number, callee: number, time: number) => void} */
  const add = (caller, callee, time) => {
    if (callee === id && caller >= 0) callers.set(caller, (callers.get(caller) ?? 0) + time);
    if (caller === id) callees.set(callee, (callees.get(callee) ?? 0) + time);
  };
  if (data.measured) {
    for (const callee of data.measured)
      for (const [caller, time] of callee.callers) add(caller, callee.id, time);
  } else {
    const callerAt = (/** @type {number} */ node) => functionAt(data.stacks.parents[node]);
    const edgeAt = (/** @type {number} */ node) =>
      (callerAt(node) + 1) * data.functions.length + functionAt(node);
    walkStacks(
      hotspotWeights(),
      edgeAt,
      (_, node, total, isOutermost) => isOutermost && add(callerAt(node), functionAt(node), total),
    );
  }
  return { callers, callees };
}
