import { host } from "../host.js";
import { compileScript } from "../program.js";
import buffer from "./buffer.js";
import promises from "./fs-promises.js";
import fs from "./fs.js";
import path from "./path.js";
import process from "./process.js";

const BUILT_IN = { buffer, fs, "fs-promises": promises, path, process };
const loaded = new Map();
let main;

export function load(name, isMain) {
  if (name.startsWith("toolcrib:")) return BUILT_IN[path.basename(name, ".js")] ?? {};
  if (loaded.has(name)) return loaded.get(name).exports;
  const filename = `/package/${name}`;
  const module = { id: filename, filename, path: path.dirname(filename), exports: {}, loaded: false };
  if (isMain) main = module;
  const find = (specifier) => host(["require", name, `${specifier}`]).value;
  const require = Object.assign((specifier) => load(find(specifier)), { main, resolve: (each) => `/package/${find(each)}` });
  loaded.set(name, module);
  try {
    compileScript(name).call(module.exports, module.exports, require, module, filename, module.path);
  } catch (error) {
    loaded.delete(name);
    throw error;
  }
  module.loaded = true;
  return module.exports;
}
