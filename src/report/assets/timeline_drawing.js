// Draws the timeline's lanes and curves on their canvases.
import { el } from "../../export/assets/dom.js";
import { colourOf, data } from "./model.js";
import { timeAt } from "./selection.js";
import { addShares, isLaneChosen, pathShares } from "./timeline_lanes.js";
/** @import { Lane } from "./timeline_lanes.js" */

/**
 * @typedef {{label: string, show: (value: number) => string, values: ArrayLike<number>, top?: number}} Curve
 * @typedef {object} Scene
 * @property {{from: number, to: number}} span The bins that are drawn.
 * @property {{from: number, to: number}} range The bins that are not dimmed.
 * @property {(bin: number) => number} xOf
 * @property {number} width
 * @property {{lane: number, bin: number} | null} cursor Where the keyboard is.
 */

export const GUTTER = 160; // The width of the labels.

/** @type {(canvas: HTMLCanvasElement, width: number, height: number) => CanvasRenderingContext2D} */
const clearedPen = (canvas, width, height) => {
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, {
    font: "12px system-ui, sans-serif",
    textBaseline: "middle",
    imageSmoothingEnabled: false,
  });
};

/** @type {(pen: CanvasRenderingContext2D, colour: string, left: number, top: number, width: number, height: number, alpha?: number) => void} */
const fillBox = (pen, colour, left, top, width, height, alpha = 1) => {
  Object.assign(pen, { globalAlpha: alpha, fillStyle: colour }).fillRect(left, top, width, height);
  pen.globalAlpha = 1;
};
const DIMMING = 0.72;

/** @type {(pen: CanvasRenderingContext2D, scene: Scene, height: number) => void} */
const drawRangeAndCursor = (pen, { range, xOf, width, cursor }, height) => {
  const [left, right] = [range.from, range.to]
    .map((bin) => Math.max(GUTTER, Math.min(width, xOf(bin))))
    .sort((a, b) => a - b);
  fillBox(pen, colourOf("card"), GUTTER, 0, left - GUTTER, height, DIMMING);
  fillBox(pen, colourOf("card"), right, 0, width - right, height, DIMMING);
  if (cursor) fillBox(pen, colourOf("ink"), xOf(cursor.bin + 0.5) - 1, 0, 2, height);
};

/**
 * Each column of a lane is divided by the shares of the activities in its bins.
 * @type {(lanes: Lane[], laneHeight: number, scene: Scene) => HTMLCanvasElement}
 */
const pictureOf = (lanes, laneHeight, { span, width }) => {
  const FULL = 127; // The share that stands for a whole bin: kWholeBin in page_rows.cpp.
  const TASK_COLOURS = [0x8dd3c7, 0xfdb462, 0xbebada, 0xb3de69, 0xfccde5, 0x80b1d3];
  const pixelOf = (/** @type {number} */ hex) =>
    new Uint32Array(Uint8Array.of(hex >> 16, hex >> 8, hex, 255).buffer)[0];
  const palette = data.activities.map(({ key }) => pixelOf(parseInt(colourOf(key).slice(1), 16)));
  const bins = span.to - span.from;
  const columns = Math.max(1, Math.min(bins, Math.floor(width - GUTTER)));
  const height = laneHeight > 5 ? laneHeight - 2 : laneHeight;
  const image = new ImageData(columns, lanes.length * laneHeight);
  const pixels = new Uint32Array(image.data.buffer);
  const sums = palette.map(() => 0);
  lanes.forEach(({ shares, tasks }, index) => {
    for (let column = 0; column < columns; column++) {
      const [from, to] = [column, column + 1].map(
        (edge) => span.from + Math.floor((edge * bins) / columns),
      );
      const taskPixel = tasks?.[from]
        ? pixelOf(TASK_COLOURS[tasks[from] % TASK_COLOURS.length])
        : 0;
      addShares(shares, from, to, sums.fill(0));
      for (let y = 0, kind = 0, filled = sums[0]; y < height; y++) {
        // A lane of one or two pixels is dithered, so that a small share still shows.
        const level =
          ((y + (height > 2 ? 0.5 : (column * 0.618 + index * 0.377) % 1)) / height) *
          FULL *
          (to - from);
        while (filled <= level && ++kind < sums.length) filled += sums[kind];
        pixels[(index * laneHeight + height - 1 - y) * columns + column] = tasks
          ? taskPixel
          : (palette[kind] ?? 0);
      }
    }
  });
  const picture = el("canvas", { width: image.width, height: image.height });
  picture.getContext("2d")?.putImageData(image, 0, 0);
  return picture;
};

/** @type {(pen: CanvasRenderingContext2D, shares: Float64Array | undefined, top: number, laneHeight: number, scene: Scene) => void} */
const drawPath = (pen, shares, top, laneHeight, { span, xOf }) => {
  if (!shares) return;
  const [colour, card] = [colourOf("path"), colourOf("card")];
  const height = Math.max(1, Math.floor(laneHeight / 6));
  for (let bin = span.from; bin < span.to; bin++) {
    const left = Math.round(xOf(bin));
    const [width, alpha] = [Math.round(xOf(bin + 1)) - left, Math.min(1, shares[bin])];
    if (!alpha) continue;
    // A gap sets the mark off from the lane, whose colour may be close to its own.
    if (height > 1) fillBox(pen, card, left, top, width, height + 1, alpha);
    fillBox(pen, colour, left, top, width, height, alpha);
  }
};

