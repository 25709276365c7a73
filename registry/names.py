"""The spellings of a tool's name."""

import hashlib
import re

PACKAGE_PREFIX = "pkg:"
PACKAGE_ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
"""The pattern of a package's or an instance's name."""
_MCP_LENGTH = 64
_SPELLING = re.compile(r"[A-Za-z0-9_.:-]{1,300}")


def tool_name(instance: str, action: str) -> str:
    return f"{PACKAGE_PREFIX}{instance}:{action}"


def canonical_id(workspace: str, name: str) -> str:
    return name.replace("pkg:", f"pkg:{workspace}:", 1) if name.startswith("pkg:") else name


def mcp_name(instance: str, action: str, taken: set[str]) -> str:
    """Popular clients accept only letters, digits, `_` and `-`. A tool keeps the name that it is first given."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", f"pkg_{instance}_{action}")
    if len(plain) <= _MCP_LENGTH and plain not in taken:
        return plain
    suffix = hashlib.sha256(tool_name(instance, action).encode()).hexdigest()[:10]
    return f"{plain[: _MCP_LENGTH - len(suffix) - 1]}_{suffix}"


def local_spelling(workspace: str, spelling: str) -> str | None:
    """A tool's name or MCP name, from any spelling. None if nothing in this workspace could be spelt so."""
    if not _SPELLING.fullmatch(spelling):
        return None
    match spelling.split(":"):
        case ["pkg", slug, instance, action]:
            return tool_name(instance, action) if slug == workspace else None
    return spelling
