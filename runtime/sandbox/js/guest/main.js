// Sets up the globals, and takes a program through the stages that the host asks for.

import { host, stringify } from "./host.js";
import { timerFunctions, turn } from "./loop.js";
import { call, compileScript, failure, finish, gateway, report } from "./program.js";
import { runModule } from "./tools.js";
import { AbortController, AbortSignal, Event, EventTarget } from "./web/abort.js";
import { Blob, File, FormData } from "./web/blob.js";
import { structuredClone } from "./web/clone.js";
import { console, inspect } from "./web/console.js";
import { crypto, CryptoKey, random } from "./web/crypto.js";
import { TextDecoder, TextEncoder } from "./web/encoding.js";
import { fetch, Request, Response } from "./web/fetch.js";
import { Headers } from "./web/headers.js";
import { URL, URLSearchParams } from "./web/url.js";

Object.assign(globalThis, timerFunctions, { AbortController, AbortSignal, Event, EventTarget, Blob, File, FormData });
Object.assign(globalThis, { structuredClone, console, crypto, CryptoKey, TextDecoder, TextEncoder, URL, URLSearchParams });
Object.assign(globalThis, { fetch, Request, Response, Headers, gateway, self: globalThis });
Math.random = random;
Error.stackTraceLimit = 40;

const elapsed = performance.now.bind(performance);
let timeOrigin;
globalThis.performance = {
  now: elapsed,
  get timeOrigin() {
    return (timeOrigin ??= Date.now() - elapsed());
  },
};

let program, exported, node;
let ended = true;
let whenIdle;

async function compile() {
  program = host(["program"]).value;
  if (program.kind === "node" && !program.checking) node = await import("toolcrib:node/main.js");
  if (program.kind === "javascript") {
    let input;
    Object.defineProperty(globalThis, "input", {
      get: () => (input ??= { request: call() }),
      set: (value) => (input = value),
      configurable: true,
    });
  }
  for (const [name, isScript] of program.files) {
    try {
      if (program.checking && name.endsWith(".json")) compileScript(name)(null, null, {});
      else if (!isScript) await import(`toolcrib:link/${name}`);
      else exported = { default: compileScript(name) };
    } catch (error) {
      if (error !== Symbol.for("toolcrib.stop")) host(["problem", name, `${error}`, error?.stack ?? ""]);
    }
  }
}

async function evaluate() {
  exported = await import(`toolcrib:file/${program.entry}`);
}

async function runBody() {
  const value = await exported.default.call(undefined);
  if (value === undefined) throw failure("no_result", "The tool returned nothing. Return its result.");
  if (value?.ok === true && value.userInputRequest != null) return finish(value.userInputRequest, true);
  if (value?.ok === true && "data" in value) return finish(value.data ?? null);
  if (value?.ok !== false || !("error" in value)) return finish(value);
  const { error } = value;
  if (error instanceof Error) throw error;
  const message = typeof error === "string" ? error : (error?.message ?? stringify(error) ?? inspect(error));
  throw failure(null, `${message}`);
}

function invoke() {
  if (program.kind === "javascript") return runBody();
  if (program.kind === "module") return runModule(exported, (callback) => (whenIdle = callback));
  whenIdle = node.end;
  return node.run(program.entry, program.files.at(-1)[1]);
}

const STAGES = [null, compile, evaluate, invoke];
const rejections = new Map();

function idle() {
  // A rejection that nobody handled is the likely reason for having come to a stop.
  for (const reason of rejections.values()) throw reason;
  if (!whenIdle) throw failure("no_result", "The tool is waiting for a promise that nothing can settle.");
  whenIdle();
}

/** Starts a stage, or with 0 goes on with it, and is false once it has ended. With -1, notes a rejection. */
export function step(stage, promise, reason, handled) {
  try {
    if (stage < 0) {
      if (handled) rejections.delete(promise);
      else rejections.set(promise, reason);
    } else if (stage) {
      ended = false;
      STAGES[stage]().then(() => (ended = true), report);
    } else if (ended) {
      rejections.clear();
      return false;
    } else if (node && rejections.size) {
      const reasons = new Set(rejections.values());
      rejections.clear();
      for (const each of reasons) node.uncaught(each, true);
    } else if (!turn(!node)) idle();
  } catch (error) {
    (node?.uncaught ?? report)(error);
  }
  return true;
}
