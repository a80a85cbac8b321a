// The charts, from what the report routes return. plot.js draws them.

import { numberTicks, timeTicks } from "./axes.js";
import { isComparable } from "./checks.js";
import * as format from "./format.js";
import { isTooWide } from "./lifts.js";
import { shape } from "./plot.js";
import { isEnrolling, shownToAll } from "./situation.js";

const GREY = "#8a94a6";
const PALETTE = [GREY, "#e8973a", "#4f6bed", "#1fa98a", "#d9588a", "#8f62d6", "#3aa7d9", "#a3a832", "#d4593d", "#7d6a58"];

function mixed(colour, other, share) {
  const channel = (hex, at) => parseInt(hex.slice(at, at + 2), 16);
  const mix = (at) => Math.round(channel(colour, at) * (1 - share) + channel(other, at) * share);
  return colour.replace(/\w\w/g, (own, at) => mix(at).toString(16).padStart(2, "0"));
}

/** The palette comes round again lighter, then darker, for experiments with many arms. */
export function colourOf(index) {
  const [towards, share] = [["#ffffff", 0], ["#ffffff", 0.45], ["#000000", 0.35]][Math.floor(index / PALETTE.length) % 3];
  return mixed(PALETTE[index % PALETTE.length], towards, share);
}

const point = (across, down) => `${across.toFixed(1)},${down.toFixed(1)}`;
const named = (names, colours) => names.map((name) => ({ name, colour: colours[name] }));

export function posteriorCurves(report, colours) {
  const arms = report.arms.filter((arm) => arm.curve);
  if (!arms.length) return null;
  const [tick, rate] = report.kind === "binary" ? [format.tick, format.rate] : [format.amount, format.amount];
  const ends = arms.flatMap(({ curve }) => [curve.rates[0], curve.rates.at(-1)]);
  const range = [Math.min(...ends), Math.max(...ends)];
  if (range[0] === range[1]) return null;
  const peak = Math.max(...arms.map(({ curve }) => Math.max(...curve.densities)));
  const crowded = arms.length > 6;
  const hill = ({ name, curve: { rates, densities } }, x, y) => {
    const outline = rates.map((each, index) => point(x(each), y(densities[index]))).join(" ");
    const area = `${point(x(rates[0]), y(0))} ${outline} ${point(x(rates.at(-1)), y(0))}`;
    return [
      shape("polygon", { points: area, fill: colours[name], "fill-opacity": crowded ? 0.07 : 0.18 }),
      shape("polyline", { points: outline, fill: "none", stroke: colours[name], "stroke-width": crowded ? 1.5 : 2 }),
    ];
  };
  return {
    summary: "The likely rates of the arms",
    x: { range, ticks: (pixels) => numberTicks(range, pixels / 70, tick), grid: true },
    y: { range: [0, peak * 1.02], ticks: () => [] },
    legend: named(arms.map(({ name }) => name), colours),
    marks: (x, y) => arms.flatMap((arm) => hill(arm, x, y)),
    valuesAt: (at) => ({
      title: `The chance of being above ${rate(at)}`,
      rows: arms
        .map(({ name, curve }) => ({ name, colour: colours[name], chance: areaAbove(curve, at) / areaAbove(curve, -Infinity) }))
        .sort((one, other) => other.chance - one.chance)
        .map((row) => ({ ...row, value: format.chance(row.chance) })),
    }),
  };
}

function areaAbove({ rates, densities }, least) {
  const strip = (rate, index) => Math.max(0, rate - Math.max(least, rates[index])) * (densities[index] + densities[index + 1]);
  return rates.slice(1).reduce((sum, rate, index) => sum + strip(rate, index) / 2, 0);
}

