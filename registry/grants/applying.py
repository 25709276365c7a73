"""Bringing a workspace in line with a document of instances, agents and grants. A plan is the same, rolled back."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cache, partial
from typing import Any
from unicodedata import normalize

from django.db import transaction

from foundation import jsontext
from foundation.errors import Conflict, Invalid, NotFound, NotPermitted
from registry import selectors
from registry.grants.definitions import Change, at, publish_definition, read_all, reconcile, require_granting
from registry.grants.terms import Terms
from registry.models import Instance
from registry.services import instances
from workspaces import revisions
from workspaces.actors import Actor
from workspaces.models import Permission, Subject, SubjectKind, Workspace
from workspaces.permissions import require
from workspaces.selectors import subject as find_subject
from workspaces.services.agents import create_agent

Entry = Mapping[str, Any]


@dataclass(frozen=True)
class Outcome:
    changes: list[Change]
    digest: str
    applied: bool


@transaction.atomic
def apply(
    workspace: Workspace, document: Mapping[str, Sequence[Entry]], *, actor: Actor, preview: bool, expect: str = ""
) -> Outcome:
    """With `expect`, a plan's digest, it makes exactly that plan's changes or none."""
    if actor.person is None:
        raise NotPermitted("Only a person can plan or apply.")
    revisions.lock(workspace.id)
    changes: list[Change] = []
    for place, entry in _named(document, "instances"):
        with at(place):
            changes += _instance(workspace, entry, actor)
    defined = set()
    for kind in (SubjectKind.AGENT, SubjectKind.WORKFLOW):
        for place, entry in _named(document, f"{kind}s"):
            with at(place):
                try:
                    agent = find_subject(workspace, f"{kind}:{entry['name']}")
                except NotFound:
                    agent = create_agent(workspace, entry["name"], kind=kind, actor=actor)
                    changes.append(Change("add", kind, agent.name))
                if "grants" in entry:
                    defined.add(agent)
                    changes += publish_definition(agent, entry["grants"] or [], actor=actor)[1]
    changes += _grants(workspace, document.get("grants") or [], defined, actor)
    digest = hashlib.sha256(jsontext.dumps([str(workspace.id), *map(astuple, changes)])).hexdigest()[:32]
    if expect and expect != digest:
        raise Conflict("The file or the workspace changed after the plan was made. Plan again.", code="plan_changed")
    transaction.set_rollback(preview)
    return Outcome(changes, digest, not preview)


def _named(document: Mapping[str, Sequence[Entry]], section: str) -> Iterator[tuple[str, Entry]]:
    seen = set()
    for index, entry in enumerate(document.get(section) or []):
        place = f"{section}[{index}] ({entry['name']})"
        if (name := normalize("NFC", entry["name"])) in seen:
            raise Invalid(f"{place}: This name is listed twice.")
        seen.add(name)
        yield place, entry


def _variables(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(before.keys() | after.keys()):
        old, new = (jsontext.dumps(it[name]).decode() if name in it else "unset" for it in (before, after))
        if old != new:
            yield f"environment.{name}: {old} -> {new}"


def _version_of(instance: Instance) -> str:
    return instance.bundle.version if instance.bundle else "none"


def _instance(workspace: Workspace, entry: Entry, actor: Actor) -> Iterator[Change]:
    name, version, addon = entry["name"], entry.get("version"), entry.get("addon", "")
    environment = entry.get("environment") or {}
    package_name = entry.get("package", name)
    with at(f'package "{package_name}"'):
        package = selectors.package(actor.person, workspace.id, package_name)
    instance = package.instances.filter(name=name, deleted_at=None).first()
    if instance is None:
        instance = instances.create_instance(
            package, name, version=version, addon=addon, environment=environment, actor=actor
        )
        of = " ".join(filter(None, [package.name, _version_of(instance), addon]))
        yield Change("add", "instance", name, "; ".join([f"of {of}", *_variables({}, environment)]))
        return
    if addon != instance.addon:
        raise Invalid("addon: An instance's add-on can't be changed. Give the new instance another name.")
    if version and version != (before := _version_of(instance)):
        found = instances.upgrade(instance, version, acknowledge=entry.get("acknowledge", False), actor=actor)
        yield Change("change", "instance", name, "; ".join([f"{before} -> {version}", *found.widened, *found.breaking]))
    if "environment" in entry:
        require(actor, Permission.PUBLISH_PACKAGE, package)  # Even for no change, which would confirm a guess.
        if differences := list(_variables(instance.environment, environment)):
            instances.set_environment(instance, environment, actor=actor)
            yield Change("change", "instance", name, "; ".join(differences))


def _grants(workspace: Workspace, entries: Sequence[Entry], defined: set[Subject], actor: Actor) -> Iterator[Change]:
    """For each subject and tool that the entries name, they are all of the grants."""
    subjects = []
    subject_named = cache(partial(find_subject, workspace))
    for index, entry in enumerate(entries):
        with at(f"grants[{index}] ({entry['tool']})"):
            subjects.append(subject := subject_named(entry["subject"]))
            if subject in defined:
                raise Invalid(f"{subject.name} has its own list of grants in this file. Move this one there.")
    found = read_all(
        workspace, [{key: it for key, it in entry.items() if key != "subject"} for entry in entries], actor
    )
    require_granting({terms.tool for terms in found}, actor)  # Even for no change, which would confirm a guess.
    wanted: dict[Subject, list[Terms]] = defaultdict(list)
    for subject, terms in zip(subjects, found, strict=True):
        wanted[subject].append(terms)
    for subject, theirs in wanted.items():
        with at(f"grants of {subject.name}"):
            held = subject.grants.filter(tool__in={terms.tool for terms in theirs})
            yield from reconcile(subject, held, theirs, actor=actor)
