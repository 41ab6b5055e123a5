// The values of the curves beneath the timeline.
import { bytes, percent } from "../../export/assets/dom.js";
import { data, unpack } from "./model.js";
import { selectedRows, selection } from "./selection.js";
/** @import { Row } from "./model.js" */
/** @import { Curve } from "./timeline_drawing.js" */

/** @param {Row} row Gives the processes of the row's chosen threads, or none if all of it is chosen. */
function chosenProcesses(row) {
  const places = [...(selection().chosen.get(row) ?? [])];
  return [...new Set(places.map((place) => row.threads[place].process))].filter(Boolean);
}

/** @param {number} index A place in a row's `curves`. */
function sumsByHost(index) {
  /** @type {Map<string | undefined, {values: Float64Array, cores: number}>} */
  const hosts = new Map();
  for (const row of selectedRows().filter(({ lane }) => lane)) {
    const host = hosts.get(row.host) ?? { values: new Float64Array(data.bins), cores: 0 };
    hosts.set(row.host, host);
    host.cores = Math.max(host.cores, row.cores ?? 0);
    const processes = chosenProcesses(row);
    for (const curves of processes.length
      ? processes.map((process) => row.processCurves?.[process])
      : [row.curves]) {
      unpack(curves?.[index] ?? "").forEach((value, bin) => (host.values[bin] += value));
    }
  }
  return [...hosts.values()];
}

export function currentCurves() {
  /** @type {Omit<Curve, "values">[]} */
  const KINDS = [
    { label: "CPU", show: (value) => `${(value / 100).toFixed(1)} cores` },
    { label: "Memory", show: (value) => bytes(value * 2 ** 20) },
    { label: "I/O", show: (value) => `${bytes(value * 1024)}/s` },
  ];
  /** @type {Curve[]} */
  const curves = KINDS.map((kind, index) => {
    const values = new Float64Array(data.bins);
    for (const host of sumsByHost(index)) {
      // The kernel counts CPU time in steps of 10 ms, so a short bin can seem to have more than is there.
      const most = kind.label === "CPU" && host.cores ? 100 * host.cores : Infinity;
      host.values.forEach((value, bin) => (values[bin] += Math.min(most, value)));
    }
    return { ...kind, values };
  });
  for (const { label, isBytes, values } of data.gpuCurves)
    curves.push({
      label,
      values,
      top: isBytes ? 0 : 100,
      show: isBytes ? bytes : (value) => percent(value, 100),
    });
  return curves;
}

export function describeCurves() {
  const MOST_NAMES = 4;
  const names = [...selection().chosen.keys()].flatMap((row) =>
    chosenProcesses(row).length ? chosenProcesses(row) : [row.label],
  );
  const more = names.length > MOST_NAMES ? ` and ${names.length - MOST_NAMES} more` : "";
  const whose = names.length
    ? `${names.slice(0, MOST_NAMES).join(", ")}${more}, with all threads`
    : "all processes together";
  return `The curves of CPU, memory and I/O are of ${whose}.`;
}
