// Keeps the view in the address, after its `#`, so that Reload, Back and a copied link all return to it.

/**
 * @typedef {object} ViewPart
 * @property {(fields: URLSearchParams) => void} save Adds its fields.
 * @property {(fields: URLSearchParams) => void} restore Takes its default for a field that is missing or wrong.
 */

/** A change of these is a new entry in the history. Any other, such as a zoom, replaces the entry. */
const PLACE_FIELDS = ["step", "nth", "host", "op"];
/** Browsers refuse more than a few replacements a second. */
const REPLACE_AFTER_MS = 300;
/** The state of the entries that the page has seen. One without it was typed or pasted. */
const SEEN = "seen";

class Address {
  /** @type {ViewPart[]} */
  parts = [];
  /** The view when it last changed. */
  latest = new URLSearchParams();
  isCheckDue = false;
  timer = 0;

  /** @param {ViewPart[]} parts In the order in which they are restored.
   * @param {(fields: URLSearchParams) => void} onArrival For an address that the user brought. */
  follow(parts, onArrival) {
    this.parts = parts;
    const restore = () => {
      clearTimeout(this.timer);
      const fields = new URLSearchParams(location.hash.slice(1));
      for (const part of parts) part.restore(fields);
      this.latest = this.fields();
      return fields;
    };
    const arrive = () => {
      onArrival(restore());
      history.replaceState(SEEN, "");
    };
    addEventListener("popstate", ({ state }) => (state === SEEN ? restore() : arrive()));
    arrive();
  }

  fields() {
    const fields = new URLSearchParams();
    for (const part of this.parts) part.save(fields);
    return fields;
  }

  /** All changes that one click or key makes count as one. */
  noteChange() {
    if (this.isCheckDue) return;
    this.isCheckDue = true;
    queueMicrotask(() => this.write());
  }

  write() {
    this.isCheckDue = false;
    const before = this.latest;
    const now = this.fields();
    if (`${now}` === `${before}`) return;
    this.latest = now;
    clearTimeout(this.timer);
    if (PLACE_FIELDS.some((field) => now.get(field) !== before.get(field))) {
      // The entry that is left may not have its last zoom yet.
      history.replaceState(SEEN, "", `#${before}`);
      history.pushState(SEEN, "", `#${now}`);
    } else {
      this.timer = setTimeout(() => history.replaceState(SEEN, "", `#${now}`), REPLACE_AFTER_MS);
    }
  }
}

export const address = new Address();
