// One op: its whole name, source line, distribution, and where it ran.

import { page } from "./data.js";
import { button, copyButton, element } from "./dom.js";
import { byteSize, counted, grouped, percent, time } from "./format.js";
import { wholeLabel } from "./names.js";
import { addTooltip } from "./tooltip.js";
import { visitLinks } from "./visits.js";

/** @import {Op} from "./data.js" */
/** @import {ShowVisit} from "./visits.js" */

const BINS_PER_DOUBLING = 4;

/** The least duration in a bin: the inverse of `bin_of` in `calls.rs`. @param {number} bin */
function binStart(bin) {
  const droppedBits = Math.max(0, Math.floor(bin / BINS_PER_DOUBLING) - 1);
  return (bin - droppedBits * BINS_PER_DOUBLING) * 2 ** droppedBits;
}

/** @param {Op} op */
function histogram({ bins }) {
  if (!bins.length) return [element("p", "hint", "No call finished.")];
  const counts = new Map(bins);
  const most = Math.max(...counts.values());
  const first = bins[0][0];
  const last = bins[bins.length - 1][0];
  const plot = element("div", "histogram");
  for (let bin = first; bin <= last; bin += 1) {
    const count = counts.get(bin) ?? 0;
    const label = `${counted(count, "call")} of ${time(binStart(bin))} to ${time(binStart(bin + 1))}`;
    const column = Object.assign(element("div", "bin"), { role: "img", ariaLabel: label });
    if (count) column.appendChild(element("div", "")).style.height = percent(count, most);
    addTooltip(column, () => [label]);
    plot.append(column);
  }
  const ends = [first, last + 1].map((bin) => element("span", "", time(binStart(bin))));
  return [plot, element("div", "axis", ...ends)];
}

/** @param {Op} op */
function threadList({ threads, thread_count }) {
  const lines = threads.map(
    ({ name, count, total }) => `${page.texts[name]}: ${time(total)} in ${counted(count, "call")}`,
  );
  if (thread_count > threads.length) lines.push(`and ${counted(thread_count - threads.length, "more thread")}`);
  return element("ul", "threads", ...lines.map((line) => element("li", "", line)));
}

/** @param {Op} op */
function opFacts(op) {
  const { module, category, source, count, total, p50, p99, longest, cpu, ready, blocked, faults } = op;
  const lines = [module !== undefined && `In ${page.texts[module]}`, category, source];
  lines.push(`${time(total)} in ${counted(count, "call")}${op.device === "TPU" ? ", by the TPU's clock" : ""}`);
  if (p50 !== null && p99 !== null) lines.push(`p50 ${time(p50)}, p99 ${time(p99)}, longest ${time(longest ?? p99)}`);
  if (cpu !== undefined) {
    const states = `${time(cpu)} on a CPU, ${time(ready ?? 0)} ready, ${time(blocked ?? 0)} blocked`;
    lines.push(faults ? `${states}, ${grouped(faults)} page faults` : states);
  }
  if (op.allocations) lines.push(`${byteSize(op.allocated ?? 0)} in ${counted(op.allocations, "allocation")}`);
  if (op.sums) lines.push(`Sums: ${op.sums.map(([key, sum]) => `${key} = ${grouped(sum)}`).join(", ")}`);
  return lines.filter(Boolean).join("\n");
}

/** @param {Op} op @param {ShowVisit} show @param {() => void} close */
export function opDetails(op, show, close) {
  const text = element("div", "details", element("strong", "", wholeLabel(op)), "\n", opFacts(op));
  const parts = [
    element("div", "", element("h3", "", "Durations, on a log scale"), ...histogram(op)),
    element("div", "", element("h3", "", "Threads"), threadList(op)),
    element("div", "", ...visitLinks(op, show)),
  ];
  return [
    text,
    element("div", "actions", copyButton(text), button("", close, "Close")),
    element("div", "parts", ...parts),
  ];
}
