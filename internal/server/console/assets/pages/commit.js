// One commit: whether it worked and why, and what it did to each service. Commit statuses link here.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, exact, shortSHA } from "../core/format.js";
import { list } from "../parts/list.js";
import { waves } from "../parts/waves.js";
import { commitLink, diff, digest, empty, facts, nextStep, panel, problems, serviceLink, tag, time, verdict, verdictTones } from "../parts/widgets.js";

export const title = ({ segments }) => `Commit ${shortSHA(segments[1])}`;

export const load = ({ segments, query: { q, show, page } }) => get(["console", "commits", segments[1]], { q, show, page });

export const subject = (commit) => commit.subject || "(no message)";

export const marks = ({ state, overall, rewrote, imported, delivery }) => [
  overall.state !== state && tag(`earlier commit ${overall.state}`, "attention"),
  rewrote && tag("force-push", "attention"),
  imported && tag("imported"),
  delivery.error && !delivery.owed && tag("status not delivered", "attention"),
];

export const took = (commit) =>
  commit.answeredAt && commit.counts.services > 0 && !commit.imported && duration(new Date(commit.answeredAt) - new Date(commit.recordedAt));

export function view(page, place) {
  const { commit } = page;
  return [
    h("div.heading", h("h1", subject(commit)), marks(commit)),
    h("div.verdict", { class: verdictTones[commit.state] }, verdict(commit.state), h("p", commit.reason)),
    wholeFetch(commit),
    nextStep(page.next),
    commit.waves.length > 0 && panel("Waves", waves(commit)),
    facts([
      ["Commit", h("code", { title: commit.sha }, commit.sha.slice(0, 12))],
      ["Author", commit.author],
      ["Merged authors", commit.mergedAuthors?.join(", ")],
      ["Committer", commit.committer !== commit.author && commit.committer],
      ["Signed by", commit.signer],
      ["Committed", exact(commit.committedAt)],
      ["Recorded", time(commit.recordedAt)],
      ["Answered in", took(commit)],
      ["Status on the forge", commit.delivery.delivered],
      ["Root digest", digest(commit.rootDigest)],
    ]),
    notes(commit),
    commit.problems.length > 0 && panel("Problems", problems(commit.problems, commit.counts.problems)),
    commit.counts.services > 0 && changes(page, place),
  ];
}

/** The last commit of a fetch gives the verdict on all of it to the forge, the badge and sorsa wait. */
function wholeFetch({ number, sha, overall }) {
  if (overall.first === number) return null;
  const culprit = overall.culprit && overall.culprit !== sha && [". See ", commitLink(overall.culprit), "."];
  return h("div.verdict.fetch", { class: verdictTones[overall.state] }, verdict(overall.state), h("p", `All ${number - overall.first + 1} commits of this fetch: `, overall.reason, culprit));
}

function notes(commit) {
  const lines = [
    commit.rewrote && ["This commit came by a force-push, and replaced ", commitLink(commit.rewrote), ". Its changes are from that commit's state."],
    commit.supersededBy && [commitLink(commit.supersededBy), " replaced part of this commit before the cluster had answered."],
    commit.accepted && "It has no trusted signature, and was let through with --accept-commit.",
    commit.imported && "It was imported as history, so the forge is sent no status for it.",
    delivery(commit.delivery),
  ].filter(Boolean);
  return lines.length > 0 && h("ul.notes", lines.map((note) => h("li", note)));
}

function delivery({ owed, error }) {
  if (owed) return `The forge has yet to be told this verdict${error ? `: ${error}` : "."}`;
  return error && `The forge would not take its status, and is not being asked again: ${error}`;
}

function changes(page, place) {
  const choices = Object.entries(verdictTones).map(([state, tone]) => ({ show: state, words: state, tone, count: page.counts[state] ?? 0 }));
  const nothing = empty("No service matches", "The search covers project, name, image, result and detail.");
  return list({ page, place, choices }, page.matched ? h("ul.changes", page.changes.map(change)) : nothing);
}

const progress = ({ waiting, generation }) => (waiting || generation > 0) && h("span.faint", waiting ? "not released" : `generation ${generation}`);

const change = (result) =>
  h(
    "li.row",
    { key: `${result.projectId}/${result.name}` },
    verdict(result.state),
    h(
      "div",
      h("div.line", serviceLink(result.projectId, result.name), result.kinds.map((kind) => tag(kind.replaceAll("-", " "))), result.wave && tag(`wave ${result.wave}`), progress(result)),
      result.detail && h("p.detail", result.detail),
      result.fields.length > 0 && diff(result.fields),
      result.incomparable && h("p.detail", "The journal does not hold the version before this one, so there is no diff."),
    ),
  );
