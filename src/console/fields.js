/** Defines the editor's fields for a table's options. */

import { h } from "./dom.js";

/**
 * @typedef {object} Field
 * @property {string} option
 * @property {string} label
 * @property {string} [help]
 * @property {string} [example]
 * @property {[value: string, label: string][]} [choices]
 */

/** @type {Record<string, Field[]>} */
export const FIELDS = {
  about: [{ option: "description", label: "Description" }],
  policy: [
    {
      option: "refresh_mode",
      label: "Refresh mode",
      choices: [
        ["", "Auto"],
        ["incremental", "Incremental"],
        ["full", "Full"],
      ],
    },
    {
      option: "auto_refresh",
      label: "Refresh automatically",
      choices: [
        ["", "Yes"],
        ["false", "No"],
      ],
    },
    {
      option: "freshness",
      label: "Freshness",
      example: "5 seconds",
      help: "The longest that a change waits",
    },
    {
      option: "schedule",
      label: "Schedule",
      example: "*/5 * * * *",
      help: "In place of a freshness",
    },
  ],
  partitions: [
    {
      option: "partition_format",
      label: "Partition format",
      choices: [
        ["", "By the column's type"],
        ["YYYY-MM-DD-HH24", "Hourly"],
        ["YYYY-MM-DD", "Daily"],
        ["YYYY-MM", "Monthly"],
        ["YYYY", "Yearly"],
        ["YYYYMMDDHH24", "Hourly, in digits"],
        ["YYYYMMDD", "Daily, in digits"],
        ["YYYYMM", "Monthly, in digits"],
      ],
    },
    {
      option: "partition_active",
      label: "Active range",
      example: "7 days",
      help: "Older ones refresh only on request",
    },
    {
      option: "partition_retention",
      label: "Retention",
      example: "30 days",
      help: "Older ones are dropped",
    },
    {
      option: "partition_hot",
      label: "Hot window",
      example: "14 days",
      help: "Older ones move to the cold tablespace",
    },
    { option: "cold_tablespace", label: "Cold tablespace" },
  ],
  advanced: [
    {
      option: "on_error",
      label: "When rows fail",
      choices: [
        ["", "Keep the last result"],
        ["skip", "Leave them out"],
      ],
    },
    { option: "timezone", label: "Time zone", example: "Europe/Oslo" },
    { option: "group", label: "Group", help: "Its tables publish in one transaction" },
    { option: "distributed_by", label: "Distributed by", help: "Columns to hash" },
    { option: "indexes", label: "Indexes", example: "id, (day, total DESC)" },
    { option: "grants", label: "Grants", help: "Roles that may read it" },
    { option: "external", label: "External relations", help: "Of the target, in full mode" },
    { option: "target_table", label: "Target table", help: "Write into a table of your own" },
    {
      option: "sink",
      label: "Sink",
      choices: [
        ["", "PostgreSQL"],
        ["kafka", "Kafka"],
      ],
    },
    { option: "sink_topic", label: "Sink topic" },
  ],
};

/**
 * A value that is not among the choices is added to them, so that editing never loses it.
 * @param {HTMLSelectElement} select
 * @param {[string, string][]} choices
 * @param {string} value
 */
export function setChoices(select, choices, value) {
  const all = choices.some(([choice]) => choice === value) ? choices : [...choices, [value, value]];
  select.replaceChildren(...all.map(([choice, label]) => h("option", { value: choice }, label)));
  select.value = value;
}

/**
 * @param {string} label
 * @param {HTMLElement} control It must have an id.
 * @param {string} [help]
 */
export function labelled(label, control, help) {
  const parts = [h("label", { for: control.id }, label), control, help && h("small", {}, help)];
  return h("div", { class: "field" }, parts);
}

/**
 * @param {Field} field
 * @param {Map<string, string>} options
 * @param {(option: string, value: string) => void} change
 */
export function optionField({ option, label, help, example, choices }, options, change) {
  const [id, value] = [`option-${option}`, options.get(option) ?? ""];
  const control = choices
    ? h("select", { id })
    : h("input", { id, value, placeholder: example, autocomplete: "off" });
  if (choices && control instanceof HTMLSelectElement) setChoices(control, choices, value);
  control.oninput = () => change(option, control.value);
  return labelled(label, control, help);
}
