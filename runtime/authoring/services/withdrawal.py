"""Taking code out of use: revoking a version, disabling a package, and deleting.

Deleting marks rows and frees names. Only secret values are destroyed, so all that the log refers to stays.
"""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from audit.catalogue import registry as events
from foundation.errors import Invalid
from registry.grants.models import Grant
from registry.grants.services import end_grants
from registry.models import Bundle, Instance, Package, Tool
from registry.services.rules import authorize_instance, authorize_package
from runtime.authoring.services import testing
from runtime.calls import services as calls
from runtime.calls.finishing import Ending
from runtime.calls.models import Call
from runtime.calls.states import Status
from workspaces.actors import Actor, record
from workspaces.models import Permission


def _withdraw(package: Package, which: Q, message: str, actor: Actor) -> int:
    """The call that makes this change, if one does, goes on."""
    found = Call.objects.filter(which, workspace=package.workspace)
    found = found.exclude(pk=actor.call_id) if actor.call_id else found
    return calls.withdraw(found, Ending.failure(Status.FAILED, "revoked", message), actor=actor)


@transaction.atomic
def revoke(bundle: Bundle, reason: str, *, actor: Actor) -> int:
    """Block a published version for good. Returns how many calls were waiting or running."""
    package = bundle.package
    authorize_package(actor, Permission.PUBLISH_PACKAGE, package)
    bundle.refresh_from_db(fields=["published_at", "revoked_at"])
    if not bundle.published_at:
        raise Invalid("Only a published version can be revoked.")
    if bundle.revoked_at:
        return 0
    bundle.revoked_at = timezone.now()
    bundle.save(update_fields=["revoked_at"])
    count = _withdraw(package, Q(bundle=bundle), f"Version {bundle.version} of {package.name} was revoked.", actor)
    testing.withdraw(Bundle.objects.filter(pk=bundle.pk))
    data = {
        "package": package.id,
        "name": package.name,
        "version": bundle.version,
        "digest": bundle.digest,
        "tools": sorted(Tool.objects.filter(descriptor__bundle=bundle, deleted_at=None).values_list("name", flat=True)),
        "calls": count,
    }
    record(package.workspace, events.PACKAGE_REVOKED, actor=actor, data=data, details={"reason": reason})
    return count


@transaction.atomic
def disable(package: Package, *, actor: Actor) -> int:
    """Switch off its tools and its UI, and keep its grants. Returns how many calls were waiting or running."""
    authorize_package(actor, Permission.PUBLISH_PACKAGE, package)
    if package.disabled_at:
        return 0
    package.disabled_at = timezone.now()
    package.save(update_fields=["disabled_at"])
    count = _withdraw(package, Q(tool__instance__package=package), f"The package {package.name} was disabled.", actor)
    data = {"package": package.id, "name": package.name, "calls": count}
    record(package.workspace, events.PACKAGE_DISABLED, actor=actor, data=data)
    return count


@transaction.atomic
def enable(package: Package, *, actor: Actor) -> None:
    authorize_package(actor, Permission.PUBLISH_PACKAGE, package)
    if package.disabled_at:
        package.disabled_at = None
        package.save(update_fields=["disabled_at"])
        data = {"package": package.id, "name": package.name}
        record(package.workspace, events.PACKAGE_ENABLED, actor=actor, data=data)


def _remove_tools(package: Package, tools: QuerySet[Tool], actor: Actor) -> list[str]:
    names = dict(tools.filter(deleted_at=None).values_list("pk", "name"))
    Tool.objects.filter(pk__in=names).update(deleted_at=timezone.now())
    _withdraw(package, Q(tool__in=list(names)), "The tool was deleted.", actor)
    end_grants(Grant.objects.filter(tool__in=list(names)), actor=actor)
    return sorted(names.values())


def _remove_instance(instance: Instance, actor: Actor) -> None:
    tools = _remove_tools(instance.package, instance.tools.all(), actor)
    secrets = sorted(instance.secrets.values_list("name", flat=True))
    instance.secrets.all().delete()
    instance.deleted_at = timezone.now()
    instance.save(update_fields=["deleted_at"])
    data = {"instance": instance.id, "name": instance.name, "tools": tools, "secrets": secrets}
    record(instance.workspace, events.INSTANCE_DELETED, actor=actor, data=data)


@transaction.atomic
def delete_named_tool(tool: Tool, *, actor: Actor) -> None:
    if not tool.named or tool.instance is None:
        raise Invalid("Only a named tool can be deleted by itself.")
    authorize_package(actor, Permission.PUBLISH_PACKAGE, tool.instance.package)
    if _remove_tools(tool.instance.package, Tool.objects.filter(pk=tool.pk), actor):
        record(tool.workspace, events.TOOL_DELETED, actor=actor, data={"tool": tool.name})


@transaction.atomic
def delete_instance(instance: Instance, *, actor: Actor) -> None:
    authorize_instance(actor, Permission.PUBLISH_PACKAGE, instance)
    if instance.name == instance.package.name:
        raise Invalid("This is the package's default instance, which goes only with the package.")
    _remove_instance(instance, actor)


@transaction.atomic
def delete_package(package: Package, *, actor: Actor) -> None:
    authorize_package(actor, Permission.PUBLISH_PACKAGE, package)
    for instance in package.instances.filter(deleted_at=None):
        _remove_instance(instance, actor)
    _withdraw(package, Q(bundle__package=package), f"The package {package.name} was deleted.", actor)
    testing.withdraw(package.bundles.all())
    package.deleted_at = timezone.now()
    package.save(update_fields=["deleted_at"])
    record(package.workspace, events.PACKAGE_DELETED, actor=actor, data={"package": package.id, "name": package.name})
