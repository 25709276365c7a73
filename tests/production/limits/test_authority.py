"""Instances, secrets, grants, approvals, jobs and budgets."""

import json
from functools import partial

from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from foundation.errors import Refusal
from registry.models import Instance, Package
from runtime.authoring.models import DraftTest
from runtime.calls.models import Delivery
from runtime.jobs.models import Job
from tests.production.limits.cap import cpu_seconds
from tests.production.limits.rows import copy
from tests.production.limits.trials import MIB, Boundary, boundaries, counting, named, sending, stated, succeeded, tries
from tests.support.authoring import toolcrib
from tests.support.workspace import eventually, package_body, refused

TOOL = "pkg:demo:run"
SCOPED = {"inputSchema": {"type": "object", "properties": {"a": {"type": "string"}}}, "scopeFields": ["a"]}
FOLLOWUPS = "Followups in a row"
NOWHERE = "127.0.0.1:1"
"""Nothing is sent to the channels and webhooks that have this address: their workspaces make no call."""


def with_package(path, body, method="POST"):
    def prepare(space, size):
        space.publish(auth={"secrets": [{"name": "key"}]})
        return sending(space, path, body(size), method)

    return prepare


def environment(variables):
    return with_package("instances/demo/environment/", lambda size: {"environment": variables(size)}, "PUT")


def posting(path, body):
    return lambda space, size: sending(space, path, body(size))


def granting(terms):
    def prepare(space, size):
        space.publish(action=SCOPED)
        return sending(space, "grants/", {"subject": space.agent().subject, "tool": TOOL, **terms(size)})

    return prepare


def more_grants(space):
    agent, _ = space.agent(), space.publish()
    return lambda number: space.grant(agent, TOOL, condition=f"args.a == {number}")


def more_webhooks(space):
    agent = space.agent()
    return lambda number: space.post("webhooks/", {"subject": agent.subject, "url": f"https://{NOWHERE}/{number}"})


def more_channels(space):
    return lambda number: space.post("channels/", {"name": str(number), "url": f"json://{NOWHERE}/"})


def declared(space, entries, tools=40):
    """Agents with `tools` grants each, which make that many entries in all."""
    space.publish(actions=[{"id": name} for name in named(tools)])
    grants = [{"tool": f"pkg:demo:{name}"} for name in named(tools)]
    return {"agents": [{"name": f"a{at}", "grants": grants[: entries - at - 1]} for at in range(0, entries, tools + 1)]}


def naming_approvers(space, count):
    return sending(space, "approval-rules/", {"approvers": [space.subject] * count})


def asking(question):
    def prepare(space, size):
        agent = space.agent_with(space.publish("return { ok: true, userInputRequest: input.request.params }"))
        return lambda: succeeded(agent.call(TOOL, {"input": {"kind": "free_text"}} | question(size)))

    return prepare


def answering(space, size):
    call = asking(lambda _: {})(space, 0)()
    return sending(space, f"inputs/{call['input_id']}/answer/", {"text": "x" * size})


def following_up(space, count):
    source = """const { n } = input.request.params, followup = { capability: "pkg:demo:run", params: { n: n - 1 } };
        return n ? { ok: true, userInputRequest: { input: { kind: "resume", submit: { followup } } } } : 0"""
    agent = space.agent_with(space.publish(source))

    call = agent.call(TOOL, {"n": count})

    def answer_the_next():
        [waiting] = eventually(lambda: space.get("inputs/?status=pending")["results"])
        space.post(f"inputs/{waiting['id']}/answer/")

    for _ in range(min(count, *stated(FOLLOWUPS)) - 1):
        answer_the_next()

    def step():
        answer_the_next()
        succeeded(agent.outcome(call))

    return step


def job(space, start, poll):
    steps = {"start": "start", "poll": "poll", "taskId": "/id", "state": "/state", "succeeded": ["done"]}
    actions = [{"id": "run", "workflow": steps | {"intervalSeconds": 0.01}}]
    actions += [{"id": name, "private": True} for name in ("start", "poll")]
    agent = space.agent_with(space.publish(f"if (input.request.action == 'start') {start}; {poll}", actions=actions))
    return agent, agent.call(TOOL)


