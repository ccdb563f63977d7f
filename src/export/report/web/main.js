// Draws the report from its data.

import { address } from "./address.js";
import { drawChart } from "./charts.js";
import { addControls } from "./controls.js";
import { drawCounter } from "./counters.js";
import { isDrawn, page } from "./data.js";
import { byId } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { counted, time } from "./format.js";
import { addKeys } from "./keys.js";
import { wholeLabel } from "./names.js";
import { OpsView } from "./ops.js";
import { Search } from "./search.js";
import { fillList } from "./sentences.js";
import { StepPicker } from "./steps.js";
import { drawCauses, drawHosts, drawUnfinished } from "./summaries.js";
import { TimelineView } from "./timeline.js";
import { hideTooltip } from "./tooltip.js";

/** @import {NameLinks} from "./sentences.js" */

function hideEmptyParts() {
  const bars = page.charts.flatMap((chart) => chart.bars.map((id) => page.steps[id]));
  byId("steps-section").hidden = page.charts.length === 0;
  byId("undrawn-legend").hidden = bars.every(isDrawn);
  byId("fastest-legend").hidden = bars.every((step) => step.hosts.length === 1);
  byId("causes-section").hidden = page.causes.length === 0;
  byId("hosts-section").hidden = page.host_count < 2;
  byId("timeline-section").hidden = page.tabs.length === 0;
  byId("counters-section").hidden = page.counters.length === 0;
  byId("flame-section").hidden = page.flame.length === 0;
  byId("unfinished-section").hidden = page.unfinished.length === 0;
}

/** @param {NameLinks} linkTo */
function drawText(linkTo) {
  const size = `${counted(page.step_count, "step")} and ${counted(page.events, "event")}`;
  document.title = `traceme report: ${page.title}`;
  byId("title").textContent = page.title;
  const when = page.time_range === null ? "" : `, from ${page.time_range}`;
  byId("facts").textContent = `${size} over ${time(page.duration)}${when}`;
  fillList("findings", page.findings, "Nothing stands out.", linkTo);
  fillList("notes", page.notes, "The trace reports no losses.");
  fillList("left-out", page.left_out, "Nothing.");
}

/** @param {StepPicker} picker @param {OpsView} ops @param {Search} search @returns {NameLinks} */
function nameLinks(picker, ops, search) {
  return (name) => {
    const op = page.ops.find((op) => wholeLabel(op) === name);
    if (op) return () => ops.goTo(op);
    const steps = page.steps.filter((step) => step.name === name);
    // Several processes may each have a step of the name.
    if (steps.length > 1) return () => search.find(name);
    return steps.length === 1 ? () => picker.goTo(page.steps.indexOf(steps[0])) : undefined;
  };
}

/** @param {URLSearchParams} fields */
function scrollToStepAskedFor(fields) {
  if (fields.has("step") || page.tabs[0]?.role === "Chosen") byId("timeline-section").scrollIntoView();
}

function drawPage() {
  hideEmptyParts();
  const view = new TimelineView();
  addControls(view);
  const picker = new StepPicker(view);
  const ops = new OpsView(view, picker);
  const search = new Search(view, picker, ops);
  view.linkTo = (op) => ops.linkTo(op);
  picker.linkTo = nameLinks(picker, ops, search);
  addKeys(view, ops, search);
  drawText(picker.linkTo);
  for (const chart of page.charts) drawChart(chart, picker);
  for (const curve of page.counters) drawCounter(curve);
  drawCauses(picker);
  drawHosts();
  drawUnfinished();
  new FlameGraph().zoomTo(null);
  address.follow([picker, view, search, ops], scrollToStepAskedFor);
  addEventListener("scroll", hideTooltip);
}

drawPage();
