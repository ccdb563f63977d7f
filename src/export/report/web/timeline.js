// The open timeline: the time in view, what is marked and what is selected.

import { address } from "./address.js";
import { button, byId, copyButton, element } from "./dom.js";
import { counted, roundInterval, time } from "./format.js";
import { Layout, TRACK_GAP } from "./lanes.js";
import { wholeLabel } from "./names.js";
import { Painter } from "./painter.js";
import { hideTooltip } from "./tooltip.js";

/** @import {OpKey, Slice, Timeline} from "./data.js" */
/** @import {Item, Lane} from "./lanes.js" */
/** @typedef {{lane: Lane, item: Item}} Place */
/** @typedef {(op: OpKey, slice: Slice) => boolean} Marker */

const SHORTEST_SPAN = 10;
/** The pointer may miss a thin item by this many pixels. */
const REACH = 3;
/** @type {Timeline} */
const NO_TIMELINE = { extent: 0, tracks: [], path: [], counters: [], left_out: [], is_cut: false };

/** The last of those that are nearest to a time. @param {Lane} lane @param {number} at */
function nearestItem(lane, at) {
  let item = lane.items[0];
  let least = Infinity;
  for (const candidate of lane.items) {
    const distance = Math.max(0, candidate.start - at, at - candidate.start - candidate.duration);
    if (distance <= least) {
      item = candidate;
      least = distance;
    }
  }
  return { item, distance: least };
}

export class TimelineView {
  /** It scrolls, while the canvas in it stays put. */
  viewport = byId("timeline-viewport");
  canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
  layout = new Layout(NO_TIMELINE, 0);
  /** The time at the left edge, and from there to the right edge. */
  start = 0;
  span = 1;
  /** In pixels: the width of the threads' names, and of the rest. */
  gutter = 0;
  width = 1;
  /** @type {Place | undefined} */
  selection;
  /** @type {Marker | undefined} */
  isMarked;
  /** The marked slices, in order of their start. @type {Place[]} */
  matches = [];
  /** What a selected event's button leads to, if anything. @type {(op: OpKey) => (() => void) | undefined} */
  linkTo = () => undefined;

