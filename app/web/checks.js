// Whether the counts can be trusted: the alarms, and what did not simply count.

import { element } from "./dom.js";
import { count, share } from "./format.js";

export const hasAlarm = ({ checks }) => checks.data_loss || checks.burst || checks.sample_ratio.alarm;

/** An alarm on all units casts doubt on every view, even one that shows none itself. */
export const isComparable = (report) => !hasAlarm(report) && report.recommendation.action !== "investigate";

const item = (state, name, text) => element(`li.${state}`, element("strong", name), element("span.hint", text));
const alarm = (name, stands, wrong, right) => (stands ? item("alarm", name, wrong) : item("ok", name, right));

export function checkList({ checks }) {
  // Most buyers are in no experiment, so unmatched rewards alone are no cause for worry.
  const unmatched = `${count(checks.unmatched_rewards)} named no experiment and reached no unit; ${count(checks.matched_rewards)} reached one`;
  return [
    alarm("Stored data", checks.data_loss, "Redis lost some of the counts", "No loss found"),
    alarm("Sample ratio", checks.sample_ratio.alarm, "Units do not match the weights", "Units match the weights"),
    alarm("Bursts", checks.burst, "The result rests on a burst of rewards", "No result rests on one"),
    checks.speeds_differ
      ? item("note", "Conversion speed", "Differs by arm, so only mature units count")
      : item("ok", "Conversion speed", "No difference found"),
    ...tallies(checks),
    checks.unmatched_rewards > 0 && item(checks.id_mismatch ? "note" : "ok", "Unmatched rewards", unmatched),
  ];
}

function tallies(checks) {
  const found = [
    ["Late rewards", checks.late_rewards, "came after the window"],
    ["Early rewards", checks.early_rewards, "happened before their unit entered"],
    ["Capped rewards", checks.capped_rewards, `limited, which kept out ${share(checks.capped_share)} of the total`],
    ["Unassigned rewards", checks.unassigned_rewards, "named a unit that is not enrolled"],
    ["People in two arms", checks.in_two_arms, "saw two arms before logging in"],
    ["Withdrawn units", checks.withdrawn_units, "never saw their arm"],
  ].filter(([, number]) => number);
  if (!found.length) return [item("ok", "Rewards", "None late, early, capped or unassigned")];
  return found.map(([name, number, meaning]) => item("note", name, `${count(number)} ${meaning}`));
}
