"""What the log tells the apps above it."""

from django.dispatch import Signal

person_erased = Signal()
"""Sent inside an erasure's transaction, with `log_id`, `person_id` and `actor` (a name in the log).

A receiver removes what it holds of that person in that log's workspace, or raises a Refusal to stop the erasure.
"""
