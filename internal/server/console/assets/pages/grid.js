// What runs where: services by environments, from this control plane and its peers.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { shortSHA } from "../core/format.js";
import { amended, serviceAddress } from "../core/router.js";
import { list, removable } from "../parts/list.js";
import { briefDetail, empty, imageParts, mark, qualifiers, serviceLink, tag } from "../parts/widgets.js";

// Each row has a cell for every environment, so a page has fewer than the fleet's.
const limit = 50;

const filters = [["troubled", "In trouble"], ["waiting", "Waiting"], ["differs", "Images differ"], ["unknown", "Unknown"]];

export const title = () => "Environments";

export const load = ({ query: { q, show, project, page } }) => get(["grid"], { q, show, project, page, limit });

export function view(grid, place) {
  const { project } = place.query;
  const choices = filters.map(([show, words]) => ({ show, words, count: grid.counts[show] }));
  const narrowedBy = project && removable(`Project ${project}`, amended({ project: "" }));
  return [
    h("h1.unseen", "Environments"),
    h("ul.planes", { role: "status" }, grid.environments.flatMap(troubles)),
    list({ page: grid, place, choices, total: grid.counts.all, narrowedBy }, grid.matched ? table(grid) : empty("No service matches", "No environment that answers has such a service.")),
    !place.status.peers && h("p.faint", "To see other environments here, start sorsa with ", h("code", "--peer NAME=URL"), "."),
  ];
}

function troubles({ name, planes }) {
  return planes.map(({ peer, error, warning }) => {
    const who = planes.length > 1 && peer ? `${name} (${peer})` : name;
    const line = (tone, words, reason) => h("li.banner", { key: peer, class: tone }, h("span.mark", { class: tone }, who, words), h("p", reason));
    // This control plane's own troubles are in the banners already.
    return error ? line("unknown", " does not answer", error) : peer && warning && line("attention", " may be behind Git", warning);
  }).filter(Boolean);
}

function table({ environments, services }) {
  const heading = ({ name, planes }) => {
    const heads = new Set(planes.filter(({ head, error }) => head && !error).map(({ head }) => shortSHA(head)));
    return h("th", { key: name, scope: "col" }, h("b", name), " ", h("code", { title: "The last commit recorded" }, [...heads].join(" ")));
  };
  return h("table.grid", h("thead", h("tr", h("th", { scope: "col" }, "Service"), environments.map(heading))), h("tbody", services.map((service) => row(service, environments))));
}

/** A link to a service's page in the console that reported it. */
function linkTo({ projectId, name }, { peer }, environments) {
  if (!peer) return { href: serviceAddress(projectId, name) };
  const { url } = environments.flatMap(({ planes }) => planes).find((plane) => plane.peer === peer);
  return { rel: "external", href: `${url.replace(/\/$/, "")}/services/${encodeURIComponent(projectId)}/${encodeURIComponent(name)}` };
}

function row(service, environments) {
  const { projectId, name, differs, cells } = service;
  const present = cells.filter(Boolean);
  const nearest = present.find(({ peer }) => !peer) ?? present.find(({ tone }) => tone !== "unknown") ?? present[0];
  const version = shortener(present.flatMap((cell) => [cell.image, cell.askedImage]).filter(Boolean));
  return h(
    "tr.row",
    { key: `${projectId}/${name}`, class: differs === "image" && "differs" },
    h("th", { scope: "row" }, serviceLink(projectId, name, linkTo(service, nearest, environments)), differs && tag(differs === "image" ? "images differ" : "settings differ", differs === "image" && "updating")),
    cells.map((cell, i) =>
      h("td", { key: environments[i].name }, h("span.where", environments[i].name), cell ? contents(cell, linkTo(service, cell, environments), version) : h("span.faint", "Not here")),
    ),
  );
}

/** Returns a function that gives the shortest text to tell some images apart: the tag alone, if that does. */
function shortener(images) {
  const short = (image) => {
    const [, last, version, pin] = imageParts(image);
    return version?.slice(1) ?? pin?.slice(0, 20) ?? last;
  };
  return new Set(images.map(short)).size === new Set(images).size ? short : (image) => image;
}

function contents(cell, link, version) {
  if (cell.tone === "unknown") return h("div", { title: cell.detail }, mark("unknown", "unknown"));
  const { image, askedImage, readyInstances, desiredInstances, detail } = cell;
  const name = (full) => h("code", { title: full }, version(full));
  const wanted = askedImage && askedImage !== image && h("span.wanted", h("span.unseen", "Git asks for "), name(askedImage));
  return h(
    "div",
    h("a.cell", link, mark(cell.tone, cell.word), " ", image && name(image), " ", wanted, " ", readyInstances < desiredInstances && h("span.faint", `${readyInstances}/${desiredInstances}`)),
    qualifiers(cell),
    briefDetail(detail),
  );
}
