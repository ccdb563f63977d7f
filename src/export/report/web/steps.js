// Which step is open, and on which host. For a step without a timeline, the command that draws it.

import { page } from "./data.js";
import { button, byId, copyButton, element } from "./dom.js";
import { time } from "./format.js";

/** @import {Step, StepId} from "./data.js" */
/** @import {TimelineView} from "./timeline.js" */

/** As one word for a POSIX shell. @param {string} word */
function shellWord(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** @param {Step} step */
function commandFor({ number }) {
  const input = page.input.length ? page.input.map(shellWord).join(" ") : "TRACE";
  return `traceme report ${input} --step ${number} -o step-${number}.html`;
}

export class StepPicker {
  /** The buttons that show whether their step is open. @type {{step: StepId, control: HTMLElement}[]} */
  controls = [];

  /** @param {TimelineView} view */
  constructor(view) {
    this.view = view;
    for (const { role, step } of page.tabs) {
      const { name, hosts } = page.steps[step];
      const label = `${role}: ${name}, ${time(hosts[0].duration)}`;
      byId("tabs").append(Object.assign(this.control("tab", step, label), { title: label }));
    }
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
  }

  /** @param {StepId} id @param {number} [place] Among its hosts. Without it, the slowest that has a timeline. */
  open(id, place) {
    const step = page.steps[id];
    const drawn = step.hosts.find((host) => host.timeline !== null);
    const onHost = place === undefined ? (drawn ?? step.hosts[0]) : step.hosts[place];
    for (const { step, control } of this.controls) control.ariaPressed = String(step === id);
    const host = page.host_count > 1 && step.number !== null ? ` on ${page.texts[onHost.host]}` : "";
    byId("step-name").textContent = `${step.name}${host}, ${time(onHost.duration)}`;
    byId("step-time").textContent = step.time ? `It began at ${step.time} UTC.` : "";
    byId("step-cause").textContent = step.slow ? `Slow: ${step.slow}.` : "";
    this.showHosts(id, step.hosts.indexOf(onHost));

    const timeline = onHost.timeline === null ? undefined : page.timelines[onHost.timeline];
    byId("timeline-body").hidden = !timeline;
    if (timeline) this.view.open(timeline, onHost.duration);
    const wasChosen = page.tabs.some((tab) => tab.step === id && tab.role === "Chosen");
    const couldShowMore = !timeline || (timeline.left_out.length > 0 && !wasChosen);
    byId("step-command").hidden = !couldShowMore || step.number === null;
    const why = timeline ? "This makes a page with more of it:" : "Its timeline did not fit. This makes its page:";
    const command = element("code", "", commandFor(step));
    byId("step-command").replaceChildren(element("div", "", element("p", "", why), command), copyButton(command));
  }

  /** @param {StepId} id @param {number} openPlace */
  showHosts(id, openPlace) {
    const { hosts } = page.steps[id];
    const box = byId("step-hosts");
    const hadFocus = box.contains(document.activeElement);
    const buttons = hosts.map(({ host, duration }, place) => {
      const made = button("tab", () => this.open(id, place), `${page.texts[host]}, ${time(duration)}`);
      return Object.assign(made, { ariaPressed: String(place === openPlace) });
    });
    box.hidden = hosts.length < 2;
    box.replaceChildren("On host", ...buttons);
    if (hadFocus) buttons[openPlace].focus();
  }
}
