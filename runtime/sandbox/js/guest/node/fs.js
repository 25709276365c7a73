import { constants, sync } from "./files.js";
import promises from "./fs-promises.js";
import { later, Readable, Writable } from "./streams.js";

const fs = {
  constants,
  promises,

  existsSync(path) {
    try {
      return Boolean(sync.stat(path));
    } catch {
      return false;
    }
  },

  createReadStream(path, options) {
    return new Readable(() => sync.readFile(options?.fd ?? path)).setEncoding(options?.encoding ?? (typeof options === "string" && options));
  },

  createWriteStream(path, options) {
    const fd = options?.fd ?? sync.open(path, options?.flags ?? "w");
    return new Writable((data) => sync.writeFile(fd, data), () => sync.close(fd));
  },
};

for (const [name, action] of Object.entries(sync)) {
  fs[`${name}Sync`] = action;
  fs[name] = (...args) => {
    const callback = args.pop();
    let outcome;
    try {
      outcome = [null, action(...args)];
    } catch (error) {
      outcome = [error];
    }
    later(callback, ...outcome);
  };
}

export default fs;
export { constants, promises };
export const { existsSync, createReadStream, createWriteStream } = fs;
export const { access, appendFile, close, copyFile, fstat, fsync, ftruncate, lstat, mkdir, mkdtemp, open, read } = fs;
export const { readdir, readFile, realpath, rename, rm, rmdir, stat, truncate, unlink, write, writeFile } = fs;
export const { accessSync, appendFileSync, closeSync, copyFileSync, fstatSync, fsyncSync, ftruncateSync } = fs;
export const { lstatSync, mkdirSync, mkdtempSync, openSync, readSync, readdirSync, readFileSync, realpathSync } = fs;
export const { renameSync, rmSync, rmdirSync, statSync, truncateSync, unlinkSync, writeSync, writeFileSync } = fs;
