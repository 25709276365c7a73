import { host } from "../host.js";
import { wrap } from "./buffer.js";
import { Emitter, Readable, Writable } from "./streams.js";

const output = (fd) => Object.assign(new Writable((data) => host(["write", fd, null], data)), { fd });
let folder = "/package";
let exiting = false;

export const argv = ["node"];
export const env = {};
export const platform = "linux";
export const stdin = Object.assign(new Readable(() => wrap(host(["read", 0, null, null]).body)), { fd: 0 });
export const stdout = output(1);
export const stderr = output(2);
export const cwd = () => folder;
export const nextTick = (callback, ...args) => queueMicrotask(() => callback(...args));

export function exit(code = process.exitCode) {
  process.exitCode = code;
  if (!exiting) {
    exiting = true;
    process.emit("exit", Number(code ?? 0));
  }
  host(["exit", Number(process.exitCode ?? 0) | 0]);
}

export function hrtime([seconds, nanoseconds] = [0, 0]) {
  const elapsed = Math.round(performance.now() * 1e6) - seconds * 1e9 - nanoseconds;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}

hrtime.bigint = () => BigInt(Math.round(performance.now() * 1e6));

const process = Object.assign(new Emitter(), { argv, env, platform, stdin, stdout, stderr, cwd, nextTick, exit, hrtime });
Object.assign(process, { exitCode: undefined, pid: 1, arch: "wasm32", execArgv: [], version: "", versions: {} });
process.uptime = () => performance.now() / 1000;
process.chdir = (path) => void (folder = host(["chdir", path]).value);

export default process;
