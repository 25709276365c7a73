// Sets up the globals, and takes a program through the stages that the host asks for.

import { decode, host, stringify } from "./host.js";
import { parse } from "./json.js";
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
      if (!isScript) await import(`toolcrib:link/${name}`);
      else if (program.checking) check(name);
      else exported = { default: compileScript(name) };
    } catch (error) {
      if (error !== Symbol.for("toolcrib.stop")) host(["problem", name, `${error}`, error?.stack ?? ""]);
    }
  }
}

function check(name) {
  const source = decode(host(["script", name]).body);
  if (name.endsWith(".json")) JSON.parse(parse(source.slice(source.indexOf('"'), source.lastIndexOf('"') + 1)));
  else (0, eval)(`throw Symbol.for("toolcrib.stop");${source}`);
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

// QuickJS collects when the heap is half as large again as after its last collection. Collecting now, with ballast,
// keeps a short call from having to walk the whole snapshot, and leaves the heap room to work in.
async function settle() {
  for (let ballast = [], size = 0; size < 3; size++) ballast.push({ bytes: new ArrayBuffer(1 << 17) });
}

const STAGES = [null, compile, evaluate, invoke, settle];

/** Starts a stage, or with 0 goes on with it. False once it has ended. */
export function step(stage) {
  try {
    if (stage) {
      ended = false;
      STAGES[stage]().then(() => (ended = true), report);
    } else if (ended) return false;
    else if (!turn(!node)) {
      if (!whenIdle) throw failure("no_result", "The tool is waiting for a promise that nothing can settle.");
      whenIdle();
    }
  } catch (error) {
    report(error);
  }
  return true;
}
