"""Users' JSON, read and written without loss. What can't be kept exactly is refused."""

import json
import math
import re
from itertools import islice
from typing import Any

from foundation.errors import Invalid, TooLarge

MAX_DEPTH = 100
MAX_VALUES = 2_000_000
_KEY_OR_VALUE = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[{]|[^\s,:\[\]{}"]++', re.DOTALL)


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"the number {text[:40]} is out of range")
    return number


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_sorting_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), sort_keys=True)
_decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_TOO_DEEP = f"The JSON is nested more than {MAX_DEPTH} levels deep."


def loads(data: bytes) -> Any:
    """Integers keep every digit. A byte order mark is ignored."""
    try:
        value = _decoder.decode(data.decode("utf-8-sig"))
    except RecursionError:
        raise Invalid(_TOO_DEEP) from None
    except ValueError as error:
        raise Invalid(f"This is not valid JSON: {error}.") from None
    check_depth(value, data)
    return value


def dumps(value: Any, *, sort_keys: bool = False) -> bytes:
    try:
        return (_sorting_encoder if sort_keys else _encoder).encode(value).encode()
    except UnicodeEncodeError as error:
        half = f"\\u{ord(error.object[error.start]):04x}"
        raise Invalid(f"The JSON holds the lone surrogate {half}, which is not a character.") from None
    except RecursionError:
        raise Invalid(_TOO_DEEP) from None
    except ValueError as error:
        raise Invalid(f"This can't be written as JSON: {error}.") from None


def check_count(text: bytes) -> None:
    """Before it is parsed: as objects, small values take thirty times the memory of their text."""
    if len(text) > MAX_VALUES and next(islice(_KEY_OR_VALUE.finditer(text), MAX_VALUES, None), None):
        raise TooLarge(f"The JSON has more than {MAX_VALUES} keys and values.")


def check_depth(value: Any, text: bytes) -> None:
    """`text` is the value as JSON."""
    if text.count(b"[") + text.count(b"{") <= MAX_DEPTH:
        return
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise Invalid(_TOO_DEEP)
