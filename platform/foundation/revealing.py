"""Shows the characters that hide text, reorder it or steer a terminal, so that a person reads what a program will."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

# `str.isprintable` rules out control, format, private and unassigned characters, and every separator but the space.
# These are the rest of Unicode's default ignorable code points, and the blank Braille pattern.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def _is_plain(text: str) -> bool:
    return text.replace("\n", "").replace("\t", "").isprintable() and not _BLANK.search(text)


def pieces(text: str, is_plain: Callable[[str], bool] = _is_plain) -> Iterator[tuple[str, bool]]:
    """Runs of `text`, each with whether it was hidden. A hidden run is given as its code points."""
    if is_plain(text):
        yield text, False
        return
    hidden = {character for character in set(text) if not is_plain(character)}
    for is_hidden, run in groupby(text, hidden.__contains__):
        piece = "".join(run)
        yield (" ".join(f"U+{ord(character):04X}" for character in piece) if is_hidden else piece), is_hidden


def in_one_line(text: str) -> str:
    """For a terminal. Line breaks and tabs are shown too, since with them a value could pass for other output."""
    runs = pieces(text, lambda part: part.isprintable() and _is_plain(part))
    return "".join(f"<{run}>" if hidden else run for run, hidden in runs)
