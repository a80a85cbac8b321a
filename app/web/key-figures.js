// The strip under the advice: how large an experiment is, when it ends, and what its policy earned.

import { isComparable } from "./checks.js";
import { stat } from "./dom.js";
import * as format from "./format.js";

export const keyFigures = (experiment, report, history) => [
  units(experiment, report),
  end(experiment, report),
  isComparable(report) && history.periods.some(wasUneven) && gain(report),
  stat("Policy", report.policy, `primary metric: ${experiment.primary}`),
];

const units = ({ unit }, { units, pending_units }) =>
  stat(`Units (${unit}s)`, format.count(units), pending_units ? `${format.count(pending_units)} pending: rewards may still come` : "none pending");

function end({ status, winner }, { ends_at }) {
  const verb = status === "ended" ? "Ended" : status !== "archived" && !winner && "Ends";
  return ends_at && verb && stat(verb, format.fromNow(ends_at), format.time(ends_at));
}

/** Under an even split, any gain over one is only the luck of the draw. */
function wasUneven({ weights, units }) {
  const shares = Object.values(weights).filter(Boolean);
  return Object.values(units).some(Boolean) && Math.max(...shares) > 1.01 * Math.min(...shares);
}

function gain({ gain_over_even_split: gain, kind, metric, better }) {
  if (gain === null) return null;
  const [figure, what] = kind === "binary" ? [format.count, "conversions"] : [format.total, metric];
  return stat("Against an even split", format.signed(figure, better === "higher" ? gain : -gain), `${what}, roughly`);
}
