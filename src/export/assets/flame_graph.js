// The one flame graph: that of the SVG, of the report and of the comparison.
import { el, hideTip, showTip } from "./dom.js";
import { branchAt, buildTree, frameMatcher, invertTree, pathOf } from "./flame_tree.js";
import { checkbox, searchField, state } from "./state.js";
/** @import { Branch, Frame, Stacks } from "./flame_tree.js" */

/**
 * @param {Stacks} stacks
 * @param {object} look
 * @param {(values: number[]) => number} look.width
 * @param {(values: number[], whole: number[]) => string} look.amount Such as "2.00 s, 40.0%".
 * @param {(branch: Branch) => string} [look.colour] Otherwise it goes by the kind of frame.
 * @param {(frame: Frame) => Frame} [look.asLeaf] For the first row of the inverted graph.
 * @param {HTMLElement[]} [look.controls]
 */
export function flameGraph(
  stacks,
  { width, amount, colour, asLeaf = (frame) => frame, controls = [] },
) {
  const ROW = 20;
  const NARROWEST = 2; // In pixels, as are the next three.
  const NARROWEST_LABELLED = 28;
  const NARROWEST_WITH_LINE = 64;
  const CHARACTER = 7;
  const MAX_ROWS = 400;

  /** @type {Branch} */
  let root;
  /** @type {Branch} The whole stacks. An inverted `root` has only the innermost frames of each. */
  let upright;
  /** @type {Branch} */
  let zoom;
  let matches = frameMatcher("", []);
  /** @type {{weights: ArrayLike<number>[], options: string} | undefined} What `root` was built from. */
  let built;
  /** @type {Map<Branch, HTMLElement>} */
  const boxes = new Map();

  const zoomKey = () => (state.flag("inverted") ? "invertedZoom" : "zoom");
  const zoomTo = (/** @type {Branch} */ branch, series = "") =>
    state.set({ [zoomKey()]: pathOf(branch) }, { focus: "zoomed box", series });
  const showZoom = () => boxes.get(zoom)?.scrollIntoView({ block: "nearest" });
  const reset = () => {
    state.set({ [zoomKey()]: "", search: "" });
    showZoom();
  };
  const resetZoom = () => {
    state.set({ [zoomKey()]: "" });
    showZoom();
  };

  /** Scrolls to the widest match that is drawn, unless one is on the screen already. */
  function showMatch() {
    const found = matchesWithin(zoom)
      .sort(widestFirst)
      .flatMap((branch) => boxes.get(branch) ?? []);
    const top = bar.getBoundingClientRect().bottom;
    const isSeen = (/** @type {DOMRect} */ place) =>
      place.top >= top && place.bottom <= innerHeight;
    if (!found.some((box) => isSeen(box.getBoundingClientRect())))
      found[0]?.scrollIntoView({ block: "center" });
  }
  const widestFirst = (/** @type {Branch} */ a, /** @type {Branch} */ b) =>
    width(b.values) - width(a.values);

  /** @param {Branch} branch */
  function childrenOf(branch) {
    const children = [...branch.children.values()].filter((child) => width(child.values) > 0);
    // An inverted graph is a ranking. In the other, a box keeps its place from run to run.
    return children.sort(state.flag("inverted") ? widestFirst : (a, b) => a.frame.id - b.frame.id);
  }

  /** @param {Branch} top A match beneath another match is left out, so that no time counts twice. */
  function matchesWithin(top) {
    const [found, pending] = [/** @type {Branch[]} */ ([]), [top]];
    for (let branch; (branch = pending.pop()); ) {
      if (branch.parent && matches(branch.frame)) found.push(branch);
      else for (const child of branch.children.values()) pending.push(child);
    }
    return found;
  }

  function matchText() {
    const sum = (/** @type {Branch[]} */ found) =>
      root.values.map((_, set) => found.reduce((total, { values }) => total + values[set], 0));
    const all = [upright, root].map(matchesWithin).find((found) => found.length);
    if (!all) return "No match";
    const ofAll = `${amount(sum(all), root.values)} of all`;
    return zoom === root
      ? ofAll
      : `${amount(sum(matchesWithin(zoom)), zoom.values)} of the zoom; ${ofAll}`;
  }

  function zoomToNextMatch() {
    const all = matchesWithin(root)
      .filter(({ values }) => width(values) > 0)
      .sort(widestFirst);
    if (all.length) state.set({ [zoomKey()]: pathOf(all[(all.indexOf(zoom) + 1) % all.length]) });
    showZoom();
  }

  /** @type {(event: KeyboardEvent, branch: Branch) => void} */
  const move = (event, branch) => {
    const siblings = branch.parent ? childrenOf(branch.parent) : [branch];
    const index = siblings.indexOf(branch);
    const below = childrenOf(branch).sort(widestFirst)[0];
    /** @type {Record<string, Branch | null | undefined>} */
    const neighbours = {
      ArrowUp: branch.parent,
      ArrowDown: below,
      ArrowLeft: siblings[index - 1],
      ArrowRight: siblings[index + 1],
    };
    if (event.key in neighbours) event.preventDefault();
    const next = neighbours[event.key];
    // A frame that is too narrow to draw is reached by zooming to it.
    if (next && boxes.has(next)) boxes.get(next)?.focus();
    else if (next) zoomTo(next, "flame keys");
  };

  /** @type {(branch: Branch, row: number, left: number, share: number, pixels: number, isDim: boolean) => void} */
  const addBox = (branch, row, left, share, pixels, isDim) => {
    const { frame } = branch;
    const figures = amount(branch.values, root.values);
    const description = `${frame.name}\n${figures}${branch.isFolded ? "\nLibrary frames beneath it are folded." : ""}`;
    const box = el("button", {
      class: [
        "box",
        frame.kind,
        isDim && "dim",
        branch.isFolded && "folded",
        pixels < NARROWEST_LABELLED && "narrow",
      ]
        .filter(Boolean)
        .join(" "),
      style: `top:${row * ROW}px;left:${100 * left}%;width:${100 * share}%`,
      tabindex: branch === zoom ? 0 : -1,
      "data-key": branch === zoom ? "zoomed box" : `box ${boxes.size}`,
      "data-label": frame.label,
      click: () => zoomTo(branch),
      keydown: (event) => move(event, branch),
      mousemove: (event) => showTip(description, event.clientX, event.clientY),
      focus: () => {
        const place = box.getBoundingClientRect();
        if (box.matches(":focus-visible")) showTip(description, place.left, place.top + 8);
      },
      mouseleave: hideTip,
      blur: hideTip,
    });
    // Lines of one function differ only in their numbers, so a label that is cut keeps its number.
    const [, name, line = ""] = /^([^]*?)(:\d+\))?$/.exec(frame.label) ?? [];
    if (pixels >= NARROWEST_WITH_LINE)
      box.append(el("span", { class: "name" }, el("span", { class: "cut" }, name), line));
    else if (pixels >= NARROWEST_LABELLED)
      box.append(el("span", { class: "name" }, el("span", { class: "cut" }, frame.label)));
    else box.setAttribute("aria-label", frame.label);
    if (pixels > (frame.label.length + figures.length + 3) * CHARACTER)
      box.append(el("span", { class: "figures" }, figures));
    if (colour && !isDim)
      Object.assign(box.style, { background: colour(branch), color: "#10161c" });
    boxes.set(branch, box);
  };

  function drawBoxes() {
    const pixels = area.clientWidth || innerWidth;
    const shareOf = (/** @type {Branch} */ branch) => width(branch.values) / width(zoom.values);
    boxes.clear();
    const above = [];
    for (let branch = zoom.parent; branch; branch = branch.parent) above.unshift(branch);
    above.forEach((branch, row) => addBox(branch, row, 0, 1, pixels, true));
    let rows = 0;
    const pending = [{ branch: zoom, row: above.length, left: 0 }];
    for (let next; (next = pending.pop()); ) {
      const { branch, row, left } = next;
      const share = shareOf(branch);
      if (!(share * pixels >= NARROWEST) || row >= above.length + MAX_ROWS) continue;
      addBox(
        branch,
        row,
        left,
        share,
        share * pixels,
        state.text("search") !== "" && !(branch.parent && matches(branch.frame)),
      );
      rows = Math.max(rows, row + 1);
      // The children are pushed from right to left, so that they come off the stack in reading order.
      const children = childrenOf(branch).reverse();
      let edge = children.reduce((sum, child) => sum + shareOf(child), left);
      for (const child of children)
        pending.push({ branch: child, row: row + 1, left: (edge -= shareOf(child)) });
    }
    area.replaceChildren();
    for (const box of boxes.values()) area.append(box);
    area.style.height = `${rows * ROW}px`;
  }

  const area = el("div", { class: "flame" });
  const matched = el("output", { id: "matched" });
  const search = searchField("Search frames", "search");
  search.addEventListener("keydown", (event) => event.key === "Enter" && zoomToNextMatch());
  search.addEventListener("input", showMatch);
  const nextButton = el(
    "button",
    { id: "next", class: "plain", click: zoomToNextMatch },
    "Next match",
  );
  const resetButton = el(
    "button",
    { id: "reset", class: "plain", "data-key": "reset", click: resetZoom },
    "Reset zoom",
  );
  const options = [
    ...controls,
    checkbox("Fold libraries", "fold", true),
    checkbox("Native frames", "native", true),
    checkbox("Inverted", "inverted"),
  ];
  const bar = el(
    "div",
    { class: "bar sticky" },
    search,
    nextButton,
    matched,
    el("span", { class: "grow" }),
    ...options,
    resetButton,
  );

  return {
    element: el("div", { keydown: (event) => event.key === "Escape" && reset() }, bar, area),
    search,
    reset,
    showMatch,
    /** @param {ArrayLike<number>[]} weights */
    draw(weights) {
      const [query, native, fold, inverted] = [
        state.text("search"),
        state.flag("native", true),
        state.flag("fold", true),
        state.flag("inverted"),
      ];
      const chosen = JSON.stringify([query, native, fold, inverted]);
      if (
        built?.options !== chosen ||
        built.weights.some((weight, set) => weight !== weights[set])
      ) {
        matches = frameMatcher(query, stacks.frames);
        upright = buildTree(stacks, weights, { native, fold, keeps: matches });
        root = inverted ? invertTree(upright, asLeaf) : upright;
        built = { weights, options: chosen };
      }
      for (zoom = branchAt(root, state.text(zoomKey())); zoom.parent && !(width(zoom.values) > 0); )
        zoom = zoom.parent;
      drawBoxes();
      matched.textContent = query ? matchText() : "";
      nextButton.hidden = !query;
      resetButton.setAttribute("aria-disabled", String(zoom === root));
    },
  };
}
