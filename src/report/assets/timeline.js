// The timeline, which the mouse and the keyboard zoom and select from.
import { el, hideTip, percent, seconds, showTip } from "../../export/assets/dom.js";
import { checkbox, state } from "../../export/assets/state.js";
import { data, forEachCell, functionAt, unpack } from "./model.js";
import { heading } from "./page.js";
import { rangeOf, rangeText, rowsText, select, selection, timeAt } from "./selection.js";
import { currentCurves, describeCurves } from "./timeline_curves.js";
import { GUTTER, drawCurves, drawLanes } from "./timeline_drawing.js";
import {
  addShares,
  currentLanes,
  hasFewRows,
  isLaneChosen,
  pathShares,
  timedRows,
} from "./timeline_lanes.js";
/** @import { Curve, Scene } from "./timeline_drawing.js" */
/** @import { Lane } from "./timeline_lanes.js" */

/** @type {(lane: Lane, bin: number) => string} */
const describeLane = (lane, bin) => {
  const { row, label, depth, threads, shares, tasks } = lane;
  /** @type {Map<number, number>} */
  const times = new Map();
  const sums = addShares(shares, bin, bin + 1);
  const whole = sums.reduce((a, b) => a + b, 0);
  // A tick stands for the time since the one before it, so a bin without a tick has the next one's stack.
  for (let to = bin + 1; whole > 0 && !times.size && to <= bin + 2 * data.bins; to += to - bin) {
    forEachCell(row, threads && new Set(threads), { from: bin, to }, (stack, time) =>
      times.set(stack, (times.get(stack) ?? 0) + time),
    );
  }
  const stack = [...times].sort((a, b) => b[1] - a[1])[0]?.[0];
  const [site, inner] = stack
    ? [data.sites[data.siteOf[stack]], data.functions[functionAt(data.stacks.hotspotOf[stack])]]
    : [];
  const places = [
    site?.file && site.label,
    site?.call || ((!site?.file || inner?.file !== site.file) && inner?.label),
  ].filter(Boolean);
  return [
    `${depth ? `${row.label}, ` : ""}${label} at ${seconds(timeAt(bin))}`,
    tasks?.[bin] && `Task ${data.tasks[tasks[bin] - 1].name}`,
    places.length && `Mostly in ${places.join(" > ")}`,
    pathShares(lane)?.[bin] && "On the critical path",
    ...data.activities.map(
      (activity, kind) => sums[kind] && `${activity.label} ${percent(sums[kind], whole)}`,
    ),
  ]
    .filter(Boolean)
    .join("\n");
};

/** @type {(lane: Lane, adds: boolean) => void} Choosing what is chosen already takes it back. */
const chooseLane = ({ row, threads }, adds) => {
  const before = selection().chosen.get(row);
  const isChosen = threads ? threads.every((place) => before?.has(place)) : before === null;
  const isAlone = selection().chosen.size === 1 && (!threads || before?.size === threads.length);
  const chosen = new Map(adds ? selection().chosen : []);
  const places = new Set(adds ? before : []);
  const removes = isChosen && (adds || isAlone);
  for (const place of threads ?? []) places[removes ? "delete" : "add"](place);
  if (threads ? places.size : !removes) chosen.set(row, threads && places);
  else chosen.delete(row);
  select(rowsText(chosen));
};

