// The report's data, as `page.rs` writes it. Times are in nanoseconds.

import { byId } from "./dom.js";

/**
 * @typedef {number} TextId A position in `page.texts`.
 * @typedef {number} StepId A position in `page.steps`.
 * @typedef {{name: TextId, device: string | null, module?: TextId}} OpKey `device` is such as "GPU", or null on a host.
 *
 * @typedef {{host: TextId, duration: number, time?: string, delay?: number, timeline?: number}} StepOnHost
 * @typedef {{name: string, number: string | null, arguments?: string, chosen?: boolean, slow?: string,
 *   culprits?: [TextId, number][], hosts: StepOnHost[]}} Step The slowest host is first.
 * @typedef {{role: string, step: StepId}} Tab
 * @typedef {{reason: string, count: number, excess: number, percent: number, worst: StepId}} Cause
 * @typedef {{kind: string, count: number, median: number, per_bar: number, bars: StepId[]}} Chart
 * @typedef {{name: string, events: number, steps: number, median: number | null, longest: number | null,
 *   slowest_in: number}} Host
 *
 * @typedef {OpKey & {category?: string, source?: string, count: number, total: number, own: number, waiting: number, path: number,
 *   stalled: number, p50: number | null, p99: number | null, cpu?: number, ready?: number, blocked?: number,
 *   faults?: number, allocations?: number, allocated?: number, items?: number, sums?: [string, number][],
 *   bins: [number, number][], threads: {name: TextId, count: number, total: number}[],
 *   thread_count: number, longest: number | null, longest_in: StepId | null}} Op
 * @typedef {OpKey & {parent: number | null, total: number, own: number, count: number, wait: boolean,
 *   sampled: boolean}} Frame
 * @typedef {{name: string, points: [number, number][]}} Curve Each point is a time and a value.
 * @typedef {Curve & {host: string, extent: number}} HostCurve
 * @typedef {{name: string, host: string, thread: string, duration: number, arguments: string,
 *   source?: string}} Unfinished
 *
 * @typedef {{name: TextId, start: number, duration: number}} Span
 * @typedef {Span & {module?: TextId, arguments?: TextId, source?: TextId, wait?: boolean,
 *   device_duration?: number, unfinished?: boolean, poll?: boolean, other?: boolean, culprit?: boolean}} Slice
 * @typedef {Span & {kind: "run" | "queued" | "wait", track: number | null, held_by?: string, culprit?: string,
 *   behind?: TextId}} Segment
 * @typedef {Span & {shade: string, cpu: number, ready: number}} State
 * @typedef {{name: TextId, system_id?: string, device: string | null, plane?: TextId, rows: Slice[][],
 *   states?: State[]}} Track
 * @typedef {{extent: number, tracks: Track[], path: Segment[], counters: Curve[], left_out: string[],
 *   is_cut: boolean}} Timeline
 *
 * @typedef {{title: string, input: string[], host_count: number, events: number, step_count: number,
 *   duration: number, path: number, time_range: string | null, findings: string[], texts: string[], steps: Step[], tabs: Tab[],
 *   causes: Cause[], charts: Chart[], hosts: Host[], ops: Op[], flame: Frame[], counters: HostCurve[], timelines: Timeline[],
 *   notes: string[], unfinished: Unfinished[], left_out: string[]}} Page
 */

/** @type {Page} */
export const page = JSON.parse(byId("data").textContent ?? "");

/** @param {OpKey} a @param {OpKey} b */
export function isSameOp(a, b) {
  return a.name === b.name && a.device === b.device && a.module === b.module;
}

/** @param {Slice} slice @param {Track} track @returns {OpKey} */
export function opOf({ name, module }, { device }) {
  return { name, device, module };
}

/** @type {Map<Timeline, {slice: Slice, op: OpKey}[]>} */
const slicesByTimeline = new Map();

/** @param {Timeline} timeline */
export function slicesOf(timeline) {
  const slices =
    slicesByTimeline.get(timeline) ??
    timeline.tracks.flatMap((track) => track.rows.flat().map((slice) => ({ slice, op: opOf(slice, track) })));
  slicesByTimeline.set(timeline, slices);
  return slices;
}

/** By the clock of the op table, which for a TPU's op is the device's. @param {Slice} slice */
export function lengthOf(slice) {
  return slice.device_duration ?? slice.duration;
}

/** @param {Step} step */
export function isDrawn(step) {
  return step.hosts.some((host) => host.timeline !== undefined);
}
