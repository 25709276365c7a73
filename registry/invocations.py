"""What the sandbox is given to run one action of a package. It needs no Django."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from foundation import jsontext
from registry.manifest import Action, Command, Content
from runtime.sandbox.types import Invocation, Limits, Program, Secret


@dataclass(frozen=True)
class Configuration:
    hosts: tuple[str, ...]
    secrets: Mapping[str, Secret] = field(repr=False)
    environment: Mapping[str, str]


def invocation(
    content: Content, digest: str, action_id: str, arguments: bytes, configured: Configuration, **context: Any
) -> Invocation:
    """`context` is the fields of `Invocation` that come from the call rather than from the package."""
    action = content.manifest.action(action_id)
    assert action is not None and action.runtime is not None
    environment = configured.environment
    if command := action.command:
        values = _with_defaults(action, jsontext.loads(arguments))
        arguments, environment = jsontext.dumps(values), {**command.environment, **environment}
        context |= {"argv": _argv(command, values), "text_output": command.text_output}
    return Invocation(
        Program(action.runtime.kind, digest, content.files, action.runtime.entry),
        action.id,
        arguments,
        limits=Limits(**action.limits),
        hosts=configured.hosts,
        secrets=configured.secrets,
        environment=environment,
        **context,
    )


def _with_defaults(action: Action, given: dict[str, Any]) -> dict[str, Any]:
    declared = action.input_schema.get("properties", {}).items()
    return given | {
        name: schema["default"]
        for name, schema in declared
        if name not in given and isinstance(schema, dict) and "default" in schema
    }


def _argv(command: Command, values: dict[str, Any]) -> tuple[str, ...]:
    """The input's schema keeps a positional value from starting with "-", unless it comes after "--"."""
    options, operands = [], []
    for binding in command.bindings:
        given = values.get(binding.input, [])
        for value in given if isinstance(given, list) else [given]:
            text = _text(value)
            if binding.flag is None:
                operands.append(text)
            elif isinstance(value, bool):
                options += [binding.flag] if value else []
            elif text.startswith("-"):
                options.append(binding.flag + "=" * binding.flag.startswith("--") + text)
            else:
                options += [binding.flag, text]
    fixed = command.arguments
    end = fixed.index("--") if "--" in fixed else len(fixed)
    return (*fixed[:end], *options, *fixed[end:], *operands)


def _text(value: Any) -> str:
    """To JSON Schema 3.0 is an integer, and -0.0 is not below zero."""
    whole = isinstance(value, float) and value.is_integer()
    return value if isinstance(value, str) else jsontext.dumps(int(value) if whole else value).decode()
