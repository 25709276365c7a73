from django.db import migrations

from workspaces.revisions import track


class Migration(migrations.Migration):
    dependencies = [("calls", "0001_initial"), ("workspaces", "0002_revisions")]
    operations = [track("calls_budget")]
