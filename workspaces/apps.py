"""Django's entry to this app."""

from django.apps import AppConfig


class WorkspacesConfig(AppConfig):
    name = "workspaces"
