// The view of MPI and GPU calls: their time, what they wait for, and the messages.
import { bytes, el, seconds } from "../../export/assets/dom.js";
import { checkbox, state } from "../../export/assets/state.js";
import { messageMatrix } from "./matrix.js";
import { data, rows } from "./model.js";
import { sortableTable, stackedBar, subheading } from "./page.js";
import { selectedRows, selection, weigh } from "./selection.js";
import { sourceLink } from "./tables.js";
/** @import { Column } from "./page.js" */
/** @import { Chain, Messages, MpiCall, Row, Site } from "./model.js" */
/** @import { View } from "./tables.js" */

/** @param {Row[]} among */
function callsOf(among) {
  /** @type {Map<string, {site: Site, byRow: Map<Row, number>}>} */
  const calls = new Map();
  const entries = data.sites.map((site) => {
    const key = `${site.call}\n${site.file}\n${site.line}`;
    if (site.call && !calls.has(key)) calls.set(key, { site, byRow: new Map() });
    return calls.get(key)?.byRow;
  });
  weigh((row, stack, time) => {
    const byRow = entries[data.siteOf[stack]];
    byRow?.set(row, (byRow.get(row) ?? 0) + time);
  }, among);
  return [...calls.values()]
    .filter(({ byRow }) => byRow.size)
    .map(({ site, byRow }) => {
      const times = [...byRow].sort((a, b) => a[1] - b[1]);
      return {
        site,
        least: times[0],
        most: times[times.length - 1],
        ranks: times.length,
        total: times.reduce((sum, [, time]) => sum + time, 0),
      };
    });
}

function callsOfSelection() {
  const own = callsOf(selectedRows());
  // A straggler makes no call while it is late, and it is the others' calls that show the harm.
  const all = own.length ? own : callsOf(rows.filter((row) => !selection().chosen.has(row)));
  const hint =
    own.length || !all.length
      ? "Of the selection, summed over its ranks."
      : "The selected ranks are in no call then. These are the other ranks' calls.";
  /** @type {Column<(typeof all)[number]>[]} */
  const columns = [
    { title: "Total", key: (row) => row.total, show: (row) => seconds(row.total) },
    { title: "Ranks", key: (row) => row.ranks, show: (row) => String(row.ranks) },
    { title: "Least", key: (row) => row.least[1], show: (row) => seconds(row.least[1]) },
    {
      title: "Mean",
      key: (row) => row.total / row.ranks,
      show: (row) => seconds(row.total / row.ranks),
    },
    { title: "Most", key: (row) => row.most[1], show: (row) => seconds(row.most[1]) },
    { title: "Most on", key: (row) => row.most[0].label, show: (row) => row.most[0].label },
    { title: "Call", key: (row) => row.site.call, show: (row) => row.site.call },
    { title: "Line", key: (row) => row.site.label, show: (row) => sourceLink(row.site) },
  ];
  const table = all.length
    ? sortableTable(
        "calls",
        columns,
        all.sort((a, b) => b.total - a.total),
        10,
      )
    : el("p", { class: "empty" }, "No such call is in the selection.");
  return [subheading("Time in each call", hint), table];
}

function waitingAndTransfer() {
  const { calls } = data.mpi;
  if (!calls.length) return [];
  /** @type {(call: MpiCall, time: number | null) => string} */
  const part = ({ inferred }, time) =>
    time === null ? "unknown" : `${inferred ? "~" : ""}${seconds(time)}`;
  /** @type {Column<MpiCall>[]} */
  const columns = [
    { title: "Waiting", key: (call) => call.wait_s ?? -1, show: (call) => part(call, call.wait_s) },
    {
      title: "Transfer",
      key: (call) => call.transfer_s ?? -1,
      show: (call) => part(call, call.transfer_s),
    },
    {
      title: "Split",
      key: (call) => call.seconds,
      show: (call) =>
        stackedBar(
          [
            ["mpi", call.wait_s ?? 0],
            ["io", call.transfer_s ?? 0],
          ],
          calls[0].seconds,
        ),
    },
    {
      title: "Size",
      key: (call) => call.bytes ?? -1,
      show: (call) => (call.bytes === null ? "-" : bytes(call.bytes)),
    },
    { title: "Call", key: (call) => call.site.call, show: (call) => call.site.call },
    { title: "Line", key: (call) => call.site.label, show: (call) => sourceLink(call.site) },
  ];
  if (data.jobCount > 1)
    columns.push({ title: "Job", key: (call) => call.job, show: (call) => String(call.job + 1) });
  const hint = `Of the whole run, summed over ranks. Purple waits for a late rank or a core, and green moves data.${calls.some((call) => call.inferred) ? " ~ is inferred, since the peers are not known." : ""}`;
  return [subheading("Waiting against transfer", hint), sortableTable("split", columns, calls, 10)];
}

