// The charts, drawn by uPlot from what the report routes return.

import { element, fill } from "./dom.js";
import * as format from "./format.js";

const HEIGHT = 220;
const FONT = "12px Inter, system-ui, sans-serif";
const PALETTE = ["#8a94a6", "#e8973a", "#4f6bed", "#1fa98a", "#d9588a", "#8f62d6", "#3aa7d9", "#a3a832", "#d4593d", "#7d6a58"];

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

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

const axis = (more) => ({
  stroke: themed("--muted"),
  font: FONT,
  ticks: { show: false },
  grid: { stroke: themed("--line"), width: 1 },
  ...more,
});

/** A place for a chart, which follows its width and says why it is empty. */
export class Chart {
  constructor(whyEmpty) {
    this.whyEmpty = whyEmpty;
    this.view = element("div.chart");
    new ResizeObserver(() => this.show(this.chart)).observe(this.view);
  }

  show(chart) {
    const width = this.view.clientWidth;
    if (chart === this.chart && width === this.width) return;
    Object.assign(this, { chart, width });
    this.plot?.destroy();
    this.plot = null;
    fill(this.view, !chart && element("p.empty", this.whyEmpty));
    if (!chart || !width) return;
    const { data, summary, ...options } = chart;
    const common = { width, height: HEIGHT, legend: { show: false }, cursor: { show: false }, padding: [8, 22, 0, null] };
    this.plot = new uPlot({ ...common, ...options }, data, this.view);
    Object.assign(this.plot.root, { role: "img", ariaLabel: summary });
  }
}

export function posteriorCurves(report, colours) {
  const arms = report.arms.filter((arm) => arm.curve);
  if (!arms.length) return null;
  const label = report.kind === "binary" ? format.tick : format.amount;
  return {
    summary: "The likely rates of the arms",
    data: uPlot.join(arms.map(({ curve }) => [curve.rates, curve.densities])),
    padding: [8, 22, 0, 22],
    scales: { x: { time: false }, y: { range: (plot, low, high) => [0, high * 1.02] } },
    axes: [axis({ size: 30, space: 70, values: (plot, ticks) => ticks.map(label) }), { show: false }],
    series: [
      {},
      ...arms.map(({ name }) => ({
        stroke: colours[name],
        fill: colours[name] + (arms.length > 6 ? "12" : "2e"),
        width: arms.length > 6 ? 1.5 : 2,
        spanGaps: true,
        points: { show: false },
      })),
    ],
  };
}

export function liftIntervals(report, colours) {
  const arms = report.arms.filter(({ lift }) => lift && lift.estimate !== null);
  if (!arms.length) return null;
  // An interval with no upper end runs off the chart.
  const ends = arms.flatMap(({ lift }) => [lift.low, Math.min(lift.high ?? Infinity, lift.estimate + 2)]);
  const [low, high] = [Math.min(0, ...ends), Math.max(0, ...ends)];
  const margin = (high - low) * 0.06;
  const bars = arms.map(({ lift }, row) => [[lift.low, Math.min(lift.high ?? Infinity, high + 2 * margin)], [-row, -row]]);
  const dots = arms.map(({ lift }, row) => [[lift.estimate], [-row]]);
  const zero = [[0, margin / 1e6], [1, -arms.length]];
  const names = arms.map(({ name }) => (name.length > 16 ? `${name.slice(0, 15)}…` : name));
  return {
    summary: "Each arm's lift over the baseline, with its interval",
    height: Math.max(HEIGHT, 20 * arms.length + 40),
    data: uPlot.join([zero, ...bars, ...dots]),
    scales: { x: { time: false, range: [low - margin, high + margin] }, y: { range: [0.4 - arms.length, 0.6] } },
    axes: [
      axis({ size: 30, space: 60, values: (plot, ticks) => ticks.map((tick) => (tick > 0 ? "+" : "") + format.tick(tick)) }),
      axis({
        size: 16 + 7 * Math.max(...names.map((name) => name.length)),
        grid: { show: false },
        splits: () => arms.map((arm, row) => -row),
        values: () => names,
      }),
    ],
    series: [
      {},
      { stroke: themed("--muted"), dash: [4, 4], spanGaps: true, points: { show: false } },
      ...arms.map(({ name }) => ({ stroke: `${colours[name]}88`, width: 7, cap: "round", spanGaps: true, points: { show: false } })),
      ...arms.map(({ name }) => ({ stroke: colours[name], points: { show: true, size: 12, fill: colours[name] } })),
    ],
  };
}

export function trafficShares(history, colours) {
  const first = history.periods.findIndex(({ units }) => Object.values(units).some(Boolean));
  if (first < 0) return null;
  const periods = [...history.periods.slice(first), { ...history.periods.at(-1), start: history.now }];
  const names = Object.keys(colours);
  let stack = periods.map(() => 0);
  const tops = names.map((name) => (stack = periods.map(({ weights }, index) => stack[index] + (weights[name] ?? 0))));
  const band = (name) => ({
    fill: mixed(colours[name], themed("--card"), 0.3),
    stroke: colours[name],
    width: 1,
    paths: uPlot.paths.stepped({ align: 1 }),
    points: { show: false },
  });
  const times = periods.map(({ start }) => Date.parse(start) / 1000);
  const span = times.at(-1) - times[0];
  const style = span > 3 * 86400 ? { month: "short", day: "numeric" } : { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const clock = new Intl.DateTimeFormat("en", { ...style, second: span < 900 ? "2-digit" : undefined });
  return {
    summary: "The arms' shares of traffic over time",
    data: [times, ...tops.toReversed()], // the tallest first, so that lower ones are drawn over it
    scales: { y: { range: [0, 1] } },
    axes: [
      axis({ size: 30, space: 85, grid: { show: false }, values: (plot, ticks) => ticks.map((tick) => clock.format(tick * 1000)) }),
      axis({ size: 44, splits: () => [0, 0.25, 0.5, 0.75, 1], values: (plot, ticks) => ticks.map(format.tick) }),
    ],
    series: [{}, ...names.toReversed().map(band)],
  };
}
