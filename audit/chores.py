"""The log's upkeep."""

from audit import conf, integrity, privacy, sealing
from audit.exports import requests, schedules
from audit.review import tallies
from foundation.chores import chore


@chore(every=0.5)
def seal() -> None:
    if sealing.seal():
        requests.fix_ranges()


@chore(every=2)
def keep_checkpoints() -> None:
    integrity.anchor_sealed()


@chore(every=min(600, conf.CHECK_SECONDS))
def compare_checkpoints() -> None:
    for log_id in integrity.known_logs():
        integrity.anchor(log_id)


@chore(every=min(60, conf.CHECK_SECONDS))
def check_events() -> None:
    integrity.check_due()


@chore(every=5)
def check_on_request() -> None:
    integrity.check_asked()


@chore(every=2)
def export() -> None:
    requests.fix_ranges()
    schedules.deliver_due()


@chore(every=6 * 3600)
def expire_payloads() -> None:
    privacy.expire_all()


@chore(every=10)
def tally() -> None:
    tallies.catch_up_all()
