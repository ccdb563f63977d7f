// The commands that the page suggests for what it does not hold.

import { page } from "./data.js";
import { copyButton, element } from "./dom.js";

/** @import {Step} from "./data.js" */

/** As one word for a POSIX shell. @param {string} word */
function shellWord(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The option that picks the step. It goes by name where another step has its number. @param {Step} step */
export function stepOption({ name, number }) {
  const isShared = page.steps.some((other) => other.number === number && other.name !== name);
  const isWholeName = !name.endsWith("…") && name !== `step ${number}`;
  return ["--step", isShared && isWholeName ? name : `${number}`];
}

/** Fills a panel with a command on the page's traces.
 * @param {HTMLElement} panel @param {string} why @param {string} subcommand @param {string[]} options */
export function showCommand(panel, why, subcommand, options) {
  const input = page.input.length ? page.input : ["TRACE"];
  const command = element("code", "", ["traceme", subcommand, ...input, ...options].map(shellWord).join(" "));
  panel.hidden = false;
  panel.replaceChildren(element("div", "", element("p", "", why), command), copyButton(command));
}
