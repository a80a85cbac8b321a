// The top of an experiment's page: what to do, the line or request that does it, and what is amiss.

import { hasAlarm } from "./checks.js";
import { element, pill } from "./dom.js";
import { tick } from "./format.js";
import { situationOf, whoSeesWhat } from "./situation.js";

export function advice(experiment, report) {
  const { label, tone, title, reason, step } = situationOf(experiment);
  return [
    element(
      `section.advice.${tone}`,
      element("h2", pill(label, tone), title),
      element("p", reason),
      element("p", whoSeesWhat(experiment)),
      step && instruction(experiment, step),
      report.checks.data_loss && clearingDataLoss(experiment),
    ),
    ...warnings(experiment, report),
  ];
}

function instruction({ name, owner }, { purpose, change }) {
  if (owner === "api") {
    const body = ["-H 'Content-Type: application/merge-patch+json'", `-d '${JSON.stringify(change)}'`];
    return snippet(`${purpose}, send:`, curl("PATCH", `experiments/${name}`, "EDITOR", ...body));
  }
  if (change.status === "archived") return element("p.hint.step", `${purpose}, remove ${name} from the config.`);
  const lines = Object.entries(change).map(([key, value]) => `${key}: ${asYaml(value)}`);
  return snippet(`${purpose}, set this under ${name} in the config:`, lines.join("\n"));
}

const clearingDataLoss = ({ name }) =>
  snippet("To accept the loss and clear its alarm, send:", curl("DELETE", `data-loss?experiment=${name}`, "ADMIN"));

/** An arm may be named 007 or null. */
const asYaml = (name) => (/^(?!(null|true|false)$)[a-z]/i.test(name) ? name : `"${name}"`);

const curl = (method, path, role, ...options) =>
  [`curl -X ${method} '${new URL(path, location)}'`, `-H "Authorization: Bearer $BANDITD_${role}_TOKEN"`, ...options].join(" \\\n  ");

function snippet(introduction, text) {
  // Browsers offer the clipboard only over HTTPS and on localhost.
  const button = navigator.clipboard && element("button", { onclick: copyWhatIsBeside }, "Copy");
  return element("div.step", element("p.hint", introduction), element("div.snippet", element("pre", text), button));
}

async function copyWhatIsBeside({ target }) {
  await navigator.clipboard.writeText(target.previousSibling.textContent);
  target.textContent = "Copied";
}

function* warnings(experiment, report) {
  const notice = (tone, title, text) => element(`p.notice.${tone}`, element("strong", title), " ", text);
  // A view can have an alarm that the experiment has not, and the verdict then gives its reason.
  if (hasAlarm(report) && !report.recommendation.reason.includes(report.verdict.reason.slice(1))) {
    yield notice("bad", "Alarm in this view.", report.verdict.reason);
  }
  if (report.checks.id_mismatch) yield notice("warn", "Rewards may be going astray.", report.checks.id_mismatch);
  for (const { name: metric, guardrail } of [{ name: report.metric, guardrail: report.guardrail }, ...report.other_metrics]) {
    const stopped = report.arms.filter((arm) => arm.stopped === metric && !arm.retired).map(({ name }) => name);
    if (!stopped.length) continue;
    const harm = `The harm to ${metric} is shown to be over its guardrail of ${tick(guardrail)}.`;
    const effect = stopped.includes(experiment.winner)
      ? `${experiment.winner} is the winner all the same.`
      : "A stopped arm is shown to nobody, until the guardrail is raised or removed.";
    yield notice("warn", `Stopped: ${stopped.join(", ")}.`, `${harm} ${effect}`);
  }
}
