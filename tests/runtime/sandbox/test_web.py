"""The web APIs, against Node's own and against Python's cryptography."""

import hashlib
import hmac
import json
import subprocess

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

from tests.runtime.sandbox.support import result, run

EXPRESSIONS = (
    r"""
(u => [u.href, u.origin, u.host, u.pathname, u.search, u.hash])(new URL("../b c?q=é#h", "https://BÜCHER.example:443/x/y/z"))
(u => (u.searchParams.set("a b", "1+1&~"), u.searchParams.append("c", "日本"), u.port = 8443, u.href))(new URL("https://a.example/?z=1"))
(u => (u.searchParams, u.search = "?n=2", u.searchParams.get("n")))(new URL("https://a.example/?z=1"))
[URL.canParse("nope"), URL.canParse("/a", "http://b"), JSON.stringify(new URL("http://0x7f.1"))]
[...new URLSearchParams("?a=1&b=%zz+%E2%82%AC&a=2&c&=d&e=%ff")]
(p => (p.sort(), p.delete("a", "2"), [p + "", p.size, p.has("b"), p.getAll("a")]))(
  new URLSearchParams([["b", 1], ["a", 2], ["a", 3]]))
[...new TextEncoder().encode("a\0é😀\ud800")]
new TextEncoder().encodeInto("aé😀", new Uint8Array(5))
new TextDecoder().decode(new Uint8Array([0xef, 0xbb, 0xbf, 0x61, 0xff, 0xe2, 0x82]))
(d => d.decode(new Uint8Array([0xe2, 0x82]), {stream: true}) + d.decode(new Uint8Array([0xac])))(new TextDecoder())
[new TextDecoder("latin1").decode(new Uint8Array([0xe9])),
  new TextDecoder("utf-16le").decode(new Uint8Array([0xac, 0x20]))]
(() => { try { new TextDecoder("utf-8", {fatal: true}).decode(new Uint8Array([255])) } catch (e) { return e.name } })()
(h => (h.append("A", " 2 "), h.set("b", "3"), [[...h], h.get("a"), h.has("z")]))(new Headers({b: "1", a: "1"}))
await (r => Promise.all([r.clone().text(), r.json(),
  r.headers.get("content-type"), r.ok]))(Response.json({a: 1}, {status: 404}))
await (async r => (await r.text(), [r.bodyUsed, await r.text().catch(e => e.name)]))(new Response("x"))
await (async r => [r.method, r.headers.get("content-type"), await r.text()])(
  new Request(new Request("https://a.example/", {method: "post", body: new URLSearchParams({a: "b c"})})))
await new Blob(["a", new Uint8Array([98]), new Blob(["c"])]).slice(1).text()
(o => (o.self = o, (c => [c !== o, c.self === c,
  c.d.getTime(), [...c.m], [...c.b], c.r.flags])(structuredClone(o))))({d: new Date(5),
  m: new Map([[1, [2]]]), b: new Uint8Array([1]), r: /a/gi})
(() => { try { structuredClone(() => 1) } catch (e) { return e.name } })()
await new Promise(done => { const seen = []; setTimeout(() => done(seen), 60); setTimeout(() => seen.push(2), 1);
  clearTimeout(setTimeout(() => seen.push(0))); queueMicrotask(() => seen.push(1)) })
await new Promise(done => { let n = 0; const t = setInterval(() => ++n == 3 && (clearInterval(t), done(n)), 1) })
(c => (s => (c.abort("why"), [s.aborted, s.reason]))(AbortSignal.any([c.signal])))(new AbortController())
[crypto.randomUUID().replace(/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/, "ok"),
  crypto.getRandomValues(new Uint32Array(8)).some(Boolean)]
[...new Uint8Array(await crypto.subtle.digest("SHA-384", new Uint8Array(0)))]
""".strip()
    .replace("\n  ", " ")
    .splitlines()
)


def test_web_apis_agree_with_node(node):
    source = "console.log(JSON.stringify([\n" + ",\n".join(EXPRESSIONS) + "]))"
    expected = subprocess.run([node, "--input-type=module", "-e", source], capture_output=True, check=True).stdout
    ours = result("node", {"main.mjs": source})
    assert dict(zip(EXPRESSIONS, ours, strict=True)) == dict(zip(EXPRESSIONS, json.loads(expected), strict=True))


