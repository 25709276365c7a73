from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("calls", "0002_revisions")]
    operations = [
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(
                    ("due_at__isnull", True),
                    ("status__in", ["pending_approval", "pending_user_input", "queued", "running"]),
                ),
                fields=["workspace"],
                name="calls_paused",
            ),
        ),
    ]
