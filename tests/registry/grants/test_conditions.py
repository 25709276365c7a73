"""What a condition may say, and how much it may cost."""

import pytest

from foundation.errors import Invalid
from registry.grants import conditions, scopes


@pytest.mark.parametrize(
    ("source", "arguments", "covers"),
    [
        ("args.n < 100", {"n": 99.5}, True),
        ("args.n == 1", {"n": 1.0}, True),
        ("args.n == 1", {"n": True}, False),
        ("args.n < 100", {"n": "5"}, None),
        ("args.n < 100", {"n": 2**70}, None),
        ("args.n", {"n": 1}, None),
        ("!has(args.n)", {"n": 1}, False),
        ("args.size() == 2", {"a": 1, "b": 2}, True),
        ("args['a b'] == 1 // args.other", {"a b": 1}, True),
        ("args.s == 'x.map(+)'", {"s": "x.map(+)"}, True),
        ("args.to.endsWith('@example.com')", {"to": "a@example.com\0@other.test"}, None),
        ("args.s == r'\\u0000'", {"s": "\\u0000"}, True),
        ("args.to.matches(r'^\\w+@example\\.com$')", {"to": "a@example.com"}, True),
        ("args.items.all(i, i.n < 100)", {"items": [{"n": 5, "sku": "abc-123"}] * 300}, True),
        ("args.n < 100", {"n": 5, "unread": "x" * 4_000_000}, True),
        ("args.a.all(x, x in args.a)", {"a": list(range(9000))}, None),
        ("args.s.matches('(a|aa){1000}b')", {"s": "a" * 60_000}, None),
        (r"args.a.all(x, !x.matches(r'\pL\pL\pL'))", {"a": [""] * 800}, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_condition_is_true_or_false_or_in_doubt(source, arguments, covers):
    assert conditions.fit(source, arguments).covers is covers


@pytest.mark.parametrize(
    ("source", "saying"),
    [
        ("amount < 1", "undeclared reference to 'amount'"),
        ("1 + 1", "true or false"),
        ("(" * 100 + "true" + ")" * 100, "recursion"),
        ("true" + " " * 2000, "longer than"),
        ("args.a.map(x, [x, x]) == []", "`map`"),
        ("args.a.map // why\n (x, x) == []", "`map`"),
        ("[args.s + args.s].all(x, x + x == '')", "`\\+`"),
        ("args.s.matches(args.p)", "in quotes"),
        ("matches(args.s, 'a')", "in quotes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_condition_that_is_wrong_or_unbounded_is_refused(source, saying):
    with pytest.raises(Invalid, match=saying):
        conditions.compiled(source)


@pytest.mark.parametrize(("given", "covers"), [(42, True), (42.0, True), (7, False), ("42", None), (True, None)])
def test_a_scope_is_in_doubt_about_a_value_of_another_type(given, covers):
    assert scopes.fit({"id": [42, 1]}, ["id"], {"id": given}).covers is covers


def test_a_scope_is_in_doubt_once_its_field_is_no_longer_declared():
    assert scopes.fit({"id": [42]}, [], {"id": 42}).covers is None
