"""Django's entry to this app."""

from django.apps import AppConfig


class GrantsConfig(AppConfig):
    name = "registry.grants"
