from django.db import migrations

from workspaces.revisions import track

# The transaction's id is the new revision, so a transaction that changes many rows writes it once.
REVISE = """
CREATE FUNCTION workspaces_revise() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed uuid;
BEGIN
    EXECUTE 'SELECT ($1).' || quote_ident(TG_ARGV[0]) INTO changed USING coalesce(NEW, OLD);
    INSERT INTO workspaces_revision AS r (workspace_id, value) VALUES (changed, pg_current_xact_id()::text::bigint)
    ON CONFLICT (workspace_id) DO UPDATE SET value = excluded.value WHERE r.value <> excluded.value;
    RETURN NULL;
END $$
"""
REVISE_ALL = """
CREATE FUNCTION workspaces_revise_for_person() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE workspaces_revision SET value = pg_current_xact_id()::text::bigint
    WHERE workspace_id IN (SELECT workspace_id FROM workspaces_subject WHERE person_id = NEW.id);
    RETURN NULL;
END $$
"""
# A person's token may work in all of their workspaces.
REVISE_TOKEN = """
CREATE FUNCTION workspaces_revise_for_token() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE workspaces_revision SET value = pg_current_xact_id()::text::bigint
    WHERE workspace_id = OLD.workspace_id OR (OLD.every_workspace AND workspace_id IN (
        SELECT other.workspace_id FROM workspaces_subject own JOIN workspaces_subject other USING (person_id)
        WHERE own.id = OLD.subject_id));
    RETURN NULL;
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0001_initial")]
    operations = [
        migrations.RunSQL([REVISE], "DROP FUNCTION workspaces_revise"),
        migrations.RunSQL(
            [
                REVISE_ALL,
                "CREATE TRIGGER revise AFTER UPDATE ON workspaces_user FOR EACH ROW"
                " WHEN (OLD.is_active <> NEW.is_active) EXECUTE FUNCTION workspaces_revise_for_person()",
            ],
            "DROP FUNCTION workspaces_revise_for_person CASCADE",
        ),
        migrations.RunSQL(
            [
                REVISE_TOKEN,
                "CREATE TRIGGER revise AFTER UPDATE OR DELETE ON workspaces_token FOR EACH ROW"
                " EXECUTE FUNCTION workspaces_revise_for_token()",
            ],
            "DROP FUNCTION workspaces_revise_for_token CASCADE",
        ),
        track("workspaces_workspace", column="id", on="INSERT OR UPDATE"),
        track("workspaces_subject", on="UPDATE OR DELETE"),
    ]
