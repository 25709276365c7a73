"""Tokens, invitations, signing in, and visits to hosted pages."""

import re
import secrets
import time
from datetime import datetime, timedelta
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest
import urllib3
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.test import override_settings
from django.utils import timezone

from tests.production.limits.rows import copy
from tests.production.limits.trials import Boundary, boundaries, named, sending, stated, tries
from tests.support.visitor import text_of, visitor
from tests.support.workspace import package_body, refused
from toolcrib.client import raise_refusal
from workspaces.models import Invitation, Member, User
from workspaces.services.accounts import reset_account
from workspaces.signin import floods

PASSWORD = "a long and unusual phrase"
TOO_MANY = "Too many"


@pytest.fixture(autouse=True)
def quick_hashing(stack):
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        yield


def later(seconds):
    """Moves the clock that this process's signatures are checked by."""
    return patch("django.core.signing.time", **{"time.return_value": time.time() + seconds})


def seconds_until(moment):
    return pytest.approx((moment - timezone.now()).total_seconds(), abs=30)


def an_address():
    return f"{secrets.token_hex(6)}@example.com"


def invite(space):
    return space.post("invitations/", {"email": an_address(), "roles": ["member"]})


def expiring(space, days):
    return sending(space, "tokens/", {"expires_at": (timezone.now() + timedelta(days=days, minutes=-1)).isoformat()})


def joining(space, size):
    body = {"code": invite(space)["code"], "password": (PASSWORD * size)[:size]}
    return lambda: raise_refusal(urllib3.request("POST", f"{space.url}/api/v1/invitations/accept/", json=body))


def grouping(space, count):
    member = Member.objects.get(person=space.person)
    address = f"n || '@{space.workspace}.example.com'"
    copy(member.person, people := count if [count] <= stated("Members of a group") else 1, email=address)
    made = User.objects.filter(email__endswith=f"@{space.workspace}.example.com")
    Member.objects.bulk_create(
        Member(workspace=member.workspace, kind=member.kind, person=person, name=person.email) for person in made
    )
    members = [f"user:{1 + number % people}@{space.workspace}.example.com" for number in range(count)]
    return sending(space, "groups/", {"name": "all", "members": members})


@boundaries(
    Boundary("A token", expiring, unit=86_400),
    Boundary(
        "A session's token",
        lambda space, seconds: sending(space, "sessions/", {"agent": space.agent().subject, "seconds": seconds}),
    ),
    Boundary("A password", joining, figure=1),
    Boundary("Members of a group", grouping),
)
def test_boundary(stack, boundary):
    boundary.check()


@tries("A password", "least most")
def test_a_short_password_is_refused(space, least, most):
    with refused(400, saying=str(least)):
        joining(space, least - 1)()
    joining(space, least)()


@tries("An invitation")
def test_an_invitation_expires(space, limit):
    made = invite(space)
    row, link = Invitation.objects.filter(pk=made["id"]), urlsplit(made["link"]).path
    assert (seconds_until(row.get().expires_at), visitor().get(link).status_code) == (limit, 200)
    row.update(expires_at=timezone.now())
    assert visitor().get(link).status_code == 404


@tries("A link to set a password")
def test_a_link_to_set_a_password_expires(space, limit):
    link = urlsplit(reset_account(space.person.email)).path
    for seconds, works in ((limit - 60, True), (limit + 60, False)):
        with patch.object(
            PasswordResetTokenGenerator, "_now", return_value=datetime.now() + timedelta(seconds=seconds)
        ):
            assert ('name="password1"' in text_of(visitor().get(link, follow=True))) == works


def sign_in(client, email, password=PASSWORD):
    return client.post("/accounts/login/", {"login": email, "password": password})


def with_password(person):
    person.set_password(PASSWORD)
    person.save()
    return person.email


@tries("A browser session")
def test_a_browser_session_expires(space, limit):
    sign_in(client := visitor(), with_password(space.person))
    row = Session.objects.filter(pk=client.session.session_key)
    assert (seconds_until(row.get().expire_date), client.get("/admin/").status_code) == (limit, 200)
    row.update(expire_date=timezone.now())
    assert client.get("/admin/").status_code == 302


@tries("Sign-in attempts from an address")
def test_attempts_from_an_address(limit):
    client = visitor()
    statuses = [sign_in(client, "", "").status_code for _ in range(limit + 10)]
    assert statuses == [200] * limit + [429] * 10


@tries("Failed sign-ins for an account", "limit seconds")
def test_failures_for_an_account(space, limit, seconds):
    email = with_password(space.person)
    turned_away = [TOO_MANY in text_of(sign_in(visitor(), email, "wrong")) for _ in range(10 * limit)]
    assert turned_away == [False] * limit + [True] * 9 * limit
    for wait, status in ((seconds - 30, 200), (seconds + 1, 302)):
        with patch("allauth.core.internal.ratelimit.time", **{"time.return_value": time.time() + wait}):
            assert sign_in(visitor(), email).status_code == status


@tries("Failed sign-ins from an address")
def test_failures_from_an_address(limit):
    client = visitor()
    turned_away = [TOO_MANY in text_of(sign_in(client, an_address())) for _ in range(limit + 10)]
    assert turned_away == [False] * limit + [True] * 10


@tries("Events for failed sign-ins")
def test_events_for_failures(space, limit):
    email = with_password(space.person)
    for number in range(3 * limit):
        with patch("allauth.core.internal.ratelimit.time", **{"time.return_value": time.time() + 600 * number}):
            sign_in(visitor(), email, "wrong")
    assert [len(space.events(type=kind)) for kind in ("signin.failed", "signin.flooded")] == [limit, 1]


@tries("New browser sessions of people who are not signed in", "each everyone")
def test_anonymous_sessions(space, each, everyone):
    def visit(client):
        client.cookies.clear()
        return client.get(link).status_code

    link, client = urlsplit(invite(space)["link"]).path, visitor()
    assert [visit(client) for _ in range(each + 10)] == [200] * each + [429] * 10
    while floods.count("anonymous-sessions", 60) < everyone - 1:
        pass
    assert [visit(visitor()) for _ in range(2)] == [200, 429]
    cache.delete("anonymous-sessions")


def hosted(space, page):
    """Opens a path on the package's own origin, and the path of a new entry link."""
    space.post("packages/", package_body() | {"uiAssets": {"index.html": page}})
    space.post("packages/demo/publish/")
    link, client = urlsplit(space.post("packages/demo/ui/")["url"]), visitor()
    return lambda path: client.get(path, HTTP_HOST=link.netloc), f"{link.path}?{link.query}"


@tries("An entry link")
def test_an_entry_link_expires_and_works_once(space, limit):
    get, link = hosted(space, "Hello")
    with later(limit + 1):
        assert get(link).status_code == 403
    with later(limit - 10):
        assert [get(link).status_code for _ in range(2)] == [302, 403]


@tries("A visit")
def test_a_visit_ends(space, limit):
    get, link = hosted(space, "Hello")
    get(link)
    for seconds, status in ((limit - 10, 200), (limit + 1, 403)):
        with later(seconds):
            assert get("/").status_code == status


@tries("Inline scripts in a page, and again inline styles")
def test_only_the_first_inline_blocks_are_allowed(space, limit):
    get, link = hosted(space, "".join(f"<script>{name}</script><style>{name}</style>" for name in named(100 * limit)))
    get(link)
    assert len(re.findall("sha256-", get("/")["Content-Security-Policy"])) == 2 * limit
