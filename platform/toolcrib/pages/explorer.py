"""The Explorer: a person runs a session of an agent, and calls its tools as a model would."""

import json
import secrets
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from foundation.encryption import WrongKeys, decrypt, encrypt
from foundation.errors import Conflict, NotFound, Refusal, Unauthenticated
from foundation.ids import ids_from, parse_id
from registry.grants.selectors import callable_tools
from registry.implementations import Implementation
from runtime.calls import selectors
from runtime.calls.admission import Submission, admit_now
from toolcrib.pages.base import Visit, page
from toolcrib.pages.schema_form import ArgumentsForm
from workspaces import callers, credentials, revisions
from workspaces.models import Subject, SubjectKind
from workspaces.selectors import usable_agents
from workspaces.services import sessions

RECENT_CALLS = 10
_TOKEN = "explorer_token"


def _sessions(visit: Visit) -> QuerySet[Subject]:
    """The person's own, in a turn of theirs: no call made here is on someone else's responsibility."""
    return Subject.objects.filter(
        workspace=visit.workspace,
        kind=SubjectKind.SESSION,
        started_by=visit.person,
        shared=False,
        turn__sender=visit.person,
        suspended_at=None,
        expires_at__gt=timezone.now(),
    ).select_related("agent", "turn")


def _session(visit: Visit, session_id: UUID) -> Subject:
    session = _sessions(visit).filter(pk=session_id).first()
    if session is None:
        raise NotFound("This session has ended, or is not yours. Start another in the Explorer.")
    return session


def _keep(visit: Visit, secret: str) -> str:
    visit.request.session[_TOKEN] = encrypt(secret.encode())
    return secret


def _token(visit: Visit, session: Subject) -> str:
    """The sign-in keeps one token, encrypted. If that is no good for this session, the session is renewed."""
    with suppress(WrongKeys, Unauthenticated):
        secret = decrypt(visit.request.session.get(_TOKEN, "")).decode()
        if credentials.valid_token(secret).subject_id == session.id:
            return secret
    return _keep(visit, sessions.renew_session(session, actor=visit.actor))


@page
def start(visit: Visit) -> HttpResponse:
    agents = usable_agents(visit.person).filter(workspace=visit.workspace).select_related("person").order_by("name")
    if visit.posted is None:
        return visit.render("calls/explorer.html", agents=agents, sessions=_sessions(visit).order_by("-pk")[:20])
    agent = agents.filter(pk=parse_id(visit.posted.get("agent", ""), "agent")).first()
    if agent is None:
        raise NotFound("There is no such agent, or you may not use it.")
    with transaction.atomic():
        session, secret = sessions.start_session(agent, name="Explorer", actor=visit.actor)
        session.refresh_from_db()
        if session.turn_id is None:
            sessions.open_turn(session, actor=visit.actor)
    _keep(visit, secret)
    return redirect("explorer-session", visit.workspace.slug, session.id)


def _call(visit: Visit, session: Subject, tool: Implementation, form: ArgumentsForm) -> str | None:
    """Each showing of the form has its own key, so a double click or a reload makes no second call."""
    if not form.is_valid():
        return None
    key = "explorer-" + credentials.digest_of(f"{visit.posted.get('key')} {tool.name}")
    try:
        submission = Submission(_token(visit, session), visit.workspace.slug, tool.name, form.arguments(), key)
        return admit_now(submission, visit.workspace.id).report.id
    except Refusal as refusal:
        stale = isinstance(refusal, Conflict) and refusal.code == "idempotency_conflict"
        form.add_error(None, "This form was used for another call. Send it again." if stale else refusal.message)
        return None


@page
def explore(visit: Visit, session_id: UUID) -> HttpResponse:
    session, asked = _session(visit, session_id), visit.request.GET
    context: dict[str, Any] = {"session": session}
    call_id: Any = asked.get("call") and parse_id(asked["call"], "call")
    if not visit.polling:
        tools = callable_tools(callers.standing_for(session, revisions.current(visit.workspace.id)))
        named = (tool for tool, _ in tools if tool.name == asked.get("tool", tool.name))
        context |= {"tools": tools, "tool": next(named, None), "key": secrets.token_hex(16)}
        if tool := context["tool"]:
            context["form"] = ArgumentsForm(visit.posted, tool.action.input_schema, raw="raw" in asked)
            call_id = _call(visit, session, tool, context["form"]) if visit.posted is not None else call_id
        elif "tool" in asked:
            messages.error(visit.request, "This session can't call that tool.")
    calls = selectors.own_calls(visit.actor).filter(
        workspace=visit.workspace, subject=session, pk__gte=ids_from(session.created_at)
    )
    context["recent"] = calls.select_related("tool").order_by("-pk")[:RECENT_CALLS]
    if call_id:
        context["report"] = selectors.report_of(call_id, calls)
    return visit.render("calls/session.html", **context)


@require_POST
@page
def connect(visit: Visit, session_id: UUID) -> HttpResponse:
    """The token shown is a new one, which is kept nowhere."""
    session = _session(visit, session_id)
    headers = {"Authorization": f"Bearer {sessions.renew_session(session, actor=visit.actor)}"}
    server = {"type": "http", "url": f"{settings.PUBLIC_URL}/mcp/", "headers": headers}
    configuration = json.dumps({"mcpServers": {"toolcrib": server}}, indent=2)
    return visit.render("calls/connect.html", session=session, configuration=configuration)


@require_POST
@page
def end(visit: Visit, session_id: UUID) -> HttpResponse:
    sessions.end_session(_session(visit, session_id), actor=visit.actor)
    messages.success(visit.request, "The session has ended, and its tokens no longer work.")
    return redirect("explorer", visit.workspace.slug)
