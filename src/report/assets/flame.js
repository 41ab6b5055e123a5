// Trees of frames, and the flame graph that draws one.
"use strict";
/* global el, frameMatcher, percent, showTip, hideTip */
/* exported buildTree, flameGraph */

/**
 * @typedef {object} Frame
 * @property {string} label
 * @property {string} name With its whole path or its library.
 * @property {string} kind
 * @property {string} file
 * @property {number} line
 * @property {boolean} native Whether `--no-native` would leave it out.
 * @property {number} order Its place among all frames, from left to right.
 */

/**
 * @typedef {{parents: number[], frameOf: number[], frames: Frame[]}} Stacks
 * @typedef {object} Branch
 * @property {Frame} frame
 * @property {number[]} values The branch's total, with all that is beneath it, for each set of weights.
 * @property {Branch | null} parent
 * @property {Map<string, Branch>} children
 * @property {boolean} inverted Whether its children are its callers.
 */

/**
 * @param {Stacks} stacks
 * @param {ArrayLike<number>[]} weights Each has the own seconds of each stack.
 * @param {{native: boolean, inverted: boolean, leaf?: (frame: number) => Frame}} how
 * @returns {Branch}
 */
function buildTree(stacks, weights, how) {
  const MAX_CALLERS = 64;
  /** @type {(frame: Frame, parent: Branch | null) => Branch} */
  const newBranch = (frame, parent) => ({ frame, parent, values: weights.map(() => 0), children: new Map(), inverted: how.inverted });
  /** @type {(parent: Branch, frame: Frame) => Branch} */
  const descend = (parent, frame) => {
    const key = `${frame.label}\n${frame.file}`;
    const child = parent.children.get(key) ?? newBranch(frame, parent);
    parent.children.set(key, child);
    return child;
  };
  const root = newBranch({ label: "all", name: "all", kind: "note", file: "", line: 0, native: false, order: 0 }, null);
  const isShown = (/** @type {Frame} */ frame) => how.native || !frame.native;
  const places = [root];
  for (let node = 1; node < stacks.parents.length; node++) {
    let branch = root;
    if (!how.inverted) {
      const frame = stacks.frames[stacks.frameOf[node]];
      branch = places[stacks.parents[node]];
      places.push(isShown(frame) ? (branch = descend(branch, frame)) : branch);
    }
    if (!weights.some((weight) => weight[node] > 0)) continue;
    for (let at = node, depth = 0; how.inverted && at !== 0 && depth < MAX_CALLERS; at = stacks.parents[at]) {
      const frame = stacks.frames[stacks.frameOf[at]];
      if (isShown(frame)) branch = descend(branch, depth++ === 0 && how.leaf ? how.leaf(stacks.frameOf[at]) : frame);
    }
    for (let /** @type {Branch | null} */ above = branch; above; above = above.parent) {
      for (let index = 0; index < weights.length; index++) above.values[index] += weights[index][node];
    }
  }
  return root;
}

/**
 * @param {object} look
 * @param {(branch: Branch) => number} look.width
 * @param {(branch: Branch, root: Branch) => string} look.describe
 * @param {(branch: Branch) => string} [look.colour] Otherwise it goes by the kind of frame.
 * @param {HTMLElement[]} controls
 */
