// Who sends how much to whom, as a picture.
import { bytes, el, hideTip, showTip } from "../../export/assets/dom.js";
import { colourOf, unpack } from "./model.js";
/** @import { Messages } from "./model.js" */

/** @type {(messages: Messages, byCount: boolean, key: string) => HTMLElement} */
export const messageMatrix = ({ ranks, block, matrix }, byCount, key) => {
  const [MARGIN, MOST_PIXELS, LARGEST_CELL, FAINTEST] = [40, 512, 32, 0.2];
  const side = Math.ceil(ranks / block);
  const cell = Math.min(LARGEST_CELL, Math.floor(MOST_PIXELS / side));
  const numbers = unpack(matrix);
  const values = Array.from(
    { length: side * side },
    (_, at) => numbers[2 * at + (byCount ? 0 : 1)],
  );
  const used = values.filter((value) => value > 0);
  const [least, most] = [Math.min(...used), Math.max(...used)];
  const cursor = { source: 0, destination: 0 };
  const size = MARGIN + side * cell;
  const label =
    "Messages from the ranks of the rows to those of the columns. The arrow keys move from cell to cell.";
  const canvas = el("canvas", {
    class: "matrix",
    tabindex: 0,
    role: "application",
    "aria-label": label,
    "data-key": key,
    style: `width:${size}px`,
  });

  function draw() {
    canvas.width = canvas.height = size * devicePixelRatio;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, {
      font: "12px system-ui, sans-serif",
      fillStyle: colourOf("page"),
    }).fillRect(MARGIN, MARGIN, size, size);
    pen.fillStyle = colourOf("accent");
    values.forEach((value, at) => {
      // Amounts differ by powers of ten, so the scale is logarithmic, and the least still shows.
      pen.globalAlpha =
        most > least
          ? FAINTEST + ((1 - FAINTEST) * Math.log(value / least)) / Math.log(most / least)
          : 1;
      const width = cell > 8 ? cell - 1 : cell;
      if (value > 0)
        pen.fillRect(
          MARGIN + (at % side) * cell,
          MARGIN + Math.floor(at / side) * cell,
          width,
          width,
        );
    });
    Object.assign(pen, {
      globalAlpha: 1,
      fillStyle: colourOf("ink"),
      strokeStyle: colourOf("ink"),
      textBaseline: "middle",
    });
    for (let index = 0; index < side; index += 2 ** Math.max(0, Math.ceil(Math.log2(32 / cell)))) {
      const middle = MARGIN + (index + 0.5) * cell;
      Object.assign(pen, { textAlign: "center" }).fillText(
        String(index * block),
        middle,
        MARGIN - 10,
      );
      Object.assign(pen, { textAlign: "right" }).fillText(
        String(index * block),
        MARGIN - 6,
        middle,
      );
    }
    if (canvas.matches(":focus-visible"))
      pen.strokeRect(
        MARGIN + cursor.destination * cell - 1,
        MARGIN + cursor.source * cell - 1,
        cell + 1,
        cell + 1,
      );
  }

  const ranksAt = (/** @type {number} */ index) =>
    block === 1
      ? `rank ${index}`
      : `ranks ${index * block}-${Math.min(ranks, (index + 1) * block) - 1}`;
  const within = (/** @type {number} */ index) =>
    Math.max(0, Math.min(side - 1, Math.floor(index)));

  /** @type {(source: number, destination: number) => void} */
  const describe = (source, destination) => {
    const at = 2 * (source * side + destination);
    const { left, top, width } = canvas.getBoundingClientRect();
    const [x, y] = [destination, source].map((index) => ((MARGIN + index * cell) * width) / size);
    showTip(
      `From ${ranksAt(source)} to ${ranksAt(destination)}\n${numbers[at]} messages, ${bytes(numbers[at + 1])}`,
      left + x,
      top + y,
    );
  };

  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const [source, destination] = [offsetY, offsetX].map((offset) =>
      within(((offset * size) / canvas.clientWidth - MARGIN) / cell),
    );
    describe(source, destination);
  });
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[
      event.key
    ];
    if (!step) return;
    event.preventDefault();
    Object.assign(cursor, {
      source: within(cursor.source + step[0]),
      destination: within(cursor.destination + step[1]),
    });
    draw();
    describe(cursor.source, cursor.destination);
  });
  for (const name of ["pointerleave", "blur"]) canvas.addEventListener(name, hideTip);
  draw();

  const amount = (/** @type {number} */ value) => (byCount ? `${value} messages` : bytes(value));
  const scale = !used.length
    ? ""
    : most > least
      ? ` The faintest cell is ${amount(least)} and the strongest ${amount(most)}, on a logarithmic scale.`
      : ` Each filled cell is ${amount(most)}.`;
  const blocks = block > 1 ? ` A cell stands for ${block} by ${block} ranks.` : "";
  return el(
    "div",
    {},
    canvas,
    el("p", { class: "faint" }, `Senders are rows and receivers are columns.${blocks}${scale}`),
  );
};