  constructor() {
    /** @type {Painter} */
    this.painter = new Painter(this);
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.span < this.layout.extent) {
      fields.set("from", `${Math.round(this.start)}`);
      fields.set("to", `${Math.round(this.start + this.span)}`);
    }
    if (!this.selection) return;
    const { lane, item } = this.selection;
    fields.set("event", `${this.layout.lanes.indexOf(lane)}.${lane.items.indexOf(item)}`);
  }

  /** The step must be open already. @param {URLSearchParams} fields */
  restore(fields) {
    const [laneIndex, itemIndex] = fields.get("event")?.split(".").map(Number) ?? [];
    const lane = this.layout.lanes[laneIndex];
    const item = lane?.items[itemIndex];
    if (item) {
      this.scrollTo(lane);
      this.select({ lane, item });
    }
    const from = Number(fields.get("from"));
    const to = Number(fields.get("to"));
    if (Number.isFinite(from) && to > from) this.show(from, to - from);
  }

  /** @param {Timeline | undefined} drawn @param {number} stepDuration */
  open(drawn, stepDuration) {
    const timeline = drawn ?? NO_TIMELINE;
    byId("timeline-body").hidden = !drawn;
    this.layout = new Layout(timeline, stepDuration);
    byId("timeline-content").style.height = `${this.layout.height}px`;
    byId("track-count").textContent = `${counted(timeline.tracks.length, "track")},`;
    byId("path-legend").hidden = timeline.path.length === 0;
    byId("state-legend").hidden = !timeline.tracks.some((track) => track.states);
    byId("timeline-left-out").textContent = timeline.left_out.length
      ? `Left out: ${timeline.left_out.join("; ")}.`
      : "";
    this.viewport.scrollTop = 0;
    this.select(undefined);
    this.mark(this.isMarked);
    this.scrollToCulprit();
    this.fit();
  }

  /** To the one that takes the most of the step's time. */
  scrollToCulprit() {
    /** @param {Place} place */
    const overlap = ({ item }) => Math.min(item.start + item.duration, this.layout.extent) - Math.max(item.start, 0);
    const culprits = this.places((_, slice) => slice.culprit === true);
    const [largest] = culprits.sort((a, b) => overlap(b) - overlap(a));
    byId("culprit-legend").hidden = !largest;
    if (largest) this.scrollTo(largest.lane);
  }

  /** The events that pass, in order of their start. @param {Marker} isWanted */
  places(isWanted) {
    /** @type {Place[]} */
    const places = [];
    for (const lane of this.layout.lanes) {
      for (const item of lane.items) {
        if (item.op && item.slice && isWanted(item.op, item.slice)) places.push({ lane, item });
      }
    }
    return places.sort((a, b) => a.item.start - b.item.start);
  }

  draw() {
    this.gutter = Math.min(200, Math.round(this.canvas.clientWidth / 5));
    this.width = Math.max(1, this.canvas.clientWidth - this.gutter);
    // What it described may have moved from under the pointer.
    hideTooltip();
    this.painter.paint();
  }

  /** @param {number} ns */
  x(ns) {
    return this.gutter + ((ns - this.start) / this.span) * this.width;
  }

  /** @param {Lane} lane */
  y(lane) {
    return lane.isPinned ? lane.top : lane.top - this.viewport.scrollTop;
  }

  /** @param {number} y */
  laneAt(y) {
    const isPinned = y < this.layout.pinnedHeight;
    const at = isPinned ? y : y + this.viewport.scrollTop;
    return this.layout.lanes.find((lane) => at >= lane.top && at < lane.top + lane.height);
  }

  /** @param {MouseEvent} event @returns {Place | undefined} */
  placeAt({ offsetX, offsetY }) {
    const lane = this.laneAt(offsetY);
    if (!lane || offsetX < this.gutter) return undefined;
    const perPixel = this.span / this.width;
    const { item, distance } = nearestItem(lane, this.start + (offsetX - this.gutter) * perPixel);
    return distance <= REACH * perPixel ? { lane, item } : undefined;
  }

  /** @param {number} start @param {number} span */
  show(start, span) {
    const { extent } = this.layout;
    this.span = Math.min(Math.max(span, SHORTEST_SPAN), extent);
    this.start = Math.min(Math.max(start, 0), extent - this.span);
    const ends = [this.start, this.start + this.span].map((end) => time(end, roundInterval(this.span / 500)));
    byId("range").textContent = ends.join(" to ");
    this.draw();
    address.noteChange();
  }

  fit() {
    this.show(0, Infinity);
  }

  /** As a share of the width, the place nearest the selection's middle. With none in view, the view's middle. */
  centre() {
    const item = this.selection?.item;
    if (!item) return 0.5;
    const share = (item.start + item.duration / 2 - this.start) / this.span;
    const isInView = item.start <= this.start + this.span && item.start + item.duration >= this.start;
    return isInView ? Math.min(Math.max(share, 0), 1) : 0.5;
  }

  /** @param {number} factor @param {number} pivot The share of the width that stays in place. */
  zoom(factor, pivot = this.centre()) {
    const span = Math.max(SHORTEST_SPAN, this.span * factor);
    this.show(this.start + pivot * (this.span - span), span);
  }

  /** @param {Item} item */
  zoomTo({ start, duration }) {
    this.show(start - 0.1 * duration, 1.2 * duration);
  }

  /** @param {number} widths */
  pan(widths) {
    this.show(this.start + widths * this.span, this.span);
  }

  /** Its details stay until another is selected. @param {Place | undefined} place */
  select(place) {
    this.selection = place;
    const panel = byId("selection");
    panel.hidden = !place;
    this.draw();
    address.noteChange();
    if (!place) return;
    const { op, label, describe } = place.item;
    const lines = describe().filter(Boolean).join("\n");
    const text = element("div", "details", element("strong", "", op ? wholeLabel(op) : label), "\n", lines);
    const actions = element("div", "actions", copyButton(text));
    const showOp = op && this.linkTo(op);
    if (showOp) actions.append(button("", showOp, "All its calls"));
    panel.replaceChildren(text, actions);
  }

  /** The details stick to the bottom of the window, where they may hide their own event. @param {Lane} lane */
  uncover(lane) {
    const bottom = this.canvas.getBoundingClientRect().top + this.y(lane) + lane.height;
    const hidden = bottom - byId("selection").getBoundingClientRect().top;
    if (hidden > 0) scrollBy(0, hidden + TRACK_GAP);
  }

  /** @param {Lane} lane */
  scrollTo(lane) {
    if (lane.isPinned) return;
    const { viewport } = this;
    const least = lane.top + lane.height + TRACK_GAP - viewport.clientHeight;
    const most = lane.top - TRACK_GAP - this.layout.pinnedHeight;
    viewport.scrollTop = Math.min(Math.max(viewport.scrollTop, least), most);
  }

  /** Selects it, and scrolls and pans until it is in view. @param {Place} place */
  reveal(place) {
    const { lane, item } = place;
    this.scrollTo(lane);
    const isInView = item.start < this.start + this.span && item.start + item.duration > this.start;
    if (!isInView) this.show(item.start - this.span / 2, this.span);
    this.select(place);
    this.viewport.scrollIntoView({ block: "nearest" });
    this.uncover(lane);
  }

  /** Selects the next item along the lane, or the nearest in the next lane. With no selection, the first of all.
   * @param {number} across @param {number} down */
  move(across, down) {
    const { lanes } = this.layout;
    if (!this.selection) {
      if (lanes.length) this.reveal({ lane: lanes[0], item: nearestItem(lanes[0], this.start).item });
      return;
    }
    const from = this.selection.item;
    const lane = lanes[lanes.indexOf(this.selection.lane) + down];
    if (!lane) return;
    const middle = from.start + from.duration / 2;
    const item = down ? nearestItem(lane, middle).item : lane.items[lane.items.indexOf(from) + across];
    if (item) this.reveal({ lane, item });
  }

  /** @param {Marker | undefined} isMarked */
  mark(isMarked) {
    this.isMarked = isMarked;
    this.matches = isMarked ? this.places(isMarked) : [];
    byId("match-count").textContent = isMarked ? `${counted(this.matches.length, "event")} marked` : "";
    byId("clear-marks").hidden = !isMarked;
    byId("next-match").hidden = this.matches.length === 0;
    this.draw();
  }

  selectNextMatch() {
    const current = this.matches.findIndex(({ item }) => item === this.selection?.item);
    if (this.matches.length) this.reveal(this.matches[(current + 1) % this.matches.length]);
  }

  /** Selects it, and zooms far enough to see it, but with what is around it. @param {Slice} wanted */
  showSlice(wanted) {
    const [place] = this.places((_, slice) => slice === wanted);
    const span = Math.min(this.layout.extent, 50 * wanted.duration);
    this.show(wanted.start + (wanted.duration - span) / 2, span);
    this.reveal(place);
  }
}
