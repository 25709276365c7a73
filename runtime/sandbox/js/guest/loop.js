// The event loop: timers, and requests that are waiting for the host.

import { host } from "./host.js";

const now = performance.now.bind(performance);
const timers = new Map();
const queue = []; // the timers again, with the next one due last
const requests = new Map();
const unsent = [];
let lastId = 0;

class Timeout {
  #id = ++lastId;
  referenced = true;

  constructor(callback, delay, args, repeats) {
    if (typeof callback !== "function") throw new TypeError("A timer's callback must be a function.");
    Object.assign(this, { callback, args, repeats, delay: delay >= 1 ? Number(delay) : 0 });
    this.refresh();
  }

  refresh() {
    clear(this);
    this.due = now() + this.delay;
    queue.splice(place(this.due), 0, this);
    timers.set(this.#id, this);
    return this;
  }

  ref() {
    return Object.assign(this, { referenced: true });
  }

  unref() {
    return Object.assign(this, { referenced: false });
  }

  hasRef() {
    return this.referenced;
  }

  [Symbol.toPrimitive]() {
    return this.#id;
  }
}

function place(due) {
  let low = 0;
  for (let high = queue.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (queue[middle].due > due) low = middle + 1;
    else high = middle;
  }
  return low;
}

function clear(handle) {
  const timer = timers.get(Number(handle));
  if (!timer) return;
  timers.delete(Number(handle));
  queue.splice(queue.indexOf(timer, place(timer.due)), 1);
}

export const timerFunctions = {
  setTimeout: (callback, delay, ...args) => new Timeout(callback, delay, args, false),
  setInterval: (callback, delay, ...args) => new Timeout(callback, delay, args, true),
  setImmediate: (callback, ...args) => new Timeout(callback, 0, args, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};

/** Sends a request once the running code has paused. `settle` gets the host's reply. Returns a way to cancel. */
export function request(head, body, settle) {
  const key = ++lastId;
  requests.set(key, settle);
  unsent.push([key, ["fetch", key, ...head], body]);
  return () => requests.delete(key) && host(["cancel", key]);
}

function deliver(key, reply) {
  const settle = requests.get(key);
  requests.delete(key);
  settle?.(reply);
}

function send(wait) {
  const [key, head, body] = unsent.shift();
  if (!requests.has(key)) return;
  if (wait !== undefined) head.push(wait);
  let reply;
  try {
    reply = host(head, body);
  } catch (error) {
    return deliver(key, { value: { error } });
  }
  if (reply.value) deliver(reply.value.key, reply);
}

/** Does the next thing, waiting for it if need be. False if nothing is left that could happen. */
export function turn(unreferencedCount) {
  const timer = queue.at(-1);
  const wait = timer ? Math.max(0, timer.due - now()) : null;
  if (unsent.length) {
    send(unsent.length === 1 ? wait : undefined);
    return true;
  }
  if (!requests.size && !(unreferencedCount ? timer : queue.some((each) => each.referenced))) return false;
  if (wait !== 0 || requests.size) {
    const reply = host(["wait", wait]);
    if (reply.value) {
      deliver(reply.value.key, reply);
      return true;
    }
  }
  if (timer.repeats) timer.refresh();
  else clear(timer);
  timer.callback(...timer.args);
  return true;
}
