"""No route, admin page or MCP tool reveals or changes another workspace's objects.

The cases come from the URL table, the admin site and the MCP tool list. One that this file can't fill in fails by
name: add its object to tests/support/furnished.py, or its body to the tables below.
"""

import json
import re
import uuid

import pytest
from allauth.account.utils import user_pk_to_url_str
from django.apps import apps
from django.contrib import admin
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex
from django.forms import model_to_dict
from django.test import RequestFactory
from django.urls import get_resolver, reverse

from registry import builtins
from tests.support.furnished import UUID, furnish
from tests.support.mcp import over_mcp
from tests.support.upstream import Upstream
from tests.support.visitor import visitor
from tests.support.workspace import package_body

ROUTES = {route: view for view, route, *_ in reversed(extract_views_from_urlpatterns(get_resolver().url_patterns))}
PARAMETER = re.compile(r"([\w-]+)/<(?:\w+:)?\w+>")
WORKSPACE = ("workspaces", "w")
CONSTANTS = {"reports": "access"}
"""Parameters that name a part of the product, and no object."""

BODIES = {
    "POST calls/": {"tool": "any"},
    "POST decision/": {"decision": "approve"},
    "POST resolve/": {"note": "n", "outcome": "failed"},
    "POST test/": {"action": "run"},
}
"""For the routes that read the body before they look for the object, by method and last word."""

NO_ROWS_YET = {"toolcrib.Tally", "toolcrib.TallyMark"}
"""Admin pages of which a furnished workspace may have no row yet. Their lists are looked at all the same."""


@pytest.fixture(scope="module")
def both(stack):
    with Upstream() as upstream:
        victim, intruder = furnish(upstream), furnish(upstream)
        type(intruder.space.person).objects.filter(pk=intruder.space.person.pk).update(is_superuser=True)
        yield victim, intruder


class Probe:
    """The intruder, who owns another workspace and is a superuser. It collects what should not have happened."""

    def __init__(self, victim, intruder):
        self.victim, self.intruder, self.faults = victim, intruder, []
        self.telltales = victim.telltales()
        self.browsers = {side.mark: visitor(side.space) for side in (victim, intruder)}

    def send(self, method, path, body=None, side=None):
        side = side or self.intruder
        if path.startswith("/api/"):
            response = side.space.request(method, path, None if method == "GET" else body or {})
            return response.status, response.data.decode(errors="replace")
        browser = self.browsers[side.mark]
        browser.cookies.pop("messages", None)  # They would say an earlier request's id back.
        response = browser.generic(method, path)
        return response.status_code, response.getvalue().decode(errors="replace")

    def look(self, what, text, sent=""):
        """What the intruder sent may be said back to them."""
        if shown := [telltale for telltale in self.telltales if telltale in text and telltale not in sent]:
            self.faults.append(f"{what} shows {shown[:3]}")

    def expect(self, statuses, method, path, body=None):
        status, text = self.send(method, path, body)
        self.look(f"{method} {path}", text, sent=path + json.dumps(body))
        if status not in statuses:
            self.faults.append(f"{method} {path} {body or ''} gave {status}: {text[:150]}")
        return status


@pytest.fixture
def probe(both):
    probe, before = Probe(*both), both[0].rows()
    yield probe
    assert both[0].rows() == before


def methods_of(route, view):
    if not route.startswith("api/"):
        return ["GET", "POST"]
    offered = getattr(view, "actions", None) or [name for name in view.cls.http_method_names if hasattr(view.cls, name)]
    return [name.upper() for name in offered if name not in ("head", "options")]


def filled(route, names):
    return "/" + PARAMETER.sub(lambda found: f"{found[1]}/{names[found[1]]}", route)


def test_no_route_crosses_workspaces(probe):
    theirs, own = (side.names | CONSTANTS for side in (probe.victim, probe.intruder))
    for route, view in ROUTES.items():
        if route.startswith(("admin/", "accounts/")):  # Each has a test of its own.
            continue
        words = PARAMETER.findall(route)
        if len(words) != route.count("<") or not theirs.keys() >= {*words}:
            probe.faults.append(f"This test doesn't know how to fill in {route}")
            continue
        objects = [word for word in words if word not in (*WORKSPACE, *CONSTANTS)]
        for method in methods_of(route, view):
            body = BODIES.get(f"{method} {route.split('/')[-2]}/") if "/" in route else None
            if method == "GET":
                probe.expect(range(500), method, filled(route, own))
            if words:
                probe.expect((404, 405), method, filled(route, theirs), body)
            # In the intruder's own workspace, a foreign object gets the answer that a missing one gets.
            for word in objects:
                missing = str(uuid.uuid4()) if UUID.fullmatch(theirs[word]) else "987654321"
                usual = probe.expect((400, 404, 405), method, filled(route, own | {word: missing}), body)
                if usual == 400 and word == objects[0]:
                    probe.faults.append(f"This test has no valid body for {method} {route}")
                probe.expect((usual,), method, filled(route, own | {word: theirs[word]}), body)
    assert not probe.faults, "\n".join(probe.faults)


