import html
import json
import re
from dataclasses import replace

import pytest
from django.http import QueryDict

from runtime.calls.models import Call
from tests.support.visitor import text_of, visitor
from tests.support.workspace import eventually, refused
from toolcrib.pages.schema_form import ArgumentsForm

TEXT = {"type": "string"}
SCHEMA = {
    "type": "object",
    "required": ["count", "options"],
    "properties": {
        "count": {"type": "integer", "maximum": 10**30},
        "note": TEXT,
        "loud": {"type": "boolean"},
        "size": {"enum": ["small", 2, None]},
        "tags": {"type": "array"},
        "to": {"type": "object", "required": ["city"], "properties": {"city": TEXT}},
        "options": {"type": "object", "properties": {"mode": TEXT}},
    },
}


def filled(schema, **values):
    labels = {field.label.split(" (")[0]: name for name, field in ArgumentsForm(None, schema).fields.items()}
    return {labels[label]: value for label, value in values.items()}


def test_fields_give_values_of_their_types_and_empty_ones_are_left_out():
    typed = {"count": f" {10**25 + 1} ", "note": " 7\r\n", "loud": "1", "size": "2", "tags": "[1]", "to › city": "Köln"}
    full, bare = (ArgumentsForm(filled(SCHEMA, **values), SCHEMA) for values in (typed, {"count": "0"}))
    assert full.is_valid() and bare.is_valid()
    assert full.arguments() == {
        "count": 10**25 + 1,
        "note": " 7\n",
        "loud": False,
        "size": None,
        "tags": [1],
        "to": {"city": "Köln"},
        "options": {},
    }
    assert bare.arguments() == {"count": 0, "options": {}}
    assert "no separators" in str(ArgumentsForm(filled(SCHEMA, count="1,250"), SCHEMA).errors)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"key": TEXT | {"writeOnly": True}}},
        {"properties": {"key": {"$ref": "#/$defs/k"}}, "$defs": {"k": {"writeOnly": True}}},
        {"properties": {"key": TEXT}, "allOf": [{"properties": {"key": {"writeOnly": True}}}]},
    ],
)
def test_a_write_only_value_is_never_shown_again(schema, raw):
    form = ArgumentsForm(QueryDict('field0="hunter2"&json={"key":"hunter2"}'), schema, raw=raw)
    assert form.is_valid() and "hunter2" in form.arguments()["key"]
    assert "hunter2" not in form.as_div()


def start(space, person, agent):
    return person.post(f"/w/{space.workspace}/explorer/", {"agent": agent.subject.removeprefix("agent:")})


def test_a_call_is_made_once_in_the_persons_own_turn(space):
    tool = space.publish(action={"inputSchema": SCHEMA})
    agent, colleague = space.agent_with(tool), space.member("owner")
    person = visitor(colleague)
    path = start(space, person, agent).url + f"?tool={tool}"
    assert "arguments.count" in text_of(person.post(path, filled(SCHEMA, count="1e40") | {"key": "a"}))
    for _ in range(2):
        person.post(path, filled(SCHEMA, count="3") | {"key": "b"})
    call = Call.objects.get(workspace=space.row)
    assert (call.person, call.agent.ref, call.turn.sender) == (colleague.person, agent.subject, colleague.person)
    eventually(lambda: "Succeeded" in text_of(person.get(f"{path}&call={call.id}")))
    assert "tc_" not in json.dumps(dict(person.session))

    elsewhere = visitor(colleague)
    elsewhere.post(path, filled(SCHEMA, count="4") | {"key": "c"})
    assert Call.objects.filter(workspace=space.row).count() == 2
    assert visitor(space).get(path).status_code == 404
    assert start(space, visitor(space.member("member")), agent).status_code == 404


def test_the_configuration_works_until_the_session_ends(space):
    tool, person = space.publish(), visitor(space)
    path = start(space, person, space.agent_with(tool)).url
    response = person.post(path + "connect/")
    shown = re.search(r'id="configuration".*?>(.*?)</pre>', text_of(response))[1]
    server = json.loads(html.unescape(shown))["mcpServers"]["toolcrib"]
    assert (server["url"], response["Cache-Control"]) == (f"{space.url}/mcp/", "no-store")
    model = replace(space, token=server["headers"]["Authorization"].removeprefix("Bearer "))
    assert model.call(tool)["id"] in text_of(person.get(path))
    person.post(path + "end/")
    with refused(401):
        model.call(tool)
