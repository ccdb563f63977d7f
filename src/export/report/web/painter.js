// Paints the part of a timeline that is in view.

import { roundInterval, time } from "./format.js";
import { AXIS_HEIGHT, TRACK_GAP } from "./lanes.js";
import { theme } from "./theme.js";

/** @import {Heading, Item, Lane} from "./lanes.js" */
/** @import {TimelineView} from "./timeline.js" */

const PIXELS_PER_TICK = 100;
/** A narrower box gets no label. */
const LABEL_PIXELS = 34;
/** A label with room for fewer characters keeps only its start. */
const SPLIT_CHARACTERS = 14;
/** A marked item is at least this wide, so that it can be found. */
const MARKED_PIXELS = 3;
const FADED_ALPHA = 0.35;
const UNMARKED_ALPHA = 0.5;

export class Painter {
  /** @param {TimelineView} view */
  constructor(view) {
    this.view = view;
    this.pen = /** @type {CanvasRenderingContext2D} */ (view.canvas.getContext("2d"));
  }

  paint() {
    const { pen, view } = this;
    const { canvas, layout } = view;
    const height = view.viewport.clientHeight;
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.paintAxis(height);
    for (const lane of layout.lanes) {
      if (lane.isPinned) this.paintLane(lane);
    }
    pen.rect(0, layout.pinnedHeight, canvas.clientWidth, height);
    pen.clip();
    for (const lane of layout.lanes) {
      const top = view.y(lane);
      if (!lane.isPinned && top + lane.height > 0 && top - TRACK_GAP < height) this.paintLane(lane);
    }
  }

  /** @param {number} height */
  paintAxis(height) {
    const { pen, view } = this;
    const interval = roundInterval((view.span * PIXELS_PER_TICK) / view.width);
    for (let at = Math.ceil(view.start / interval) * interval; at <= view.start + view.span; at += interval) {
      const left = view.x(at);
      const label = time(at, interval);
      pen.fillStyle = theme("line");
      pen.fillRect(Math.round(left), 4, 1, height);
      pen.fillStyle = theme("muted");
      const fits = left + 4 + pen.measureText(label).width < view.gutter + view.width;
      if (fits) pen.fillText(label, left + 4, AXIS_HEIGHT / 2);
    }
    pen.fillStyle = theme("line");
    pen.fillRect(0, view.layout.pinnedHeight - 1, view.gutter + view.width, 1);
  }

  /** @param {Lane} lane */
  paintLane(lane) {
    const { pen, view } = this;
    const top = view.y(lane);
    if (lane.heading) this.paintHeading(lane.heading, top, lane.height);
    for (const item of lane.items) this.paintItem(item, lane);
    const box = view.selection?.lane === lane && this.boxOf(view.selection.item);
    if (box) {
      pen.strokeStyle = theme("ink");
      pen.lineWidth = 2;
      pen.strokeRect(box.left, top, box.width, lane.height - 1);
    }
  }

  /** @param {Heading} heading @param {number} top @param {number} height */
  paintHeading({ label, path }, top, height) {
    const { pen, view } = this;
    pen.fillStyle = theme("line");
    pen.fillRect(0, top - TRACK_GAP / 2 - 1, view.gutter + view.width, 1);
    this.paintLabel(label, { left: 0, width: view.gutter }, top + height / 2, "ink");
    for (const segment of path) {
      const box = this.boxOf(segment);
      pen.fillStyle = theme(segment.kind);
      if (box) pen.fillRect(box.left, top - 4, box.width, 3);
    }
  }

  /** @param {Item} item @param {Lane} lane */
  paintItem(item, lane) {
    const { pen, view } = this;
    const box = this.boxOf(item);
    if (!box) return;
    const top = view.y(lane);
    const height = lane.height - 1;
    const isMarked = item.op && item.slice && view.isMarked?.(item.op, item.slice);
    if (isMarked === false && view.matches.length) pen.globalAlpha = UNMARKED_ALPHA;
    if (item.slice?.other) pen.globalAlpha *= FADED_ALPHA;
    pen.fillStyle = isMarked ? theme("mark") : item.fill();
    if (item.level === undefined) {
      const width = box.width > MARKED_PIXELS ? box.width - 1 : box.width;
      pen.fillRect(box.left, top, isMarked ? Math.max(width, MARKED_PIXELS) : width, height);
    } else {
      const filled = Math.max(1, item.level * height);
      pen.fillRect(box.left, top + height - filled, box.width, filled);
    }
    if (item.slice?.culprit) {
      pen.strokeStyle = theme("run");
      pen.lineWidth = 1;
      pen.strokeRect(box.left + 0.5, top + 0.5, Math.max(0, box.width - 1), height - 1);
    }
    this.paintLabel(item.label, box, top + height / 2 + 0.5, isMarked ? "dark-ink" : item.ink);
    pen.globalAlpha = 1;
  }

  /** Where a stretch of time is, if it is in view. @param {{start: number, duration: number}} stretch */
  boxOf({ start, duration }) {
    const { view } = this;
    if (start > view.start + view.span || start + duration < view.start) return undefined;
    const left = Math.max(view.gutter, view.x(start));
    const right = Math.min(view.gutter + view.width, view.x(start + duration));
    return { left, width: Math.max(1, right - left) };
  }

  /** A label that is too long loses its middle, since names that start alike mostly end differently.
   * @param {string} text @param {{left: number, width: number}} box @param {number} middle @param {string} ink */
  paintLabel(text, { left, width }, middle, ink) {
    if (width < LABEL_PIXELS) return;
    const room = width - 8;
    const needed = this.pen.measureText(text).width;
    let shown = text;
    if (needed > room) {
      const kept = Math.max(0, Math.floor((text.length * room) / needed) - 2);
      const fromEnd = kept < SPLIT_CHARACTERS ? 0 : Math.floor(kept / 2);
      shown = `${text.slice(0, kept - fromEnd)}…${text.slice(text.length - fromEnd)}`;
    }
    this.pen.fillStyle = theme(ink);
    this.pen.fillText(shown, left + 4, middle, room);
  }
}
