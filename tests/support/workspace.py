"""Driving a workspace through the REST API, as its users do."""

import secrets
import time
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from django.conf import settings
from django.db import transaction

from foundation.errors import Refusal
from toolcrib.client import Client
from workspaces import selectors
from workspaces.actors import Actor
from workspaces.models import User, Workspace
from workspaces.services.members import enrol
from workspaces.services.tokens import issue_token
from workspaces.services.workspaces import create_workspace

ECHO = "return { ok: true, data: input.request.params };"


def manifest(package="demo", *, action=None, **keys):
    """A capability manifest with the one action `run`. `action` adds to that action, and `keys` to the whole."""
    return {
        "packageId": package,
        "version": "1.0.0",
        "runtime": {"kind": "javascript", "entry": "guest.js"},
        "actions": [{"id": "run", "description": "Runs.", "inputSchema": {"type": "object"}, **(action or {})}],
        **keys,
    }


def package_body(source=ECHO, *args, **keys):
    document = manifest(*args, **keys)
    return {"manifest": document, "runtime": {"kind": document["runtime"]["kind"], "source": source}}


def posting_to(upstream):
    """Source that posts its arguments to the server and returns the reply."""
    return f"""const body = JSON.stringify(input.request.params);
        const reply = await fetch("{upstream.url}/effect", {{ method: "POST", body }});
        return {{ ok: true, data: await reply.json() }};"""


@contextmanager
def refused(status, code=None, saying=""):
    with pytest.raises(Refusal) as caught:
        yield caught
    refusal = caught.value
    assert (refusal.status, refusal.code) == (status, code or refusal.code), refusal.message
    assert saying in refusal.message


def eventually(look, seconds=30):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + seconds
    while not (value := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


@dataclass(frozen=True)
class Space(Client):
    """One subject's client in one workspace."""

    subject: str = ""

    @classmethod
    def create(cls):
        """A new workspace with a new owner, on the session's stack."""
        person = _new_person()
        return cls._for(person, create_workspace(f"w{secrets.token_hex(6)}", "Test", actor=Actor.of(person)))

    @classmethod
    def at(cls, home):
        """The first owner of another stack."""
        client = Client.saved(home)
        return cls(client.url, client.token, client.workspace, client.get("/api/v1/me/")["subject"])

    @classmethod
    def _for(cls, person, workspace):
        actor = Actor.of(person)
        _, token = issue_token(selectors.own_subject(actor, workspace), actor=actor)
        return cls(settings.PUBLIC_URL, token, workspace.slug, person.ref)

    @property
    def row(self):
        return Workspace.objects.get(slug=self.workspace)

    @property
    def person(self):
        return User.objects.get(pk=self.subject.removeprefix("user:"))

    def member(self, *roles):
        """A new person with these roles. It skips the invitation, and so the cost of hashing a password."""
        person = _new_person()
        with transaction.atomic():
            enrol(self.row, person, roles, actor=Actor.of(person))
        return self._for(person, self.row)

    def agent(self, name="agent"):
        made = self.post("agents/", {"name": name})
        return Space(self.url, made["token"], self.workspace, made["subject"])

    def publish(self, source=ECHO, package="demo", **keys):
        """Create and publish a package, with the `keys` of `manifest`. Returns its first tool's name."""
        self.post("packages/", package_body(source, package, **keys))
        return self.post(f"packages/{package}/publish/")["tools"][0]

    def grant(self, holder, tool, mode="allow", **keys):
        return self.post("grants/", {"subject": holder.subject, "tool": tool, "mode": mode, **keys})

    def agent_with(self, tool, mode="allow", **keys):
        agent = self.agent()
        self.grant(agent, tool, mode, **keys)
        return agent

    def decide(self, call, decision="approve", **keys):
        return self.post(f"approvals/{call['approval_id']}/decision/", {"decision": decision, **keys})

    def outcome(self, call, wait=30):
        return self.get(f"calls/{call['id']}/?wait={wait}")

    def events(self, **filters):
        return self.all("audit/events/?" + "&".join(f"{key}={value}" for key, value in filters.items()))

    def event_types(self, call):
        return [event["type"] for event in self.events(call=call["id"])]


def _new_person():
    return User.objects.create(email=f"{secrets.token_hex(6)}@example.com", password="!")
