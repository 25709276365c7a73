"""A workspace's revision, which lets the call path cache authority without ever acting on a stale copy.

Triggers change the revision in the transaction of any change to a tracked table. Whoever caches reads the revision
*first*, then the rows, and makes each write that depends on them conditional on that revision.

A session's turns, and its end, leave the revision as it is. A write on a session's behalf checks the session's row too.
"""

from uuid import UUID

from django.db import migrations
from django.db.models import F

from workspaces.models import Revision, Workspace


def current(workspace_id: UUID) -> int:
    return Revision.objects.values_list("value", flat=True).get(workspace_id=workspace_id)


def lock(workspace_id: UUID) -> None:
    """Wait for other changes to this workspace. Taken first, it rules out races and deadlocks between them."""
    Revision.objects.select_for_update().get(workspace_id=workspace_id)


def advance(workspace_id: UUID) -> None:
    """For a change to groups or permissions, whose tables have no trigger."""
    Workspace.objects.filter(pk=workspace_id).update(slug=F("slug"))


def track(table: str, *, column: str = "workspace_id", on: str = "INSERT OR UPDATE OR DELETE") -> migrations.RunSQL:
    """The migration step that makes changes to `table` change the revision."""
    return migrations.RunSQL(
        f"CREATE TRIGGER revise AFTER {on} ON {table} FOR EACH ROW EXECUTE FUNCTION workspaces_revise('{column}')",
        f"DROP TRIGGER revise ON {table}",
    )
