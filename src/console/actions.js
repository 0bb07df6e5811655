/** The actions on a table: refresh, pause, resume, convert and delete. */

import { call, pathOf, sql } from "./api.js";
import { h } from "./dom.js";
import { ask, button, report, toast } from "./widgets.js";

/** @typedef {import("./api.js").Table} Table */

/**
 * @param {Table} table
 * @param {string} [partition]
 */
export function refresh({ name }, partition) {
  const done = call(`${pathOf("tables", name)}/refresh`, { partition });
  return report(`Refreshed ${partition ?? name}`, done);
}

/** @param {Table} table */
function togglePause({ name, paused }) {
  const done = call(`${pathOf("tables", name)}/${paused ? "resume" : "pause"}`, {});
  return report(`${paused ? "Resumed" : "Paused"} ${name}`, done);
}

/** @param {Table} table */
function convert({ name, sql_name }) {
  const text = "PostgreSQL will run the whole query at each refresh, and automatic refresh stops.";
  return ask({
    title: `Convert ${name} to full refresh?`,
    body: h("p", {}, text),
    verb: "Convert",
    act: () =>
      sql(`ALTER DYNAMIC TABLE ${sql_name} SET (refresh_mode = 'full', auto_refresh = false)`),
  });
}

/**
 * Drops the table and its dependants. The statement lists them, because CASCADE would also drop
 * views that the user has not been shown.
 * @param {Table} table
 * @param {Table[]} tables
 */
function remove(table, tables) {
  const dropped = new Set([table]);
  for (const { readers } of dropped) {
    for (const reader of tables.filter(({ name }) => readers.includes(name))) dropped.add(reader);
  }
  const dependants = [...dropped].slice(1).map(({ name }) => h("li", {}, name));
  return ask({
    title: `Delete ${table.name}?`,
    body: [
      h("p", {}, "Its rows, state and history are removed. This cannot be undone."),
      dependants.length > 0 && h("p", {}, "These tables depend on it, and are deleted too:"),
      dependants.length > 0 && h("ul", {}, dependants),
    ],
    verb: "Delete",
    tone: "bad",
    act: async () => {
      const here = location.hash;
      location.hash = "#/";
      try {
        await sql(`DROP DYNAMIC TABLE ${[...dropped].map(({ sql_name }) => sql_name).join(", ")}`);
      } catch (error) {
        location.hash = here;
        throw error;
      }
      toast(`Deleted ${table.name}`);
    },
  });
}

/**
 * @param {Table} table
 * @param {Table[]} tables
 */
export function tableActions(table, tables) {
  const unlessInFile = {
    disabled: !!table.file,
    title: table.file && `Only ${table.file} changes it`,
  };
  return h(
    "div",
    { class: "row" },
    button("Refresh", () => refresh(table)),
    button(table.paused ? "Resume" : "Pause", () => togglePause(table)),
    h("a", { class: "button", href: `#/${pathOf("tables", table.name)}/edit` }, "Edit"),
    table.refresh_mode !== "full" && button("Convert to full", () => convert(table), unlessInFile),
    button("Delete", () => remove(table, tables), unlessInFile),
  );
}
