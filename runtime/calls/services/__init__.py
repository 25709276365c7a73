"""Every change that a person makes to calls, budgets and webhooks."""

from runtime.calls.services.calls import withdraw

__all__ = ["withdraw"]
