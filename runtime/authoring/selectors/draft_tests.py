"""Reading people's tests of drafts."""

from uuid import UUID

from django.db.models import F, QuerySet

from foundation.errors import NotFound
from foundation.stored import parsed
from registry.names import tool_name
from runtime.authoring.models import DraftTest
from runtime.calls.reports import Report
from runtime.sandbox.types import Usage
from workspaces.models import User
from workspaces.permissions import workspaces_of


def draft_tests(person: User | None) -> QuerySet[DraftTest]:
    """A test's result may hold anything that its secrets reach, so it is shown only to whoever ran it."""
    return DraftTest.objects.filter(person=person, workspace__in=workspaces_of(person))


def report_of(test_id: UUID, among: QuerySet[DraftTest]) -> Report:
    """A test, in the shape of a call."""
    test = among.filter(pk=test_id).values(
        "status",
        "action",
        package=F("bundle__package__name"),
        digest=F("bundle__digest"),
        line=F("outcome_event__line"),
        outcome=F("outcome_event__payload__content"),
    )
    found = test.first()
    if found is None:
        raise NotFound("There is no such test.")
    usage = Usage(**parsed(found["line"])["data"]["usage"]) if found["line"] else None
    tool = tool_name(found["package"], found["action"])
    return Report(str(test_id), found["status"], tool, "", found["digest"], (found["outcome"] or "").encode(), usage)
