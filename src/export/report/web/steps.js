// Which step is open, and on which host. For a step that the page lacks some of, the command that has more.

import { address } from "./address.js";
import { showCommand, stepOption } from "./commands.js";
import { page } from "./data.js";
import { button, byId } from "./dom.js";
import { time } from "./format.js";
import { sentenceParts } from "./sentences.js";

/** @import {Step, StepId, StepOnHost, Timeline} from "./data.js" */
/** @import {NameLinks} from "./sentences.js" */
/** @import {TimelineView} from "./timeline.js" */

/** With its host, if the page has several. @param {StepId} id @param {number} [place] Among its hosts. */
export function stepTitle(id, place = 0) {
  const { name, number, hosts } = page.steps[id];
  return page.host_count > 1 && number !== null ? `${name} on ${page.texts[hosts[place].host]}` : name;
}

/** Its title and its length. @param {StepId} id @param {number} [place] */
export function stepLabel(id, place = 0) {
  return `${stepTitle(id, place)}, ${time(page.steps[id].hosts[place].duration)}`;
}

/** How the step on one host differs from it on the fastest, or on the fastest from the slowest.
 * @param {Step} step @param {StepOnHost} here */
export function gapSentence({ hosts }, here) {
  const fastest = hosts[hosts.length - 1];
  const there = here === fastest ? hosts[0] : fastest;
  if (here === there) return "";
  const longer = here.duration - there.duration;
  const later = (here.delay ?? 0) - (there.delay ?? 0);
  const length = longer ? `${time(Math.abs(longer))} ${longer > 0 ? "more" : "less"} than` : "as long as";
  const start = later ? `, and began ${time(Math.abs(later))} ${later > 0 ? "later" : "earlier"} by their clocks` : "";
  return `On ${page.texts[here.host]} it took ${length} on ${page.texts[there.host]}${start}.`;
}

/** The steps that an address means by this number, or for a whole trace, by this name. @param {string | null} key */
function stepsWithKey(key) {
  return [...page.steps.keys()].filter((id) => (page.steps[id].number ?? page.steps[id].name) === key);
}

export class StepPicker {
  /** The buttons that show whether their step is open. @type {{step: StepId, control: HTMLElement}[]} */
  controls = [];
  /** @type {StepId | undefined} */
  step;
  /** The open host's position among the step's. */
  place = 0;
  /** @type {NameLinks} */
  linkTo = () => undefined;

  /** @param {TimelineView} view */
  constructor(view) {
    this.view = view;
    for (const { role, step } of page.tabs) {
      const { name, hosts } = page.steps[step];
      const label = `${role}: ${name}, ${time(hosts[0].duration)}`;
      byId("tabs").append(Object.assign(this.control("tab", step, label), { title: `${role}: ${stepLabel(step)}` }));
    }
  }

  /** @param {URLSearchParams} fields */
  save(fields) {
    if (this.step === undefined) return;
    const { name, number, hosts } = page.steps[this.step];
    fields.set("step", number ?? name);
    const nth = stepsWithKey(number ?? name).indexOf(this.step) + 1;
    if (nth > 1) fields.set("nth", `${nth}`);
    if (hosts.length > 1) fields.set("host", page.texts[hosts[this.place].host]);
  }

  /** @param {URLSearchParams} fields @returns {StepId | undefined} */
  stepIn(fields) {
    const steps = stepsWithKey(fields.get("step"));
    return steps[Number(fields.get("nth")) - 1] ?? steps[0];
  }

  /** @param {URLSearchParams} fields */
  restore(fields) {
    const id = this.stepIn(fields) ?? page.tabs[0]?.step;
    if (id === undefined) return;
    const place = page.steps[id].hosts.findIndex(({ host }) => page.texts[host] === fields.get("host"));
    this.open(id, place < 0 ? undefined : place);
  }

  /** A button that opens the step, and is pressed while it is open.
   * @param {string} className @param {StepId} step @param {(Node | string)[]} children */
  control(className, step, ...children) {
    const control = button(className, () => this.goTo(step), ...children);
    this.controls.push({ step, control });
    return control;
  }

  /** Opens it and scrolls there. @param {StepId} step @param {number} [place] */
  goTo(step, place) {
    this.open(step, place);
    byId("timeline-section").scrollIntoView({ block: "nearest" });
    // Of a section that is taller than the window, the top matters most.
    byId("timeline-heading").scrollIntoView({ block: "nearest" });
  }

  /** @param {StepId} id @param {number} [place] Among its hosts. Without it, the slowest that has a timeline. */
  open(id, place) {
    const step = page.steps[id];
    const firstDrawn = step.hosts.findIndex((host) => host.timeline !== undefined);
    this.step = id;
    this.place = place ?? Math.max(0, firstDrawn);
    const onHost = step.hosts[this.place];
    for (const { step, control } of this.controls) control.ariaPressed = String(step === id);
    byId("step-name").textContent = stepLabel(id, this.place);
    byId("step-time").textContent = onHost.time ? `It began at ${onHost.time} UTC.` : "";
    byId("step-arguments").textContent = step.arguments?.replaceAll("\n", ", ") ?? "";
    byId("step-gap").textContent = gapSentence(step, onHost);
    byId("step-cause").replaceChildren(...(step.slow ? sentenceParts(`Slow: ${step.slow}.`, this.linkTo) : []));
    this.showHosts(id);

    const timeline = onHost.timeline === undefined ? undefined : page.timelines[onHost.timeline];
    this.offerCommand(step, timeline);
    this.view.open(timeline, onHost.duration);
    address.noteChange();
  }

  /** @param {Step} step @param {Timeline | undefined} timeline */
  offerCommand(step, timeline) {
    const panel = byId("step-command");
    panel.hidden = true;
    if (timeline?.left_out.length === 0) return;
    const choice = step.number === null ? [] : stepOption(step);
    const file = step.number === null ? "trace" : `step-${step.number}`;
    const hasWholeBudget = step.chosen && page.steps.every(({ chosen, number }) => !chosen || number === step.number);
    if (!timeline && choice.length && !hasWholeBudget) {
      const why = "Its timeline did not fit. This makes its page:";
      showCommand(panel, why, "report", [...choice, "-o", `${file}.html`]);
    } else if (timeline?.is_cut && choice.length && !hasWholeBudget) {
      showCommand(panel, "This makes a page with more of it:", "report", [...choice, "-o", `${file}.html`]);
    } else {
      const why = "No page has room for more of it. This writes all of it, for ui.perfetto.dev:";
      showCommand(panel, why, "export", [...choice, "-o", `${file}.pftrace`]);
    }
  }

  /** @param {StepId} id */
  showHosts(id) {
    const { hosts } = page.steps[id];
    const box = byId("step-hosts");
    const hadFocus = box.contains(document.activeElement);
    const buttons = hosts.map(({ host, duration }, place) => {
      const made = button("tab", () => this.open(id, place), `${page.texts[host]}, ${time(duration)}`);
      return Object.assign(made, { ariaPressed: String(place === this.place) });
    });
    box.hidden = hosts.length < 2;
    box.replaceChildren("On host", ...buttons);
    if (hadFocus) buttons[this.place].focus();
  }
}
