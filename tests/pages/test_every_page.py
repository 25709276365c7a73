"""What holds for every page that an owner can reach by links, in a workspace whose every text is hostile."""

import re
from html import unescape
from html.parser import HTMLParser
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from runtime.authoring.models import DraftTest
from tests.pages.scenes import FOLLOWUP, ask, job_tool, proposing, questioner, request_path
from tests.support.browser import faults_of
from tests.support.upstream import Upstream
from tests.support.visitor import visitor
from tests.support.workspace import Space, refused
from toolcrib.pages import navigation
from workspaces.models import User

HOSTILE = "\"'></title></textarea><img src=x data-injected>{{ 7|add:7 }}"
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=/)[0-9]+(?=/)")


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.tags, self.html = [], response.content.decode()
        self.feed(self.html)

    def texts(self, tag):
        return [unescape(strip_tags(text)).strip() for text in re.findall(f"(?s)<{tag}[ >].*?</{tag}>", self.html)]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))


def populate(space, upstream, tool, number):
    """One more of everything, with the hostile text wherever people or packages can write."""
    text, member = f"{number}{HOSTILE}", space.member("approver")
    User.objects.filter(pk=member.person.pk).update(name=text)
    agent = space.agent(text)
    fields = {text: {"type": "string", "title": text, "description": text, "default": text}, "pick": {"enum": [text]}}
    action = {"description": text, "inputSchema": {"type": "object", "properties": fields}}
    source = f"""const text = {text!r}; console.log(text);
        if (input.request.params.fail) throw new Error(text); return {{ data: text }};"""
    own = space.publish(source, f"hostile{number}", action=action)
    space.grant(agent, own), space.grant(agent, tool, "ask"), space.grant(agent, "pkg:video:render")
    agent.call(own, {text: text}), agent.call(own, {"fail": True})
    assert agent.outcome(agent.call("pkg:video:render", {"scene": text}))["status"] == "outcome_unknown"
    member.decide(agent.call(tool, {text: [text]}), "reject", reason=text)
    agent.call(tool, {text: text})
    with refused(403):
        agent.call(text)
    space.post("groups/", {"name": text})
    space.post("invitations/", {"email": f"new{number}@example.com", "roles": ["member"]})
    space.post("tokens/", {"name": text})
    space.post("budgets/", {"agent": agent.subject, "max_calls": 5})
    space.post("approval-rules/", {"tool": own, "approvers": [member.subject], "groups": [text]})
    space.post("webhooks/", {"subject": space.agent(f"hooked{number}").subject, "url": upstream.url})
    space.post("channels/", {"name": text, "url": f"json://{upstream.host}/"})
    return agent


@pytest.fixture(scope="module")
def scene(stack):
    space = Space.create()
    type(space.row).objects.filter(pk=space.row.pk).update(name=HOSTILE)
    with Upstream() as upstream:
        tool, person = space.publish(), visitor(space)
        job_tool(space, upstream)
        agent = populate(space, upstream, tool, 0)
        choices = [{"id": HOSTILE, "label": HOSTILE, "description": HOSTILE, "followup": FOLLOWUP}, {"id": "b"}]
        asker = questioner(space, HOSTILE)
        waiting = [
            ask(asker, {"kind": "single_choice", "label": HOSTILE, "choices": choices}, title=HOSTILE, summary=HOSTILE),
            ask(asker, {"kind": "free_text", "placeholder": HOSTILE, "submit": {"label": HOSTILE}}),
            proposing(space, space, f"return {HOSTILE!r};", version="1.1.0", action={"description": HOSTILE}),
        ]
        session = person.post(f"/w/{space.workspace}/explorer/", {"agent": agent.subject.removeprefix("agent:")}).url
        named = {"name": "custom", "package": "hostile0", "version": "1.0.0", "isolated": False}
        space.post("descriptors/", named), space.post("packages/hostile0/test/", {"action": "run"})
        space.put("instances/hostile0/environment/", {"environment": {"NOTE": HOSTILE}})
        space.post("audit/schedules/", {"destination": "home", "every_minutes": 1, "enabled": False})
        invitation = space.post("invitations/", {"email": "joining@example.com", "roles": ["member"]})
        starts = ["/admin/", *(request_path(space, call) for call in waiting), f"{session}?tool=pkg:hostile0:run"]
        starts += [
            urlsplit(invitation["link"]).path,
            f"/admin/authoring/drafttest/{DraftTest.objects.latest('pk').pk}/change/",
        ]
        yield space, crawl(person, starts), lambda number: populate(space, upstream, tool, number)


