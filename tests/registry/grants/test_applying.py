"""`toolcrib plan` and `toolcrib apply`."""

import json
import unicodedata

import pytest
from click.testing import CliRunner

from tests.support.workspace import package_body
from toolcrib.cli import main

ACTION = {"inputSchema": {"type": "object", "properties": {"account": {}}}, "scopeFields": ["account"]}
FILE = """\
instances:
  - name: demo-eu
    package: demo
    version: 1.10
    environment:
      PORT: 0080
agents:
  - name: support
    grants:
      - tool: pkg:demo-eu:run
        condition: args.amount < 100
      - tool: pkg:demo-eu:run
        mode: ask
        condition: args.amount >= 100
        expires_at: 2999-01-01T00:00:00Z
workflows:
  - name: nächtlich
grants:
  - subject: workflow:nächtlich
    tool: pkg:demo:run
    scope: {account: 7}
"""


@pytest.fixture
def run(space, tmp_path):
    space.publish(version="1.10", action=ACTION)

    def invoke(command, text, *options, person=space):
        path = tmp_path / "access.yaml"
        path.write_bytes(text.encode())
        env = {"TOOLCRIB_URL": space.url, "TOOLCRIB_TOKEN": person.token, "TOOLCRIB_WORKSPACE": space.workspace}
        return CliRunner().invoke(main, [command, str(path), *options], env=env, catch_exceptions=False)

    return invoke


def state(space):
    changes = [event["id"] for event in space.events()]
    return [changes, *(space.all(route) for route in ("agents/", "workflows/", "grants/?state=all", "definitions/"))]


def test_a_plan_changes_nothing_and_is_exactly_what_apply_does(space, run):
    before = state(space)
    assert run("plan", FILE).output.splitlines()[:-1] == [
        '+ instance demo-eu: of demo 1.10; environment.PORT: unset -> "0080"',
        "+ agent support",
        "+ grant agent:support: allow pkg:demo-eu:run when args.amount < 100",
        "+ grant agent:support: ask pkg:demo-eu:run when args.amount >= 100 until 2999-01-01 00:00 UTC",
        "+ definition agent:support: version 1",
        "+ workflow nächtlich",
        "+ grant workflow:nächtlich: allow pkg:demo:run when account is 7",
    ]
    planned = json.loads(run("plan", "\ufeff" + FILE.replace("\n", "\r\n"), "--json").output)
    assert state(space) == before and run("plan", FILE, "--check").exit_code == 3
    assert json.loads(run("apply", FILE, "--json", "--expect", planned["digest"]).output) == planned | {"applied": True}
    agent = space.using(space.post("tokens/", {"subject": "agent:support"})["token"])
    statuses = [agent.call("pkg:demo-eu:run", {"amount": amount})["status"] for amount in (5, 500)]
    assert statuses == ["succeeded", "pending_approval"]
    assert run("apply", FILE).output.startswith("No changes")
    assert run("apply", unicodedata.normalize("NFD", FILE).replace("ask", "ASK")).output.startswith("No changes")


def test_an_edit_changes_only_what_differs(space, run):
    run("apply", FILE)
    space.put("packages/demo/", package_body("return 2;", version="2.0", action=ACTION))
    space.post("packages/demo/publish/")
    edited = FILE.replace("1.10", "2.0").replace("< 100", "< 50").replace("0080", "81").replace(": 7", ": 8")
    assert run("apply", edited).output.splitlines() == [
        "~ instance demo-eu: 1.10 -> 2.0",
        '~ instance demo-eu: environment.PORT: "0080" -> "81"',
        "- grant agent:support: allow pkg:demo-eu:run when args.amount < 100",
        "+ grant agent:support: allow pkg:demo-eu:run when args.amount < 50",
        "+ definition agent:support: version 2",
        "- grant workflow:nächtlich: allow pkg:demo:run when account is 7",
        "+ grant workflow:nächtlich: allow pkg:demo:run when account is 8",
        "Applied 7 changes.",
    ]


def test_a_refusal_anywhere_names_its_place_and_applies_nothing(space, run):
    member = space.member("member")
    before = state(space)
    for text, options, person, saying in [
        (FILE.replace("pkg:demo:run", "pkg:none:run"), [], space, "grants[0] (pkg:none:run): There is no such tool"),
        (FILE.replace(">= 100", ">="), [], space, "agents[0] (support): grants[1] (pkg:demo-eu:run): condition"),
        (FILE.replace("mode:", "mdoe:"), [], space, "agents.0.grants.1.'mdoe': Unknown key"),
        (FILE + "agents: []\n", [], space, 'access.yaml:22: the key "agents" is given twice'),
        (FILE.replace("workflow:nächtlich", "agent:support"), [], space, "its own list"),
        (FILE, ["--expect", "0" * 32], space, "Plan again"),
        (FILE[FILE.index("workflows") :], [], member, "grant_tool"),
    ]:
        result = run("apply", text, *options, person=person)
        assert result.exit_code == 1 and saying in result.output
    assert state(space) == before
