// Puts the comparison's page together.
"use strict";
/* global pageData, el, seconds, showAmountsAs, pageHeader, checkbox, sortableTable, buildTree, flameGraph */

(() => {
  /**
   * @typedef {{values: number[], change: number, significant: boolean}} Change
   * @typedef {{label: string, change: Change}} Item
   * @type {{
   *   verdict: string, unit: "seconds" | "samples" | "percent", wall: Change,
   *   runs: {path: string, ranks: number, gpu: Record<string, number | null> | null}[],
   *   categories: (Change & {label: string})[], functions: {label: string, self: Change, total: Change}[],
   *   stacks: Stacks, before: number[], after: number[], hasMergedCalls: boolean,
   * }}
   */
  const comparison = pageData();
  const { runs, unit } = comparison;
  const hasTimes = unit === "seconds";
  if (!hasTimes) showAmountsAs((value) => (unit === "samples" ? `${value.toFixed(0)} samples` : `${value.toFixed(1)}%`));
  const [fell, rose] = hasTimes ? ["faster", "slower"] : ["less", "more"];
  const runName = (/** @type {number} */ index) => (runs.length === 2 ? ["Old", "New"][index] : `Run ${index + 1}`);
  const signed = (/** @type {number} */ value) => `${value > 0 ? "+" : ""}${seconds(value)}`;

  /** @param {Change} change */
  function judgement({ change: step, significant }) {
    if (!significant) return el("span", { class: "faint" }, "noise");
    return el("span", { class: step < 0 ? "faster" : "slower" }, step < 0 ? fell : rose);
  }

  /** @type {(title: string, items: Item[], column: number) => HTMLElement} */
  const changeTable = (title, items, column) => {
    /** @type {Column<Item>[]} */
    const columns = runs.map((_, run) => ({ title: runName(run), key: ({ change }) => change.values[run], show: ({ change }) => seconds(change.values[run]) }));
    columns.push(
      { title: "Change", key: ({ change }) => Math.abs(change.change), show: ({ change }) => signed(change.change) },
      { title: "Verdict", key: ({ change }) => Number(change.significant), show: ({ change }) => judgement(change) },
      { title, key: (item) => item.label, show: (item) => item.label },
    );
    return sortableTable(columns, items.filter(({ change }) => change.values.some((time) => time > 0)), { column, down: true });
  };

  const how = { native: true, inverted: false };
  // The run that sets the widths. It is the slower one, since a function that has gone has no width in the other.
  let sized = comparison.wall.change < 0 ? 0 : 1;
  const drawFlame = () => graph.show(buildTree(comparison.stacks, [comparison.before, comparison.after], how));
  /** @type {(label: string, checked: boolean, set: (checked: boolean) => void) => HTMLElement} */
  const option = (label, checked, set) =>
    checkbox(label, checked, (now) => {
      set(now);
      drawFlame();
    });
  const graph = flameGraph(
    {
      width: ({ values }) => values[sized],
      describe: ({ frame, values: [before, after] }) => `${frame.label}\n${seconds(before)} → ${seconds(after)} (${signed(after - before)})`,
      colour: ({ values: [before, after] }) => {
        // A box that is narrow in both runs gets little colour, since its change may be only a few
        // samples.
        const strength = Math.abs(after - before) / Math.max(before, after, 0.1 * comparison.wall.values[sized]);
        const hue = after < before ? [86, 180, 233] : [245, 135, 60];
        return `rgb(${hue.map((part) => 228 + (part - 228) * strength).join(" ")})`;
      },
    },
    [
      option("Widths of the old run", sized === 0, (now) => (sized = now ? 0 : 1)),
      option("Inverted", false, (now) => (how.inverted = now)),
      option("Native frames", true, (now) => (how.native = now)),
    ],
  );

  const functions = el("div", { id: "functions" });
  const listFunctions = (/** @type {boolean} */ withCallees) =>
    functions.replaceChildren(changeTable("Function", comparison.functions.map((row) => ({ label: row.label, change: withCallees ? row.total : row.self })), runs.length));
  const split = [{ label: hasTimes ? "wall time" : "in all", change: comparison.wall }, ...comparison.categories.map((change) => ({ label: change.label, change }))];
  /** @type {(title: string, ...rest: (Node | string)[]) => HTMLElement} */
  const head = (title, ...rest) => el("div", { class: "bar" }, el("h2", {}, title), ...rest);
  const gpuRows = Object.entries({ utilization: "utilisation", sm_active: "SM active", sm_occupancy: "SM occupancy", pipe_fp32_active: "FP32", pipe_tensor_active: "tensor" });
  /** @type {Column<[string, string]>[]} */
  const gpuColumns = runs.map(({ gpu }, run) => ({ title: runName(run), key: ([key]) => gpu?.[key] ?? -1, show: ([key]) => gpu?.[key]?.toFixed(0).concat("%") ?? "n/a" }));
  gpuColumns.push({ title: "", key: ([, label]) => label, show: ([, label]) => label });
  document.body.append(
    pageHeader(comparison.verdict, runs.map((run, index) => `${runName(index)}: ${run.path}${run.ranks > 1 ? ` (${run.ranks} ranks)` : ""}`), () => {}),
    el("section", { id: "split" }, head({ seconds: "Seconds of an average rank", samples: "Samples", percent: "Percent of each run" }[unit]), changeTable("", split, -1)),
    runs.some((run) => run.gpu) ? el("section", {}, head("GPUs, as whole devices"), sortableTable(gpuColumns, gpuRows, { column: -1, down: true })) : "",
    el("section", {}, head("Flame graph", el("span", { class: "faint" }, `Blue got ${fell} and orange ${rose}, from the first run to the last.`, comparison.hasMergedCalls ? " The shortest calls count for their callers." : "")), graph.element),
    el("section", {}, head("Functions", checkbox("With what they call", false, listFunctions)), functions),
  );
  listFunctions(false);
  drawFlame();
})();
