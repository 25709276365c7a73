// Runs a script as Node would: until nothing is left to happen.

import { host } from "../host.js";
import { failure, report } from "../program.js";
import { makeConsole } from "../web/console.js";
import { Buffer } from "./buffer.js";
import { load } from "./commonjs.js";
import process from "./process.js";

Object.assign(globalThis, { Buffer, process, global: globalThis, console: makeConsole((text) => process.stdout.write(text)) });

let evaluating = false;

export function uncaught(error, isRejection) {
  if (!(isRejection && process.emit("unhandledRejection", error)) && !process.emit("uncaughtException", error)) report(error);
}

export async function run(entry, isScript) {
  const { argv, environment } = host(["input"]).value;
  process.argv.push(...argv);
  Object.assign(process.env, environment);
  evaluating = true;
  try {
    await (isScript ? load(entry, true) && undefined : import(`toolcrib:file/${entry}`));
  } catch (error) {
    uncaught(error);
  }
  evaluating = false;
  await new Promise(() => {});
}

export function end() {
  if (evaluating) throw failure("no_result", "The script is waiting for a promise that nothing can settle.");
  process.exit();
}
