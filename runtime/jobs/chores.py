"""This app's upkeep."""

from foundation.chores import chore
from runtime.jobs import polling

chore(every=0.25)(polling.wake_due)
