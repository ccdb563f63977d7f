// The search box. It filters the op table, marks the timeline's events, and lists steps.

import { address } from "./address.js";
import { showCommand } from "./commands.js";
import { isDrawn, page } from "./data.js";
import { byId, fewButtons } from "./dom.js";
import { counted } from "./format.js";
import { Query } from "./query.js";
import { stepLabel } from "./steps.js";

/** @import {OpsView} from "./ops.js" */
/** @import {StepPicker} from "./steps.js" */
/** @import {TimelineView} from "./timeline.js" */

export class Search {
  box = /** @type {HTMLInputElement} */ (byId("search"));
  /** @type {ReturnType<Query["steps"]>} */
  steps = [];
  hasWholeTrace = page.steps.filter(isDrawn).length >= page.step_count && page.timelines.every(({ is_cut }) => !is_cut);

  /** @param {TimelineView} view @param {StepPicker} picker @param {OpsView} ops */
  constructor(view, picker, ops) {
    this.view = view;
    this.picker = picker;
    this.ops = ops;
    this.box.addEventListener("input", () => this.find(this.box.value));
    this.box.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") this.goToNext();
    });
    byId("clear-marks").addEventListener("click", () => this.find(""));
    byId("found-ops").addEventListener("click", () => byId("ops-section").scrollIntoView());
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.box.value) fields.set("search", this.box.value);
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    // A step that the page lacks is searched for, which gives the command that draws it.
    const missingStep = this.picker.stepIn(fields) === undefined ? fields.get("step") : null;
    this.find(missingStep ?? fields.get("search") ?? "");
  }

  /** @param {string} typed */
  find(typed) {
    if (this.box.value !== typed) this.box.value = typed;
    const query = new Query(typed);
    const opCount = this.ops.filter(query);
    byId("found-ops").hidden = !query.text || opCount === 0;
    byId("found-ops").textContent = counted(opCount, "op");
    this.steps = query.steps();
    this.listSteps();
    this.offerCommand(query, opCount);
    // Whatever is scrolled to must end up below the bar.
    document.documentElement.style.scrollPaddingTop = `${byId("search-bar").offsetHeight}px`;
    address.noteChange();
  }

  listSteps() {
    const links = fewButtons(this.steps, ({ id }) => ({ label: stepLabel(id), onClick: () => this.picker.goTo(id) }));
    byId("found-steps").hidden = this.steps.length === 0;
    byId("found-steps").replaceChildren(`${counted(this.steps.length, "step")}:`, ...links);
  }

  /** The page has the arguments of steps' roots and of the events that it draws, so the trace may have more matches.
   * @param {Query} query @param {number} opCount */
  offerCommand(query, opCount) {
    const panel = byId("search-command");
    const isNothingFound = Boolean(query.text) && opCount + this.steps.length + this.view.matches.length === 0;
    const couldFindMore = page.step_count > 0 && !this.hasWholeTrace;
    const isUnlisted = query.isNumber && page.steps.length < page.step_count;
    panel.hidden = true;
    byId("found-nothing").hidden = !isNothingFound;
    if (isUnlisted && !this.steps[0]?.isNamed) {
      const options = ["--step", query.text, "-o", `step-${query.text}.html`];
      showCommand(panel, "This page lists only the slower steps. This draws any other:", "report", options);
    } else if (couldFindMore && (isNothingFound || (query.key && opCount === 0))) {
      const wanted = query.text.replace(/\s*=\s*/, "=");
      const options = [...(wanted.startsWith("-") ? [`--where=${wanted}`] : ["--where", wanted]), "-o", "found.html"];
      showCommand(panel, "This searches the arguments of all events, and draws their steps:", "report", options);
    }
  }

  /** Goes to the step that the text names, or else to the next marked event. */
  goToNext() {
    const [best] = this.steps;
    const equals = this.steps.filter((step) => step.isNamed === best.isNamed && step.isExact === best.isExact);
    const isOpen = equals.some(({ id }) => id === this.picker.step);
    const hasMarks = this.view.matches.length > 0;
    if (best && (best.isNamed || !hasMarks || (best.isExact && !isOpen))) {
      this.picker.goTo(best.id);
    } else {
      this.view.selectNextMatch();
    }
  }
}
