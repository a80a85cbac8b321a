// The total effect of shipped winners, corrected for the winner's curse.

import { get } from "./api.js";
import { card, element, fill, picker, pill, stat } from "./dom.js";
import { change } from "./format.js";
import { Table } from "./table.js";

// The service gives log ratios, which add up; people read percentages.
const relative = (logRatio) => change(Math.expm1(logRatio));

export function impactPage({ by = "" }) {
  const [controls, groups] = [element("div.controls"), element("div.page")];
  let drawn;

  async function update() {
    const impact = await get("impact", { by });
    if (drawn === (drawn = JSON.stringify(impact))) return;
    const tags = new Set(impact.groups.flatMap(({ results }) => results.flatMap((each) => Object.keys(each.tags))));
    const choices = [["", "Metric only"], ...[...tags].sort().map((tag) => [tag, tag])];
    fill(controls, picker("Group by", choices, by, (tag) => (location.hash = new URLSearchParams({ page: "impact", by: tag }))));
    const nothing = "No experiment has finished yet. Ship a winner, or close or archive one, and it will count here.";
    const leftOut = impact.left_out.map(({ experiment, reason }) => element("p.hint", `${experiment} is left out. ${reason}`));
    fill(groups, impact.groups.length ? impact.groups.map((group) => groupCard(group, by)) : element("p.card.empty", nothing), leftOut);
  }

  const about = "Shipping what looked good selects for luck. This takes the luck back out.";
  const heading = element("div", element("h1", "Cumulative impact"), element("p.hint", about));
  return { view: element("div.page", element("div.title", heading, controls), groups), update };
}

function groupCard(group, tag) {
  const name = (each) => [element("strong", each.experiment), element("p.hint", each.arm)];
  const columns = [
    { heading: "Experiment", cell: name },
    { heading: "Shipped", cell: (each) => (each.shipped ? pill("shipped", "good") : "–") },
    { heading: "Measured", cell: (each) => relative(each.effect), sortBy: (each) => each.effect },
    { heading: "Corrected", cell: (each) => relative(each.shrunken), sortBy: (each) => each.shrunken },
  ];
  return card(
    [...new Set([group.metric, group.group ?? (tag && `no ${tag}`)])].filter(Boolean).join(" · "),
    group.better === "lower" && "Lower is better.",
    element(
      "dl.stats",
      stat("Corrected total", relative(group.estimate), `95%: ${relative(group.low)} to ${relative(group.high)}`),
      stat("Naive total", relative(group.naive), "the measured lifts, compounded"),
      stat("Shipped", `${group.shipped} of ${group.experiments}`, "losers count in the correction"),
    ),
    element("ul.checks", group.notes.map((note) => element("li.note", element("span", note)))),
    new Table().show(columns, group.results).view,
  );
}
