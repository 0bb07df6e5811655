/** Finds the page that the address names, and draws it again every second. */

import { ApiError, call, faultOf, hasToken, setToken } from "./api.js";
import { byId, h, show } from "./dom.js";
import { editorPage } from "./editor.js";
import { labelled } from "./fields.js";
import { overviewPage } from "./overview.js";
import { addSamples } from "./samples.js";
import { sourcePage } from "./source.js";
import { tablePage } from "./table.js";
import { card, empty, notice } from "./widgets.js";

const INTERVAL_MS = 1000;
const THEME = "freshet-theme";

/** Numbers the draws, so that a slow draw cannot overwrite a later one. */
let latestDraw = 0;
/** The address that the page shows; "token" for the sign-in form; or empty. */
let drawn = "";

function route() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return ["nowhere"];
  }
}

/**
 * @param {import("./api.js").Status} status
 * @param {string[]} parts
 */
async function pageFor(status, [kind, ...rest]) {
  const has = (/** @type {{name: string}[]} */ list) => list.some(({ name }) => name === rest[0]);
  if (!kind) return overviewPage(status);
  if (kind === "new") return editorPage();
  if (kind === "sources" && has(status.sources)) return sourcePage(rest[0]);
  if (kind === "tables" && has(status.tables)) {
    return rest[1] === "edit" ? editorPage(rest[0]) : tablePage(status, rest);
  }
  return [
    h("h1", {}, "Not found"),
    empty("There is no such page. ", h("a", { href: "#/" }, "See the overview")),
  ];
}

function askForToken() {
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  const form = h(
    "form",
    { class: "stack" },
    hasToken() && notice("bad", { message: "That token was not accepted." }),
    labelled("Token", input, "The worker's http.token. It is kept until this tab closes."),
    h("div", {}, h("button", { class: "primary" }, "Sign in")),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value.trim().replace(/[^ -~]/g, "?"));
    drawn = "";
    draw();
  };
  byId("page").replaceChildren(card("This worker needs a token", form));
  input.focus();
  drawn = "token";
}

/** @param {number} thisDraw */
async function drawPage(thisDraw) {
  const [address, parts] = [location.hash || "#/", route()];
  /** @type {import("./api.js").Status} */
  const status = await call("status");
  addSamples(status);
  const { reason, hint } = status.worker;
  const trouble = reason && notice("bad", { message: "The worker is unwell", detail: reason, hint });
  if (thisDraw === latestDraw) show(byId("banner"), trouble);
  show(byId("worker"), `${status.worker.name}, version ${status.worker.version}`);
  const isForm = parts[0] === "new" || parts[2] === "edit";
  if (thisDraw !== latestDraw || (isForm && drawn === address)) return;
  const content = h("div", { class: "stack" }, await pageFor(status, parts));
  if (thisDraw !== latestDraw) return;
  const page = byId("page");
  const subjectOf = (/** @type {string} */ hash) =>
    hash
      .replace(/\/edit$/, "!")
      .split("/", 3)
      .join("/");
  if (!isForm && subjectOf(drawn) === subjectOf(address)) show(page, content);
  else {
    page.replaceChildren(content);
    if (drawn) page.focus();
    scrollTo(0, 0);
  }
  document.title = `${page.querySelector("h1")?.textContent} · Freshet`;
  drawn = address;
}

async function draw() {
  const thisDraw = ++latestDraw;
  try {
    if (drawn !== "token" && !(document.hidden && drawn)) await drawPage(thisDraw);
    else if (drawn === "token") show(byId("banner"));
  } catch (error) {
    const hint = "The console keeps trying. What it shows may be out of date.";
    if (thisDraw !== latestDraw) return;
    if (error instanceof ApiError && error.status === 401) askForToken();
    else show(byId("banner"), notice("bad", { ...faultOf(error), hint }));
  }
  setTimeout(() => thisDraw === latestDraw && draw(), INTERVAL_MS);
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME, (dataset.theme = isDark ? "light" : "dark"));
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
byId("theme").onclick = toggleTheme;
show(byId("page"), empty("Loading…"));
addEventListener("hashchange", draw);
draw();
