import asyncio
import json

import pytest

from registry import schemas
from registry.schemas import Schema, cost, helpers

TREE = {"properties": {"key": {"writeOnly": True}, "n": {"type": "integer"}, "inner": {"$ref": "#"}}}
FORKS = {"type": "object", "anyOf": [{"properties": {"a": {"$ref": "#"}}, "required": ["a"]}] * 2}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.shared
def test_the_json_schema_suite(shared):
    """Schemas that need the suite's remote documents are refused, and every other case has the expected answer."""
    passed, refused = 0, 0
    for path in sorted((shared / "data/json-schema-test-suite/tests/draft2020-12").glob("*.json")):
        for group in json.loads(path.read_bytes()):
            if faults := schemas.faults(group["schema"]):
                assert "localhost:1234" in json.dumps(group["schema"]), (group["description"], faults)
                assert any("remote reference" in text or "meta-schema" in text for _, text in faults), faults
                refused += len(group["tests"])
                continue
            assert path.name != "refRemote.json"
            schema = Schema(group["schema"])
            for case in group["tests"]:
                assert (schema.problems(case["data"], "x") is None) == case["valid"], (path.name, case)
                passed += 1
    print(f"{passed} passed, {refused} refused as remote")
    assert passed > 1200 and refused < 60


@pytest.mark.parametrize(
    "schema",
    [
        TREE,
        {"pattern": "(?=.*x)a"},
        {"pattern": r"(a+)\1"},
        {"pattern": "((a{50}){50}){50}"},
        {"patternProperties": {r"\p{L}{500}": {}}},
        {"properties": {f"p{n}": {"pattern": f"a{n}"} for n in range(1000)}},
        {
            "$defs": {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(25)} | {"d25": {}},
            "$ref": "#/$defs/d0",
        },
        {
            "items": {"$id": "https://a.invalid/", "$ref": "#/$defs/a", "$defs": {"a": {"items": {"$ref": "#"}}}},
            "$defs": {"a": {}},
        },
    ],
)
def test_what_could_be_slow_is_never_run_in_this_process(schema):
    assert cost.estimate(schema) == cost.UNBOUNDED


def test_an_ordinary_call_needs_no_helper(monkeypatch):
    monkeypatch.setattr(helpers, "ask", None)
    uuid = {"type": "string", "pattern": "^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}
    schema = Schema({"properties": {"id": {"$ref": "#/$defs/id"}, "n": {"maximum": 5}}, "$defs": {"id": uuid}})
    assert schema.problems({"n": 5, "text": "x" * 2000}, "arguments") is None
    assert schema.problems({"n": 6}, "arguments") == "arguments.n: the value is greater than the maximum of 5"


def test_a_helper_gives_the_same_answers():
    schema = Schema(TREE)
    assert schema.problems({"inner": {"n": 2**70}}, "x") is None
    assert schema.problems({"inner": {"n": "se\ncret"}}, "x") == 'x.inner.n: the value is not of type "integer"'
    assert schema.masked({"inner": {"key": "k"}}) == ({"inner": {"key": schemas.MASK}}, ["k"])


def test_a_check_that_would_never_end_is_cut_off():
    assert "x: it takes too long to check" in Schema({"pattern": "(?=.*x)a"}).problems("a" * 10**5, "x")
    assert "too long" in Schema({"uniqueItems": True}).problems([2**64 + n for n in range(10_000)], "x")
    assert Schema(FORKS).problems(nested(60), "x") == "x: the value does not fit the schema"
    assert Schema(TREE).problems({}, "x") is None


def test_a_schema_that_compiles_slowly_is_refused():
    slow = {"properties": {f"p{n}": {"pattern": rf"\p{{L}}{{150}}{n}"} for n in range(2000)}}
    assert "too long to compile" in schemas.faults(slow)[0][1]
    assert "larger than 1 MiB" in schemas.faults({"description": "x" * 2**20})[0][1]


def test_a_large_wrong_value_is_told_its_first_problem():
    assert (
        Schema({"items": {"type": "string"}}).problems([1] * 1_000_000, "x") == 'x.0: the value is not of type "string"'
    )


def test_an_event_loop_never_waits_for_a_helper():
    async def check():
        return Schema(TREE).problems({}, "x")

    with pytest.raises(BlockingIOError):
        asyncio.run(check())
