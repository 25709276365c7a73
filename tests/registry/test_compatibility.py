from hypothesis import given
from hypothesis import strategies as st

from registry.compatibility import narrowings
from registry.schemas import Schema

BOUND = st.integers(0, 3)
VALUES = [None, "", "a", "abcd", 0, 1, 2, 4, 1.5]
SCHEMAS = st.fixed_dictionaries(
    {},
    optional={
        "type": st.sampled_from(["string", "integer", "number", ["string", "null"]]),
        "minimum": BOUND,
        "maximum": BOUND,
        "maxLength": BOUND,
        "enum": st.lists(st.sampled_from(VALUES), min_size=1, unique=True),
    },
)


@given(SCHEMAS, SCHEMAS)
def test_a_change_that_refuses_an_old_value_is_reported(old, new):
    old, new = ({"properties": {"a": schema}} for schema in (old, new))
    accepted = [{"a": value} for value in VALUES if not Schema(old).problems({"a": value}, "it")]
    if any(Schema(new).problems(value, "it") for value in accepted):
        assert list(narrowings(old, new, "it"))


def test_a_wider_schema_is_not_reported():
    old = {"properties": {"a": {"type": "integer", "maximum": 1}}, "required": ["a"], "additionalProperties": False}
    new = {"properties": {"a": {"type": "number", "maximum": 2}, "b": {"type": "string"}}, "description": "New."}
    assert list(narrowings(old, new, "it")) == []
