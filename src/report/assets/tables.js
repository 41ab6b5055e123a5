// The views of the selected stacks by function, and the named tasks.
import { el, percent, seconds } from "../../export/assets/dom.js";
import { flameGraph } from "../../export/assets/flame_graph.js";
import { branchAt, buildTree, invertTree, pathOf } from "../../export/assets/flame_tree.js";
import { checkbox, searchField, state } from "../../export/assets/state.js";
import { edgesOf, functionTimes } from "./function_times.js";
import { data, forEachOnPath, rows } from "./model.js";
import { sortableTable } from "./page.js";
import { selectedRows, selection } from "./selection.js";
/** @import { Column } from "./page.js" */
/** @import { Branch, Frame } from "../../export/assets/flame_tree.js" */
/** @import { FunctionTime } from "./function_times.js" */
/** @import { Place } from "./model.js" */

/** @typedef {{element: HTMLElement, draw: () => void}} View It is drawn from the state while its tab is open. */

const functionOfFrame = new Map(
  data.stacks.frames.map((frame, index) => [frame.id, data.functionOf[index]]),
);

/** @param {Frame} frame Gives one frame for all the lines of its function. */
function wholeFunction(frame) {
  const index = functionOfFrame.get(frame.id);
  if (index === undefined) return frame;
  const { label } = data.functions[index];
  return { ...frame, id: data.stacks.frames.length + index, label, name: label };
}

/** @param {Place} place */
export function sourceLink({ label, file, line }) {
  const click = () => state.set({ tab: "Source", file, line }, { focus: "views" });
  return file in data.sources ? el("button", { class: "link", click }, label) : label;
}

/** @type {(values: number[], whole: number[]) => string} */
const timeAndShare = ([time], [whole]) => `${seconds(time)}, ${percent(time, whole)}`;

/** @returns {View} */
export function flameView() {
  const controls = rows.some((row) => row.path.length)
    ? [checkbox("Critical path only", "critical")]
    : [];
  const graph = flameGraph(data.stacks, {
    width: ([time]) => time,
    amount: timeAndShare,
    asLeaf: wholeFunction,
    controls,
  });
  const empty = el("p", { class: "empty" }, "Nothing in the selection is on the critical path.");

  function draw() {
    const weights =
      controls.length && state.flag("critical") ? weightsOnPath() : selection().weights;
    empty.hidden = weights.some((weight) => weight > 0);
    graph.draw([weights]);
  }
  return { element: el("div", {}, graph.element, empty), draw };
}

/** The seconds for which the selected ranks and threads are on the critical path, by stack. */
function weightsOnPath() {
  const { from, to } = selection();
  const weights = new Float64Array(data.stacks.parents.length);
  for (const row of selectedRows())
    forEachOnPath(
      row,
      selection().chosen.get(row) ?? null,
      (bin, stack, time) => (weights[stack] += bin >= from && bin < to ? time : 0),
    );
  return weights;
}

/** @param {number} id */
function functionLink(id) {
  const current = String(state.number("function", -1) === id);
  return el(
    "button",
    {
      class: "link",
      "aria-current": current,
      click: () => state.set({ function: id }, { focus: "detail" }),
    },
    data.functions[id].label,
  );
}

/** @param {number} id */
const callersAndCallees = (id) => {
  const { callers, callees } = edgesOf(id);
  /** @type {(title: string, edges: Map<number, number>) => Node} */
  const table = (title, edges) => {
    /** @type {Column<[number, number]>[]} */
    const columns = [
      { title: "Time", key: ([, time]) => time, show: ([, time]) => seconds(time) },
      {
        title,
        key: ([other]) => data.functions[other].label,
        show: ([other]) => functionLink(other),
      },
    ];
    return edges.size
      ? sortableTable(
          title.toLowerCase(),
          columns,
          [...edges].sort((a, b) => b[1] - a[1]),
          10,
        )
      : el("p", { class: "faint" }, `No ${title.toLowerCase()}.`);
  };
  const title = el("h3", { tabindex: -1, "data-key": "detail" }, sourceLink(data.functions[id]));
  return el(
    "div",
    { id: "detail" },
    title,
    table("Callers", callers),
    el("br"),
    table("Callees", callees),
  );
};

