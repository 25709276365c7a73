import { LIST, NAME, Pairs, pairsOf, VALUE } from "./pairs.js";

const TOKEN = /^[-!#$%&'*+.^_`|~0-9A-Za-z]+$/;
const BREAK = /[\0\r\n]/;

export class Headers extends Pairs {
  constructor(init) {
    super();
    if (init != null) for (const [name, value] of pairsOf(init)) this.append(name, value);
  }

  [NAME](name) {
    if (!TOKEN.test(name)) throw new TypeError(`"${name}" is not a valid header name.`);
    return `${name}`.toLowerCase();
  }

  [VALUE](value) {
    value = `${value}`.trim();
    if (BREAK.test(value)) throw new TypeError("A header's value can't hold a line break or NUL.");
    return value;
  }

  get(name) {
    const values = this.getAll(name);
    return values.length ? values.join(", ") : null;
  }

  getSetCookie() {
    return this.getAll("set-cookie");
  }

  entries() {
    const names = [...new Set(this[LIST].map((pair) => pair[0]))].sort();
    const values = (name) => (name === "set-cookie" ? this.getAll(name) : [this.get(name)]);
    return names.flatMap((name) => values(name).map((value) => [name, value])).values();
  }

  get [Symbol.toStringTag]() {
    return "Headers";
  }
}
