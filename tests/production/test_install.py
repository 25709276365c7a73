"""The demo, outside the checkout, from what `pip install` brings and nothing else."""

import os
import subprocess
import sys

import pytest
import urllib3

from tests.support.processes import until_ready
from toolcrib.stack.background import free_port


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_and_serves_its_pages(request, tmp_path, source):
    root, programs = request.config.rootpath, tmp_path / "venv/bin"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "DJANGO"))}
    options = {"cwd": tmp_path, "env": environment | {"TOOLCRIB_HOME": str(tmp_path / "home")}}

    def run(*words):
        done = subprocess.run(words, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", root)
    wanted = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{root.as_uri()}"
    run(programs / "pip", "install", "--no-compile", "--constraint", root / "constraints.txt", wanted)

    assert "succeeded" in run(programs / "toolcrib", "demo")
    [package] = tmp_path.glob("venv/lib/*/site-packages/toolcrib")
    assert (package / "docs/quickstart.md").is_file()
    run(programs / "toolcrib", "init", "hello", "--runtime", "module")
    assert "Ada" in run(programs / "toolcrib", "run", "hello", "greet", '{"name": "Ada"}')
    with subprocess.Popen([programs / "toolcrib", "up", "--port", str(port := free_port())], **options) as process:
        try:
            until_ready(process, port)
            for path in ("accounts/login/", "static/toolcrib/frame.css", "static/admin/js/core.js", "api/v1/docs/"):
                assert urllib3.request("GET", f"http://127.0.0.1:{port}/{path}").status == 200
        finally:
            process.terminate()
