"""Damaged files get a message from each parser, and never a traceback. FUZZ_ROUNDS makes the search longer."""

import copy
import json
import os
import random
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
import yaml
from click.testing import CliRunner

from registry.formats import documents
from tests.support.audit import download, key_of, members, sealed_status, verify
from tests.support.workspace import eventually
from toolcrib.cli import main
from toolcrib.resources import RESOURCES

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))
JUNK = [None, True, -1, 2**70, 1e308, "", "\0", "\ud800", "#", "#/paths", "{x}", [], [None], [[]], {}, {"$ref": "#"}]
PIECES = [b"", b"\0", b"\xff", b"\n", b"\n\n", b"9" * 5000, b"-", b"&a ", b"*a", b"!!", b"[" * 2000, b'"', b": ", b"PK"]
THING = {"$ref": "#/components/schemas/Thing"}
BODY = {"content": {"application/json": {"schema": THING}}}
API = {
    "openapi": "3.0.3",
    "info": {"title": "Things", "version": "1"},
    "servers": [{"url": "https://{host}/v1", "variables": {"host": {"default": "api.example.com"}}}],
    "security": [{"key": []}],
    "paths": {
        "/things/{id}": {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}],
            "put": {
                "operationId": "put",
                "tags": ["things"],
                "parameters": [{"name": "q", "in": "query", "style": "form", "schema": {"type": "array", "items": {}}}],
                "requestBody": BODY,
                "responses": {"200": {"description": "It", **BODY}},
            },
        }
    },
    "components": {
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
        "schemas": {
            "Thing": {
                "type": "object",
                "required": ["n"],
                "allOf": [{"properties": {"next": THING}}],
                "properties": {"n": {"type": "number", "nullable": True, "minimum": 0, "exclusiveMinimum": True}},
            }
        },
    },
}


def with_damaged_bytes(data):
    chance = random.Random(1)
    for _ in range(ROUNDS):
        damaged = bytearray(data)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(damaged) or 1)
            if chance.random() < 0.5:
                damaged[at : at + 1] = chance.randbytes(1)
            else:
                damaged[at : at + chance.choice([0, 1, 4, 40])] = chance.choice(PIECES)
        yield bytes(damaged)


def with_damaged_values(document):
    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from places(node[key])

    chance = random.Random(1)
    for _ in range(ROUNDS):
        damaged = json.loads(json.dumps(document))
        for node, key in chance.sample(list(places(damaged)), chance.randint(1, 2)):
            node[key] = copy.deepcopy(chance.choice(JUNK))
        yield json.dumps(damaged).encode()


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).exit_code


def damaged_both_ways(name, data):
    return [*with_damaged_bytes(data), *with_damaged_values(documents.load(name, data).value)]


@pytest.mark.parametrize("name", ["refunds/manifest.yaml", "text-tools/addon.yaml", "paid-render/manifest.yaml"])
@pytest.mark.parametrize("as_json", [False, True])
def test_manifests(tmp_path, name, as_json):
    """Beside the package's other files, so that damage which is harmless goes through the whole of a build."""
    source = RESOURCES / "examples" / name
    file = shutil.copytree(source.parent, tmp_path / "package") / source.name
    data = json.dumps(documents.load(name, file.read_bytes()).value).encode() if as_json else file.read_bytes()
    assert command("validate", file.parent) == 0
    statuses = set()
    for damaged in [*with_damaged_bytes(data), *(with_damaged_values(json.loads(data)) if as_json else ())]:
        file.write_bytes(damaged)
        statuses.add(command("validate", file.parent))
    assert 1 in statuses <= {0, 1}


def test_a_modules_own_package_json(tmp_path):
    """The module exports no tool, so every round is refused, for that or for its damage."""
    (tmp_path / "index.js").write_text("export {}")
    npm = {"name": "@a/b", "version": "1.0.0", "description": "A tool.", "main": "index.js"}
    for damaged in damaged_both_ways("package.json", json.dumps(npm).encode()):
        (tmp_path / "package.json").write_bytes(damaged)
        assert command("validate", tmp_path) == 1


def test_archives(tmp_path):
    file, statuses = Path(shutil.make_archive(tmp_path / "package", "zip", RESOURCES / "examples/refunds")), set()
    for damaged in with_damaged_bytes(file.read_bytes()):
        file.write_bytes(damaged)
        statuses.add(command("validate", file))
    assert 1 in statuses <= {0, 1}


def test_openapi_descriptions(tmp_path):
    statuses = set()
    for damaged in damaged_both_ways("api.yaml", yaml.safe_dump(API).encode()):
        (tmp_path / "api.yaml").write_bytes(damaged)
        statuses.add(command("import-openapi", tmp_path / "api.yaml", "--id", "x", "--out", tmp_path / "x", "--force"))
    assert statuses == {0, 1}


def test_exports_checkpoints_and_receipts(space, tmp_path):
    tool = space.publish()
    call, key, file = space.agent_with(tool).call(tool), key_of(space), tmp_path / "damaged"
    checkpoint = sealed_status(space)["checkpoint"].encode()
    export = download(space, tmp_path / "export.zip")
    receipt = eventually(
        lambda: (reply := space.request("GET", f"audit/receipts/{call['id']}/")).status == 200 and reply
    )
    assert verify(export, key=key)[0] == 0
    for damaged in with_damaged_bytes(export.read_bytes()):
        file.write_bytes(damaged)
        assert verify(file, key=key)[0] in (1, 2) or members(file) == members(export)
    # Damage to the ZIP file is mostly caught by its checksums, so each file in it is damaged and packed again too.
    for name, data in (intact := members(export)).items():
        for damaged in with_damaged_bytes(data):
            with ZipFile(file, "w") as archive:
                for member in (intact | {name: damaged}).items():
                    archive.writestr(*member)
            assert verify(file, key=key)[0] == 1 or damaged == data or name == "manifest.sig"
    for damaged in with_damaged_bytes(checkpoint):
        file.write_bytes(damaged)
        assert (
            verify(export, "--checkpoint", file, key=key)[0] in (1, 2) or damaged.split()[:3] == checkpoint.split()[:3]
        )
    statuses = set()
    for damaged in with_damaged_values(receipt.json()):
        file.write_bytes(damaged)
        statuses.add(verify(file, key=key)[0])
    assert 1 in statuses
