// Strings are always shown whole: a secret cut in two would get past redaction.

import { host, stringify } from "../host.js";

const MOST_DEPTH = 5;
const MOST_ITEMS = 100;

function list(items, show, open, close) {
  const shown = items.slice(0, MOST_ITEMS).map(show);
  if (items.length > MOST_ITEMS) shown.push(`... ${items.length - MOST_ITEMS} more`);
  return shown.length ? `${open} ${shown.join(", ")} ${close}` : open + close;
}

export function inspect(value, parents = []) {
  if (typeof value === "string") return stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function: ${value.name || "anonymous"}]`;
  if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
  if (value instanceof Error || value instanceof DOMException) return `${value.name}: ${value.message}`;
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (parents.includes(value)) return "[Circular]";
  const kind = value[Symbol.toStringTag] ?? value.constructor?.name ?? "Object";
  if (parents.length >= MOST_DEPTH) return `[${kind}]`;
  const show = (item) => inspect(item, [...parents, value]);
  if (kind === "URL") return `URL ${show(value.href)}`;
  if (Array.isArray(value)) return list(value, show, "[", "]");
  if (ArrayBuffer.isView(value)) return `${kind}(${value.byteLength} bytes)`;
  if (value instanceof Set) return list([...value], show, "Set {", "}");
  if (value[Symbol.iterator] && value.entries) return list([...value], (pair) => pair.map(show).join(" => "), `${kind} {`, "}");
  const field = ([key, item]) => `${/^[A-Za-z_$][\w$]*$/.test(key) ? key : stringify(key)}: ${show(item)}`;
  return list(Object.entries(value), field, kind === "Object" ? "{" : `${kind} {`, "}");
}

const plain = (value) => (typeof value === "string" ? value : inspect(value));
const whole = (value) => (typeof value === "bigint" ? `${value}` : `${parseInt(value, 10)}`);
const FORMATS = { s: plain, d: (value) => `${typeof value === "bigint" ? value : Number(value)}`, i: whole, f: parseFloat, j: stringify, o: inspect, O: inspect, c: () => "" };

function format(args) {
  if (typeof args[0] === "string" && args.length > 1) {
    const template = args.shift();
    const fill = (found, letter) => (letter === "%" ? "%" : args.length ? FORMATS[letter](args.shift()) : found);
    args.unshift(template.replace(/%([sdifjoOc%])/g, fill));
  }
  return `${args.map(plain).join(" ")}\n`;
}

/** A console whose ordinary messages go to `out`. Warnings and errors always go to the call's log. */
export function makeConsole(out) {
  const counts = new Map();
  const starts = new Map();
  const log = (...args) => void out(format(args));
  const error = (...args) => void host(["log"], format(args));
  const timeLog = (label = "default") => log(`${label}: ${(performance.now() - starts.get(label)).toFixed(3)}ms`);
  return {
    ...{ log, info: log, debug: log, table: log, group: log, groupCollapsed: log, groupEnd() {} },
    ...{ error, warn: error, trace: error, timeLog, timeEnd: timeLog },
    dir: (value) => log(inspect(value)),
    assert: (condition, ...args) => void (condition || error("Assertion failed:", ...args)),
    time: (label = "default") => void starts.set(label, performance.now()),
    count: (label = "default") => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  };
}

export const console = makeConsole((text) => host(["log"], text));
