"""Creating and suspending agents."""

from django.db import transaction
from django.utils import timezone

from audit.catalogue import people as events
from workspaces.actors import Actor, record
from workspaces.models import Permission, Subject, SubjectKind, Workspace
from workspaces.permissions import authorize


@transaction.atomic
def create_agent(workspace: Workspace, name: str, *, actor: Actor) -> Subject:
    """Its creator owns it."""
    person = authorize(actor, Permission.CREATE_AGENT, workspace)
    agent = Subject.objects.create(workspace=workspace, kind=SubjectKind.AGENT, name=name, person=person)
    data = {"subject": agent.ref, "owner": person.ref}
    record(workspace, events.AGENT_CREATED, actor=actor, data=data, details={"name": name})
    return agent


@transaction.atomic
def suspend_agent(agent: Subject, *, actor: Actor) -> None:
    authorize(actor, Permission.CREATE_AGENT if agent.person == actor.person else Permission.MANAGE_AGENT, agent)
    if agent.suspended_at:
        return
    agent.suspended_at = timezone.now()
    agent.save(update_fields=["suspended_at"])
    record(agent.workspace, events.AGENT_SUSPENDED, actor=actor, data={"subject": agent.ref})
