// What the text in the search box matches: ops, events and steps. Case does not matter.

import { page, slicesOf } from "./data.js";
import { wholeLabel } from "./names.js";

/** @import {Op, OpKey, Slice, Step, StepId, TextId, Timeline} from "./data.js" */

/** How well a step matches, the best first. */
const RANKS = { named: 0, byArgument: 1, partly: 2 };

/** As `--where` compares values: without the quotes of `Debug`, and a long id without its leading zeros.
 * @param {string} value */
function plainValue(value) {
  const bare = value.replace(/^some\((.*)\)$/, "$1").replace(/^"(.*)"$/, "$1");
  return /^[0-9a-f]{12,}$/.test(bare) ? bare.replace(/^0+(?=.)/, "") : bare;
}

/** Many events share a text, which may be kilobytes long. @template Key @param {(key: Key) => boolean} test */
function remembering(test) {
  /** @type {Map<Key, boolean>} */
  const known = new Map();
  return (/** @type {Key} */ key) => {
    if (!known.has(key)) known.set(key, test(key));
    return known.get(key) === true;
  };
}

export class Query {
  isInText = remembering((/** @type {TextId | undefined} */ id) => id !== undefined && this.isIn(page.texts[id]));
  isArgumentIn = remembering(
    (/** @type {TextId | undefined} */ id) => id !== undefined && this.isArgumentOf(page.texts[id]),
  );

  /** @param {string} typed */
  constructor(typed) {
    this.text = typed.trim();
    this.lower = this.text.toLowerCase();
    this.isNumber = /^-?\d+$/.test(this.text);
    const [, key, value] = this.lower.match(/^([^=]+?)\s*=\s*(.*[^=].*)$/) ?? [];
    /** @type {string | undefined} */
    this.key = key;
    this.value = plainValue(value ?? this.lower);
  }

  /** @param {string | undefined} text */
  isIn(text) {
    return text?.toLowerCase().includes(this.lower) === true;
  }

  /** Whether it is `key=value` for one of the lines, or the value alone. @param {string | undefined} lines */
  isArgumentOf(lines = "") {
    const lower = lines.toLowerCase();
    if (!lower.includes(this.value)) return false;
    return lower.split("\n").some((line) => {
      const [key, ...rest] = line.split(" = ");
      // A number alone names a step, whose root need not stand out as well.
      const isWantedKey = this.key === undefined ? key !== "step_num" : key === this.key;
      return isWantedKey && plainValue(rest.join(" = ")) === this.value;
    });
  }

  /** @param {OpKey} op */
  isInLabel(op) {
    return (op.device ? this.isIn(wholeLabel(op)) : this.isInText(op.name)) || this.isInText(op.module);
  }

  /** A number would otherwise find the lines of source files. @param {Op} op */
  matchesOp(op) {
    return this.isInLabel(op) || (!this.isNumber && this.isIn(op.source));
  }

  /** @param {OpKey} op @param {Slice} slice */
  matchesEvent(op, slice) {
    return this.isInLabel(op) || (!this.isNumber && this.isInText(slice.source)) || this.isArgumentIn(slice.arguments);
  }

  /** @param {Timeline} timeline */
  isArgumentOfOwnEvent(timeline) {
    return slicesOf(timeline).some(({ slice }) => !slice.other && !slice.culprit && this.isArgumentIn(slice.arguments));
  }

  /** @param {Step} step */
  rankOf(step) {
    if (step.number === null) return undefined;
    if (step.number === this.text || step.name.toLowerCase() === this.lower) return RANKS.named;
    if (this.isArgumentOf(step.arguments)) return RANKS.byArgument;
    for (const { timeline } of step.hosts) {
      if (timeline !== undefined && this.isArgumentOfOwnEvent(page.timelines[timeline])) return RANKS.byArgument;
    }
    if (this.isNumber) return undefined;
    const isItsTime = this.text.includes(":") && step.hosts.some(({ time }) => time?.startsWith(this.text));
    const isItsCause = step.slow?.toLowerCase().includes(`"${this.lower}"`);
    return isItsTime || isItsCause || this.isIn(step.name) ? RANKS.partly : undefined;
  }

  /** The best matches first, and of those the slowest. @returns {{id: StepId, isNamed: boolean, isExact: boolean}[]} */
  steps() {
    const found = [];
    for (const [id, step] of page.steps.entries()) {
      const rank = this.text ? this.rankOf(step) : undefined;
      if (rank !== undefined) found.push({ id, rank, duration: step.hosts[0].duration });
    }
    found.sort((a, b) => a.rank - b.rank || b.duration - a.duration);
    return found.map(({ id, rank }) => ({ id, isNamed: rank === RANKS.named, isExact: rank !== RANKS.partly }));
  }
}
