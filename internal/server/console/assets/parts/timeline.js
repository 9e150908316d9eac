// One service's past: what was done to it, and between those, what the operator saw.

import { h } from "../core/dom.js";
import { ago, exact, person } from "../core/format.js";
import { commitLink, image, mark, table } from "./widgets.js";

const outcomeTones = { ready: "healthy", failed: "failing", "rolled-back": "attention", refused: "failing", superseded: "void" };

const troubling = new Set(["rejected", "blocked", "refused", "deletion-held", "rolled-back", "drift-repaired", "overridden"]);
const newContent = new Set(["applied", "refused", "rolled-back", "adopted"]);

const words = (kind) => kind.replaceAll("-", " ");

/** Both lists are newest first, and were cut at `limit`. */
export function timeline(history, moments, limit) {
  const entries = [...history, ...reports(moments, history.length < limit ? 0 : history.at(-1).sequence)];
  entries.sort((a, b) => b.sequence - a.sequence);
  const columns = [["when", "When"], ["generation", "Gen"], ["what", "Event"], ["about", "Detail"], ["outcome", "Outcome"], ["commit", "Commit"], ["who", "By"]];
  return table("timeline", columns, entries.map((entry) => (entry.kind ? event(entry) : report(entry))));
}

/** Keeps the confirmed moments at which the lifecycle or the generation changed. */
function reports(moments, oldest) {
  const confirmed = moments.filter((moment) => moment.status?.confirmed && moment.sequence >= oldest);
  const same = (a, b) => a.lifecycle === b?.lifecycle && a.generation === b.generation;
  return confirmed.filter((moment, i) => !same(moment.status, confirmed[i + 1]?.status));
}

const lead = (at, generation) => [h("td.when", h("time", { datetime: at, title: ago(at) }, exact(at))), h("td.generation", generation || "")];

// A new image is shown beside this already.
const changed = (paths = []) => paths.some((path) => path !== "image") && h("p.detail.changed", `changed ${paths.join(", ")}`);

function event(entry) {
  const merged = entry.mergedAuthors ?? [];
  const detail = entry.detail || entry.outcomeDetail;
  return h(
    "tr.row",
    { key: `${entry.sequence}.${entry.index}` },
    lead(entry.at, entry.generation),
    h("td.what", { class: troubling.has(entry.kind) && "attention" }, words(entry.kind)),
    h("td.about", newContent.has(entry.kind) && image(entry.image), detail && h("p.detail", detail), changed(entry.changed)),
    h("td.outcome", entry.outcome && mark(outcomeTones[entry.outcome], words(entry.outcome))),
    h("td.commit", commitLink(entry.commit, "primary")),
    h("td.who", { title: [entry.actor, ...merged].join(", ") }, person(entry.actor), merged.length > 0 && h("p.detail", `merging ${merged.map(person).join(", ")}`)),
  );
}

function report({ sequence, at, status }) {
  return h(
    "tr.report",
    { key: sequence },
    lead(at, status.generation),
    h("td.what", "observed"),
    h("td.about", { colspan: 4 }, h("p.detail", `${status.lifecycle}, ${status.readyInstances}/${status.desiredInstances} instances`, status.detail && `; ${status.detail}`)),
  );
}
