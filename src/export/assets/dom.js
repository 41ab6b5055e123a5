// What the SVG and the pages are built from. Strings from a profile only ever become text nodes.

/** @returns {any} */
export function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "");
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | ((event: any) => void)>} attributes A function is a listener.
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, String(value));
  }
  element.append(...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) => SVGElement} */
export const svg = (tag, attributes, ...children) => {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
};

let amountText = (/** @type {number} */ value) =>
  `${(Math.abs(value) < 0.005 ? 0 : value).toFixed(Math.abs(value) < 1000 ? 2 : 0)} s`;

/** @param {number} value */
export function seconds(value) {
  return amountText(value);
}

/**
 * Makes the page show another unit in place of seconds, for files that hold no times.
 * @param {(value: number) => string} text
 */
export function showAmountsAs(text) {
  amountText = text;
}

/** @param {number} value In seconds. A short time is given in a smaller unit. */
export function duration(value) {
  if (value >= 0.0995) return seconds(value);
  return value >= 0.000995
    ? `${+(1e3 * value).toPrecision(2)} ms`
    : `${+(1e6 * value).toPrecision(2)} µs`;
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(value + 1) / 10)));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;

export const tip = el("div", { id: "tip", role: "status", hidden: "" });

/** @type {(text: string, x: number, y: number) => void} */
export const showTip = (text, x, y) => {
  tip.textContent = text;
  tip.hidden = false;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + tip.offsetHeight + 24 < innerHeight ? y + 18 : y - tip.offsetHeight - 10}px`;
};

export function hideTip() {
  tip.hidden = true;
}

/**
 * Drawing replaces elements, so the focus goes to the new element with the same `data-key`.
 * @param {() => void} draw
 * @param {string} [target] The key of an element that gets the focus instead, and is scrolled to.
 */
export function keepingFocus(draw, target) {
  const before = document.activeElement;
  hideTip();
  draw();
  if (!target && (!before || before === document.activeElement)) return;
  const keyed = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-key]")]);
  const withKey = (/** @type {string | null | undefined} */ key) =>
    keyed.find((element) => element.dataset.key === key);
  const element = withKey(target ?? before?.getAttribute("data-key")) ?? withKey("view");
  element?.focus({ preventScroll: true });
  if (target) element?.scrollIntoView({ block: "nearest" });
}
