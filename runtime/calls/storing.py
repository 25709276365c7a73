"""The statement that stores calls with their events, in two forms: one also counts them against budgets.

A row has no effect if authority has changed, or if its idempotency key is taken. An `unexamined` row comes from someone
who does not hold the workspace's lock, and has no effect either if there is anything to decide under that lock: its
session has moved on, an unsettled call may bear on it, or one of its budgets is nearly spent.
"""

from audit import recording
from foundation.batching import Statement


def _storing(before: str = "", provided: str = "true", after: str = "") -> Statement:
    return Statement(f"""
    WITH given AS (
        SELECT * FROM json_to_recordset(%s) AS given(
            id uuid, workspace uuid, log_id uuid, revision bigint, valid_until timestamptz, status text,
            subject uuid, agent uuid, turn uuid, person uuid, token uuid, parent uuid, purpose text,
            durable boolean, watched boolean, tool uuid, descriptor uuid, bundle uuid, grant_id uuid, hidden text,
            fingerprint text, idempotency_key text, budgets uuid[], unexamined boolean, due_in interval,
            {recording.EVENT_COLUMNS})
    ), {before} stored AS (
        INSERT INTO calls_call (
            id, created_at, workspace_id, revision, valid_until, status, subject_id, agent_id, turn_id, person_id,
            token, parent_id, purpose, durable, watched, tool_id, descriptor_id, bundle_id, grant_id,
            arguments_event_id, hidden_arguments, fingerprint, idempotency_key, due_at)
        SELECT id, event_time, workspace, revision, valid_until, status, subject, agent, turn, person,
            token, parent, purpose, durable, watched, tool, descriptor, bundle, grant_id,
            event_id, hidden, fingerprint, idempotency_key, now() + due_in
        FROM given
        WHERE revision = (SELECT value FROM workspaces_revision WHERE workspace_id = given.workspace)
            AND (NOT unexamined OR ({provided}
                AND (coalesce(agent, subject) = subject OR (
                    SELECT suspended_at IS NULL AND turn_id IS NOT DISTINCT FROM given.turn
                    FROM workspaces_subject WHERE id = given.subject))
                AND NOT EXISTS (
                    SELECT FROM calls_call WHERE workspace_id = given.workspace AND fingerprint = given.fingerprint
                        AND status IN ('pending_approval', 'pending_user_input', 'outcome_unknown')
                        AND resolved_at IS NULL
                    OFFSET 0)))
        ON CONFLICT DO NOTHING
        RETURNING id
    ), admitted AS (SELECT given.* FROM given JOIN stored USING (id)), {after} {recording.insert_events("admitted")}
    SELECT event_id::text FROM admitted""")


STORE = _storing()

STORE_AND_COUNT = _storing(
    before="""roomy AS (
        SELECT budget_id FROM calls_spending AS s JOIN calls_budget AS b ON b.id = budget_id
        WHERE budget_id = ANY (ARRAY(SELECT unnest(budgets) FROM given WHERE unexamined))
            AND since = date_trunc(period, now(), 'UTC') AND calls + (SELECT count(*) FROM given) <= max_calls
        ORDER BY budget_id FOR UPDATE OF s
    ),""",
    provided="budgets <@ ARRAY(SELECT budget_id FROM roomy)",
    after="""counted AS (
        UPDATE calls_spending SET calls = calls + (SELECT count(*) FROM admitted WHERE budget_id = ANY (budgets))
        WHERE budget_id = ANY (ARRAY(SELECT unnest(budgets) FROM admitted))
    ),""",
)
