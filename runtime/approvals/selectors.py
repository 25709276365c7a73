"""Reading requests."""

from django.db.models import Q, QuerySet

from registry.models import Tool
from runtime.approvals.models import Request
from workspaces.models import Permission, User
from workspaces.permissions import permitted, workspaces_of


def requests(person: User | None) -> QuerySet[Request]:
    """Those that the person may decide, and those of calls for which they are responsible."""
    return Request.objects.filter(
        Q(tool__in=permitted(person, Permission.APPROVE_CALL, Tool.objects.all()))
        | Q(person=person, workspace__in=workspaces_of(person))
    )
