"""Trials of the rows of docs/limits.md. Each takes its figures from there, so the page can't drift from the code."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from audit.models import Event
from foundation.errors import Refusal
from tests.production.limits.cap import cpu_seconds
from tests.support.workspace import Space

ROOT = Path(__file__).parents[3]
MIB = 2**20
REFUSAL_CPU_SECONDS = 5
_UNITS = {"KiB": 2**10, "MiB": MIB, "GiB": 2**30, "minute": 60, "hour": 3600, "day": 86_400}
_FIGURE = re.compile(rf"(\d[\d,]*(?:\.\d+)?)(?: ({'|'.join(_UNITS)}))?")


def figures_in(text):
    """In bytes and seconds, where there is a unit."""
    return [json.loads(number.replace(",", "")) * _UNITS.get(unit, 1) for number, unit in _FIGURE.findall(text)]


def _rows():
    for line in (ROOT / "docs/limits.md").read_text().splitlines():
        if line.startswith("| ") and not line.startswith("| ---"):
            what, *cells = (cell.strip() for cell in line.strip("|").split("|"))
            if what == "What":
                columns = [at for at, name in enumerate(cells) if name in ("Limit", "Default", "Ceiling")]
            else:
                yield what, figures_in(" ".join(cells[at] for at in columns))


ROWS = list(_rows())
TRIED = set()


def stated(what):
    """A row's figures. Asking for them as a module is imported counts the row as tried."""
    TRIED.add(what)
    return dict(ROWS)[what]


def tries(what, names="limit"):
    """Gives a test the row's figures, under these names."""
    return pytest.mark.parametrize(names.split(), [stated(what)], ids=[""])


def sending(space, path, body, method="POST"):
    return partial(space.send, method, path, json.dumps(body, separators=(",", ":")).encode())


def refusal_of(space, step):
    """The message. The refusal must be quick, and change nothing."""
    changes = Event.objects.filter(log=space.row.log).exclude(type__regex=r"^(call|job|approval|input|export)\.")
    events, before = changes.count(), cpu_seconds()
    with pytest.raises(Refusal) as caught:
        step()
    assert cpu_seconds() - before < REFUSAL_CPU_SECONDS
    assert 400 <= caught.value.status < 500, caught.value.message
    assert changes.count() == events, "no change comes without its event, and a refusal changes nothing"
    return caught.value.message


@dataclass
class Boundary:
    """`prepare(space, size)` sets the scene in a new workspace, and returns the step that meets the limit."""

    what: str
    prepare: Callable
    figure: int = 0
    """Which of the row's figures."""
    unit: int = 1
    """What one of `size` is worth."""
    room: int = 0
    """How far below the limit the largest size is that must pass."""
    far: float = 10
    """A multiple of the limit that must be refused too. None where no client could get that far."""
    least: int = 1

    def __post_init__(self):
        self.limit = stated(self.what)[self.figure] // self.unit

    def passes(self, size):
        step = self.prepare(Space.create(), size)
        before = cpu_seconds()
        step()
        return cpu_seconds() - before

    def is_refused(self, size):
        return refusal_of(space := Space.create(), self.prepare(space, size))

    def check(self):
        said = self.is_refused(self.limit + 1)
        assert {self.limit, self.limit * self.unit} & set(figures_in(said)), said
        if self.far:
            self.is_refused(int(self.limit * self.far))
        tenth, whole = self.passes(max(self.limit // 10, self.least)), self.passes(self.limit - self.room)
        assert whole < 20 * tenth + 1, "ten times the size should cost about ten times the CPU"


def boundaries(*table):
    return pytest.mark.parametrize("boundary", table, ids=[row.what for row in table])


def counting(add):
    """For a limit on how many there are. `add(space)` sets the scene, and returns a step that adds the one numbered."""

    def prepare(space, count):
        step = add(space)
        for number in range(1, count):
            step(number)
        return partial(step, count)

    return prepare


def succeeded(call):
    """A call that fails is a refusal too, to its caller."""
    if call["status"] == "failed":
        raise Refusal(call["error"]["message"])
    assert call["status"] in ("succeeded", "pending_user_input"), call
    return call


def nested(depth, key="a"):
    return json.loads(f'{{"{key}":' * (depth - 1) + "{}" + "}" * (depth - 1))


def named(count, prefix="a"):
    return [f"{prefix}{number}" for number in range(count)]
