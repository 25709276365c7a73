"""The sidebar: pages grouped by task, without those that the person can't use in the current workspace."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest

from runtime.approvals import selectors as approvals
from workspaces.models import Permission, User, Workspace, WorkspaceGroupPermission, WorkspaceUserPermission
from workspaces.permissions import workspaces_of

_REMEMBERED = "workspace"
_HOME = "/admin/"
_INBOX = "/w/{slug}/approvals/"


@dataclass(frozen=True)
class Entry:
    title: str
    icon: str
    path: str
    needs: tuple[Permission, ...] = ()
    """Any one of these, held on the workspace. Each page makes its own check: this only tidies the menu."""


_OWNER = (Permission.MANAGE_WORKSPACE,)
_PEOPLE = (Permission.MANAGE_MEMBERS,)
_AGENTS = (Permission.CREATE_AGENT, Permission.USE_AGENT, Permission.MANAGE_AGENT)
_AUTHOR = (Permission.CREATE_PACKAGE, Permission.MANAGE_SECRETS)
_REVIEWER = (Permission.REVIEW_LOG,)

MENU: dict[str, list[Entry]] = {
    "": [
        Entry("Dashboard", "space_dashboard", _HOME),
        Entry("Approvals", "inbox", _INBOX),
        Entry("Explorer", "explore", "/w/{slug}/explorer/", _AGENTS),
        Entry("Usage", "bar_chart", "/w/{slug}/usage/"),
        Entry("Compliance review", "verified_user", "/w/{slug}/review/", _REVIEWER),
    ],
    "Activity": [
        Entry("Calls", "swap_horiz", "/admin/calls/call/"),
        Entry("Jobs", "hourglass_top", "/admin/toolcrib/jobcall/"),
    ],
    "Tools": [
        Entry("Packages", "package_2", "/admin/registry/package/"),
        Entry("Versions", "deployed_code", "/admin/registry/bundle/"),
        Entry("Instances", "stacks", "/admin/registry/instance/", _AUTHOR),
        Entry("Descriptors", "label", "/admin/registry/descriptor/", _AUTHOR),
        Entry("Tools", "construction", "/admin/registry/tool/"),
        Entry("Secrets", "key", "/admin/registry/secret/", _AUTHOR),
    ],
    "Agents": [
        Entry("Agents and workflows", "smart_toy", "/admin/workspaces/agent/"),
        Entry("Agent definitions", "description", "/admin/grants/definition/", _AGENTS),
        Entry("Grants", "rule", "/admin/grants/grant/"),
        Entry("Agents by tools", "grid_on", "/admin/grants/grant/matrix/"),
        Entry("Tokens", "password", "/admin/workspaces/token/"),
    ],
    "People": [
        Entry("Members", "group", "/admin/workspaces/member/"),
        Entry("Invitations", "mail", "/admin/workspaces/invitation/", _PEOPLE),
        Entry("Groups", "groups", "/admin/workspaces/workspacegroup/", _PEOPLE),
        Entry("Permissions", "lock_person", "/admin/grants/holding/", _PEOPLE),
    ],
    "Settings": [
        Entry("Workspaces", "tune", "/admin/workspaces/workspace/"),
        Entry("Budgets", "savings", "/admin/calls/budget/", _OWNER),
        Entry("Approval rules", "gavel", "/admin/approvals/rule/", _OWNER),
        Entry("Channels", "notifications", "/admin/approvals/channel/", _OWNER),
        Entry("Webhooks", "webhook", "/admin/calls/webhook/", _AGENTS),
        Entry("Log retention", "history", "/admin/audit/log/", _OWNER),
        Entry("Export schedules", "cloud_upload", "/admin/audit/schedule/", _OWNER),
    ],
}
_FOLDED = ("Tools", "People", "Settings")
"""Unless they are in use, so that the menu fits a laptop's screen."""


def workspaces(person: User) -> list[Workspace]:
    return list(workspaces_of(person).order_by("name", "slug"))


def current(request: HttpRequest, mine: list[Workspace], slug: str | None = None) -> Workspace | None:
    """The workspace that the page names, else the one last visited, else the first."""
    by_slug = {workspace.slug: workspace for workspace in mine}
    remembered = request.session.get(_REMEMBERED, "")
    if slug in by_slug and slug != remembered:
        request.session[_REMEMBERED] = remembered = slug
    return by_slug.get(remembered) or next(iter(mine), None)


def _held(person: User, workspace: Workspace) -> set[str]:
    own = WorkspaceUserPermission.objects.filter(user=person, content_object=workspace)
    shared = WorkspaceGroupPermission.objects.filter(group__user=person, content_object=workspace)
    names = "permission__codename"
    return set(own.values_list(names, flat=True).union(shared.values_list(names, flat=True)))


@dataclass(frozen=True)
class Link:
    entry: Entry
    href: str
    count: int | None = None


def sidebar(request: HttpRequest, person: User, slug: str | None) -> dict[str, Any]:
    mine = workspaces(person)
    workspace = current(request, mine, slug)
    if workspace is None:
        return {"groups": [("", [Link(MENU[""][0], _HOME)], False)]}
    held = _held(person, workspace)
    counts = {_INBOX: approvals.waiting(person, workspace).count()}
    groups = {
        title: [
            Link(entry, entry.path.format(slug=workspace.slug), counts.get(entry.path))
            for entry in entries
            if not entry.needs or held.intersection(entry.needs)
        ]
        for title, entries in MENU.items()
    }
    above = (link.href for links in groups.values() for link in links if request.path.startswith(link.href))
    active = max((href for href in above if href != _HOME or href == request.path), key=len, default="")
    folded = {title for title in _FOLDED if all(link.href != active for link in groups[title])}
    shown = [(title, links, title in folded) for title, links in groups.items() if links]
    return {"groups": shown, "active": active, "current": workspace, "mine": mine}
