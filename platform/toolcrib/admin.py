"""This app's models in the admin site, and the removal of pages that no member of a workspace may use."""

from django.apps import apps
from django.contrib import admin

from runtime.jobs.admin import JobCallAdmin
from toolcrib.models import JobCall, Tally, TallyMark
from workspaces.admin.base import UnlistedAdmin
from workspaces.models import Permission

# The schedule belongs to the whole deployment, and whoever edits it can run any task.
for _model in apps.get_app_config("django_celery_beat").get_models():
    if admin.site.is_registered(_model):
        admin.site.unregister(_model)

admin.site.register(JobCall, JobCallAdmin)


@admin.register(Tally, TallyMark)
class TallyAdmin(UnlistedAdmin):
    permission = Permission.MANAGE_WORKSPACE
    list_display = ["__str__", "workspace"]
