/** Draws the page of a dynamic table. Each tab fetches only what it shows. */

import { refresh, tableActions } from "./actions.js";
import { call, faultOf, pathOf } from "./api.js";
import { chart } from "./chart.js";
import { definitionOf } from "./definition.js";
import { h } from "./dom.js";
import { bytes, count, duration, moment, percent, UNKNOWN } from "./format.js";
import { rateOf, samplesOf } from "./samples.js";
import {
  badge,
  button,
  card,
  codeCard,
  columnsGrid,
  facts,
  figures,
  grid,
  healthBadge,
  link,
  notice,
  rowsGrid,
  trouble,
} from "./widgets.js";

/** @typedef {import("./api.js").TableDetail} TableDetail */
/** @typedef {{table: TableDetail, path: string, status: import("./api.js").Status, page: number}} View */
/** @typedef {(view: View) => Promise<import("./dom.js").Leaf[]>} Tab */
/** @typedef {Record<string, any>} CatalogRow */

const PAGE_ROWS = 50;

/** @type {Tab} */
async function definitionTab({ table, status }) {
  /** @param {string} name The name of a source, a table, or a relation of the target. */
  const relation = (name) => {
    const kind = /** @type {const} */ (["sources", "tables"]).find((list) =>
      [...status[list]].some((subject) => subject.name === name),
    );
    return h("div", {}, kind ? link(kind, name) : name);
  };
  const about = facts([
    ["Refresh mode", [table.refresh_mode, h("p", { class: "muted" }, table.mode_reason)]],
    ["Freshness", table.freshness_ms && duration(table.freshness_ms)],
    ["Schedule", table.schedule],
    ["Next run", table.next_run && moment(table.next_run)],
    ["Key", table.key.join(", ")],
    ["Reads", table.reads.map(relation)],
    ["Read by", table.readers.map(relation)],
    ["Defined in", table.file],
  ]);
  const { comments } = definitionOf(table);
  const columns = card(
    "Columns",
    columnsGrid(table, (name) => comments.get(name)),
  );
  return [
    h("div", { class: "columns" }, columns, card("Table", about)),
    codeCard("DDL", table.ddl),
  ];
}

/** @type {Tab} */
async function dataTab({ path, page }) {
  /** @type {import("./api.js").Rows} */
  const { columns, rows } = await call(
    `${path}/rows?limit=${PAGE_ROWS + 1}&offset=${page * PAGE_ROWS}`,
  );
  const go = (/** @type {number} */ by) => () => (location.hash = `#/${path}/data/${page + by}`);
  const controls = h(
    "div",
    { class: "row" },
    h("span", { class: "muted" }, `Page ${page + 1}`),
    button("Previous", go(-1), { disabled: page === 0 }),
    button("Next", go(1), { disabled: rows.length <= PAGE_ROWS }),
  );
  return [card(["Data", controls], rowsGrid({ columns, rows: rows.slice(0, PAGE_ROWS) }))];
}

/** @type {Tab} */
async function partitionsTab({ table, path }) {
  /** @type {{partitions: CatalogRow[]}} */
  const { partitions } = await call(`${path}/partitions`);
  const rows = partitions
    .reverse()
    .map(({ value, state, tier, estimated_rows, upkeep_delay }) => [
      value,
      [badge(state), upkeep_delay && ` ${upkeep_delay}`],
      tier,
      count(estimated_rows),
      button("Refresh", () => refresh(table, value), {
        class: "quiet",
        "aria-label": `Refresh ${value}`,
      }),
    ]);
  const none = "It has no partitions. They appear as rows arrive, if it has a partition column.";
  return [
    card("Partitions", grid(["Partition", "State", "Tier", "#Estimated rows", "#"], rows, none)),
  ];
}

/**
 * An operator with several parents is shown in full only under the first.
 * @type {Tab}
 */
async function planTab({ table }) {
  if (!table.operators.length) return [codeCard("Plan", table.plan)];
  const shown = new Set();
  /** @param {import("./api.js").Costs} costs */
  const cells = ({ rows_out, state_entries, state_bytes, cpu_ms }) => [
    count(rows_out),
    count(state_entries),
    bytes(state_bytes),
    duration(cpu_ms),
  ];
  /** @type {(id: number, depth: number) => import("./dom.js").Child[][]} */
  const rowsFrom = (id, depth) => {
    const operator = table.operators[id];
    const name = h("span", { class: "indented" }, "  ".repeat(depth), "└ ", operator.label);
    if (shown.has(id)) return [[name, "as above", "", "", ""]];
    shown.add(id);
    const below = operator.inputs.flatMap((input) => rowsFrom(input, depth + 1));
    return [[name, ...cells(operator)], ...below];
  };
  const titles = ["Operator", "#Rows out", "#State entries", "#State size", "#CPU time"];
  const rows = [["Pending changes", ...cells(table.pending)], ...rowsFrom(0, 1)];
  return [card("Plan", grid(titles, rows))];
}

