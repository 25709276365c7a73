"""Calls, budgets and webhooks in the admin site."""

from runtime.calls.admin import budgets, calls, webhooks  # noqa: F401