def fetch(person, path):
    with CaptureQueriesContext(connection) as queries:
        response = person.get(path)
        return response, len(queries)


def kind_of(path):
    parts = urlsplit(path)
    return _ID.sub("*", parts.path), *(parse_qs(parts.query).keys() & {"show", "call", "raw"})


def crawl(person, starts):
    """One page of each kind, with the number of queries that it took."""
    pages, waiting, seen = {}, list(starts), set(map(kind_of, starts))
    for path in waiting:
        response, queries = fetch(person, path)
        assert response.status_code in (200, 302, 409), (path, response.status_code)
        if response.status_code != 200 or "text/html" not in response["Content-Type"]:
            continue
        page = Page(response)
        pages[path] = response, page, queries
        for link in (urljoin(path, attrs["href"]) for tag, attrs in page.tags if tag == "a" and "href" in attrs):
            if (
                link.startswith(("/admin/", "/w/", "/accounts/"))
                and kind_of(link := link.partition("#")[0]) not in seen
            ):
                seen.add(kind_of(link))
                waiting.append(link)
    return pages


def test_hostile_text_stays_text_and_nothing_comes_from_elsewhere(scene):
    space, pages, _ = scene
    menu = {entry.path.format(slug=space.workspace) for entries in navigation.MENU.values() for entry in entries}
    assert menu <= pages.keys()
    for path, (response, page, _) in pages.items():
        assert "default-src 'none'" in response["Content-Security-Policy"], path
        for tag, attrs in page.tags:
            assert "data-injected" not in attrs, path
            assert not any(name.startswith("on") for name in attrs), (path, attrs)
            assert not any("add:7" in (attrs[name] or "") for name in attrs if name.startswith("x-")), (path, attrs)
            if tag in ("script", "link", "img") and attrs.get("type") != "application/json":
                assert attrs.get("src", attrs.get("href", "inline")).startswith(("/static/", "/admin/jsi18n")), path


def test_pages_are_named_as_the_sidebar_names_them_and_show_no_ids_or_raw_json(scene):
    space, pages, _ = scene
    for entry in (entry for entries in navigation.MENU.values() for entry in entries):
        page = pages[entry.path.format(slug=space.workspace)][1]
        assert (page.texts("h1"), page.texts("title")[0].partition(" | ")[0]) == ([entry.title], entry.title)
    for path, (_, page, _) in pages.items():
        assert not any(
            _ID.search(text) for tag in ("h1", "h2") for text in [*page.texts(tag), page.texts("title")[0]]
        ), path
        if re.match("/admin/(registry/(descriptor|instance)|authoring/drafttest)/.*/change/", path):
            assert "tc-value" in page.html or "Empty" in page.html, path
            assert not re.search(r"\{\s*&quot;", page.html), path
    assert "Every minute to home" in pages["/admin/audit/schedule/"][1].html


def test_axe_finds_no_serious_fault_and_no_page_is_wider_than_a_phone(scene, browse):
    """One page for each arrangement of elements that no earlier page has, in light and wide, or dark and narrow."""
    space, pages, _ = scene
    windows, seen, faults = [browse(space), browse(space, narrow=True, dark=True)], set(), []
    checked = 0
    for path, (_, page, _) in pages.items():
        elements = {(tag, attrs.get("class"), attrs.get("type")) for tag, attrs in page.tags}
        if len(elements - seen) < 2 or path.startswith("/accounts/"):
            continue
        seen |= elements
        windows.reverse()
        windows[0].goto(path)
        # The sidebar is the same on every page, so each window checks it once.
        faults += faults_of(windows[0], "#main" if checked >= len(windows) else None)
        checked += 1
    assert not faults, "\n".join(map(str, faults))


def test_query_counts_do_not_grow_with_rows(scene):
    space, pages, add = scene
    add(1), add(2), add(3)
    person = visitor(space)
    person.get(f"/w/{space.workspace}/")
    grown = {path: queries for path, (_, _, queries) in pages.items() if not _ID.search(urlsplit(path).path)}
    # A page may need one or two more for a kind of row that it did not have, but not one for each of three rows.
    # It is asked again, since some review pages first bring their tallies up to date, which the next visit is spared.
    for _ in range(3):
        grown = {path: before for path, before in grown.items() if fetch(person, path)[1] - before >= 3}
    assert grown == {}
