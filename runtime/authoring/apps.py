"""Django's entry to this app."""

from importlib import import_module

from django.apps import AppConfig


class AuthoringConfig(AppConfig):
    name = "runtime.authoring"

    def ready(self) -> None:
        import_module("runtime.authoring.services.testing")  # Workers need its task.
