// Lays a timeline out in lanes of items, and says what each item is.

import { lengthOf, opOf, page } from "./data.js";
import { grouped, percent, time } from "./format.js";
import { shortName } from "./names.js";
import { colour, theme } from "./theme.js";

/** @import {Curve, OpKey, Segment, Slice, State, Timeline, Track} from "./data.js" */
/** @import {Lines} from "./tooltip.js" */

/**
 * @typedef {object} Item Anything that can be pointed at or selected.
 * @property {number} start
 * @property {number} duration
 * @property {string} label
 * @property {() => string} fill
 * @property {string} ink The label's colour, by its name in the theme.
 * @property {() => Lines} describe The lines below its name.
 * @property {OpKey} [op]
 * @property {Slice} [slice]
 * @property {number} [level] For a counter's value, the share of the lane's height that it fills.
 *
 * @typedef {object} Lane
 * @property {number} top From the top of the timeline, before any scrolling.
 * @property {number} height
 * @property {Item[]} items In order of their start.
 * @property {boolean} [isPinned] It stays in view, with the axis.
 * @property {Heading} [heading] On the first lane of a thread or counter.
 *
 * @typedef {{label: string, lines: Lines, path: Segment[]}} Heading `path` is the critical path on that thread.
 */

export const AXIS_HEIGHT = 22;
export const TRACK_GAP = 10;
const SLICE_HEIGHT = 19;
const STATE_HEIGHT = 14;
const COUNTER_HEIGHT = 28;
const SEGMENT_KINDS = { run: "In this scope", queued: "Queued", wait: "Waiting" };

/** @param {Segment} segment @param {Timeline} timeline @param {number} stepDuration @returns {Item} */
function segmentItem({ name, kind, start, duration, track, held_by, culprit }, timeline, stepDuration) {
  const thread = track === null ? undefined : timeline.tracks[track];
  return {
    start,
    duration,
    label: shortName(name),
    fill: () => theme(kind),
    ink: kind === "queued" ? "dark-ink" : "light-ink",
    op: { name, device: thread?.device ?? null },
    describe: () => [
      `On the critical path. ${SEGMENT_KINDS[kind]} for ${time(duration)}, ${percent(duration, stepDuration)} of the step`,
      thread && `On ${page.texts[thread.name]}`,
      held_by && `The thread was held by ${held_by}`,
      culprit && `Because of ${culprit}`,
    ],
  };
}

/** Whether a TPU's op reads differently by the host's clock, which the timeline goes by. @param {Slice} slice */
function isStretched(slice) {
  return time(lengthOf(slice)) !== time(slice.duration);
}

/** @param {Slice} slice */
function lengthText(slice) {
  if (isStretched(slice)) return `${time(lengthOf(slice))} by the TPU's clock`;
  return slice.wait ? `${time(slice.duration)} waiting` : time(slice.duration);
}

/** @param {Slice} slice */
function startText({ start }) {
  return start < 0 ? `from ${time(-start)} before the step` : `from ${time(start)}`;
}

/** @param {Slice} slice @param {Track} track @returns {Item} */
function sliceItem(slice, track) {
  return {
    start: slice.start,
    duration: slice.duration,
    label: shortName(slice.name),
    fill: () => colour(slice),
    ink: "ink",
    op: opOf(slice, track),
    slice,
    describe: () => [
      `${lengthText(slice)}, ${startText(slice)}, on ${page.texts[track.name]}`,
      isStretched(slice) && `Drawn as ${time(slice.duration)}, by the host's clock`,
      slice.poll && "One poll of the task",
      slice.unfinished && "Still open at the end of the trace",
      slice.other && "Not of this step",
      slice.culprit && "Not of this step, but held it up",
      slice.module !== undefined && `In ${page.texts[slice.module]}`,
      slice.source !== undefined && page.texts[slice.source],
      slice.arguments !== undefined && page.texts[slice.arguments],
    ],
  };
}