def test_the_probes_name_real_objects_and_would_notice_them(both):
    """Each object is found by its owner at one of the routes, or in its list, and is then told apart."""
    victim = both[0]
    probe, names, found = Probe(*both), victim.names | CONSTANTS, set()
    for route, view in ROUTES.items():
        words = PARAMETER.findall(route)
        if route.startswith("api/") and words and names.keys() >= {*words} and "GET" in methods_of(route, view):
            status, text = probe.send("GET", filled(route, names), side=victim)
            if status == 200:
                probe.look(route, text)
                found |= {*words, *(word for word, name in names.items() if name in text)}
    assert found >= victim.names.keys() - {"ui"}
    assert len(probe.faults) > 30


def test_no_account_page_crosses_workspaces(probe):
    """They name no workspace, so the intruder tries the victim's own ids as their codes and keys."""
    person = probe.victim.space.person
    before = model_to_dict(person, exclude=["last_login"])
    values = {
        "code": probe.victim.names["invitations"],
        "uidb36": user_pk_to_url_str(person),
        "key": "a-1",
        "provider_id": "none",
    }
    routes = [route for route in ROUTES if route.startswith("accounts/")]
    assert len(routes) > 20
    for route in routes:
        path = "/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda found: values[found[1]], simplify_regex(route).lstrip("/"))
        for method in ("GET", "POST"):
            probe.browsers[probe.intruder.mark] = visitor(probe.intruder.space)  # One of them signs out.
            probe.expect(range(500), method, path)
    assert not probe.faults, "\n".join(probe.faults)
    assert model_to_dict(probe.victim.space.person, exclude=["last_login"]) == before


def rows_shown(model_admin, side):
    request = RequestFactory().get("/")
    request.user = side.space.person
    return (
        model_admin.get_queryset(request)
        if model_admin.has_view_permission(request)
        else model_admin.model.objects.none()
    )


@pytest.mark.filterwarnings("ignore::django.core.paginator.UnorderedObjectListWarning")
def test_no_admin_page_crosses_workspaces(probe):
    """Lists with their filters, forms, rows, histories, actions, autocompletes and the search."""
    covered = set()
    for model, model_admin in admin.site._registry.items():
        prefix = f"admin/{model._meta.app_label}/{model._meta.model_name}/"
        row = rows_shown(model_admin, probe.victim).first()
        ours = not model.__module__.startswith("django_")
        if row is None and ours and model._meta.label not in NO_ROWS_YET:
            probe.faults.append(f"This test has no row for {prefix}")
        if row and rows_shown(model_admin, probe.intruder).filter(pk=row.pk).exists():
            probe.faults.append(f"{prefix} lists a foreign row")
        for route in [route for route in ROUTES if route.startswith(prefix)]:
            covered.add(route)
            if "<" not in route:
                probe.expect((200, 302, 403), "GET", f"/{route}")
            elif row and route.count("<") == 1:
                for method in ("GET", "POST"):
                    probe.expect((302, 403, 404), method, "/" + re.sub("<.*>", str(row.pk), route))
            elif row:
                probe.faults.append(f"This test doesn't know how to fill in {route}")
    targets = {column.related_model: column for model in apps.get_models() for column in model._meta.fields}
    for target, column in targets.items():
        if target in admin.site._registry:
            source = f"app_label={column.model._meta.app_label}&model_name={column.model._meta.model_name}"
            probe.expect((200, 403, 404), "GET", f"{reverse('admin:autocomplete')}?{source}&field_name={column.name}")
    probe.expect((200,), "GET", f"/admin/search/?s={probe.victim.mark[:-1]}&extended=1")
    for route in [route for route in ROUTES if route.startswith("admin/") and route not in covered]:
        if "<" not in route:
            probe.expect(range(500), "GET", f"/{route}")
        elif not re.search("<app_label>|<url>|content_type_id", route):
            probe.faults.append(f"This test doesn't know how to fill in {route}")
    assert not probe.faults, "\n".join(probe.faults)


