from django.db import migrations

from audit.protection import insert_only

QUEUE = [
    # Vacuumed by count of dead rows alone, and never shortened: that would lock writers out.
    """CREATE TABLE audit_unsealed (
        time timestamptz NOT NULL, log_id uuid NOT NULL, event_id uuid NOT NULL, hash bytea NOT NULL
    ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false)""",
    "CREATE INDEX unsealed_by_time ON audit_unsealed (time)",
    r"""INSERT INTO audit_unsealed
    SELECT time, log_id, id, sha256('\x00'::bytea || convert_to(line, 'UTF8')) FROM audit_event""",
]


class Migration(migrations.Migration):
    dependencies = [("audit", "0004_sealing_and_exports")]
    operations = [migrations.RunSQL(QUEUE, "DROP TABLE audit_unsealed"), insert_only("audit_leaf")]
