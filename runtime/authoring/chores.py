"""This app's upkeep."""

from foundation.chores import chore
from runtime.authoring.services import testing

chore(every=5)(testing.give_up_overdue)
