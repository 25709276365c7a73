import { concat, decode, EMPTY, encode, host, toBytes } from "../host.js";

const LABELS = { utf8: "utf-8", "utf-16": "utf-16le", sjis: "shift_jis", gb2312: "gbk" };
for (const label of ["latin1", "iso-8859-1", "ascii", "us-ascii", "cp1252"]) LABELS[label] = "windows-1252";

export class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return encode(`${text}`);
  }

  encodeInto(text, target) {
    const bytes = this.encode(text);
    let written = Math.min(bytes.length, target.length);
    while (written < bytes.length && (bytes[written] & 0xc0) === 0x80) written--;
    target.set(bytes.subarray(0, written));
    return { read: decode(bytes.subarray(0, written)).length, written };
  }
}

export class TextDecoder {
  #unfinished = EMPTY;
  #started = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    label = `${label}`.trim().toLowerCase();
    Object.assign(this, { encoding: LABELS[label] ?? label, fatal: !!fatal, ignoreBOM: !!ignoreBOM });
    if (this.encoding !== "utf-8") this.decode();
  }

  decode(input = EMPTY, { stream = false } = {}) {
    const bytes = this.#unfinished.length ? concat([this.#unfinished, toBytes(input)]) : toBytes(input);
    const atStart = !this.#started;
    let text;
    this.#unfinished = EMPTY;
    if (this.encoding === "utf-8" && !stream) text = decode(bytes, this.fatal);
    else {
      const { value, body } = host(["decode", this.encoding, this.fatal, !stream], bytes);
      this.#unfinished = bytes.slice(bytes.length - value);
      text = decode(body);
    }
    this.#started = stream && (this.#started || text !== "");
    return atStart && !this.ignoreBOM && text[0] === "\ufeff" ? text.slice(1) : text;
  }
}
