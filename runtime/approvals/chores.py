"""This app's upkeep."""

from foundation.chores import chore
from runtime.approvals import services

chore(every=1)(services.expire_overdue)
