// Draws a chart as SVG: axes, legend, and the values under the pointer. Its theme is in the CSS.
//
// A chart is {summary, x, y, marks, valuesAt, legend?, height?, left?}:
// - x and y are {range, ticks(pixels), grid?};
// - marks(x, y) gives its shapes, where x and y turn values into pixels;
// - valuesAt(x, y) gives {title, rows} for the values that the pointer is at;
// - those rows, and the legend's, are {colour, name, value?}.

import { element, fill } from "./dom.js";

const HEIGHT = 220;
const MARGIN = { top: 8, right: 24, bottom: 30, left: 24 };
const MOST_ROWS = 10;

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, ...children);
}

const linear = ([from, to], [start, end]) => (value) => start + ((value - from) / (to - from)) * (end - start);

/** A place for a chart, which follows its width and says why it is empty. */
export class Plot {
  constructor(whyEmpty) {
    this.whyEmpty = whyEmpty;
    this.tip = element("div.tip", { hidden: true });
    this.cursor = shape("path", { class: "cursor", visibility: "hidden" });
    const follow = (event) => this.point(event);
    const onpointercancel = () => this.point(null);
    // A finger leaves as soon as it is lifted, before the values could be read.
    const onpointerleave = (event) => event.pointerType === "touch" || this.point(null);
    this.view = element("div.chart", { onpointerdown: follow, onpointermove: follow, onpointerleave, onpointercancel });
    new ResizeObserver(() => requestAnimationFrame(() => this.show(this.chart))).observe(this.view);
  }

  show(chart) {
    const width = this.view.clientWidth;
    if (chart === this.chart && width === this.width) return;
    Object.assign(this, { chart, width, image: null });
    if (!chart || !width) return fill(this.view, !chart && element("p.empty", this.whyEmpty));
    const { height = HEIGHT, left = MARGIN.left, legend = [] } = chart;
    this.box = { left, right: width - MARGIN.right, top: MARGIN.top, bottom: height - MARGIN.bottom };
    this.image = shape("svg", { width, height, role: "img", "aria-label": chart.summary }, this.drawing(), this.cursor);
    // Among more arms, the table and the pointer tell them apart.
    fill(this.view, this.image, legend.length <= MOST_ROWS && element("ul.legend", legend.map(row)), this.tip);
    this.point(this.pointer);
  }

  drawing() {
    const { chart, box: { left, right, top, bottom } } = this;
    const [x, y] = [linear(chart.x.range, [left, right]), linear(chart.y.range, [bottom, top])];
    const below = chart.x.ticks(right - left).flatMap(([value, label]) => [
      chart.x.grid && shape("line", { class: "grid", x1: x(value), x2: x(value), y1: top, y2: bottom }),
      shape("text", { class: "below", x: x(value), y: bottom + 16 }, label),
    ]);
    const beside = chart.y.ticks(bottom - top).flatMap(([value, label]) => [
      chart.y.grid && shape("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { class: "beside", x: left - 8, y: y(value) }, label),
    ]);
    return [...below, ...beside, ...chart.marks(x, y)];
  }

  point(pointer) {
    this.pointer = pointer;
    if (!this.image) return;
    const { chart, box: { left, right, top, bottom } } = this;
    const corner = this.image.getBoundingClientRect();
    const [across, down] = pointer ? [pointer.clientX - corner.left, pointer.clientY - corner.top] : [];
    const inside = across >= left && across <= right && down >= top && down <= bottom;
    this.tip.hidden = !inside;
    this.cursor.setAttribute("visibility", inside ? "visible" : "hidden");
    if (!inside) return;
    this.cursor.setAttribute("d", `M${across},${top}V${bottom}`);
    const [x, y] = [linear([left, right], chart.x.range), linear([bottom, top], chart.y.range)];
    const { title, rows } = chart.valuesAt(x(across), y(down));
    const more = rows.length > MOST_ROWS && element("p.hint", `and ${rows.length - MOST_ROWS} more`);
    fill(this.tip, element("p.hint", title), element("ul", rows.slice(0, MOST_ROWS).map(row)), more);
    const room = this.tip.offsetWidth + 12;
    this.tip.style.left = `${Math.max(0, across + room > this.width ? across - room : across + 12)}px`;
    this.tip.style.top = `${Math.max(0, down - this.tip.offsetHeight - 8)}px`;
  }
}

export function swatch(colour) {
  const node = element("span.swatch");
  node.style.background = colour;
  return node;
}

const row = ({ colour, name, value }) =>
  element("li", swatch(colour), element("span", name), value && element("strong", value));
