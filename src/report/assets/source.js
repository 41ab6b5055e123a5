// A source file, with the time of each line.
"use strict";
/* global el, seconds, data, walkStacks */
/* exported sourceView */

function sourceView() {
  const files = Object.keys(data.sources);
  let place = { file: files[0], line: 0 };

  /** @type {(time: number, most: number) => HTMLElement} */
  const timeCell = (time, most) => el("td", { class: "number time", style: `--share:${(100 * time) / most}%` }, time > 0 ? seconds(time) : "");

  /** @param {Float64Array} weights */
  function listing(weights) {
    /** @type {Map<number, {own: number, total: number}>} */
    const times = new Map();
    const lineAt = (/** @type {number} */ node) => {
      const frame = data.stacks.frames[data.stacks.frameOf[node]];
      return frame.file === place.file ? frame.line : 0;
    };
    walkStacks(weights, lineAt, (line, node, total, isOutermost) => {
      const site = data.sites[data.siteOf[node]];
      if (line && isOutermost) times.set(line, { own: times.get(line)?.own ?? 0, total: (times.get(line)?.total ?? 0) + total });
      const time = site.file === place.file && times.get(site.line);
      if (time) time.own += weights[node];
    });
    const most = Math.max(1e-9, ...[...times.values()].map((time) => time.total));
    const hottest = [...times].sort((a, b) => b[1].own - a[1].own)[0]?.[0];
    const { text, note } = data.sources[place.file];
    const lines = text?.replace(/^\uFEFF/, "").split(/\r\n|\n|\r/) ?? [];
    const numbers = new Set([...lines.map((_, index) => index + 1), ...times.keys()]);
    const body = el("tbody");
    for (const number of [...numbers].sort((a, b) => a - b)) {
      const { own, total } = times.get(number) ?? { own: 0, total: 0 };
      const cells = [timeCell(own, most), timeCell(total, most), el("td", { class: "number" }, String(number)), el("td", {}, lines[number - 1] ?? "")];
      body.append(el("tr", { class: number === (place.line || hottest) ? "picked" : "" }, ...cells));
    }
    const head = ["Own", "Total", "Line", ""].map((title) => el("th", { class: title && "number" }, title));
    const code = el("div", { class: "code", tabindex: 0 }, el("table", {}, el("thead", {}, el("tr", {}, ...head)), body));
    requestAnimationFrame(() => {
      const picked = code.querySelector("tr.picked");
      if (picked instanceof HTMLElement) code.scrollTop = picked.offsetTop - code.clientHeight / 3;
    });
    return note ? [el("p", { class: "warning" }, note), code] : [code];
  }

  return {
    /** @type {OpenSource} */
    goTo(file, line) {
      if (files.includes(file)) place = { file, line };
    },
    /** @type {View} */
    view(weights) {
      if (!files.length) return el("p", { class: "empty" }, "This page holds no source files.");
      const holder = el("div", { id: "source" }, ...listing(weights));
      const change = () => {
        place = { file: files[chooser.selectedIndex], line: 0 };
        holder.replaceChildren(...listing(weights));
      };
      const chooser = el("select", { "aria-label": "File", change }, ...files.map((file) => el("option", {}, file)));
      chooser.selectedIndex = files.indexOf(place.file);
      const hint = el("span", { class: "faint" }, "A line's own time includes the libraries that it calls; its total also your functions.");
      return el("div", {}, el("div", { class: "bar" }, chooser, hint), holder);
    },
  };
}
