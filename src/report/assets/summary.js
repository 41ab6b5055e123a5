// The top of the report: each job's figures, and the findings.
import { el, percent, seconds } from "../../export/assets/dom.js";
import { state } from "../../export/assets/state.js";
import { data, forEachCell, rows } from "./model.js";
import { figureTile, heading } from "./page.js";
import { rowsText, timeAt } from "./selection.js";
/** @import { Finding, JobSummary, Row } from "./model.js" */

/** @type {(job: JobSummary, index: number) => HTMLElement} */
const jobTiles = ({ command, size, real, cpu, efficiency }, index) => {
  const rounded = (/** @type {string} */ key) => Math.round(100 * (efficiency[key] ?? 0));
  const share = (/** @type {string} */ key) =>
    efficiency[key] === null
      ? `${rounded(`${key}_low`)}–${rounded(`${key}_high`)}%`
      : `${rounded(key)}%`;
  const tiles = [
    figureTile(seconds(real), "wall time", size),
    figureTile(seconds(cpu), "CPU time", "summed over all processes"),
  ];
  if (efficiency.parallel_low !== null) {
    tiles.push(
      figureTile(share("parallel"), "parallel efficiency", "time outside MPI, after start-up"),
      figureTile(share("load_balance"), "load balance", "mean work against the most"),
      figureTile(share("communication"), "communication", "most work against the run"),
    );
  }
  return el(
    "div",
    {},
    el("p", { class: "command" }, `${data.jobCount > 1 ? `Job ${index + 1}: ` : ""}${command}`),
    el("div", { class: "tiles" }, ...tiles),
  );
};

/** @type {(chosen: Row[], finding: Finding) => Record<string, string>} From when until when these rows are at the finding's line. */
const timesAtLine = (chosen, { file, line }) => {
  const isThere = data.sites.map((site) => site.file === file && site.line === line);
  let [from, to] = [data.bins, 0];
  for (const row of chosen) {
    forEachCell(row, null, { from: 0, to: data.bins }, (stack, _, __, ___, left, right) => {
      if (isThere[data.lineSiteOf[stack]]) [from, to] = [Math.min(from, left), Math.max(to, right)];
    });
  }
  return {
    from: from < to && from > 0 ? timeAt(from).toFixed(6) : "",
    to: from < to && to < data.bins ? timeAt(to).toFixed(6) : "",
  };
};

/** @type {(finding: Finding, index: number) => HTMLElement} */
const findingButton = (finding, index) => {
  const click = () => {
    const chosen = rows.filter(
      (row) =>
        finding.jobs.includes(row.job) && (row.rank === null || finding.ranks.includes(row.rank)),
    );
    const { file, line } = finding;
    /** @type {Record<string, string | number>} */
    const place = file in data.sources ? { tab: "Source", file, line } : {};
    state.set(
      {
        finding: index,
        ...rowsText(new Map(chosen.map((row) => [row, null]))),
        ...timesAtLine(chosen, finding),
        ...place,
      },
      { focus: "views" },
    );
  };
  const real = finding.jobs.length === 1 ? data.jobs[finding.jobs[0]]?.real : undefined;
  const saving = `could save up to ${seconds(finding.saving)}${real ? `, ${percent(Math.min(finding.saving, real), real)} of the wall time` : ""}`;
  const kind = el(
    "span",
    {},
    el("strong", {}, finding.pattern ? `${finding.kind} (${finding.pattern})` : finding.kind),
    data.jobCount > 1 && finding.jobs.length === 1 ? ` in job ${finding.jobs[0] + 1}` : "",
    el("br"),
    el("span", { class: "saving" }, finding.saving > 0 && finding.kind !== "stuck" ? saving : ""),
  );
  const code = (/** @type {string} */ text) => el("code", {}, text);
  const button = el(
    "button",
    { class: "finding", click },
    kind,
    el(
      "span",
      {},
      finding.message,
      code(finding.source),
      el("span", { class: "faint" }, finding.remedy),
      code(finding.rewrite),
    ),
  );
  state.onChange(() =>
    button.setAttribute("aria-pressed", String(state.number("finding", -1) === index)),
  );
  return button;
};

export function summarySection() {
  const more =
    data.jobCount > data.jobs.length
      ? el("p", { class: "faint" }, `And ${data.jobCount - data.jobs.length} more jobs.`)
      : "";
  const findings = data.findings.length
    ? data.findings.map(findingButton)
    : [el("p", {}, data.verdict)];
  const blindSpots = data.jobs.flatMap((job, index) =>
    job.blindSpots.map((note) =>
      el("p", {}, data.jobCount > 1 ? `Job ${index + 1}: ${note}` : note),
    ),
  );
  const hint = data.findings.length ? "Click one for its ranks, time and line." : "";
  return el(
    "section",
    { id: "summary" },
    ...data.jobs.map(jobTiles),
    more,
    el("div", { id: "findings" }, heading("Findings", hint), ...findings, ...blindSpots),
  );
}
