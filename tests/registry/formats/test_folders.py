import base64
import io
import os
import stat
import unicodedata
import zipfile

import pytest

from registry.formats import disk, folder, uploads
from registry.formats.problems import InvalidPackage
from registry.schemas import Schema
from runtime.authoring.building import build
from tests.support.authoring import built, encoded, problems, write
from tests.support.workspace import ECHO, manifest

PACKAGE = encoded({"manifest.json": manifest(), "guest.js": ECHO})
PNG = b"\x89PNG\r\n\x1a\n\0\xff"


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return data.getvalue()


def from_archive(data):
    return build(uploads.read({"archive": base64.b64encode(data).decode()}))


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a/../../x", "C:/x", "a\\b", "a//b", "a\nb", "x" * 256, "\ud800"])
def test_a_path_that_could_leave_the_package_is_refused(path):
    [problem] = problems({**PACKAGE, path: "x"})
    assert "the path" in problem and problem.isprintable()


def test_paths_that_collide_on_some_machine_are_refused():
    found = problems({**PACKAGE, "A.txt": "", "a.txt": "", "lib": "", "lib/x": ""})
    assert found == ["a.txt: the name differs from A.txt only in letter case", "lib: this is both a file and a folder"]


def test_links_and_pipes_in_a_folder_are_refused_unread(tmp_path):
    write(tmp_path, {"outside/key": "secret"})
    package = write(tmp_path / "package", PACKAGE)
    (package / "key").symlink_to(tmp_path / "outside/key")
    (package / "folder").symlink_to(tmp_path / "outside")
    os.mkfifo(package / "pipe")
    read = disk.read(package)
    assert [problem.file for problem in read.problems] == ["folder", "key", "pipe"]
    assert read.files == PACKAGE


def test_hidden_and_ignored_files_stay_behind(tmp_path):
    junk = [".env", ".git/config", "node_modules/a/b.js", "__pycache__/a.pyc", "notes/a.md", "package-lock.json"]
    write(tmp_path, {**PACKAGE, **dict.fromkeys(junk, "x"), ".toolcribignore": "\ufeffnotes/\r\n"})
    assert disk.read(tmp_path).files == PACKAGE


def test_an_archive_is_its_folder():
    wrapped = {f"demo/{path}": data for path, data in PACKAGE.items()} | {"__MACOSX/._demo": b"", "demo/.env": b"x"}
    assert from_archive(zipped(PACKAGE)).digest == from_archive(zipped(wrapped)).digest == built(PACKAGE).digest


def _zip_link():
    member = zipfile.ZipInfo("link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped({**PACKAGE, member: b"/etc/passwd"})


def _overlapping():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("a", bytes(1000))
        archive.filelist *= 50
    return data.getvalue()


ARCHIVES = {
    "zip bomb": (lambda: zipped({"zeros": bytes(folder.MAX_BYTES + 1)}), "unpacks to more than"),
    "many files": (lambda: zipped({f"f{n}": b"" for n in range(5000)}), "more than 2000 files"),
    "bzip2": (lambda: zipped(PACKAGE, zipfile.ZIP_BZIP2), "other than Deflate"),
    "zip escape": (lambda: zipped({**PACKAGE, "../x": b""}), "../x: the path leaves"),
    "overlap": (_overlapping, "overlap"),
    "zip link": (_zip_link, "link: links"),
    "cut short": (lambda: zipped(PACKAGE)[:-30], "not a readable"),
    "no archive": (lambda: b"hello", "not a readable"),
}


@pytest.mark.parametrize("case", ARCHIVES)
def test_a_hostile_archive_is_refused(case):
    make, cause = ARCHIVES[case]
    with pytest.raises(InvalidPackage) as caught:
        from_archive(make())
    assert cause in caught.value.message


def test_limits_on_files_and_bytes():
    assert "more than 2000 files" in problems({f"f{n}": "" for n in range(2001)})[0]
    assert "larger than 32 MiB" in problems({"a": "x" * 2**24, "b": "x" * (2**24 + 1)})[0]


def test_every_way_to_give_the_same_content_has_the_same_digest(tmp_path):
    source = "// é\nreturn 1;\n"
    document = {"packageId": "demo", "version": "1.10", "runtime": {"kind": "javascript"}, "actions": [{"id": "run"}]}
    as_yaml = "# ours\nactions:\n  - id: run\nversion: 1.10\npackageId: demo\nruntime: {kind: javascript}\n"
    page, image = "<p>hi</p>", {"content": base64.b64encode(PNG).decode(), "encoding": "base64"}
    rest = {"manifest": document, "runtime": {"kind": "javascript", "source": source}}
    ui = {"ui/index.html": page, "ui/é.png": PNG}

    def windows(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    given = [
        {**rest, "uiAssets": {"index.html": page, "é.png": image}},
        {
            **rest,
            "uiAssets": [
                {"path": "é.png", **image},
                {"path": "/index.html", "content": page, "contentType": "text/html"},
            ],
        },
        {**rest, "manifest": as_yaml, **uploads.of_files(encoded(ui))},
        uploads.of_files(encoded({"Manifest.YAML": windows(as_yaml), "guest.js": windows(source), **ui})),
    ]
    assert [Schema(uploads.SCHEMA).problems(upload, "upload") for upload in given] == [None] * 4
    on_mac = {unicodedata.normalize("NFD", path): data for path, data in ui.items()}
    as_json = windows(encoded({"": document})[""].decode())
    write(tmp_path, {"manifest.json": as_json, "guest.js": source, **on_mac})
    first = build(disk.read(tmp_path))
    given.append(uploads.of_content(first.content))
    assert {build(uploads.read(upload)).digest for upload in given} == {first.digest}
    assert first.content.ui_asset("é.png") == (PNG, "image/png")
    assert first.content.ui_asset("../guest.js") is None
    assert built({"manifest.json": document, "guest.js": source + " ", **ui}).digest != first.digest


def test_the_digest_of_known_content_never_changes():
    assert built(PACKAGE).digest == "sha256:a20132752e60018e4d1d178ea8e2f2632ddc1a268fda4f8755a2547f7e35f8df"


def test_malformed_files_are_all_named():
    upload = {
        "manifest": manifest(),
        "runtime": {"source": ECHO},
        "files": [{"content": "x"}, {"path": "a", "content": "!", "encoding": "base64"}, {"path": "b", "text": ""}],
        "uiAssets": {"c.html": {"content": "", "contentType": "text/html\r\nSet-Cookie: a=b"}},
    }
    with pytest.raises(InvalidPackage) as caught:
        build(uploads.read(upload))
    assert [problem.file for problem in caught.value.problems] == ["a", "b", "files[0]", "ui/c.html"]
