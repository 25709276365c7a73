"""Checking exports that follow one another."""

from collections.abc import Sequence
from itertools import pairwise

from audit.verify.archive import Export, Progress, check_export
from audit.verify.earlier import Earlier
from audit.verify.errors import Broken, Unusable


def check_series(exports: Sequence[Export], earlier: Earlier | None, progress: Progress) -> list[str]:
    """Exports may be given in any order. Returns what was found, in sentences."""
    if len({export.manifest["series"] for export in exports}) > 1:
        raise Unusable("These exports are not of one schedule. Verify each schedule's files, and others, apart.")
    exports = sorted(exports, key=lambda export: (export.manifest["sequence"], export.start, export.end))
    for previous, export in pairwise(exports):
        _check_link(previous, export)
    tree, seen = exports[0].tree_before(), None
    for export in exports:
        if export.tree_before() != tree:
            raise Broken(f"{export.path.name}: Fork: it continues other events than those in the export before it.")
        tree, root = check_export(export, progress, earlier.checkpoint.size if earlier else None)
        seen = seen or root
    first, last = exports[0], exports[-1]
    span = f"events {first.start} to {last.end - 1}" if last.end > first.start else "no events"
    origins = list(dict.fromkeys(export.checkpoint.origin for export in exports))
    findings = [
        f"Intact: {span} of {last.checkpoint.origin}, in {len(exports)} export{'s' * (len(exports) > 1)}.",
        f"The last was made at {last.manifest['time']}, when the log had {last.checkpoint.size} events.",
    ]
    if first.start:
        findings.append(f"The {first.start} events before these were not given, and so not checked.")
    findings += [f"The log was restored: {old} goes on as {new}. See log.resumed." for old, new in pairwise(origins)]
    return findings + ([earlier.compare(last.checkpoint, seen)] if earlier else [])


def _check_link(previous: Export, export: Export) -> None:
    name, before = export.path.name, previous.path.name
    if export.digest == previous.digest:
        raise Unusable(f"{before} and {name} are the same export.")
    if export.manifest["series"] is not None:
        expected, number = previous.manifest["sequence"] + 1, export.manifest["sequence"]
        if number > expected:
            raise Broken(f"Export number {expected} is missing, between {before} and {name}.")
        if export.manifest["previous"] != previous.digest:
            raise Broken(f"{name}: Fork: it follows another export than {before}.")
    if export.start > previous.end:
        raise Broken(f"An export is missing between {before} and {name}: events {previous.end} to {export.start - 1}.")
    if export.start < previous.end:
        raise Unusable(f"{before} and {name} overlap, so they are not a series. Verify them apart.")
