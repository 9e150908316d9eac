// The console's one loop: work out the page from the address, fetch what it needs, draw it.

import { get, hasToken, Refusal, setToken } from "./core/api.js";
import { h, render } from "./core/dom.js";
import { capital } from "./core/format.js";
import { bindKeys } from "./core/keys.js";
import { listen, paced } from "./core/live.js";
import { here, route } from "./core/router.js";
import * as commit from "./pages/commit.js";
import * as commits from "./pages/commits.js";
import * as fleet from "./pages/fleet.js";
import * as service from "./pages/service.js";
import { tokenForm } from "./pages/token.js";
import { banners } from "./parts/banners.js";
import { footer, header, help } from "./parts/frame.js";
import { empty } from "./parts/widgets.js";

// With no events, a refresh still moves the clocks on, and notices a connection that died silently.
const quietRefresh = 15_000;

const app = {
  /** What every page shows: the control plane's status, and what needs a person. */
  status: null,
  /** The page's own data or refusal, and the path that it belongs to. */
  loaded: null,
  /** When the server last answered, and why it has not since. */
  heardAt: null,
  lost: "",
  locked: false,
};

const lockedOut = { status: null, loaded: null, heardAt: null, lost: "", locked: true };

function pageAt({ segments }) {
  if (segments[0] === "services") return service;
  if (segments[0] === "commits") return segments.length > 1 ? commit : commits;
  return fleet;
}

let latest = 0;
/** Where to scroll once the page that was moved to has loaded. */
let scrollWanted;

async function refresh() {
  const turn = ++latest;
  const place = here();
  const path = location.pathname;
  // A refusal of the page's own data is shown in its place. A 401 locks the whole console.
  const keepRefusal = (refusal) => (refusal instanceof Refusal && refusal.status !== 401 ? { refusal } : Promise.reject(refusal));
  let update;
  try {
    const page = pageAt(place).load(place).then((data) => ({ data }), keepRefusal);
    const [status, loaded] = await Promise.all([get(["console", "overview"]), page]);
    update = { status, loaded: { ...loaded, path }, heardAt: new Date(), lost: "", locked: false };
  } catch (error) {
    update = error.status === 401 ? lockedOut : { lost: error.message };
  }
  if (turn !== latest) return; // a newer refresh has started
  Object.assign(app, update);
  draw();
  if (scrollWanted !== undefined) scrollTo(0, scrollWanted);
  scrollWanted = undefined;
  follow();
}

function content(place) {
  if (app.locked) return tokenForm({ refused: hasToken(), submit: changeToken });
  if (app.loaded?.path !== location.pathname) return app.lost ? null : h("p.loading", "Loading…");
  const { data, refusal } = app.loaded;
  if (!refusal) return pageAt(place).view(data, place);
  return refusal.status === 404
    ? empty("Not in the journal", `${capital(refusal.message)}. If it was only just pushed, it will appear here by itself.`)
    : empty("This page cannot be shown", refusal.message);
}

function draw() {
  const place = here();
  const focusWasInPage = document.activeElement.matches("main *");
  document.title = [pageAt(place).title(place), app.status?.source.environment, "sorsa"].filter(Boolean).join(" · ");
  render(
    document.body,
    header(app, place),
    h("div.banners", { role: "status" }, banners(app)),
    h("main", { tabindex: -1, class: app.lost && "stale" }, h("div", { key: app.locked ? "locked" : location.pathname }, content(place))),
    footer(app, forgetToken),
    help(),
  );
  if (app.locked) document.querySelector("form:not(:focus-within) #token")?.focus();
  else if (focusWasInPage && document.activeElement === document.body) document.querySelector("main").focus({ preventScroll: true });
}

function moved(scroll) {
  scrollWanted = scroll;
  latest++;
  draw();
  if (scroll === undefined) typed();
  else refresh();
}

function changeToken(token, options) {
  setToken(token, options);
  refresh();
}

// The page is cleared at once: the server's refusal, which would do it too, may never come.
function forgetToken() {
  Object.assign(app, lockedOut);
  changeToken("");
  draw();
}

const prompt = paced(refresh, 400);
const typed = paced(refresh, 80);
let stopListening = null;

// A browser allows six connections to a host, so a hidden tab gives up its stream.
function follow() {
  if (!app.locked && !document.hidden) {
    stopListening ??= listen(prompt);
  } else {
    stopListening?.();
    stopListening = null;
  }
}

route(moved);
bindKeys();
document.addEventListener("visibilitychange", () => (document.hidden ? follow() : prompt()));
setInterval(() => app.locked || document.hidden || prompt(), quietRefresh);
draw();
refresh();
