// Sentences that were written for a terminal, with their commands as code and their names as links.

import { button, byId, element } from "./dom.js";

/** A name in quotes, whose backticks are its own, or code in backticks. */
const QUOTED = /("[^"]*"|`[^`]+`)/;

/** What a click on a name does, if anything. @typedef {(name: string) => (() => void) | undefined} NameLinks */

/** @param {string} sentence @param {NameLinks} [linkTo] */
export function sentenceParts(sentence, linkTo) {
  return sentence.split(QUOTED).map((part, index) => {
    if (index % 2 === 0) return part;
    const inside = part.slice(1, -1);
    if (part.startsWith("`")) return element("code", "", inside);
    const follow = linkTo?.(inside);
    return follow ? button("link", follow, part) : part;
  });
}

/** @param {string} id @param {string[]} sentences @param {string} otherwise @param {NameLinks} [linkTo] */
export function fillList(id, sentences, otherwise, linkTo) {
  for (const sentence of sentences.length ? sentences : [otherwise]) {
    byId(id).append(element("li", "", ...sentenceParts(sentence, linkTo)));
  }
}
