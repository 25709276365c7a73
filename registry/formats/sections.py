"""The parts that both manifest formats share."""

import re
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from registry import schemas
from registry.formats.documents import Document, Place, plain
from registry.manifest import DeclaredSecret, Workflow
from registry.names import PACKAGE_ID
from runtime.sandbox import hosts, settings

MAX_ACTIONS = 2000
MAX_HOSTS = 200
MAX_TEXT = 10_000


def spelt(value: Any) -> Any:
    """Where text is wanted, `8080` and `1.10` need no quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    return getattr(value, "text", str(value)) if isinstance(value, int | float) else value


def matching(pattern: str, expected: str) -> AfterValidator:
    compiled = re.compile(pattern)

    def check(text: str) -> str:
        if not compiled.fullmatch(text):
            raise ValueError(f'"{text[:80]}" is not {expected}')
        return text

    return AfterValidator(check)


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Text = Annotated[
    str, Field(max_length=MAX_TEXT), BeforeValidator(spelt), matching(r"[^\x00]*", "text: it holds a NUL character")
]
PackageId = Annotated[Text, matching(PACKAGE_ID, "an id: up to 64 of A-Z, a-z, 0-9, _ and -")]
NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
Name = Annotated[Text, matching(NAME, "a name: up to 128 of A-Z, a-z, 0-9, _, . and -")]
Version = Annotated[
    Text, matching(r"([A-Za-z0-9][A-Za-z0-9.+_-]{0,63})?", "a version of up to 64 characters, such as 1.2.0")
]
Pointer = Annotated[Text, matching(r"(/([^~/]|~[01])*)*", 'a JSON pointer, such as "/task/id"')]
_Whole = BeforeValidator(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value)
Count = Annotated[int, Field(ge=0, strict=True), _Whole]
Positive = Annotated[int, Field(gt=0, strict=True), _Whole]
Seconds = Annotated[float, Field(strict=True)]
JsonSchema = dict[str, Any]


class Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", validate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        """A key that is left empty is as good as absent."""
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Limits(Section):
    wall_ms: Positive | None = None
    cpu_ms: Positive | None = None
    memory_mb: Positive | None = None
    output_bytes: Positive | None = None
    scratch_bytes: Count | None = None

    def checked(self, document: Document, place: Place) -> dict[str, int]:
        stated = self.model_dump(exclude_none=True)
        for name, value in stated.items():
            check_ceiling(document, (*place, spelling(document, place, name)), name, value)
        return stated


def check_ceiling(document: Document, place: Place, name: str, value: int) -> None:
    if value > (most := getattr(settings.ceilings(), name)):
        document.report(place, f"{value} is above this deployment's ceiling of {most} (TOOLCRIB_MAX_{name.upper()})")


class Secret(Section):
    name: Name
    label: Text = ""
    description: Text = ""
    sealed: bool = False


def secrets(document: Document, place: Place, listed: list[Secret]) -> tuple[DeclaredSecret, ...]:
    found: dict[str, DeclaredSecret] = {}
    for index, secret in enumerate(listed):
        if secret.name in found:
            document.report((*place, index), f'the secret "{secret.name}" is declared twice')
        label = secret.label or secret.description
        found[secret.name] = DeclaredSecret(name=secret.name, label=label, sealed=secret.sealed)
    return tuple(found.values())


Secrets = Annotated[list[Secret], Field(max_length=100)]
Host = Annotated[str, AfterValidator(lambda entry: str(hosts.parse(entry)))]
Names = Annotated[list[Name], Field(max_length=100)]
Texts = Annotated[list[Text], Field(max_length=100)]


class Network(Section):
    hosts: Annotated[list[Host], Field(max_length=MAX_HOSTS)] | None = None


class Durable(Section):
    start: Name
    poll: Name
    finalize: Name | None = None
    task_id: Pointer
    state: Pointer
    result: Pointer | None = None
    receipt: Pointer | None = None
    succeeded: Annotated[Texts, Field(min_length=1)]
    failed: Texts = []
    interval_seconds: Annotated[Seconds, Field(ge=0.01, le=86_400)] | None = None
    max_polls: Annotated[Positive, Field(le=1_000_000)] | None = None
    deadline_seconds: Annotated[Seconds, Field(ge=0.1, le=30 * 86_400)] | None = None

    def internal(self, **steps: str | None) -> Workflow:
        return Workflow(**self.model_dump(exclude_none=True) | steps)


def suggestion(word: str, known: list[str]) -> str:
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word[:80].casefold(), by_folded, 1)
    return f' (did you mean "{by_folded[close[0]]}"?)' if close else ""


def spelling(document: Document, place: Place, name: str) -> str:
    """The key for a field as the author wrote it."""
    value = document.value
    try:
        for step in place:
            value = value[step]
        return name if name in value else to_camel(name)
    except (LookupError, TypeError):
        return name


def checked_schema(document: Document, place: Place, schema: JsonSchema, *, arguments: bool = False) -> JsonSchema:
    document.check_time()
    schema = plain(schema)
    faults = schemas.faults(schema)
    for steps, message in faults:
        document.report((*place, *steps), message)
    kinds = schema.get("type", "object")
    if arguments and not faults and "object" not in ([kinds] if isinstance(kinds, str) else kinds):
        document.report((*place, "type"), 'a tool\'s arguments are an object, so this must be "object"')
    return schema
