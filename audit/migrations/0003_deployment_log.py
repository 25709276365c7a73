from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_insert_only")]
    operations = [
        migrations.RunSQL(
            "INSERT INTO audit_log (id, created_at) VALUES ('00000000-0000-0000-0000-000000000000', now())",
            migrations.RunSQL.noop,
        )
    ]
