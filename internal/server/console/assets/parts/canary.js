// A service's latest canary: both sides' rates over time, and how each step ended.

import { h } from "../core/dom.js";
import { capital, exact, number } from "../core/format.js";
import { mark, panel, table } from "./widgets.js";

const tones = { running: "updating", passed: "healthy", unproven: "attention", failed: "failing", skipped: "void" };

const measures = [
  { name: "Errors", bad: "errors", all: "requests" },
  { name: "Slow requests", bad: "slow", all: "timed" },
];

const percent = (rate) => `${(100 * rate).toFixed(2)}%`;

const rateOf = (counts, { bad, all }) => (counts[all] > 0 ? counts[bad] / counts[all] : null);

export function canary(report) {
  const drawn = measures.filter((measure) => rateOf(report.stable, measure) !== null || rateOf(report.canary, measure) !== null);
  return panel(
    "Canary",
    h("p.canary-verdict", mark(tones[report.verdict], report.verdict), h("span", capital(report.reason)), h("span.faint", `generation ${report.generation}`)),
    drawn.length > 0 && h("div.canary-charts", drawn.map((measure) => chart(report, measure))),
    report.outcomes.length > 0 && report.verdict !== "skipped" && outcomes(report),
  );
}

// Places in a chart are percentages, so that it fills any width while its text and lines keep their size.
const at = (fraction) => `${(100 * fraction).toFixed(2)}%`;

/** The smallest of 1, 2, 5, 10 and so on times 0.1% that a rate fits under. */
const ceiling = (rate) => [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((top) => rate <= top) ?? 1;

function chart(report, measure) {
  const { looks } = report;
  const [first, last] = [looks[0], looks.at(-1)].map((look) => Date.parse(look?.at));
  const top = ceiling(Math.max(...looks.flatMap((look) => [rateOf(look.canary, measure), rateOf(look.stable, measure)])));
  const x = (look) => at((Date.parse(look.at) - first) / Math.max(last - first, 1));
  const y = (rate) => at(1 - rate / top);
  const total = (side) => (rateOf(report[side], measure) === null ? "no requests" : percent(rateOf(report[side], measure)));

  function line(side) {
    const points = looks.map((look) => ({ look, rate: rateOf(look[side], measure) })).filter(({ rate }) => rate !== null);
    return h("g", { class: side }, points.map(({ look, rate }, i) => [
      i > 0 && h("line", { x1: x(points[i - 1].look), y1: y(points[i - 1].rate), x2: x(look), y2: y(rate) }),
      h("circle", { cx: x(look), cy: y(rate), r: 2.5 }, h("title", `${exact(look.at)}: ${number(look[side][measure.bad])} of ${number(look[side][measure.all])} on the ${side}. ${capital(look.note ?? "")}`)),
    ]));
  }

  const starts = looks.filter((look, i) => look.step !== looks[i - 1]?.step);
  const ended = report.verdict !== "running";
  return h(
    "figure",
    { key: measure.name },
    h("figcaption", h("b", measure.name), h("span.key.canary", `canary ${total("canary")}`), h("span.key.stable", `stable ${total("stable")}`)),
    h(
      "svg",
      { role: "img", "aria-label": `${measure.name} over time: ${total("canary")} on the canary, ${total("stable")} on the stable` },
      [0, top / 2, top].map((rate) => [
        h("line.rule", { x1: 0, x2: "100%", y1: y(rate), y2: y(rate) }),
        h("text", { x: -8, y: y(rate), dy: 4, "text-anchor": "end" }, `${+(100 * rate).toFixed(2)}%`),
      ]),
      starts.map((look) => [h("line.rule", { x1: x(look), x2: x(look), y1: 0, y2: "100%" }), h("text", { x: x(look), y: -6, dx: 3 }, `at ${look.weight}%`)]),
      ended && h("line.verdict", { class: tones[report.verdict], x1: "100%", x2: "100%", y1: 0, y2: "100%" }),
      line("stable"),
      line("canary"),
      h("text", { x: 0, y: "100%", dy: 18 }, exact(first).slice(11, 19)),
      h("text", { x: "100%", y: "100%", dy: 18, "text-anchor": "end" }, ended && `${report.verdict} at `, exact(last).slice(11)),
    ),
  );
}

function outcomes(report) {
  const counts = (side) => `${number(side.errors)} of ${number(side.requests)}`;
  const row = (outcome) =>
    h("tr", h("td", `${outcome.step} of ${report.steps.length}, at ${outcome.weight}%`), h("td", mark(tones[outcome.verdict], outcome.verdict)), h("td", counts(outcome.canary)), h("td", counts(outcome.stable)));
  return table("canary-steps", [["", "Step"], ["", "Verdict"], ["", "Canary's errors"], ["", "Stable's errors"]], report.outcomes.map(row));
}
