"""Packages on disk and in memory, and the command line."""

import json

import pytest
from click.testing import CliRunner

from registry.formats import uploads
from registry.formats.problems import InvalidPackage
from runtime.authoring import local
from runtime.authoring.building import build
from tests.support.npm import node_modules
from toolcrib.cli import main


def encoded(files):
    """A file is bytes, text, or a value to write as JSON."""
    texts = {path: json.dumps(x, indent=2) if isinstance(x, dict) else x for path, x in files.items()}
    return {path: x.encode() if isinstance(x, str) else x for path, x in texts.items()}


def built(files, builtins=None):
    return build(uploads.read(uploads.of_files(encoded(files))), builtins)


def problems(files, builtins=None):
    with pytest.raises(InvalidPackage) as caught:
        built(files, builtins)
    return [str(problem) for problem in caught.value.problems]


def outcome(package, action, arguments=None, secrets=None, environment=None):
    return local.run(package, action, arguments or {}, secrets or {}, environment or {})


def result(*args, **keys):
    ended = outcome(*args, **keys)
    assert ended.failure is None, ended
    return json.loads(ended.result)


def write(folder, files):
    for path, data in encoded(files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


def toolcrib(*arguments, space=None, env=None, stdin=None, status=0):
    env = dict(env or {})
    if space:
        env |= {"TOOLCRIB_URL": space.url, "TOOLCRIB_TOKEN": space.token, "TOOLCRIB_WORKSPACE": space.workspace}
    words = [json.dumps(word) if isinstance(word, dict) else str(word) for word in arguments]
    done = CliRunner().invoke(main, words, env=env, input=stdin, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def toolcrib_json(*arguments, **keys):
    return json.loads(toolcrib(*arguments, **keys).stdout)


def npm_install(folder, pytestconfig):
    """Gives the folder the packages that `init` pins."""
    (folder / "node_modules").symlink_to(node_modules(pytestconfig))
    return folder
