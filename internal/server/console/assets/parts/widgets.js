// Small pieces that several pages share.

import { h } from "../core/dom.js";
import { ago, capital, exact, number, shortDigest, shortSHA } from "../core/format.js";
import { amended, commitAddress, go, serviceAddress } from "../core/router.js";

export const verdictTones = { failed: "failing", pending: "updating", superseded: "void", succeeded: "healthy" };

/** A state in words. Each tone has its own shape as well as its own colour. */
export const mark = (tone, words) => h("span.mark", { class: tone }, capital(words));

export const verdict = (state) => mark(verdictTones[state], state);

export const tag = (words, tone) => h("span.tag", { class: tone }, words);

export const qualifiers = (health) => health.qualifiers.map((words) => tag(words, words === "unconfirmed" ? words : "attention"));

export const none = () => h("span.faint", "—");

export const time = (at) => h("time", { datetime: at, title: exact(at) }, ago(at));

export const digest = (value) => (value ? h("code", { title: value }, shortDigest(value)) : none());

export const commitLink = (sha, kind) => (sha ? h("a.sha", { href: commitAddress(sha), class: kind }, shortSHA(sha)) : none());

export const serviceLink = (project, name) =>
  h("a.primary", { href: serviceAddress(project, name) }, h("span.project", project, "/"), name);

/** An image's name. Where space is short, its start gives way, because its tag says most. */
export function image(name) {
  const split = name.lastIndexOf("/") + 1;
  return h("code.image", { title: name }, split > 0 && h("span.registry", name.slice(0, split)), h("span", name.slice(split)));
}

export const empty = (title, advice) => h("div.empty", h("h2", title), h("p", advice));

export const panel = (title, ...children) => h("section.panel", { key: title }, h("h2", title), children);

/** A table. Each column is [class, heading]. */
export const table = (name, columns, rows) =>
  h("table", { class: name }, h("thead", h("tr", columns.map(([kind, heading]) => h("th", { class: kind, scope: "col" }, heading)))), h("tbody", rows));

/** Terms and their values, leaving out those with no value. */
export const facts = (entries) => h("dl.facts", entries.filter(([, value]) => value).map(([term, value]) => h("div", h("dt", term), h("dd", value))));

export const place = ({ file, line, column }) => (file ? `${file}:${line}:${column}` : "");

/** Some problems, out of a total. */
export const problems = (list, total = list.length) =>
  h(
    "ul.problems",
    list.map((problem) => h("li", problem.file && h("code", place(problem)), h("span", problem.message))),
    total > list.length && h("li.faint", `and ${number(total - list.length)} more: “sorsa validate” lists them all`),
  );

/** Changed fields, each with its old value and its new. */
export const diff = (fields) =>
  h("dl.diff", fields.map((field) => h("div", { key: field.path }, h("dt", field.path), h("dd", field.old && h("del", field.old), field.new && h("ins", field.new)))));

export function search(label, query) {
  const oninput = (event) => go(amended({ q: event.target.value }), { replace: true });
  const props = { id: "search", type: "search", placeholder: label, "aria-label": label, autocomplete: "off", spellcheck: "false" };
  return h("div.search", h("input", { ...props, value: query.q ?? "", oninput }), h("kbd", { "aria-hidden": "true" }, "/"));
}

/** Links that each show one kind of row. Each choice is {show, words, tone, count}. */
export function filters(choices, query) {
  const link = ({ show, words, tone, count }) =>
    h(
      "a",
      { key: show, href: amended({ show }), class: !count && "zero", "aria-current": (query.show ?? "") === show && "true" },
      tone ? mark(tone, words) : words,
      h("b", number(count)),
    );
  const all = { show: "", words: "All", count: choices.reduce((sum, choice) => sum + choice.count, 0) };
  return h("nav.filters", { "aria-label": "Filter" }, [all, ...choices].map(link));
}

/** A bar of the same choices. The smallest share stays wide enough to see. */
export const meter = (choices) =>
  h("div.meter", { "aria-hidden": "true" }, choices.filter(({ count }) => count).map(({ tone, count }) => h("span", { key: tone, class: tone, grow: count })));

/** A link to another page of a list; with no address, only its place. */
export const turn = (rel, words, href) => h("a.button", href ? { rel, href } : { "aria-disabled": "true" }, words);

export function pager({ matched, page, size }) {
  if (matched <= size) return null;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", `${number((page - 1) * size + 1)}–${number(Math.min(page * size, matched))} of ${number(matched)}`),
    turn("prev", "Previous", page > 1 && amended({ page: page - 1 })),
    turn("next", "Next", page * size < matched && amended({ page: page + 1 })),
  );
}
