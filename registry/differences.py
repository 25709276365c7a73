"""What changes when tools move from one bundle to another."""

import difflib
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from foundation.errors import Conflict
from registry.bundles import content_of, manifest_of, text_of
from registry.compatibility import narrowings
from registry.implementations import described_action
from registry.manifest import Action, Approval, Manifest
from registry.models import Bundle, Descriptor, Scope
from runtime.sandbox import hosts
from runtime.sandbox.types import Limits

MAX_DIFF_LINES = 5000
MAX_DIFF_BYTES = 512 * 1024
MAX_TOTAL_DIFF_BYTES = 4 * 2**20
MAX_DIFF_SECONDS = 2

_STRICTNESS = {None: 0, Approval.CONFIRM: 1, Approval.INDEPENDENT: 2}
_MARKS = {"read_only": "read-only", "private": "private", "owner_only": "for owners only"}
_INPUT_BREAKS = {"required": "is now required", "presence": "is no longer accepted"}
_RESULT_BREAKS = {"required": "may now be missing", "presence": "may now appear"}


@dataclass(frozen=True)
class Offer:
    """The actions of a bundle that some tools stand for. With no bundle, there are no tools yet."""

    bundle: Bundle | None
    manifest: Manifest
    actions: Mapping[str, Action]
    private: bool = False

    @classmethod
    def of_bundle(cls, bundle: Bundle | None, addon: str = "") -> "Offer":
        manifest = manifest_of(bundle.id) if bundle else Manifest(name="", actions=())
        return cls(bundle, manifest, {action.id: action for action in manifest.actions if addon in ("", action.addon)})

    @classmethod
    def of_descriptor(cls, descriptor: Descriptor) -> "Offer":
        actions = {descriptor.name: described_action(descriptor)}
        return cls(descriptor.bundle, manifest_of(descriptor.bundle_id), actions, descriptor.scope == Scope.PRIVATE)


@dataclass(frozen=True)
class FieldChange:
    action: str
    """Empty for the package itself."""
    field: str
    before: Any
    after: Any


@dataclass(frozen=True)
class FileChange:
    path: str
    change: str
    diff: str | None
    """None for a file that is binary, or too large to compare."""


@dataclass(frozen=True)
class Difference:
    old: Offer
    new: Offer
    added: list[str]
    removed: list[str]
    changed: list[FieldChange]
    breaking: list[str]
    widened: list[str]

    def require_acknowledgement(self, given: bool) -> None:
        if self.widened and not given:
            message = f"This widens authority, which needs acknowledgement. {' '.join(self.widened[:10])}"
            raise Conflict(message, code="acknowledgement_required", widened=self.widened)

    def files(self) -> list[FileChange]:
        before, after = (content_of(side.bundle).files if side.bundle else {} for side in (self.old, self.new))
        changes, allowance, deadline = [], MAX_TOTAL_DIFF_BYTES, time.thread_time() + MAX_DIFF_SECONDS
        for path in sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path)):
            old, new = before.get(path, b""), after.get(path, b"")
            small = max(len(old), len(new)) <= min(MAX_DIFF_BYTES, allowance)
            allowance -= len(old) + len(new) if small else 0
            change = "added" if path not in before else "changed" if path in after else "removed"
            changes.append(FileChange(path, change, _diff(path, old, new, deadline) if small else None))
        return changes


class _Matcher(difflib.SequenceMatcher[str]):
    """Comparing can take time that grows with the cube of the lines, so it is given up at a deadline in CPU time."""

    deadline: float

    def find_longest_match(self, *bounds: Any, **named: Any) -> difflib.Match:
        if time.thread_time() > self.deadline:
            raise TimeoutError
        return super().find_longest_match(*bounds, **named)


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _diff(path: str, old: bytes, new: bytes, deadline: float) -> str | None:
    texts = text_of(old), text_of(new)
    if any(text is None or text.count("\n") > MAX_DIFF_LINES for text in texts):
        return None
    before, after = (text.split("\n") if text else [] for text in texts)
    matcher, lines = _Matcher(None, before, after), []
    matcher.deadline = deadline
    try:
        hunks = list(matcher.get_grouped_opcodes())
    except TimeoutError:
        return None
    for hunk in hunks:
        lines.append(f"@@ -{_range(hunk[0][1], hunk[-1][2])} +{_range(hunk[0][3], hunk[-1][4])} @@")
        for change, start, end, new_start, new_end in hunk:
            lines += [(" " if change == "equal" else "-") + line for line in before[start:end]]
            lines += ["+" + line for line in after[new_start:new_end] if change != "equal"]
    return "\n".join([f"--- a/{path}", f"+++ b/{path}", *lines]) if lines else ""


