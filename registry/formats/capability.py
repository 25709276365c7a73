"""The capability manifest format."""

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from foundation.errors import Invalid
from registry.manifest import Action, Approval, Content, DeclaredSecret, Manifest, Runtime, Workflow
from registry.schemas import Schema
from runtime.sandbox import hosts
from runtime.sandbox.types import RUNTIME_VERSION, Kind

KIND = "capability"


def _valid_schema(schema: dict[str, Any]) -> dict[str, Any]:
    Schema(schema)
    return schema


PackageId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$")]
Text = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]
JsonSchema = Annotated[dict[str, Any], AfterValidator(_valid_schema)]
Positive = Annotated[int, Field(gt=0)]


class _Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")


class _Limits(_Section):
    wall_ms: Positive | None = None
    cpu_ms: Positive | None = None
    memory_mb: Positive | None = None
    output_bytes: Positive | None = None
    scratch_bytes: Positive | None = None


class _Secret(_Section):
    name: Name
    label: Text = ""
    sealed: bool = False


class _Auth(_Section):
    type: Literal["api_key", "none"] = "api_key"
    secrets: list[_Secret] = []


class _Runtime(_Section):
    kind: Kind
    entry: str = "guest.js"
    version: str = RUNTIME_VERSION


class _Network(_Section):
    hosts: list[Annotated[str, AfterValidator(lambda entry: str(hosts.parse(entry)))]] | None = None


class _Workflow(Workflow):
    model_config = ConfigDict(alias_generator=to_camel)


class _Action(_Section):
    id: Name
    name: Text = ""
    description: Text = ""
    read_only_hint: bool = False
    input_schema: JsonSchema = {"type": "object"}
    output_schema: JsonSchema | None = None
    private: bool = False
    approval: Approval | None = None
    preview: Name | None = None
    scope_fields: list[Text] = []
    builtins: list[Name] = []
    workflow: _Workflow | None = None
    limits: _Limits = _Limits()


class _Document(_Section):
    package_id: PackageId
    name: Text = ""
    description: Text = ""
    version: Annotated[str, Field(pattern=r"^([A-Za-z0-9][A-Za-z0-9.+_-]{0,63})?$")] = ""
    auth: _Auth = _Auth()
    runtime: _Runtime
    network: _Network = _Network()
    limits: _Limits = _Limits()
    actions: Annotated[list[_Action], Field(min_length=1, max_length=2000)]


def parse(document: Any, source: str | None, files: dict[str, bytes]) -> Content:
    """`source`, if given, is the entry file's text."""
    try:
        parsed = _Document.model_validate(document)
    except ValidationError as error:
        places = (f"{'.'.join(map(str, ['manifest', *item['loc']]))}: {item['msg']}" for item in error.errors())
        raise Invalid("; ".join(places), code="invalid_package") from None
    entry = parsed.runtime.entry
    if source is not None:
        files = {**files, entry: source.encode()}
    if entry not in files:
        raise Invalid(f"manifest.runtime.entry: there is no file {entry}", code="invalid_package")
    if repeated := [name for name, count in Counter(action.id for action in parsed.actions).items() if count > 1]:
        raise Invalid(f"manifest.actions: {', '.join(repeated)} is declared twice", code="invalid_package")
    inferred = parsed.network.hosts is None and parsed.runtime.kind == Kind.JAVASCRIPT
    declared = hosts.in_source(files[entry].decode(errors="replace")) if inferred else parsed.network.hosts or []
    manifest = Manifest(
        name=parsed.package_id,
        title=parsed.name,
        description=parsed.description,
        version=parsed.version,
        hosts=tuple(sorted(set(declared))),
        hosts_from_secrets=inferred,
        secrets=tuple(DeclaredSecret(**secret.model_dump()) for secret in parsed.auth.secrets),
        actions=tuple(_action(action, parsed) for action in parsed.actions),
    )
    return Content(manifest, files)


def _action(action: _Action, package: _Document) -> Action:
    return Action(
        **action.model_dump(exclude={"name", "read_only_hint", "limits"}),
        title=action.name,
        read_only=action.read_only_hint,
        runtime=Runtime(**package.runtime.model_dump()),
        limits=package.limits.model_dump(exclude_none=True) | action.limits.model_dump(exclude_none=True),
    )
