// The list of names and values that URLSearchParams, FormData and Headers each are.

export const LIST = Symbol("list");
export const NAME = Symbol("name");
export const VALUE = Symbol("value");
export const CHANGED = Symbol("changed");

/** The pairs in an iterable of pairs, or in a plain object. */
export function pairsOf(init) {
  if (!init[Symbol.iterator]) return Object.entries(init);
  return Array.from(init, (pair) => {
    if ((pair = [...pair]).length !== 2) throw new TypeError("Each entry must be a name and a value.");
    return pair;
  });
}

export class Pairs {
  [LIST] = [];

  [NAME](name) {
    return `${name}`.toWellFormed();
  }

  [VALUE](value) {
    return `${value}`.toWellFormed();
  }

  [CHANGED]() {}

  append(name, value, extra) {
    this[LIST].push([this[NAME](name), this[VALUE](value, extra)]);
    this[CHANGED]();
  }

  set(name, value, extra) {
    const pair = [this[NAME](name), this[VALUE](value, extra)];
    const first = this[LIST].findIndex(([key]) => key === pair[0]);
    this[LIST] = this[LIST].filter(([key]) => key !== pair[0]);
    this[LIST].splice(first < 0 ? Infinity : first, 0, pair);
    this[CHANGED]();
  }

  delete(name, value) {
    name = this[NAME](name);
    this[LIST] = this[LIST].filter((pair) => pair[0] !== name || (value !== undefined && pair[1] !== `${value}`));
    this[CHANGED]();
  }

  getAll(name) {
    name = this[NAME](name);
    return this[LIST].filter((pair) => pair[0] === name).map((pair) => pair[1]);
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  has(name, value) {
    return this.getAll(name).some((each) => value === undefined || each === `${value}`);
  }

  entries() {
    return this[LIST].map((pair) => [...pair]).values();
  }

  keys() {
    return this.entries().map((pair) => pair[0]);
  }

  values() {
    return this.entries().map((pair) => pair[1]);
  }

  forEach(callback, self) {
    for (const [name, value] of this.entries()) callback.call(self, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}
