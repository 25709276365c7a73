"""The manual's commands, examples and links."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml
from click.testing import CliRunner

from tests.support.processes import acting_as
from tests.support.workspace import Space, manifest
from toolcrib.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def each(*languages):
    return [
        pytest.param(*block, id=f"{page.parent.name}/{page.name}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks(page, *languages))
    ]


def shell(script, folder, **environment):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=os.environ | path | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def script_of(page):
    return [text for _, text in blocks(ROOT / "docs" / page, "sh")]


def test_the_quick_start_and_the_pages_after_it_run(stack, tmp_path):
    owner = Space.at(stack)
    start, *steps = script_of("quickstart.md")
    assert start == "toolcrib up\n"
    said = shell("".join(steps), tmp_path, TOOLCRIB_URL=owner.url)
    assert said.count("Hello, Ada!") == 2
    shell(
        script_of("packages.md")[0] + script_of("mcp.md")[0] + script_of("operations.md")[1].splitlines()[0], tmp_path
    )
    export = script_of("audit.md")[0].replace("--json '{}'", "--json '{}' -o made.json").replace("/ID/", "/$(ready)/")
    ready = """ready() { id=$(python -c 'import json; print(json.load(open("made.json"))["id"])')
  timeout 30 sh -c "until curl -sH '$AUTH' $API/exports/$id/ | grep -q ready; do sleep 0.1; done"; echo $id; }\n"""
    shell(ready + export, tmp_path, TOOLCRIB_URL=owner.url, TOOLCRIB_TOKEN=owner.token)


def test_the_readme_takes_a_new_tool_to_its_first_call(space, tmp_path):
    [script] = [text for _, text in blocks(ROOT / "README.md", "sh") if "toolcrib init" in text]
    said = ""
    for line in script.replace(". .venv/bin/activate\n", "").splitlines():
        said += shell(line.replace("TOKEN", "".join(re.findall(r"tc_[\w-]+", said)[:1])), tmp_path, **acting_as(space))
    assert "Hello, Ada!" in said


@pytest.mark.parametrize(("language", "script"), each("sh"))
def test_every_command_and_option_in_a_script_exists(language, script):
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    targets = re.findall(r"^[\w -]+(?=:)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"^make ([\w-]+)", script, re.MULTILINE)) <= set(" ".join(targets).split())
    for line in re.findall(r"^[ \t]*(?:\w+=\S+ )*(?:\S*/)?toolcrib (.*)", script.replace("\\\n", " "), re.MULTILINE):
        command, words = main, shlex.split(line, comments=True)
        while True:
            _, rest, _ = command.make_parser(click.Context(command)).parse_args(words)
            if not (rest and isinstance(command, click.Group)):
                break
            command, words = command.commands[rest[0]], rest[1:]


def validated(folder, name, document, files):
    for path, text in {name: json.dumps(document), **files}.items():
        (folder / path).write_text(text)
    result = CliRunner().invoke(main, ["validate", str(folder)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(("language", "source"), [p for p in each("js", "ts") if "@agento/sdk" not in p.values[1]])
def test_every_example_of_code_is_a_valid_tool(tmp_path, language, source):
    if language == "ts":
        document = manifest(runtime={"kind": "module", "entry": "main.ts"})
    else:
        document = manifest(runtime={"kind": "node" if "require(" in source else "javascript", "entry": "main.js"})
    validated(tmp_path, "manifest.json", document, {f"main.{language}": source})


@pytest.mark.parametrize(("language", "text"), each("yaml", "json", "python"))
def test_every_other_example_parses_and_a_whole_manifest_is_valid(tmp_path, language, text):
    if language == "python":
        assert compile(text, "example", "exec")
        return
    document = yaml.safe_load(text) if language == "yaml" else json.loads(text)
    assert isinstance(document, dict | list)
    if "packageId" in document:
        source = "export default () => {};" if document["runtime"]["kind"] == "module" else ""
        validated(tmp_path, "manifest.json", document, {document["runtime"]["entry"]: source + "\n// Nothing."})


def test_the_page_of_limits_leads_to_every_table_of_them():
    gathered = (ROOT / "docs/limits.md").read_text()
    with_limits = [page.name for page in ROOT.glob("docs/*.md") if "\n## Limits\n" in page.read_text()]
    assert [name for name in with_limits if f"({name}#limits)" not in gathered] == []


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
