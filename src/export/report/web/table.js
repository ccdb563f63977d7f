// A table that sorts and filters. Rows are made as they are scrolled to, so thousands cost no more than a screenful.

import { button, element } from "./dom.js";
import { percent } from "./format.js";

/** @import {Child} from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string | null | undefined} value What it sorts by.
 * @property {(value: number) => string} [show] Without it, the column holds text.
 * @property {(row: Row) => Child[]} [cell] In place of the text.
 * @property {string} [bar] The class of a bar that shows the value's size.
 * @property {string} [help]
 */

const ROWS_AT_A_TIME = 50;
/** More rows are added when the last is within this many pixels of showing. */
const SCROLL_MARGIN = 300;
const COLLATOR = new Intl.Collator("en", { numeric: true });

/** @template Row */
export class Table {
  body = element("tbody", "");
  /** @type {(row: Row) => boolean} */
  isWanted = () => true;
  /** The wanted rows, in order. @type {Row[]} */
  shown = [];

  /** Leaves out the columns that are empty in every row, and starts in the order given.
   * @param {HTMLElement} box @param {Row[]} rows @param {Column<Row>[]} columns */
  constructor(box, rows, columns) {
    this.box = box;
    this.rows = [...rows];
    this.columns = columns.filter((column) => rows.some(column.value));
    this.greatest = this.columns.map(({ value, bar }) =>
      bar ? Math.max(...rows.map((row) => Number(value(row)))) : 0,
    );
    this.headers = this.columns.map(({ title, show, help }, index) => {
      const sort = button("sort", () => this.sortAt(index), title);
      return Object.assign(element("th", show ? "" : "text", sort), { title: help ?? "" });
    });
    box.append(element("table", "", element("thead", "", element("tr", "", ...this.headers)), this.body));
    box.addEventListener("scroll", () => {
      if (box.scrollTop + box.clientHeight + SCROLL_MARGIN > box.scrollHeight) this.addRows();
    });
    this.refill();
  }

  /** @param {string} title */
  sortBy(title) {
    const index = this.columns.findIndex((column) => column.title === title);
    if (index >= 0) this.sortAt(index);
  }

  /** Numbers first descend, and text first ascends. @param {number} index */
  sortAt(index) {
    const { value, show } = this.columns[index];
    const header = this.headers[index];
    const ascends = header.ariaSort ? header.ariaSort === "descending" : !show;
    for (const other of this.headers) other.ariaSort = null;
    header.ariaSort = ascends ? "ascending" : "descending";
    /** @param {Row} a @param {Row} b */
    const compare = (a, b) =>
      show ? Number(value(a) ?? 0) - Number(value(b) ?? 0) : COLLATOR.compare(`${value(a) ?? ""}`, `${value(b) ?? ""}`);
    this.rows.sort((a, b) => (ascends ? compare(a, b) : compare(b, a)));
    this.refill();
  }

  /** @param {(row: Row) => boolean} isWanted */
  filter(isWanted) {
    this.isWanted = isWanted;
    this.refill();
  }

  refill() {
    this.shown = this.rows.filter(this.isWanted);
    this.body.replaceChildren();
    this.addRows();
    this.box.scrollTop = 0;
  }

  addRows() {
    const made = this.body.childElementCount;
    for (const row of this.shown.slice(made, made + ROWS_AT_A_TIME)) {
      this.body.append(element("tr", "", ...this.columns.map((_, index) => this.cell(row, index))));
    }
  }

  /** @param {Row} row @param {number} index */
  cell(row, index) {
    const { value, show, cell, bar } = this.columns[index];
    if (!show) return element("td", "text", ...(cell?.(row) ?? [`${value(row) ?? ""}`]));
    const number = Number(value(row) ?? 0);
    const made = element("td", bar ?? "", number ? show(number) : "");
    if (bar) made.style.setProperty("--share", percent(number, this.greatest[index]));
    return made;
  }
}
