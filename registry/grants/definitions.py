"""Agent definitions: publishing one makes an agent's grants exactly those that it lists."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from django.db import transaction
from django.db.models import QuerySet

from audit.catalogue import grants as events
from foundation.errors import Conflict, Invalid, Refusal
from registry import selectors
from registry.grants import services
from registry.grants.models import Definition, Grant, Mode
from registry.grants.terms import Terms
from registry.models import Tool
from workspaces.actors import Actor, record
from workspaces.models import Permission, Subject, SubjectKind, Workspace
from workspaces.permissions import authorize_for_agent, permitted, require


@dataclass(frozen=True)
class Change:
    action: Literal["add", "change", "remove"]
    kind: str
    name: str
    detail: str = ""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Say where in a document a refusal arose."""
    try:
        yield
    except Refusal as refusal:
        refusal.message = f"{place}: {refusal.message}"
        raise


def read_all(workspace: Workspace, entries: Sequence[Mapping[str, Any]], actor: Actor) -> list[Terms]:
    """Finding one visible tool costs about as much as finding them all, so that is done once."""
    spellings = [entry["tool"] for entry in entries]
    visible = selectors.find_tools(workspace.id, workspace.slug, spellings, selectors.tools(actor.person))
    found = []
    for index, entry in enumerate(entries):
        with at(f"grants[{index}] ({entry['tool']})"):
            terms = dict(entry)
            spelling = terms.pop("tool")
            # The latter refuses it, unless it is a built-in tool that has no row yet.
            row = visible.get(spelling) or services.find_visible_tool(workspace, spelling, actor)
            found.append(services.terms_on(row, **terms))
    return found


def require_granting(tools: Collection[Tool], actor: Actor) -> None:
    """In one query, however many they are."""
    wanted = Tool.objects.filter(pk__in=[tool.pk for tool in tools])
    for tool in wanted.exclude(pk__in=permitted(actor.person, Permission.GRANT_TOOL, wanted)).order_by("name"):
        with at(tool.name):
            require(actor, Permission.GRANT_TOOL, tool)


def reconcile(subject: Subject, held: QuerySet[Grant], wanted: Sequence[Terms], *, actor: Actor) -> list[Change]:
    """Turn `held` into `wanted`, under the workspace's lock."""
    missing, unwanted = {terms.key: terms for terms in wanted}, {}
    for grant in held.filter(revoked_at=None).select_related("tool").order_by("pk"):
        terms = Terms.of(grant)
        # A `deny` that someone gave by hand stays: it may be all that stops an incident.
        if missing.pop(terms.key, None) is None and (grant.declared or grant.mode != Mode.DENY):
            unwanted[grant.pk] = terms
    tools = {terms.tool for terms in (*unwanted.values(), *missing.values())}
    if not tools:
        return []
    require_granting(tools, actor)
    services.end_grants(held.filter(pk__in=unwanted), actor=actor)
    services.add_grants(subject, missing.values(), actor=actor, declared=True)
    services.changed.send(Grant, subject=subject, tools=tools, actor=actor)
    name = f"{subject.kind}:{subject.name}"
    return [
        *(Change("remove", "grant", name, str(terms)) for terms in unwanted.values()),
        *(Change("add", "grant", name, str(terms)) for terms in missing.values()),
    ]


@transaction.atomic
def publish_definition(
    agent: Subject, grants: Sequence[Mapping[str, Any]], *, actor: Actor
) -> tuple[Definition, list[Change]]:
    """Each of `grants` has the keys of `read_terms`. The same set as the latest version makes no new one."""
    if agent.kind not in (SubjectKind.AGENT, SubjectKind.WORKFLOW):
        raise Invalid("Only agents and workflows have definitions.")
    person = authorize_for_agent(actor, agent)
    if agent.suspended_at:
        raise Conflict(f"This {agent.kind} is suspended.")
    wanted = read_all(agent.workspace, grants, actor)
    changes = reconcile(agent, agent.grants.all(), wanted, actor=actor)
    unique = {terms.key: terms for terms in wanted}
    snapshot = [unique[key].as_json() for key in sorted(unique, key=lambda key: (unique[key].tool.name, key))]
    latest = agent.definitions.order_by("version").last()
    if latest and latest.grants == snapshot:
        return latest, changes
    definition = Definition.objects.create(
        workspace=agent.workspace,
        agent=agent,
        version=latest.version + 1 if latest else 1,
        grants=snapshot,
        published_by=person,
    )
    data = {"definition": definition.id, "subject": agent.ref, "version": definition.version}
    details = {"before": latest.grants if latest else [], "after": snapshot}
    record(agent.workspace, events.DEFINITION_PUBLISHED, actor=actor, data=data, details=details)
    published = Change("add", "definition", f"{agent.kind}:{agent.name}", f"version {definition.version}")
    return definition, [*changes, published]
