// What the SVG and the pages are built from. Strings from a profile only ever become text nodes.
"use strict";
/* exported pageData, el, seconds, bytes, showAmountsAs, percent, tip, showTip, hideTip, keepingFocus */

/** @returns {any} */
function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "");
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | ((event: any) => void)>} attributes A function is a listener.
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function el(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, String(value));
  }
  element.append(...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

let amountText = (/** @type {number} */ value) => `${value.toFixed(Math.abs(value) < 1000 ? 2 : 0)} s`;

/** @param {number} value */
function seconds(value) {
  return amountText(value);
}

/**
 * Makes the page show another unit in place of seconds, for files that hold no times.
 * @param {(value: number) => string} text
 */
function showAmountsAs(text) {
  amountText = text;
}

/** @param {number} value */
function bytes(value) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(value + 1) / 10)));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {(part: number, whole: number) => string} */
const percent = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;

const tip = el("div", { id: "tip", role: "status", hidden: "" });

/** @type {(text: string, x: number, y: number) => void} */
const showTip = (text, x, y) => {
  tip.textContent = text;
  tip.hidden = false;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + tip.offsetHeight + 24 < innerHeight ? y + 18 : y - tip.offsetHeight - 10}px`;
};

function hideTip() {
  tip.hidden = true;
}

/**
 * Drawing replaces elements, so the focus goes to the new element with the same `data-key`.
 * @param {() => void} draw
 * @param {string} [target] The key of an element that gets the focus instead, and is scrolled to.
 */
function keepingFocus(draw, target) {
  const before = document.activeElement;
  hideTip();
  draw();
  if (!target && (!before || before === document.activeElement)) return;
  const keyed = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-key]")]);
  const withKey = (/** @type {string | null | undefined} */ key) => keyed.find((element) => element.dataset.key === key);
  const element = withKey(target ?? before?.getAttribute("data-key")) ?? withKey("view");
  element?.focus({ preventScroll: true });
  if (target) element?.scrollIntoView({ block: "nearest" });
}
