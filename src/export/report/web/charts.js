// The charts of step times.

import { isDrawn, page } from "./data.js";
import { byId, element } from "./dom.js";
import { counted, percent, roundInterval, time } from "./format.js";
import { gapSentence, stepTitle } from "./steps.js";
import { addButtonTooltip } from "./tooltip.js";

/** @import {Chart, StepId} from "./data.js" */
/** @import {StepPicker} from "./steps.js" */

/** With more bars, only the first and last are named. */
const BARS_NAMED = 16;

/** @param {Chart} chart @param {StepPicker} picker */
export function drawChart({ kind, count, median, per_bar, bars }, picker) {
  const longest = Math.max(1, ...bars.map((id) => page.steps[id].hosts[0].duration));
  const interval = roundInterval(longest / 4);
  const top = Math.ceil(longest / interval) * interval;
  const sampling = per_bar > 1 ? `; each bar is the slowest of ${counted(per_bar, "step")}` : "";
  const heading = `${counted(count, kind ? `"${kind}" step` : "step")}, median ${time(median)}${sampling}`;
  const plot = Object.assign(element("div", "plot"), { role: "toolbar", ariaLabel: heading });
  /** @param {number} at @param {HTMLElement} rule */
  const addRule = (at, rule) => {
    rule.style.bottom = percent(at, top);
    plot.append(rule);
  };
  for (let at = interval; at <= top; at += interval) {
    addRule(at, element("div", "rule", element("span", "", time(at, interval))));
  }
  addRule(median, element("div", "rule median"));
  const columns = bars.map((id) => stepColumn(id, top, median, picker));
  plot.append(...columns);
  addArrowKeys(columns);

  const namesEach = bars.length <= BARS_NAMED;
  const named = namesEach ? bars : [bars[0], bars[bars.length - 1]];
  const names = named.map((id) => {
    const { name, hosts } = page.steps[id];
    return element("span", "", namesEach || !hosts[0].time ? name : `${name}, at ${hosts[0].time}`);
  });
  byId("charts").append(element("h3", "", heading), plot, element("div", namesEach ? "axis each" : "axis", ...names));
}

/** @param {StepId} id @param {number} top @param {number} median @param {StepPicker} picker */
function stepColumn(id, top, median, picker) {
  const step = page.steps[id];
  const { duration } = step.hosts[0];
  const bar = element("span", "fill");
  bar.style.height = percent(duration, top);
  if (step.hosts.length > 1) {
    const fastest = element("span", "fastest");
    fastest.style.bottom = percent(step.hosts[step.hosts.length - 1].duration, duration);
    bar.append(fastest);
  }
  const column = picker.control("step", id, bar);
  column.classList.toggle("slow", step.slow !== undefined);
  column.classList.toggle("drawn", isDrawn(step));
  column.ariaLabel = `${step.name}, ${time(duration)}${step.slow ? ", slow" : ""}`;
  const hosts = step.hosts.length > 1 ? step.hosts : [];
  addButtonTooltip(column, () => [
    hosts.length ? step.name : stepTitle(id),
    `${time(duration)}, ${percent(duration, median)} of the median`,
    step.hosts[0].time && `It began at ${step.hosts[0].time} UTC`,
    ...hosts.map(({ host, duration }) => `${time(duration)} on ${page.texts[host]}`),
    gapSentence(step, step.hosts[0]),
    step.slow,
    isDrawn(step) ? "Click for its timeline" : "Click for the command that draws it",
  ]);
  return column;
}

/** Tab reaches one of the bars, and the arrow keys the rest. @param {HTMLElement[]} columns */
function addArrowKeys(columns) {
  for (const [index, column] of columns.entries()) {
    column.tabIndex = index === 0 ? 0 : -1;
    column.addEventListener("focus", () => {
      for (const other of columns) other.tabIndex = other === column ? 0 : -1;
    });
    column.addEventListener("keydown", (event) => {
      /** @type {Record<string, number | undefined>} */
      const targets = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: columns.length - 1 };
      const target = targets[event.key];
      if (target === undefined || event.altKey) return;
      event.preventDefault();
      columns[target]?.focus();
    });
  }
}
