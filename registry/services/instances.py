"""Creating, configuring and upgrading instances."""

import re
from collections.abc import Mapping

from django.db import transaction

from audit.catalogue import registry as events
from foundation.errors import Conflict, Invalid
from registry import selectors
from registry.bundles import manifest_of
from registry.differences import Difference, Offer, compare
from registry.models import Bundle, Instance, Package
from registry.names import PACKAGE_ID
from registry.services import rules
from registry.services.publishing import point_tools, public_tools
from workspaces.actors import Actor, record
from workspaces.models import Permission

MAX_VARIABLES = 200
MAX_ENVIRONMENT_CHARACTERS = 64 * 1024

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")


def _checked(environment: Mapping[str, str]) -> dict[str, str]:
    for name, value in environment.items():
        if not _VARIABLE.fullmatch(name):
            raise Invalid(f"environment: {name[:80]!a} is not a variable's name. Use letters, digits and _.")
        if not isinstance(value, str) or re.search("[\0\ud800-\udfff]", value):
            raise Invalid(f"environment.{name}: The value must be text, with no NUL or lone surrogate.")
    if len(environment) > MAX_VARIABLES or sum(map(len, environment.values())) > MAX_ENVIRONMENT_CHARACTERS:
        raise Invalid(f"environment: At most {MAX_VARIABLES} variables, of {MAX_ENVIRONMENT_CHARACTERS} characters.")
    return dict(environment)


def _starting_version(package: Package, version: str | None) -> Bundle:
    if version:
        return selectors.version(package, version)
    bundle = selectors.current_version(package)
    if bundle is None:
        raise Conflict(f"{package.name} has no published version. Publish it first.")
    return bundle


@transaction.atomic
def create_instance(
    package: Package,
    name: str,
    *,
    actor: Actor,
    version: str | None = None,
    addon: str = "",
    environment: Mapping[str, str] | None = None,
) -> Instance:
    """With no `version`, it gets the default instance's, or else the newest."""
    rules.authorize_package(actor, Permission.PUBLISH_PACKAGE, package)
    if not re.fullmatch(PACKAGE_ID, name):
        raise Invalid("name: Use up to 64 letters, digits, _ and -, and start with a letter or a digit.")
    rules.check_name_free(package.workspace, name)
    bundle = _starting_version(package, version)
    rules.check_not_revoked(bundle)
    addons = {action.addon for action in manifest_of(bundle.id).actions if action.addon}
    if addon and addon not in addons:
        raise Invalid(f"addon: This version has no such add-on. It has: {', '.join(sorted(addons)) or 'none'}.")
    instance = Instance.objects.create(
        workspace=package.workspace, package=package, name=name, addon=addon, environment=_checked(environment or {})
    )
    point_tools(instance, bundle)
    data = {
        "instance": instance.id,
        "name": name,
        "package": package.id,
        "addon": addon or None,
        "version": bundle.version,
        "digest": bundle.digest,
        "tools": public_tools(name, bundle, addon),
    }
    details = {"environment": instance.environment}
    record(package.workspace, events.INSTANCE_CREATED, actor=actor, data=data, details=details)
    return instance


@transaction.atomic
def set_environment(instance: Instance, environment: Mapping[str, str], *, actor: Actor) -> None:
    """Replace the whole environment."""
    rules.authorize_instance(actor, Permission.PUBLISH_PACKAGE, instance)
    details = {"before": instance.environment, "after": _checked(environment)}
    if details["before"] != details["after"]:
        instance.environment = details["after"]
        instance.save(update_fields=["environment"])
        data = {"instance": instance.id, "name": instance.name}
        record(instance.workspace, events.INSTANCE_CONFIGURED, actor=actor, data=data, details=details)


def difference_to(instance: Instance, bundle: Bundle) -> Difference:
    dormant = set(instance.tools.filter(deleted_at=None, descriptor=None).values_list("action", flat=True))
    return compare(Offer.of_bundle(instance.bundle, instance.addon), Offer.of_bundle(bundle, instance.addon), dormant)


def difference(instance: Instance, version: str) -> Difference:
    """What `upgrade` would change."""
    bundle = selectors.version(instance.package, version)
    rules.check_not_revoked(bundle)
    return difference_to(instance, bundle)


@transaction.atomic
def upgrade(instance: Instance, version: str, *, actor: Actor, acknowledge: bool = False) -> Difference:
    """Point the instance's tools at another published version, newer or older. It confirms no secret for new hosts."""
    person = rules.authorize_instance(actor, Permission.PUBLISH_PACKAGE, instance)
    found = difference(instance, version)
    before, after = found.old.bundle, found.new.bundle
    assert after is not None
    if before == after:
        return found
    rules.check_second_person(after, [person])
    found.require_acknowledgement(acknowledge)
    point_tools(instance, after)
    data = {
        "instance": instance.id,
        "name": instance.name,
        "package": instance.package_id,
        "before": before.version if before else None,
        "after": after.version,
        "digest": after.digest,
        "author": after.created_by.ref,
        "tools": public_tools(instance.name, after, instance.addon),
        "widened": found.widened,
    }
    record(instance.workspace, events.INSTANCE_UPGRADED, actor=actor, data=data)
    return found
