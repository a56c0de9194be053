// Numbers in words.

/** @param {number} number */
export function count(number) {
    return number.toLocaleString("en");
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
    const ending = noun.endsWith("ch") ? "es" : "s";
    return `${count(number)} ${noun}${number === 1 ? "" : ending}`;
}

/** @param {number|string} number JSON has the infinities and NaN as text. */
export function brief(number) {
    if (typeof number !== "number" || !Number.isFinite(number)) return "not finite";
    const size = Math.abs(number);
    if (size !== 0 && (size < 1e-3 || size >= 1e6)) return number.toExponential(1);
    return String(Number.isInteger(number) ? number : Number(number.toPrecision(3)));
}

function scaled(amount, step, units) {
    const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(amount) / Math.log(step))));
    return `${Number((amount / step ** power).toPrecision(3))} ${units[power]}`;
}

const bytes = amount => scaled(amount, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

/** @type {Object<string, function(number): string>} By what the graph can be coloured by. */
export const SPELLINGS = {
    time: seconds => scaled(seconds * 1e6, 1000, ["µs", "ms", "s"]),
    arithmetic: amount => scaled(amount, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]),
    memory: bytes,
    weights: bytes,
    range: brief,
    error: brief,
};