# The tests above come first: what these two send ends up in the intruder's own log, where those would see it.


def test_no_mcp_tool_crosses_workspaces(probe):
    theirs, space = probe.victim, probe.intruder.space
    agent = space.agent()
    for name in builtins.declared():
        space.grant(agent, name)
    foreign = {"packageId": theirs.mark, "callId": theirs.names["calls"]}
    neutral = {"secretName": theirs.mark, "value": "overwritten", "action": "run", "id": "none"}
    upload = package_body("return 1;", theirs.mark)

    async def try_all(client):
        tools = (await client.list_tools()).tools
        probe.look("tools/list", str(tools))
        assert {tool.name for tool in tools} >= builtins.declared().keys()
        for tool in tools:
            offered, required = tool.input_schema.get("properties", {}), tool.input_schema.get("required", [])
            if unknown := {*required} - foreign.keys() - neutral.keys():
                probe.faults.append(f"This test doesn't know how to fill in {unknown} of {tool.name}")
                continue
            aimed = {key: value for key, value in foreign.items() if key in offered}
            arguments = aimed | {key: neutral[key] for key in required if key in neutral}
            arguments |= upload if aimed and "manifest" in offered else {}
            result = await client.call_tool(tool.name, arguments)
            probe.look(tool.name, str(result), sent=json.dumps(arguments))
            if aimed and not result.is_error:
                probe.faults.append(f"{tool.name} accepted {aimed}: {result}")
        for spelling in (f"pkg:{theirs.space.workspace}:{theirs.mark}:run", f"pkg_{theirs.mark}_run"):
            assert (await client.call_tool(spelling, {})).is_error

    over_mcp(agent, try_all)
    assert not probe.faults, "\n".join(probe.faults)


def test_no_body_or_filter_reaches_another_workspace(probe):
    theirs, own = probe.victim, probe.intruder
    foreign_tool = f"pkg:{theirs.space.workspace}:{theirs.mark}:run"
    foreign_agent, foreign_person = f"agent:{theirs.names['agents']}", theirs.space.subject
    tool, agent, me = f"pkg:{own.mark}:run", f"agent:{own.names['agents']}", own.space.subject
    here = f"/api/v1/workspaces/{own.space.workspace}/"
    for route, body in [
        *(("grants/", {"subject": it, "tool": tool}) for it in (foreign_agent, foreign_person)),
        *(("grants/", {"subject": agent, "tool": it}) for it in (foreign_tool, f"pkg:{theirs.mark}:run")),
        ("grants/explain/", {"subject": foreign_agent, "tool": tool}),
        ("grants/explain/", {"tool": foreign_tool}),
        ("calls/", {"tool": foreign_tool}),
        ("definitions/", {"agent": foreign_agent, "grants": []}),
        ("definitions/", {"agent": agent, "grants": [{"tool": foreign_tool}]}),
        ("apply/", {"grants": [{"subject": foreign_agent, "tool": tool}]}),
        ("apply/", {"instances": [{"name": "copy", "package": theirs.mark}]}),
        ("instances/", {"name": "copy", "package": theirs.mark}),
        ("descriptors/", {"name": "custom_copy", "package": theirs.mark, "version": theirs.names["versions"]}),
        ("tokens/", {"subject": foreign_agent}),
        ("sessions/", {"agent": foreign_agent}),
        (f"sessions/{own.names['sessions']}/turns/", {"sender": foreign_person}),
        ("groups/", {"name": "g", "members": [foreign_person]}),
        ("permissions/", {"holder": me, "permission": "use_agent", "object": foreign_agent}),
        ("permissions/", {"holder": f"group:{theirs.names['groups']}", "permission": "use_agent", "object": agent}),
        ("approval-rules/", {"tool": foreign_tool}),
        ("approval-rules/", {"approvers": [foreign_person]}),
        ("budgets/", {"max_calls": 1, "period": "day", "agent": foreign_agent}),
        ("budgets/", {"max_calls": 1, "period": "day", "tool": foreign_tool}),
        ("webhooks/", {"subject": foreign_agent, "url": own.space.url}),
    ]:
        probe.expect((400, 403, 404), "POST", here + route, body)
    for query in (f"audit/events/?call={theirs.names['calls']}", f"audit/events/?actor={foreign_person}"):
        assert own.space.all(query) == []
    own.space.request("POST", "audit/erasures/", {"person": foreign_person})
    assert theirs.space.person.is_active
    assert not probe.faults, "\n".join(probe.faults)
