// The views of the selected stacks by function, and the named tasks.
"use strict";
/* global el, seconds, percent, state, searchField, sortableTable, buildTree, invertTree, pathOf, branchAt, flameGraph */
/* global data, selection, walkStacks, functionAt */
/* exported sourceLink, flameView, functionView, bottomUpView, taskView */

/** @typedef {{element: HTMLElement, draw: () => void}} View It is drawn from the state while its tab is open. */

const functionOfFrame = new Map(data.stacks.frames.map((frame, index) => [frame.id, data.functionOf[index]]));

/** @param {Frame} frame Gives one frame for all the lines of its function. */
function wholeFunction(frame) {
  const index = functionOfFrame.get(frame.id);
  if (index === undefined) return frame;
  const { label } = data.functions[index];
  return { ...frame, id: data.stacks.frames.length + index, label, name: label };
}

/** @param {Place} place */
function sourceLink({ label, file, line }) {
  const click = () => state.set({ tab: "Source", file, line }, { focus: "views" });
  return file in data.sources ? el("button", { class: "link", click }, label) : label;
}

/** @type {(values: number[], whole: number[]) => string} */
const timeAndShare = ([time], [whole]) => `${seconds(time)}, ${percent(time, whole)}`;

/** @returns {View} */
function flameView() {
  const graph = flameGraph(data.stacks, { width: ([time]) => time, amount: timeAndShare, asLeaf: wholeFunction });
  return { element: graph.element, draw: () => graph.draw([selection.weights]) };
}

/** @param {number} id */
function functionLink(id) {
  const current = String(state.number("function", -1) === id);
  return el("button", { class: "link", "aria-current": current, click: () => state.set({ function: id }, { focus: "detail" }) }, data.functions[id].label);
}

/** @type {(id: number, weights: Float64Array) => HTMLElement} */
const callersAndCallees = (id, weights) => {
  /** @type {Map<number, number>[]} */
  const [callers, callees] = [new Map(), new Map()];
  const edgeAt = (/** @type {number} */ node) => (functionAt(data.stacks.parents[node]) + 1) * data.functions.length + functionAt(node);
  walkStacks(weights, edgeAt, (_, node, total, isOutermost) => {
    const [caller, callee] = [functionAt(data.stacks.parents[node]), functionAt(node)];
    if (isOutermost && callee === id && caller >= 0) callers.set(caller, (callers.get(caller) ?? 0) + total);
    if (isOutermost && caller === id) callees.set(callee, (callees.get(callee) ?? 0) + total);
  });
  /** @type {(title: string, edges: Map<number, number>) => Node} */
  const table = (title, edges) => {
    /** @type {Column<[number, number]>[]} */
    const columns = [
      { title: "Time", key: ([, time]) => time, show: ([, time]) => seconds(time) },
      { title, key: ([other]) => data.functions[other].label, show: ([other]) => functionLink(other) },
    ];
    return edges.size ? sortableTable(title.toLowerCase(), columns, [...edges].sort((a, b) => b[1] - a[1]), 10) : el("p", { class: "faint" }, `No ${title.toLowerCase()}.`);
  };
  const title = el("h3", { tabindex: -1, "data-key": "detail" }, sourceLink(data.functions[id]));
  return el("div", { id: "detail" }, title, table("Callers", callers), el("br"), table("Callees", callees));
};

/** @returns {View} */
function functionView() {
  const filter = searchField("Filter functions", "filter");
  const body = el("div", { class: "beside" });

  function draw() {
    const weights = new Float64Array(selection.weights.length);
    selection.weights.forEach((weight, node) => (weights[data.stacks.hotspotOf[node]] += weight));
    const whole = weights.reduce((a, b) => a + b, 0);
    const all = data.functions.map((place, id) => ({ id, place, self: 0, total: 0 }));
    walkStacks(weights, functionAt, (id, node, total, isOutermost) => {
      all[id].self += weights[node];
      if (isOutermost) all[id].total += total;
    });
    const used = all.filter(({ total }) => total > 0).sort((a, b) => b.self - a.self);
    const shown = used.filter(({ place }) => place.label.toLowerCase().includes(state.text("filter").toLowerCase()));
    /** @type {Column<(typeof all)[number]>[]} */
    const columns = [
      { title: "Self", key: (row) => row.self, show: (row) => seconds(row.self) },
      { title: "Share", key: (row) => row.self, show: (row) => percent(row.self, whole) },
      { title: "Total", key: (row) => row.total, show: (row) => seconds(row.total) },
      { title: "Function", key: (row) => row.place.label, show: (row) => functionLink(row.id) },
    ];
    if (used.some(({ place }) => place.calls !== null)) columns.push({ title: "Calls", key: (row) => row.place.calls ?? 0, show: (row) => String(row.place.calls ?? "") });
    const picked = used.find(({ id }) => id === state.number("function", -1)) ?? used[0];
    const list = shown.length ? sortableTable("functions", columns, shown) : el("p", { class: "empty" }, "No function matches.");
    body.replaceChildren(list, picked ? callersAndCallees(picked.id, weights) : "");
  }

  return { element: el("div", {}, el("div", { class: "bar" }, filter), body), draw };
}

/** @returns {View} */
function bottomUpView() {
  const MAX_SHOWN = 60;
  const element = el("div", { id: "bottom-up" });
  const callersOf = (/** @type {Branch} */ branch) => [...branch.children.values()].sort((a, b) => b.values[0] - a.values[0]).slice(0, MAX_SHOWN);

  function draw() {
    const root = invertTree(buildTree(data.stacks, [selection.weights], { native: true, fold: false, keeps: () => false }), wholeFunction);
    // One path of callers is open at a time, and at first that of the largest function.
    const open = new Set([root]);
    /** @type {(branch: Branch) => Branch} */
    const lastOnlyCaller = (branch) => (branch.children.size === 1 ? lastOnlyCaller(callersOf(branch)[0]) : branch);
    const path = state.text("open");
    for (let branch = path ? branchAt(root, path) : lastOnlyCaller(callersOf(root)[0] ?? root); branch.parent; branch = branch.parent) open.add(branch);

    /** @type {(branch: Branch) => HTMLElement} */
    const item = (branch) => {
      const text = [el("span", { class: "amount" }, timeAndShare(branch.values, root.values)), branch.frame.label];
      if (!branch.children.size) return el("li", {}, el("div", { class: "leaf" }, ...text));
      const isOpen = open.has(branch);
      const click = () => state.set({ open: pathOf(isOpen ? (branch.parent ?? root) : lastOnlyCaller(branch)) || "none" });
      const button = el("button", { "aria-expanded": String(isOpen), "data-key": `caller ${pathOf(branch)}`, click }, ...text);
      return el("li", {}, button, isOpen ? el("ul", {}, ...callersOf(branch).map(item)) : "");
    };
    element.replaceChildren(el("p", { class: "faint" }, "Each function's own time. Open one for the lines that call it."), el("ul", {}, ...callersOf(root).map(item)));
  }

  return { element, draw };
}

/** @returns {View} */
function taskView() {
  const element = el("div");
  /** @type {Column<(typeof data.tasks)[number]>[]} */
  const columns = [
    { title: "Time", key: (task) => task.seconds, show: (task) => seconds(task.seconds) },
    { title: "Task", key: (task) => task.name, show: (task) => task.name },
  ];
  const note = "Over the whole run, with the tasks within each. `pysample report --task NAME` shows the stacks of one.";
  return { element, draw: () => element.replaceChildren(el("p", { class: "faint" }, note), sortableTable("tasks", columns, data.tasks)) };
}
