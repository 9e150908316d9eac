// What stands in for a page that is not there, with the true reason.

import { h } from "../core/dom.js";
import { capital } from "../core/format.js";
import { address } from "../core/router.js";
import { empty } from "../parts/widgets.js";

export const title = () => "No such page";

export const load = async () => null;

export const view = () =>
  h("div.empty", h("h1", "No such page"), h("p", "Try the ", h("a", { href: address([]) }, "services"), " or the ", h("a", { href: address(["commits"]) }, "commits"), "."));

export const refused = (refusal, status) =>
  refusal.status === 404 ? empty("Not in the journal", `${capital(refusal.message)}. ${outlook(status)}`) : empty("This page cannot be shown", refusal.message);

/** Says whether something that was pushed can be expected to appear. */
function outlook({ standby, disk, stalled, git, source }) {
  if (standby) return "This instance is on standby, and records nothing.";
  if (git.empty) return "The repository is empty.";
  const obstacle = disk.error || stalled || git.error;
  return obstacle ? `No commit is being recorded: ${obstacle}` : `If it was only just pushed to ${source.branch}, it will appear here by itself.`;
}
