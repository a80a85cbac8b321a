// The arms side by side: on the metric in view, and on all the others.

import { isComparable } from "./checks.js";
import { element, link, pill } from "./dom.js";
import * as format from "./format.js";
import { direction, isTooWide } from "./lifts.js";
import { swatch } from "./plot.js";

export function armColumns(experiment, report, colours) {
  const binary = report.kind === "binary";
  const figure = (heading, key, write) => ({ heading, cell: (arm) => write(arm[key]), sortBy: (arm) => arm[key] });
  const comparison = (heading, key, write) => (isComparable(report) ? figure(heading, key, write) : { heading, cell: () => "–" });
  const metric = { ...report, name: report.metric };
  return [
    nameColumn(experiment, colours),
    { heading: "Lift", cell: (arm) => liftCell(experiment, report, metric, arm, arm.lift), sortBy: (arm) => liftOf(report, arm, arm.lift) },
    figure(binary ? "Rate" : "Mean", "rate", format.rateOf(report)),
    comparison("Chance best", "probability_best", format.chance),
    comparison("Expected loss", "expected_loss", binary ? format.smallRate : format.fine),
    figure("Traffic", "weight", trafficFormat(experiment)),
    figure("Units", "units", format.count),
    figure(binary ? "Conversions" : "Total", "total", binary ? format.count : format.total),
  ];
}

export function metricColumns(experiment, report, colours, route) {
  function columns(metric) {
    const [rate, lift] = ["rate", "lift"].map((key) => (arm) => metric.arms[arm.name][key]);
    return [
      {
        heading: `${metric.name} lift`,
        note: link({ ...route, metric: metric.name }, element("u", aboutMetric(metric))),
        cell: (arm) => liftCell(experiment, report, metric, arm, lift(arm)),
        sortBy: (arm) => liftOf(report, arm, lift(arm)),
      },
      { heading: `${metric.name} ${metric.kind === "binary" ? "rate" : "mean"}`, cell: (arm) => format.rateOf(metric)(rate(arm)), sortBy: rate },
    ];
  }
  return [nameColumn(experiment, colours), ...report.other_metrics.flatMap(columns)];
}

export const aboutMetric = ({ better, guardrail }) =>
  `${better} is better${guardrail === null ? "" : `, guardrail ${format.tick(guardrail)}`}`;

/** Weights outlast the traffic that they divided. */
function trafficFormat({ status, winner }) {
  const dividesNothing = status === "archived" || (status === "closed" && !winner);
  return dividesNothing ? () => "none" : format.share;
}

function nameColumn({ winner, control }, colours) {
  const cell = ({ name, label, retired, stopped }) => {
    const pills = [
      name === winner && pill("shipped", "accent"),
      name === control && name !== "control" && pill("control", "plain"),
      retired ? pill("retired", "plain") : stopped && pill("stopped", "bad"),
    ];
    return element("div.arm", swatch(colours[name]), element("div", element("strong", name), pills, label && element("p.hint", label)));
  };
  return { heading: "Arm", cell };
}

const liftOf = ({ baseline }, { name }, lift) => (name === baseline ? 0 : lift && (lift.estimate ?? Infinity));

function liftCell(experiment, report, metric, arm, lift) {
  if (arm.name === report.baseline) return element("span.hint", "baseline");
  if (!lift) return "–";
  if (isTooWide(lift)) return element("span.hint", "too few to tell");
  const estimate = lift.estimate === null ? "∞" : format.change(lift.estimate);
  if (!isComparable(report)) {
    return [element("span.hint", estimate), element("p.hint", "not comparable")];
  }
  const tone = direction(lift) === metric.better ? ".good" : direction(lift) ? ".bad" : "";
  // A guardrail is about all units, against the control.
  const isGuarded = metric.guardrail !== null && !report.segment && report.baseline === experiment.control;
  return [element(`span${tone}`, estimate), element("p.hint", format.interval(lift)), isGuarded && guardrailNote(metric, arm, lift)];
}

function guardrailNote({ name, better, guardrail }, { stopped }, { low, high }) {
  if (stopped === name) return element("p.hint.bad", "past the guardrail");
  const mostHarm = better === "lower" ? (high ?? Infinity) : -low;
  return element("p.hint", mostHarm <= guardrail ? "within the guardrail" : "harm not ruled out");
}
