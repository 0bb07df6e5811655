/** Draws the page that creates or edits a table. Only the panes are redrawn, not the inputs. */

import { call, faultOf, pathOf, sql } from "./api.js";
import {
  confOf,
  ddlHead,
  definitionOf,
  newDefinition,
  queryOf,
  quoteName,
  unquoteName,
} from "./definition.js";
import { byId, h, show } from "./dom.js";
import { FIELDS, labelled, optionField, setChoices } from "./fields.js";
import { highlight } from "./highlight.js";
import {
  ask,
  button,
  card,
  codeCard,
  columnsGrid,
  empty,
  facts,
  notice,
  rowsGrid,
  toast,
} from "./widgets.js";

/**
 * @typedef {{name: string, columns: import("./api.js").Column[], key: string[], modes: string[],
 *   reason: string}} Compiled
 */

const PREVIEW_ROWS = 10;
const EXCLUSIVE_OPTIONS = new Map([
  ["freshness", "schedule"],
  ["schedule", "freshness"],
]);

class Editor {
  /** @param {import("./api.js").TableDetail} [table] The table to edit. */
  constructor(table) {
    this.table = table;
    this.definition = table ? definitionOf(table) : newDefinition();
    /**
     * The query that last compiled, and the index at which the current query fails.
     * @type {?string}
     */
    this.passed = null;
    this.faultIndex = -1;
    this.coloured = h("pre", { "aria-hidden": "true" });
    this.input = h(
      "textarea",
      { "aria-label": "SQL", spellcheck: "false", placeholder: "SELECT …" },
      this.definition.query,
    );
    this.verdict = h("div", { class: "stack", role: "status" });
    this.columns = h("div", { class: "stack", hidden: true });
    this.preview = h("div", { hidden: true });
    this.previewRun = new AbortController();
    this.codePanes = h("div", { class: "stack" });
    this.partitionBy = h("select", { id: "option-partition_by" });
    this.partitionFields = this.fields("partitions");
    this.publishButton = button("Publish", () => this.publish(), { class: "primary" });
  }

  get ddl() {
    return ddlHead(this.definition, !!this.table) + queryOf(this.definition);
  }

  /** @param {string} group */
  fields(group) {
    const change = (/** @type {string} */ option, /** @type {string} */ value) =>
      this.change(option, value);
    return h(
      "div",
      { class: "fields" },
      FIELDS[group].map((f) => optionField(f, this.definition.options, change)),
    );
  }

  /**
   * @param {string} option
   * @param {string} value
   */
  change(option, value) {
    this.definition.options.set(option, value);
    const excluded = EXCLUSIVE_OPTIONS.get(option);
    const dropped =
      option === "partition_by" && !value ? FIELDS.partitions.map((f) => f.option) : [];
    for (const name of excluded && value ? [excluded] : dropped) {
      this.definition.options.delete(name);
      Reflect.set(byId(`option-${name}`), "value", "");
    }
    this.redraw();
  }

  redraw() {
    const { definition } = this;
    show(this.coloured, highlight(definition.query, this.faultIndex), "\n");
    show(
      this.codePanes,
      codeCard("DDL", this.ddl),
      codeCard(".conf file", confOf(definition), false),
    );
    this.partitionFields.hidden = !definition.options.get("partition_by");
    const blocker = this.table?.file
      ? `Only ${this.table.file} changes it`
      : !definition.name.trim()
        ? "Give it a name first"
        : this.passed !== definition.query
          ? "Precompile it first"
          : "";
    this.publishButton.disabled = !!blocker;
    this.publishButton.title = blocker;
  }

