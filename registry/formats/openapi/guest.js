// Makes the request that operations.json describes for the action, encoded as the OpenAPI specification says.
import api from "./operations.json";

const { action, params } = input.request;
const operation = api.operations[action];

const has = (object, key) => Object.hasOwn(object, key) && object[key] !== null;
const isObject = (value) => typeof value === "object" && value !== null;
const text = (value) => (isObject(value) ? JSON.stringify(value) : String(value));
const bytes = (base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));

const escaped = (value) =>
  encodeURIComponent(text(value)).replace(/[!'()*]/g, (char) => "%" + char.charCodeAt(0).toString(16).toUpperCase());
// allowReserved. "&", "#", "=" and "+" stay escaped, or a value could add parameters of its own.
const barelyEscaped = (value) =>
  escaped(value).replace(/%(3A|2F|3F|40|21|24|27|28|29|2A|2C|3B|25(?=[0-9A-Fa-f]{2}))/g, decodeURIComponent);

/** A list's items, or an object's keys and values: joined by "=" if exploded, and one after the other if not. */
function items(value, explode, escape) {
  if (!isObject(value)) return [escape(value)];
  if (Array.isArray(value)) return value.filter((item) => item !== null).map((item) => escape(item));
  const pairs = Object.entries(value).filter(([, inner]) => inner !== null);
  return pairs.flatMap(([key, inner]) => (explode ? [`${escape(key)}=${escape(inner)}`] : [escape(key), escape(inner)]));
}

function named(name, value, { explode }, escape, separator = ",") {
  const parts = items(value, explode, escape);
  if (explode && isObject(value) && !Array.isArray(value)) return parts;
  if (explode) return parts.map((part) => `${escaped(name)}=${part}`);
  return parts.length ? [`${escaped(name)}=${parts.join(separator)}`] : [];
}

function deep(name, value, escape) {
  if (!isObject(value)) return value === null ? [] : [`${name}=${escape(value)}`];
  return Object.entries(value).flatMap(([key, inner]) => deep(`${name}%5B${escaped(key)}%5D`, inner, escape));
}

function queryPairs(name, value, how) {
  const escape = how.reserved ? barelyEscaped : escaped;
  if (how.style === "deepObject") return deep(escaped(name), value, escape);
  return named(name, value, how, escape, { spaceDelimited: "%20", pipeDelimited: "%7C" }[how.style]);
}

function pathPart(name, value, how) {
  if (how.style === "matrix") return named(name, value, how, escaped).map((pair) => ";" + pair.replace(/=$/, "")).join("");
  const parts = items(value, how.explode, escaped);
  return how.style === "label" ? "." + parts.join(how.explode ? "." : ",") : parts.join(",");
}

function multipart(value, fields) {
  const boundary = `toolcrib-${crypto.randomUUID()}`;
  const parts = [];
  for (const [name, given] of Object.entries(value)) {
    const how = has(fields, name) ? fields[name] : {};
    const quoted = `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
    for (const item of Array.isArray(given) && !how.json ? given : [given]) {
      if (item === null) continue;
      const isFile = how.file && typeof item === "string";
      const usual = isFile ? "application/octet-stream" : isObject(item) ? "application/json" : undefined;
      const type = how.type && !how.type.includes("*") ? how.type : usual;
      const head = `Content-Disposition: form-data; name=${quoted}${isFile ? `; filename=${quoted}` : ""}\r\n`;
      const content = isFile ? bytes(item) : how.json ? JSON.stringify(item) : text(item);
      parts.push(`--${boundary}\r\n${head}${type ? `Content-Type: ${type}\r\n` : ""}\r\n`, content, "\r\n");
    }
  }
  return [`multipart/form-data; boundary=${boundary}`, new Blob([...parts, `--${boundary}--\r\n`])];
}

function form(value, fields) {
  const pairs = Object.entries(value).flatMap(([name, given]) => {
    const how = has(fields, name) ? fields[name] : {};
    if (given === null) return [];
    if (how.style) return queryPairs(name, given, how);
    // With no style, a field is sent by its content type: each item of a list apart, and an object as JSON.
    const values = how.json ? [JSON.stringify(given)] : Array.isArray(given) ? given : [given];
    return values.map((item) => `${escaped(name)}=${escaped(item)}`);
  });
  return pairs.join("&");
}

function encodedBody(value, { kind, type, fields }) {
  if (kind === "multipart") return multipart(value, fields);
  if (kind === "form") return [type, form(value, fields)];
  return [type, kind === "json" ? JSON.stringify(value) : kind === "binary" ? bytes(value) : value];
}

/** The first of the operation's alternatives whose secrets are all set. */
function credentials() {
  let missing;
  for (const alternative of operation.security) {
    try {
      return alternative.map((credential) => ({ ...credential, value: gateway.secrets.get(credential.secret) }));
    } catch (error) {
      missing ??= error;
    }
  }
  if (missing) throw missing;
  return [];
}

const headers = new Headers(operation.accept ? { accept: operation.accept } : {});
const [template, fixedQuery] = operation.path.split(/\?(.*)/s);
const inPath = new Map();
const query = [];
const cookies = [];

for (const parameter of operation.parameters) {
  if (!has(params, parameter.argument)) continue;
  const { name } = parameter;
  const value = parameter.json ? JSON.stringify(params[parameter.argument]) : params[parameter.argument];
  if (parameter.in === "path") inPath.set(name, pathPart(name, value, parameter));
  else if (parameter.in === "query") query.push(...queryPairs(name, value, parameter));
  else if (parameter.in === "cookie") cookies.push(...named(name, value, parameter, escaped));
  else headers.set(name, items(value, parameter.explode, text).join(","));
}

const filled = (part) => part.replace(/\{([^{}]+)\}/g, (_, name) => inPath.get(name) ?? "");
const segments = template.split("/");
const astray = segments.find((segment) => segment.includes("{") && /^\.{0,2}$/.test(filled(segment)));
if (astray) return { ok: false, error: `${astray} can't be empty, "." or "..": that would be another path.` };
if (fixedQuery) query.unshift(filled(fixedQuery));

for (const { in: place, name, value } of credentials()) {
  if (place === "query") query.push(`${escaped(name)}=${escaped(value)}`);
  else if (place === "cookie") cookies.push(`${name}=${value}`);
  else if (place === "header") headers.set(name, value);
  else headers.set("authorization", place === "basic" ? `Basic ${btoa(value)}` : `Bearer ${value}`);
}
if (cookies.length) headers.set("cookie", cookies.join("; "));

let body;
if (operation.body && Object.hasOwn(params, "body")) {
  const [type, content] = encodedBody(params.body, operation.body);
  headers.set("content-type", type);
  body = content;
}

const url = api.baseUrl + segments.map(filled).join("/") + (query.length ? "?" + query.join("&") : "");
const response = await fetch(url, { method: operation.method, headers, body });
if (!response.ok) {
  return { ok: false, error: `The API answered ${response.status}: ${(await response.text()).slice(0, 2000)}` };
}

const content = new Uint8Array(await response.arrayBuffer());
const contentType = response.headers.get("content-type") ?? "";
const mediaType = contentType.split(";")[0].trim().toLowerCase();
if (!content.length) return { ok: true, data: { status: response.status } };
if (/^text\/|[/+](json|xml|yaml|sdp|x-ndjson|jsonl)$|^$/.test(mediaType)) {
  const answer = new TextDecoder().decode(content);
  try {
    if (/[/+]json$/.test(mediaType)) return { ok: true, data: JSON.parse(answer) };
  } catch {
    // The request has had its effect, so an answer that is not the JSON it claims to be is given as text.
  }
  return { ok: true, data: answer };
}
let binary = "";
for (let at = 0; at < content.length; at += 8192) binary += String.fromCharCode(...content.subarray(at, at + 8192));
return { ok: true, data: { contentType, base64: btoa(binary) } };
