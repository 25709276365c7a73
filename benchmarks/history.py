"""Filling the database with a large deployment's past, by copying rows that real use has made."""

from typing import Any

import psycopg
from django.db import connection
from django.db.models import Model

from audit.models import Event, Log, Payload
from benchmarks import audit
from registry.grants.models import Grant
from registry.models import Descriptor, Tool
from runtime.approvals.models import Request
from runtime.calls.models import Call
from toolcrib.home import Home
from toolcrib.pages import tallying
from toolcrib.stack.configuration import ADMINISTRATOR, lay_out
from workspaces.models import Subject, Token, Turn, Workspace

# A tenth of everything belongs to the workspace that is measured, and the rest to the others.
_SOME_WORKSPACE = "CASE WHEN n %% 10 = 0 THEN t.workspace_id ELSE spaces[1 + n %% cardinality(spaces)] END"
_PAST_ID = "uuidv7((n - %(count)s - 1) * interval '2 seconds')"
_PAST_TIME = "now() + (n - %(count)s - 1) * interval '2 seconds'"
_PAST_NAMES = {"name": "'pkg:past:' || n", "mcp_name": "'pkg_past_' || n", "action": "'past' || n"}
_OLDEST_INSTANCE = "(SELECT id FROM registry_instance WHERE workspace_id = t.workspace_id ORDER BY id LIMIT 1)"


def _copy(row: Model, count: int, source: str = "generate_series(1, %(count)s) AS n", **columns: str) -> None:
    """Insert a copy of `row` for each row of `source`, except for the columns that are given as SQL."""
    names: list[Any] = [field.column for field in row._meta.concrete_fields]
    values = ", ".join(columns.get(name, f't."{name}"') for name in names)
    table = row._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(
            f"""WITH others AS MATERIALIZED (SELECT array_agg(id) AS spaces FROM workspaces_workspace)
            INSERT INTO {table} ("{'", "'.join(names)}")
            SELECT {values} FROM {table} AS t, others, {source} WHERE t.{row._meta.pk.column} = %(id)s""",
            {"count": count, "id": row.pk},
        )


def fill(slug: str, *, workspaces: int, tools: int, grants: int, calls: int) -> None:
    """The past calls have their three events and their payloads, which are not sealed."""
    call = Call.objects.filter(workspace__slug=slug, status="succeeded").latest("pk")
    _copy(call.workspace.log, workspaces, id="uuidv7()")
    unused = f"(SELECT id FROM {Log._meta.db_table} ORDER BY id DESC LIMIT %(count)s) AS log"
    _copy(
        Workspace.objects.get(slug=slug), workspaces, unused, id="uuidv7()", log_id="log.id", slug="'past-' || log.id"
    )
    _copy(Tool.objects.get(pk=call.tool_id), tools, id="uuidv7()", workspace_id=_SOME_WORKSPACE, **_PAST_NAMES)
    agents = grants // tools
    _copy(Subject.objects.get(pk=call.subject_id), agents, id="uuidv7()", name="'Past agent'")
    pairs = "registry_tool AS tool JOIN workspaces_subject AS agent"
    pairs += " ON agent.name = 'Past agent' AND tool.name LIKE 'pkg:past:%%'"
    held = {"subject_id": "agent.id", "tool_id": "tool.id", "workspace_id": "tool.workspace_id"}
    _copy(Grant.objects.filter(subject=call.subject_id).latest("pk"), grants, pairs, id="uuidv7()", **held)
    _copy(
        call,
        calls,
        id=_PAST_ID,
        workspace_id=_SOME_WORKSPACE,
        created_at=_PAST_TIME,
    )
    for event in Event.objects.filter(call=call.id):
        _copy(
            event, calls, id=_PAST_ID, call=_PAST_ID, log_id=f"(SELECT max(id::text)::uuid FROM {Log._meta.db_table})"
        )
    for payload in Payload.objects.filter(event__call=call.id):
        _copy(payload, calls, event_id=_PAST_ID)


def crowd(slug: str, rows: int) -> None:
    """Give one workspace so many of each thing that use piles up, and a tenth as many of what people set up."""
    workspace = Workspace.objects.get(slug=slug)
    audit.fill(workspace.log_id, rows)
    past = {"id": _PAST_ID, "created_at": _PAST_TIME}
    ours = {"workspace": workspace}
    call = Call.objects.filter(status="succeeded", **ours).latest("pk")
    _copy(call, rows, **past)
    _copy(Request.objects.filter(status="approved", **ours).latest("pk"), rows, **past)
    _copy(Subject.objects.filter(kind="session", **ours).latest("pk"), rows, **past)
    _copy(Turn.objects.filter(**ours).latest("pk"), rows, **past)
    _copy(Token.objects.filter(subject__kind="session", **ours).latest("pk"), rows, digest="md5(n::text)", **past)
    _copy(Descriptor.objects.filter(**ours).earliest("pk"), rows, **past)
    _copy(Tool.objects.get(pk=call.tool_id), rows // 10, instance_id=_OLDEST_INSTANCE, **past, **_PAST_NAMES)
    _copy(Subject.objects.get(pk=call.subject_id), rows // 10, name="'Past agent'", **past)
    agents = "generate_series(1, 10) AS n, workspaces_subject AS agent"
    _copy(
        Grant.objects.filter(**ours).earliest("pk"),
        rows,
        f"{agents} JOIN workspaces_workspace AS w ON w.id = agent.workspace_id AND agent.name = 'Past agent'",
        id="uuidv7()",
        subject_id="agent.id",
    )
    tallying.catch_up(workspace)


def settle(home: Home) -> None:
    """Do now what PostgreSQL would have done in the weeks that such a history takes."""
    with psycopg.connect(lay_out(home).database_url(ADMINISTRATOR), autocommit=True) as administrator:
        administrator.execute("VACUUM ANALYZE")
        administrator.execute("CHECKPOINT")
