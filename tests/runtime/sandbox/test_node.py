import json
import subprocess

import pytest

from tests.runtime.sandbox.support import failure, problems, result, run


@pytest.mark.parametrize(
    "files",
    [
        'console.log(require("fs").readFileSync(0, "utf8"))',
        '#!/usr/bin/env node\nconsole.log(require("node:fs").readFileSync("/dev/stdin").toString())',
        (
            'let s = ""; process.stdin.setEncoding("utf8"); '
            'process.stdin.on("data", (c) => (s += c)).on("end", () => console.log(s))'
        ),
        'process.stdin.on("readable", () => { for (let c; (c = process.stdin.read()); ) process.stdout.write(c) })',
        "process.stdin.pipe(process.stdout)",
        (
            "const parts = [];\nfor await (const c of process.stdin) parts.push(c);\n"
            "process.stdout.write(Buffer.concat(parts))"
        ),
        'import { readFileSync } from "fs"; import { stdout } from "node:process"; stdout.write(readFileSync(0))',
        'import fs from "fs/promises"; console.log(await fs.readFile("/dev/stdin", "utf8")); process.exit(0); throw 1',
        'require("fs").readFile(0, (error, data) => console.log(`${data}`))',
        {"main.ts": 'const text: string = require("fs").readFileSync(0, "utf8"); console.log(text)'},
    ],
)
def test_the_usual_ways_to_echo(files):
    assert problems("node", files) == []
    assert result("node", files, '{"text": "héllo 😀"}'.encode()) == {"text": "héllo 😀"}


def test_commonjs_and_es_modules_load_each_other():
    files = {
        "main.mjs": (
            'import lib, { add } from "./lib"; console.log(JSON.stringify([add(1, 2), lib.name, import.meta.dirname]))'
        ),
        "lib/index.js": 'exports.add = require("sum"); exports.name = require("../data.json").name + __filename',
        "node_modules/sum/package.json": '{"main": "src/sum"}',
        "node_modules/sum/src/sum.js": "module.exports = (a, b) => a + b",
        "data.json": '{"name": "at "}',
    }
    assert problems("node", files) == []
    assert result("node", files) == [3, "at /package/lib/index.js", "/package"]


def test_arguments_environment_and_text_output():
    source = "if (require.main === module) console.log(process.argv.slice(2), process.env.MODE); console.error('aside')"
    outcome = run("node", source, argv=("--n", "a b"), environment={"MODE": "fast"}, text_output=True)
    assert (json.loads(outcome.result), outcome.logs) == ('[ "--n", "a b" ] fast\n', "aside\n")


SAME_AS_NODE = r"""
const fs = require("fs"), path = require("path"), out = [], at = (name) => path.join(process.argv[2], name);
const code = (action) => { try { action() } catch (error) { return error.code } };
fs.mkdirSync(at("a/b"), { recursive: true });
fs.writeFileSync(at("a/b/f"), "é");
fs.appendFileSync(at("a/b/f"), Buffer.from([33]));
fs.copyFileSync(at("a/b/f"), at("a/g"));
fs.renameSync(at("a/g"), at("a/h"));
const fd = fs.openSync(at("a/h"), "r+"), buffer = Buffer.alloc(4, "-");
out.push(fs.writeSync(fd, "zz", 2), fs.readSync(fd, buffer, 1, 2, 2), `${buffer}`, fs.closeSync(fd));
out.push(fs.readFileSync(at("a/h"), "hex"), fs.statSync(at("a/h")).size,
  fs.readdirSync(at("a"), { recursive: true }).sort());
out.push(code(() => fs.readFileSync(at("x"))), code(() => fs.mkdirSync(at("a"))), code(() => fs.rmdirSync(at("a"))));
out.push(code(() => fs.writeFileSync(at("a/h"), "", { flag: "wx" })), code(() => fs.readFileSync(at("a"))));
fs.rmSync(at("a"), { recursive: true });
out.push(fs.existsSync(at("a")));
for (const p of ["/a/b/../c.tar.gz", "a//b/", "", ".", "/", "../x", ".hidden", "/a", "a."])
  out.push([path.normalize(p), path.dirname(p), path.basename(p), path.extname(p),
    path.resolve("/r", p), path.join("q", p)]);
out.push(path.relative("/a/b/c", "/a/d"), path.format(path.parse("/a/b.c")), path.basename("a.txt", ".txt"));
for (const encoding of ["utf8", "hex", "base64", "base64url", "latin1", "utf16le"]) {
  const text = Buffer.from("ÿ?>é~").toString(encoding);
  out.push(text, Buffer.from(text, encoding), Buffer.byteLength(text, encoding));
}
const b = Buffer.from("hello world");
b.writeUInt16BE(258, 0);
out.push(b.readUInt32LE(0), b.indexOf("wor"), b.slice(-3).toString(), b.equals(Buffer.from(b)),
  Buffer.from("YQ=\n=", "base64"));
console.log(JSON.stringify(out));
"""


def test_fs_path_and_buffer_agree_with_node(node, tmp_path):
    expected = subprocess.run([node, "-", tmp_path], input=SAME_AS_NODE.encode(), capture_output=True, check=True)
    assert result("node", SAME_AS_NODE, argv=("/data",)) == json.loads(expected.stdout)


def test_the_package_is_read_only_and_the_host_is_out_of_sight():
    source = """const fs = require("fs"), code = (action) => { try { action() } catch (error) { return error.code } };
    console.log(JSON.stringify([fs.readFileSync("note.txt", "utf8"), code(() => fs.writeFileSync("note.txt", "")),
      code(() => fs.unlinkSync("note.txt")), fs.readdirSync("../../..")]))"""
    assert result("node", {"main.js": source, "note.txt": "hi"}) == ["hi", "EROFS", "EROFS", ["data", "package", "tmp"]]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ('\nconst { exec } = require("child_process")', "child_process"),
        ('\nimport net from "node:net"', "node:net"),
        ('\nimport("http")', "http"),
    ],
)
def test_other_built_in_modules_are_refused_by_name(source, name):
    (found,) = problems("node", source)
    assert found.startswith(f'main.js:2: the Node built-in module "{name}" is not available')
    assert f'"{name}"' in failure("node", source).message


@pytest.mark.parametrize(
    ("files", "place"),
    [
        (
            {"main.js": 'require("./lib")()', "lib.js": 'module.exports = () => {\n\n  throw new Error("boom")\n}'},
            ("lib.js", 3),
        ),
        ('async function main() {\n  await 1;\n  throw new Error("boom");\n}\nmain();', ("main.js", 3)),
        ('console.log(1);\nprocess.stdin.on("data", async () => {\n  throw new Error("boom");\n});', ("main.js", 3)),
    ],
)
def test_an_uncaught_error_or_rejection_fails_the_call(files, place):
    failed = failure("node", files)
    assert (failed.code, failed.message, failed.file, failed.line) == ("tool_error", "boom", *place)


def test_a_handled_rejection_does_not():
    assert result("node", "const p = Promise.reject(1); p.catch((n) => console.log(n))") == 1


def test_an_exit_status_fails_the_call_with_what_was_said():
    failed = failure("node", "console.log(1); console.error('bad input'); process.exitCode = 3")
    assert (failed.code, failed.message) == ("tool_error", "The tool exited with status 3: bad input")
