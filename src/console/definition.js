/** Holds a table's definition, and writes it as DDL or as a .conf file. */

/**
 * @typedef {object} Definition
 * @property {string} name As typed.
 * @property {string[]} columnNames
 * @property {string} query
 * @property {Map<string, string>} options Options with empty values are left out.
 * @property {Map<string, string>} comments By column.
 */

const ALIASES = new Map([
  ["target_lag", "freshness"],
  ["auto_refresh_mode", "refresh_mode"],
  ["auto_refresh_enable", "auto_refresh"],
  ["distribution_key", "distributed_by"],
  ["partition_key_time_format", "partition_format"],
  ["auto_refresh_partition_active_time", "partition_active"],
  ["partition_expiration_time", "partition_retention"],
  ["partition_keep_hot_window", "partition_hot"],
]);
const PART = String.raw`(?:[\p{L}_][\p{L}\d_$]*|"(?:[^"]|"")+")`;
const NAME = new RegExp(`^${PART}(?:\\.${PART})?$`, "u");
const COMMENT = new RegExp(`(${PART})\\s*=\\s*'((?:[^']|'')*)'`, "gu");

/** @param {string} name */
export function quoteName(name) {
  return /^[a-z_][a-z\d_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

/** @param {string} part */
export function unquoteName(part) {
  return part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part.toLowerCase();
}

/** @param {string} text */
function quoteText(text) {
  return `'${text.replaceAll("'", "''")}'`;
}

/** @returns {Definition} */
export function newDefinition() {
  const options = new Map([["freshness", "5 seconds"]]);
  return { name: "", columnNames: [], query: "", options, comments: new Map() };
}

/**
 * @param {import("./api.js").TableDetail} table
 * @returns {Definition}
 */
export function definitionOf(table) {
  const options = new Map(Object.entries(table.options).map(([k, v]) => [ALIASES.get(k) ?? k, v]));
  const comments = new Map();
  for (const [, column, text] of (options.get("column_comments") ?? "").matchAll(COMMENT)) {
    comments.set(unquoteName(column), text.replaceAll("''", "'"));
  }
  options.delete("column_comments");
  return {
    name: table.sql_name,
    columnNames: table.column_names,
    query: table.query,
    options,
    comments,
  };
}

/** @param {Definition} definition */
function nameOf({ name }) {
  return NAME.test(name.trim()) ? name.trim() : quoteName(name.trim() || "unnamed");
}

/** @param {Definition} definition */
function optionsOf({ options, comments }) {
  const list = [...comments]
    .filter(([, text]) => text)
    .map(([column, text]) => `${quoteName(column)} = ${quoteText(text)}`);
  return [...options, ["column_comments", list.join(", ")]].filter(([, value]) => value.trim());
}

/** @param {Definition} definition */
export function queryOf({ query }) {
  return query.replace(/[\s;]+$/, "");
}

/**
 * Returns the CREATE statement up to where its query begins.
 * @param {Definition} definition
 * @param {boolean} replaces
 */
export function ddlHead(definition, replaces) {
  const columns = definition.columnNames.map(quoteName).join(", ");
  const options = optionsOf(definition).map(
    ([name, value]) => `\n    ${name} = ${quoteText(value)}`,
  );
  return (
    `CREATE ${replaces ? "OR REPLACE " : ""}DYNAMIC TABLE ${nameOf(definition)}` +
    `${columns && ` (${columns})`}${options.length ? ` WITH (${options.join(",")}\n)` : ""} AS\n`
  );
}

/**
 * A file cannot rename the query's columns, so a subquery does.
 * @param {Definition} definition
 */
export function confOf(definition) {
  const columns = definition.columnNames.map(quoteName).join(", ");
  const query = columns
    ? `SELECT * FROM (\n${queryOf(definition)}\n) AS named (${columns})`
    : queryOf(definition);
  // A libconfig string has JSON's escapes, except for \b and \u.
  const quote = (/** @type {string} */ text) =>
    `"${text.replace(/["\\\x00-\x1f]/g, (c) => (c < " " && !"\n\t\r".includes(c) ? `\\x${c.charCodeAt(0).toString(16).padStart(2, "0")}` : JSON.stringify(c).slice(1, -1)))}"`;
  const settings = [["name", nameOf(definition)], ...optionsOf(definition)];
  const lines = query
    .split(/(?<=\n)/)
    .map(quote)
    .join("\n        ");
  return `${settings.map(([name, value]) => `${name} = ${quote(value)};\n`).join("")}query = ${lines};\n`;
}