def starting_a_job(space, size):
    agent, call = job(space, f"return {{ id: 'x'.repeat({size}) }}", "return { state: 'done' }")

    def step():
        if (ended := agent.outcome(call))["status"] != "succeeded":
            raise Refusal(ended["error"]["message"])

    return step


QUESTION = "Text in a question"
ADDRESS = "The address of a channel or webhook"


@boundaries(
    Boundary("An instance's environment", environment(lambda count: dict.fromkeys(named(count), "x"))),
    Boundary("An instance's environment", environment(lambda size: {"A": "x" * size}), figure=1),
    Boundary("A secret's value", with_package("packages/demo/secrets/key/", lambda size: {"value": "x" * size}, "PUT")),
    Boundary("Grants in force for one subject on one tool", counting(more_grants), far=None),
    Boundary("A scope", granting(lambda count: {"scope": {"a": named(count)}})),
    Boundary("A scope", granting(lambda size: {"scope": {"a": ["x" * (size - len('{"a":[""]}'))]}}), figure=1),
    Boundary("A condition", granting(lambda size: {"condition": "args.a == '".ljust(size - 1, "x") + "'"})),
    Boundary(
        "A condition", granting(lambda depth: {"condition": "[" * depth + "]" * depth + " == []"}), figure=1, room=1
    ),
    Boundary(
        "Entries in a definition or a plan", lambda space, count: sending(space, "apply/", declared(space, count))
    ),
    Boundary("Time to decide", posting("approval-rules/", lambda seconds: {"expires_after_seconds": seconds})),
    Boundary("Quorum", posting("approval-rules/", lambda count: {"quorum": count})),
    Boundary("Approvers of a rule, and again its groups", naming_approvers),
    Boundary(
        "Approvers of a rule, and again its groups", posting("approval-rules/", lambda n: {"groups": ["owner"] * n})
    ),
    Boundary(
        "Choices in a question",
        asking(lambda count: {"input": {"kind": "multi_choice", "choices": [{"id": name} for name in named(count)]}}),
    ),
    Boundary(QUESTION, asking(lambda size: {"title": "x" * size})),
    Boundary(QUESTION, asking(lambda size: {"summary": "x" * size}), figure=1),
    Boundary("An answer's text", answering),
    Boundary(FOLLOWUPS, following_up, far=None),
    Boundary("Channels in a workspace", counting(more_channels), far=None),
    Boundary("Webhooks of a subject", counting(more_webhooks), far=None),
    Boundary(ADDRESS, posting("channels/", lambda n: {"name": "a", "url": f"json://{NOWHERE}/".ljust(n, "x")})),
    Boundary("A provider's id", starting_a_job),
    *(
        Boundary("A budget", posting("budgets/", lambda size, key=key: {key: size}), figure)
        for figure, key in enumerate(["max_calls", "max_cpu_seconds", "max_concurrent"])
    ),
)
def test_boundary(stack, boundary):
    boundary.check()


@tries("Hosts in one confirmation")
def test_hosts_in_one_confirmation(space, limit):
    space.publish(auth={"secrets": [{"name": "key"}]})
    space.put("packages/demo/secrets/key/", {"value": "a secret"})
    confirm = partial(space.post, "packages/demo/secrets/key/confirm/")
    with refused(400, saying=str(limit)):
        confirm({"hosts": [f"{name}.invalid" for name in named(limit + 1)]})
    confirm({"hosts": [f"{name}.invalid" for name in named(limit)]})


@tries("People's open tests in a workspace")
def test_open_tests(space, limit):
    space.post("packages/", package_body("await new Promise((done) => setTimeout(done, 3000)); return 1"))
    start = partial(space.post, "packages/demo/test/?wait=0", {"action": "run"})
    for _ in range(limit):
        start()
    with refused(429, saying=str(limit)):
        start()
    assert DraftTest.objects.filter(workspace=space.row).count() == limit


