/** Keeps a few minutes of samples of each source's and table's counter and lag. */

const MAX_SAMPLES = 300;
const RATE_WINDOW = 5;

/** @type {Map<string, {time: number, total: number, lag_ms: number}[]>} */
const samples = new Map();

/** @param {import("./api.js").Status} status */
export function addSamples({ sources, tables }) {
  for (const { name, counters, lag_ms } of [...sources, ...tables]) {
    if (lag_ms === null) continue; // no worker runs it
    const sample = { time: Date.now(), total: counters.events ?? counters.rows_in, lag_ms };
    samples.set(name, [...samplesOf(name).slice(1 - MAX_SAMPLES), sample]);
  }
}

/** @param {string} name */
export function samplesOf(name) {
  return samples.get(name) ?? [];
}

/**
 * Returns the events or changes a second, or null until there are enough samples.
 * @param {string} name
 */
export function rateOf(name) {
  const recent = samplesOf(name).slice(-RATE_WINDOW);
  const [first, last] = [recent[0], recent[recent.length - 1]];
  if (recent.length < 2 || last.time === first.time) return null;
  return (Math.max(last.total - first.total, 0) * 1000) / (last.time - first.time);
}
