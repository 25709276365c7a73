from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("registry", "0002_revisions")]
    operations = [
        migrations.AddField(
            "descriptor",
            "digest",
            models.CharField(
                default="", help_text="Copied from the bundle. Workers check the code against it.", max_length=71
            ),
            preserve_default=False,
        ),
        migrations.AddField(
            "secret",
            "set_as",
            models.CharField(
                default="", help_text="The subject that gave the value: that person, or their agent.", max_length=64
            ),
            preserve_default=False,
        ),
        migrations.AlterModelOptions(
            name="bundle",
            options={"verbose_name": "version"},
        ),
        migrations.AddField(
            model_name="descriptor",
            name="builtins",
            field=models.JSONField(blank=True, help_text="What it may call, in place of the action's list.", null=True),
        ),
        migrations.AddField(
            model_name="descriptor",
            name="isolated",
            field=models.BooleanField(default=False, help_text="Its bundle declares neither secrets nor network."),
        ),
        migrations.AddField(
            model_name="descriptor",
            name="name",
            field=models.CharField(
                blank=True, help_text="The named tool. Empty for the descriptors that instances share.", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="instance",
            name="addon",
            field=models.CharField(
                blank=True, help_text="Empty for the whole package.", max_length=128, verbose_name="add-on"
            ),
        ),
        migrations.AddField(
            model_name="package",
            name="scope",
            field=models.CharField(
                choices=[("private", "Private"), ("workspace", "Workspace")],
                default="workspace",
                help_text="A private package is seen only by those who hold a permission on it, and by reviewers.",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="secret",
            name="url_host",
            field=models.CharField(
                blank=True, help_text="If the value is a URL.", max_length=300, verbose_name="URL's host"
            ),
        ),
    ]
