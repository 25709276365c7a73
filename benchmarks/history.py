"""Filling the database with a large deployment's past, by copying rows that real use has made."""

from typing import Any

import psycopg
from django.db import connection
from django.db.models import Model

from audit.models import Event, Log, Payload
from registry.grants.models import Grant
from registry.models import Tool
from runtime.calls.models import Call
from toolcrib.home import Home
from toolcrib.stack.configuration import ADMINISTRATOR, lay_out
from workspaces.models import Subject, Workspace

# A tenth of everything belongs to the workspace that is measured, and the rest to the others.
_SOME_WORKSPACE = "CASE WHEN n %% 10 = 0 THEN t.workspace_id ELSE spaces[1 + n %% cardinality(spaces)] END"
_PAST_ID = "uuidv7((n - %(count)s - 1) * interval '2 seconds')"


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
    named = {"name": "'pkg:past:' || n", "mcp_name": "'pkg_past_' || n", "action": "'past' || n"}
    _copy(Tool.objects.get(pk=call.tool_id), tools, id="uuidv7()", workspace_id=_SOME_WORKSPACE, **named)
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
        created_at="now() + (n - %(count)s - 1) * interval '2 seconds'",
    )
    for event in Event.objects.filter(call=call.id):
        _copy(
            event, calls, id=_PAST_ID, call=_PAST_ID, log_id=f"(SELECT max(id::text)::uuid FROM {Log._meta.db_table})"
        )
    for payload in Payload.objects.filter(event__call=call.id):
        _copy(payload, calls, event_id=_PAST_ID)


def settle(home: Home) -> None:
    """Do now what PostgreSQL would have done in the weeks that such a history takes."""
    with psycopg.connect(lay_out(home).database_url(ADMINISTRATOR), autocommit=True) as administrator:
        administrator.execute("VACUUM ANALYZE")
        administrator.execute("CHECKPOINT")
