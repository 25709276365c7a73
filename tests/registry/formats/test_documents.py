import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from registry.formats import documents
from registry.formats.problems import InvalidPackage

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=15,
)


def load(text, name="a.yaml"):
    return documents.load(name, text.encode() if isinstance(text, str) else text)


@given(st.dictionaries(st.text(), values, max_size=4), st.sampled_from([None, 2, "\t"]), st.booleans())
def test_any_json_is_read_as_json_reads_it(value, indent, ascii_only):
    text = json.dumps(value, indent=indent, ensure_ascii=ascii_only)
    assert load(text, "a.json").value == load(text).value == value


@given(st.text(st.sampled_from("ab:-,[]{}&*!<\"'#|>? \n\t1."), max_size=40), st.sampled_from(["a.json", "a.yaml"]))
def test_any_text_is_read_or_refused_with_a_line(text, name):
    try:
        json.dumps(load(text, name).value)
    except InvalidPackage as refusal:
        assert all(problem.line >= 1 for problem in refusal.problems)


def test_yaml_words_and_dates_stay_text():
    value = load("on: no\n200: 2026-01-02\nat: 12:30\nn: [1e3, 0x1f, ~, True]").value
    assert value == {"on": "no", "200": "2026-01-02", "at": "12:30", "n": [1000, 31, None, True]}


def test_anchors_and_merges_mean_what_yaml_says():
    text = "a: &a {x: 1, y: [2]}\nb: &b {x: 3, z: 4}\nc:\n  y: 0\n  <<: [*a, *b]\nd: *a\n"
    assert load(text).value == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("name", "text"), [("a.yaml", "#\nx:\n  - 1\n  - y: 2\n"), ("a.json", '{\r\n"x": [\r\n"\\n[",\r\n{"y": 2}]}')]
)
def test_every_part_knows_its_line(name, text):
    document = load(text, name)
    assert [document.line(place) for place in [("x",), ("x", 0), ("x", 1, "y"), ("x", 1, "absent")]] == [2, 3, 4, 4]


def test_a_repeated_key_is_a_problem():
    assert [str(p) for p in load("a: 1\nb: 2\na: 3").problems] == [
        'a.yaml:3: the key "a" is given twice, first on line 1'
    ]
    assert load('{"a": 1, "a": 2}', "a.json").problems


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
REFUSALS = {
    "laughs": ("a.yaml", LAUGHS, "aliases expand"),
    "merges": ("a.yaml", MERGES, "aliases expand"),
    "long text repeated": ("a.yaml", f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 20}]", "aliases expand"),
    "cycle": ("a.yaml", "a: &a [*a]", "no finished anchor"),
    "deep yaml": ("a.yaml", "a: " + "[" * 200 + "]" * 200, "nested more than"),
    "deep by alias": ("a.yaml", f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", "nested more than"),
    "deep json": ("a.json", '{"a":' + "[" * 100_000, "nested more than"),
    "tag": ("a.yaml", "a: !!python/object/apply:os.getcwd []", "is not allowed"),
    "two documents": ("a.yaml", "a: 1\n---\nb: 2", "a.yaml:3: a second YAML document"),
    "tab": ("a.yaml", "a:\n\tb: 1", "indent with spaces"),
    "no-break space": ("a.yaml", "a:\xa01\nb: 2", "no-break space"),
    "fence": ("a.json", "```json\n{}\n```", "Markdown fence"),
    "comma": ("a.json", '{\n"a": 1,\n}', "no comma after the last"),
    "comment": ("a.json", '{\n// why\n"a": 1}', "a.json:2: this is not valid JSON"),
    "nan": ("a.json", '{"a": NaN}', "out of range"),
    "huge number": ("a.json", '{"a": ' + "9" * 10_000 + "}", "out of range"),
    "surrogate": ("a.json", '{"a": "\\ud800"}', "lone surrogate"),
    "utf-16": ("a.json", "{}".encode("utf-16"), "save the file as UTF-8"),
    "latin-1": ("a.yaml", "a: 1\nb: é".encode("latin-1"), "a.yaml:2: this is not UTF-8"),
    "empty": ("a.yaml", "# nothing\n", "is empty"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_bombs_and_mistakes_are_refused_by_their_cause(case):
    name, text, cause = REFUSALS[case]
    with pytest.raises(InvalidPackage) as caught:
        load(text, name)
    assert cause in caught.value.message
