from django.db import migrations

from workspaces.revisions import track


class Migration(migrations.Migration):
    dependencies = [("registry", "0001_initial"), ("workspaces", "0002_revisions")]
    operations = [
        track("registry_package", on="UPDATE OF disabled_at, deleted_at"),
        track("registry_bundle", on="UPDATE"),
        track("registry_descriptor", on="UPDATE"),
        track("registry_instance", on="UPDATE"),
        track("registry_secret"),
        track("registry_tool"),
    ]
