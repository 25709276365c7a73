"""Holding the database and the log against what the clients were told and what the provider received."""

from collections import Counter

from audit.models import Event
from benchmarks.chaos.provider import Effect
from runtime.calls.models import Call
from runtime.calls.states import OPEN, Status

_EFFECTS = {"pay": ["pay"], "refund": ["refund"], "render": ["finalize", "start"]}


def unfinished() -> int:
    return Call.objects.filter(status__in=OPEN).count()


def statuses() -> Counter[str]:
    return Counter(Call.objects.values_list("status", flat=True))


def _logged(event_type: str, **conditions: str) -> Counter[str]:
    return Counter(map(str, Event.objects.filter(type=event_type, **conditions).values_list("call", flat=True)))


def violations(accepted: dict[str, str], effects: list[Effect]) -> dict[str, list[str]]:
    calls = {
        str(pk): (status, action) for pk, status, action in Call.objects.values_list("pk", "status", "tool__action")
    }
    started, finished = _logged("call.started"), _logged("call.finished")
    approved = _logged("approval.decided", line__contains='"decision":"approve"')
    done: dict[str, list[str]] = {}
    for effect in effects:
        done.setdefault(effect.call_id, []).append(effect.action)
    requests = Counter(effect.request for effect in effects if effect.request)
    found = {
        "accepted, but lost": [call for call in accepted.values() if call not in calls],
        "left unfinished": [call for call, (status, _) in calls.items() if status in OPEN or finished[call] != 1],
        "stored, but never reported as accepted": list(calls.keys() - accepted.values()),
        "had an effect twice": [call for call, actions in done.items() if len(set(actions)) != len(actions)],
        "requested once, but done twice": [request for request, count in requests.items() if count > 1],
        "started twice": [call for call, count in started.items() if count > 1],
        "had an effect with no start in the log": [call for call in done if not started[call]],
        "had an effect with no approval": [
            call for call, actions in done.items() if "refund" in actions and not approved[call]
        ],
        "succeeded without its effect": [
            call
            for call, (status, action) in calls.items()
            if status == Status.SUCCEEDED and sorted(done.get(call, [])) != _EFFECTS[action]
        ],
        "ended in a way that no fault explains": [
            call for call, (status, _) in calls.items() if status in (Status.FAILED, Status.EXPIRED, Status.CANCELLED)
        ],
    }
    return {what: which for what, which in found.items() if which}