export function timeline() {
  const MOST_HEIGHT = 420;
  const LABELLED_HEIGHT = 14;
  const LONGEST_CLICK = 3; // A drag of up to this many pixels counts as a click.
  const FEWEST_BINS = Math.min(8, data.bins);
  const STEPS = 50; // The arrow keys cross the timeline in this many steps.

  /** @type {{from: number, to: number} | null} While the mouse is down. */
  let dragged = null;
  const cursor = { lane: 0, bin: 0, anchor: 0 };
  /** @type {Curve[]} */
  let curves = [];

  /** @type {(id: string, label: string) => HTMLCanvasElement} */
  const canvas = (id, label) =>
    el("canvas", {
      id,
      tabindex: 0,
      role: "application",
      "aria-label": label,
      "aria-describedby": "timeline-keys",
    });
  const [lanesCanvas, curvesCanvas] = [
    canvas("lanes", "What each rank does over time"),
    canvas("curves", "CPU, memory and I/O over time"),
  ];
  const spacer = el("div", {}, lanesCanvas);
  const scroller = el("div", { class: "lanes", scroll: () => draw() }, spacer);
  const curvesNote = el("p", { class: "faint", id: "curves-note" });
  const legend = el("div", { class: "bar faint", id: "legend" });

  function span() {
    const { from, to } = rangeOf("left", "right");
    const first = Math.min(data.bins - 1, Math.round(from));
    return { from: first, to: Math.max(first + 1, Math.round(to)) };
  }

  function layout() {
    const lanes = currentLanes();
    // A lane beneath a rank needs its label, so such lanes scroll instead of growing thinner.
    // So do all lanes when a few ranks are chosen, which could otherwise not be told apart.
    const { size } = selection().chosen;
    const thinnest =
      lanes.length > timedRows.length || (size > 0 && size <= MOST_HEIGHT / LABELLED_HEIGHT)
        ? LABELLED_HEIGHT
        : 1;
    const laneHeight = Math.max(thinnest, Math.min(24, Math.floor(MOST_HEIGHT / lanes.length)));
    const height = Math.min(lanes.length, Math.floor(MOST_HEIGHT / laneHeight)) * laneHeight;
    return {
      laneHeight,
      height,
      first: Math.min(
        lanes.length - height / laneHeight,
        Math.round(scroller.scrollTop / laneHeight),
      ),
    };
  }

  /** @param {number} bin */
  function xOf(bin) {
    const { from, to } = span();
    return GUTTER + ((bin - from) / (to - from)) * (scroller.clientWidth - GUTTER);
  }

  function draw() {
    scroller.style.maxHeight = `${layout().height}px`;
    spacer.style.height = `${currentLanes().length * layout().laneHeight}px`;
    const width = scroller.clientWidth;
    if (width <= GUTTER) return;
    curvesCanvas.style.width = `${width}px`;
    const [shown, left, step] = [span(), xOf(0), xOf(1) - xOf(0)];
    const hasKeyboard =
      lanesCanvas.matches(":focus-visible") || curvesCanvas.matches(":focus-visible");
    /** @type {Scene} */
    const scene = {
      span: shown,
      range: dragged ?? selection(),
      xOf: (bin) => left + bin * step,
      width,
      cursor: hasKeyboard ? cursor : null,
    };
    // The labels are the canvas's text, for readers that cannot see it.
    lanesCanvas.textContent = drawLanes(lanesCanvas, currentLanes(), layout(), scene).join("\n");
    drawCurves(curvesCanvas, curves, scene);
  }

  function drawLegend() {
    const sums = data.activities.map(() => 0);
    for (const row of timedRows) {
      const threads = selection().chosen.size ? selection().chosen.get(row) : null;
      const lanes =
        threads === null
          ? [row.lane]
          : [...(threads ?? [])].map((place) => row.threads[place].lane);
      for (const lane of lanes) addShares(unpack(lane), selection().from, selection().to, sums);
    }
    const whole = sums.reduce((a, b) => a + b, 0);
    const keys = data.activities.map(({ key, label }, kind) =>
      ["gpu", "unknown", "gil"].includes(key) && !sums[kind]
        ? ""
        : el(
            "span",
            {},
            el("span", { class: "swatch", style: `background:var(--${key})` }),
            `${label} ${percent(sums[kind], whole)}`,
          ),
    );
    const path = timedRows.some((row) => row.path.length)
      ? el("span", {}, el("span", { class: "swatch path" }), "critical path")
      : "";
    legend.replaceChildren(...keys, path);
  }

  /** @type {(from: number, to: number, series?: string) => void} */
  const zoomTo = (from, to, series) => {
    const bins = Math.max(FEWEST_BINS, Math.min(data.bins, Math.round(to - from)));
    const first = Math.max(0, Math.min(data.bins - bins, Math.round((from + to - bins) / 2)));
    const [left, right] = [first, first + bins].map((bin) => (bins < data.bins ? timeAt(bin) : ""));
    state.set({ left, right }, { series });
  };
  /** @type {(bin: number, factor: number, series?: string) => void} */
  const zoomAround = (bin, factor, series) =>
    zoomTo(bin - (bin - span().from) * factor, bin + (span().to - bin) * factor, series);
  /** @type {(a: number, b: number, series?: string) => void} */
  const selectBins = (a, b, series) => select(rangeText(Math.min(a, b), Math.max(a, b)), series);

  /** @type {(lane: Lane | undefined, bin: number) => string} */
  const describe = (lane, bin) =>
    lane
      ? describeLane(lane, bin)
      : [
          seconds(timeAt(bin)),
          ...curves.map(
            ({ label, show, values }) =>
              `${label} ${values[bin] >= 0 ? show(values[bin]) : "unknown"}`,
          ),
        ].join("\n");

  /** @param {MouseEvent} event */
  function binUnder(event) {
    const { from, to } = span();
    const share =
      (event.clientX - scroller.getBoundingClientRect().left - GUTTER) /
      (scroller.clientWidth - GUTTER);
    return from + Math.max(0, Math.min(1, share)) * (to - from);
  }
  const laneUnder = (/** @type {MouseEvent} */ event) =>
    event.target === lanesCanvas
      ? currentLanes()[layout().first + Math.floor(event.offsetY / layout().laneHeight)]
      : undefined;

  /** @param {PointerEvent} event */
  function point(event) {
    if (dragged) {
      dragged.to = binUnder(event);
      draw();
    }
    showTip(
      describe(laneUnder(event), Math.min(span().to - 1, Math.floor(binUnder(event)))),
      event.clientX,
      event.clientY,
    );
  }

  /** @param {PointerEvent} event */
  function release(event) {
    if (!dragged) return;
    const [from, to, lane] = [dragged.from, binUnder(event), laneUnder(event)];
    dragged = null;
    if (Math.abs(xOf(to) - xOf(from)) > LONGEST_CLICK) selectBins(from, to);
    else if (lane) chooseLane(lane, event.ctrlKey || event.shiftKey || event.metaKey);
    else draw();
  }

  /** @param {WheelEvent} event */
  function wheel(event) {
    const { from, to } = span();
    const shift = Math.sign(event.deltaX) * Math.ceil((to - from) / STEPS);
    if (event.ctrlKey) zoomAround(binUnder(event), event.deltaY < 0 ? 0.8 : 1.25, "wheel");
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY) && to - from < data.bins)
      zoomTo(from + shift, to + shift, "wheel");
    else return;
    event.preventDefault();
  }

  /** @param {EventTarget | null} target Brings the cursor into view, and describes what is there. */
  function showCursor(target) {
    const { laneHeight, height, first } = layout();
    cursor.lane = Math.max(0, Math.min(currentLanes().length - 1, cursor.lane));
    cursor.bin = Math.max(span().from, Math.min(span().to - 1, cursor.bin));
    scroller.scrollTop = Math.max(
      (cursor.lane + 1) * laneHeight - height,
      Math.min(cursor.lane, first) * laneHeight,
    );
    draw();
    const isOnLanes = target === lanesCanvas;
    const { left, top } = (isOnLanes ? lanesCanvas : curvesCanvas).getBoundingClientRect();
    const y = isOnLanes ? (cursor.lane - layout().first) * laneHeight : 0;
    showTip(
      describe(isOnLanes ? currentLanes()[cursor.lane] : undefined, cursor.bin),
      left + xOf(cursor.bin),
      top + y,
    );
  }

  /** @type {(direction: number, selects: boolean) => void} */
  const stepCursor = (direction, selects) => {
    const { from, to } = span();
    const step = direction * Math.ceil((to - from) / STEPS);
    cursor.bin = Math.max(0, Math.min(data.bins - 1, cursor.bin + step));
    if (cursor.bin < from || cursor.bin >= to) zoomTo(from + step, to + step, "timeline keys");
    if (selects)
      selectBins(
        Math.min(cursor.anchor, cursor.bin),
        Math.max(cursor.anchor, cursor.bin) + 1,
        "timeline keys",
      );
    else cursor.anchor = cursor.bin;
  };

  /** @param {KeyboardEvent} event */
  function press(event) {
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowLeft: () => stepCursor(-1, event.shiftKey),
      ArrowRight: () => stepCursor(1, event.shiftKey),
      ArrowUp: () => cursor.lane--,
      ArrowDown: () => cursor.lane++,
      Enter: () =>
        event.target === lanesCanvas && chooseLane(currentLanes()[cursor.lane], event.shiftKey),
      "+": () => zoomAround(cursor.bin, 0.5, "timeline keys"),
      "-": () => zoomAround(cursor.bin, 2, "timeline keys"),
    };
    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
    showCursor(event.target);
  }

  for (const target of [lanesCanvas, curvesCanvas]) {
    target.addEventListener("pointerdown", (event) => {
      dragged = { from: binUnder(event), to: binUnder(event) };
      target.setPointerCapture(event.pointerId);
    });
    target.addEventListener("pointermove", point);
    target.addEventListener("pointerup", release);
    target.addEventListener("pointercancel", () => (dragged = null));
    target.addEventListener("pointerleave", hideTip);
    target.addEventListener("wheel", wheel, { passive: false });
    target.addEventListener("keydown", press);
    target.addEventListener("focus", () => target.matches(":focus-visible") && showCursor(target));
    target.addEventListener("blur", () => {
      hideTip();
      draw();
    });
  }

  const hasRange = () => selection().to - selection().from < data.bins;
  const middle = () => (span().from + span().to) / 2;
  const zoomIn = el("button", {
    id: "zoom-in",
    class: "plain",
    click: () =>
      hasRange() ? zoomTo(selection().from, selection().to) : zoomAround(middle(), 0.5),
  });
  const zoomOut = el(
    "button",
    { id: "zoom-out", class: "plain", click: () => zoomTo(0, data.bins) },
    "Whole run",
  );

  function scrollToChosen() {
    const { laneHeight, height, first } = layout();
    const lanes = currentLanes();
    if (lanes.slice(first, first + height / laneHeight).some(isLaneChosen)) return;
    spacer.style.height = `${lanes.length * laneHeight}px`;
    scroller.style.maxHeight = `${height}px`;
    scroller.scrollTop = lanes.findIndex(isLaneChosen) * laneHeight - height / 2;
  }

  /** @type {ReturnType<typeof selection> | undefined} */
  let drawnSelection;
  state.onChange(() => {
    if (drawnSelection !== selection()) {
      [curves, drawnSelection] = [currentCurves(), selection()];
      curvesNote.textContent = describeCurves();
      drawLegend();
      scrollToChosen();
    }
    zoomIn.textContent = hasRange() ? "Zoom to range" : "Zoom in";
    zoomOut.setAttribute("aria-disabled", String(span().to - span().from === data.bins));
    draw();
  });

  const options = [
    timedRows.some((row) => row.tasks) ? checkbox("Tasks", "taskLanes", hasFewRows) : "",
    timedRows.some((row) => row.threads.length) ? checkbox("Threads", "threadLanes") : "",
  ];
  const keys =
    "Keys: arrows move, Shift and arrows select a range, Enter picks a row, + and - zoom. Ctrl and the wheel zoom too.";
  const head = heading(
    "Timeline",
    "Drag for a range; click a row, with Shift for several.",
    ...options,
    zoomIn,
    zoomOut,
  );
  return el(
    "div",
    {},
    head,
    legend,
    scroller,
    curvesCanvas,
    curvesNote,
    el("p", { id: "timeline-keys", class: "faint" }, keys),
  );
}
