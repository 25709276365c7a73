"""Django's entry to this app."""

from importlib import import_module

from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class CallsConfig(AppConfig):
    name = "runtime.calls"

    def ready(self) -> None:
        for listener in ("followups", "webhooks", "services.lapsing"):
            import_module(f"{self.name}.{listener}")
        autodiscover_modules("builtin_tools")
