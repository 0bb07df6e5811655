/** Draws the graph of which tables read which, with the sources on the left. */

import { pathOf } from "./api.js";
import { h, svg } from "./dom.js";
import { toneOfHealth } from "./widgets.js";

const [BOX_WIDTH, BOX_HEIGHT, STEP_X, STEP_Y, LONGEST_LABEL] = [250, 46, 330, 58, 28];

/**
 * @typedef {object} Box
 * @property {import("./api.js").Summary} subject
 * @property {"tables" | "sources"} kind
 * @property {Box[]} inputs
 * @property {number} x
 * @property {number} y
 */

/**
 * Places the boxes column by column, each as near as possible to its first input.
 * @param {import("./api.js").Status} status
 */
function arrange({ sources, tables }) {
  /** @type {Box[]} */
  const boxes = sources.map((subject, i) => ({
    subject,
    kind: "sources",
    inputs: [],
    x: 1,
    y: 1 + i * STEP_Y,
  }));
  for (let left = tables, x = 1 + STEP_X; left.length; x += STEP_X) {
    const waiting = new Set(left.map(({ name }) => name));
    const column = left
      .filter(({ reads }) => !reads.some((name) => waiting.has(name)))
      .map((subject) => {
        const inputs = boxes.filter((box) => subject.reads.includes(box.subject.name));
        return { subject, inputs, x, y: inputs[0]?.y ?? 1 };
      })
      .sort((a, b) => a.y - b.y);
    if (!column.length) break;
    let free = 1;
    for (const box of column) {
      boxes.push({ ...box, kind: "tables", y: Math.max(box.y, free) });
      free = Math.max(box.y, free) + STEP_Y;
    }
    left = left.filter((table) => !column.some(({ subject }) => subject === table));
  }
  return boxes;
}

/**
 * @param {Box} from
 * @param {Box} to
 */
function drawEdge(from, to) {
  const [x1, y1, y2] = [from.x + BOX_WIDTH, from.y + BOX_HEIGHT / 2, to.y + BOX_HEIGHT / 2];
  const middle = (x1 + to.x) / 2;
  return svg("path", {
    d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${to.x} ${y2}m-6 -4l6 4l-6 4`,
  });
}

/** @param {Box} box */
function drawBox({ subject, kind, x, y }) {
  const { name, state } = subject;
  const label = name.length > LONGEST_LABEL ? `${name.slice(0, LONGEST_LABEL - 1)}…` : name;
  return svg(
    "a",
    { href: `#/${pathOf(kind, name)}` },
    svg("title", {}, name),
    svg("rect", { x, y, width: BOX_WIDTH, height: BOX_HEIGHT, rx: kind === "sources" ? 23 : 6 }),
    svg("circle", { class: toneOfHealth(subject), cx: x + 20, cy: y + BOX_HEIGHT / 2, r: 5 }),
    svg("text", { x: x + 34, y: y + 20 }, label),
    svg("text", { class: "caption", x: x + 34, y: y + 36 }, `${kind.slice(0, -1)}, ${state}`),
  );
}

/** @param {import("./api.js").Status} status */
export function lineage(status) {
  const boxes = arrange(status);
  const width = Math.max(...boxes.map(({ x }) => x)) + BOX_WIDTH + 1;
  const height = Math.max(...boxes.map(({ y }) => y)) + BOX_HEIGHT + 1;
  const edges = boxes.flatMap((box) => box.inputs.map((input) => drawEdge(input, box)));
  const drawing = svg("svg", { class: "lineage", width, height }, edges, boxes.map(drawBox));
  return h("div", { class: "scroll" }, drawing);
}
