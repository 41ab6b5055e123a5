// What the report's page and the comparison's page share: the header and tables.
import { el, tip } from "../../export/assets/dom.js";
import { state } from "../../export/assets/state.js";

const isDark = () => state.flag("dark", matchMedia("(prefers-color-scheme: dark)").matches);
state.onChange(() => (document.documentElement.dataset.theme = isDark() ? "dark" : "light"));

/** @type {(title: string, lines: string[]) => HTMLElement} */
export const pageHeader = (title, lines) => {
  const theme = el(
    "button",
    { id: "theme", class: "plain", click: () => state.set({ dark: !isDark() }, { replace: true }) },
    "Light / dark",
  );
  const shown = el(
    "div",
    { id: "shown" },
    ...lines.map((line) => el("p", { class: "faint" }, line)),
  );
  return el(
    "header",
    {},
    el("div", { class: "bar" }, el("h1", { class: "grow" }, title), theme),
    shown,
  );
};

/** @type {(title: string, hint?: string, ...controls: (Node | string)[]) => HTMLElement} */
export const heading = (title, hint = "", ...controls) =>
  el(
    "div",
    { class: "bar" },
    el("h2", {}, title),
    el("span", { class: "faint grow" }, hint),
    ...controls,
  );

/** @type {(title: string, hint: string) => HTMLElement} */
export const subheading = (title, hint) =>
  el("div", { class: "bar" }, el("h3", {}, title), el("span", { class: "faint" }, hint));

/** @type {(parts: [string, number][], whole: number) => HTMLElement} Each part is a colour's name and an amount. */
export const stackedBar = (parts, whole) =>
  el(
    "span",
    { class: "stacked" },
    ...parts.map(([colour, amount]) =>
      el("span", { style: `background:var(--${colour});width:${(100 * amount) / whole}%` }),
    ),
  );

/** @type {(value: string, label: string, meaning?: string) => HTMLElement} */
export const figureTile = (value, label, meaning = "") =>
  el(
    "div",
    { class: "tile" },
    el("strong", {}, value),
    el("span", {}, label),
    el("span", { class: "faint" }, meaning),
  );

/** @type {(header: HTMLElement, ...sections: (Node | string)[]) => void} */
export const startPage = (header, ...sections) => {
  document.body.append(header, el("main", {}, ...sections, tip));
  addEventListener("resize", () => state.draw());
  state.draw();
};

const naturalOrder = new Intl.Collator("en", { numeric: true });
/** @type {(a: number | string, b: number | string) => number} "rank 9" comes before "rank 10". */
const compare = (a, b) =>
  typeof a === "number" && typeof b === "number"
    ? a - b
    : naturalOrder.compare(String(a), String(b));

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} key The value to sort by. Numbers are aligned to the right.
 * @property {(row: Row) => Node | string} show
 */

/**
 * @template Row
 * @param {string} name Its order and its length are kept in the state under this name.
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows In the order that they have until a column is chosen.
 * @param {number} firstLength
 */
export function sortableTable(name, columns, rows, firstLength = 40) {
  const LONG_TEXT = 48; // Only a text with more characters may break inside a word.
  const isNumber = columns.map(
    (column) => rows.length > 0 && typeof column.key(rows[0]) === "number",
  );
  // The columns count from 1, and a minus sign puts the largest first.
  const order = state.number(`${name}.sort`, 0);
  const length = state.number(`${name}.rows`, firstLength);

  const key = columns[Math.abs(order) - 1]?.key;
  const sorted = key ? [...rows].sort((a, b) => Math.sign(order) * compare(key(a), key(b))) : rows;

  const head = columns.map(({ title }, index) => {
    const isChosen = Math.abs(order) === index + 1;
    const click = () =>
      state.set({ [`${name}.sort`]: isChosen ? -order : isNumber[index] ? -index - 1 : index + 1 });
    const attributes = {
      class: isNumber[index] ? "number" : "",
      "aria-sort": !isChosen ? "none" : order < 0 ? "descending" : "ascending",
    };
    return el(
      "th",
      attributes,
      el("button", { click, "data-key": `${name} column ${index}` }, title),
    );
  });
  const body = el("tbody");
  sorted.slice(0, length).forEach((row, place) => {
    const cells = columns.map((column, index) => {
      const cell = el("td", {}, column.show(row));
      cell.className = isNumber[index]
        ? "number"
        : (cell.textContent ?? "").length > LONG_TEXT
          ? "long"
          : "";
      return cell;
    });
    body.append(el("tr", { tabindex: -1, "data-key": `${name} row ${place}` }, ...cells));
  });
  const click = () =>
    state.set({ [`${name}.rows`]: 4 * length }, { focus: `${name} row ${length}` });
  const more =
    rows.length > length
      ? el("p", {}, el("button", { class: "link", click }, `Show more of ${rows.length}`))
      : "";
  return el(
    "div",
    { id: name },
    el("div", { class: "table" }, el("table", {}, el("thead", {}, el("tr", {}, ...head)), body)),
    more,
  );
}
