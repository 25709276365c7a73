import process from "./process.js";

export const sep = "/";
export const delimiter = ":";

function checked(path) {
  if (typeof path === "string") return path;
  throw Object.assign(new TypeError(`A path must be a string, not ${typeof path}.`), { code: "ERR_INVALID_ARG_TYPE" });
}

export const isAbsolute = (path) => checked(path).startsWith("/");

function names(path) {
  const kept = [];
  for (const name of path.split("/")) {
    if (name === ".." && kept.length && kept.at(-1) !== "..") kept.pop();
    else if (name && name !== "." && !(name === ".." && isAbsolute(path))) kept.push(name);
  }
  return kept;
}

export function normalize(path) {
  const root = isAbsolute(path) ? "/" : "";
  const rest = names(path).join("/") || (root ? "" : ".");
  return root + rest + (rest && path.endsWith("/") ? "/" : "");
}

export const join = (...paths) => normalize(paths.filter(checked).join("/"));

export function resolve(...paths) {
  paths.unshift(process.cwd());
  return `/${names(paths.slice(paths.findLastIndex(isAbsolute)).join("/")).join("/")}`;
}

export function relative(from, to) {
  const [source, target] = [names(resolve(from)), names(resolve(to))];
  while (source.length && source[0] === target[0]) [source, target].forEach((each) => each.shift());
  return [...source.map(() => ".."), ...target].join("/");
}

export function parse(path) {
  const root = isAbsolute(path) ? "/" : "";
  const trimmed = path.replace(/\/+$/, "");
  const slash = trimmed.lastIndexOf("/");
  const base = trimmed.slice(slash + 1);
  const dot = base === ".." ? 0 : base.lastIndexOf(".");
  const ext = dot > 0 ? base.slice(dot) : "";
  return { root, dir: slash > 0 ? trimmed.slice(0, slash) : root, base, ext, name: base.slice(0, base.length - ext.length) };
}

export function format({ root = "", dir = root, name = "", ext = "", base = name + ext.replace(/^(?=[^.])/, ".") }) {
  return dir && dir !== root ? `${dir}/${base}` : dir + base;
}

export const dirname = (path) => parse(path).dir || ".";
export const extname = (path) => parse(path).ext;

export function basename(path, suffix) {
  const { base } = parse(path);
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
}

export const posix = { sep, delimiter, isAbsolute, normalize, join, resolve, relative, parse, format, dirname, extname, basename };
posix.posix = posix;
export default posix;
