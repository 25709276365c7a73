"""Setting secrets, and deciding which hosts they may go to. Values can be written, and never read back."""

from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from audit.catalogue import registry as events
from foundation.encryption import encrypt
from foundation.errors import Invalid, NotFound
from registry import configuration, selectors
from registry.bundles import manifest_of
from registry.manifest import Manifest
from registry.models import Instance, Secret
from registry.services.rules import authorize_instance
from runtime.sandbox import hosts as host_entries
from workspaces.actors import Actor, record
from workspaces.models import Permission

MAX_SECRET_BYTES = 64 * 1024
_RECENT_VERSIONS = 20


def _declaring(instance: Instance, name: str) -> list[Manifest]:
    """The code in use that declares the secret or else, so that it can be set before an upgrade, the newest."""
    in_use = selectors.manifests_under(instance)
    recent = selectors.published(instance.package).filter(revoked_at=None)[:_RECENT_VERSIONS]
    others = [manifest_of(bundle) for bundle in recent.values_list("pk", flat=True)]
    for manifests, most in ((in_use, None), (others, 1)):
        if found := [manifest for manifest in manifests if any(secret.name == name for secret in manifest.secrets)]:
            return found[:most]
    declared = sorted({secret.name for manifest in in_use for secret in manifest.secrets})
    raise NotFound(f"The package declares no such secret. It declares: {', '.join(declared) or 'none'}.")


def _encoded(value: str) -> bytes:
    try:
        encoded = value.encode()
    except UnicodeEncodeError:
        raise Invalid("value: It holds a lone surrogate, which is not a character.") from None
    if not 0 < len(encoded) <= MAX_SECRET_BYTES:
        raise Invalid(f"value: A secret has between 1 and {MAX_SECRET_BYTES} bytes.")
    return encoded


def _stored(instance: Instance, name: str) -> Secret:
    secret = instance.secrets.filter(name=name).first()
    if secret is None:
        raise NotFound("No secret of that name has a value.")
    return secret


def _extend(secret: Secret, hosts: Collection[str], actor: Actor) -> None:
    if added := sorted(set(configuration.unconfirmed(secret, hosts))):
        secret.hosts = sorted([*secret.hosts, *added])
        secret.save(update_fields=["hosts"])
        data = {"instance": secret.instance_id, "name": secret.name, "hosts": added}
        record(secret.workspace, events.SECRET_CONFIRMED, actor=actor, data=data)


@transaction.atomic
def set_secret(instance: Instance, name: str, value: str, *, actor: Actor) -> Secret:
    """The value is tied to the hosts that the code can reach now.

    A URL also confirms its host for the instance's other secrets. From an agent, it does so only for the agent's own.
    """
    person = authorize_instance(actor, Permission.MANAGE_SECRETS, instance)
    manifests = _declaring(instance, name)
    others = list(instance.secrets.exclude(name=name))
    secret = instance.secrets.filter(name=name).first() or Secret(
        workspace=instance.workspace, instance=instance, name=name
    )
    secret.ciphertext, secret.url_host = encrypt(_encoded(value)), host_entries.of_url(value) or ""
    secret.set_by, secret.set_as, secret.set_at = person, actor.ref, timezone.now()
    reached = {host for manifest in manifests for host in configuration.reachable(manifest, [secret, *others])}
    secret.hosts = sorted(reached | {secret.url_host} - {""})
    secret.save()
    data = {"instance": instance.id, "name": name, "hosts": secret.hosts}
    record(instance.workspace, events.SECRET_SET, actor=actor, data=data)
    for other in others:
        if secret.url_host and (actor.in_person or other.set_as == actor.ref):
            _extend(other, [secret.url_host], actor)
    return secret


@transaction.atomic
def confirm_hosts(instance: Instance, name: str, hosts: Collection[str], *, actor: Actor) -> Secret:
    """The person names each host, so that a draft which changes meanwhile can't slip another one in."""
    authorize_instance(actor, Permission.MANAGE_SECRETS, instance)
    actor.only_a_person("confirm a secret for more hosts")
    try:
        entries = [str(host_entries.parse(host)) for host in hosts]
    except ValueError as error:
        raise Invalid(f"hosts: {error}") from None
    secret = _stored(instance, name)
    _extend(secret, entries, actor)
    return secret


@transaction.atomic
def delete_secret(instance: Instance, name: str, *, actor: Actor) -> None:
    authorize_instance(actor, Permission.MANAGE_SECRETS, instance)
    _stored(instance, name).delete()
    record(instance.workspace, events.SECRET_DELETED, actor=actor, data={"instance": instance.id, "name": name})
