// The timeline's buttons and pointer.

import { byId } from "./dom.js";
import { shortLabel } from "./names.js";
import { onThemeChange } from "./theme.js";
import { addTooltip } from "./tooltip.js";

/** @import {TimelineView} from "./timeline.js" */

/** A press that moves further than this many pixels is a drag. */
const CLICK_PIXELS = 4;

/** @param {TimelineView} view */
export function addControls(view) {
  byId("zoom-in").addEventListener("click", () => view.zoom(0.5));
  byId("zoom-out").addEventListener("click", () => view.zoom(2));
  byId("zoom-reset").addEventListener("click", () => view.fit());
  byId("next-match").addEventListener("click", () => view.selectNextMatch());
  view.viewport.addEventListener("scroll", () => view.draw());
  addEventListener("resize", () => view.draw());
  onThemeChange(() => view.draw());
  listenToPointer(view);
}

/** @param {TimelineView} view */
function listenToPointer(view) {
  const { canvas } = view;
  addTooltip(canvas, (event) => {
    if (event.buttons) return undefined;
    if (event.offsetX < view.gutter) return view.laneAt(event.offsetY)?.heading?.lines;
    const item = view.placeAt(event)?.item;
    return item && [item.op ? shortLabel(item.op) : item.label, ...item.describe()];
  });
  let dragged = 0;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    dragged = 0;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    view.pan(-event.movementX / view.width);
  });
  canvas.addEventListener("click", (event) => {
    if (dragged > CLICK_PIXELS) return;
    const place = view.placeAt(event);
    view.select(place);
    if (place) view.uncover(place.lane);
  });
  canvas.addEventListener("dblclick", (event) => {
    const place = view.placeAt(event);
    if (place) view.zoomTo(place.item);
  });
  canvas.addEventListener("wheel", (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms) view.zoom(1.005 ** event.deltaY, Math.max(0, event.offsetX - view.gutter) / view.width);
    else view.pan(event.deltaX / view.width);
  });
}
