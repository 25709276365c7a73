// The synchronous functions of `fs`, from which its other two styles are made.

import { host } from "../host.js";
import { URL } from "../web/url.js";
import { Buffer, wrap } from "./buffer.js";
import { dirname, join, resolve } from "./path.js";
import { toBuffer } from "./streams.js";

const STANDARD = { "/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2 };

const name = (path) => (path instanceof URL ? decodeURIComponent(path.pathname) : path instanceof Buffer ? `${path}` : path);
const optionsOf = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));
const position = (at) => (at == null || at < 0 ? null : Number(at));

function system(syscall, subject, args = [], body) {
  subject = name(subject);
  try {
    return host([syscall, subject, ...args], body);
  } catch (error) {
    if (!error.code) throw error;
    const path = typeof subject === "string" ? subject : undefined;
    throw Object.assign(error, { syscall, path, message: `${error.message}, ${syscall}${path ? ` '${path}'` : ""}` });
  }
}

class Entry {
  #kind;

  constructor(kind, fields) {
    this.#kind = kind;
    Object.assign(this, fields);
  }

  isFile() {
    return this.#kind === "file";
  }

  isDirectory() {
    return this.#kind === "folder";
  }

  isFIFO() {
    return this.#kind === "stream";
  }

  isSymbolicLink() {
    return false;
  }
}

function unlessMissing(action) {
  try {
    return action();
  } catch (error) {
    if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
  }
}

function using(file, flag, action) {
  const given = typeof file === "number" ? file : STANDARD[name(file)];
  const fd = given ?? sync.open(file, flag);
  try {
    return action(fd);
  } finally {
    if (given === undefined) sync.close(fd);
  }
}

export const sync = {
  open(path, flag = "r") {
    if (!/^[rwa][xs]?\+?$/.test(flag)) throw new TypeError(`The flag ${flag} is not supported: use a string such as "w".`);
    const has = (letter) => flag.includes(letter);
    const flags = { read: has("r") || has("+"), write: !has("r") || has("+"), create: !has("r") };
    return STANDARD[name(path)] ?? system("open", path, [{ ...flags, exclusive: has("x"), truncate: has("w"), append: has("a") }]).value;
  },

  close: (fd) => void system("close", fd),

  read(fd, buffer, offset, length, at) {
    if (typeof offset === "object") ({ offset, length, position: at } = offset ?? {});
    offset ??= 0;
    return wrap(system("read", fd, [length ?? buffer.byteLength - offset, position(at)]).body).copy(toBuffer(buffer), offset);
  },

  write(fd, data, ...rest) {
    if (typeof data === "string") return system("write", fd, [position(rest[0])], toBuffer(data, rest[1])).value;
    const [offset = 0, length = Infinity, at] = rest;
    return system("write", fd, [position(at)], toBuffer(data).subarray(offset, offset + length)).value;
  },

  readFile(file, options) {
    const { encoding, flag } = optionsOf(options);
    const data = using(file, flag, (fd) => {
      const parts = [];
      do parts.push(wrap(system("read", fd, [2 ** 24, null]).body));
      while (parts.at(-1).length === 2 ** 24);
      return parts.length > 1 ? Buffer.concat(parts) : parts[0];
    });
    return encoding ? data.toString(encoding) : data;
  },

  writeFile(file, data, options) {
    const { encoding, flag = "w" } = optionsOf(options);
    const bytes = toBuffer(data, encoding);
    using(file, flag, (fd) => {
      for (let at = 0; at < bytes.length; ) at += sync.write(fd, bytes, at, 2 ** 24);
    });
  },

  appendFile: (file, data, options) => sync.writeFile(file, data, { flag: "a", ...optionsOf(options) }),
  copyFile: (from, to) => sync.writeFile(to, sync.readFile(from)),
  ftruncate: (fd, size = 0) => void system("ftruncate", fd, [size]),
  truncate: (path, size) => using(path, "r+", (fd) => sync.ftruncate(fd, size)),
  fsync: (fd) => void sync.stat(fd),
  rename: (from, to) => void system("rename", from, [name(to)]),
  unlink: (path) => void system("unlink", path),
  rmdir: (path, options) => void (options?.recursive ? sync.rm(path, options) : system("rmdir", path)),
  realpath: (path) => sync.stat(path) && resolve(name(path)),
  lstat: (path, options) => sync.stat(path, options),
  fstat: (fd) => sync.stat(fd),

  stat(file, options) {
    if (options?.throwIfNoEntry === false) return unlessMissing(() => sync.stat(file));
    const { kind, size, ino, ms, writable } = system("stat", file).value;
    const mode = (kind === "folder" ? 0o40555 : 0o100444) | (writable ? 0o200 : 0);
    return new Entry(kind, { size, ino, mode, mtimeMs: ms, ctimeMs: ms, mtime: new Date(ms), ctime: new Date(ms) });
  },

  access(path, mode = 0) {
    if (!(sync.stat(path).mode & 0o200) && mode & 2) {
      throw Object.assign(new Error(`EROFS: read-only file system, access '${name(path)}'`), { code: "EROFS" });
    }
  },

  readdir(path, options) {
    const { withFileTypes, recursive } = optionsOf(options);
    return system("scandir", path).value.flatMap(([entry, kind]) => {
      const inner = recursive && kind === "folder" ? sync.readdir(join(name(path), entry), options) : [];
      if (withFileTypes) return [new Entry(kind, { name: entry, parentPath: name(path) }), ...inner];
      return [entry, ...inner.map((each) => join(entry, each))];
    });
  },

  mkdir(path, options) {
    if (options?.recursive) {
      if (unlessMissing(() => sync.stat(path))?.isDirectory()) return;
      sync.mkdir(dirname(resolve(name(path))), options);
    }
    system("mkdir", path);
  },

  mkdtemp(prefix) {
    const path = name(prefix) + Math.random().toString(36).slice(2, 8);
    sync.mkdir(path);
    return path;
  },

  rm(path, options) {
    const found = options?.force ? unlessMissing(() => sync.stat(path)) : sync.stat(path);
    if (found?.isDirectory() && options?.recursive) {
      for (const entry of sync.readdir(path)) sync.rm(join(name(path), entry), options);
      sync.rmdir(path);
    } else if (found) sync.unlink(path);
  },
};

export const constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4 };
