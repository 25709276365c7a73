"""Reading one part of a manifest so that a mistake hides no other, and putting the mistakes into words."""

import copy
import re
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from registry.formats.documents import Document, Place
from registry.formats.sections import suggestion

S = TypeVar("S", bound=BaseModel)


def read(model: type[S], document: Document, place: Place, value: Any, **stand_ins: Any) -> S | None:
    """Reports what is wrong, and gives the rest. `stand_ins` replace required keys that are missing or wrong."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        errors = error.errors(include_url=False)
    for item in errors[:100]:
        steps = tuple(step for step in item["loc"] if step != "[key]")
        document.report((*place, *(steps[:-1] if item["type"] == "missing" else steps)), _in_words(model, item))
    if not isinstance(value, dict):
        return None
    value = copy.deepcopy(value)
    while any([_prune(value, item["loc"]) for item in errors]) or stand_ins:  # noqa: C419  Every error is pruned.
        value, stand_ins = stand_ins | {key: inner for key, inner in value.items() if inner is not None}, {}
        try:
            return model.model_validate(value)
        except ValidationError as error:
            errors = error.errors(include_url=False)
    return None


def _prune(value: Any, steps: Place) -> bool:
    """Removes the innermost key on the way to an error."""
    holder, key = None, None
    for step in steps:
        if isinstance(value, dict) and step in value:
            holder, key = value, step
        elif not (isinstance(value, list) and isinstance(step, int)):
            break
        value = value[step]
    if holder is not None:
        del holder[key]
    return holder is not None


def _in_words(model: type[BaseModel], error: Any) -> str:
    key = error["loc"][-1] if error["loc"] else ""
    match error["type"]:
        case "missing":
            return f'the key "{key}" is required'
        case "extra_forbidden":
            return f'unknown key "{key[:80]}"{suggestion(key, _keys(model, error["loc"][:-1]))}'
        case "model_type" | "dict_type":
            return "expected keys and their values"
        case "int_type" | "float_type":
            wanted = "a whole number" if error["type"] == "int_type" else "a number"
            return f"this should be {wanted}" + (", with no quotes or unit" if isinstance(error["input"], str) else "")
        case "value_error":
            return str(error["ctx"]["error"])
    return re.sub(r"^(Input|String|List|Dictionary|Value) should", "this should", error["msg"])


def _keys(model: Any, steps: Place) -> list[str]:
    for step in steps:
        field = next((f for name, f in model.model_fields.items() if step in (name, f.alias)), None)
        pending = [field.annotation] if field else []
        while pending:
            if isinstance(inner := pending.pop(), type) and issubclass(inner, BaseModel):
                model = inner
            pending += get_args(inner)
    return [field.alias or name for name, field in model.model_fields.items()]
