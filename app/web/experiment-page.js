// One experiment: its verdict, arms, charts and checks.

import { download, get, pathOf } from "./api.js";
import { colourOf, liftIntervals, posteriorCurves, trafficShares } from "./charts.js";
import { card, element, fill, picker, stat, statusPill, table, verdictPill } from "./dom.js";
import * as format from "./format.js";
import { Plot, swatch } from "./plot.js";

export function experimentPage(route, showTrouble) {
  const { experiment: name, metric, segment, baseline } = route;
  const view = { metric, segment, baseline };
  const [heading, controls, verdict] = [element("div"), element("div.controls"), element("section.verdict")];
  const [stats, arms, checks] = [element("dl.stats"), element("div.scrolls"), element("ul.checks")];
  const curves = new Plot("Curves appear with the first reward.");
  const lifts = new Plot("Lifts appear once the first units' windows have closed.");
  const traffic = new Plot("No units have entered yet.");
  let drawnSummary;

  async function update() {
    const [{ experiments }, report, history] = await Promise.all([
      get("experiments", { name }),
      get(pathOf(name, "report"), { ...view, curves: true }),
      get(pathOf(name, "history"), view),
    ]);
    // Redrawing the pickers would close one that is open.
    if (drawnSummary !== (drawnSummary = JSON.stringify(experiments))) {
      fill(heading, title(experiments[0]));
      fill(controls, pickers(experiments[0], report, route), downloads(name, view, showTrouble));
    }
    const colours = Object.fromEntries(
      report.arms.map((arm) => [arm.name, colourOf(experiments[0].arms.indexOf(arm.name))]),
    );
    verdict.dataset.state = report.verdict.state;
    fill(verdict, verdictPill(report.verdict), element("p", report.verdict.reason), report.exploratory && caution());
    fill(stats, headline(report));
    fill(arms, armsTable(report, colours));
    fill(checks, checkList(report));
    curves.show(posteriorCurves(report, colours));
    lifts.show(liftIntervals(report, colours));
    traffic.show(trafficShares(history, colours));
  }

  const page = element(
    "div.page",
    element("div.title", heading, controls),
    verdict,
    stats,
    element("section.card.flush", arms),
    element(
      "div.pair",
      card("Likely rates", "Where each arm's true rate probably lies.", curves.view),
      card("Lift over the baseline", "95% intervals that stay valid however often you look.", lifts.view),
    ),
    element(
      "div.pair",
      card("Traffic", "Each arm's share of new units over time.", traffic.view),
      card("Health checks", "", checks),
    ),
  );
  return { view: page, update };
}

const caution = () =>
  element("p.hint", "This view is exploratory: among many metrics and segments, some show a winner by chance.");

const title = (summary) => [
  element("h1", summary.name, statusPill(summary)),
  element("p.hint", summary.description ?? `${summary.policy}, by ${summary.unit}`),
];

function pickers(summary, report, route) {
  const choose = (key) => (value) => {
    const query = new URLSearchParams(route);
    value ? query.set(key, value) : query.delete(key);
    location.hash = query;
  };
  const plain = (names) => names.map((name) => [name, name]);
  return [
    picker("Metric", plain(summary.metrics), report.metric, choose("metric")),
    picker("Segment", [["", "All units"], ...plain(summary.segments)], report.segment ?? "", choose("segment")),
    picker("Baseline", plain(summary.arms), report.baseline, choose("baseline")),
  ];
}

function downloads(name, view, showTrouble) {
  const onclick = () =>
    download(pathOf(name, "report"), { ...view, format: "csv" }, `${name}-report.csv`).catch((error) =>
      showTrouble(error.message),
    );
  return element("button", { onclick }, "Download CSV");
}

function headline(report) {
  const binary = report.kind === "binary";
  const direction = report.better === "lower" ? "avoided" : "gained";
  return [
    stat("Units", format.count(report.units), `${format.count(report.pending_units)} still pending`),
    stat("Gain over an even split", format.signedCount(report.gain_over_even_split), `${binary ? "conversions" : report.metric} ${direction}`),
    stat("Policy", report.policy, `${report.better} ${report.metric} is better`),
  ];
}

function armsTable(report, colours) {
  const binary = report.kind === "binary";
  const name = (arm) => {
    const note = [arm.label, arm.retired && "retired"].filter(Boolean).join(" · ");
    return element("div.arm", swatch(colours[arm.name]), element("div", element("strong", arm.name), note && element("p.hint", note)));
  };
  const lift = ({ name, lift }) => {
    if (name === report.baseline) return element("span.hint", "baseline");
    if (!lift) return "–";
    const [estimate, high] = [lift.estimate, lift.high].map((each) => (each === null ? "∞" : format.change(each)));
    const sure = lift.low > 0 ? "higher" : lift.high !== null && lift.high < 0 ? "lower" : null;
    const tone = sure ? (sure === report.better ? ".good" : ".bad") : "";
    return [element(`span${tone}`, estimate), element("p.hint", `${format.change(lift.low)} to ${high}`)];
  };
  return table(
    [
      ["Arm", name],
      [binary ? "Rate" : "Mean", (arm) => (binary ? format.rate : format.amount)(arm.rate), "Adjusted for moving traffic"],
      ["Lift", lift, "Against the baseline, on mature units"],
      ["Chance best", (arm) => format.chance(arm.probability_best), "Not a reason to stop: wait for the verdict"],
      ["Expected loss", (arm) => (binary ? format.smallRate : format.fine)(arm.expected_loss), "The expected gap to the best arm"],
      ["Traffic", (arm) => format.share(arm.weight), "Its share of new units now"],
      ["Units", (arm) => format.count(arm.units)],
      [binary ? "Conversions" : "Total", (arm) => format.count(arm.total)],
    ],
    report.arms,
  );
}

function checkList({ checks }) {
  const item = (state, name, text) => element(`li.${state}`, element("strong", name), element("span.hint", text));
  const tally = (name, number, meaning) =>
    item(number ? "note" : "ok", name, number ? `${format.count(number)} ${meaning}` : "None");
  return [
    checks.sample_ratio.alarm
      ? item("alarm", "Sample ratio", "Units do not match the weights")
      : item("ok", "Sample ratio", "Units match the weights"),
    checks.speeds_differ
      ? item("note", "Conversion speed", "Differs by arm, so only mature units count")
      : item("ok", "Conversion speed", "No difference found"),
    tally("Late rewards", checks.late_rewards, "came after the window"),
    tally("Capped rewards", checks.capped_rewards, "were above the metric's max"),
    tally("Unassigned rewards", checks.unassigned_rewards, "named a unit that is not enrolled"),
  ];
}
