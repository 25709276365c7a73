"""Django's entry to this app."""

from django.apps import AppConfig


class CallsConfig(AppConfig):
    name = "runtime.calls"
