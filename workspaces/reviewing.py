"""Tells the audit app who may read which log."""

from collections.abc import Collection, Iterable
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from audit.access import Reader
from audit.models import Log
from workspaces import selectors
from workspaces.authentication import actor_of
from workspaces.models import Permission, Subject, SubjectKind, User, Workspace
from workspaces.permissions import require, workspaces_where


def _needed(manage: bool) -> Permission:
    return Permission.MANAGE_WORKSPACE if manage else Permission.REVIEW_LOG


class WorkspaceAccess:
    def reader(self, request: Any, slug: str, *, manage: bool = False) -> Reader:
        actor = actor_of(request)
        workspace = selectors.workspace(actor, slug)
        require(actor, _needed(manage), workspace)
        return Reader(workspace.log, actor.ref)

    def logs(self, person: User, *, manage: bool = False) -> QuerySet[Log]:
        return Log.objects.filter(workspace__in=workspaces_where(person, _needed(manage)))

    def slugs(self, logs: Iterable[UUID]) -> dict[UUID, str]:
        return dict(Workspace.objects.filter(log__in=logs).values_list("log", "slug"))

    def names(self, log_id: UUID, ids: Collection[UUID] | None = None) -> dict[str, str]:
        """For display, and of past members too."""
        subjects = Subject.objects.filter(workspace__log=log_id)
        if ids is None:
            subjects = subjects.exclude(kind=SubjectKind.SESSION).order_by("name")[:1000]
        else:
            subjects = subjects.filter(Q(pk__in=ids) | Q(kind=SubjectKind.USER, person__in=ids))
        return {subject.ref: subject.name for subject in subjects}
