// One experiment: what to do, why, and whether it can be trusted.

import { advice } from "./advice.js";
import { download, get, pathOf } from "./api.js";
import { aboutMetric, armColumns, metricColumns } from "./arm-tables.js";
import { colourOf, liftIntervals, posteriorCurves, trafficShares } from "./charts.js";
import { checkList, hasAlarm } from "./checks.js";
import { card, element, picker, pill, renew } from "./dom.js";
import { eventList, eventsOf } from "./events.js";
import { glossary } from "./glossary.js";
import { keyFigures } from "./key-figures.js";
import { Plot } from "./plot.js";
import { isEnrolling } from "./situation.js";
import { Table } from "./table.js";

export function experimentPage(route) {
  const { experiment: name, metric, segment, baseline } = route;
  const view = { metric, segment, baseline };
  const [heading, top, stats] = [element("div"), element("div.page"), element("dl.stats")];
  const [aboutArms, controls, checks, events] = [element("div"), element("div.controls"), element("ul.checks"), element("ul.events")];
  const [arms, metrics] = [new Table(), new Table()];
  const metricsCard = card("Other metrics", "", metrics.view);
  const curves = new Plot("Curves appear with the first reward.");
  const lifts = new Plot("Lifts appear once enough units are mature.");
  const traffic = new Plot("No units have entered.");

  async function update() {
    const [{ experiments: [summary] }, report, history, announced] = await Promise.all([
      get("experiments", { name }),
      get(pathOf(name, "report"), { ...view, curves: true }),
      get(pathOf(name, "history")), // the weights are the same in every view
      eventsOf(name),
    ]);
    // The report is the fresher of the two.
    const experiment = { ...summary, status: report.status, winner: report.winner, recommendation: report.recommendation };
    const colours = Object.fromEntries(report.arms.map((arm) => [arm.name, colourOf(experiment.arms.indexOf(arm.name))]));
    renew(heading, title(experiment));
    renew(top, advice(experiment, report));
    renew(stats, keyFigures(experiment, report, history));
    renew(aboutArms, armsHeading(experiment, report));
    renew(controls, pickers(experiment, report, route));
    arms.show(armColumns(experiment, report, colours), report.arms);
    metrics.show(metricColumns(experiment, report, colours, route), report.arms);
    metricsCard.hidden = !report.other_metrics.length;
    lifts.show(liftIntervals(report, colours));
    curves.show(posteriorCurves(report, colours));
    traffic.show(trafficShares(history, experiment, colours));
    renew(checks, checkList(report));
    renew(events, eventList(announced));
  }

  const page = element(
    "div.page",
    element("div.title", heading, downloads(name, view)),
    top,
    stats,
    element("section.card.arms", element("div.title", aboutArms, controls), arms.view),
    metricsCard,
    element(
      "div.pair",
      card("Lift over the baseline", "95% intervals that stay valid however often you look.", lifts.view),
      card("Likely rates", "Where each arm's true rate probably lies.", curves.view),
    ),
    element(
      "div.pair",
      card("Traffic", "Each arm's share over time. It is blank where no units entered.", traffic.view),
      card("Health checks", "", checks),
    ),
    card("Events", "", events),
    glossary(),
  );
  return { view: page, update };
}

function title({ name, description, status, winner }) {
  const state = winner && status === "running" ? "shipped" : status;
  return [element("h1", name, pill(state, state === "running" ? "accent" : "plain")), description && element("p.hint", description)];
}

function armsHeading(experiment, report) {
  const { metric, segment, verdict, exploratory } = report;
  // A verdict that is still collecting asks for more units, and an alarm is already at the top.
  const tellsSomething = verdict.state !== "collecting" || (isEnrolling(experiment) && !hasAlarm(report));
  return [
    element("h2", metric, segment && ` in ${segment}`, element("span.hint", aboutMetric(report))),
    tellsSomething && element("p.verdict", verdict.reason),
    exploratory && element("p.hint", "This view is exploratory: among many metrics and segments, some show a winner by chance."),
  ];
}

function pickers(experiment, report, route) {
  const choose = (key) => (value) => {
    const query = new URLSearchParams(route);
    value ? query.set(key, value) : query.delete(key);
    location.hash = query;
  };
  const plain = (names) => names.map((name) => [name, name]);
  return [
    picker("Metric", plain(experiment.metrics), report.metric, choose("metric")),
    picker("Segment", [["", "All units"], ...plain(experiment.segments)], report.segment ?? "", choose("segment")),
    picker("Baseline", plain(experiment.arms), report.baseline, choose("baseline")),
  ];
}

function downloads(name, view) {
  const failure = element("p.error", { role: "alert" });
  function button(text, route, query, nameParts) {
    async function onclick() {
      renew(failure);
      const fileName = `${[name, ...nameParts, route].filter(Boolean).join("-")}.csv`;
      await download(pathOf(name, route), query, fileName).catch((error) => renew(failure, error.message));
    }
    return element("button", { onclick }, text);
  }
  const viewName = [view.metric, view.segment, view.baseline && `vs-${view.baseline}`];
  return element("div.controls", failure, button("Report CSV", "report", { ...view, format: "csv" }, viewName), button("Units CSV", "units", {}, []));
}
