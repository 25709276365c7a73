"""Django's entry to this app."""

from django.apps import AppConfig


class AuthoringConfig(AppConfig):
    name = "runtime.authoring"
