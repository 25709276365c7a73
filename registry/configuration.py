"""What an instance gives to code that runs under it: secret values, and hosts to reach."""

from dataclasses import dataclass, field
from uuid import UUID

from foundation.encryption import decrypt
from registry.manifest import Manifest
from registry.models import Instance, Secret
from runtime.sandbox import hosts, types


@dataclass(frozen=True)
class Configuration:
    hosts: tuple[str, ...]
    secrets: dict[str, types.Secret] = field(repr=False)
    environment: dict[str, str]


def configuration(instance_id: UUID, manifest: Manifest) -> Configuration:
    """Only workers call this. A value is withheld from code that declares a host for which it was not confirmed."""
    names = [declared.name for declared in manifest.secrets]
    stored = {secret.name: secret for secret in Secret.objects.filter(instance_id=instance_id, name__in=names)}
    values = {name: decrypt(secret.ciphertext).decode() for name, secret in stored.items()}
    url_hosts = [host for value in values.values() if (host := hosts.of_url(value))]
    secrets = {}
    for declared in manifest.secrets:
        if declared.name not in stored:
            secrets[declared.name] = types.Secret(None, declared.sealed)
            continue
        confirmed = [*stored[declared.name].hosts, *url_hosts]
        if added := [host for host in manifest.hosts if not hosts.covers(confirmed, host)]:
            why = f"is withheld until someone who manages secrets confirms it for {', '.join(added)}"
            secrets[declared.name] = types.Secret(None, declared.sealed, why)
        else:
            secrets[declared.name] = types.Secret(values[declared.name], declared.sealed)
    reachable = (*manifest.hosts, *(url_hosts if manifest.hosts_from_secrets else ()))
    return Configuration(reachable, secrets, Instance.objects.get(pk=instance_id).environment)
