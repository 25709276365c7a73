// fetch and its classes. A body arrives whole.

import { decode, EMPTY, encode, isBinary, stringify, toBytes, toError } from "../host.js";
import { parse } from "../json.js";
import { request } from "../loop.js";
import { Blob, BYTES, FormData, multipart } from "./blob.js";
import { Headers } from "./headers.js";
import { LIST } from "./pairs.js";
import { URL, URLSearchParams } from "./url.js";

const CONTENT = Symbol("content");
const HEADERS = Symbol("headers");

/** A body as a string or bytes, and the content type that goes with it. */
function extract(body) {
  if (typeof body === "string") return [body, "text/plain;charset=UTF-8"];
  if (isBinary(body)) return [toBytes(body).slice()];
  if (body instanceof Blob) return [body[BYTES], body.type];
  if (body instanceof FormData) return multipart(body);
  if (body instanceof URLSearchParams) return [`${body}`, "application/x-www-form-urlencoded;charset=UTF-8"];
  return extract(`${body}`);
}

/** Names in lower case, and values. The host checks them, and for most requests no Headers object is ever needed. */
function headerList(init) {
  if (init == null) return [];
  if (init[Symbol.iterator]) return new Headers(init)[LIST];
  const list = Object.entries(init);
  for (const pair of list) {
    pair[0] = pair[0].toLowerCase();
    pair[1] = `${pair[1]}`;
  }
  return list;
}

function take(message) {
  if (message.bodyUsed) throw new TypeError("The body has already been read.");
  message.bodyUsed = message[CONTENT] !== null;
  return message[CONTENT] ?? EMPTY;
}

function takeText(message) {
  const content = take(message);
  const text = typeof content === "string" ? content : decode(content);
  return text[0] === "\ufeff" ? text.slice(1) : text;
}

class Message {
  #headers;

  constructor(body, headers) {
    this.bodyUsed = false;
    this[HEADERS] = headerList(headers);
    this[CONTENT] = null;
    if (body == null) return;
    const [content, type] = extract(body);
    this[CONTENT] = content;
    if (type && !this[HEADERS].some((pair) => pair[0] === "content-type")) this[HEADERS].push(["content-type", type]);
  }

  get headers() {
    if (!this.#headers) {
      this.#headers = new Headers(this[HEADERS]);
      Object.defineProperty(this, HEADERS, { get: () => this.#headers[LIST] });
    }
    return this.#headers;
  }

  /** Enough of a stream to read the body from, in one chunk. */
  get body() {
    if (this[CONTENT] === null) return null;
    const read = async () => (this.bodyUsed ? { done: true } : { done: false, value: await this.bytes() });
    const cancel = async () => void (this.bodyUsed = true);
    return { cancel, getReader: () => ({ read, cancel, releaseLock() {} }), [Symbol.asyncIterator]: () => ({ next: read }) };
  }

  async text() {
    return takeText(this);
  }

  async json() {
    return parse(takeText(this));
  }

  async bytes() {
    const content = take(this);
    return typeof content === "string" ? encode(content) : content.slice();
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }

  async blob() {
    return new Blob([take(this)], { type: this.headers.get("content-type") ?? "" });
  }

  clone() {
    if (this.bodyUsed) throw new TypeError("The body has already been read.");
    const copy = this instanceof Request ? new Request(this.url) : new Response();
    return Object.assign(copy, this, { [HEADERS]: this[HEADERS].map((pair) => [...pair]) });
  }
}

export class Request extends Message {
  constructor(input, init) {
    const base = input instanceof Request ? input : undefined;
    super(init?.body, init?.headers ?? base?.[HEADERS]);
    if (base && this[CONTENT] === null && base[CONTENT] !== null) this[CONTENT] = take(base);
    this.url = base?.url ?? `${input}`.toWellFormed();
    this.method = `${init?.method ?? base?.method ?? "GET"}`.toUpperCase();
    this.redirect = init?.redirect ?? base?.redirect ?? "follow";
    this.signal = init?.signal ?? base?.signal ?? null;
    if (this[CONTENT] !== null && (this.method === "GET" || this.method === "HEAD")) {
      throw new TypeError(`A ${this.method} request can't have a body.`);
    }
  }
}

export class Response extends Message {
  constructor(body, init) {
    super(body, init?.headers);
    this.status = Number(init?.status ?? 200);
    if (!(this.status >= 200 && this.status <= 599)) throw new RangeError("A status must be from 200 to 599.");
    this.statusText = `${init?.statusText ?? ""}`;
    this.url = "";
    this.redirected = false;
  }

  get ok() {
    return this.status >= 200 && this.status < 300;
  }

  static json(value, init) {
    return new Response(new Blob([stringify(value)], { type: "application/json" }), init);
  }

  static redirect(url, status = 302) {
    return new Response(null, { status, headers: { location: new URL(url).href } });
  }
}

export function fetch(input, init) {
  // Made now, because only now does the stack show the line that asked.
  const origin = new Error();
  return new Promise((resolve, reject) => {
    const outgoing = new Request(input, init);
    const { signal } = outgoing;
    signal?.throwIfAborted();
    const head = [outgoing.method, outgoing.url, outgoing[HEADERS], outgoing.redirect];
    const cancel = request(head, outgoing[CONTENT] ?? "", ({ value, body }) => {
      if (value.error) return reject(Object.assign(toError(value.error), { stack: origin.stack }));
      const response = new Response();
      [response.status, response.statusText, response[HEADERS], response.url, response.redirected] = value.response;
      response[CONTENT] = body ?? EMPTY;
      resolve(response);
    });
    signal?.addEventListener("abort", () => {
      cancel();
      reject(signal.reason);
    });
  });
}
