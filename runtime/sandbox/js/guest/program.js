// What every kind of program needs: its call, its secrets, and the ways in which it ends.

import { decode, host, stringify } from "./host.js";
import { parse } from "./json.js";
import { inspect } from "./web/console.js";

const scripts = new Map();
let request;

export function call() {
  if (!request) {
    const { value, body } = host(["call"]);
    request = { action: value[0], params: parse(decode(body)), context: value[1] };
  }
  return request;
}

export const gateway = Object.freeze({
  secrets: Object.freeze({ get: (name) => host(["secret", `${name}`]).value }),
  call: async (name, args = {}) => parse(decode(host(["builtin", name], stringify(args)).body)),
});

export function compileScript(name) {
  try {
    if (!scripts.has(name)) (0, eval)(decode(host(["script", name]).body));
  } catch (thrown) {
    if (typeof thrown !== "function") throw thrown;
    scripts.set(name, thrown);
  }
  return scripts.get(name);
}

class Failure extends Error {}

/** An error whose message is the whole story, and which fails the call with `code`. */
export function failure(code, message) {
  return Object.assign(new Failure(message), { code });
}

export function serialize(value) {
  let text;
  try {
    text = stringify(value);
  } catch (error) {
    throw failure("invalid_result", `The result can't be written as JSON: ${error?.message}.`);
  }
  if (text === undefined) throw failure("invalid_result", `The result can't be written as JSON: it is ${typeof value}.`);
  return text;
}

export function finish(value, isQuestion = false) {
  host(["result", isQuestion], serialize(value));
}

/** Ends the run with something that was thrown and not caught. */
export function report(error) {
  let message, stack, code;
  if (error instanceof Error || error instanceof DOMException) {
    message = error instanceof Failure || error.name === "Error" ? `${error.message}` : `${error.name}: ${error.message}`;
    stack = error.stack;
    for (let cause = error, depth = 0; cause && depth < 8; cause = cause.cause, depth++) {
      if (typeof cause.code === "string") code = cause.code;
    }
  } else message = typeof error === "string" ? error : inspect(error);
  host(["fail", (message || `${error}`).toWellFormed(), `${stack ?? ""}`.toWellFormed(), code ?? null]);
}