export function liftIntervals(report, ownColours) {
  const arms = report.arms.filter(({ lift }) => lift && lift.estimate !== null && !isTooWide(lift));
  const colours = isComparable(report) ? ownColours : Object.fromEntries(arms.map(({ name }) => [name, GREY]));
  if (!arms.length) return null;
  // An interval with no upper end runs off the chart.
  const ends = arms.flatMap(({ lift }) => [lift.low, Math.min(lift.high ?? Infinity, lift.estimate + 2)]);
  const [low, high] = [Math.min(0, ...ends), Math.max(0, ...ends)];
  const margin = (high - low) * 0.06 || 0.01;
  const range = [low - margin, high + margin];
  const rows = [arms.length - 0.5, -0.5];
  const names = arms.map(({ name }) => (name.length > 16 ? `${name.slice(0, 9)}…${name.slice(-6)}` : name));
  const interval = ({ name, lift }, row, x, y) => {
    const runsOff = (lift.high ?? Infinity) > range[1];
    const end = x(runsOff ? range[1] : lift.high);
    return [
      shape("line", { class: "interval", x1: x(lift.low), x2: end, y1: y(row), y2: y(row), stroke: colours[name] }),
      runsOff && shape("path", { d: `M${point(end, y(row))}m0,-7l10,7l-10,7z`, fill: colours[name] }),
      shape("circle", { cx: x(lift.estimate), cy: y(row), r: 6, fill: colours[name] }),
    ];
  };
  const signed = (lift) => format.signed(format.tick, lift);
  return {
    summary: "Each arm's lift over the baseline, with its interval",
    height: Math.max(220, 20 * arms.length + 40),
    left: 16 + 7 * Math.max(...names.map((name) => name.length)),
    x: { range, ticks: (pixels) => numberTicks(range, pixels / 60, signed), grid: true },
    y: { range: rows, ticks: () => [...names.entries()] },
    marks: (x, y) => [
      shape("line", { class: "zero", x1: x(0), x2: x(0), y1: y(rows[0]), y2: y(rows[1]) }),
      ...arms.flatMap((arm, row) => interval(arm, row, x, y)),
    ],
    valuesAt(_, row) {
      const { name, lift } = arms[Math.min(Math.round(row), arms.length - 1)];
      return {
        title: format.interval(lift),
        rows: [{ name, colour: colours[name], value: format.change(lift.estimate) }],
      };
    },
  };
}

/** A period has weights even if no unit could enter it, and then they divided nothing. */
function sharesIn(period, isNewest, experiment) {
  const only = isNewest && shownToAll(experiment);
  if (hasUnits(period) || (isNewest && isEnrolling(experiment))) return period.weights;
  return only ? { [only]: 1 } : {};
}

const hasUnits = ({ units }) => Object.values(units).some(Boolean);

export function trafficShares(history, experiment, colours) {
  const first = history.periods.findIndex(hasUnits);
  if (first < 0) return null;
  const periods = history.periods
    .slice(first)
    .map((period, index, all) => ({ ...period, weights: sharesIn(period, index === all.length - 1, experiment) }));
  const starts = periods.map(({ start }) => Date.parse(start) / 1000);
  const range = [starts[0], Math.max(Date.parse(history.now) / 1000, starts.at(-1) + 1)];
  const ends = [...starts.slice(1), range[1]];
  const names = Object.keys(colours);
  let stack = periods.map(() => 0);
  const tops = names.map((name) => (stack = periods.map(({ weights }, index) => stack[index] + (weights[name] ?? 0))));
  const band = (name, top, x, y) => {
    const steps = top.map((share, index) => `V${y(share).toFixed(1)}H${x(ends[index]).toFixed(1)}`);
    const d = `M${point(x(range[0]), y(0))}${steps.join("")}V${y(0)}z`;
    return shape("path", { class: "band", d, color: colours[name] });
  };
  return {
    summary: "The arms' shares of traffic over time",
    left: 44,
    x: { range, ticks: (pixels) => timeTicks(range, pixels / 70) },
    y: { range: [0, 1], ticks: () => [0, 0.25, 0.5, 0.75, 1].map((share) => [share, format.tick(share)]) },
    legend: named(names, colours),
    // The tallest first, so that lower ones are drawn over it.
    marks: (x, y) => names.map((name, index) => band(name, tops[index], x, y)).reverse(),
    valuesAt(time) {
      const index = starts.findLastIndex((each) => each <= time);
      const { start, merged, weights } = periods[index];
      const span = `${format.time(start)} to ${format.time(ends[index] * 1000)}`;
      if (!Object.keys(weights).length) return { title: `No units entered from ${span}`, rows: [] };
      const rows = named(names, colours).map((row) => ({ ...row, share: weights[row.name] ?? 0 }));
      return {
        title: merged > 1 ? `The average of ${format.count(merged)} periods, from ${span}` : `From ${format.time(start)}`,
        rows: rows.sort((one, other) => other.share - one.share).map((row) => ({ ...row, value: format.share(row.share) })),
      };
    },
  };
}