  /** @param {import("./api.js").Column[]} columns */
  offerPartitionColumns(columns) {
    const given = this.definition.options.get("partition_by") ?? "";
    /** @type {[string, string][]} */
    const choices = columns
      .filter(({ type }) => /^(date|timestamp|text|char|smallint|integer|bigint)[^[]*$/.test(type))
      .map(({ name }) => [quoteName(name), name]);
    setChoices(
      this.partitionBy,
      [["", "None"], ...choices],
      given && quoteName(unquoteName(given)),
    );
  }

  /**
   * @param {import("./api.js").Fault} fault
   * @param {string} head The part of the statement before the query.
   */
  showFault(fault, head) {
    const before = new TextEncoder()
      .encode(head + this.definition.query)
      .slice(0, (fault.position ?? 1) - 1);
    const index = new TextDecoder().decode(before).length - head.length;
    const lines = this.definition.query.slice(0, index).split("\n");
    const place = `Line ${lines.length}, column ${lines[lines.length - 1].length + 1}: `;
    show(
      this.verdict,
      notice("bad", { ...fault, message: (index < 0 ? "" : place) + fault.message }),
    );
    this.faultIndex = index;
    if (index < 0) return;
    this.input.focus();
    this.input.setSelectionRange(index, index);
  }

  /** @param {Compiled} compiled */
  showColumns(compiled) {
    const { comments } = this.definition;
    for (const name of comments.keys()) {
      if (compiled.columns.length && !compiled.columns.some((c) => c.name === name))
        comments.delete(name);
    }
    const commentField = (/** @type {string} */ name) => {
      const field = h("input", { "aria-label": `Comment on ${name}`, value: comments.get(name) });
      field.oninput = () => (comments.set(name, field.value), this.redraw());
      return field;
    };
    const modes = facts([
      ["Refresh modes", [compiled.modes.join(", "), h("p", { class: "muted" }, compiled.reason)]],
    ]);
    this.columns.replaceChildren(card("Columns", columnsGrid(compiled, commentField), modes));
    this.offerPartitionColumns(compiled.columns);
  }

  async showPreview() {
    const query = queryOf(this.definition);
    this.previewRun.abort();
    const run = (this.previewRun = new AbortController());
    const draw = (/** @type {Element} */ body) =>
      run === this.previewRun && show(this.preview, card("Preview", body));
    if (/hg_id_encoding/i.test(query))
      return draw(empty("A preview would allocate ids, so there is none."));
    const cancel = () => run.abort();
    addEventListener("hashchange", cancel, { signal: run.signal });
    draw(empty("Running the query… ", button("Cancel", cancel)));
    const zone = this.definition.options.get("timezone");
    const settings = { statement_timeout: "30 seconds", ...(zone ? { timezone: zone } : {}) };
    try {
      const statement = `SELECT * FROM (\n${query}\n) AS preview LIMIT ${PREVIEW_ROWS}`;
      return draw(rowsGrid(await sql(statement, settings, run.signal)));
    } catch (error) {
      return draw(notice("warn", faultOf(error)));
    }
  }

  /** Options that name columns are left out, because the edited query may lack those columns. */
  async precompile() {
    const { query } = this.definition;
    const options = new Map(
      [...this.definition.options].filter(
        ([name]) => !/^(partition_|cold_|indexes|distribut)/.test(name),
      ),
    );
    const head = ddlHead({ ...this.definition, options, comments: new Map() }, true);
    show(this.verdict, h("p", { class: "muted" }, "Compiling…"));
    const reply = await call("check", {
      sql: head + queryOf(this.definition),
      verdict: true,
    }).catch((error) => ({ error: faultOf(error) }));
    this.passed = reply.error ? null : query;
    this.columns.hidden = this.preview.hidden = !!reply.error;
    if (reply.error) this.showFault(reply.error, head);
    else {
      /** @type {string[]} */
      const remarks = [
        ...reply.warnings.map((/** @type {any} */ w) => w.message),
        ...reply.notices,
      ];
      const notices = remarks.map((message) => notice("warn", { message }));
      show(this.verdict, notice("good", { message: "The query compiles." }), notices);
      this.showColumns(reply.tables[0]);
      this.showPreview();
    }
    this.redraw();
  }

  publish() {
    const text = this.table
      ? "A changed query is built beside the present table, which stays readable until the switch."
      : "The table is created in the target, and filled from the rows that Freshet holds.";
    const { ddl } = this;
    return ask({
      title: `Publish ${this.definition.name}?`,
      body: [h("p", {}, text), h("pre", {}, highlight(ddl))],
      verb: "Publish",
      act: async () => {
        const { tables } = await call("check", { sql: ddl });
        await sql(ddl, { wait_for_refresh: "off" });
        toast(`Published ${tables[0].name}`);
        location.hash = `#/${pathOf("tables", tables[0].name)}`;
      },
    });
  }

  render() {
    const { definition, table } = this;
    const name = h("input", {
      id: "name",
      value: definition.name,
      readonly: !!table,
      autocomplete: "off",
    });
    name.oninput = () => ((definition.name = name.value), this.redraw());
    this.input.oninput = () => {
      definition.query = this.input.value;
      this.faultIndex = -1;
      show(this.verdict);
      this.redraw();
    };
    this.input.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.precompile();
    };
    this.partitionBy.oninput = () => this.change("partition_by", this.partitionBy.value);
    this.offerPartitionColumns(table?.columns ?? []);
    this.passed = table ? definition.query : null;
    if (table)
      this.showColumns({ ...table, reason: table.mode_reason });
    this.columns.hidden = !table;
    this.redraw();

    const precompile = button("Precompile", () => this.precompile(), { title: "Ctrl+Enter" });
    const form = h(
      "div",
      { class: "stack" },
      card("Table", h("div", { class: "fields" }, labelled("Name", name), this.fields("about"))),
      card(
        ["Query", precompile],
        h("div", { class: "editor" }, this.coloured, this.input),
        this.verdict,
      ),
      this.columns,
      this.preview,
      card(
        "Partitioning",
        labelled("Partition column", this.partitionBy, "Precompile to list the columns"),
        this.partitionFields,
      ),
      h(
        "details",
        { class: "card" },
        h("summary", {}, "Advanced options"),
        this.fields("advanced"),
      ),
    );
    const side = h(
      "div",
      { class: "stack" },
      card("Refresh policy", this.fields("policy")),
      this.codePanes,
    );
    const hint = "Put the .conf file below in its place, and send the worker SIGHUP.";
    return [
      h(
        "div",
        { class: "row spread" },
        h("h1", {}, table ? `Edit ${table.name}` : "New dynamic table"),
        this.publishButton,
      ),
      table?.file && notice("", { message: `This table is defined in ${table.file}`, hint }),
      h("div", { class: "workbench" }, form, side),
    ];
  }
}

/** @param {string} [name] The name of the table to edit. */
export async function editorPage(name) {
  return new Editor(name ? await call(pathOf("tables", name)) : undefined).render();
}
