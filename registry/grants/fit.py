"""Whether a grant's terms cover a call: yes, no, or it can't be told."""

from collections.abc import Iterable
from typing import NamedTuple


class Fit(NamedTuple):
    covers: bool | None
    why: str


def weakest(fits: Iterable[Fit]) -> Fit:
    """All must hold. One that does not settles it, even where another is in doubt."""
    return min(fits, key=lambda fit: (False, None, True).index(fit.covers))
