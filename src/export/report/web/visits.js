// From an op to the timelines that show it: where it ran, and which steps it held up.

import { isSameOp, lengthOf, page, slicesOf } from "./data.js";
import { element, fewButtons } from "./dom.js";
import { grouped, time } from "./format.js";
import { stepTitle } from "./steps.js";

/** @import {Op, Slice, StepId, Timeline} from "./data.js" */

/**
 * @typedef {object} Visit Where a button leads.
 * @property {StepId} step
 * @property {number} [place] Among the step's hosts.
 * @property {Slice} [slice] The event to select, if it is drawn.
 * @property {number} total The time that the button is about.
 * @typedef {(visit: Visit) => void} ShowVisit
 */

/** @param {Slice[]} slices */
function longestOf(slices) {
  return slices.reduce((longest, slice) => (lengthOf(slice) > lengthOf(longest) ? slice : longest), slices[0]);
}

/** How much of the step's critical path is owed to the op as other work. @param {Op} op @param {Timeline} timeline */
function timeHeldUp(op, { path }) {
  const owed = path.filter(({ name, behind, culprit }) => culprit !== undefined && (behind ?? name) === op.name);
  return owed.reduce((sum, segment) => sum + segment.duration, 0);
}

/** Each list has those with a timeline first, and then the most time first. @param {Op} op */
function visitsOf(op) {
  /** @type {Record<"heldUp" | "own" | "meanwhile", Visit[]>} */
  const visits = { heldUp: [], own: [], meanwhile: [] };
  for (const [step, { hosts, culprits = [] }] of page.steps.entries()) {
    const excess = culprits.find(([name]) => name === op.name)?.[1];
    if (excess && hosts[0].timeline === undefined) visits.heldUp.push({ step, place: 0, total: excess });
    for (const [place, onHost] of hosts.entries()) {
      if (onHost.timeline === undefined) continue;
      const timeline = page.timelines[onHost.timeline];
      const slices = slicesOf(timeline)
        .filter((event) => isSameOp(event.op, op))
        .map(({ slice }) => slice);
      const calls = slices.filter((slice) => !slice.poll);
      const own = calls.filter((slice) => !slice.other && !slice.culprit);
      /** @param {Slice[]} some @param {number} [total] */
      const visit = (some, total = some.reduce((sum, slice) => sum + lengthOf(slice), 0)) => {
        return { step, place, total, slice: longestOf(some) };
      };
      const heldUp = timeHeldUp(op, timeline);
      const blamed = slices.filter((slice) => slice.culprit);
      if (heldUp) visits.heldUp.push(visit(blamed.length ? blamed : slices, heldUp));
      if (own.length) visits.own.push(visit(own));
      else if (calls.length) visits.meanwhile.push(visit(calls));
    }
  }
  for (const list of Object.values(visits))
    list.sort((a, b) => Number(!a.slice) - Number(!b.slice) || b.total - a.total);
  return visits;
}

/** It is known by its length. @param {Op} op @param {Visit[]} visits @returns {Visit | undefined} */
function longestCall({ longest, longest_in }, visits) {
  if (longest === null) return undefined;
  const drawn = visits.filter(({ slice }) => slice && lengthOf(slice) === longest);
  if (longest_in === null) return drawn[0];
  return drawn.find(({ step }) => step === longest_in) ?? { step: longest_in, total: longest };
}

/** The parts of an op's details that lead to timelines. @param {Op} op @param {ShowVisit} show */
export function visitLinks(op, show) {
  const { heldUp, own, meanwhile } = visitsOf(op);
  /** @param {Visit[]} visits @param {string} preposition */
  const buttons = (visits, preposition) =>
    fewButtons(visits, (visit) => ({
      label: `${time(visit.total)} ${preposition} ${stepTitle(visit.step, visit.place)}`,
      onClick: () => show(visit),
    }));
  const parts = [];
  if (heldUp.length) {
    parts.push(element("h3", "", `It held up ${grouped(heldUp.length)} of this page's steps`));
    parts.push(element("div", "links visits", ...buttons(heldUp, "of")));
  }

  const longest = longestCall(op, [...own, ...heldUp, ...meanwhile]);
  const isOwn = !longest?.slice?.other && !longest?.slice?.culprit;
  const links = fewButtons(longest ? [longest] : [], (visit) => ({
    label: `Longest call, ${time(op.longest ?? 0)}, ${isOwn ? "in" : "during"} ${stepTitle(visit.step, visit.place)}`,
    onClick: () => show(visit),
  }));
  if (own.length) links.push(...buttons(own, "in"));
  else if (!heldUp.length) links.push(...buttons(meanwhile, "during"));
  if (links.length) parts.push(element("h3", "", "Its calls"), element("div", "links visits", ...links));
  return parts.length ? parts : [element("p", "hint", "It is in none of this page's timelines.")];
}
