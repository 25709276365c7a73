import threading

from django.db.models.functions import Now

from runtime.calls import recovery
from runtime.calls.models import Call
from tests.support.workspace import eventually, posting_to


def test_a_call_given_up_for_lost_stays_unknown_and_what_its_worker_saw_is_kept(space, upstream):
    release = threading.Event()
    upstream.reply = lambda request: release.wait(20)
    tool = space.publish(posting_to(upstream))
    agent = space.agent_with(tool)
    call = agent.post("calls/?wait=0", {"tool": tool})
    eventually(lambda: upstream.received)

    def lapsed():
        Call.objects.filter(pk=call["id"], status="running").update(due_at=Now())
        recovery.end_abandoned()
        return agent.outcome(call, wait=0)["status"] == "outcome_unknown"

    eventually(lapsed)
    [late] = eventually(lambda: space.events(call=call["id"], type="call.reported_late"))
    release.set()
    assert [request["method"] for request in late["data"]["requests"]] == ["POST"]
    assert (agent.outcome(call)["error"]["code"], len(upstream.received)) == ("worker_lost", 1)


def test_an_owner_who_reads_anothers_result_is_on_the_record(space):
    tool = space.publish()
    call = space.agent_with(tool).call(tool)
    space.outcome(call)
    assert space.events(type="payload.read") == []
    other = space.member("owner")
    other.outcome(call)
    assert [(event["actor"], event["data"]["about"]) for event in space.events(type="payload.read")] == [
        (other.subject, call["id"])
    ]
