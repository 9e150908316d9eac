// Every service, trouble first. The server searches and pages, so the fleet's size does not matter here.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, amended } from "../core/router.js";
import { list, removable } from "../parts/list.js";
import { briefDetail, command, commitLink, empty, image, mark, qualifiers, serviceLink, table } from "../parts/widgets.js";

const tones = ["failing", "attention", "unconfirmed", "updating", "stopped", "healthy"];

const columns = [["state", "State"], ["name", "Service"], ["instances", "Ready"], ["picture", "Image"], ["generation", "Gen"], ["commit", "Commit"]];

export const title = () => "Services";

const projectOf = ({ segments, query }) => segments[1] ?? query.project;

export function load(place) {
  const { q, show, page } = place.query;
  return get(["console", "services"], { q, show, project: projectOf(place), page });
}

export function view(fleet, place) {
  const { q, show } = place.query;
  const project = projectOf(place);
  const choices = tones.map((tone) => ({ show: tone, words: tone, tone, count: fleet.counts[tone] ?? 0 }));
  const narrowedBy = [project && removable(`Project ${project}`, address([], { q, show })), show && !tones.includes(show) && removable(show, amended({ show: "" }))];
  const nothing = q || show || project ? empty("No service matches", "The search covers all that a row can show.") : firstSteps(place.status);
  return [h("h1.unseen", "Services"), list({ page: fleet, place, choices, narrowedBy }, fleet.matched ? table("fleet", columns, fleet.services.map(row)) : nothing)];
}

const firstSteps = ({ git }) =>
  git.empty
    ? empty("No services yet", "In a clone of the repository, this writes a first service. Commit it and push.", command("sorsa init"))
    : empty("No services yet", "Push a descriptor under projects/<project>/, and it will appear here.");

function row(service) {
  const { projectId, name, detail, generation, readyInstances, desiredInstances } = service;
  return h(
    "tr.row",
    { key: `${projectId}/${name}` },
    h("td.state", mark(service.tone, service.word)),
    h("td.name", serviceLink(projectId, name), qualifiers(service), briefDetail(detail)),
    h("td.instances", { class: readyInstances < desiredInstances && "short" }, generation > 0 && `${readyInstances}/${desiredInstances}`),
    h("td.picture", image(service.image)),
    h("td.generation", generation || ""),
    h("td.commit", commitLink(service.commit)),
  );
}
