"""This app's upkeep."""

from foundation.chores import chore
from runtime.calls import recovery

chore(every=1)(recovery.resend_unclaimed)
chore(every=1)(recovery.end_abandoned)
