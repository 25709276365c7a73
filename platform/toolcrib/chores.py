"""This app's upkeep."""

from foundation.chores import chore
from toolcrib.pages import tallying

chore(every=60)(tallying.tally_usage)
