"""The refusal of a package, which lists everything that is wrong with it."""

from collections.abc import Iterable
from dataclasses import asdict

from foundation.errors import Invalid
from runtime.sandbox.types import Problem

MAX_PROBLEMS = 100


def printable(text: str) -> str:
    """Authors' text reaches terminals, logs and the database through these messages."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:600])


class InvalidPackage(Invalid):
    code = "invalid_package"

    def __init__(self, problems: Iterable[Problem], unlisted: int = 0) -> None:
        found = sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))
        self.problems = [Problem(printable(p.file), p.line, printable(p.message)) for p in found[:MAX_PROBLEMS]]
        self.unlisted = unlisted + len(found) - len(self.problems)
        more = [f"and {self.unlisted} more"] if self.unlisted else []
        super().__init__(
            "\n".join([*map(str, self.problems), *more]), problems=[asdict(problem) for problem in self.problems]
        )
