// A figure of a study over its values, against the ideal.
import { el, svg } from "../../export/assets/dom.js";

/**
 * @typedef {{x: number, y: number, low: number, high: number}} Point
 * @typedef {{title: string, show: (value: number) => string, measured: Point[], ideal: number[][], predicted: Point[]}} Series
 */

/** @type {(series: Series, nameOf: (x: number) => string, axis: string) => HTMLElement} The x axis is logarithmic. */
export const chart = ({ title, show, measured, ideal, predicted }, nameOf, axis) => {
  const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [400, 220, 58, 22, 10, 38];
  const CHARACTER = 7;
  const OVERSHOOT = 1.03; // A point may lie this far above the last line of the grid.
  const points = [...measured, ...predicted];
  const [least, most] = [Math.min, Math.max].map((end) => end(...points.map(({ x }) => x)));
  // The ideal, or a prediction's range, may be far above the points, and then runs off the top.
  const reach = 2 * Math.max(...points.map(({ y }) => y));
  const highest = Math.min(reach, Math.max(...points.map(({ high }) => high)));
  const rough =
    Math.max(highest, Math.min(2 * highest, Math.max(0, ...ideal.map(([, y]) => y)))) /
      OVERSHOOT /
      4 || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((factor) => factor * power >= rough) ?? 10);
  const steps = Math.ceil((4 * rough) / step - 1e-9);
  const xOf = (/** @type {number} */ x) =>
    LEFT + 10 + ((WIDTH - LEFT - RIGHT - 10) * Math.log(x / least)) / (Math.log(most / least) || 1);
  const yOf = (/** @type {number} */ y) =>
    HEIGHT - BOTTOM - ((HEIGHT - TOP - BOTTOM) * y) / (steps * step);
  /** @type {(kind: string, corners: number[][]) => SVGElement} */
  const line = (kind, corners) =>
    svg("polyline", {
      class: kind,
      points: corners.map(([x, y]) => `${xOf(x)},${yOf(y)}`).join(" "),
    });
  /** @type {(kind: string, point: Point) => SVGElement[]} */
  const mark = (kind, { x, y, low, high }) => {
    const text = `${axis} = ${nameOf(x)}: ${show(y)}${low < high ? ` (${show(low)} to ${show(high)})` : ""}`;
    return [
      line(kind, [
        [x, Math.max(0, low)],
        [x, high],
      ]),
      svg("circle", { class: kind, cx: xOf(x), cy: yOf(y), r: 3.5 }, svg("title", {}, text)),
    ];
  };

  const grid = Array.from({ length: steps + 1 }, (_, index) => index * step).flatMap((y) => [
    svg("line", { class: "grid", x1: LEFT, x2: WIDTH - RIGHT, y1: yOf(y), y2: yOf(y) }),
    svg("text", { x: LEFT - 6, y: yOf(y) + 4, "text-anchor": "end" }, show(y)),
  ]);
  // A label is left out if it would touch the one to its right, and is kept within the picture.
  let free = WIDTH;
  const labels = [...points]
    .sort((a, b) => b.x - a.x)
    .flatMap(({ x }) => {
      const half = (CHARACTER * nameOf(x).length) / 2;
      const middle = Math.max(half, Math.min(WIDTH - half, xOf(x)));
      if (middle + half > free) return [];
      free = middle - half - CHARACTER;
      return svg(
        "text",
        { x: middle, y: HEIGHT - BOTTOM + 16, "text-anchor": "middle" },
        nameOf(x),
      );
    });
  const description = `${title} by ${axis}: ${points.map(({ x, y }) => `${show(y)} at ${nameOf(x)}`).join(", ")}`;
  const picture = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description },
    ...grid,
    ...labels,
    svg("text", { x: (LEFT + WIDTH - RIGHT) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, axis),
    line("ideal", ideal),
    line(
      "measured",
      measured.map(({ x, y }) => [x, y]),
    ),
    ...measured.flatMap((point) => mark("measured", point)),
    ...predicted.flatMap((point) => mark("predicted", point)),
  );
  return el("div", {}, el("h3", {}, title), picture);
};
