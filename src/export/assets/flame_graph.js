// Zoom, search and tooltips for the flame graph. Frame names are only ever set as text.
"use strict";
/* global frameMatcher */

(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const XHTML = "http://www.w3.org/1999/xhtml";
  const TEXT_PADDING = 9;
  const NARROWEST_TEXT = 28;
  const NARROWEST_BOX = 0.25;
  const TOOLTIP_OFFSET = 14;
  // The boxes take this share of the page's width, as set in flame_graph.cpp.
  const GRAPH_SHARE = 0.98;

  /**
   * @typedef {object} Box
   * @property {Element} element
   * @property {Element} title
   * @property {Element} text
   * @property {string} label The box's text, before it is cut to fit.
   * @property {string} name The full name, with its path.
   * @property {number} start In percent of the whole graph, as is the width.
   * @property {number} width
   * @property {number} y
   */

  /**
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Element} parent
   * @param {Tag} tag
   * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
   * @returns {HTMLElementTagNameMap[Tag]}
   */
  function append(parent, tag, properties) {
    const element = /** @type {HTMLElementTagNameMap[Tag]} */ (document.createElementNS(XHTML, tag));
    return parent.appendChild(Object.assign(element, properties));
  }

  /**
   * @param {Element} element
   * @returns {Box}
   */
  function readBox(element) {
    const [title, , text] = Array.from(element.children);
    const [start, width, y] = ["x", "width", "y"].map((name) =>
      parseFloat(element.getAttribute(name) ?? "0"),
    );
    const name = (title.textContent ?? "").split("\n")[0];
    return { element, title, text, label: text.textContent ?? "", name, start, width, y };
  }

  const frames = /** @type {Element} */ (document.getElementById("frames"));
  const background = /** @type {Element} */ (document.getElementById("background"));
  const boxes = Array.from(frames.children, readBox);
  const boxOf = new Map(boxes.map((box) => [box.element, box]));
  const root = boxes[0];

  const overlay = document.documentElement.appendChild(
    document.createElementNS(SVG, "foreignObject"),
  );
  overlay.id = "overlay";
  overlay.setAttribute("width", "100%");
  overlay.setAttribute("height", "100%");
  const controls = append(overlay, "div", { id: "controls" });
  const matched = append(controls, "output", { id: "matched" });
  const search = append(controls, "input", {
    id: "search",
    type: "search",
    placeholder: "Search (press /)",
    ariaLabel: "Search frames by text or regular expression",
  });
  const reset = append(controls, "button", { id: "reset", textContent: "Reset zoom" });
  const tooltip = append(overlay, "div", { id: "tooltip", hidden: true });
  const ruler = /** @type {CanvasRenderingContext2D} */ (
    append(overlay, "canvas", { hidden: true }).getContext("2d")
  );
  const { fontSize, fontFamily } = getComputedStyle(root.text);

  let focus = root;
  /** @type {Box | undefined} */
  let hovered;

  /**
   * @param {Box} box
   * @param {number} pixels
   * @returns {string}
   */
  function fitLabel(box, pixels) {
    const weight = box.element.classList.contains("mpi") ? 600 : 400;
    ruler.font = `${weight} ${fontSize} ${fontFamily}`;
    if (ruler.measureText(box.label).width <= pixels) return box.label;
    const characters = Array.from(box.label);
    const cut = (/** @type {number} */ length) => `${characters.slice(0, length).join("")}…`;
    let [fits, overflows] = [0, characters.length];
    while (overflows - fits > 1) {
      const middle = (fits + overflows) >> 1;
      if (ruler.measureText(cut(middle)).width <= pixels) fits = middle;
      else overflows = middle;
    }
    return cut(fits);
  }

  /**
   * Boxes never overlap in part, so testing the middle of `inner` is enough.
   * @param {Box} inner
   * @param {Box} outer
   * @returns {boolean}
   */
  function within(inner, outer) {
    const middle = inner.start + inner.width / 2;
    return inner.y >= outer.y && middle >= outer.start && middle <= outer.start + outer.width;
  }

  /** @param {Box} target */
  function zoom(target) {
    focus = target;
    reset.disabled = focus === root;
    const graphPixels = background.getBoundingClientRect().width * GRAPH_SHARE;
    for (const box of boxes) {
      const ancestor = box.y < focus.y && within(focus, box);
      const share = ancestor ? 1 : box.width / focus.width;
      const pixels = share * graphPixels;
      const shown = ancestor || (within(box, focus) && pixels >= NARROWEST_BOX);
      box.element.classList.toggle("hidden", !shown);
      if (!shown) continue;
      const left = ancestor ? 0 : (box.start - focus.start) / focus.width;
      box.element.setAttribute("x", `${100 * left}%`);
      box.element.setAttribute("width", `${100 * share}%`);
      box.element.classList.toggle("ancestor", ancestor);
      box.element.classList.toggle("narrow", pixels < NARROWEST_TEXT);
      if (pixels >= NARROWEST_TEXT) box.text.textContent = fitLabel(box, pixels - TEXT_PADDING);
    }
  }

  function highlight() {
    const active = search.value !== "";
    const matches = frameMatcher(search.value);
    const found = boxes.filter((box) =>
      box.element.classList.toggle("match", active && box !== root && matches(box)),
    );
    frames.classList.toggle("searching", active);
    // A match beneath another match must not count twice.
    let [covered, edge] = [0, 0];
    for (const box of found.sort((left, right) => left.start - right.start)) {
      const end = box.start + box.width;
      covered += Math.max(0, end - Math.max(edge, box.start));
      edge = Math.max(edge, end);
    }
    const result = found.length > 0 ? `${covered.toFixed(1)}% of all time` : "No match";
    matched.textContent = active ? result : "";
  }

  /**
   * @param {Event} event
   * @returns {Box | undefined}
   */
  function boxAt(event) {
    const element = event.target instanceof Element ? event.target.closest(".frame") : null;
    return element ? boxOf.get(element) : undefined;
  }

  /** @param {Box | undefined} box */
  function hover(box) {
    if (box === hovered) return;
    // While the title is out of the document, the browser shows no second tooltip of its own.
    hovered?.element.prepend(hovered.title);
    box?.title.remove();
    hovered = box;
    tooltip.hidden = !box;
    tooltip.textContent = box?.title.textContent ?? "";
  }

  document.addEventListener("mousemove", (event) => {
    hover(boxAt(event));
    if (!hovered) return;
    const page = background.getBoundingClientRect();
    const left = Math.min(event.clientX + TOOLTIP_OFFSET, page.right - tooltip.offsetWidth - 4);
    const below = event.clientY + TOOLTIP_OFFSET;
    const fits = below + tooltip.offsetHeight <= Math.min(innerHeight, page.bottom);
    const top = fits ? below : event.clientY - TOOLTIP_OFFSET - tooltip.offsetHeight;
    tooltip.style.left = `${left - page.left}px`;
    tooltip.style.top = `${top - page.top}px`;
  });
  frames.addEventListener("mouseleave", () => hover(undefined));
  frames.addEventListener("click", (event) => zoom(boxAt(event) ?? focus));
  reset.addEventListener("click", () => zoom(root));
  search.addEventListener("input", highlight);
  addEventListener("resize", () => zoom(focus));
  addEventListener("keydown", (event) => {
    const slash = event.key === "/" && event.target !== search;
    if (slash || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      search.focus();
    } else if (event.key === "Escape") {
      search.value = "";
      highlight();
      zoom(root);
    }
  });
  zoom(root);
})();
