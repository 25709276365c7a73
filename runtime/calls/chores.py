"""This app's upkeep."""

from foundation.chores import chore
from runtime.calls import recovery, webhooks

chore(every=1)(recovery.resend_unclaimed)
chore(every=1)(recovery.end_abandoned)
chore(every=0.5)(webhooks.courier.send_due)
