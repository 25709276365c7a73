"""Django's entry to this app."""

from django.apps import AppConfig


class JobsConfig(AppConfig):
    name = "runtime.jobs"

    def ready(self) -> None:
        from runtime.calls import executors
        from runtime.jobs import polling, starting  # noqa: F401  Polling listens for calls that end.

        executors.register(starting.Starter(), when=lambda tool: tool.action.workflow is not None)
