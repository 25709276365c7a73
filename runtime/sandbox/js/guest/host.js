// The way out of the guest, and the conversions that are done in native code.

const { relay, encode: nativeEncode, decode: nativeDecode, longNumber } = globalThis;
for (const name of ["relay", "encode", "decode", "longNumber"]) delete globalThis[name];

export const { stringify, parse: roughParse } = JSON;
export { longNumber };
export const EMPTY = new Uint8Array(0);

const STANDARD_ERRORS = { Error, TypeError, RangeError };

export function toError({ name, message, code }) {
  const Kind = STANDARD_ERRORS[name];
  if (!Kind) return new DOMException(message, name);
  const error = new Kind(message);
  if (code) error.code = code;
  return error;
}

/** Asks the host. `head` is an operation and its arguments; `body` is a string or a Uint8Array. */
export function host(head, body = "") {
  const reply = relay(stringify(head), typeof body === "string" ? body.toWellFormed() : body);
  if (reply.error) throw toError(reply.error);
  return reply;
}

export function encode(text) {
  return text ? nativeEncode(text.toWellFormed()) : new Uint8Array(0);
}

/** UTF-8 to text. Only the host can repair, or with `fatal` refuse, bytes that are not valid. */
export function decode(bytes, fatal = false) {
  if (!bytes?.length) return "";
  try {
    return nativeDecode(bytes);
  } catch {
    return nativeDecode(host(["decode", "utf-8", fatal, true], bytes).body);
  }
}

export function isBinary(value) {
  return value instanceof ArrayBuffer || ArrayBuffer.isView(value);
}

/** A view, not a copy. */
export function toBytes(value) {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  throw new TypeError("Expected an ArrayBuffer, a typed array or a DataView.");
}

export function concat(parts) {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  parts.reduce((offset, part) => (whole.set(part, offset), offset + part.length), 0);
  return whole;
}
