// Ops' names, whole and short. Short names stay distinct: each keeps the part that tells it from those like it.

import { page, slicesOf } from "./data.js";

/** @import {OpKey, TextId} from "./data.js" */

const SHORT_LENGTH = 110;
/** How many parts from the middle of a name its short form may show. */
const MOST_EXCERPTS = 4;
/** An excerpt starts at the word with the difference, if that starts within this many characters. */
const LOOK_BACK = 12;

/** Its start, its end, and an excerpt from each of `cuts`. @param {string} name @param {number[]} cuts */
function excerpts(name, cuts) {
  if (name.length <= SHORT_LENGTH) return name;
  const length = Math.floor(SHORT_LENGTH / (cuts.length + 1.5));
  const parts = [0, ...cuts].sort((a, b) => a - b).map((start) => ({ start, end: start + length }));
  parts.push({ start: name.length - Math.floor(length / 2), end: name.length });
  let short = "";
  let shownUntil = 0;
  for (const { start, end } of parts) {
    if (start > shownUntil) short += "…";
    short += name.slice(Math.max(start, shownUntil), end);
    shownUntil = Math.max(shownUntil, end);
  }
  return short;
}

/** The start of the first word in which the names are not all alike. @param {string[]} names Two or more, all different. */
function firstDifference(names) {
  const [first] = names;
  let position = 0;
  while (position < first.length && names.every((name) => name[position] === first[position])) position += 1;
  const wordStart = first.slice(Math.max(0, position - LOOK_BACK), position).match(/\w*$/)?.[0] ?? "";
  return position - wordStart.length;
}

/** Names that look alike get one more excerpt, where they differ. That shortens their other parts, which may make them
 * look like others, so it takes a few rounds.
 * @param {string[]} names All different. @returns {string[]} In the same order. */
function shorten(names) {
  const forms = names.map((name) => ({ name, cuts: /** @type {number[]} */ ([]), short: excerpts(name, []) }));
  for (let round = 0; round < MOST_EXCERPTS; round += 1) {
    /** @type {Map<string, typeof forms>} */
    const alike = new Map();
    for (const form of forms) {
      if (!alike.has(form.short)) alike.set(form.short, []);
      alike.get(form.short)?.push(form);
    }
    for (const group of alike.values()) {
      if (group.length === 1) continue;
      const cut = firstDifference(group.map((form) => form.name));
      for (const form of group) {
        form.cuts.push(cut);
        form.short = excerpts(form.name, form.cuts);
      }
    }
  }
  return forms.map((form) => form.short);
}

/** Most of a C++ kernel's name is namespaces. They go, unless they are all that tells it from another.
 * @param {string[]} names @returns {string[]} In the same order. */
function withoutNamespaces(names) {
  const bare = names.map((name) => (name.includes("<") ? name.replace(/^void |\b\w+::/g, "") : name));
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const name of bare) uses.set(name, (uses.get(name) ?? 0) + 1);
  return bare.map((name, index) => (uses.get(name) === 1 ? name : names[index]));
}

/** Numbers those that are still alike. @param {Map<string, string>} shortForms */
function numberRepeats(shortForms) {
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const [name, short] of shortForms) {
    const use = (uses.get(short) ?? 0) + 1;
    uses.set(short, use);
    if (use > 1) shortForms.set(name, `${short} #${use}`);
  }
}

function shortFormsOfLongNames() {
  /** @type {Set<TextId>} */
  const ids = new Set();
  for (const { name } of [...page.ops, ...page.flame]) ids.add(name);
  for (const timeline of page.timelines) {
    for (const { name } of timeline.path) ids.add(name);
    for (const { slice } of slicesOf(timeline)) ids.add(slice.name);
  }
  const longNames = [...ids].map((id) => page.texts[id]).filter((name) => name.length > SHORT_LENGTH);
  const shortened = shorten(withoutNamespaces(longNames));
  const shortForms = new Map(longNames.map((name, index) => [name, shortened[index]]));
  numberRepeats(shortForms);
  return shortForms;
}

const SHORT_FORMS = shortFormsOfLongNames();

/** @param {TextId} id */
export function shortName(id) {
  return SHORT_FORMS.get(page.texts[id]) ?? page.texts[id];
}

/** @param {OpKey} op */
export function shortLabel({ name, device }) {
  return shortName(name) + (device ? ` (${device})` : "");
}

/** @param {OpKey} op */
export function wholeLabel({ name, device }) {
  return page.texts[name] + (device ? ` (${device})` : "");
}
