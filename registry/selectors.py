"""Reading the registry, as far as a person may see."""

from uuid import UUID

from django.db.models import Q, QuerySet

from registry import names
from registry.models import Instance, Package, Tool
from workspaces.models import User
from workspaces.permissions import workspaces_of


def packages(person: User | None) -> QuerySet[Package]:
    return Package.objects.filter(workspace__in=workspaces_of(person), deleted_at=None)


def default_instance(package: Package) -> Instance:
    return package.instances.get(name=package.name, deleted_at=None)


def tools_with_code() -> QuerySet[Tool]:
    """Tools with what `registry.implementations` reads of them."""
    return Tool.objects.select_related("descriptor__bundle__package").defer("descriptor__bundle__manifest")


def find_tool(workspace_id: UUID, workspace_slug: str, spelling: str) -> Tool | None:
    name = names.local_spelling(workspace_slug, spelling)
    if name is None:
        return None
    return tools_with_code().filter(Q(name=name) | Q(mcp_name=name), workspace_id=workspace_id, deleted_at=None).first()
