"""Whether one JSON Schema still accepts what another did. Where it can't tell, it says that it may not."""

from collections.abc import Iterator
from typing import Any

_NOTES = {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"}
_MEMBERS = {"properties", "required", "additionalProperties", "$defs", "definitions"}
_FLOORS = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
_CEILINGS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}


def narrowings(old: Any, new: Any, place: str) -> Iterator[tuple[str, str]]:
    """Each place and keyword at which `new` may refuse a value that `old` describes."""
    if old == new or old is False or new is True:
        return
    old = {} if old is True else old
    if not isinstance(old, dict) or not isinstance(new, dict):
        yield place, "presence" if new is False else "schema"
        return
    for key in sorted(new.keys() - _NOTES - _MEMBERS):
        if key == "items":
            yield from narrowings(old.get(key, True), new[key], f"{place}[]")
        elif key not in old or not _as_wide(key, old[key], new[key]):
            yield place, key
    yield from _members(old, new, place)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _as_wide(key: str, old: Any, new: Any) -> bool:
    if key in _FLOORS:
        return bool(new <= old)
    if key in _CEILINGS:
        return bool(new >= old)
    if key == "type":
        return set(_listed(old)) <= {*_listed(new), *(["integer"] if "number" in _listed(new) else [])}
    if key == "enum":
        return all(value in new for value in old)
    if key == "anyOf":
        return all(any(next(narrowings(was, now, ""), None) is None for now in new) for was in old)
    return bool(old == new)


def _members(old: dict[str, Any], new: dict[str, Any], place: str) -> Iterator[tuple[str, str]]:
    for name in sorted(set(new.get("required", ())) - set(old.get("required", ()))):
        yield f"{place}.{name}", "required"
    others = new.get("additionalProperties", True)
    # A member that `old` never named is not one that anybody relied on.
    for name, schema in old.get("properties", {}).items():
        yield from narrowings(schema, new.get("properties", {}).get(name, others), f"{place}.{name}")
    yield from narrowings(old.get("additionalProperties", True), others, f"{place}.*")
    for key in ("$defs", "definitions"):
        for name in sorted(old.get(key, {}).keys() & new.get(key, {}).keys()):
            yield from narrowings(old[key][name], new[key][name], f"{place} ({name})")
