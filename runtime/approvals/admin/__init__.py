"""Approval rules and channels in the admin site. Requests are decided in the inbox."""

from runtime.approvals.admin import channels, requests, rules  # noqa: F401