/** @returns {View} */
export function functionView() {
  const filter = searchField("Filter functions", "filter");
  const body = el("div", { class: "beside" });

  function draw() {
    const used = functionTimes().sort(
      (a, b) => b.self - b.waiting - (a.self - a.waiting) || b.self - a.self,
    );
    const whole = used.reduce((sum, { self }) => sum + self, 0);
    const shown = used.filter(({ id }) =>
      data.functions[id].label.toLowerCase().includes(state.text("filter").toLowerCase()),
    );
    /** @type {(title: string, key: (row: FunctionTime) => number) => Column<FunctionTime>} */
    const amount = (title, key) => ({ title, key, show: (row) => seconds(key(row)) });
    // Only a recording tells work from waiting.
    const split = rows.every((row) => row.lane)
      ? [
          amount("Work", (row) => Math.max(0, row.self - row.waiting - row.unknown)),
          amount("Waiting", (row) => row.waiting),
        ]
      : [];
    if (used.some(({ unknown }) => unknown > 0.005 * whole))
      split.push(amount("Unknown", (row) => row.unknown));
    /** @type {Column<FunctionTime>[]} */
    const columns = [
      amount("Self", (row) => row.self),
      ...(split.length
        ? split
        : [
            {
              title: "Share",
              key: (/** @type {FunctionTime} */ row) => row.self,
              show: (/** @type {FunctionTime} */ row) => percent(row.self, whole),
            },
          ]),
      amount("Total", (row) => row.total),
      {
        title: "Function",
        key: (row) => data.functions[row.id].label,
        show: (row) => functionLink(row.id),
      },
    ];
    if (data.measured)
      columns.push({
        title: "Calls",
        key: (row) => row.calls ?? 0,
        show: (row) => String(row.calls),
      });
    const picked = used.find(({ id }) => id === state.number("function", -1)) ?? used[0];
    const list = shown.length
      ? sortableTable("functions", columns, shown)
      : el("p", { class: "empty" }, "No function matches.");
    body.replaceChildren(list, picked ? callersAndCallees(picked.id) : "");
  }

  return { element: el("div", {}, el("div", { class: "bar" }, filter), body), draw };
}

/** @returns {View} */
export function bottomUpView() {
  const MAX_SHOWN = 60;
  const element = el("div", { id: "bottom-up" });
  const callersOf = (/** @type {Branch} */ branch) =>
    [...branch.children.values()].sort((a, b) => b.values[0] - a.values[0]).slice(0, MAX_SHOWN);

  function draw() {
    const root = invertTree(
      buildTree(data.stacks, [selection().weights], {
        native: true,
        fold: false,
        keeps: () => false,
      }),
      wholeFunction,
    );
    // One path of callers is open at a time, and at first that of the largest function.
    const open = new Set([root]);
    /** @type {(branch: Branch) => Branch} */
    const lastOnlyCaller = (branch) =>
      branch.children.size === 1 ? lastOnlyCaller(callersOf(branch)[0]) : branch;
    const path = state.text("open");
    for (
      let branch = path ? branchAt(root, path) : lastOnlyCaller(callersOf(root)[0] ?? root);
      branch.parent;
      branch = branch.parent
    )
      open.add(branch);

    /** @type {(branch: Branch) => HTMLElement} */
    const item = (branch) => {
      const text = [
        el("span", { class: "amount" }, timeAndShare(branch.values, root.values)),
        branch.frame.label,
      ];
      if (!branch.children.size) return el("li", {}, el("div", { class: "leaf" }, ...text));
      const isOpen = open.has(branch);
      const click = () =>
        state.set({
          open: pathOf(isOpen ? (branch.parent ?? root) : lastOnlyCaller(branch)) || "none",
        });
      const button = el(
        "button",
        { "aria-expanded": String(isOpen), "data-key": `caller ${pathOf(branch)}`, click },
        ...text,
      );
      return el("li", {}, button, isOpen ? el("ul", {}, ...callersOf(branch).map(item)) : "");
    };
    element.replaceChildren(
      el("p", { class: "faint" }, "Each function's own time. Open one for the lines that call it."),
      el("ul", {}, ...callersOf(root).map(item)),
    );
  }

  return { element, draw };
}

/** @returns {View} */
export function taskView() {
  const element = el("div");
  /** @type {Column<(typeof data.tasks)[number]>[]} */
  const columns = [
    { title: "Time", key: (task) => task.seconds, show: (task) => seconds(task.seconds) },
    { title: "Task", key: (task) => task.name, show: (task) => task.name },
  ];
  const note =
    "Over the whole run, with the tasks within each. `pysample report --task NAME` shows the stacks of one.";
  return {
    element,
    draw: () =>
      element.replaceChildren(
        el("p", { class: "faint" }, note),
        sortableTable("tasks", columns, data.tasks),
      ),
  };
}
