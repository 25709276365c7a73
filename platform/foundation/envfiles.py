"""Files of NAME=VALUE lines, such as the home folder's keys. They are read just as Django's settings read them."""

import io
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import environ


@lru_cache(maxsize=4)
def _parsed(text: str) -> dict[str, str]:
    class Values(environ.Env):
        ENVIRON: dict[str, str] = {}

    Values.read_env(io.StringIO(text))
    return Values.ENVIRON


def parse(text: str) -> dict[str, str]:
    return dict(_parsed(text))


def read(path: Path) -> dict[str, str]:
    return parse(path.read_text(encoding="utf-8-sig")) if path.exists() else {}


def as_lines(values: Mapping[str, str]) -> str:
    return "".join(f"{name}={value}\n" for name, value in values.items())
