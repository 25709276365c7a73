"""Creating and suspending agents and workflows."""

from unicodedata import normalize

from django.db import transaction

from audit.catalogue import people as events
from workspaces.actors import Actor, record
from workspaces.models import Permission, Subject, SubjectKind, Workspace
from workspaces.permissions import authorize, authorize_for_agent
from workspaces.services.retiring import retire


@transaction.atomic
def create_agent(workspace: Workspace, name: str, *, actor: Actor, kind: str = SubjectKind.AGENT) -> Subject:
    """An agent or a workflow. Its creator owns it."""
    person = authorize(actor, Permission.CREATE_AGENT, workspace)
    name = normalize("NFC", name)
    agent = Subject.objects.create(workspace=workspace, kind=kind, name=name, person=person)
    data = {"subject": agent.ref, "owner": person.ref}
    record(workspace, events.AGENT_CREATED, actor=actor, data=data, details={"name": name})
    return agent


@transaction.atomic
def suspend_agent(agent: Subject, *, actor: Actor) -> None:
    authorize_for_agent(actor, agent)
    if not agent.suspended_at:
        retire(agent, actor=actor)
