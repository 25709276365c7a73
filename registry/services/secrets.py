"""Setting secrets. Their values can be written, and never read back."""

from django.db import transaction
from django.utils import timezone

from audit.catalogue import registry as events
from foundation.encryption import encrypt
from foundation.errors import Invalid, NotFound
from registry.bundles import manifest_of
from registry.models import Instance, Secret
from workspaces.actors import Actor, record
from workspaces.models import Permission
from workspaces.permissions import authorize

MAX_SECRET_BYTES = 64 * 1024


@transaction.atomic
def set_secret(instance: Instance, name: str, value: str, *, actor: Actor) -> Secret:
    """The value is tied to the hosts that the draft and the version in use declare now."""
    person = authorize(actor, Permission.MANAGE_SECRETS, instance.package)
    manifests = [manifest_of(bundle_id) for bundle_id in (instance.package.draft_id, instance.bundle_id) if bundle_id]
    declared = {secret.name for manifest in manifests for secret in manifest.secrets}
    if name not in declared:
        raise NotFound(f"The package declares no such secret. It declares: {', '.join(sorted(declared)) or 'none'}.")
    if not 0 < len(value.encode()) <= MAX_SECRET_BYTES:
        raise Invalid(f"value: A secret has between 1 and {MAX_SECRET_BYTES} bytes.")
    hosts = sorted({host for manifest in manifests for host in manifest.hosts})
    secret, _ = instance.secrets.update_or_create(
        workspace=instance.workspace,
        name=name,
        defaults={"ciphertext": encrypt(value.encode()), "hosts": hosts, "set_by": person, "set_at": timezone.now()},
    )
    record(
        instance.workspace, events.SECRET_SET, actor=actor, data={"instance": instance.id, "name": name, "hosts": hosts}
    )
    return secret
