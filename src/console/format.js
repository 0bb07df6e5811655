/** Formats numbers and times for display. An unknown value is shown as a dash. */

export const UNKNOWN = "–";

/** @param {?number} number */
export function count(number) {
  return number == null ? UNKNOWN : Math.round(number).toLocaleString("en");
}

/**
 * @param {?number} number
 * @param {[number, string][]} units Each with its size, the smallest first.
 */
function scaled(number, units) {
  if (number == null) return UNKNOWN;
  const [size, name] = units.filter(([least]) => number >= least).pop() ?? units[0];
  return `${Number((number / size).toFixed(number / size < 10 ? 1 : 0))} ${name}`;
}

/** @param {?number} ms */
export function duration(ms) {
  return scaled(ms, [
    [1, "ms"],
    [1e3, "s"],
    [6e4, "min"],
    [36e5, "h"],
    [864e5, "d"],
  ]);
}

/** @param {?number} size */
export function bytes(size) {
  return scaled(size, [
    [1, "B"],
    [2 ** 10, "kB"],
    [2 ** 20, "MB"],
    [2 ** 30, "GB"],
  ]);
}

/** @param {?number} share From 0 to 1. */
export function percent(share) {
  return share === null ? UNKNOWN : `${Math.round(100 * share)}%`;
}

/**
 * Formats a time in the browser's zone, without the date if it is today.
 * @param {?string | number} time
 */
export function moment(time) {
  if (time == null) return UNKNOWN;
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleTimeString("sv") : date.toLocaleString("sv");
}
