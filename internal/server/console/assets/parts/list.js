// A list that the server searches, filters and pages.

import { h } from "../core/dom.js";
import { count, number } from "../core/format.js";
import { amended, go } from "../core/router.js";
import { empty, mark } from "./widgets.js";

/**
 * Draws one page of a list. Each choice is a filter: {show, words, tone, count}. They add up
 * to the whole list, unless a `total` says otherwise. Rows and counts that answer some
 * earlier question are left out, so that they cannot pass for the answer to this one.
 */
export function list({ page, place: { query, answered }, choices, total, narrowedBy }, body) {
  const all = { show: "", words: "All", count: total ?? choices.reduce((sum, choice) => sum + choice.count, 0) };
  const filters = [all, ...choices].map((choice) => filter(choice, query, answered));
  return [
    h("div.toolbar", h("nav.filters", { "aria-label": "Filter" }, filters), search("Search services", query)),
    h("div.narrowed", narrowedBy),
    h("p.unseen", { role: "status" }, answered && query.q && `${count(page.matched, "service")} found`),
    h("section.panel.results", answered ? [total === undefined && meter(choices), body] : unanswered()),
    answered && pager(page),
  ];
}

export const unanswered = () => empty("No answer yet", "This cannot be answered until sorsa is back. It will fill in then.");

/** A filter in force that has no button of its own, as a link to the list without it. */
export const removable = (words, href) => h("a.button", { href, "aria-label": `Remove the filter ${words}` }, words, " ×");

function search(label, query) {
  const oninput = (event) => go(amended({ q: event.target.value }), { replace: true });
  const props = { id: "search", type: "search", placeholder: label, "aria-label": label, autocomplete: "off", spellcheck: "false" };
  return h("div.search", { role: "search" }, h("input", { ...props, value: query.q ?? "", oninput }), h("kbd", { "aria-hidden": "true" }, "/"));
}

const filter = (choice, query, answered) =>
  h(
    "a",
    { key: choice.show, href: amended({ show: choice.show }), class: !choice.count && "zero", "aria-current": (query.show ?? "") === choice.show && "true" },
    choice.tone ? mark(choice.tone, choice.words) : choice.words,
    answered && h("b", number(choice.count)),
  );

/** A bar of the choices. The smallest share stays wide enough to see. */
const meter = (choices) =>
  h("div.meter", { "aria-hidden": "true" }, choices.filter(({ count }) => count).map(({ tone, count }) => h("span", { key: tone, class: tone, grow: count })));

/** A link to another page of a list; with no address, only its place. */
export const turn = (rel, words, href) => h("a.button", href ? { rel, href } : { "aria-disabled": "true" }, words);

function pager({ matched, page, size }) {
  if (matched <= size) return null;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", `${number((page - 1) * size + 1)}–${number(Math.min(page * size, matched))} of ${number(matched)}`),
    turn("prev", "Previous", page > 1 && amended({ page: page - 1 })),
    turn("next", "Next", page * size < matched && amended({ page: page + 1 })),
  );
}
