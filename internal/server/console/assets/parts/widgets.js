// Small pieces that several pages share.

import { h } from "../core/dom.js";
import { ago, capital, exact, number, shortDigest, shortSHA } from "../core/format.js";
import { commitAddress, serviceAddress } from "../core/router.js";

export const verdictTones = { failed: "failing", pending: "updating", superseded: "void", succeeded: "healthy" };

/** A state in words. Each tone has its own shape as well as its own colour. */
export const mark = (tone, words) => h("span.mark", { class: tone }, capital(words));

export const verdict = (state) => mark(verdictTones[state], state);

export const tag = (words, tone) => h("span.tag", { class: tone }, words);

export const qualifiers = (health) => health.qualifiers.map((words) => tag(words, words === "unconfirmed" ? words : health.tone === "updating" ? "updating" : "attention"));

/** A service's detail for a row, less the words that its qualifiers have said already. */
export const briefDetail = (detail) => detail && h("p.detail", { title: detail }, detail.replace(/^(rolled back|last change rejected|deletion held|the change in \w+ is not released): /, ""));

export const none = () => h("span.faint", "—");

export const time = (at) => h("time", { datetime: at, title: exact(at) }, ago(at));

export const digest = (value) => (value ? h("code", { title: value }, shortDigest(value)) : none());

export const commitLink = (sha, kind) => (sha ? h("a.sha", { href: commitAddress(sha), class: kind }, shortSHA(sha)) : none());

export const serviceLink = (project, name, link = { href: serviceAddress(project, name) }) => h("a.primary", link, h("span.project", project, "/"), name);

/** Splits an image's name into its registry and path, its last name, its tag and its digest. Each keeps its separator. */
export const imageParts = (name) => /^([^@]*\/)?([^:@]*)(:[^@]*)?(@.*)?$/s.exec(name).slice(1);

/** An image's name. Where space is short, all else gives way before its tag, which says most. */
export function image(name) {
  const [registry, last, version, pin] = imageParts(name);
  const part = (kind, text) => text && h("span", { class: kind }, text);
  return h("code.image", { title: name }, part("registry", registry), part("last", last), part("version", version), part(version ? "registry" : "pin", pin));
}

export const empty = (title, advice, ...more) => h("div.empty", h("h2", title), h("p", advice), more);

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

/** A command line, and a button that copies it. A page that is not served securely has no clipboard: one click selects the line. */
export function command(line) {
  const copy = async ({ target }) => {
    target.textContent = await navigator.clipboard.writeText(line).then(() => "Copied", () => "Not allowed");
    setTimeout(() => (target.textContent = "Copy"), 2000);
  };
  return h("div.command", h("code", line), navigator.clipboard && h("button.button", { onclick: copy, "aria-live": "polite", title: "Copy the command" }, "Copy"));
}

/** What to do about some trouble, if there is any. */
export const nextStep = (step) => step.text && h("section.next", { key: "next" }, h("h2", "Next step"), h("p", step.text), command(step.command));
