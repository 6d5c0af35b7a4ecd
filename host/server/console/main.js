// The console's frame: signing in, choosing the page from the address, and refreshing it.

import { Refusal, ask, kept, messageOf } from "./api.js";
import { h, show } from "./dom.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";

/** @import { Session } from "./model.js" */

const REFRESH_MILLIS = 2000;

/** Rises with each change of page, which ends the refreshing of the one before. */
let visit = 0;

const brand = () => h("a", { class: "brand", href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "weir");

/** @param {string} [problem] */
function signIn(problem) {
  visit++;
  kept.clear();
  const token = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    kept.setItem("token", token.value.trim());
    void open();
  };
  const about = h("p", {}, "Use a tenant's token, the admin's, or the one that weir run --ui has named.");
  const alert = problem && h("p", { class: "alert", role: "alert" }, problem);
  const button = h("button", { class: "main" }, "Sign in");
  show(
    document.body,
    h("form", { class: "card stack sign-in", submit }, brand(), about, h("label", {}, "Token", token), alert, button),
  );
  token.focus();
}

/** @param {Session} session */
function bar({ tenant, tenants }) {
  const names = (tenants ?? []).map((name) => h("option", { selected: name === kept.getItem("tenant") }, name));
  const choice = h("select", { "aria-label": "Tenant" }, ...names);
  choice.addEventListener("change", () => {
    kept.setItem("tenant", choice.value);
    history.replaceState(null, "", "#/");
    void open();
  });
  const out = h("button", { click: () => signIn() }, "Sign out");
  return h("header", {}, brand(), names.length > 0 ? choice : h("span", { class: "muted" }, tenant), out);
}

async function open() {
  // `weir run --ui` prints a link with its token, which must not stay in the address.
  if (location.hash.startsWith("#token=")) {
    kept.clear();
    kept.setItem("token", location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/");
  }
  if (!kept.getItem("token")) {
    signIn();
    return;
  }
  const own = ++visit;
  const alert = h("p", { class: "alert", role: "alert" });
  /** @type {import("./model.js").Page | undefined} */
  let page;
  while (own === visit) {
    try {
      page ??= await draw(own, alert);
      if (!document.hidden) await page.refresh();
      show(alert);
    } catch (error) {
      // A token that may only post has no session, and so no button to sign out with.
      const isShutOut = error instanceof Refusal && (error.status === 401 || (error.status === 403 && !page));
      if (isShutOut && own === visit) signIn(error.message);
      show(alert, messageOf(error));
      if (!page && own === visit) show(document.body, h("main", {}, alert));
    }
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLIS));
  }
}

/** Shows the page that the address names, unless another has been asked for since.
 * @param {number} own @param {HTMLElement} alert */
async function draw(own, alert) {
  /** @type {Session} */
  const session = await ask("session");
  if (session.tenants && !session.tenants.includes(kept.getItem("tenant") ?? "")) {
    kept.setItem("tenant", session.tenants.at(0) ?? "");
  }
  const [path, query] = [...location.hash.split("?"), ""];
  const [, , job, tab] = [...path.split("/"), "", "", ""];
  const page = job ? jobPage(job, tab, new URLSearchParams(query), session) : jobsPage(session);
  if (own === visit) {
    document.title = job ? `${job} · weir` : "weir";
    show(document.body, bar(session), h("main", { class: "stack" }, alert, page.element));
  }
  return page;
}

window.addEventListener("hashchange", () => void open());
void open();
