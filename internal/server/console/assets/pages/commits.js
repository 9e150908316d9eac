// The recorded commits, newest first, each with its verdict.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { person } from "../core/format.js";
import { amended, commitAddress } from "../core/router.js";
import { turn, unanswered } from "../parts/list.js";
import { commitLink, empty, table, time, verdict } from "../parts/widgets.js";
import { marks, subject, took } from "./commit.js";

const limit = 50;

const columns = [["state", "Verdict"], ["name", "Commit"], ["commit", "SHA"], ["who", "Author"], ["took", "Took"], ["when", "Recorded"]];

export const title = () => "Commits";

export const load = ({ query: { before } }) => get(["commits"], { before, limit });

export function view(commits, { query: { before }, answered }) {
  if (!answered) return unanswered();
  const oldest = commits.at(-1)?.number;
  return [
    h("h1.unseen", "Commits"),
    h("section.panel", commits.length ? table("commits", columns, commits.map(row)) : empty("No commits yet", "They appear here once sorsa has fetched the branch.")),
    (before || oldest > 1) && h("nav.pager", { "aria-label": "Pages" }, turn("prev", "Newest", before && amended({ before: "" })), turn("next", "Older", oldest > 1 && amended({ before: oldest }))),
  ];
}

const row = (commit) =>
  h(
    "tr.row",
    { key: commit.number },
    h("td.state", verdict(commit.state)),
    h("td.name", h("a.primary", { href: commitAddress(commit.sha) }, subject(commit)), marks(commit), h("p.detail", { title: commit.reason }, commit.reason)),
    h("td.commit", commitLink(commit.sha)),
    h("td.who", { title: commit.author }, person(commit.author)),
    h("td.took", took(commit)),
    h("td.when", time(commit.recordedAt)),
  );
