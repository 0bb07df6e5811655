/** Draws the page of a source. */

import { call, pathOf } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, duration, moment } from "./format.js";
import { rateOf } from "./samples.js";
import {
  card,
  codeCard,
  columnsGrid,
  facts,
  figures,
  grid,
  healthBadge,
  link,
  notice,
  trouble,
} from "./widgets.js";

/** @typedef {{partition: number, offset: number, message: string}} BadEvent */

/** @param {import("./api.js").Source} source */
function upstreamFacts(source) {
  if (!source.watched) return facts([["Watched", "No: it has no upstream database"]]);
  const repair = source.last_repair;
  return facts([
    ["Proven equal", source.proven_equal_at ? moment(source.proven_equal_at) : "Not yet"],
    [
      "Last repair",
      repair
        ? `${moment(repair.time)}: ${count(repair.inserted)} rows inserted, ` +
          `${count(repair.updated)} updated and ${count(repair.deleted)} deleted, ` +
          `because ${repair.cause}`
        : "None",
    ],
    ["Writes without events", source.unreported_writes ?? "None expected"],
  ]);
}

/** @param {string} name */
export async function sourcePage(name) {
  /** @type {import("./api.js").Source & import("./api.js").Detail & {bad_events: BadEvent[]}} */
  const source = await call(pathOf("sources", name));
  const offsets = grid(
    ["Partition", "#Next offset", "#End offset", "#Events behind"],
    source.partitions.map((p) =>
      [p.partition, p.next_offset, p.end_offset, p.lag_events].map(count),
    ),
    "The topic has not been found yet.",
  );
  const badEvents = grid(
    ["Partition", "#Offset", "Cause"],
    source.bad_events.map(({ partition, offset, message }) => [partition, offset, message]),
    "No event has been passed over.",
  );
  const about = facts([
    ["Topic", source.topic],
    ["Read by", source.readers.map((reader) => h("div", {}, link("tables", reader)))],
    ["Newest event", moment(source.source_time)],
    ["Schema drift", source.drift ?? "None: the events match the declared columns"],
    ["Defined in", source.file],
  ]);
  return [
    h("div", { class: "row" }, h("h1", {}, source.name), healthBadge(source)),
    trouble(source),
    source.backup_error &&
      notice("warn", { message: "The backup fails", detail: source.backup_error }),
    source.upstream_error &&
      notice("warn", {
        message: "It cannot be compared with the upstream table",
        detail: source.upstream_error,
      }),
    figures({
      Lag: duration(source.lag_ms),
      "Events a second": count(rateOf(source.name)),
      Rows: count(source.rows),
      State: bytes(source.state_bytes),
    }),
    h("div", { class: "columns" }, card("Source", about), card("Offsets", offsets)),
    card("Upstream database", upstreamFacts(source)),
    card("Bad events", badEvents),
    h(
      "div",
      { class: "columns" },
      card("Columns", columnsGrid(source)),
      codeCard("DDL", source.ddl),
    ),
  ];
}
