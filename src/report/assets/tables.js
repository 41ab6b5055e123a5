// The views of the selected stacks, other than the source.
"use strict";
/* global el, seconds, percent, checkbox, sortableTable, buildTree, flameGraph, data, weigh */
/* exported walkStacks, flameView, functionView, bottomUpView, mpiView, taskView */

/**
 * @typedef {(file: string, line: number) => void} OpenSource
 * @typedef {(weights: Float64Array) => HTMLElement} View
 */

/** @param {number} frame */
function wholeFunction(frame) {
  return { ...data.stacks.frames[frame], ...data.functions[data.functionOf[frame]] };
}

/** @type {(place: Place, open: OpenSource) => Node | string} */
const sourceLink = (place, open) =>
  place.file in data.sources ? el("button", { class: "link", click: () => open(place.file, place.line) }, place.label) : place.label;

/** @returns {View} */
function flameView() {
  const how = { native: true, inverted: false, leaf: wholeFunction };
  let shown = new Float64Array();
  const draw = () => graph.show(buildTree(data.stacks, [shown], how));
  /** @type {(label: string, key: "native" | "inverted") => HTMLElement} */
  const option = (label, key) =>
    checkbox(label, how[key], (checked) => {
      how[key] = checked;
      draw();
    });
  const graph = flameGraph(
    {
      width: (branch) => branch.values[0],
      describe: ({ frame, values }, root) => `${frame.label}\n${seconds(values[0])}, ${percent(values[0], root.values[0])}${frame.file && `\n${frame.file}`}`,
    },
    [option("Inverted", "inverted"), option("Native frames", "native")],
  );
  return (weights) => {
    shown = Float64Array.from(weights);
    draw();
    return graph.element;
  };
}

/**
 * Calls `visit` for each stack with time, callers first, with the seconds beneath it and whether it
 * is the outermost with its key: recursion counts once.
 * @template Key
 * @param {Float64Array} weights
 * @param {(node: number) => Key} keyOf
 * @param {(key: Key, node: number, total: number, isOutermost: boolean) => void} visit
 */