def test_the_console_is_kept_with_the_call():
    outcome = run(
        "javascript", "console.log('%s is %d', 'n', 4, {a: [1n, 'x']}); console.error(new Map([[1, 2]])); return 1"
    )
    assert outcome.logs == 'n is 4 { a: [ 1n, "x" ] }\nMap { 1 => 2 }\n'


SIGN = """
const { format, key, algorithm, verifying } = input.request.params, data = new TextEncoder().encode("payload");
const imported = await crypto.subtle.importKey(format, Uint8Array.fromHex(key), algorithm, false, ["sign"]);
const signature = await crypto.subtle.sign(algorithm, imported, data);
const checker = await crypto.subtle.importKey(verifying ? "spki" : format,
  Uint8Array.fromHex(verifying ?? key), algorithm, false, ["verify"]);
const verify = (bytes) => crypto.subtle.verify(algorithm, checker, signature, bytes);
return [new Uint8Array(signature).toHex(), await verify(data), await verify(data.subarray(1))];
"""


def sign(key, algorithm):
    der = serialization.Encoding.DER
    private = key.private_bytes(der, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    public = key.public_key().public_bytes(der, serialization.PublicFormat.SubjectPublicKeyInfo)
    arguments = {"format": "pkcs8", "key": private.hex(), "algorithm": algorithm, "verifying": public.hex()}
    signature, *verdicts = result("javascript", SIGN, arguments)
    assert verdicts == [True, False]
    return bytes.fromhex(signature)


def test_hmac():
    arguments = {"format": "raw", "key": b"key".hex(), "algorithm": {"name": "HMAC", "hash": "SHA-256"}}
    assert result("javascript", SIGN, arguments) == [
        hmac.new(b"key", b"payload", hashlib.sha256).hexdigest(),
        True,
        False,
    ]


def test_rs256():
    key = rsa.generate_private_key(65537, 2048)
    signature = sign(key, {"name": "RSASSA-PKCS1-v1_5", "hash": "SHA-256"})
    assert signature == key.sign(b"payload", padding.PKCS1v15(), hashes.SHA256())


def test_es256():
    key = ec.generate_private_key(ec.SECP256R1())
    signature = sign(key, {"name": "ECDSA", "namedCurve": "P-256", "hash": "SHA-256"})
    der = utils.encode_dss_signature(int.from_bytes(signature[:32]), int.from_bytes(signature[32:]))
    key.public_key().verify(der, b"payload", ec.ECDSA(hashes.SHA256()))


@pytest.mark.parametrize("kind", ["rsa", "ec"])
def test_a_jwk_from_node_signs(node, kind):
    script = f"""const {{ privateKey, publicKey }} = require("crypto").generateKeyPairSync("{kind}",
      {{modulusLength: 2048, namedCurve: "P-256"}});
    console.log(JSON.stringify({{ keys: [privateKey, publicKey].map((key) => key.export({{ format: "jwk" }})) }}))"""
    source = f"""
    const algorithm = {{ name: "{"ECDSA" if kind == "ec" else "RSASSA-PKCS1-v1_5"}",
      namedCurve: "P-256", hash: "SHA-256" }};
    const load = (index, usage) =>
      crypto.subtle.importKey("jwk", input.request.params.keys[index], algorithm, false, [usage]);
    const signature = await crypto.subtle.sign(algorithm, await load(0, "sign"), new Uint8Array(3));
    return crypto.subtle.verify(algorithm, await load(1, "verify"), signature, new Uint8Array(3));"""
    assert result("javascript", source, subprocess.run([node, "-e", script], capture_output=True).stdout) is True


def test_a_damaged_key_is_a_data_error():
    arguments = {"format": "pkcs8", "key": "3003020100", "algorithm": {"name": "RSASSA-PKCS1-v1_5", "hash": "SHA-256"}}
    assert run("javascript", SIGN, arguments).failure.message.startswith("DataError")
