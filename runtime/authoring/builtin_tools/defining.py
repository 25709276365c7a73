"""A short way to define a management tool."""

from collections.abc import Callable, Sequence
from typing import Any

from registry.manifest import Action
from runtime.calls.builtins import Handler, TermsHook, builtin

MANAGEMENT_TOOLS: list[str] = []


def text(description: str, **keywords: Any) -> dict[str, Any]:
    return {"type": "string", "description": description, "maxLength": 200, "pattern": "^[^\\u0000]*$", **keywords}


def tool(
    name: str,
    title: str,
    description: str,
    properties: dict[str, Any],
    *,
    required: Sequence[str] = (),
    terms: TermsHook | None = None,
    **marks: Any,
) -> Callable[[Handler], Handler]:
    schema = {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
    MANAGEMENT_TOOLS.append(name)
    return builtin(Action(id=name, title=title, description=description, input_schema=schema, **marks), terms=terms)
