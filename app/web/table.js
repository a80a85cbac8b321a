// A table that keeps its order, and its place on the page, when its rows are renewed.
//
// A column is {heading, cell(row), note?, sortBy?(row)}. The first is text, and the rest are figures.

import { element, renew } from "./dom.js";

const NEXT_ORDER = { none: "descending", descending: "ascending", ascending: "none" };

export class Table {
  view = element("div.scrolls");
  sorted = { heading: null, order: "none" };

  show(columns, rows) {
    Object.assign(this, { columns, rows });
    const row = (data) => element("tr", columns.map(({ cell }) => element("td", cell(data))));
    const head = element("thead", element("tr", columns.map((column) => this.heading(column))));
    renew(this.view, element("table", head, element("tbody", this.sortedRows().map(row))));
    return this;
  }

  heading({ heading, note, sortBy }) {
    const order = heading === this.sorted.heading ? this.sorted.order : "none";
    const title = sortBy ? element("button", { onclick: ({ target }) => this.sortBy(target.textContent) }, heading) : heading;
    return element("th", { scope: "col", ariaSort: sortBy && order }, title, note && element("p.hint", note));
  }

  sortBy(heading) {
    this.sorted = { heading, order: NEXT_ORDER[heading === this.sorted.heading ? this.sorted.order : "none"] };
    this.show(this.columns, this.rows);
    [...this.view.querySelectorAll("th button")].find((button) => button.textContent === heading).focus();
  }

  /** Rows without the figure go last. */
  sortedRows() {
    const { heading, order } = this.sorted;
    const sortBy = this.columns.find((column) => column.sortBy && column.heading === heading)?.sortBy;
    if (!sortBy || order === "none") return this.rows;
    const place = (row) => (sortBy(row) === null ? Infinity : sortBy(row) * (order === "ascending" ? 1 : -1));
    return this.rows.toSorted((one, other) => place(one) - place(other) || 0);
  }
}
