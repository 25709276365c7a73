// JSON that keeps every digit: an integer that a double would change is a BigInt, and is written back as it came.

import { longNumber, roughParse } from "./host.js";

const INTEGER = /^-?\d+$/;

function exact(value, source) {
  if (typeof value !== "number" || source === undefined || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (INTEGER.test(source)) return BigInt(source);
  if (!Number.isFinite(value)) throw new RangeError(`The JSON number ${source} is too large for JavaScript.`);
  return value;
}

export function parse(text, reviver) {
  text = `${text}`;
  if (!longNumber(text.toWellFormed())) return roughParse(text, reviver);
  return roughParse(text, function (key, value, context) {
    value = exact(value, context?.source);
    return typeof reviver === "function" ? reviver.call(this, key, value, context) : value;
  });
}

JSON.parse = parse;

Object.defineProperty(BigInt.prototype, "toJSON", {
  value() {
    return JSON.rawJSON(`${this}`);
  },
  writable: true,
  configurable: true,
});