function flameGraph(look, controls) {
  const ROW = 20;
  const NARROWEST = 0.002;
  const NARROWEST_LABELLED = 0.02; // Like NARROWEST, this is a share of the graph's width.
  const MAX_ROWS = 400;
  const area = el("div", { class: "flame" });
  const matched = el("span", { class: "faint matched", "aria-live": "polite" });
  const search = el("input", { type: "search", placeholder: "Search frames", "aria-label": "Search frames", input: () => draw() });
  const reset = el("button", { class: "plain", click: () => zoomTo(root) }, "Reset zoom");
  /** @type {Branch} */
  let root;
  /** @type {Branch} */
  let zoom;
  /** @type {Map<Branch | null | undefined, HTMLElement>} */
  const boxes = new Map();

  let matchesFrame = frameMatcher("");
  const matches = (/** @type {Branch} */ branch) => branch !== root && matchesFrame(branch.frame);
  // The order is that of the SVG. An inverted graph is a ranking, so there the widest come first.
  const ordered = (/** @type {Branch} */ branch) => [...branch.children.values()].sort((a, b) => (branch.inverted ? look.width(b) - look.width(a) : a.frame.order - b.frame.order));

  /** @param {Branch} branch */
  function zoomTo(branch) {
    zoom = branch;
    draw();
    boxes.get(branch)?.focus({ preventScroll: true });
  }

  /** @type {(event: KeyboardEvent, branch: Branch) => void} */
  const onKey = (event, branch) => {
    const siblings = branch.parent ? ordered(branch.parent).filter((child) => boxes.has(child)) : [branch];
    const index = siblings.indexOf(branch);
    /** @type {Record<string, Branch | null | undefined>} */
    const neighbours = { ArrowUp: branch.parent, ArrowDown: ordered(branch).find((child) => boxes.has(child)), ArrowLeft: siblings[index - 1], ArrowRight: siblings[index + 1] };
    if (event.key === "Escape") zoomTo(root);
    if (!(event.key in neighbours)) return;
    event.preventDefault();
    boxes.get(neighbours[event.key])?.focus();
  };

  /** @type {(branch: Branch, row: number, left: number, width: number, dim: boolean) => void} */
  const addBox = (branch, row, left, width, dim) => {
    const box = el("button", {
      class: `box ${branch.frame.kind}${dim ? " dim" : ""}`,
      style: `top:${row * ROW}px;left:${100 * left}%;width:${100 * width}%`,
      tabindex: branch === zoom ? 0 : -1,
      "aria-label": branch.frame.label,
      click: () => zoomTo(branch),
      keydown: (event) => onKey(event, branch),
      mousemove: (event) => showTip(look.describe(branch, root), event.clientX, event.clientY),
      focus: () => {
        const place = box.getBoundingClientRect();
        if (box.matches(":focus-visible")) showTip(look.describe(branch, root), place.left, place.top + 8);
      },
      mouseleave: hideTip,
      blur: hideTip,
    }, width > NARROWEST_LABELLED ? branch.frame.label : "");
    if (look.colour) Object.assign(box.style, { background: look.colour(branch), color: "#111" });
    boxes.set(branch, area.appendChild(box));
  };

  function countMatches() {
    let sum = 0;
    const pending = [root];
    for (let branch; (branch = pending.pop()); ) {
      if (matches(branch)) sum += look.width(branch);
      else for (const child of branch.children.values()) pending.push(child);
    }
    return sum > 0 ? `${percent(sum, look.width(root))} matched` : "No match";
  }

  function draw() {
    hideTip();
    matchesFrame = frameMatcher(search.value);
    area.replaceChildren();
    boxes.clear();
    const above = [];
    for (let branch = zoom.parent; branch; branch = branch.parent) above.unshift(branch);
    above.forEach((branch, row) => addBox(branch, row, 0, 1, true));
    let rows = 0;
    const pending = [{ branch: zoom, row: above.length, left: 0 }];
    for (let next; (next = pending.pop()); ) {
      const { branch, row, left } = next;
      const width = look.width(branch) / look.width(zoom);
      if (!(width >= NARROWEST) || row >= above.length + MAX_ROWS) continue;
      addBox(branch, row, left, width, search.value !== "" && !matches(branch));
      rows = Math.max(rows, row + 1);
      // The children are pushed from right to left, so that they come off the stack in reading
      // order.
      const children = ordered(branch).reverse();
      let edge = children.reduce((sum, child) => sum + look.width(child) / look.width(zoom), left);
      for (const child of children) {
        edge -= look.width(child) / look.width(zoom);
        pending.push({ branch: child, row: row + 1, left: edge });
      }
    }
    area.style.height = `${rows * ROW}px`;
    matched.textContent = search.value ? countMatches() : "";
    reset.disabled = zoom === root;
  }

  return {
    element: el("div", {}, el("div", { class: "bar" }, search, matched, el("span", { class: "grow" }), ...controls, reset), area),
    /** @param {Branch} tree */
    show(tree) {
      root = zoom = tree;
      draw();
    },
  };
}