function walkStacks(weights, keyOf, visit) {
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

/** @type {(open: OpenSource) => View} */
const functionView = (open) => {
  const order = { column: 0, down: true };
  const functionAt = (/** @type {number} */ node) => (node === 0 ? -1 : data.functionOf[data.stacks.frameOf[node]]);
  const filter = el("input", { type: "search", placeholder: "Filter functions", "aria-label": "Filter functions" });
  let picked = -1;

  return (weightsOfStacks) => {
    const weights = new Float64Array(weightsOfStacks.length);
    weightsOfStacks.forEach((weight, node) => (weights[data.hotspotOf[node]] += weight));
    const whole = weights.reduce((a, b) => a + b, 0);
    const all = data.functions.map((place, id) => ({ id, place, self: 0, total: 0 }));
    walkStacks(weights, functionAt, (id, node, total, isOutermost) => {
      all[id].self += weights[node];
      if (isOutermost) all[id].total += total;
    });
    const [list, detail] = [el("div", { id: "functions" }), el("div", { id: "detail" })];
    const pickLink = (/** @type {number} */ id) => el("button", { class: "link", click: () => pick(id) }, data.functions[id].label);

    /** @param {number} id */
    function pick(id) {
      picked = id;
      /** @type {Map<number, number>[]} */
      const [callers, callees] = [new Map(), new Map()];
      const edgeAt = (/** @type {number} */ node) => (functionAt(data.stacks.parents[node]) + 1) * all.length + functionAt(node);
      walkStacks(weights, edgeAt, (_, node, total, isOutermost) => {
        const [caller, callee] = [functionAt(data.stacks.parents[node]), functionAt(node)];
        if (isOutermost && callee === id && caller >= 0) callers.set(caller, (callers.get(caller) ?? 0) + total);
        if (isOutermost && caller === id) callees.set(callee, (callees.get(callee) ?? 0) + total);
      });
      /** @type {(title: string, edges: Map<number, number>) => Node} */
      const edgeTable = (title, edges) =>
        edges.size
          ? sortableTable(
              [
                { title: "Time", key: ([, time]) => time, show: ([, time]) => seconds(time) },
                { title, key: ([other]) => data.functions[other].label, show: ([other]) => pickLink(other) },
              ],
              [...edges],
              { column: 0, down: true },
            )
          : el("p", { class: "faint" }, `No ${title.toLowerCase()}.`);
      detail.replaceChildren(el("h3", {}, sourceLink(data.functions[id], open)), edgeTable("Callers", callers), el("br"), edgeTable("Callees", callees));
    }

    function drawList() {
      const shown = all.filter(({ place, total }) => total > 0 && place.label.toLowerCase().includes(filter.value.toLowerCase()));
      const table = sortableTable(
        [
          { title: "Self", key: (row) => row.self, show: (row) => seconds(row.self) },
          { title: "Share", key: (row) => row.self, show: (row) => percent(row.self, whole) },
          { title: "Total", key: (row) => row.total, show: (row) => seconds(row.total) },
          { title: "Function", key: (row) => row.place.label, show: (row) => pickLink(row.id) },
        ],
        shown,
        order,
      );
      list.replaceChildren(shown.length ? table : el("p", { class: "empty" }, "No function matches."));
    }

    filter.oninput = drawList;
    drawList();
    pick(all[picked]?.total > 0 ? picked : all.reduce((best, row) => (row.self > best.self ? row : best)).id);
    return el("div", {}, el("div", { class: "bar" }, filter), el("div", { class: "beside" }, list, detail));
  };
};

/** @returns {View} */
function bottomUpView() {
  const MAX_SHOWN = 60;
  return (weights) => {
    const root = buildTree(data.stacks, [weights], { native: true, inverted: true, leaf: wholeFunction });

    /** @type {(branch: Branch) => HTMLElement[]} */
    const childrenOf = (branch) =>
      [...branch.children.values()]
        .sort((a, b) => b.values[0] - a.values[0])
        .slice(0, MAX_SHOWN)
        .map((child) => {
          const text = [el("span", { class: "amount" }, `${seconds(child.values[0])}, ${percent(child.values[0], root.values[0])}`), child.frame.label];
          if (!child.children.size) return el("div", { class: "leaf" }, ...text);
          const toggle = () => {
            if (item.childElementCount > 1) return;
            const callers = childrenOf(child);
            item.append(...callers);
            if (callers.length === 1) callers[0].setAttribute("open", "");
          };
          const item = el("details", { toggle }, el("summary", {}, ...text));
          return item;
        });

    const items = childrenOf(root);
    items[0]?.setAttribute("open", "");
    return el("div", { id: "bottom-up" }, el("p", { class: "faint" }, "Each function's own time. Open one for the lines that call it."), ...items);
  };
}

/** @type {(open: OpenSource) => View} */
const mpiView = (open) => {
  const order = { column: 0, down: true };
  return () => {
    /** @type {Map<string, {site: Place & {call: string}, byRow: Map<Row, number>}>} */
    const calls = new Map();
    const entries = data.sites.map((site) => {
      const key = `${site.call}\n${site.file}\n${site.line}`;
      if (site.call && !calls.has(key)) calls.set(key, { site, byRow: new Map() });
      return calls.get(key)?.byRow;
    });
    weigh((row, stack, time) => {
      const byRow = entries[data.siteOf[stack]];
      byRow?.set(row, (byRow.get(row) ?? 0) + time);
    });
    const all = [...calls.values()]
      .filter(({ byRow }) => byRow.size)
      .map(({ site, byRow }) => {
        const times = [...byRow].sort((a, b) => a[1] - b[1]);
        return { site, least: times[0], most: times[times.length - 1], ranks: times.length, total: times.reduce((sum, [, time]) => sum + time, 0) };
      });
    if (!all.length) return el("p", { class: "empty" }, "No such call is in the selection.");
    return sortableTable(
      [
        { title: "Total", key: (row) => row.total, show: (row) => seconds(row.total) },
        { title: "Ranks", key: (row) => row.ranks, show: (row) => String(row.ranks) },
        { title: "Least", key: (row) => row.least[1], show: (row) => seconds(row.least[1]) },
        { title: "Mean", key: (row) => row.total / row.ranks, show: (row) => seconds(row.total / row.ranks) },
        { title: "Most", key: (row) => row.most[1], show: (row) => seconds(row.most[1]) },
        { title: "Most on", key: (row) => row.most[0].label, show: (row) => row.most[0].label },
        { title: "Call", key: (row) => row.site.call, show: (row) => row.site.call },
        { title: "Line", key: (row) => row.site.label, show: (row) => sourceLink(row.site, open) },
      ],
      all,
      order,
    );
  };
};

/** @type {View} */
const taskView = () =>
  el(
    "div",
    {},
    el("p", { class: "faint" }, "Over the whole run, with the tasks within each. `pysample report --task NAME` shows the stacks of one."),
    sortableTable(
      [
        { title: "Time", key: (task) => task.seconds, show: (task) => seconds(task.seconds) },
        { title: "Task", key: (task) => task.name, show: (task) => task.name },
      ],
      [...data.tasks],
      { column: 0, down: true },
    ),
  );
