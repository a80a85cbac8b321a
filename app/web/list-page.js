// All experiments, with those that need attention first.

import { get } from "./api.js";
import { element, link, pill, renew } from "./dom.js";
import { GROUPS, situationOf, whoSeesWhat } from "./situation.js";

const PAGE_SIZE = 100;

export function listPage({ filter = "" }) {
  const [notices, groups] = [element("div.page"), element("div.page")];
  let experiments = [];
  let limit = PAGE_SIZE;

  const search = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", value: filter });
  search.oninput = () => {
    history.replaceState(null, "", `#${new URLSearchParams({ filter: search.value })}`); // for Back
    draw();
  };
  const more = element("button", "Show more");
  more.onclick = () => {
    limit += PAGE_SIZE;
    draw();
  };

  function draw() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = experiments.filter((each) => words.every((word) => searchableText(each).includes(word)));
    const byGroup = [...Map.groupBy(found.slice(0, limit), ({ situation }) => situation.group)];
    const nothing = experiments.length ? "Nothing matches." : "No experiments yet. Add one to the config, and it will appear here.";
    const focused = document.activeElement.closest(".rows a")?.href;
    renew(groups, found.length ? byGroup.map(group) : element("p.card.empty", nothing));
    // Its row may have moved.
    [...groups.querySelectorAll("a")].find(({ href }) => href === focused)?.focus({ preventScroll: true });
    more.hidden = found.length <= limit;
  }

  async function update() {
    const [listed, health] = await Promise.all([get("experiments"), get("readyz")]);
    const place = ({ situation }) => GROUPS.indexOf(situation.group);
    experiments = listed.experiments.map((each) => ({ ...each, situation: situationOf(each) }));
    experiments.sort((one, other) => place(one) - place(other));
    draw();
    const refusal = health.config_error && `The config file is not being served: ${health.config_error}`;
    renew(notices, [refusal, ...health.warnings].map((text) => text && element("p.notice.warn", text)));
    // Without Redis, the service lists what it remembers.
    return health.redis.well ? null : "Redis is not answering, or not in full.";
  }

  const title = element("div.title", element("h1", "Experiments"), search);
  return { view: element("div.page", title, notices, groups, more), update };
}

function searchableText({ name, description, status, policy, arms, tags, winner, recommendation, situation }) {
  const hasWinner = winner || recommendation.action === "ship";
  const states = [status, situation.label, situation.title, hasWinner && "winner"];
  return [name, description, policy, ...arms, ...Object.entries(tags).flat(), ...states].filter(Boolean).join(" ").toLowerCase();
}

const group = ([title, experiments]) => element("section.group", element("h2", title), element("ul.rows", experiments.map(row)));

function row(experiment) {
  const { name, description, policy, arms, situation } = experiment;
  return element(
    "li",
    link(
      { experiment: name },
      element(
        "div",
        element("strong", name),
        description && element("p", description),
        element("p.hint", `${policy} · ${arms.length} ${arms.length === 1 ? "arm" : "arms"}`),
      ),
      element(
        "div",
        element("p.next", pill(situation.label, situation.tone), situation.title),
        element("p.hint", situation.reason, " ", whoSeesWhat(experiment)),
      ),
    ),
  );
}
