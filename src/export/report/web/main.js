// Draws the report from its data.

import { drawChart } from "./charts.js";
import { addControls } from "./controls.js";
import { drawCounter } from "./counters.js";
import { isDrawn, page } from "./data.js";
import { byId, fillList } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { counted, time } from "./format.js";
import { OpsView } from "./ops.js";
import { StepPicker } from "./steps.js";
import { drawCauses, drawHosts, drawUnfinished } from "./summaries.js";
import { TimelineView } from "./timeline.js";
import { hideTooltip } from "./tooltip.js";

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

function drawText() {
  const size = `${counted(page.step_count, "step")} and ${counted(page.events, "event")}`;
  document.title = `traceme report: ${page.title}`;
  byId("title").textContent = page.title;
  const when = page.time_range === null ? "" : `, from ${page.time_range}`;
  byId("facts").textContent = `${size} over ${time(page.duration)}${when}`;
  fillList("findings", page.findings, "Nothing stands out.");
  fillList("notes", page.notes, "The trace reports no losses.");
  fillList("left-out", page.left_out, "Nothing.");
}

function drawPage() {
  hideEmptyParts();
  drawText();
  const view = new TimelineView();
  addControls(view);
  const picker = new StepPicker(view);
  const ops = new OpsView(view, picker);
  view.linkTo = (op) => ops.linkTo(op);
  for (const chart of page.charts) drawChart(chart, picker);
  for (const curve of page.counters) drawCounter(curve);
  drawCauses(picker);
  drawHosts();
  drawUnfinished();
  new FlameGraph().zoomTo(null);
  if (page.tabs.length) picker.open(page.tabs[0].step);
  addEventListener("scroll", hideTooltip);
}

drawPage();
