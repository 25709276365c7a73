"""Signing in: passwords, second factors, single sign-on and invitations, and what the log says of them."""

import base64
import hashlib
import json
import re
import secrets
import time

import environ
import pytest
import urllib3
from allauth.mfa.models import Authenticator
from click.testing import CliRunner
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.test import override_settings

from audit import recording
from audit.models import Event
from tests.support.visitor import text_of, visitor
from tests.support.workspace import refused
from tests.workspaces.identity_provider import CLIENT, SECRET, IdentityProvider
from toolcrib import signin_settings
from toolcrib.cli import main
from workspaces.models import User
from workspaces.signin import adapters, events, middleware

PASSWORD = "a long and unusual phrase"
LOGIN = "/accounts/login/"


@pytest.fixture(autouse=True)
def quick_hashing(stack):
    cache.delete_many(["signin-failures:unknown", "signin-failures:unknown:unrecorded"])
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        yield


@pytest.fixture
def provider():
    with IdentityProvider() as server:

        class Given(environ.Env):
            ENVIRON = {
                "TOOLCRIB_OIDC_ISSUER": server.url,
                "TOOLCRIB_OIDC_CLIENT_ID": CLIENT,
                "TOOLCRIB_OIDC_CLIENT_SECRET": SECRET,
            }

        with override_settings(**signin_settings.read(Given(), "http://127.0.0.1")):
            yield server
        server.shutdown()


def with_password(space):
    person = space.person
    person.set_password(PASSWORD)
    person.save()
    return space


def sign_in(space, password=PASSWORD, client=None):
    client = client or visitor()
    return client, client.post(LOGIN, {"login": space.person.email.upper(), "password": password})


def signed_in_as(client):
    return "_auth_user_id" in client.session and f"user:{client.session['_auth_user_id']}"


def told(space, kind):
    return [event["data"] for event in space.events(type=kind)]


def invitation(space, email=None):
    made = space.post("invitations/", {"email": email or f"{secrets.token_hex(6)}@example.com", "roles": ["member"]})
    return made["email"], made["link"].removeprefix(space.url)


def through(provider, client, email, subject=None, process="login"):
    provider.identity = {
        "sub": subject or hashlib.sha256(email.encode()).hexdigest(),
        "email": email,
        "email_verified": True,
    }
    there = client.post(f"/accounts/oidc/sso/login/?process={process}")["Location"]
    return client.get(urllib3.request("GET", there, redirect=False).headers["Location"])


def code(secret, steps=0):
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time() + 30 * steps).decode()


def add_second_factor(client):
    page = text_of(client.get("/accounts/2fa/totp/activate/"))
    secret = re.search(r'value="([A-Z2-7]{32})"', page)[1]
    assert client.post("/accounts/2fa/totp/activate/", {"code": code(secret)}).status_code == 302
    return secret


def test_sign_ins_failures_and_sign_outs_reach_each_of_the_members_logs(space, outsider):
    second = space.post("/api/v1/workspaces/", {"slug": f"{space.workspace}-2", "name": "Second"})
    client, _ = sign_in(with_password(space), "wrong")
    assert not signed_in_as(client)
    assert signed_in_as(sign_in(space, client=client)[0]) == space.subject
    client.post("/accounts/logout/")
    for place in (space, type(space)(space.url, second["token"], second["slug"])):
        assert told(place, "signin.failed") == [{"subject": space.subject, "method": "password"}]
        assert told(place, "signin.succeeded") == [{"subject": space.subject, "methods": ["password"]}]
        assert told(place, "signin.ended") == [{"subject": space.subject}]
    assert told(outsider, "signin.succeeded") == []


def test_guessing_a_password_is_slowed_from_any_address(space):
    for _ in range(5):
        sign_in(with_password(space), "wrong")
    client, response = sign_in(space)
    assert "Too many failed login attempts" in text_of(response) and not signed_in_as(client)


def test_a_flood_of_failures_writes_a_bounded_number_of_events():
    log = Event.objects.filter(log=recording.DEPLOYMENT_LOG, type__startswith="signin.").order_by("time")
    before = log.count()
    for number in range(25):
        visitor().post(LOGIN, {"login": f"{secrets.token_hex(4)}{number}@example.com", "password": "x"})
    assert [event.type for event in log[before:]] == ["signin.failed"] * events.FAILURES_PER_HOUR + ["signin.flooded"]
    cache.delete("signin-failures:unknown")  # The hour is over.
    visitor().post(LOGIN, {"login": f"{secrets.token_hex(4)}@example.com", "password": "x"})
    assert json.loads(log.last().line)["data"]["unrecorded"] == 25 - events.FAILURES_PER_HOUR


def test_a_flood_of_anonymous_visits_stores_a_bounded_number_of_sessions(space, monkeypatch):
    monkeypatch.setattr(middleware, "ANONYMOUS_SESSIONS_PER_ADDRESS", 3)
    client, (_, link), before = visitor(), invitation(space), Session.objects.count()
    statuses = []
    for _ in range(6):
        client.cookies.clear()
        statuses.append(client.get(link).status_code)
    assert statuses == [200] * 3 + [429] * 3
    assert Session.objects.count() == before + 3


