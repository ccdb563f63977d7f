// The small tables: slow steps by cause, hosts, and unfinished scopes.

import { page } from "./data.js";
import { button, byId } from "./dom.js";
import { grouped, time } from "./format.js";
import { sentenceParts } from "./sentences.js";
import { stepLabel } from "./steps.js";
import { Table } from "./table.js";

/** @import {Cause} from "./data.js" */
/** @import {StepPicker} from "./steps.js" */

/** @param {StepPicker} picker */
export function drawCauses(picker) {
  /** @param {Cause} cause */
  function worstStep({ worst }) {
    return [button("link", () => picker.goTo(worst), stepLabel(worst))];
  }
  const table = new Table(byId("causes"), page.causes, [
    { title: "Slow from", value: (cause) => cause.reason, cell: ({ reason }) => sentenceParts(reason, picker.linkTo) },
    { title: "Worst step", value: (cause) => page.steps[cause.worst].name, cell: worstStep },
    { title: "Steps", value: (cause) => cause.count, show: grouped },
    { title: "Excess", value: (cause) => cause.excess, show: time, bar: "path", help: "Over the median step, summed" },
    { title: "Share", value: (cause) => cause.percent, show: (share) => `${share.toFixed(1)}%` },
  ]);
  table.sortBy("Excess");
}

export function drawHosts() {
  const fastest = Math.min(...page.hosts.map((host) => host.median ?? Infinity));
  const areMatched = page.steps.some((step) => step.hosts.length > 1);
  const table = new Table(byId("hosts"), page.hosts, [
    { title: "Host", value: (host) => host.name },
    { title: "Median step", value: (host) => host.median, show: time, bar: "own" },
    {
      title: "Over the fastest",
      value: (host) => host.median && host.median - fastest,
      show: time,
      help: "How much longer its median step is than the fastest host's",
    },
    { title: "Longest step", value: (host) => host.longest, show: time },
    { title: "Steps", value: (host) => host.steps, show: grouped, help: "Those of the first chart" },
    {
      title: "Slowest in",
      value: (host) => (areMatched ? host.slowest_in : 0),
      show: grouped,
      help: "In how many of them it was last",
    },
    { title: "Events", value: (host) => host.events, show: grouped },
  ]);
  table.sortBy("Median step");
}

export function drawUnfinished() {
  const table = new Table(byId("unfinished"), page.unfinished, [
    { title: "Scope", value: (scope) => scope.name },
    { title: "Host", value: (scope) => scope.host },
    { title: "Thread", value: (scope) => scope.thread },
    { title: "Arguments", value: (scope) => scope.arguments },
    { title: "Open for", value: (scope) => scope.duration, show: time },
    { title: "Source", value: (scope) => scope.source },
  ]);
  table.sortBy("Open for");
}
