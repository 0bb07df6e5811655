/** Draws a line chart of durations over time. */

import { svg } from "./dom.js";
import { duration, moment } from "./format.js";
import { empty } from "./widgets.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [560, 170, 56, 552, 10, 146];

/**
 * @param {string} title
 * @param {[time: number, ms: number][]} points The oldest first.
 */
export function chart(title, points) {
  if (!points.length) return empty("Nothing to draw yet.");
  const [start, end] = [points[0][0], points[points.length - 1][0]];
  const most = Math.max(10, ...points.map(([, ms]) => ms));
  const x = (/** @type {number} */ time) =>
    LEFT + ((time - start) / (end - start || 1)) * (RIGHT - LEFT);
  const y = (/** @type {number} */ ms) => BOTTOM - (ms / most) * (BOTTOM - TOP);
  /** @type {(text: string, x: number, y: number, anchor: string) => Element} */
  const caption = (text, x, y, anchor) =>
    svg("text", { class: "caption", x, y, "text-anchor": anchor }, text);
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    [0, most / 2, most].flatMap((ms) => [
      svg("line", { x1: LEFT, x2: RIGHT, y1: y(ms), y2: y(ms) }),
      caption(duration(ms), LEFT - 8, y(ms) + 4, "end"),
    ]),
    caption(moment(start), LEFT, HEIGHT - 6, "start"),
    caption(moment(end), RIGHT, HEIGHT - 6, "end"),
    svg("polyline", { points: points.map(([time, ms]) => `${x(time)},${y(ms)}`).join(" ") }),
    svg("circle", { cx: x(end), cy: y(points[points.length - 1][1]), r: 3 }),
  );
}
