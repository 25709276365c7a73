import { Blob } from "./blob.js";

const ERRORS = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
const BOXES = [Boolean, Number, String, BigInt];
const UNCLONEABLE = [Promise, WeakMap, WeakSet, WeakRef];

function shell(value, clone) {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (value instanceof Blob) return value;
  if (value instanceof DataView) return new DataView(clone(value.buffer), value.byteOffset, value.byteLength);
  if (ArrayBuffer.isView(value)) {
    return new globalThis[value[Symbol.toStringTag]](clone(value.buffer), value.byteOffset, value.length);
  }
  if (value instanceof Error) return Object.assign(new (ERRORS[value.name] ?? Error)(value.message), { stack: value.stack });
  return BOXES.some((Box) => value instanceof Box) ? Object(value.valueOf()) : {};
}

export function structuredClone(original) {
  const copies = new Map();

  function clone(value) {
    if (typeof value === "function" || typeof value === "symbol" || UNCLONEABLE.some((Kind) => value instanceof Kind)) {
      throw new DOMException(`${String(value).slice(0, 80)} could not be cloned.`, "DataCloneError");
    }
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    const copy = shell(value, clone);
    copies.set(value, copy);
    if (copy instanceof Map) for (const [key, item] of value) copy.set(clone(key), clone(item));
    else if (copy instanceof Set) for (const item of value) copy.add(clone(item));
    else if (copy instanceof Error && "cause" in value) copy.cause = clone(value.cause);
    else if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
      for (const [key, item] of Object.entries(value)) {
        Object.defineProperty(copy, key, { value: clone(item), writable: true, enumerable: true, configurable: true });
      }
    }
    return copy;
  }

  return clone(original);
}
