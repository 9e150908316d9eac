// The console's one loop: work out the page from the address, fetch what it needs, draw it.

import { get, hasToken, Refusal, setToken } from "./core/api.js";
import { h, render } from "./core/dom.js";
import { bindKeys, caughtUp } from "./core/keys.js";
import { listen, paced } from "./core/live.js";
import { here, route } from "./core/router.js";
import { leave, onLeaving } from "./core/session.js";
import * as commit from "./pages/commit.js";
import * as commits from "./pages/commits.js";
import * as fleet from "./pages/fleet.js";
import * as grid from "./pages/grid.js";
import * as missing from "./pages/missing.js";
import * as service from "./pages/service.js";
import { signIn } from "./pages/signin.js";
import { banners, roomy } from "./parts/banners.js";
import { footer, header, help } from "./parts/frame.js";
import { unanswered } from "./parts/list.js";

// With no events, a refresh still moves the clocks on, and notices a connection that died silently.
const quietRefresh = 15_000;

const app = {
  /** What every page shows: the control plane's status, and what needs a person. */
  status: null,
  /** Who the reader is, and which ways in the server offers. */
  session: null,
  /** The page's own data or refusal, and the path and query that it answers. */
  loaded: null,
  /** When the server last answered, and why it has not since. */
  heardAt: null,
  lost: "",
  /** Whether the reader must sign in, and the server's reason if it turned a token down. */
  locked: false,
  refusal: null,
};

const lockedOut = { status: null, loaded: null, heardAt: null, lost: "", locked: true, refusal: null };

/** Each section's pages, by the number of segments after its name. */
const sections = new Map([["services", [fleet, fleet, service]], ["commits", [commits, commit]], ["environments", [grid]]]);

const pageAt = ({ segments: [section = "services", ...rest] }) => sections.get(section)?.[rest.length] ?? missing;

const barsEntry = (error) => error.status === 401 || error.status === 403;

let latest = 0;
/** Where to scroll once the page that was moved to has loaded. */
let scrollWanted;

/** Asks the server, and returns what should change in `app`. */
async function ask() {
  const place = here();
  const { pathname, search } = location;
  // A refusal of the page's own data is shown in its place, unless it locks the whole console.
  const keepRefusal = (refusal) => (refusal instanceof Refusal && !barsEntry(refusal) ? { refusal } : Promise.reject(refusal));
  const page = pageAt(place).load(place).then((data) => ({ data }), keepRefusal);
  const [session, answers] = await Promise.allSettled([(app.status && app.session) || get(["session"]), Promise.all([get(["console", "overview"]), page])]);
  const error = answers.reason ?? session.reason;
  const known = { session: session.value ?? app.session };
  if (!error) {
    const [status, loaded] = answers.value;
    return { ...known, status, loaded: { ...loaded, pathname, search }, heardAt: new Date(), lost: "", locked: false };
  }
  if (barsEntry(error)) return { ...known, ...lockedOut, refusal: hasToken() ? error : null };
  // A token that could not be tried was not refused: it is tried until the server answers.
  return { ...known, lost: error.message, locked: app.locked && !hasToken() };
}

async function refresh() {
  const turn = ++latest;
  const update = await ask();
  if (turn !== latest) return; // a newer refresh has started
  Object.assign(app, update);
  draw();
  if (scrollWanted !== undefined) scrollTo(0, scrollWanted);
  scrollWanted = undefined;
  follow();
  caughtUp(true);
}

function content(place) {
  if (app.locked) return signIn(app, place, tryToken);
  if (app.loaded?.pathname !== location.pathname) return app.lost ? unanswered() : h("p.loading", "Loading…");
  const { data, refusal, search } = app.loaded;
  if (refusal) return missing.refused(refusal, app.status);
  return pageAt(place).view(data, { ...place, status: app.status, answered: !app.lost || search === location.search });
}

function draw() {
  const place = here();
  const focusWasInPage = document.activeElement.matches("main *");
  document.title = [app.locked ? "Sign in" : pageAt(place).title(place), app.status?.source.environment, "sorsa"].filter(Boolean).join(" · ");
  render(
    document.body,
    header(app, place),
    h("div.banners", { role: "status" }, banners(app)),
    h("main", { tabindex: -1, class: app.lost && "stale" }, h("div", { key: app.locked ? "locked" : location.pathname }, content(place))),
    footer(app, signOut),
    help(),
  );
  if (app.locked) document.querySelector(".entry:not(:focus-within) :is(#sign-in, #token)")?.focus();
  else if (focusWasInPage && document.activeElement === document.body) document.querySelector("main").focus({ preventScroll: true });
}

function moved(scroll) {
  scrollWanted = scroll;
  latest++;
  caughtUp(false);
  draw();
  if (scroll === undefined) typed();
  else refresh();
}

function tryToken(token, options) {
  setToken(token, options);
  refresh();
}

// The page is cleared at once: the server's refusal, which would do it too, may never come.
function lock() {
  latest++;
  Object.assign(app, lockedOut);
  draw();
  follow();
}

async function signOut() {
  try {
    await leave(app.session);
    lock();
  } catch (error) {
    app.lost = `You are still signed in: ${error.message}`;
    draw();
  }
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
onLeaving(lock);
roomy.addEventListener("change", draw);
document.addEventListener("visibilitychange", () => (document.hidden ? follow() : prompt()));
setInterval(() => app.locked || document.hidden || prompt(), quietRefresh);
draw();
refresh();
