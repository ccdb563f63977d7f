// The op table, and the op that is selected in it.

import { address } from "./address.js";
import { isSameOp, page } from "./data.js";
import { button, byId, element } from "./dom.js";
import { byteSize, counted, grouped, percent, time } from "./format.js";
import { shortLabel, shortName } from "./names.js";
import { opDetails } from "./op-details.js";
import { Query } from "./query.js";
import { Table } from "./table.js";

/** @import {Op, OpKey} from "./data.js" */
/** @import {StepPicker} from "./steps.js" */
/** @import {Column} from "./table.js" */
/** @import {TimelineView} from "./timeline.js" */
/** @import {Visit} from "./visits.js" */

/** An op's details have all of its sums. */
const SUM_COLUMNS = 4;

/** @type {Column<Op>[]} */
const OP_FIGURES = [
  {
    title: "On critical path",
    value: (op) => op.path,
    show: time,
    bar: "path",
    help: "Summed over the steps whose end depended on it: running, queued, waiting, or holding up other work",
  },
  { title: "Of path", value: (op) => op.path, show: (owed) => percent(owed, page.path), help: "The same, as a share" },
  {
    title: "Self",
    value: (op) => op.own,
    show: time,
    bar: "own",
    help: "In it and in no scope inside it, other than waiting",
  },
  { title: "Stalled on\u00a0path", value: (op) => op.stalled, show: time, help: "The part of that queued or waiting" },
  { title: "Waiting", value: (op) => op.waiting, show: time, help: "Self time of waiting scopes" },
  { title: "Total", value: (op) => op.total, show: time, help: "The sum of its durations" },
  { title: "Count", value: (op) => op.count, show: grouped },
  { title: "p50", value: (op) => op.p50, show: time },
  { title: "p99", value: (op) => op.p99, show: time },
  { title: "CPU", value: (op) => op.cpu, show: time, help: "The part of its total on a CPU, where that is known" },
  { title: "Ready", value: (op) => op.ready, show: time, help: "The part waiting for a CPU" },
  { title: "Blocked", value: (op) => op.blocked, show: time, help: "The part asleep, or waiting for a lock or I/O" },
  { title: "Allocs", value: (op) => op.allocations, show: grouped, help: "How often it allocated" },
  { title: "Allocated", value: (op) => op.allocated, show: byteSize, help: "The bytes asked for, freed or not" },
  { title: "Items", value: (op) => op.items, show: grouped, help: "How many its stream yielded" },
];

/** For the sums of the ops with the most time. @returns {Column<Op>[]} */
function sumColumns() {
  const keys = new Set(page.ops.flatMap(({ sums = [] }) => sums.map(([key]) => key)));
  return [...keys].slice(0, SUM_COLUMNS).map((key) => ({
    title: key,
    value: (op) => op.sums?.find(([other]) => other === key)?.[1],
    show: grouped,
    help: "The sum of what was added to it",
  }));
}

/** Puts the figures below the names where a row is too narrow for both. */
function fitColumns() {
  const box = byId("ops");
  box.classList.remove("stacked");
  box.classList.toggle("stacked", box.scrollWidth > box.clientWidth);
}

/** What the address calls it. @param {Op} op */
function addressOf(op) {
  return op.module === undefined ? shortLabel(op) : `${page.texts[op.module]}/${shortLabel(op)}`;
}

export class OpsView {
  query = new Query("");
  panel = byId("op-details");
  hasDevices = page.ops.some((op) => op.device);
  /** @type {Op | undefined} */
  selected;

  /** @param {TimelineView} view @param {StepPicker} picker */
  constructor(view, picker) {
    this.view = view;
    this.picker = picker;
    /** @type {Column<Op>} */
    const names = { title: "Op", value: (op) => shortName(op.name), cell: (op) => this.nameCell(op) };
    const devicesFirst = [...page.ops].sort((a, b) => Number(!a.device) - Number(!b.device));
    /** @type {Table<Op>} */
    this.table = new Table(byId("ops"), devicesFirst, [names, ...OP_FIGURES, ...sumColumns()]);
    if (!this.hasDevices) this.table.sortBy(page.ops.some((op) => op.path) ? "On critical path" : "Self");
    fitColumns();
    addEventListener("resize", fitColumns);
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.selected) fields.set("op", addressOf(this.selected));
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    this.select(page.ops.find((op) => addressOf(op) === fields.get("op")));
  }

  /** @param {Op} op */
  nameCell(op) {
    const link = button("link op", () => this.goTo(op), shortName(op.name));
    link.title = page.texts[op.name];
    link.ariaPressed = String(op === this.selected);
    link.dataset.op = String(page.ops.indexOf(op));
    const parts = [link];
    // A kernel and the host's call that launches it often share a name.
    if (this.hasDevices) parts.unshift(element("span", op.device ? "badge device" : "badge", op.device ?? "host"));
    if (op.module !== undefined) parts.push(element("span", "source", page.texts[op.module]));
    if (op.source) parts.push(element("span", "source", op.source));
    return parts;
  }

  /** Returns how many ops match. @param {Query} query */
  filter(query) {
    this.query = query;
    this.table.filter((op) => query.matchesOp(op));
    byId("op-count").textContent = `${grouped(this.table.shown.length)} of ${counted(page.ops.length, "op")}`;
    this.select(undefined);
    return this.table.shown.length;
  }

  /** What shows this op's details, if the table has it. @param {OpKey} key */
  linkTo(key) {
    const op = page.ops.find((op) => isSameOp(op, key));
    return op && (() => this.goTo(op));
  }

  /** Selects it and scrolls to its details. @param {Op} op */
  goTo(op) {
    this.select(op);
    this.panel.focus({ preventScroll: true });
    this.panel.scrollIntoView({ block: "nearest" });
  }

  /** The timeline marks the selected op, or else what is searched for. @param {Op | undefined} op */
  select(op) {
    const { query, view } = this;
    this.selected = op;
    address.noteChange();
    const position = op && String(page.ops.indexOf(op));
    for (const link of /** @type {NodeListOf<HTMLElement>} */ (byId("ops").querySelectorAll(".op"))) {
      link.ariaPressed = String(link.dataset.op === position);
    }
    this.panel.hidden = !op;
    if (!op) {
      view.mark(query.text ? query.matchesEvent.bind(query) : undefined);
      return;
    }
    view.mark((other) => isSameOp(op, other));
    this.panel.replaceChildren(...opDetails(op, this.showVisit.bind(this), () => this.close()));
  }

  /** Gives the keyboard back to the op's row, if it was in the details. */
  close() {
    const link = /** @type {HTMLElement | null} */ (byId("ops").querySelector(".op[aria-pressed=true]"));
    const hadFocus = this.panel.contains(document.activeElement);
    this.select(undefined);
    if (hadFocus) link?.focus();
  }

  /** @param {Visit} visit */
  showVisit({ step, place, slice }) {
    this.picker.goTo(step, place);
    if (slice) this.view.showSlice(slice);
    this.view.canvas.focus({ preventScroll: true });
  }
}
