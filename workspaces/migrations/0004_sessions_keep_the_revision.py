from django.db import migrations

from workspaces.revisions import track

# Sessions take turns and end all day long. The call path checks those for itself, on the session's row.
SUBJECT_TRIGGERS = [
    "DROP TRIGGER revise ON workspaces_subject",
    """CREATE TRIGGER revise AFTER UPDATE ON workspaces_subject FOR EACH ROW
    WHEN (OLD.kind <> 'session' OR to_jsonb(OLD) - '{turn_id,expires_at,suspended_at}'::text[]
        <> to_jsonb(NEW) - '{turn_id,expires_at,suspended_at}'::text[])
    EXECUTE FUNCTION workspaces_revise('workspace_id')""",
    """CREATE TRIGGER revise_on_delete AFTER DELETE ON workspaces_subject FOR EACH ROW
    EXECUTE FUNCTION workspaces_revise('workspace_id')""",
]
SUBJECT_TRIGGERS_BEFORE = [
    "DROP TRIGGER revise ON workspaces_subject",
    "DROP TRIGGER revise_on_delete ON workspaces_subject",
    track("workspaces_subject", on="UPDATE OR DELETE").sql,
]
TOKEN_TRIGGER = [
    """CREATE FUNCTION workspaces_session_has_ended(subject uuid) RETURNS boolean LANGUAGE sql AS $$
    SELECT kind = 'session' AND suspended_at IS NOT NULL FROM workspaces_subject WHERE id = subject $$""",
    """CREATE OR REPLACE TRIGGER revise AFTER UPDATE OR DELETE ON workspaces_token FOR EACH ROW
    WHEN (workspaces_session_has_ended(OLD.subject_id) IS NOT TRUE) EXECUTE FUNCTION workspaces_revise_for_token()""",
]
TOKEN_TRIGGER_BEFORE = [
    """CREATE OR REPLACE TRIGGER revise AFTER UPDATE OR DELETE ON workspaces_token FOR EACH ROW
    EXECUTE FUNCTION workspaces_revise_for_token()""",
    "DROP FUNCTION workspaces_session_has_ended",
]


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0003_sessions_and_agent_permissions")]
    operations = [
        migrations.RunSQL(SUBJECT_TRIGGERS, SUBJECT_TRIGGERS_BEFORE),
        migrations.RunSQL(TOKEN_TRIGGER, TOKEN_TRIGGER_BEFORE),
    ]
