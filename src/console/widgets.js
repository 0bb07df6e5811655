/** Builds the parts that pages are made of, such as cards, grids and dialogs. */

import { faultOf, pathOf } from "./api.js";
import { byId, h, show } from "./dom.js";
import { highlight } from "./highlight.js";

/** A browser takes seconds to lay out a value of megabytes. */
const MAX_CELL_LENGTH = 2000;

/** @typedef {import("./dom.js").Child} Child */

/** @param {string} state The state of a source, table, partition or refresh. */
export function toneOf(state) {
  if (["running", "active", "succeeded"].includes(state)) return "good";
  if (["failed", "blocked", "incomplete", "doubtful"].includes(state)) return "bad";
  return ["degraded", "late", "repairing", "silent", "stale", "waiting"].includes(state) ? "warn" : "";
}

/** @param {string} state */
export function badge(state) {
  return h("span", { class: `badge ${toneOf(state)}` }, state);
}

/**
 * An unhealthy source or table is never green, whatever its state is.
 * @param {import("./api.js").Health} subject
 */
export function toneOfHealth({ state, healthy }) {
  return healthy || toneOf(state) === "bad" ? toneOf(state) : "warn";
}

/** @param {import("./api.js").Health} subject */
export function healthBadge(subject) {
  return h("span", { class: `badge ${toneOfHealth(subject)}` }, subject.state);
}

/**
 * @param {"tables" | "sources"} kind
 * @param {string} name
 */
export function link(kind, name) {
  return h("a", { href: `#/${pathOf(kind, name)}` }, name);
}

/**
 * @param {string | [string, Child]} heading A title, perhaps with controls beside it.
 * @param {...Child} children
 */
export function card(heading, ...children) {
  const [title, controls] = Array.isArray(heading) ? heading : [heading, null];
  const top = h("div", { class: "row spread" }, h("h2", {}, title), controls);
  return h("section", { class: "card stack", "aria-label": title }, top, ...children);
}

/** @param {...Child} children */
export function empty(...children) {
  return h("p", { class: "empty" }, ...children);
}

/**
 * @param {string} tone
 * @param {import("./api.js").Fault} fault
 */
export function notice(tone, { message, detail, hint }) {
  const more = [detail, hint].map((text) => text && h("p", {}, text));
  return h("div", { class: `notice ${tone}` }, h("p", {}, h("strong", {}, message)), more);
}

/**
 * Returns a notice that says what is wrong with a source or table, if anything is.
 * @param {import("./api.js").Summary} subject
 */
export function trouble(subject) {
  const { reason, detail, hint } = subject;
  return reason && notice(toneOfHealth(subject), { message: reason, detail, hint });
}

/**
 * @param {string[]} headings A leading "#" marks a column of numbers.
 * @param {Child[][]} rows
 * @param {Child} whenEmpty
 */
export function grid(headings, rows, whenEmpty = "None.") {
  if (!rows.length) return empty(whenEmpty);
  const classes = headings.map((heading) => heading.startsWith("#") && "number");
  const head = headings.map((text, i) => h("th", { class: classes[i] }, text.replace(/^[# ]/, "")));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((x, i) => h("td", { class: classes[i] }, x)),
    ),
  );
  const table = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
  return h("div", { class: "scroll" }, table);
}

/** @param {import("./api.js").Rows} result */
export function rowsGrid({ columns, rows }) {
  const shortened = (/** @type {string} */ text) =>
    text.length > MAX_CELL_LENGTH ? `${text.slice(0, MAX_CELL_LENGTH)}…` : text;
  const cells = rows.map((row) =>
    row.map((x) => (x === null ? h("em", { class: "muted" }, "NULL") : shortened(x))),
  );
  return grid(
    columns.map(({ name }) => ` ${name}`),
    cells,
    "No rows.",
  );
}

/**
 * @param {{columns: import("./api.js").Column[], key: string[]}} relation
 * @param {(column: string) => Child} [commentOf]
 */
export function columnsGrid({ columns, key }, commentOf) {
  const rows = columns.map(({ name, type, nullable }) => [
    [name, " ", key.includes(name) && badge("key")],
    type,
    nullable ? "yes" : "no",
    ...(commentOf ? [commentOf(name)] : []),
  ]);
  const headings = ["Column", "Type", "Nullable", ...(commentOf ? ["Comment"] : [])];
  return grid(headings, rows, "Only PostgreSQL can tell this query's columns.");
}

/**
 * Leaves out a fact that has no value.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => (Array.isArray(value) ? value.length : value));
  return h(
    "dl",
    { class: "facts" },
    known.flatMap(([k, v]) => [h("dt", {}, k), h("dd", {}, v)]),
  );
}

/** @param {Record<string, string>} values */
export function figures(values) {
  const tiles = Object.entries(values).map(([name, value]) =>
    h("div", { class: "card" }, h("dt", {}, name), h("dd", {}, value)),
  );
  return h("dl", { class: "figures" }, tiles);
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {import("./dom.js").Attributes} more
 */
export function button(label, onclick, more = {}) {
  return h("button", { type: "button", onclick, ...more }, label);
}

/** @param {string} text */
export function toast(text) {
  const line = h("span", {}, text);
  byId("toast").replaceChildren(line);
  setTimeout(() => line.remove(), 4000);
}

/**
 * @param {string} title
 * @param {string} text
 */
export function codeCard(title, text, isSql = true) {
  // A page that is not on loopback or HTTPS has no clipboard.
  const copy = () =>
    (navigator.clipboard?.writeText(text) ?? Promise.reject()).then(
      () => toast("Copied"),
      () => toast("The browser refuses. Select the text, and copy it."),
    );
  const control = button("Copy", copy, { class: "quiet", "aria-label": `Copy ${title}` });
  return card([title, control], h("pre", {}, isSql ? highlight(text) : text));
}

/**
 * Asks for confirmation, and then acts. An error is shown in the dialog, which stays open.
 * @param {{title: string, body: Child, verb?: string, tone?: string, act?: () => Promise<unknown>}} question
 * @returns {Promise<void>} Resolves when the dialog has closed.
 */
export function ask({ title, body, verb, tone = "", act }) {
  const outcome = h("div", { role: "alert" });
  const go = h("button", { class: `primary ${tone}`, hidden: !act }, verb);
  const cancel = button(act ? "Cancel" : "Close", () => dialog.close());
  const controls = h("div", { class: "row" }, cancel, go);
  const form = h("form", { class: "stack" }, h("h2", {}, title), body, outcome, controls);
  const dialog = h("dialog", { "aria-label": title }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    go.disabled = true;
    show(outcome, h("p", { class: "muted" }, "Working…"));
    try {
      await act?.();
      dialog.close();
    } catch (error) {
      show(outcome, notice("bad", faultOf(error)));
      go.disabled = false;
    }
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.remove())));
}

/**
 * Waits for an action that has started, and shows whether it succeeded.
 * @param {string} message
 * @param {Promise<unknown>} action
 */
export async function report(message, action) {
  toast("Working…");
  try {
    await action;
    toast(message);
  } catch (error) {
    byId("toast").replaceChildren();
    await ask({ title: "That did not work", body: notice("bad", faultOf(error)) });
  }
}
