"""Django's entry to this app."""

from django.apps import AppConfig


class RegistryConfig(AppConfig):
    name = "registry"
