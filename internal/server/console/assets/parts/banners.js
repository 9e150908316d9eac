// What a reader must know before believing any page.

import { h } from "../core/dom.js";
import { count, exact, number } from "../core/format.js";
import { address, serviceAddress } from "../core/router.js";
import { mark, place } from "./widgets.js";

const banner = (name, tone, title, ...body) => h("div.banner", { key: name, class: tone, "data-banner": name }, mark(tone, title), h("p", body));

const reason = (text) => h("span.reason", text);

export function banners({ status, lost, heardAt }) {
  const since = heardAt ? `What you see is from ${exact(heardAt)}. ` : "";
  return [
    lost && banner("connection", "failing", "No connection to sorsa", `${since}Trying again. `, reason(lost)),
    status && [outages(status), badFiles(status), exceptions.map((exception) => aboutServices(exception, status.qualifiers[exception.show]))],
  ].flat(Infinity).filter(Boolean);
}

function outages({ standby, stalled, disk, git, cluster, operator, forge }) {
  if (standby) return banner("standby", "unconfirmed", "On standby", "Another instance holds the Lease. This one's journal may be old.");
  return [
    disk.error && banner("disk", "failing", "Cannot write to disk", "New commits are not being deployed. ", reason(disk.error)),
    cluster.error && banner("cluster", "failing", "Cluster out of reach", "Every state is the last one known, and unconfirmed. ", reason(cluster.error)),
    operator.error && banner("operator", "failing", "Operator not running", "Nothing new is started, and every state is unconfirmed. ", reason(operator.error)),
    git.error && banner("git", "failing", "Git out of reach", "New commits are not being deployed. ", reason(git.error)),
    stalled && banner("stalled", "failing", "Commits are held back", reason(stalled)),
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
  { show: "rolled back", title: (n) => `${count(n, "service")} rolled back`, advice: "Git still asks for the version that failed." },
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
