// Randomness and Web Crypto. Nothing is seeded until it is used, so a snapshot holds no random state.

import { EMPTY, host, toBytes } from "../host.js";

const SECRET = Symbol("secret");
const HANDLE = Symbol("handle");
const ALGORITHMS = ["HMAC", "RSASSA-PKCS1-v1_5", "ECDSA"];

const randomBytes = (size) => host(["random", size]).body ?? EMPTY;

let state;

// xoshiro128**
function next() {
  const s = (state ??= new Uint32Array(randomBytes(16).buffer));
  const scaled = Math.imul(s[1], 5);
  const shifted = s[1] << 9;
  s[2] ^= s[0];
  s[3] ^= s[1];
  s[1] ^= s[2];
  s[0] ^= s[3];
  s[2] ^= shifted;
  s[3] = (s[3] << 11) | (s[3] >>> 21);
  return Math.imul((scaled << 7) | (scaled >>> 25), 9);
}

export function random() {
  return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
}

export class CryptoKey {
  get [Symbol.toStringTag]() {
    return "CryptoKey";
  }
}

const nameOf = (algorithm) => `${algorithm?.name ?? algorithm}`.toUpperCase();

function supported(algorithm) {
  const name = ALGORITHMS.find((each) => each.toUpperCase() === nameOf(algorithm));
  if (name) return name;
  throw new DOMException(`${nameOf(algorithm)} is not supported. Use ${ALGORITHMS.join(", ")}.`, "NotSupportedError");
}

function hashFor(algorithm, key, usage) {
  if (supported(algorithm) !== key.algorithm.name || !key.usages.includes(usage)) {
    throw new DOMException(`The key can't be used to ${usage} with ${nameOf(algorithm)}.`, "InvalidAccessError");
  }
  return nameOf(key.algorithm.hash ?? algorithm.hash);
}

const mac = (key, hash, data) => host(["hmac", hash, key[SECRET]], toBytes(data)).body;

const subtle = {
  async digest(algorithm, data) {
    return host(["digest", nameOf(algorithm)], toBytes(data)).body.buffer;
  },

  async importKey(format, data, algorithm, extractable, usages) {
    const name = supported(algorithm);
    const details = name === "ECDSA" ? { namedCurve: algorithm.namedCurve } : { hash: { name: nameOf(algorithm.hash) } };
    const key = Object.assign(new CryptoKey(), { algorithm: { name, ...details }, extractable, usages: [...usages] });
    const jwk = format === "jwk" ? data : null;
    if (name === "HMAC") {
      const bytes = jwk ? Uint8Array.fromBase64(jwk.k, { alphabet: "base64url" }) : toBytes(data);
      if (!bytes.length) throw new DOMException("An HMAC key can't be empty.", "DataError");
      return Object.assign(key, { type: "secret", [SECRET]: bytes.toHex() });
    }
    const { value } = host(["import_key", format, key.algorithm, jwk], jwk ? "" : toBytes(data));
    if (usages.includes(value.type === "private" ? "verify" : "sign")) {
      throw new DOMException(`A ${value.type} key can't have the usages ${usages}.`, "SyntaxError");
    }
    return Object.assign(key, { type: value.type, [HANDLE]: value.key });
  },

  async sign(algorithm, key, data) {
    const hash = hashFor(algorithm, key, "sign");
    return (key[SECRET] ? mac(key, hash, data) : host(["sign", key[HANDLE], hash], toBytes(data)).body).buffer;
  },

  async verify(algorithm, key, signature, data) {
    const hash = hashFor(algorithm, key, "verify");
    const given = toBytes(signature);
    if (!key[SECRET]) return host(["verify", key[HANDLE], hash, given.toHex()], toBytes(data)).value;
    const expected = mac(key, hash, data);
    return expected.reduce((wrong, byte, index) => wrong | (byte ^ given[index]), expected.length ^ given.length) === 0;
  },
};

export const crypto = {
  subtle,

  getRandomValues(array) {
    if (!/^(Big)?(Ui|I)nt/.test(array?.[Symbol.toStringTag])) {
      throw new DOMException("getRandomValues needs a typed array of integers.", "TypeMismatchError");
    }
    if (array.byteLength > 65536) throw new DOMException("At most 65,536 bytes at a time.", "QuotaExceededError");
    toBytes(array).set(randomBytes(array.byteLength));
    return array;
  },

  randomUUID() {
    const bytes = randomBytes(16);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};
