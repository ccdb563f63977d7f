// Numbers as text.

/** As in the findings, each is used from the time at which the next would need a digit too many. */
const TIME_UNITS = [
  { unit: "h", size: 3600e9, from: 5997e9 },
  { unit: "min", size: 60e9, from: 99.95e9 },
  { unit: "s", size: 1e9, from: 999.5e6 },
  { unit: "ms", size: 1e6, from: 999.5e3 },
  { unit: "µs", size: 1e3, from: 999.5 },
];
/** An axis's round intervals are not round in minutes. */
const DECIMAL_UNITS = TIME_UNITS.filter(({ size }) => size <= 1e9);

/** Those that give it three figures. @param {number} value */
function decimalsOf(value) {
  return [9.995, 99.95].filter((end) => Math.abs(value) < end).length;
}

/** To three figures, or to the digit that tells apart times `resolution` apart.
 * @param {number} ns @param {number} [resolution] */
export function time(ns, resolution) {
  const units = resolution ? DECIMAL_UNITS : TIME_UNITS;
  const { size, unit } = units.find(({ from }) => Math.abs(ns) >= from) ?? { size: 1, unit: "ns" };
  const decimals = resolution ? Math.max(0, Math.ceil(Math.log10(size / resolution) - 1e-9)) : decimalsOf(ns / size);
  return `${(ns / size).toFixed(size === 1 ? 0 : decimals)} ${unit}`;
}

const NUMBER_FORMAT = new Intl.NumberFormat("en", {
  maximumFractionDigits: 0,
  maximumSignificantDigits: 4,
  roundingPriority: "morePrecision",
});

/** Such as 1,024 or 0.03125. @param {number} value */
export function grouped(value) {
  return NUMBER_FORMAT.format(value);
}

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** Such as 512 B or 1.50 MiB. @param {number} bytes */
export function byteSize(bytes) {
  const power = Math.floor(Math.log2(Math.max(1, bytes)) / 10);
  const size = bytes / 1024 ** power;
  return `${size.toFixed(power ? decimalsOf(size) : 0)} ${BYTE_UNITS[power]}`;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** The least of 1, 2, 5, 10, 20 and so on that is `least` or more. @param {number} least */
export function roundInterval(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}
