// What a reader must know before believing any page.

import { h } from "../core/dom.js";
import { count, exact, number } from "../core/format.js";
import { address, serviceAddress } from "../core/router.js";
import { mark, place } from "./widgets.js";

/** Whether the screen has room for several banners above the page. */
export const roomy = matchMedia("(min-width: 821px) and (min-height: 600px)");

const banner = (name, tone, title, ...body) => ({ name, tone, title, body });

const draw = ({ name, tone, title, body }) => h("div.banner", { key: name, class: tone, "data-banner": name }, mark(tone, title), h("p", body));

const reason = (text) => h("span.reason", text);

/** The gravest come first. Those for which there is no room fold into one line, which names them. */
export function banners({ status, lost, heardAt }) {
  const since = heardAt ? `What you see is from ${exact(heardAt)}. ` : "";
  const all = [
    lost && banner("connection", "failing", "No connection to sorsa", `${since}Trying again. `, reason(lost)),
    status && [outages(status), badFiles(status), exceptions.map((exception) => aboutServices(exception, status.qualifiers[exception.show]))],
  ].flat(Infinity).filter(Boolean);
  const room = roomy.matches ? 3 : 1;
  const folded = all.length > room ? all.splice(Math.max(room - 1, 1)) : [];
  const summary = h("summary", `${folded.length} more: ${folded.map(({ title }) => title).join(" · ")}`);
  return [all.map(draw), folded.length > 0 && h("details", { key: "folded", class: folded[0].tone }, summary, folded.map(draw))];
}

function fetching({ error, empty }) {
  if (empty) return banner("git", "stopped", "The repository is empty", "sorsa will deploy its first commit.");
  if (error === "still connecting") return banner("git", "updating", "Connecting to Git", "The first fetch has not ended yet.");
  return error && banner("git", "failing", "Cannot fetch from Git", "New commits are not being deployed. ", reason(error));
}

function outages({ standby, stalled, disk, git, cluster, operator, upstream, forge }) {
  if (standby) return banner("standby", "unconfirmed", "On standby", "Another instance holds the Lease. This one's journal may be old.");
  return [
    disk.error && banner("disk", "failing", "Cannot write to disk", "New commits are not being deployed. ", reason(disk.error)),
    cluster.error && banner("cluster", "failing", "Cluster out of reach", "Every state is the last one known, and unconfirmed. ", reason(cluster.error)),
    operator.error && banner("operator", "failing", "Operator not running", "Nothing new is started, and every state is unconfirmed. ", reason(operator.error)),
    fetching(git),
    stalled && banner("stalled", "failing", "Commits are held back", reason(stalled)),
    upstream.error && banner("upstream", "attention", "Upstream out of reach", "Changes wait until it answers. ", reason(upstream.error)),
    forge.error && banner("forge", "attention", "Forge out of reach", `Deployments go on, and ${count(forge.owed, "verdict")} will be sent later. `, reason(forge.error)),
  ];
}

function badFiles({ problemCount: total, problems: first }) {
  if (!total) return null;
  const lines = first.map((problem) => h("span.line", h("code", place(problem)), " ", problem.message));
  const rest = total > first.length && h("span.line", `and ${number(total - first.length)} more: “sorsa validate” lists them all`);
  return banner("problems", "attention", `${count(total, "problem")} in Git`, lines, rest);
}

const exceptions = [
  { show: "deletion held", title: (n) => `${count(n, "deletion")} held`, advice: "Add to allowDelete in sorsa.yaml, or restore the files." },
  { show: "rolled back", title: (n) => `${count(n, "service")} rolled back`, advice: "Git still asks for the version that failed: push a fix, or revert." },
  { show: "halted", title: (n) => `${count(n, "change")} halted`, advice: "A service failed in an earlier wave: push a fix, or revert." },
  { show: "change blocked", title: (n) => `${count(n, "change")} blocked`, advice: "A broken file is in the way. Mend it, and the change deploys." },
  { show: "overridden", title: (n) => count(n, "emergency override"), advice: "Git does not decide until sorsa/override is removed." },
];

function aboutServices({ show, title, advice }, some) {
  if (!some) return null;
  const links = some.first.map((key, i) => [i > 0 && ", ", h("a", { href: serviceAddress(...key.split("/")) }, key)]);
  const more = some.count - some.first.length;
  const rest = more > 0 && [" and ", h("a", { href: address([], { show }) }, `${number(more)} more`)];
  return banner(show, "attention", title(some.count), links, rest, `. ${advice}`);
}
