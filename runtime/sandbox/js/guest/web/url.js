// URL is parsed by the host.

import { decode, host } from "../host.js";
import { CHANGED, LIST, Pairs, pairsOf } from "./pairs.js";

const PARTS = ["href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

function escape(text) {
  const percent = (found) => (found === "%20" ? "+" : `%${found.charCodeAt(0).toString(16).toUpperCase()}`);
  return encodeURIComponent(text).replace(/%20|[!'()~]/g, percent);
}

function unescape(text) {
  return text.replaceAll("+", " ").replace(/(?:%[0-9a-f]{2})+/gi, (run) => decode(Uint8Array.fromHex(run.replaceAll("%", ""))));
}

function parseQuery(text) {
  const fields = text.replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) => /^([^=]*)=?(.*)$/s.exec(field).slice(1).map(unescape));
}

export class URLSearchParams extends Pairs {
  constructor(init = "") {
    super();
    if (Object(init) !== init) this[LIST] = parseQuery(`${init}`.toWellFormed());
    else for (const [name, value] of pairsOf(init)) this.append(name, value);
  }

  get size() {
    return this[LIST].length;
  }

  sort() {
    this[LIST].sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
    this[CHANGED]();
  }

  toString() {
    return this[LIST].map((pair) => pair.map(escape).join("=")).join("&");
  }

  get [Symbol.toStringTag]() {
    return "URLSearchParams";
  }
}

const text = (value) => `${value}`.toWellFormed();
const parse = (url, base) => host(["url", text(url), base === undefined ? null : text(base)]).value;

export class URL {
  #parts;
  #params;
  #paramsChanged = false;

  constructor(url, base) {
    this.#parts = parse(url, base);
    if (!this.#parts) throw Object.assign(new TypeError(`Invalid URL: ${url}`), { code: "ERR_INVALID_URL" });
  }

  static canParse(url, base) {
    return parse(url, base) !== null;
  }

  static parse(url, base) {
    return URL.canParse(url, base) ? new URL(url, base) : null;
  }

  static {
    for (const part of PARTS) {
      Object.defineProperty(this.prototype, part, {
        enumerable: true,
        get() {
          return this.#current()[part];
        },
        set(value) {
          const parts = part === "href" ? new URL(value).#parts : host(["url", this.href, null, part, text(value)]).value;
          this.#parts = parts ?? this.#parts;
          this.#paramsChanged = false;
          if (this.#params) this.#params[LIST] = parseQuery(this.#parts.search);
        },
      });
    }
  }

  #current() {
    if (this.#paramsChanged) this.#parts = host(["url", this.#parts.href, null, "search", `${this.#params}`]).value;
    this.#paramsChanged = false;
    return this.#parts;
  }

  get origin() {
    return this.#parts.origin;
  }

  get searchParams() {
    if (!this.#params) {
      this.#params = new URLSearchParams(this.search);
      this.#params[CHANGED] = () => (this.#paramsChanged = true);
    }
    return this.#params;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }

  get [Symbol.toStringTag]() {
    return "URL";
  }
}
