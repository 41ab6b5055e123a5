// Puts the report's page together.
"use strict";
/* global el, seconds, showAmountsAs, pageHeader, data, rows, selection, select, onSelect, weightsOf, spanOfLine */
/* global timeline, flameView, functionView, bottomUpView, mpiView, taskView, sourceView */

(() => {
  const { sampleSeconds } = data;
  if (sampleSeconds) showAmountsAs((value) => `${Math.round(value / sampleSeconds)} samples`);
  const hasTimes = rows.some((row) => row.lane);
  const source = sourceView();
  /** @type {OpenSource} */
  const openSource = (file, line) => {
    source.goTo(file, line);
    showView("Source");
  };
  /** @type {Record<string, View>} */
  const views = { "Flame graph": flameView(), Functions: functionView(openSource), "Bottom-up": bottomUpView() };
  const kinds = new Set(data.sites.filter((site) => site.call).map((site) => (site.call.startsWith("MPI_") ? "MPI" : "GPU")));
  if (kinds.size) views[[...kinds].sort().reverse().join(" and ")] = mpiView(openSource);
  if (data.tasks.length) views.Tasks = taskView;
  views.Source = source.view;

  const names = Object.keys(views);
  const panel = el("div", { role: "tabpanel" });
  const tabs = names.map((name, index) => {
    const keydown = (/** @type {KeyboardEvent} */ event) => {
      const step = event.key === "ArrowRight" ? 1 : event.key === "ArrowLeft" ? names.length - 1 : 0;
      if (!step) return;
      tabs[(index + step) % names.length].focus();
      showView(names[(index + step) % names.length]);
    };
    return el("button", { role: "tab", click: () => showView(name), keydown }, name);
  });
  let current = names[0];
  let weights = weightsOf();

  /** @param {string} name */
  function showView(name) {
    current = name;
    tabs.forEach((tab, index) => {
      tab.setAttribute("aria-selected", String(names[index] === name));
      tab.tabIndex = names[index] === name ? 0 : -1;
    });
    const isEmpty = !weights.some((weight) => weight > 0);
    panel.replaceChildren(isEmpty ? el("p", { class: "empty" }, "No samples are in the selection. Widen it, or show everything.") : views[name](weights));
  }

  /** @param {Finding} finding */
  function findingButton(finding) {
    const click = () => {
      const chosen = rows.filter((row) => finding.jobs.includes(row.job) && (row.rank === null || finding.ranks.includes(row.rank)));
      source.goTo(finding.file, finding.line);
      if (finding.file in data.sources) current = "Source";
      select({ rows: new Set(chosen), ...spanOfLine(chosen, finding.file, finding.line) });
      button.setAttribute("aria-pressed", "true");
    };
    const kind = el("span", {}, el("strong", {}, finding.kind), el("br"), el("span", { class: "faint" }, finding.saving > 0 && finding.kind !== "stuck" ? `saves up to ${seconds(finding.saving)}` : ""));
    const text = el("span", {}, finding.message, el("br"), el("span", { class: "faint" }, finding.remedy));
    const button = el("button", { class: "finding", "aria-pressed": "false", click }, kind, text);
    onSelect(() => button.setAttribute("aria-pressed", "false"));
    return button;
  }

  /** The selection, as fields that a keyboard can set. */
  function selectionBar() {
    const toBin = (/** @type {HTMLInputElement} */ field) => Math.max(0, Math.min(data.bins, ((field.valueAsNumber - data.start) / data.seconds) * data.bins));
    const from = el("input", { id: "from", type: "number", step: "any", change: () => select({ from: toBin(from) || 0 }) });
    const to = el("input", { id: "to", type: "number", step: "any", change: () => select({ to: to.value ? toBin(to) : data.bins }) });
    const change = () => {
      const ranges = ranks.value.split(",").filter((part) => part.trim()).map((part) => part.split("-").map(Number));
      const chosen = rows.filter(({ rank }) => rank !== null && ranges.some(([first, last = first]) => rank >= first && rank <= last));
      const isList = /^(\s*(\d+(\s*-\s*\d+)?\s*)?(,|$))*$/.test(ranks.value);
      ranks.setCustomValidity(!isList || (ranges.length && !chosen.length) ? "No such rank. Type a list such as 0,4-7." : "");
      if (ranks.reportValidity()) select({ rows: new Set(chosen) });
    };
    const ranks = el("input", { id: "ranks", type: "text", placeholder: "all", change });
    const reset = el("button", { id: "everything", class: "plain", click: () => select({ rows: new Set(), from: 0, to: data.bins }) }, "Show everything");
    const total = el("span", { id: "total", class: "faint grow", "aria-live": "polite" });
    const update = () => {
      [from.value, to.value] = [selection.from, selection.to].map((bin) => (data.start + (bin / data.bins) * data.seconds).toFixed(2));
      ranks.value = [...new Set([...selection.rows].map((row) => row.rank))].join(",");
      reset.disabled = !selection.rows.size && selection.from === 0 && selection.to === data.bins;
      total.textContent = `${seconds(weights.reduce((a, b) => a + b, 0))} in all threads`;
    };
    onSelect(update);
    update();
    const rankField = rows.some((row) => row.rank !== null) ? el("label", {}, "Ranks ", ranks) : "";
    return el("div", { class: "bar" }, rankField, el("label", {}, "From ", from), el("label", {}, "to ", to, " s"), total, reset);
  }

  onSelect(() => {
    weights = weightsOf();
    showView(current);
  });
  const lanes = hasTimes ? timeline() : null;
  const main = el("main");
  const merged = el("p", { id: "merged", class: "faint" }, data.merged.join(" "));
  if (lanes) {
    const none = el("p", { class: "faint" }, data.verdict);
    main.append(
      el("section", { id: "findings" }, el("h2", {}, "Findings"), ...(data.findings.length ? data.findings.map(findingButton) : [none])),
      el("section", {}, lanes.element, merged),
    );
  } else if (data.merged.length) {
    main.append(merged);
  }
  const estimate = "A cProfile file holds only who called whom. Each function's own time is exact, but the stacks are estimated.";
  main.append(
    el("section", { id: "views" }, data.estimated ? el("p", { class: "warning" }, estimate) : "", lanes ? selectionBar() : "", el("div", { role: "tablist" }, ...tabs), panel),
  );
  document.body.append(pageHeader(data.title, data.summary.slice(0, 8), () => lanes?.redraw()), main);
  lanes?.redraw();
  showView(current);
})();
