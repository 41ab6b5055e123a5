// A row for each rank over time, with curves beneath. It sets the selection.
"use strict";
/* global el, seconds, percent, bytes, showTip, hideTip, checkbox, data, rows, selection, unpack, select, onSelect */
/* exported timeline */

function timeline() {
  const GUTTER = 130;
  const FULL = 127; // The share that stands for a whole bin: kWholeBin in page_rows.cpp.
  const CURVE_HEIGHT = 38;
  const AXIS_HEIGHT = 20;
  const MOST_ROWS_WITH_TASKS = 32; // With more rows, the lanes of tasks are hidden at first.
  const LONGEST_CLICK = 3; // A drag of up to this many pixels counts as a click.
  const KINDS = data.activities.length;
  const timed = rows.filter((row) => row.lane);
  const lanesCanvas = el("canvas", { id: "lanes", role: "img", "aria-label": "What each rank does over time" });
  const curvesCanvas = el("canvas", { id: "curves", role: "img", "aria-label": "CPU, memory and I/O over time" });
  const legend = el("div", { class: "bar faint", id: "legend" });
  const timeAt = (/** @type {number} */ bin) => data.start + (bin * data.seconds) / data.bins;
  const isChosen = (/** @type {Row} */ row) => !selection.rows.size || selection.rows.has(row);
  const colour = (/** @type {string} */ name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

  const TASK_COLOURS = [[141, 211, 199], [253, 180, 98], [190, 186, 218], [179, 222, 105], [252, 205, 229], [128, 177, 211]];
  /** @typedef {{row: Row, label: string, shares: Float64Array, isThread: boolean, tasks?: Float64Array}} Lane */
  /** @type {Lane[]} */
  const rankLanes = timed.map((row) => ({ row, label: row.label, shares: unpack(row.lane), isThread: false }));
  const wanted = { threads: false, tasks: timed.length <= MOST_ROWS_WITH_TASKS };
  const rowCurves = timed.map((row) => row.curves.map(unpack));
  /** @type {{label: string, show: (value: number) => string}[]} */
  const CURVES = [
    { label: "CPU", show: (value) => `${(value / 100).toFixed(1)} cores` },
    { label: "Memory", show: (value) => bytes(value * 2 ** 20) },
    { label: "I/O", show: (value) => `${bytes(value * 1024)}/s` },
  ];
  let lanes = rankLanes;
  let laneHeight = 0;
  /** @type {{label: string, show: (value: number) => string, values: ArrayLike<number>, top?: number}[]} */
  let curves = [];
  /** @type {{from: number, to: number} | null} While the mouse is down. */
  let dragged = null;
  const picture = el("canvas");

  /** Each bin of each lane is a column of pixels, divided by its activities' shares. */
  function paint() {
    laneHeight = Math.max(1, Math.min(26, Math.floor(420 / lanes.length)));
    const height = laneHeight > 5 ? laneHeight - 2 : laneHeight;
    const palette = data.activities.map(({ key }) => {
      const hex = parseInt(colour(key).slice(1), 16);
      return [hex >> 16, (hex >> 8) & 255, hex & 255, 255];
    });
    const image = new ImageData(data.bins, lanes.length * laneHeight);
    lanes.forEach(({ shares, tasks }, index) => {
      tasks?.forEach((task, bin) => {
        const pixel = [...TASK_COLOURS[task % TASK_COLOURS.length], task ? 255 : 0];
        for (let y = 0; y < height; y++) image.data.set(pixel, 4 * ((index * laneHeight + y) * data.bins + bin));
      });
      for (let bin = 0; !tasks && bin < data.bins; bin++) {
        for (let y = 0, kind = 0, filled = shares[bin * KINDS]; y < height; y++) {
          // A lane of one or two pixels is dithered, so that a small share still shows.
          const level = ((y + (height > 2 ? 0.5 : (bin * 0.618 + index * 0.377) % 1)) / height) * FULL;
          while (filled <= level && ++kind < KINDS) filled += shares[bin * KINDS + kind];
          if (kind >= KINDS) break;
          image.data.set(palette[kind], 4 * ((index * laneHeight + height - 1 - y) * data.bins + bin));
        }
      }
    });
    [picture.width, picture.height] = [image.width, image.height];
    picture.getContext("2d")?.putImageData(image, 0, 0);
  }

  /** @type {(canvas: HTMLCanvasElement, height: number) => CanvasRenderingContext2D} */
  const prepare = (canvas, height) => {
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, height * devicePixelRatio];
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    return Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", imageSmoothingEnabled: false });
  };
  const xOf = (/** @type {number} */ bin) => GUTTER + (bin / data.bins) * (lanesCanvas.clientWidth - GUTTER);

  /** @type {(pen: CanvasRenderingContext2D, left: number, top: number, width: number, height: number) => void} */
  const dim = (pen, left, top, width, height) => {
    Object.assign(pen, { globalAlpha: 0.72, fillStyle: colour("card") }).fillRect(left, top, width, height);
    pen.globalAlpha = 1;
  };

  /** @type {(pen: CanvasRenderingContext2D, height: number) => void} */
  const dimOutsideRange = (pen, height) => {
    const { from, to } = dragged ?? selection;
    dim(pen, GUTTER, 0, xOf(Math.min(from, to)) - GUTTER, height);
    dim(pen, xOf(Math.max(from, to)), 0, xOf(data.bins) - xOf(Math.max(from, to)), height);
  };

  function drawLanes() {
    const pen = prepare(lanesCanvas, picture.height);
    pen.drawImage(picture, GUTTER, 0, xOf(data.bins) - GUTTER, picture.height);
    const every = Math.ceil(13 / laneHeight);
    pen.fillStyle = colour("ink");
    lanes.forEach(({ label, isThread }, index) => {
      const text = label.length > 19 ? `…${label.slice(-18)}` : label;
      if (index % every === 0) pen.fillText(text, isThread ? 12 : 0, index * laneHeight + Math.max(laneHeight / 2, 7), GUTTER - 16);
    });
    pen.fillStyle = "#10161c";
    lanes.forEach(({ tasks }, index) => {
      for (let from = 0, to = 0; tasks && laneHeight > 12 && from < data.bins; from = to) {
        while (tasks[to] === tasks[from]) to++;
        const name = data.tasks[tasks[from] - 1]?.name;
        if (name && pen.measureText(name).width + 4 < xOf(to) - xOf(from)) pen.fillText(name, xOf(from) + 2, (index + 0.5) * laneHeight - 1);
      }
    });
    lanes.forEach(({ row }, index) => isChosen(row) || dim(pen, GUTTER, index * laneHeight, xOf(data.bins), laneHeight));
    dimOutsideRange(pen, picture.height);
  }

  function drawCurves() {
    const pen = prepare(curvesCanvas, AXIS_HEIGHT + curves.length * CURVE_HEIGHT);
    const rough = data.seconds / Math.max(2, (lanesCanvas.clientWidth - GUTTER) / 110);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    pen.fillStyle = colour("faint");
    for (let count = Math.ceil(data.start / step); count * step < timeAt(data.bins); count++) {
      const x = xOf(((count * step - data.start) / data.seconds) * data.bins);
      pen.fillRect(x, 0, 1, 12);
      pen.fillText(`${+(count * step).toPrecision(6)} s`, x + 4, 10);
    }
    curves.forEach(({ label, show, values, top }, index) => {
      const bottom = AXIS_HEIGHT + (index + 1) * CURVE_HEIGHT - 2;
      const most = Math.max(0, ...Array.from(values).filter((value) => value >= 0));
      Object.assign(pen, { fillStyle: colour("ink") }).fillText(label, 0, bottom - 24, GUTTER - 8);
      Object.assign(pen, { fillStyle: colour("faint") }).fillText(`up to ${show(most)}`, 0, bottom - 9, GUTTER - 8);
      Object.assign(pen, { fillStyle: colour("line") }).fillRect(GUTTER, bottom, xOf(data.bins), 1);
      pen.beginPath();
      for (let bin = 0; bin < data.bins; bin++) {
        if (values[bin] > 0) pen.rect(xOf(bin), bottom, xOf(1) - GUTTER, (-(CURVE_HEIGHT - 8) * values[bin]) / (top || most));
      }
      Object.assign(pen, { fillStyle: colour("accent"), globalAlpha: 0.55 }).fill();
      pen.globalAlpha = 1;
    });
    dimOutsideRange(pen, curvesCanvas.clientHeight);
  }

  /** @type {(shares: Float64Array, from: number, to: number, sums: number[]) => number[]} */
  const addShares = (shares, from, to, sums) => {
    for (let at = Math.floor(from) * KINDS; at < Math.ceil(to) * KINDS; at++) sums[at % KINDS] += shares[at];
    return sums;
  };

  /** @param {number[]} sums */
  function shareTexts(sums) {
    const whole = sums.reduce((a, b) => a + b, 0);
    return data.activities.map(({ label }, kind) => `${label} ${percent(sums[kind], whole)}`);
  }

  function update() {
    curves = CURVES.map((curve, index) => {
      const values = new Float64Array(data.bins);
      timed.forEach((row, at) => isChosen(row) && rowCurves[at][index].forEach((value, bin) => (values[bin] += value)));
      return { ...curve, values };
    });
    for (const { label, isBytes, values } of data.gpuCurves) curves.push({ label, values, top: isBytes ? 0 : 100, show: isBytes ? bytes : (value) => percent(value, 100) });
    const sums = Array(KINDS).fill(0);
    for (const { row, shares } of rankLanes) if (isChosen(row)) addShares(shares, selection.from, selection.to, sums);
    legend.replaceChildren(
      ...shareTexts(sums).map((text, kind) => el("span", ["gpu", "gil"].includes(data.activities[kind].key) && !sums[kind] ? { hidden: "" } : {}, el("span", { class: "swatch", style: `background:var(--${data.activities[kind].key})` }), text)),
    );
    drawLanes();
    drawCurves();
  }

  /** @param {PointerEvent} event */
  function binAt(event) {
    const x = event.clientX - lanesCanvas.getBoundingClientRect().left - GUTTER;
    return Math.max(0, Math.min(data.bins, (x / (lanesCanvas.clientWidth - GUTTER)) * data.bins));
  }
  const laneAt = (/** @type {PointerEvent} */ event) => (event.target === lanesCanvas ? lanes[Math.floor(event.offsetY / laneHeight)] : undefined);

  /** @param {PointerEvent} event */
  function point(event) {
    if (dragged) {
      dragged.to = binAt(event);
      drawLanes();
      drawCurves();
    }
    const bin = Math.min(data.bins - 1, Math.floor(binAt(event)));
    const lane = laneAt(event);
    const sums = lane ? addShares(lane.shares, bin, bin + 1, Array(KINDS).fill(0)) : [];
    const lines = lane
      ? shareTexts(sums).filter((_, kind) => sums[kind] > 0)
      : curves.map(({ label, show, values }) => `${label} ${values[bin] >= 0 ? show(values[bin]) : "unknown"}`);
    const task = lane?.tasks && data.tasks[lane.tasks[bin] - 1];
    if (task) lines.unshift(`Task ${task.name}`);
    showTip([`${lane ? `${lane.label} at ` : ""}${seconds(timeAt(bin))}`, ...lines].join("\n"), event.clientX, event.clientY);
  }

  /** @param {PointerEvent} event */
  function release(event) {
    if (!dragged) return;
    const [from, to] = [dragged.from, binAt(event)].sort((a, b) => a - b);
    dragged = null;
    const row = laneAt(event)?.row;
    if (xOf(to) - xOf(from) > LONGEST_CLICK) return select({ from: Math.floor(from), to: Math.ceil(to) });
    const chosen = new Set(event.ctrlKey || event.shiftKey || event.metaKey ? selection.rows : []);
    if (row && selection.rows.has(row) && (chosen.size || selection.rows.size === 1)) chosen.delete(row);
    else if (row) chosen.add(row);
    select(row ? { rows: chosen } : {});
  }

  for (const canvas of [lanesCanvas, curvesCanvas]) {
    canvas.addEventListener("pointerdown", (event) => {
      dragged = { from: binAt(event), to: binAt(event) };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", point);
    canvas.addEventListener("pointerup", release);
    canvas.addEventListener("pointercancel", () => (dragged = null));
    canvas.addEventListener("pointerleave", hideTip);
  }

  function redraw() {
    paint();
    update();
  }

  function chooseLanes() {
    lanes = rankLanes.flatMap((lane) => {
      const { row } = lane;
      const tasks = wanted.tasks && row.tasks ? [{ ...lane, label: "tasks", isThread: true, tasks: unpack(row.tasks) }] : [];
      const threads = wanted.threads ? row.threads : [];
      return [lane, ...tasks, ...threads.map((thread) => ({ row, label: thread.label, shares: unpack(thread.lane), isThread: true }))];
    });
  }

  /** @type {(label: string, key: "threads" | "tasks") => HTMLElement | string} */
  const option = (label, key) => {
    const changed = (/** @type {boolean} */ shown) => {
      wanted[key] = shown;
      chooseLanes();
      redraw();
    };
    return timed.some((row) => row[key]?.length) ? checkbox(label, wanted[key], changed) : "";
  };

  chooseLanes();
  onSelect(update);
  addEventListener("resize", update);
  const hint = el("span", { class: "faint grow" }, "Drag for a range of time; click a row for a rank, with Shift for several.");
  const head = el("div", { class: "bar" }, el("h2", {}, "Timeline"), hint, option("Tasks", "tasks"), option("Threads", "threads"));
  const element = el("div", {}, head, legend, el("div", { class: "lanes" }, lanesCanvas), curvesCanvas);
  return { element, redraw };
}
