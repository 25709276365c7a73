// Events, as far as AbortSignal needs them.

import { timerFunctions } from "../loop.js";

export class Event {
  constructor(type) {
    this.type = `${type}`;
    this.target = null;
  }
}

export class EventTarget {
  #listeners = [];

  addEventListener(type, listener, options) {
    if (listener && this.#find(type, listener) < 0) this.#listeners.push({ type, listener, once: options?.once });
  }

  removeEventListener(type, listener) {
    const index = this.#find(type, listener);
    if (index >= 0) this.#listeners.splice(index, 1);
  }

  dispatchEvent(event) {
    event.target = this;
    this[`on${event.type}`]?.(event);
    for (const { type, listener, once } of [...this.#listeners]) {
      if (type !== event.type) continue;
      if (once) this.removeEventListener(type, listener);
      if (typeof listener === "function") listener.call(this, event);
      else listener.handleEvent(event);
    }
    return true;
  }

  #find(type, listener) {
    return this.#listeners.findIndex((entry) => entry.type === type && entry.listener === listener);
  }
}

function abort(signal, reason = new DOMException("This operation was aborted", "AbortError")) {
  if (!signal.aborted) Object.assign(signal, { aborted: true, reason }).dispatchEvent(new Event("abort"));
  return signal;
}

export class AbortSignal extends EventTarget {
  aborted = false;
  reason = undefined;
  onabort = null;

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }

  static abort(reason) {
    return abort(new AbortSignal(), reason);
  }

  static timeout(milliseconds) {
    const signal = new AbortSignal();
    const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
    timerFunctions.setTimeout(abort, milliseconds, signal, reason).unref();
    return signal;
  }

  static any(signals) {
    const combined = new AbortSignal();
    for (const signal of signals) {
      if (signal.aborted) return abort(combined, signal.reason);
      signal.addEventListener("abort", () => abort(combined, signal.reason));
    }
    return combined;
  }
}

export class AbortController {
  signal = new AbortSignal();

  abort(reason) {
    abort(this.signal, reason);
  }
}