@tries("Line-by-line differences", "lines size total")
def test_large_changes_are_only_named(space, lines, size, total):
    def published(version, files):
        space.put("packages/demo/", package_body(version=version) | {"files": files})
        space.post("packages/demo/publish/")

    wide = named(total // size + 1, "wide")
    files = {"longer": "a\n" * (lines + 1), "long": "a\n" * lines, "larger": "a" * (size + 1)}
    space.publish()
    published("2", files | dict.fromkeys(wide, "a" * size))
    changes = space.post("packages/demo/upgrade/", {"version": "2", "preview": True})["files"]
    shown = {change["path"] for change in changes if change["diff"]}
    assert {change["path"] for change in changes} == {"manifest.json", *files, *wide}
    assert shown == {"manifest.json", "long", *wide[:-2]}


@tries("Working out those differences")
def test_files_that_are_hard_to_compare_are_only_named(space, limit):
    def files(step):
        return dict.fromkeys(named(100), "".join(f"{number * step % 101}\n" for number in range(5000)))

    space.post("packages/", package_body() | {"files": files(1)})
    space.post("packages/demo/publish/")
    space.put("packages/demo/", package_body(version="2") | {"files": files(2)})
    space.post("packages/demo/publish/")
    before = cpu_seconds()
    changes = space.post("packages/demo/upgrade/", {"version": "2", "preview": True})["files"]
    assert cpu_seconds() - before < 3 * limit
    assert (len(changes), changes[-1]["diff"]) == (101, None)


@tries("Packages on a page of `gateway_capability_packages_list`")
def test_packages_come_in_pages(space, limit):
    space.publish()
    instance = Instance.objects.get(workspace=space.row)
    copy(instance.package, limit, name="'copy' || n")
    for package in Package.objects.filter(workspace=space.row, name__startswith="copy"):
        copy(instance, 1, name=f"'{package.name}'", package_id=f"'{package.id}'")
    agent = space.agent_with(tool := "gateway_capability_packages_list")
    first = agent.call(tool)["result"]
    assert [len(page["packages"]) for page in (first, agent.call(tool, {"after": first["next"]})["result"])] == [
        limit,
        1,
    ]


@tries("One evaluation of a condition", "steps work")
def test_a_condition_that_would_work_too_hard_does_not_allow(space, steps, work):
    agent = space.agent_with(space.publish("return 1"), condition="args.rows.all(row, row.n < 9)")
    assert agent.call(TOOL, {"rows": [{"n": 1, "name": "a name"}] * 500})["result"] == 1
    for rows in ([{"n": 1}] * (steps + 1), [{"n": 1, "name": "x" * (work // 10**6)}] * 1000, [{"n": 1}] * 300_000):
        with refused(403):
            agent.call(TOOL, {"rows": rows}, timeout=10)


@tries("A file for `toolcrib plan` or `apply`")
def test_a_file_of_grants(space, tmp_path, limit):
    (file := tmp_path / "grants.json").write_text(json.dumps({"agents": [{"name": "a"}]}).ljust(limit))
    assert "1 change" in toolcrib("plan", file, space=space).output
    file.write_text(file.read_text() + " ")
    assert f"{limit // MIB} MiB" in toolcrib("apply", file, space=space, status=1).output
    assert space.get("agents/")["results"] == []


@tries("Attempts at a message")
def test_a_message_is_given_up(space, upstream, limit):
    upstream.reply = lambda request: (500, {})
    agent = space.agent_with(space.publish(), "ask")
    space.post("webhooks/", {"subject": agent.subject, "url": upstream.url})
    space.decide(call := agent.call(TOOL))
    message = Delivery.objects.filter(call=call["id"])
    eventually(lambda: message.exclude(error="").update(attempts=limit - 2, error="", due_at=timezone.now()))
    eventually(lambda: message.exclude(error="").exclude(due_at=None).update(error="", due_at=timezone.now()))
    eventually(lambda: message.exclude(error="").filter(attempts=limit, due_at=None))
    assert len(upstream.received) == 3


@tries("Polls that fail in a row")
def test_a_job_whose_polls_keep_failing_ends(space, limit):
    agent, call = job(space, "return { id: 1 }", "throw new Error('down')")
    due = Job.objects.filter(call=call["id"], due_at__gt=Now(), failures=F("polls"))
    ended = eventually(lambda: not due.update(due_at=Now()) and (now := agent.outcome(call, 0))["error"] and now)
    assert (ended["status"], agent.get(f"jobs/{call['id']}/")["polls"]) == ("outcome_unknown", limit)
