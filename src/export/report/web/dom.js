// Making elements. Text reaches the page only as text nodes.

/** @typedef {Node | string} Child */

const FIRST_BUTTONS = 4;
const MORE_BUTTONS = 100;

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {Child[]} children */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @param {string} className @param {() => void} onClick @param {Child[]} children */
export function button(className, onClick, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", onClick);
  return made;
}

/** Copies the text of `source`. Where the browser refuses, it selects it. @param {HTMLElement} source */
export function copyButton(source) {
  const made = button("copy", copy, "Copy");
  async function copy() {
    try {
      await navigator.clipboard.writeText(source.textContent ?? "");
      made.textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(source);
      made.textContent = "Selected: press Ctrl + C";
    }
  }
  return made;
}

/** Buttons for the first few items, and one that adds more of them.
 * @template Item @param {Item[]} items @param {(item: Item) => {label: string, onClick: () => void}} describe
 * @param {number} [count] @returns {HTMLElement[]} */
export function fewButtons(items, describe, count = FIRST_BUTTONS) {
  const buttons = items.slice(0, count).map((item) => {
    const { label, onClick } = describe(item);
    return Object.assign(button("tab", onClick, label), { title: label });
  });
  if (items.length <= count) return buttons;
  const more = button("link", addMore, `${(items.length - count).toLocaleString("en")} more`);
  function addMore() {
    const added = fewButtons(items.slice(count), describe, MORE_BUTTONS);
    more.replaceWith(...added);
    added[0].focus();
  }
  return [...buttons, more];
}
