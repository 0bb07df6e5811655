/** What this tab has seen of each source and table over the last minutes. */

const KEPT = 300;
const RATE_WINDOW = 5;

/** @type {Map<string, {time: number, total: number, lag_ms: number}[]>} */
const seen = new Map();

/** @param {import("./api.js").Status} status */
export function notePulse({ sources, tables }) {
  for (const { name, counters, lag_ms } of [...sources, ...tables]) {
    if (lag_ms === null) continue; // no worker runs it
    const sample = { time: Date.now(), total: counters.events ?? counters.rows_in, lag_ms };
    seen.set(name, [...samplesOf(name).slice(1 - KEPT), sample]);
  }
}

/** @param {string} name */
export function samplesOf(name) {
  return seen.get(name) ?? [];
}

/**
 * Events or changes a second; null until it can be told.
 * @param {string} name
 */
export function rateOf(name) {
  const recent = samplesOf(name).slice(-RATE_WINDOW);
  const [first, last] = [recent[0], recent[recent.length - 1]];
  if (recent.length < 2 || last.time === first.time) return null;
  return (Math.max(last.total - first.total, 0) * 1000) / (last.time - first.time);
}
