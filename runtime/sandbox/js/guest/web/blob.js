import { concat, decode, encode, isBinary, toBytes } from "../host.js";
import { crypto } from "./crypto.js";
import { Pairs, VALUE } from "./pairs.js";

export const BYTES = Symbol("bytes");

export class Blob {
  constructor(parts = [], { type = "" } = {}) {
    const bytes = (part) => (part instanceof Blob ? part[BYTES] : isBinary(part) ? toBytes(part) : encode(`${part}`));
    this[BYTES] = concat(Array.from(parts, bytes));
    this.type = /^[ -~]*$/.test(type) ? `${type}`.toLowerCase() : "";
  }

  get size() {
    return this[BYTES].length;
  }

  slice(start, end, type) {
    return new Blob([this[BYTES].subarray(start, end)], { type });
  }

  async text() {
    return decode(this[BYTES]);
  }

  async bytes() {
    return this[BYTES].slice();
  }

  async arrayBuffer() {
    return this[BYTES].slice().buffer;
  }
}

export class File extends Blob {
  constructor(parts, name, options) {
    super(parts, options);
    this.name = `${name}`;
  }
}

export class FormData extends Pairs {
  [VALUE](value, name) {
    if (!(value instanceof Blob)) return super[VALUE](value);
    return new File([value], name ?? value.name ?? "blob", { type: value.type });
  }
}

/** A form as a multipart body, and its content type. */
export function multipart(form) {
  const boundary = `toolcrib-${crypto.randomUUID()}`;
  const quoted = (text) => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const parts = [...form].flatMap(([name, value]) => {
    let head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}`;
    if (value instanceof File) {
      head += `; filename=${quoted(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}`;
    } else value = value.replace(/\r\n?|\n/g, "\r\n");
    return [`${head}\r\n\r\n`, value, "\r\n"];
  });
  return [new Blob([...parts, `--${boundary}--\r\n`])[BYTES], `multipart/form-data; boundary=${boundary}`];
}
