// A rollout as a picture: its waves side by side, with a dot for each service.

import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { mark } from "./widgets.js";

/** How far a service came: the wave's count, its tone, and its words. */
const stages = [
  ["succeeded", "healthy", "done"],
  ["failed", "failing", "failed"],
  ["underway", "updating", "under way"],
  ["superseded", "void", "superseded"],
  ["untouched", "unknown", "untouched"],
];

// In a larger wave, each dot stands for several services.
const mostDots = 60;

function standing(wave, commit) {
  if (wave.failed) return mark("failing", "failed");
  if (wave.underway) return mark("updating", "under way");
  if (!wave.untouched) return wave.succeeded ? mark("healthy", "done") : mark("void", "superseded");
  return mark("unknown", commit.state === "pending" ? "waiting" : "stopped");
}

function dots(wave) {
  const each = Math.ceil(wave.services / mostDots);
  return stages.flatMap(([count, tone]) => Array.from({ length: Math.ceil(wave[count] / each) }, () => h("i", { class: tone })));
}

const counts = (wave) => stages.filter(([count]) => wave[count]).map(([count, , words]) => `${number(wave[count])} ${words}`).join(", ");

export const waves = (commit) =>
  h(
    "ol.waves",
    commit.waves
      .filter((wave) => wave.services > 0)
      .map((wave) =>
        h(
          "li",
          { key: wave.number },
          h("div.line", h("b", `Wave ${wave.number}`), standing(wave, commit)),
          h("div.dots", { "aria-hidden": "true" }, dots(wave)),
          h("p.faint", counts(wave)),
        ),
      ),
  );
