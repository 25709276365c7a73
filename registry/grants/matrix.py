"""A workspace's agents against the tools that they hold."""

from collections import defaultdict
from dataclasses import dataclass
from uuid import UUID

from django.core.paginator import Page, Paginator

from registry.grants import selectors
from registry.grants.models import Grant
from registry.grants.terms import Terms, limits_in_words
from registry.models import Tool
from workspaces.models import Subject, User, Workspace
from workspaces.permissions import workspaces_of
from workspaces.selectors import automations

AGENTS_PER_PAGE = 25


@dataclass(frozen=True)
class Entry:
    grant: Grant
    terms: str


@dataclass(frozen=True)
class Matrix:
    workspaces: list[Workspace]
    workspace: Workspace | None
    agents: Page[Subject]
    rows: list[tuple[Tool, list[tuple[Subject, list[Entry]]]]]
    """A row for each tool, since their names are the longer ones."""


def of(person: User, slug: str | None, page: str | None) -> Matrix:
    workspaces = list(workspaces_of(person).order_by("name"))
    workspace = next((it for it in workspaces if it.slug == slug), workspaces[0] if workspaces else None)
    live = automations(person).filter(workspace=workspace, suspended_at=None).order_by("name", "pk")
    agents = Paginator(live, AGENTS_PER_PAGE).get_page(page)
    cells: dict[Tool, dict[UUID, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for grant in (
        selectors.in_state(selectors.grants(person), "in_force").filter(subject__in=list(agents)).order_by("pk")
    ):
        entry = Entry(grant, limits_in_words(Terms.of(grant).as_json()))
        cells[grant.tool][grant.subject_id].append(entry)
    tools = sorted(cells, key=lambda tool: tool.name)
    rows = [(tool, [(agent, cells[tool][agent.pk]) for agent in agents]) for tool in tools]
    return Matrix(workspaces, workspace, agents, rows)
