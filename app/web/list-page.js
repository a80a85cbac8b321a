// All experiments, each with its status and verdict.

import { get, pathOf } from "./api.js";
import { element, fill, link, statusPill, verdictPill } from "./dom.js";
import { count } from "./format.js";

const PAGE_SIZE = 25; // each row costs a report

export function listPage() {
  const reports = new Map();
  const rows = element("ul.rows");
  let experiments = [];
  let limit = PAGE_SIZE;

  const redraw = () => load().catch(() => {}); // the next update reports what went wrong
  const search = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: redraw });
  const more = element("button", { onclick: () => redraw((limit += PAGE_SIZE)) }, "Show more");

  const matching = () =>
    experiments.filter(({ name, description, status, tags }) =>
      [name, description, status, ...Object.values(tags)].join(" ").toLowerCase().includes(search.value.toLowerCase()),
    );

  function draw() {
    const found = matching();
    const nothing = experiments.length ? "Nothing matches." : "No experiments yet. Add one to the config, and it will appear here.";
    const items = found.slice(0, limit).map((each) => row(each, reports.get(each.name)));
    const focused = document.activeElement?.closest(".rows a")?.href;
    fill(rows, items.length ? items : element("li.empty", nothing));
    [...rows.querySelectorAll("a")].find(({ href }) => href === focused)?.focus();
    more.hidden = found.length <= limit;
  }

  async function load(afresh) {
    draw();
    const wanted = matching().slice(0, limit).filter(({ name }) => afresh === true || !reports.has(name));
    await Promise.allSettled(wanted.map(async ({ name }) => reports.set(name, await get(pathOf(name, "report")))));
    draw();
  }

  async function update() {
    ({ experiments } = await get("experiments"));
    experiments.sort((a, b) => (a.status === "archived") - (b.status === "archived"));
    await load(true);
  }

  const title = element("div.title", element("h1", "Experiments"), search);
  return { view: element("div.page", title, rows, more), update };
}

function row(experiment, report) {
  const { name, description, policy } = experiment;
  const about = [policy, `${experiment.arms.length} arms`, report && `${count(report.units)} units`];
  return element(
    "li",
    link(
      { experiment: name },
      element(
        "div",
        element("strong", name),
        statusPill(experiment),
        description && element("p", description),
        element("p.hint", about.filter(Boolean).join(" · ")),
      ),
      element("div", report && verdictPill(report.verdict), element("p.hint", report?.verdict.reason ?? "…")),
    ),
  );
}
