"""A form for a tool's arguments, built from its input schema. It only reads them: admission checks them."""

import json
from typing import Any

from django import forms

from foundation import jsontext
from foundation.errors import Invalid
from foundation.readable import revealed
from toolcrib.pages.base import Text

MAX_FIELDS = 200
_MAX_NESTING = 3
_NOT_GIVEN = object()

Path = tuple[str, ...]


class _Typed(Text):
    def clean(self, value: Any) -> Any:
        text = self.to_python(value)
        if not text and self.required:
            raise forms.ValidationError("This is required.")
        return self.read(text) if text else _NOT_GIVEN

    def read(self, text: str) -> Any:
        return text


class _Json(_Typed):
    """Numbers are read as JSON too, so that they keep every digit."""

    def read(self, text: str) -> Any:
        try:
            return jsontext.loads(text.encode())
        except Invalid as invalid:
            raise forms.ValidationError(invalid.message) from None


class _Number(_Json):
    def read(self, text: str) -> Any:
        try:
            return super().read(text)
        except forms.ValidationError:
            raise forms.ValidationError("Give a number, such as 1250 or -0.5, with no separators.") from None


class _OneOf(forms.ChoiceField):
    def __init__(self, values: list[Any], **options: Any) -> None:
        self.values = values
        labels = (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values)
        super().__init__(
            choices=[("", "Choose" if options["required"] else "Not given"), *enumerate(labels)], **options
        )

    def clean(self, value: Any) -> Any:
        place = super().clean(value)
        return self.values[int(place)] if place else _NOT_GIVEN


class _Unrepeated(forms.Textarea):
    """For what may hold a write-only value, which no page shows."""

    def format_value(self, value: Any) -> None:
        return None


def _mentions(schema: Any, keyword: str) -> bool:
    return f'"{keyword}":' in json.dumps(schema)


def _field(schema: dict[str, Any], *, secret: bool, label: str, required: bool) -> forms.Field:
    hints = [str(schema.get("description", ""))]
    if "default" in schema:
        hints.append(f"Default: {json.dumps(schema['default'], ensure_ascii=False)}.")
    kind = schema.get("type")
    values = schema.get("enum", [True, False] if kind == "boolean" else None)
    simple = kind in ("string", "integer", "number")
    if not simple and not values:
        hints.append(f"Write this {kind if isinstance(kind, str) else 'value'} as JSON.")
    options: dict[str, Any] = {
        "label": revealed(label if required else f"{label} (optional)"),
        "required": required,
        "help_text": revealed(" ".join(hints).strip()),  # Django takes help text for HTML.
    }
    if secret:
        options["widget"] = forms.PasswordInput({"autocomplete": "off"}) if simple else _Unrepeated({"rows": 3})
    elif values:
        return _OneOf(values, **options)
    if kind in ("integer", "number"):
        options.setdefault("widget", forms.TextInput)
        return _Number(**options)
    return _Typed(rows=1, **options) if kind == "string" else _Json(**options)


class ArgumentsForm(forms.Form):
    """One field for each property. With `raw`, or if the schema lists no properties, one field of JSON for them all."""

    def __init__(self, data: Any, schema: dict[str, Any], *, raw: bool = False) -> None:
        super().__init__(data, label_suffix="")
        self._paths: dict[str, Path] = {}
        self._always: list[Path] = []
        self._has_secrets = _mentions(schema, "writeOnly")
        # Where a combinator could make any property write-only, every one is taken to be.
        beside = {key: value for key, value in schema.items() if key not in ("properties", "$defs", "definitions")}
        self._add(schema, (), required=True, secret=self._may_hide(beside))
        self.raw = raw or len(self.fields) > MAX_FIELDS or not (self.fields or "properties" in schema)
        if self.raw:
            self.fields = {
                "json": _field({"type": "object"}, secret=self._has_secrets, label="Arguments", required=False)
            }

    def _may_hide(self, schema: dict[str, Any]) -> bool:
        return self._has_secrets and any(_mentions(schema, key) for key in ("writeOnly", "$ref", "$dynamicRef"))

    def _add(self, schema: dict[str, Any], path: Path, *, required: bool, secret: bool) -> None:
        if required:
            self._always.append(path)
        for name, inner in schema.get("properties", {}).items():
            inner = inner if isinstance(inner, dict) else {}
            place, needed = (*path, name), required and name in schema.get("required", ())
            hides = secret or self._may_hide(inner)
            if inner.get("type") == "object" and inner.get("properties") and len(place) < _MAX_NESTING and not hides:
                self._add(inner, place, required=needed, secret=False)
                continue
            key = f"field{len(self.fields)}"
            self._paths[key] = place
            label = " › ".join((*path, str(inner.get("title", name))))
            self.fields[key] = _field(inner, secret=hides, label=label, required=needed)

    def arguments(self) -> Any:
        given = {key: value for key, value in self.cleaned_data.items() if value is not _NOT_GIVEN}
        if self.raw:
            return given.get("json", {})
        arguments: dict[str, Any] = {}
        for path in self._always:
            _object_at(arguments, path)
        for key, value in given.items():
            *within, name = self._paths[key]
            _object_at(arguments, tuple(within))[name] = value
        return arguments


def _object_at(arguments: dict[str, Any], path: Path) -> dict[str, Any]:
    for name in path:
        arguments = arguments.setdefault(name, {})
    return arguments
