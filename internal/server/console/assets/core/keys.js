// Keyboard shortcuts. Each only moves focus or follows a link, as Tab and Enter could.

import { address, go } from "./router.js";
import { switchTheme } from "./theme.js";

const find = (selector) => document.querySelector(selector);

export const showHelp = () => find("#help").showModal();

export const shortcuts = [
  { key: "/", does: "Search", act: () => find("#search")?.select() },
  { key: "j", does: "Next row", act: () => step(1) },
  { key: "k", does: "Previous row", act: () => step(-1) },
  { key: "Enter", does: "Open the row" },
  { key: "]", does: "Next page", act: () => find("a[rel=next]")?.click() },
  { key: "[", does: "Previous page", act: () => find("a[rel=prev]")?.click() },
  { key: "s", does: "Services", act: () => go(address([])) },
  { key: "e", does: "Environments", act: () => go(address(["environments"])) },
  { key: "c", does: "Commits", act: () => go(address(["commits"])) },
  { key: "t", does: "Light or dark", act: switchTheme },
  { key: "?", does: "These shortcuts", act: showHelp },
];

function step(by) {
  const rows = [...document.querySelectorAll(".row:has(a.primary)")];
  const at = rows.indexOf(document.activeElement.closest(".row"));
  rows[at < 0 ? 0 : at + by]?.querySelector("a.primary").focus();
}

/** The moves that wait for the answer to a search. It is null while the rows on show are that answer. */
let waiting = null;

/** Says whether the page has caught up with its address. More typing drops the moves that wait. */
export function caughtUp(has) {
  const moves = waiting ?? [];
  waiting = has ? null : [];
  if (has) moves.forEach((move) => move());
}

const onceAnswered = (move) => () => (waiting ? waiting.push(move) : move());

// Enter twice opens the first result, even if both came before it did.
const enter = () => (document.activeElement.matches("a.primary") ? document.activeElement.click() : step(1));

function inSearch(event) {
  if (event.key === "Enter") return onceAnswered(enter);
  if (event.key === "ArrowDown") return onceAnswered(() => step(1));
  if (event.key === "Escape" && !event.target.value) return () => event.target.blur();
}

function action(event) {
  // Some layouts type [ and ] with AltGr or Option, so Alt alone does not disqualify a sign.
  const altWithLetter = event.altKey && /\w/.test(event.key);
  const modified = event.metaKey || ((event.ctrlKey || altWithLetter) && !event.getModifierState("AltGraph"));
  if (modified || event.isComposing || find("dialog[open]")) return;
  if (event.target.id === "search") return inSearch(event);
  if (event.target.matches("input")) return;
  const arrow = event.target.closest(".row") && { ArrowDown: "j", ArrowUp: "k" }[event.key];
  return shortcuts.find(({ key }) => key === (arrow || event.key))?.act;
}

export function bindKeys() {
  addEventListener("keydown", (event) => {
    const act = action(event);
    if (!act) return;
    event.preventDefault();
    act();
  });
}
