"""PostgreSQL itself keeps events as they were written, and no change is made without one."""

import psycopg
import pytest

from tests.support.audit import connect
from tests.support.workspace import refused
from toolcrib.stack.configuration import APPLICATION, OWNER


@pytest.mark.parametrize("role", [APPLICATION, OWNER])
@pytest.mark.parametrize("table", ["audit_event", "audit_leaf"])
def test_nobody_updates_deletes_or_truncates(stack, role, table):
    with connect(stack, role) as database:
        for statement in (f"UPDATE {table} SET log_id = log_id", f"DELETE FROM {table}", f"TRUNCATE {table} CASCADE"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege), database.transaction(force_rollback=True):
                database.execute(statement)


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE audit_event DISABLE TRIGGER insert_only",
        "DROP TRIGGER insert_only ON audit_event",
        "DROP TABLE audit_event CASCADE",
        "DROP FUNCTION audit_refuse CASCADE",
        "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
        "SET session_replication_role = replica",
        f"SET ROLE {OWNER}",
    ],
)
def test_the_application_cannot_lift_the_protection(stack, statement):
    refusal = pytest.raises(psycopg.errors.InsufficientPrivilege)
    with connect(stack, APPLICATION) as database, refusal, database.transaction(force_rollback=True):
        database.execute(statement)


def test_without_its_event_nothing_changes_and_nothing_runs(stack, space):
    tool = space.publish()
    agent, newcomer = space.agent_with(tool), space.agent("newcomer")
    agent.call(tool)
    grants, calls = space.all("grants/"), space.row.log.events.filter(type="call.requested")
    with connect(stack, OWNER) as database:
        database.execute(f"ALTER TABLE audit_event ADD CONSTRAINT no CHECK (log_id <> '{space.row.log_id}') NOT VALID")
        try:
            with refused(500):
                space.grant(newcomer, tool)
            with refused(500):
                agent.call(tool)
        finally:
            database.execute("ALTER TABLE audit_event DROP CONSTRAINT no")
        stored = database.execute("SELECT count(*) FROM calls_call WHERE workspace_id = %s", [space.row.id]).fetchone()
    assert space.all("grants/") == grants
    assert stored == (calls.count(),) == (1,)
