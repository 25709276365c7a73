"""Django's entry to this app."""

from django.apps import AppConfig


class WorkspacesConfig(AppConfig):
    name = "workspaces"
    verbose_name = "People and agents"

    def ready(self) -> None:
        from workspaces.services import accounts  # noqa: F401  Its signal receivers, and those of sign-in events.
