import { concat, decode, EMPTY, encode } from "../host.js";

const ALIASES = { "utf-8": "utf8", binary: "latin1", "utf-16le": "utf16le", ucs2: "utf16le", "ucs-2": "utf16le" };

function fromBase64(text) {
  const digits = text.split("=")[0].replaceAll("-", "+").replaceAll("_", "/").replace(/[^A-Za-z0-9+/]/g, "");
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

function fromCodes(codes) {
  let text = "";
  for (let at = 0; at < codes.length; at += 8192) text += String.fromCharCode(...codes.subarray(at, at + 8192));
  return text;
}

const toCodes = (Kind, text) => Kind.from({ length: text.length }, (_, index) => text.charCodeAt(index));

const CODECS = {
  utf8: [encode, (bytes) => decode(bytes)],
  hex: [(text) => Uint8Array.fromHex(/^(?:[0-9a-f]{2})*/i.exec(text)[0]), (bytes) => bytes.toHex()],
  base64: [fromBase64, (bytes) => bytes.toBase64()],
  base64url: [fromBase64, (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true })],
  latin1: [(text) => toCodes(Uint8Array, text), fromCodes],
  ascii: [(text) => toCodes(Uint8Array, text), (bytes) => fromCodes(bytes.map((byte) => byte & 127))],
  utf16le: [
    (text) => new Uint8Array(toCodes(Uint16Array, text).buffer),
    (bytes) => fromCodes(new Uint16Array(bytes.slice().buffer, 0, bytes.length >> 1)),
  ],
};

const find = (name) => CODECS[ALIASES[(name = `${name}`.toLowerCase())] ?? name];

function codec(name) {
  const found = find(name ?? "utf8");
  if (!found) throw Object.assign(new TypeError(`Unknown encoding: ${name}`), { code: "ERR_UNKNOWN_ENCODING" });
  return found;
}

const plain = (bytes, start, end) => new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length).subarray(start, end);
const bytesOf = (value, encoding) => (typeof value === "number" ? Uint8Array.of(value) : Buffer.from(value, encoding));

/** A Buffer that shares the memory of `bytes`. */
export const wrap = (bytes = EMPTY) => new Buffer(bytes.buffer, bytes.byteOffset, bytes.length);

export class Buffer extends Uint8Array {
  static from(value, encodingOrOffset, length) {
    if (typeof value === "string") return wrap(codec(encodingOrOffset)[0](value));
    if (value instanceof ArrayBuffer) return new Buffer(value, encodingOrOffset, length);
    if (Object(value) !== value) throw new TypeError("Buffer.from needs a string, a buffer or an array.");
    return new Buffer(value.type === "Buffer" ? value.data : value);
  }

  static alloc(size, fill, encoding) {
    return fill === undefined ? new Buffer(size) : new Buffer(size).fill(fill, encoding);
  }

  static allocUnsafe(size) {
    return new Buffer(size);
  }

  static concat(parts, length) {
    const whole = concat(parts);
    return wrap(length === undefined ? whole : concat([whole, new Uint8Array(length)]).subarray(0, length));
  }

  static byteLength(value, encoding) {
    return typeof value === "string" ? Buffer.from(value, encoding).length : value.byteLength;
  }

  static isBuffer(value) {
    return value instanceof Buffer;
  }

  static isEncoding(name) {
    return Boolean(find(name));
  }

  static compare(a, b) {
    const at = a.findIndex((byte, index) => byte !== b[index]);
    return Math.sign(at < 0 || at >= b.length ? a.length - b.length : a[at] - b[at]);
  }

  compare(other) {
    return Buffer.compare(this, other);
  }

  equals(other) {
    return Buffer.compare(this, other) === 0;
  }

  toString(encoding, start, end) {
    return codec(encoding)[1](plain(this, start, end));
  }

  toJSON() {
    return { type: "Buffer", data: [...this] };
  }

  slice(start, end) {
    return this.subarray(start, end);
  }

  copy(target, at = 0, start = 0, end = this.length) {
    const part = plain(this, start, end).subarray(0, Math.max(0, target.length - at));
    target.set(part, at);
    return part.length;
  }

  write(text, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    return Buffer.from(text, encoding).copy(this, rest[0], 0, rest[1]);
  }

  fill(value, ...rest) {
    const pattern = bytesOf(value, typeof rest.at(-1) === "string" ? rest.pop() : undefined);
    const target = plain(this, ...rest);
    if (pattern.length < 2) target.fill(pattern[0]);
    else target.forEach((_, index) => (target[index] = pattern[index % pattern.length]));
    return this;
  }

  indexOf(value, start = 0, encoding) {
    if (typeof start === "string") [start, encoding] = [0, start];
    const needle = bytesOf(value, encoding);
    if (!needle.length) return Math.min(start, this.length);
    for (let at = start; (at = super.indexOf(needle[0], at)) >= 0; at++) {
      if (needle.every((byte, index) => this[at + index] === byte)) return at;
    }
    return -1;
  }

  includes(value, start, encoding) {
    return this.indexOf(value, start, encoding) >= 0;
  }
}

const NUMBERS = { Int8: 1, Uint8: 1, Int16: 2, Uint16: 2, Int32: 4, Uint32: 4, BigInt64: 8, BigUint64: 8, Float32: 4, Float64: 8 };
for (const [type, size] of Object.entries(NUMBERS)) {
  const view = (buffer) => new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
  for (const name of [{ Float32: "Float", Float64: "Double" }[type] ?? type.replace("Ui", "UI"), type]) {
    for (const order of size === 1 ? [""] : ["LE", "BE"]) {
      Buffer.prototype[`read${name}${order}`] = function (at = 0) {
        return view(this)[`get${type}`](at, order === "LE");
      };
      Buffer.prototype[`write${name}${order}`] = function (value, at = 0) {
        view(this)[`set${type}`](at, value, order === "LE");
        return at + size;
      };
    }
  }
}

export default { Buffer };
