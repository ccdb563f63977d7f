// The flame graph.

import { page } from "./data.js";
import { button, byId } from "./dom.js";
import { counted, percent, time } from "./format.js";
import { shortLabel, shortName } from "./names.js";
import { colour, onThemeChange } from "./theme.js";
import { addButtonTooltip, hideTooltip } from "./tooltip.js";

const FRAME_HEIGHT = 22;
/** As shares of the width: the narrowest frame that is drawn, and that is named. */
const NARROWEST_FRAME = 1 / 1500;
const NARROWEST_NAMED = 0.015;
const MODULES = /\b(?:[a-z_][a-z0-9_]*::)+(?=\w)/g;

export class FlameGraph {
  box = byId("flame");
  /** The frames below each, the widest first. Under `null` are the roots. @type {Map<number | null, number[]>} */
  children = new Map();
  whole = 0;
  /** The frame that fills the width. @type {number | null} */
  focus = null;
  rows = 0;

  constructor() {
    for (const [index, { parent, total }] of page.flame.entries()) {
      if (parent === null) this.whole += total;
      if (!this.children.has(parent)) this.children.set(parent, []);
      this.children.get(parent)?.push(index);
    }
    byId("flame-reset").addEventListener("click", () => this.zoomTo(null));
    onThemeChange(() => this.zoomTo(this.focus));
  }

  /** @param {number | null} focus */
  zoomTo(focus) {
    const hadKeyboard = this.box.contains(document.activeElement);
    this.focus = focus;
    this.rows = 0;
    this.box.replaceChildren();
    const ancestors = [];
    for (let index = focus; index !== null; index = page.flame[index].parent) ancestors.unshift(index);
    const boxes = ancestors.map((index, depth) => this.addFrame(index, depth, 0, 1));
    this.addChildren(focus, ancestors.length, 0);
    this.box.style.height = `${this.rows * FRAME_HEIGHT}px`;
    if (hadKeyboard) boxes.at(-1)?.focus();
    hideTooltip();
  }

  /** @param {number | null} parent @param {number} depth @param {number} start */
  addChildren(parent, depth, start) {
    const span = this.focus === null ? this.whole : page.flame[this.focus].total;
    let left = start;
    for (const child of this.children.get(parent) ?? []) {
      const width = page.flame[child].total / span;
      if (!(width >= NARROWEST_FRAME)) break;
      this.addFrame(child, depth, left, width);
      this.addChildren(child, depth + 1, left);
      left += width;
    }
  }

  /** @param {number} index @param {number} depth @param {number} left @param {number} width */
  addFrame(index, depth, left, width) {
    const frame = page.flame[index];
    // A function's own name comes last, so its modules are left to the tooltip.
    const name = frame.sampled ? page.texts[frame.name].replace(MODULES, "") : shortName(frame.name);
    // The mark goes first, where a narrow frame does not cut it off.
    const label = `${frame.device ? `${frame.device}: ` : ""}${name}`;
    const made = button("", () => this.zoomTo(index), width > NARROWEST_NAMED ? label : "");
    const place = { top: `${depth * FRAME_HEIGHT}px`, left: `${100 * left}%`, width: `${100 * width}%` };
    Object.assign(made.style, place, { background: colour(frame) });
    made.classList.toggle("sampled", frame.sampled);
    made.ariaLabel = shortLabel(frame);
    addButtonTooltip(made, () => [
      shortLabel(frame),
      `${time(frame.total)}, ${percent(frame.total, this.whole)} of all`,
      frame.count > 0 && `${counted(frame.count, "call")}, ${time(frame.own)} ${frame.wait ? "waiting" : "self"}`,
      frame.sampled && `A function, ${frame.wait ? "blocked" : "running"}. Its time is estimated from samples.`,
    ]);
    this.box.append(made);
    this.rows = Math.max(this.rows, depth + 1);
    return made;
  }
}
