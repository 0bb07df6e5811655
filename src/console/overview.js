/** Draws the overview page, which lists every source and table. */

import { h } from "./dom.js";
import { bytes, count, duration, moment, percent } from "./format.js";
import { lineage } from "./lineage.js";
import { rateOf } from "./samples.js";
import { card, empty, figures, grid, healthBadge, link, notice, toneOfHealth } from "./widgets.js";

/** @param {import("./api.js").Table} table */
function lagAgainstFreshness({ lag_ms, freshness_ms, schedule }) {
  if (!freshness_ms) return [duration(lag_ms), h("span", { class: "muted" }, ` on ${schedule}`)];
  const scale = { value: lag_ms ?? 0, max: freshness_ms, high: 0.99 * freshness_ms, optimum: 0 };
  return [
    duration(lag_ms),
    h("span", { class: "muted" }, ` of ${duration(freshness_ms)}`),
    h("meter", { ...scale, "aria-label": "Lag against freshness" }),
  ];
}

/** @param {import("./api.js").Table[]} tables */
function tablesGrid(tables) {
  return grid(
    [
      "Name",
      "State",
      "Mode",
      "#Lag",
      "#Changes/s",
      "#Rows",
      "#State size",
      "#CPU",
      "#Failing rows",
      "#Last refresh",
    ],
    tables.map((table) => [
      link("tables", table.name),
      healthBadge(table),
      table.refresh_mode,
      lagAgainstFreshness(table),
      count(rateOf(table.name)),
      count(table.rows),
      bytes(table.state_bytes),
      percent(table.cpu_share),
      count(table.failing_rows),
      moment(table.last_refresh),
    ]),
    [
      "A dynamic table keeps a query's result fresh. ",
      h("a", { href: "#/new" }, "Write the first"),
    ],
  );
}

/** @param {import("./api.js").Source[]} sources */
function sourcesGrid(sources) {
  return grid(
    ["Name", "State", "Topic", "#Lag", "#Events behind", "#Events/s", "#Rows", "#Bad events"],
    sources.map((source) => [
      link("sources", source.name),
      healthBadge(source),
      source.topic,
      duration(source.lag_ms),
      count(source.lag_events),
      count(rateOf(source.name)),
      count(source.rows),
      count(source.skipped_events),
    ]),
    "A source is an upstream table's topic. Run freshet init, or CREATE SOURCE in freshet sql.",
  );
}

/** @param {import("./api.js").Health} subject */
function unwellNotice(subject) {
  const { name, state, reason, hint } = subject;
  const message = `${name} is ${state === "running" ? "unwell" : state}`;
  return notice(toneOfHealth(subject), { message, detail: reason, hint });
}

/** @param {import("./api.js").Status} status */
export function overviewPage(status) {
  const { sources, tables } = status;
  const all = [...sources, ...tables];
  const total = (/** @type {number[]} */ numbers) => numbers.reduce((a, b) => a + b, 0);
  const unwell = all.filter(({ healthy }) => !healthy);
  const running = tables.filter(({ state, healthy }) => healthy && state === "running");
  return [
    h("h1", {}, "Overview"),
    ...unwell.map(unwellNotice),
    figures({
      "Tables running": `${running.length} of ${tables.length}`,
      "Longest lag": duration(Math.max(0, ...tables.map(({ lag_ms }) => lag_ms ?? 0))),
      "Events a second": count(total(sources.map(({ name }) => rateOf(name) ?? 0))),
      State: bytes(total(all.map(({ state_bytes }) => state_bytes))),
    }),
    card("Dynamic tables", tablesGrid(tables)),
    card("Sources", sourcesGrid(sources)),
    card("Lineage", all.length ? lineage(status) : empty("Nothing is defined yet.")),
  ];
}
