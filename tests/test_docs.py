"""What can be checked in the manual without running it. tests/production/test_manual.py runs it."""

import ast
import re
from dataclasses import fields

import click
import pytest

from runtime.sandbox.types import Limits
from tests.support.manual import NOT_RUN, PAGES, ROOT, blocks
from toolcrib.cli import main

GIVEN_TO_GUESTS = {f"TOOLCRIB_{name}" for name in ("ACTION", "CALL_ID", "WORKSPACE_ID", "PACKAGE", "DATA")}
PUT_TOGETHER = {
    "TOOLCRIB_MAX_": [limit.name.upper() for limit in fields(Limits)],
    "TOOLCRIB_": ["URL", "TOKEN", "WORKSPACE"],
    "TOOLCRIB_RUN_SECRET_": ["<NAME>"],
    "OTEL_EXPORTER_OTLP_": ["ENDPOINT", "TRACES_ENDPOINT"],
}


def test_every_block_is_run_or_has_a_reason_not_to_be():
    every = [(page, block) for page in PAGES for block in blocks(page)]
    assert [(page, block.text) for page, block in every if block.role is None] == []
    assert sorted(page for page, block in every if block.role == "not run") == sorted(page for page, _ in NOT_RUN)


def test_the_commands_and_options_in_the_manuals_sentences_exist():
    text = "".join((ROOT / page).read_text() for page in PAGES)
    for mention in re.findall(r"`toolcrib (?!export 1`|receipt 1`)([^`]+)`", text):  # Those two name formats.
        command, words = main, mention.split()
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        options = {"--help", *(name for option in command.params for name in option.opts)}
        assert {word for word in words if word.startswith("--")} <= options, mention


def test_the_make_targets_that_the_manual_names_exist():
    targets = " ".join(re.findall(r"^[\w -]+(?=:)", (ROOT / "Makefile").read_text(), re.MULTILINE)).split()
    text = "".join((ROOT / page).read_text() for page in PAGES)
    assert set(re.findall(r"(?:^|`)make ([\w-]+)(?=`| +#| [A-Z])", text, re.MULTILINE)) - set(targets) == set()


def test_the_page_of_settings_has_exactly_those_that_the_code_reads():
    name = re.compile(r"(?:TOOLCRIB|OTEL)_[A-Z_]*(?:<NAME>)?|\w*DATABASE_URL|REDIS_URL")
    read = set()
    for folder in ("platform", "audit", "workspaces", "registry", "runtime"):
        for path in (ROOT / folder).rglob("*.py"):
            if name.search(source := path.read_text()):
                texts = (str(node.value) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
                read |= {text + end for text in texts if name.fullmatch(text) for end in PUT_TOGETHER.get(text, [""])}
    first_cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(name.findall(" ".join(first_cells))) == sorted(read - GIVEN_TO_GUESTS)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