/** @param {Chain} chain */
function chainItem({ seconds: time, waiters, wait, passedOn, late, cause, inferred }) {
  const step = (/** @type {(Node | string)[]} */ ...parts) =>
    el("span", { class: "step" }, ...parts);
  const steps = [
    step(`${waiters} in ${wait.call} at `, sourceLink(wait)),
    passedOn ? step("for a rank that waits itself") : "",
    step("for ", el("strong", {}, late), " in ", sourceLink(cause), inferred ? " (inferred)" : ""),
  ];
  return el(
    "li",
    {},
    el("span", { class: "amount" }, seconds(time)),
    el("span", { class: "steps" }, ...steps),
  );
}

/** @type {(messages: Messages, job: number, option: HTMLElement | string) => Node[]} */
const messageParts = (messages, job, option) => {
  const { sizes, pairs, pairCount, complete } = messages;
  if (!sizes.length) return [el("p", { class: "faint" }, "No point-to-point message was sent.")];
  const most = Math.max(...sizes.map(({ count }) => count));
  /** @type {Column<Messages["sizes"][number]>[]} */
  const sizeColumns = [
    {
      title: "Size",
      key: (size) => size.least,
      show: (size) =>
        size.least === size.most
          ? bytes(size.least)
          : `${bytes(size.least)} to under ${bytes(size.most + 1)}`,
    },
    { title: "Messages", key: (size) => size.count, show: (size) => String(size.count) },
    {
      title: "Share",
      key: (size) => size.count,
      show: (size) => stackedBar([["accent", size.count]], most),
    },
    { title: "Bytes", key: (size) => size.bytes, show: (size) => bytes(size.bytes) },
  ];
  /** @type {Column<number[]>[]} */
  const pairColumns = ["From", "To", "Messages", "Bytes"].map((title, at) => ({
    title,
    key: (pair) => pair[at],
    show: (pair) => (at === 3 ? bytes : String)(pair[at]),
  }));
  const cut =
    pairCount > pairs.length
      ? el(
          "p",
          { class: "faint", id: `more-pairs${job}` },
          `These are the ${pairs.length} largest of ${pairCount} pairs. The matrix and \`report --json\` have them all.`,
        )
      : "";
  const tables = el(
    "div",
    {},
    sortableTable(`sizes${job}`, sizeColumns, sizes),
    el("br"),
    sortableTable(`pairs${job}`, pairColumns, pairs, 8),
    cut,
  );
  const warning = el(
    "p",
    { class: "warning" },
    "Some messages could not be counted, so these figures are too low.",
  );
  const matrix = el(
    "div",
    {},
    option,
    messageMatrix(messages, state.flag("byCount"), `matrix ${job}`),
  );
  return [...(complete ? [] : [warning]), el("div", { class: "beside even" }, matrix, tables)];
};

/** @returns {View} */
export function mpiView() {
  const element = el("div", { id: "mpi" });
  const options = data.mpi.jobs.map(() => checkbox("Colour by the number of messages", "byCount"));

  function draw() {
    element.replaceChildren(...callsOfSelection(), ...waitingAndTransfer());
    data.mpi.jobs.forEach(({ chains, messages }, job) => {
      const suffix = data.jobCount > 1 ? `, job ${job + 1}` : "";
      if (chains.length)
        element.append(
          subheading(
            `From a wait to its cause${suffix}`,
            "Of the whole run, summed over the waiting ranks.",
          ),
          el("ul", { class: "chains" }, ...chains.map(chainItem)),
        );
      if (messages)
        element.append(
          subheading(`Point-to-point messages${suffix}`, "Exact counts, of the whole run."),
          ...messageParts(messages, job, options[job]),
        );
    });
    if (data.mpi.calls.length && !data.mpi.jobs.some(({ messages }) => messages)) {
      element.append(
        el(
          "p",
          { class: "faint" },
          "Message sizes and the rank-to-rank matrix need `pysample record --mpi`, and a report without --from or --to.",
        ),
      );
    }
  }

  return { element, draw };
}