/** @param {State} state @param {Track} track @returns {Item} */
function stateItem({ name, shade, start, duration, cpu, ready }, track) {
  const blocked = Math.max(0, duration - cpu - ready);
  return {
    start,
    duration,
    label: page.texts[name],
    fill: () => theme(`state-${shade}`),
    ink: "ink",
    describe: () => [
      `The state of ${page.texts[track.name]} for about ${time(duration)}, from ${time(start)}`,
      `${percent(cpu, duration)} on a CPU, ${percent(ready, duration)} ready, ${percent(blocked, duration)} blocked`,
    ],
  };
}

/** The least and greatest value. @param {Curve} curve */
export function rangeOf({ points }) {
  const values = points.map(([, value]) => value);
  return { least: Math.min(...values), greatest: Math.max(...values) };
}

/** How high a value is drawn, from 0 to 1, on a scale that takes in zero. @param {Curve} curve */
export function scaleOf(curve) {
  const { least, greatest } = rangeOf(curve);
  const bottom = Math.min(0, least);
  const span = Math.max(0, greatest) - bottom;
  return (/** @type {number} */ value) => (span > 0 ? (value - bottom) / span : 0);
}

/** @param {Curve} curve @param {number} extent @returns {Item[]} */
function counterItems(curve, extent) {
  const levelOf = scaleOf(curve);
  return curve.points.map(([start, value], index) => ({
    start,
    duration: (curve.points[index + 1]?.[0] ?? extent) - start,
    label: grouped(value),
    fill: () => theme("counter"),
    ink: "ink",
    level: levelOf(value),
    describe: () => [`The value of ${curve.name} from ${time(start)}`],
  }));
}

/** @param {Track} track @param {Segment[]} path @returns {Heading} */
function trackHeading({ name, system_id, plane: planeId, rows }, path) {
  const plane = planeId === undefined ? undefined : page.texts[planeId];
  const lines = [page.texts[name], plane, system_id && `Thread id ${system_id}`, !rows.length && "It has no scopes"];
  const prefix = plane === undefined ? "" : `${plane.replace("/device:", "")} `;
  return { label: prefix + page.texts[name], lines, path };
}

export class Layout {
  /** @type {Lane[]} */
  lanes = [];
  height = AXIS_HEIGHT;
  /** That of the axis and the critical path. */
  pinnedHeight = AXIS_HEIGHT;

  /** @param {Timeline} timeline @param {number} stepDuration */
  constructor(timeline, stepDuration) {
    this.extent = Math.max(1, timeline.extent);
    const path = timeline.path.toSorted((a, b) => a.start - b.start);
    if (path.length) {
      const items = path.map((segment) => segmentItem(segment, timeline, stepDuration));
      const heading = { label: "Critical path", lines: ["Critical path"], path: [] };
      this.addGroup(heading, [{ height: SLICE_HEIGHT, items, isPinned: true }]);
      this.pinnedHeight = this.height;
    }
    for (const [index, track] of timeline.tracks.entries()) {
      const rows = track.rows.map((row) => ({ height: SLICE_HEIGHT, items: row.map((one) => sliceItem(one, track)) }));
      if (track.states) rows.push({ height: STATE_HEIGHT, items: track.states.map((one) => stateItem(one, track)) });
      const pathHere = path.filter((segment) => segment.track === index);
      this.addGroup(trackHeading(track, pathHere), rows);
    }
    for (const curve of timeline.counters) {
      const { least, greatest } = rangeOf(curve);
      const heading = { label: curve.name, lines: [curve.name, `${grouped(least)} to ${grouped(greatest)}`], path: [] };
      this.addGroup(heading, [{ height: COUNTER_HEIGHT, items: counterItems(curve, timeline.extent) }]);
    }
  }

  /** @param {Heading} heading @param {Omit<Lane, "top">[]} rows */
  addGroup(heading, rows) {
    this.height += TRACK_GAP / 2;
    for (const [depth, row] of rows.entries()) {
      this.lanes.push({ ...row, top: this.height, heading: depth === 0 ? heading : undefined });
      this.height += row.height;
    }
    this.height += TRACK_GAP / 2;
  }
}