def test_there_is_no_sign_up_and_no_claiming_of_another_address(space):
    fields = {"email": f"{secrets.token_hex(6)}@example.com", "password1": PASSWORD, "action_add": ""}
    for client, page in ((visitor(), "signup"), (visitor(), "password/reset"), (visitor(space), "email")):
        assert client.post(f"/accounts/{page}/", fields).status_code == 404
    assert not User.objects.filter(email=fields["email"]).exists()


def test_a_newcomer_joins_by_link(space):
    client, (email, link) = visitor(), invitation(space)
    assert "differ" in text_of(client.post(link, {"password": PASSWORD, "again": "another"}))
    assert "too short" in text_of(client.post(link, {"password": "short", "again": "short"}))
    client.post(link, {"password": PASSWORD, "again": PASSWORD})
    assert signed_in_as(client) == next(row["subject"] for row in space.all("members/") if row["email"] == email)
    assert visitor().get(link).status_code == 404


def test_a_link_sets_no_password_on_an_existing_account(space, outsider):
    _, link = invitation(space, outsider.person.email)
    for client in (visitor(), visitor(space)):
        client.post(link, {"password": PASSWORD, "again": PASSWORD})
        assert signed_in_as(client) != outsider.subject
    assert not outsider.person.check_password(PASSWORD) and len(space.all("members/")) == 1
    visitor(outsider).post(link)
    assert len(space.all("members/")) == 2


def test_a_workspace_can_require_a_second_factor(space):
    member = with_password(space.member("member"))
    with refused(409, saying="your own account"):
        space.send("PATCH", "", {"require_mfa": True})
    add_second_factor(sign_in(with_password(space))[0])
    space.send("PATCH", "", {"require_mfa": True})

    client, _ = sign_in(member)
    assert client.get("/admin/workspaces/agent/")["Location"] == "/accounts/2fa/totp/activate/"
    with refused(403, saying="second factor"):
        member.post("tokens/")
    secret = add_second_factor(client)
    assert client.get("/admin/workspaces/agent/").status_code == 200
    assert secret not in str(list(Authenticator.objects.filter(user=member.person).values()))

    client, _ = sign_in(member)
    client.post("/accounts/2fa/authenticate/", {"code": code(secret, 9)})
    assert not signed_in_as(client)
    client.post("/accounts/2fa/authenticate/", {"code": code(secret, 1)})
    assert signed_in_as(client) == member.subject
    assert {"subject": member.subject, "method": "second_factor"} in told(space, "signin.failed")
    assert {"subject": member.subject, "methods": ["password", "second_factor"]} in told(space, "signin.succeeded")


def test_single_sign_on_makes_an_account_only_for_the_invited_address(space, provider, monkeypatch):
    client, (email, link) = visitor(), invitation(space)
    assert through(provider, client, email).status_code == 403
    assert "Continue with single sign-on" in text_of(client.get(link))
    assert "another address" in text_of(through(provider, client, f"x{email}"))
    client.get(link)
    through(provider, client, email)
    subject = next(row["subject"] for row in space.all("members/") if row["email"] == email)
    assert signed_in_as(client) == subject

    later = visitor()
    through(provider, later, email)
    assert signed_in_as(later) == subject
    assert told(space, "signin.succeeded") == [{"subject": subject, "methods": ["sso"]}] * 2
    monkeypatch.setattr(adapters, "FRESH_SECONDS", 0)
    assert later.get("/accounts/2fa/totp/activate/")["Location"].startswith("/accounts/oidc/sso/login/?next=")
    monkeypatch.undo()
    add_second_factor(later)
    provider.audience, later = "another application", visitor()
    assert through(provider, later, email).status_code == 401


def test_single_sign_on_reaches_an_existing_account_only_once_connected_from_inside(space, provider):
    email, client = space.person.email, visitor()
    assert through(provider, client, email).status_code == 403 and not signed_in_as(client)
    inside, _ = sign_in(with_password(space))
    secret = add_second_factor(inside)
    through(provider, inside, email, process="connect")
    assert through(provider, client, email)["Location"] == "/accounts/2fa/authenticate/"
    client.post("/accounts/2fa/authenticate/", {"code": code(secret, 1)})
    assert signed_in_as(client) == space.subject


def test_the_operator_can_take_an_account_back_from_whoever_holds_it(space):
    member = with_password(space.member("member"))
    holder, _ = sign_in(member)
    add_second_factor(holder)
    link = CliRunner().invoke(main, ["reset-account", member.person.email], catch_exceptions=False).stdout.strip()
    assert holder.get("/admin/workspaces/agent/").status_code == 302
    with refused(401):
        member.get("members/")
    client, new = visitor(), "quite another phrase"
    client.post(client.get(link.removeprefix(space.url))["Location"], {"password1": new, "password2": new})
    assert signed_in_as(sign_in(member, new)[0]) == member.subject
    assert {"subject": member.subject, "change": "reset"} in told(space, "account.changed")
