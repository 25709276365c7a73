"""Django's entry to this app."""

from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "runtime.approvals"
