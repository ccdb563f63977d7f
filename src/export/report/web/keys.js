// The keys. Letters and Escape work anywhere on the page, and the rest where the timeline has the focus.

import { byId } from "./dom.js";

/** @import {OpsView} from "./ops.js" */
/** @import {Search} from "./search.js" */
/** @import {TimelineView} from "./timeline.js" */
/** @typedef {Record<string, (() => unknown) | undefined>} KeyActions */

/** @param {TimelineView} view @param {OpsView} ops @param {Search} search */
export function addKeys(view, ops, search) {
  /** It closes what has the focus, or else the latest of what is usually opened in turn. */
  function closeOne() {
    const isInSearch = document.activeElement === search.box;
    if (isInSearch && search.box.value) search.find("");
    else if (isInSearch) search.box.blur();
    else if (view.selection && !ops.panel.contains(document.activeElement)) view.select(undefined);
    else if (ops.selected) ops.close();
    else search.find("");
  }
  /** @type {KeyActions} */
  const whileTyping = { Escape: closeOne };
  /** @type {KeyActions} */
  const anywhere = {
    ...whileTyping,
    "/": () => search.box.select(),
    w: () => view.zoom(0.8),
    s: () => view.zoom(1.25),
    a: () => view.pan(-0.1),
    d: () => view.pan(0.1),
    f: () => view.fit(),
    n: () => view.selectNextMatch(),
  };
  /** @type {KeyActions} */
  const inTimeline = {
    ...anywhere,
    ArrowLeft: () => view.move(-1, 0),
    ArrowRight: () => view.move(1, 0),
    ArrowUp: () => view.move(0, -1),
    ArrowDown: () => view.move(0, 1),
    Enter: () => view.selection && view.zoomTo(view.selection.item),
  };
  addEventListener("keydown", (event) => {
    let actions = anywhere;
    if (event.target === search.box) actions = whileTyping;
    if (event.target === byId("timeline")) actions = inTimeline;
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}
