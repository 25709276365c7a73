from django.db import migrations

from audit.protection import insert_only

# A bundle can be published once and then revoked once. Nothing else about it ever changes.
GUARD_BUNDLE = """
CREATE FUNCTION registry_guard_bundle() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    expected registry_bundle;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        expected := OLD;
        IF OLD.published_at IS NULL AND NEW.published_at IS NOT NULL THEN
            expected.version := NEW.version;
            expected.published_at := NEW.published_at;
            expected.published_by_id := NEW.published_by_id;
        ELSIF OLD.published_at IS NOT NULL AND OLD.revoked_at IS NULL THEN
            expected.revoked_at := NEW.revoked_at;
        END IF;
        IF NEW IS NOT DISTINCT FROM expected THEN
            RETURN NEW;
        END IF;
    END IF;
    RAISE insufficient_privilege USING MESSAGE = 'a bundle is immutable';
END $$
"""

GUARD_FILE = """
CREATE FUNCTION registry_guard_file() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM registry_bundle WHERE id = NEW.bundle_id AND published_at IS NOT NULL) THEN
        RAISE insufficient_privilege USING MESSAGE = 'a published bundle is immutable';
    END IF;
    RETURN NEW;
END $$
"""


def trigger(name, when, table, function):
    # Without ALWAYS, session_replication_role would switch it off.
    return [
        f"CREATE TRIGGER {name} {when.format(table)} EXECUTE FUNCTION {function}()",
        f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}",
    ]


class Migration(migrations.Migration):
    dependencies = [("registry", "0003_lifecycle"), ("audit", "0002_insert_only")]
    operations = [
        migrations.RunSQL(
            [
                GUARD_BUNDLE,
                *trigger("immutable", "BEFORE UPDATE ON {} FOR EACH ROW", "registry_bundle", "registry_guard_bundle"),
                *trigger("kept", "BEFORE DELETE OR TRUNCATE ON {}", "registry_bundle", "registry_guard_bundle"),
            ],
            "DROP FUNCTION registry_guard_bundle CASCADE",
        ),
        migrations.RunSQL(
            [
                GUARD_FILE,
                *trigger("immutable", "BEFORE INSERT ON {} FOR EACH ROW", "registry_bundlefile", "registry_guard_file"),
            ],
            "DROP FUNCTION registry_guard_file CASCADE",
        ),
        insert_only("registry_bundlefile"),
        insert_only("registry_descriptor"),
    ]
