// Enough of Node's streams for standard input and output, and for files.

import { timerFunctions } from "../loop.js";
import { report } from "../program.js";
import { Buffer } from "./buffer.js";

export const later = (callback, ...args) => void timerFunctions.setImmediate(callback, ...args);
export const toBuffer = (data, encoding) => (ArrayBuffer.isView(data) ? Buffer.from(data.buffer, data.byteOffset, data.byteLength) : Buffer.from(data, encoding));

export class Emitter {
  #listeners = [];

  on(event, listener, once = false) {
    this.#listeners.push({ event, listener, once });
    return this;
  }

  addListener(event, listener) {
    return this.on(event, listener);
  }

  once(event, listener) {
    return this.on(event, listener, true);
  }

  off(event, listener) {
    this.#listeners = this.#listeners.filter((entry) => entry.event !== event || entry.listener !== listener);
    return this;
  }

  removeListener(event, listener) {
    return this.off(event, listener);
  }

  listenerCount(event) {
    return this.#listeners.filter((entry) => entry.event === event).length;
  }

  emit(event, ...args) {
    const entries = this.#listeners.filter((entry) => entry.event === event);
    if (event === "error" && !entries.length) report(args[0]);
    for (const { listener, once } of entries) {
      if (once) this.off(event, listener);
      listener.apply(this, args);
    }
    return entries.length > 0;
  }
}

/** Delivers all that `load` gives, as one chunk. */
export class Readable extends Emitter {
  #load;
  #encoding;
  #started = false;

  constructor(load) {
    super();
    this.#load = load;
  }

  setEncoding(encoding) {
    this.#encoding = encoding;
    return this;
  }

  read() {
    const data = this.#load();
    this.#load = () => Buffer.alloc(0);
    return !data.length ? null : this.#encoding ? data.toString(this.#encoding) : data;
  }

  on(event, listener, once) {
    if (event === "data" || event === "readable") this.resume();
    return super.on(event, listener, once);
  }

  resume() {
    if (!this.#started) later(() => this.#flow());
    this.#started = true;
    return this;
  }

  #flow() {
    let chunk;
    try {
      if (!this.emit("readable")) chunk = this.read();
    } catch (error) {
      if (!error?.syscall) throw error;
      return this.emit("error", error);
    }
    if (chunk) this.emit("data", chunk);
    later(() => ["end", "close"].forEach((event) => this.emit(event)));
  }

  pause() {
    return this;
  }

  pipe(target) {
    this.on("data", (chunk) => target.write(chunk)).on("end", () => target.end());
    return target;
  }

  async toArray() {
    return [this.read()].filter(Boolean);
  }

  async *[Symbol.asyncIterator]() {
    yield* await this.toArray();
  }
}

export class Writable extends Emitter {
  #write;
  #close;

  constructor(write, close) {
    super();
    this.#write = write;
    this.#close = close;
  }

  write(data, ...rest) {
    if (typeof rest.at(-1) === "function") later(rest.pop());
    this.#write(typeof data === "string" && !rest[0] ? data : toBuffer(data, rest[0]));
    return true;
  }

  end(...args) {
    if (typeof args.at(-1) === "function") this.once("finish", args.pop());
    if (args[0] != null) this.write(...args);
    this.#close?.();
    later(() => ["finish", "close"].forEach((event) => this.emit(event)));
    return this;
  }
}
