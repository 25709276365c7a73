"""Reading the registry, as far as a person may see."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import F, Q, QuerySet

from foundation.errors import NotFound
from registry import configuration, names
from registry.bundles import manifest_of
from registry.manifest import Manifest
from registry.models import Bundle, Descriptor, Instance, Package, Scope, Secret, Tool
from workspaces.models import Permission, User
from workspaces.permissions import permitted, workspaces_of, workspaces_where


def _overseen(person: User | None) -> Q:
    """Rows of the workspaces whose log the person reviews, as owners do. Nothing there is hidden from them."""
    return Q(workspace__in=workspaces_where(person, Permission.REVIEW_LOG))


def packages(person: User | None) -> QuerySet[Package]:
    visible = Q(scope=Scope.WORKSPACE) | _overseen(person)
    for permission in (Permission.EDIT_PACKAGE, Permission.PUBLISH_PACKAGE, Permission.MANAGE_SECRETS):
        visible |= Q(pk__in=permitted(person, permission, Package.objects.all()))
    return Package.objects.filter(visible, workspace__in=workspaces_of(person), deleted_at=None)


def package(person: User | None, workspace_id: UUID, name: str) -> Package:
    found = packages(person).filter(workspace_id=workspace_id, name=name).first()
    if found is None:
        raise NotFound("There is no such package.")
    return found


def draft_of(package: Package) -> Bundle:
    assert package.draft is not None, "a package gets its draft in the transaction that creates it"
    return package.draft


def versions(person: User | None) -> QuerySet[Bundle]:
    return Bundle.objects.filter(package__in=packages(person), published_at__isnull=False).defer("manifest")


def published(package: Package) -> QuerySet[Bundle]:
    """Newest first."""
    return package.bundles.filter(published_at__isnull=False).order_by("-published_at").defer("manifest")


def version(package: Package, name: str) -> Bundle:
    found = published(package).filter(version=name).first()
    if found is None:
        known = ", ".join(published(package).values_list("version", flat=True)[:10]) or "none"
        raise NotFound(f"{package.name} has no such version. Its latest are: {known}.")
    return found


def instances(person: User | None) -> QuerySet[Instance]:
    return Instance.objects.filter(package__in=packages(person), deleted_at=None)


def default_instances(person: User | None) -> QuerySet[Instance]:
    return instances(person).filter(name=F("package__name"))


def default_instance(package: Package) -> Instance:
    return package.instances.get(name=package.name, deleted_at=None)


def current_version(package: Package) -> Bundle | None:
    """The default instance's or, if bundles were only published alone, the newest."""
    return default_instance(package).bundle or published(package).first()


def action_tools(instance: Instance) -> QuerySet[Tool]:
    """Those that follow the instance's version, as named tools don't."""
    return instance.tools.filter(deleted_at=None, name__startswith=names.PACKAGE_PREFIX)


def descriptors(person: User | None) -> QuerySet[Descriptor]:
    """Those of named tools."""
    visible = Q(scope=Scope.WORKSPACE) | Q(created_by=person) | _overseen(person)
    found = Descriptor.objects.filter(visible, bundle__package__in=packages(person)).exclude(name="")
    return found.select_related("bundle__package").defer("bundle__manifest")


def tools(person: User | None) -> QuerySet[Tool]:
    """Built-in tools, those of what the person may see, and any that they may grant."""
    visible = Q(instance=None) | Q(instance__in=instances(person))
    shared = ~Q(descriptor__scope=Scope.PRIVATE) | Q(descriptor__created_by=person) | _overseen(person)
    entrusted = Q(pk__in=permitted(person, Permission.GRANT_TOOL, Tool.objects.all()))
    return Tool.objects.filter((visible & shared) | entrusted, workspace__in=workspaces_of(person), deleted_at=None)


def tools_with_code(among: QuerySet[Tool] | None = None) -> QuerySet[Tool]:
    """Tools with what `registry.implementations` reads of them."""
    found = Tool.objects.all() if among is None else among
    return found.select_related("descriptor__bundle__package").defer("descriptor__bundle__manifest")


def find_tools(
    workspace_id: UUID, workspace_slug: str, spellings: Iterable[str], among: QuerySet[Tool] | None = None
) -> dict[str, Tool]:
    """The tool for each of the spellings that names one."""
    local = {spelling: name for spelling in spellings if (name := names.local_spelling(workspace_slug, spelling))}
    named = Q(name__in=local.values()) | Q(mcp_name__in=local.values())
    rows = tools_with_code(among).filter(named, workspace_id=workspace_id, deleted_at=None).order_by("-pk")
    by_name = {name: row for row in rows for name in (row.name, row.mcp_name)}
    return {spelling: by_name[name] for spelling, name in local.items() if name in by_name}


def find_tool(workspace_id: UUID, workspace_slug: str, spelling: str) -> Tool | None:
    return find_tools(workspace_id, workspace_slug, [spelling]).get(spelling)


def secrets(person: User | None) -> QuerySet[Secret]:
    managed = permitted(person, Permission.MANAGE_SECRETS, Package.objects.all())
    return Secret.objects.filter(instance__package__in=managed).defer("ciphertext")


def manifests_under(instance: Instance) -> list[Manifest]:
    """Of the code that can run under the instance now. Drafts are tested under the default one."""
    in_use = instance.tools.filter(deleted_at=None).values_list("descriptor__bundle", flat=True).distinct()
    draft = instance.package.draft_id if instance.name == instance.package.name else None
    return [manifest_of(bundle) for bundle in dict.fromkeys([draft, instance.bundle_id, *in_use]) if bundle]


@dataclass(frozen=True)
class SecretState:
    """All that can be read of a secret."""

    name: str
    label: str
    sealed: bool
    set_at: datetime | None
    hosts: list[str]
    unconfirmed_hosts: list[str]


def secret_states(instance: Instance, manifests: list[Manifest] | None = None) -> list[SecretState]:
    """Of those that `manifests` declare. By default, of every secret that is declared or has a value."""
    stored = {secret.name: secret for secret in instance.secrets.defer("ciphertext")}
    listed = stored.keys() if manifests is None else set()
    manifests = manifests_under(instance) if manifests is None else manifests
    declared = {secret.name: secret for manifest in manifests for secret in manifest.secrets}
    unconfirmed: dict[str, set[str]] = {name: set() for name in declared.keys() | listed}
    for manifest in manifests:
        reached = configuration.reachable(manifest, stored.values())
        for secret in configuration.declared_among(stored.values(), manifest):
            unconfirmed[secret.name].update(configuration.unconfirmed(secret, reached))
    return [
        SecretState(
            name,
            declared[name].label if name in declared else "",
            name in declared and declared[name].sealed,
            stored[name].set_at if name in stored else None,
            stored[name].hosts if name in stored else [],
            sorted(hosts),
        )
        for name, hosts in sorted(unconfirmed.items())
    ]
