import pytest
from hypothesis import given
from hypothesis import strategies as st

from foundation import jsontext
from foundation.errors import Invalid

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=15,
)


@given(values)
def test_any_value_comes_back_exactly(value):
    text = jsontext.dumps(value)
    assert repr(jsontext.loads(text)) == repr(jsontext.loads(b"\xef\xbb\xbf" + text + b"\r\n")) == repr(value)


def test_depth_is_limited_and_width_is_not():
    assert jsontext.loads(b"[" * 100 + b"]" * 100)
    assert len(jsontext.loads(b"[" + b"[]," * 5000 + b"[]]")) == 5001
    for depth in (101, 100_000):
        with pytest.raises(Invalid, match="100 levels"):
            jsontext.loads(b"[" * depth + b"]" * depth)
