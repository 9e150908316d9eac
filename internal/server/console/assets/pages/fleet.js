// Every service, trouble first. The server searches and pages, so the fleet's size does not matter here.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { amended } from "../core/router.js";
import { commitLink, empty, filters, image, mark, meter, pager, qualifiers, search, serviceLink, table } from "../parts/widgets.js";

const tones = ["failing", "attention", "unconfirmed", "updating", "stopped", "healthy"];

const columns = [["state", "State"], ["name", "Service"], ["instances", "Ready"], ["picture", "Image"], ["generation", "Gen"], ["commit", "Commit"]];

export const title = () => "Services";

export const load = ({ query: { q, show, project, page } }) => get(["console", "services"], { q, show, project, page });

export function view(fleet, { query }) {
  const choices = tones.map((tone) => ({ show: tone, words: tone, tone, count: fleet.counts[tone] ?? 0 }));
  return [
    h("h1.unseen", "Services"),
    h("div.toolbar", filters(choices, query), search("Search services", query)),
    h("div.narrowed", query.project && removable("project", `Project ${query.project}`), query.show && !tones.includes(query.show) && removable("show", query.show)),
    h("section.panel", meter(choices), fleet.matched ? table("fleet", columns, fleet.services.map(row)) : nothing(query)),
    pager(fleet),
  ];
}

const removable = (parameter, words) => h("a.button", { href: amended({ [parameter]: "" }), title: "Remove this filter" }, words, " ×");

const nothing = ({ q, show, project }) =>
  q || show || project
    ? empty("No service matches", "The search covers project, name, image, state and detail.")
    : empty("No services yet", "Push a descriptor under projects/<project>/, and it will appear here.");

// A row has one line for its detail, and its tags have said this much already.
const brief = (detail) => detail.replace(/^(rolled back|last change rejected|deletion held): /, "");

function row(service) {
  const { projectId, name, detail, readyInstances, desiredInstances } = service;
  return h(
    "tr.row",
    { key: `${projectId}/${name}` },
    h("td.state", mark(service.tone, service.word)),
    h("td.name", serviceLink(projectId, name), qualifiers(service), detail && h("p.detail", { title: detail }, brief(detail))),
    h("td.instances", { class: readyInstances < desiredInstances && "short" }, `${readyInstances}/${desiredInstances}`),
    h("td.picture", image(service.image)),
    h("td.generation", service.generation),
    h("td.commit", commitLink(service.commit)),
  );
}
