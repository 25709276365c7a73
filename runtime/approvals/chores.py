"""This app's upkeep."""

from foundation.chores import chore
from runtime.approvals import notifications
from runtime.approvals.services import requests

chore(every=1)(requests.expire_overdue)
chore(every=1)(notifications.courier.send_due)
