// What both pages are built from. Strings from a profile only ever become text nodes.
"use strict";
/* exported pageData, el, seconds, showAmountsAs, percent, bytes, showTip, hideTip, pageHeader, checkbox, sortableTable */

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
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, String(value));
  }
  element.append(...children);
  return element;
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

/** @type {(part: number, whole: number) => string} */
const percent = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;

/** @param {number} value */
function bytes(value) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(value + 1) / 10)));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const tip = document.body.appendChild(el("div", { id: "tip", role: "tooltip", hidden: "" }));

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
 * The title, and the switch between light and dark.
 * @type {(title: string, lines: string[], redraw: () => void) => HTMLElement}
 */
const pageHeader = (title, lines, redraw) => {
  const root = document.documentElement.dataset;
  root.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const click = () => {
    root.theme = root.theme === "dark" ? "light" : "dark";
    redraw();
  };
  const theme = el("button", { id: "theme", class: "plain", click }, "Light / dark");
  const head = el("div", { class: "bar" }, el("h1", { class: "grow" }, title), theme);
  return el("header", {}, head, ...lines.map((line) => el("p", { class: "faint" }, line)));
};

/** @type {(label: string, checked: boolean, changed: (checked: boolean) => void) => HTMLElement} */
const checkbox = (label, checked, changed) => {
  const box = el("input", { type: "checkbox", change: () => changed(box.checked) });
  box.checked = checked;
  return el("label", {}, box, ` ${label}`);
};

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} key The value to sort by. Numbers are aligned to the right.
 * @property {(row: Row) => Node | string} show
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {{column: number, down: boolean}} order Kept by the caller, so that it outlives the table.
 */
function sortableTable(columns, rows, order) {
  const STEP = 40;
  const holder = el("div");
  const kinds = columns.map((column) => (rows.length && typeof column.key(rows[0]) === "number" ? "number" : "text"));
  let limit = STEP;

  /** @param {number} index */
  function headCell(index) {
    const click = () => {
      order.down = index === order.column ? !order.down : kinds[index] === "number";
      order.column = index;
      draw();
      holder.querySelectorAll("th")[index].querySelector("button")?.focus();
    };
    const sort = index !== order.column ? "none" : order.down ? "descending" : "ascending";
    return el("th", { class: kinds[index], "aria-sort": sort }, el("button", { click }, columns[index].title));
  }

  function draw() {
    const key = columns[order.column]?.key;
    const sign = order.down ? -1 : 1;
    if (key) rows.sort((a, b) => (key(a) < key(b) ? -sign : key(a) > key(b) ? sign : 0));
    const cells = (/** @type {Row} */ row) => columns.map((column, index) => el("td", { class: kinds[index] }, column.show(row)));
    const body = el("tbody");
    for (const row of rows.slice(0, limit)) body.append(el("tr", {}, ...cells(row)));
    holder.replaceChildren(el("table", {}, el("thead", {}, el("tr", {}, ...columns.map((_, index) => headCell(index)))), body));
    if (rows.length <= limit) return;
    const click = () => {
      limit *= 4;
      draw();
    };
    holder.append(el("p", {}, el("button", { class: "link", click }, `Show more of ${rows.length}`)));
  }

  draw();
  return holder;
}
