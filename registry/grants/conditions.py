"""A grant's condition: a CEL expression over `args`.

The library stops after 10,000 loop steps, but puts no price on a step and can't be interrupted. So the forms that let
a value grow without bound are refused, and the most work that the rest could do is worked out before each evaluation.
"""

import math
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from foundation import jsontext
from foundation.errors import Invalid
from registry.grants.fit import Fit

MAX_LENGTH = 2000
MAX_WORK = 10**8
"""In units of one pass over one byte."""
_WORK_PER_STATE = 500
_WORK_PER_WIDE_CLASS = 10**6
_MAX_LOOP_STEPS = 10_000
_MAX_REPEAT = 1000  # RE2's own limit, which holds for nested repetitions together.

_TOKEN = re.compile(
    r"""//[^\n]*
    | [bB]?[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"]*"|'[^']*')
    | [bB]?(?:\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    | \w+ | [=!<>]= | \S""",
    re.VERBOSE | re.DOTALL,
)
_LOOPS = {"all", "exists", "exists_one", "filter"}
_SCANNING = {"==", "!=", "<", "<=", ">", ">=", "in", "+", "(", "["}


@dataclass(frozen=True)
class Condition:
    program: Any
    fields: frozenset[str] | None
    """The arguments that it reads. None for any."""
    loops: int
    literal_items: int
    scans: int
    """How often one pass could go over everything that it reads."""
    setup: int
    """The work of compiling its patterns, which the library does again in every pass."""


@cache
def _environment() -> Any:
    from cel_expr_python import cel  # Several megabytes, which a process that meets no condition is spared.

    return cel.NewEnv(variables={"args": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)})


def _problem(error: object) -> str:
    return re.sub(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$", "", str(error).partition("\n")[0])[:300]


def _pattern_size(call: list[str]) -> int:
    """An upper bound on the states of the pattern in `. matches ( PATTERN )`."""
    if call[0] != "." or call[3][-1] not in "'\"" or call[4] != ")":
        raise Invalid("condition: Write text.matches('pattern'), with the pattern in quotes.")
    pattern = call[3]
    if pattern[0] not in "rR" and re.search(r"\\[xXuU0-7]", pattern):
        raise Invalid("condition: A pattern with numeric escapes must be a raw string: r'...'.")
    repeats = math.prod(max(int(count), 1) for count in re.findall(r"(\d{1,9}),?}", pattern))
    if re.search(r"\\[pP]", pattern) and repeats > 1:
        raise Invalid("condition: A pattern can't have both a Unicode class and a counted repetition.")
    return len(pattern) * min(repeats, _MAX_REPEAT)


def _pattern_setup(call: list[str]) -> int:
    pattern = call[3]
    wide_classes = len(re.findall(r"\\[pP]", pattern))
    if "(?" in pattern and (not pattern.isascii() or "\\x" in pattern):  # A wide range, perhaps with its case folded.
        wide_classes += pattern.count("-")
    return _pattern_size(call) * _WORK_PER_STATE + wide_classes * _WORK_PER_WIDE_CLASS


@lru_cache(maxsize=4096)
def compiled(source: str) -> Condition:
    if len(source) > MAX_LENGTH:
        raise Invalid(f"condition: It is longer than {MAX_LENGTH} characters.")
    try:
        program = _environment().compile(source)
    except RuntimeError as error:
        raise Invalid(f"condition: {_problem(error)}") from None
    if (kind := program.return_type().name()) not in ("BOOL", "DYN"):
        raise Invalid(f"condition: It must be true or false, but its type is {kind.lower()}.")
    tokens = ["", *(token for token in _TOKEN.findall(source) if not token.startswith("//")), "", "", ""]
    places = range(1, len(tokens) - 3)
    called = [tokens[at] for at in places if tokens[at + 1] == "("]
    loops = sum(name in _LOOPS for name in called)
    if "map" in called or (loops and "+" in tokens):
        raise Invalid("condition: `map` is not available, and neither is `+` together with all, exists or filter.")
    patterns = [tokens[at - 1 : at + 4] for at in places if tokens[at : at + 2] == ["matches", "("]]
    uses = [tokens[at + 1 : at + 4] for at in places if tokens[at] == "args"]
    by_name = all(dot == "." and name.isidentifier() and after != "(" for dot, name, after in uses)
    return Condition(
        program,
        frozenset(name for _, name, _ in uses) if by_name else None,
        loops,
        literal_items=tokens.count(","),
        scans=(1 + sum(token in _SCANNING for token in tokens) + sum(map(_pattern_size, patterns)))
        * (1 + tokens.count("+")),
        setup=sum(map(_pattern_setup, patterns)),
    )


def check(source: str, schema: dict[str, Any]) -> None:
    """Refuse a condition that is not valid, or reads an argument that the tool can never be given."""
    fields = compiled(source).fields
    if fields and schema.get("additionalProperties") is False and "patternProperties" not in schema:
        known = schema.get("properties", {})
        if unknown := sorted(fields - known.keys()):
            raise Invalid(f"condition: The tool has no argument {unknown[0]}. It has: {', '.join(known) or 'none'}.")


def fit(source: str, arguments: dict[str, Any]) -> Fit:
    try:
        outcome = _evaluate(compiled(source), arguments, len(source))
    except (Invalid, RuntimeError) as error:
        return Fit(None, f"The condition can't be evaluated: {_problem(error)}")
    return Fit(outcome, f"The condition is {str(outcome).lower()}.")


def _evaluate(condition: Condition, arguments: dict[str, Any], length: int) -> bool:
    if condition.fields is not None:
        arguments = {name: arguments[name] for name in condition.fields if name in arguments}
    text = jsontext.dumps(arguments)
    # The library would cut the string there, and so judge another value than the tool is given.
    if b"\\u0000" in text and b"\\u0000" in text.replace(b"\\\\", b""):
        raise Invalid("an argument holds a null character")
    passes = min((1 + text.count(b",") + condition.literal_items) ** condition.loops, _MAX_LOOP_STEPS)
    if passes * (condition.scans * (len(text) + length) + condition.setup) > MAX_WORK:
        raise Invalid("the arguments that it reads are too large for it")
    value = condition.program.eval(data={"args": arguments})
    match value.type().name():
        case "BOOL":
            return bool(value.value())
        case "ERROR":
            raise Invalid(str(value.value()))
    raise Invalid("its result is not true or false")