/** @type {Tab} */
async function refreshesTab({ table, path }) {
  /** @type {[{activity: CatalogRow[]}, {history: CatalogRow[]}]} */
  const [{ activity }, { history }] = await Promise.all([
    call(`${path}/activity`),
    call(`${path}/history`),
  ]);
  const lag = chart(
    "Lag",
    samplesOf(table.name).map(({ time, lag_ms }) => [time, lag_ms]),
  );
  const times = chart(
    "Refresh time",
    [...history].reverse().map((row) => [Date.parse(row.refresh_start), row.duration_ms]),
  );
  const running = grid(
    ["Started", "Backend PID", "State", "Waiting for"],
    activity.map((row) => [
      moment(row.refresh_start),
      row.pid,
      row.state,
      row.wait_event ?? UNKNOWN,
    ]),
    "No refresh is running.",
  );
  const past = grid(
    [
      "Started",
      "Status",
      "Trigger",
      "Mode",
      "#Duration",
      "#Latency",
      "#Inserted",
      "#Updated",
      "#Deleted",
    ],
    history.map((row) => [
      moment(row.refresh_start),
      [badge(row.status), row.error && h("p", {}, row.error)],
      row.trigger,
      row.refresh_mode,
      ...[row.duration_ms, row.refresh_latency_ms].map(duration),
      ...[row.rows_inserted, row.rows_updated, row.rows_deleted].map(count),
    ]),
    "It has not been refreshed yet.",
  );
  return [
    h(
      "div",
      { class: "columns" },
      card("Lag since this tab opened", lag),
      card("Refresh time", times),
    ),
    card("Running refresh", running),
    card("History", past),
  ];
}

/** @type {Tab} */
async function errorsTab({ path }) {
  /** @type {{errors: CatalogRow[]}} */
  const { errors } = await call(`${path}/errors`);
  const rows = errors.map((error) => [error.message, error.row, count(error.count)]);
  return [
    card("Failing rows", grid(["Error", "Row", "#Count"], rows, "The query fails on no row.")),
  ];
}

/** @type {Map<string, [string, Tab]>} */
const TABS = new Map([
  ["definition", ["Definition", definitionTab]],
  ["data", ["Data", dataTab]],
  ["partitions", ["Partitions", partitionsTab]],
  ["plan", ["Plan", planTab]],
  ["refreshes", ["Refreshes", refreshesTab]],
  ["errors", ["Failing rows", errorsTab]],
]);

/**
 * @param {import("./api.js").Status} status
 * @param {string[]} route The name, and perhaps a tab and a page of it.
 */
export async function tablePage(status, [name, chosen = "definition", page = "0"]) {
  const path = pathOf("tables", name);
  /** @type {TableDetail} */
  const table = await call(path);
  const tabs = [...TABS].map(([tab, [label]]) =>
    h("a", { href: `#/${path}/${tab}`, "aria-current": tab === chosen && "page" }, label),
  );
  const render = TABS.get(chosen)?.[1] ?? definitionTab;
  const content = await render({ table, path, status, page: Number(page) || 0 }).catch((error) => [
    notice("warn", faultOf(error)),
  ]);
  const title = h("div", { class: "row" }, h("h1", {}, table.name), healthBadge(table));
  return [
    h(
      "div",
      { class: "row spread" },
      h("div", {}, title, h("p", { class: "muted" }, table.description)),
      tableActions(table, status.tables),
    ),
    h("div", { hidden: !table.reason }, trouble(table)),
    figures({
      Lag: duration(table.lag_ms),
      "Last refresh": moment(table.last_refresh),
      "Changes a second": count(rateOf(table.name)),
      Rows: count(table.rows),
      State: bytes(table.state_bytes),
      "Share of CPU": percent(table.cpu_share),
    }),
    h("nav", { class: "tabs", "aria-label": "Parts of the table" }, tabs),
    ...content,
  ];
}
