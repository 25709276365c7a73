"""Adding and removing notification channels."""

from django.db import transaction

from audit.catalogue import EventType
from audit.catalogue import approvals as events
from foundation.encryption import encrypt
from foundation.errors import Conflict
from runtime.approvals import notifications
from runtime.approvals.models import Channel
from workspaces.actors import Actor, record
from workspaces.models import Permission, Workspace
from workspaces.permissions import authorize

MAX_CHANNELS = 20


def _record(kind: EventType, channel: Channel, actor: Actor) -> None:
    data = {"channel": channel.id, "service": channel.service}
    record(channel.workspace, kind, actor=actor, data=data, details={"name": channel.name})


@transaction.atomic
def add_channel(workspace: Workspace, name: str, url: str, *, actor: Actor) -> Channel:
    authorize(actor, Permission.MANAGE_WORKSPACE, workspace)
    if Channel.objects.filter(workspace=workspace).count() >= MAX_CHANNELS:
        raise Conflict(f"A workspace can have {MAX_CHANNELS} channels.")
    service = notifications.service_of(url)
    channel = Channel.objects.create(workspace=workspace, name=name, service=service, address=encrypt(url.encode()))
    _record(events.CHANNEL_CREATED, channel, actor)
    return channel


@transaction.atomic
def remove_channel(channel: Channel, *, actor: Actor) -> None:
    authorize(actor, Permission.MANAGE_WORKSPACE, channel)
    _record(events.CHANNEL_DELETED, channel, actor)
    channel.delete()
