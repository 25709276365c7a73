"""Django's entry to this app."""

from django.apps import AppConfig


class GrantsConfig(AppConfig):
    name = "registry.grants"
    verbose_name = "Access"

    def ready(self) -> None:
        from registry.grants.services import revoke_all
        from workspaces.services.retiring import retired

        retired.connect(revoke_all)
