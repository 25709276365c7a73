import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foundation import readable
from foundation.revealing import in_one_line

TRICKY = st.text(st.characters() | st.sampled_from("<>&\"'\x1b\r\n\u202e\u200b\ufe0f\U000e0041"))


def restored(shown):
    def characters(mark):
        return "".join(chr(int(point[2:], 16)) for point in mark.split())

    parts = re.split(r'<mark class="tc-hidden">(.*?)</mark>', shown)
    assert not any("<" in part for part in parts)
    return "".join(characters(part) if place % 2 else html.unescape(part) for place, part in enumerate(parts))


@given(TRICKY)
def test_revealing_loses_nothing_and_leaves_no_markup(text):
    assert restored(readable.revealed(text)) == text


@given(TRICKY)
def test_a_terminal_gets_only_printable_characters(text):
    assert in_one_line(text).isprintable()


@pytest.mark.parametrize(
    "hidden", "\x00\x1b\x7f\x9b\r\xa0\xad\u034f\u061c\u200b\u2028\u202e\u2066\u2800\u3164\ufe0f\ufeff\U000e0041"
)
def test_each_way_to_hide_text_is_shown(hidden):
    point = f"U+{ord(hidden):04X}"
    assert readable.revealed(f"a{hidden}b") == f'a<mark class="tc-hidden">{point}</mark>b'
    assert in_one_line(f"a{hidden}b") == f"a<{point}>b"


def test_ordinary_text_in_any_script_is_left_alone():
    text = "Späť, שלום, مرحبا, 你好, नमस्ते 🙂\n\tend"
    assert readable.revealed(text) == text


def test_values_that_differ_do_not_look_alike():
    values = [5, "5", " 5", "5 ", True, "true", None, "null", "", [], {}, "Empty", 10**30, 10**30 + 1]
    assert len({re.sub("<.*?>", "", readable.laid_out(value)) for value in values}) == len(values)


def test_what_is_too_long_to_show_says_so_and_stays_small():
    deep = list(range(500_000))
    for _ in range(90):
        deep = [deep]
    shown = readable.laid_out(deep)
    assert "too long to show in full" in shown
    assert len(shown) < 2 * readable.MAX_SHOWN_CHARACTERS
    assert "the end" in readable.laid_out({"rows": list(range(10_000)), "last": "the end"})
