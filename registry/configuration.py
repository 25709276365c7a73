"""What an instance gives to code that runs under it: secret values, and hosts to reach."""

from collections.abc import Iterable
from uuid import UUID

from foundation.encryption import decrypt
from registry.invocations import Configuration
from registry.manifest import Manifest
from registry.models import Instance, Secret
from runtime.sandbox import hosts, types


def declared_among(secrets: Iterable[Secret], manifest: Manifest) -> list[Secret]:
    names = {declared.name for declared in manifest.secrets}
    return [secret for secret in secrets if secret.name in names]


def reachable(manifest: Manifest, secrets: Iterable[Secret]) -> tuple[str, ...]:
    """Every host that the code can reach under an instance with these secrets."""
    from_urls = declared_among(secrets, manifest) if manifest.hosts_from_secrets else []
    return tuple(sorted({*manifest.hosts, *(secret.url_host for secret in from_urls if secret.url_host)}))


def unconfirmed(secret: Secret, reached: Iterable[str]) -> list[str]:
    """The value is withheld from code that can reach any of these."""
    return [host for host in reached if not hosts.covers(secret.hosts, host)]


def configuration(instance_id: UUID, manifest: Manifest) -> Configuration:
    """Only workers call this."""
    stored = {secret.name: secret for secret in Secret.objects.filter(instance_id=instance_id)}
    reached = reachable(manifest, stored.values())
    secrets = {}
    for declared in manifest.secrets:
        secret = stored.get(declared.name)
        if secret is None:
            secrets[declared.name] = types.Secret(None, declared.sealed)
        elif added := unconfirmed(secret, reached):
            why = f"is withheld until someone who manages secrets confirms it for {', '.join(added)}"
            secrets[declared.name] = types.Secret(None, declared.sealed, why)
        else:
            secrets[declared.name] = types.Secret(decrypt(secret.ciphertext).decode(), declared.sealed)
    return Configuration(reached, secrets, Instance.objects.get(pk=instance_id).environment)
