// One service: what Git asks for beside what was seen, and how it came to that.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { capital, count, person } from "../core/format.js";
import { address } from "../core/router.js";
import { canary } from "../parts/canary.js";
import { timeline } from "../parts/timeline.js";
import { commitLink, diff, digest, facts, image, mark, nextStep, none, panel, problems, qualifiers, table, time } from "../parts/widgets.js";

const limit = 50;

export const title = ({ segments }) => segments.slice(1).join("/");

export async function load({ segments: [, project, name] }) {
  const past = (list) => get(["projects", project, "services", name, list], { limit });
  const [service, history, moments] = await Promise.all([get(["console", "services", project, name]), past("history"), past("moments")]);
  return { ...service, history, moments };
}

export function view(service, { segments: [, project, name] }) {
  const { status, standing: health, history } = service;
  const faults = status?.problems ?? service.problems ?? [];
  return [
    h(
      "div.heading",
      h("h1", h("a.project", { href: address(["services", project]), title: "This project's services" }, project, "/"), name),
      status ? [mark(health.tone, health.word), qualifiers(health)] : mark("void", "not deployed"),
    ),
    h("p.lead", status ? status.detail : capital(service.absence)),
    nextStep(service.next),
    status && facts([["Last commit", commitLink(status.commit)], ["Hosting", status.hosting], ["Protocol", status.protocol], ["Override", status.override], ["Urgent", status.urgent]]),
    status?.obstacle && panel("Obstacle", h("p.note.obstacle", status.obstacle)),
    status?.blockedChange && panel("Blocked change", blocked(status.blockedChange)),
    status?.waiting && panel("Waiting change", waiting(status.waiting)),
    faults.length > 0 && panel("Problems in Git", problems(faults)),
    service.canary && canary(service.canary),
    status && present(service),
    panel("Timeline", timeline(history, service.moments, limit), history.length === limit && h("p.note", "For older events: ", h("code", `sorsa services history ${project}/${name}`))),
    status && configuration(service.desired.fields),
  ];
}

const blocked = ({ commit, author, reason }) =>
  h("p.note.blocked", commitLink(commit), ` by ${person(author)} changes this service, and is not deployed. What Git asks for below is from before it. The cause: ${reason}`);

const waiting = ({ commit, reason, wave, waves }) =>
  h("p.note.blocked", commitLink(commit), waves > 1 ? ` has this service in wave ${wave} of ${waves}.` : " changes this service.", ` It is not released${reason ? `: ${reason}` : " yet."}`);

function present(service) {
  const { status, unproven } = service;
  const checks = [status.conditions.length > 0 && panel("Conditions", conditions(status)), status.steps.length > 0 && panel("Init steps", steps(status.steps))];
  return [
    h("div.columns", h("section.panel", comparison(service)), checks.some(Boolean) && h("div", checks)),
    unproven && panel("From the last ready version to what Git asks for", diff(unproven)),
  ];
}

function wantedState({ status, desired }) {
  if (status.deleting || status.deletionHeld) return "Deleted";
  if (desired.state.paused) return "Paused";
  return desired.state.suspended ? "Suspended" : "Running";
}

function comparison(service) {
  const { status, desired, observed } = service;
  const wanted = wantedState(service);
  const running = wanted === "Running";
  const range = desired.maxInstances > desired.minInstances ? `${desired.minInstances} to ${desired.maxInstances}` : desired.minInstances;
  const lifecycle = status.confirmed && !status.suspended && !status.paused ? status.lifecycle : observed.lifecycle;
  const unproven = status.digest !== status.runningDigest;
  const row = (name, asked, seen, differs) => h("tr", { class: differs && "differs" }, h("th", { scope: "row" }, name), h("td", asked), h("td", seen || none()));
  const heading = ["Observed", observed.at && h("span.faint", status.confirmed ? " " : " unconfirmed, ", time(observed.at))];
  return table("comparison", [["term", ""], ["", "Desired in Git"], ["", heading]], [
    row("State", running && desired.schedule ? "Scheduled" : wanted, lifecycle, lifecycle !== (running ? "Ready" : "Paused")),
    row("Image", image(desired.image), observed.image && [image(observed.image), lifecycle !== "Ready" && h("span.faint", "last ready")], desired.image !== observed.image),
    status.liveImage && row("Image in the cluster", none(), image(status.liveImage), true),
    row("Digest", digest(status.digest), digest(status.runningDigest), unproven),
    row("Generation", status.generation, observed.generation, status.generation !== observed.generation),
    !desired.schedule && row("Instances", running ? range : 0, observed.at && `${status.readyInstances} of ${status.desiredInstances} ready`, status.readyInstances < status.desiredInstances),
    row("Route", status.exposed ? h("code", status.hostname || "exposed") : "Not exposed", status.route, running && status.exposed && status.route !== "accepted"),
    status.hostnames.length > 0 && row("Hostnames", status.hostnames.map((name) => h("div", h("code", name))), status.route),
    (desired.schedule || status.lastRun) && row("Schedule", h("code", desired.schedule), lastRun(status.lastRun), status.lastRun?.state === "failed"),
    row("Database", desired.database ? "From the platform" : "None from the platform", status.database),
  ]);
}

const runTones = { running: "updating", succeeded: "healthy", failed: "failing" };

const lastRun = (run) => (run ? [mark(runTones[run.state], run.state), " ", time(run.at), run.detail && h("p.detail", run.detail)] : "Not run yet");

const check = (key, state, name, detail) => h("li", { key }, state, h("div", name, detail && h("p.detail", detail)));

// True is not healthy for every type of condition, so none is coloured.
const condition = (c) => check(c.type, h("b", c.type), [c.status, c.reason && h("span.faint", ` (${c.reason})`)], c.message);

const conditions = (status) => h("ul.checks", status.conditions.map(condition));

const stepTones = { pending: "void", running: "updating", complete: "healthy", failed: "failing" };

const steps = (list) => h("ol.checks", list.map((step) => check(step.name, mark(stepTones[step.state], step.state), h("b", step.name), step.detail)));

const configuration = (fields) =>
  h(
    "details.panel",
    { key: "configuration" },
    h("summary", "Configuration in Git ", h("span.faint", count(fields.length, "field"), " set")),
    h("dl.diff", fields.map((field) => h("div", h("dt", field.path), h("dd", field.new || none())))),
  );
