/** Calls the worker's public API, as docs/api.md describes it. */

/**
 * @typedef {{name: string, state: string, healthy: boolean, reason: ?string, detail: ?string,
 *   hint: ?string}} Health
 */
/**
 * @typedef {object} Summary
 * @property {string} name
 * @property {string} sql_name
 * @property {string} state
 * @property {boolean} healthy
 * @property {?string} reason
 * @property {?string} detail
 * @property {?string} hint
 * @property {?string} file
 * @property {string[]} readers
 * @property {?number} lag_ms
 * @property {number} lag_events
 * @property {?number} rows
 * @property {number} state_bytes
 * @property {Record<string, number>} counters
 */
/** @typedef {{name: string, type: string, nullable: boolean}} Column */
/** @typedef {{columns: Column[], key: string[], ddl: string, options: Record<string, string>}} Detail */
/** @typedef {{time: string, inserted: number, updated: number, deleted: number, cause: string}} Repair */
/**
 * @typedef {Summary & {topic: string, skipped_events: number, drift: ?string,
 *   backup_error: ?string, watched: boolean, proven_equal_at: ?string, last_repair: ?Repair,
 *   unreported_writes: ?string, upstream_error: ?string,
 *   source_time: ?string, partitions: Record<string, number>[]}} Source
 */
/**
 * @typedef {Summary & {reads: string[], description: ?string, refresh_mode: string,
 *   freshness_ms: ?number, schedule: ?string, next_run: ?string, paused: boolean,
 *   last_refresh: ?string, failing_rows: number, cpu_share: number, backlog_rows: number}} Table
 */
/**
 * @typedef {{rows_out: number, state_entries: number, state_bytes: number, cpu_ms: number}} Costs
 * @typedef {Costs & {id: number, label: string, inputs: number[]}} Operator
 */
/**
 * @typedef {Table & Detail & {query: string, column_names: string[], mode_reason: string,
 *   modes: string[], plan: string, operators: Operator[], pending: Costs}} TableDetail
 */
/** @typedef {{worker: Health & {version: string}, sources: Source[], tables: Table[]}} Status */
/** @typedef {{columns: {name: string}[], rows: (string | null)[][]}} Rows */
/** @typedef {{message: string, detail?: ?string, hint?: ?string, position?: ?number}} Fault */

const TOKEN = "freshet-token";

export class ApiError extends Error {
  /**
   * @param {number} status 0 if the worker did not answer.
   * @param {Fault} fault
   */
  constructor(status, fault) {
    super(fault.message);
    this.status = status;
    this.fault = fault;
  }
}

/**
 * @param {unknown} error
 * @returns {Fault}
 */
export function faultOf(error) {
  if (error instanceof ApiError) return error.fault;
  throw error;
}

/**
 * Keeps the token until the tab closes.
 * @param {string} token
 */
export function setToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/**
 * @param {string} path Under /api/v1/.
 * @param {object} [body] With a body the request is a POST, which has no timeout.
 * @param {AbortSignal} [signal] Closes the connection, which makes the worker cancel a query.
 * @returns {Promise<any>}
 */
export async function call(path, body, signal) {
  /** @type {Record<string, string>} */
  const headers = body ? { "Content-Type": "application/json" } : {};
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
  const timeout = new AbortController();
  if (!body) setTimeout(() => timeout.abort(), 15000);
  let response, reply;
  try {
    const request = { method: body ? "POST" : "GET", headers, signal: signal ?? timeout.signal };
    response = await fetch(`../api/v1/${path}`, { ...request, body: body && JSON.stringify(body) });
    reply = await response.json();
  } catch {
    const lost = response?.ok ? "The query failed midway" : "The worker does not answer";
    throw new ApiError(0, { message: signal?.aborted ? "The query was cancelled" : lost });
  }
  if (!response.ok) throw new ApiError(response.status, reply);
  return reply;
}

/**
 * @param {string} statement
 * @param {Record<string, string>} settings
 * @param {AbortSignal} [signal]
 */
export function sql(statement, settings = {}, signal) {
  return call("sql", { sql: statement, settings }, signal);
}

/**
 * The path is both a route of the API and, after "#/", a page of the console.
 * @param {"tables" | "sources"} kind
 * @param {string} name
 */
export function pathOf(kind, name) {
  return `${kind}/${encodeURIComponent(name)}`;
}