/** @type {(pen: CanvasRenderingContext2D, text: string, room: number) => string} A label keeps its end, which tells it from the others. */
const fitted = (pen, text, room) => {
  let cut = Math.max(0, text.length - 60);
  while (cut < text.length && pen.measureText((cut ? "…" : "") + text.slice(cut)).width > room)
    cut++;
  return (cut ? "…" : "") + text.slice(cut);
};

/**
 * Only the lanes from `first` on that fit in `height` are drawn. Gives the labels that it has drawn.
 * @type {(canvas: HTMLCanvasElement, all: Lane[], layout: {first: number, laneHeight: number, height: number}, scene: Scene) => string[]}
 */
export const drawLanes = (canvas, all, { first, laneHeight, height }, scene) => {
  const { span, xOf, width, cursor } = scene;
  const lanes = all.slice(first, first + Math.ceil(height / laneHeight));
  const pen = clearedPen(canvas, width, height);
  pen.drawImage(
    pictureOf(lanes, laneHeight, scene),
    GUTTER,
    0,
    width - GUTTER,
    lanes.length * laneHeight,
  );
  const [ink, card, every] = [colourOf("ink"), colourOf("card"), Math.ceil(14 / laneHeight)];
  const labels = /** @type {string[]} */ ([]);
  lanes.forEach((lane, index) => {
    const { label, depth, tasks } = lane;
    const top = index * laneHeight;
    if ((first + index) % every === 0) {
      labels.push(label);
      // Where lanes are thinner than a label, a mark shows which lane the label is of.
      if (every > 1) fillBox(pen, ink, GUTTER - 6, top, 6, 1);
      pen.fillStyle = ink;
      pen.fillText(
        fitted(pen, label, GUTTER - 8 - 10 * depth),
        10 * depth,
        Math.max(top + laneHeight / 2, 6),
      );
    }
    pen.fillStyle = "#10161c";
    for (let from = span.from, to = from; tasks && laneHeight > 12 && from < span.to; from = to) {
      while (to < span.to && tasks[to] === tasks[from]) to++;
      const name = data.tasks[tasks[from] - 1]?.name;
      if (name && pen.measureText(name).width + 4 < xOf(to) - xOf(from))
        pen.fillText(name, xOf(from) + 2, top + laneHeight / 2 - 1);
    }
    drawPath(pen, pathShares(lane), top, laneHeight, scene);
    if (!isLaneChosen(lane)) fillBox(pen, card, GUTTER, top, width, laneHeight, DIMMING);
    if (cursor?.lane === first + index)
      Object.assign(pen, { strokeStyle: ink }).strokeRect(
        0.5,
        top + 0.5,
        width - 1,
        Math.max(1, laneHeight - 2),
      );
  });
  drawRangeAndCursor(pen, scene, height);
  return labels;
};

/** @type {(canvas: HTMLCanvasElement, curves: Curve[], scene: Scene) => void} */
export const drawCurves = (canvas, curves, scene) => {
  const [AXIS_HEIGHT, CURVE_HEIGHT] = [20, 38];
  const { span, xOf, width } = scene;
  const height = AXIS_HEIGHT + curves.length * CURVE_HEIGHT;
  const pen = clearedPen(canvas, width, height);
  const [start, end] = [timeAt(span.from), timeAt(span.to)];
  const rough = (end - start) / Math.max(2, (width - GUTTER) / 110);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  for (let count = Math.ceil(start / step); count * step < end; count++) {
    const x = xOf((1e6 * count * step - data.startMicros) / data.binMicros);
    fillBox(pen, colourOf("faint"), x, 0, 1, 12);
    pen.fillText(`${+(count * step).toPrecision(6)} s`, x + 4, 10);
  }
  curves.forEach(({ label, show, values, top }, index) => {
    const bottom = AXIS_HEIGHT + (index + 1) * CURVE_HEIGHT - 2;
    const most = Math.max(0, ...Array.from(values).slice(span.from, span.to));
    Object.assign(pen, { fillStyle: colourOf("ink") }).fillText(label, 0, bottom - 24, GUTTER - 8);
    Object.assign(pen, { fillStyle: colourOf("faint") }).fillText(
      `up to ${show(most)}`,
      0,
      bottom - 9,
      GUTTER - 8,
    );
    fillBox(pen, colourOf("line"), GUTTER, bottom, width, 1);
    pen.beginPath();
    for (let bin = span.from; bin < span.to; bin++) {
      if (values[bin] > 0)
        pen.rect(
          xOf(bin),
          bottom,
          xOf(bin + 1) - xOf(bin),
          (-(CURVE_HEIGHT - 8) * values[bin]) / (top || most),
        );
    }
    Object.assign(pen, { fillStyle: colourOf("accent"), globalAlpha: 0.55 }).fill();
    pen.globalAlpha = 1;
  });
  drawRangeAndCursor(pen, scene, height);
};
