import json

import pytest
from click.testing import CliRunner

from tests.pages.scenes import FOLLOWUP, ask, questioner
from toolcrib.cli import main

HOSTILE = "\x1b[2J\x9b1A\r\u202e\nWho asks  nobody"


@pytest.fixture
def run(space):
    settings = {"TOOLCRIB_URL": space.url, "TOOLCRIB_TOKEN": space.token, "TOOLCRIB_WORKSPACE": space.workspace}
    return lambda *words, typed=None: CliRunner().invoke(main, ["approvals", *words], typed, settings, color=True)


def test_a_request_is_shown_harmlessly_and_decided(space, run):
    tool = space.publish()
    agent = space.agent_with(tool, "ask")
    first, second = agent.call(tool, {HOSTILE: HOSTILE}), agent.call(tool)
    short = run("list").output.split()[0]
    assert [one["call_id"] for one in json.loads(run("list", "--json").output)] == [first["id"], second["id"]]
    shown = run("show", short.upper()).output
    assert "<U+009B>" in shown and "<U+202E>" in shown and "\x1b[2J" not in shown
    assert "Approved." in run("approve", short).output
    assert "Rejected." in run("reject", second["approval_id"], "--reason", "No need").output
    assert agent.outcome(first)["status"] == "succeeded"
    assert "No need" in agent.outcome(second)["error"]["message"]
    again = run("approve", short)
    assert again.exit_code == 1 and "No request that waits" in again.output


def test_questions_are_answered_one_by_one_or_by_options(space, run):
    agent, choices = questioner(space), [{"id": "a\x1b[2J", "label": HOSTILE}, {"id": "b"}]
    calls = [
        ask(agent, {"kind": "resume", "submit": {"followup": FOLLOWUP}}, summary=HOSTILE),
        ask(agent, {"kind": "free_text"}),
        ask(agent, {"kind": "single_choice", "choices": choices}),
        ask(agent, {"kind": "multi_choice", "choices": choices}),
        ask(agent, {"kind": "single_choice", "choices": choices}, title="Skipped"),
    ]
    output = run(typed="answer\nanswer\nLater\nanswer\n2\nanswer\nn\ny\n\n").output
    assert "pkg:asking:commit is called with" in output
    assert "\x1b[2J" not in output and "\nWho asks  nobody" not in output
    wrong = run("answer", calls[-1]["input_id"], "--choice", "c")
    assert wrong.exit_code == 1 and "a<U+001B>[2J" in wrong.output
    run("answer", calls[-1]["input_id"], "--choice", "b")
    results = [{"committed": {"row": 7}}, {"text": "Later"}, {"choice": "b"}, {"choices": ["b"]}, {"choice": "b"}]
    assert [agent.outcome(call)["result"] for call in calls] == results
    assert "Nothing waits" in run().output