def compare(old: Offer, new: Offer, dormant: Collection[str] = ()) -> Difference:
    """`dormant` are actions that `old` lacks, but whose tools still exist from an earlier version."""
    kept = [name for name in new.actions if name in old.actions]
    added = [name for name in new.actions if name not in old.actions]
    removed = [name for name in old.actions if name not in new.actions]
    changed = list(_changes("", old.manifest, new.manifest, {"name", "version", "actions"}))
    breaking = [f"{name} is removed." for name in removed if not old.actions[name].private]
    widened = [*_wider_package(old.manifest, new.manifest)]
    for name in kept:
        before, after = old.actions[name], new.actions[name]
        changed += _changes(name, before, after, set())
        breaking += (f"{name}: {what}." for what in _breaks(before, after))
        widened += (f"{name} {what}." for what in _wider_action(before, after))
    for name in added:
        widened += (f"{name} {what}." for what in _wider_means(list(old.actions.values()), new.actions[name]))
    widened += (f"{name} returns, and any grants that it had apply again." for name in added if name in dormant)
    if old.private != new.private:
        (widened if old.private else breaking).append(f"The tool is {'no longer' if old.private else 'now'} private.")
    return Difference(old, new, added, removed, changed, breaking, widened)


def _changes(action: str, old: Action | Manifest, new: Action | Manifest, ignored: set[str]) -> Iterator[FieldChange]:
    before, after = (side.model_dump(mode="json", exclude=ignored) for side in (old, new))
    return (FieldChange(action, key, before[key], after[key]) for key in after if before[key] != after[key])


def _breaks(old: Action, new: Action) -> Iterator[str]:
    for place, key in narrowings(old.input_schema, new.input_schema, "arguments"):
        yield f"{place} {_INPUT_BREAKS.get(key, f'may be refused by its new {key}')}"
    for place, key in narrowings(new.output_schema or True, old.output_schema or True, "result"):
        yield f"{place} {_RESULT_BREAKS.get(key, f'may no longer fit its old {key}')}"
    for mark in ("private", "owner_only"):
        if getattr(new, mark) and not getattr(old, mark):
            yield f"it is now {_MARKS[mark]}"
    if bool(old.workflow) != bool(new.workflow):
        yield f"it {'now starts' if new.workflow else 'no longer starts'} a job"


def _wider_package(old: Manifest, new: Manifest) -> Iterator[str]:
    yield from (f"It can reach {host}." for host in new.hosts if not hosts.covers(old.hosts, host))
    if new.secrets and new.hosts_from_secrets and not old.hosts_from_secrets:
        yield "It can reach the hosts of URL-valued secrets."
    sealed = {secret.name: secret.sealed for secret in old.secrets}
    for secret in new.secrets:
        if secret.name not in sealed:
            yield f"It can use the secret {secret.name}."
        elif sealed[secret.name] and not secret.sealed:
            yield f"The secret {secret.name} is no longer sealed."


def limits_of(action: Action) -> dict[str, int]:
    return asdict(Limits(**action.limits))


def _wider_means(old: list[Action], new: Action) -> Iterator[str]:
    """What `new` may use that none of `old` could."""
    had = [limits_of(action) for action in old] or [asdict(Limits())]
    for limit, value in limits_of(new).items():
        if value > (most := max(limits[limit] for limits in had)):
            yield f"has a higher limit: {limit} goes from {most} to {value}"
    known = {name for action in old for name in action.builtins}
    yield from (f"can call the built-in tool {name}" for name in new.builtins if name not in known)


def _wider_action(old: Action, new: Action) -> Iterator[str]:
    yield from _wider_means([old], new)
    for mark, words in _MARKS.items():
        if getattr(old, mark) and not getattr(new, mark):
            yield f"is no longer {words}"
    if _STRICTNESS[new.approval] < _STRICTNESS[old.approval]:
        yield f"no longer demands {'an independent approver' if new.approval else 'approval'}"
    if old.preview and not new.preview:
        yield "no longer shows approvers a preview"
    yield from (f"is no longer scoped by {field}" for field in old.scope_fields if field not in new.scope_fields)
    if old.workflow and new.workflow:
        for bound in ("max_polls", "deadline_seconds"):
            if (after := getattr(new.workflow, bound)) > (before := getattr(old.workflow, bound)):
                yield f"has a higher limit: {bound} goes from {before} to {after}"
