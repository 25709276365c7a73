"""The reference page of the events. `toolcrib audit events` prints it, and docs/events.md is its output."""

from itertools import groupby

from audit.catalogue import all_types

_INTRODUCTION = """\
# Events

`toolcrib audit events > docs/events.md` writes this page from the catalogue in `audit/catalogue/`.

*Data* is in the event itself and is kept for ever; a key with no value is left out. *Details* and *content* are its
payload, which retention and erasure remove. [The audit format](audit-format.md) has the keys that all events share.
"""


def page() -> str:
    lines = [_INTRODUCTION.rstrip()]
    for area, kinds in groupby(sorted(all_types().items()), key=lambda item: item[0].partition(".")[0]):
        lines += ["", f"## {area}", "", "| Type | Meaning | Data | Details | Content |", "| --- " * 5 + "|"]
        for name, kind in kinds:
            data, details = (", ".join(f"`{key}`" for key in keys) for keys in (kind.data, kind.details))
            lines.append(f"| `{name}` | {kind.meaning} | {data} | {details} | {kind.content} |")
    return "\n".join(lines) + "\n"
