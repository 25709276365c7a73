"""The manual's pages, and what each of their fenced blocks is. docs/contributing.md has the rules."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PATTERNS = ("README.md", "docs/*.md", "examples/*/README.md", "templates/starters/*/README.md")
PAGES = [str(path.relative_to(ROOT)) for pattern in _PATTERNS for path in sorted(ROOT.glob(pattern))]

NOT_RUN = {
    ("README.md", "make demo"): "They build this environment and run these tests. test_demo.py runs the demo",
    ("docs/quickstart.md", "toolcrib up"): "It never ends. The stack that the pages use is started by this command",
    ("docs/deployment.md", "docker compose"): "It needs a Docker engine",
    ("docs/architecture.md", "flowchart"): "A diagram",
    ("docs/audit-format.md", "ORIGIN"): "A grammar",
}
"""By the page, and the words that the block starts with."""

_FENCE = re.compile(r"^( *)(`{3,}|~{3,})(.*)\n((?s:.*?))^\1\2$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    role: str | None
    """`commands`, `output`, `file`, `excerpt` or `not run`. None if no test would use it."""
    text: str
    path: str | None


def blocks(page):
    source, found, position = (ROOT / page).read_text(), [], 0
    for fence in _FENCE.finditer(source):
        before, language, text, position = source[position : fence.start()], fence[3], fence[4], fence.end()
        named = re.search(r"`([\w./-]+\.\w+)`:\s*\Z", before)
        if any(page == where and text.startswith(start) for where, start in NOT_RUN):
            role = "not run"
        elif language == "sh":
            role = "commands"
        elif named and _is_used(named[1], source[position:]):
            role = "excerpt" if named[1].startswith("examples/") else "file"
        elif found and found[-1].role == "commands" and not before.strip():
            role = "output"
        else:
            role = None
        found.append(Block(role, text, named and named[1]))
    return found


def _is_used(path, rest):
    """Do the next commands name the file, or its folder?"""
    commands = next((fence[4] for fence in _FENCE.finditer(rest) if fence[3] == "sh"), "")
    return bool({path, str(Path(path).parent)} & set(commands.split()))
