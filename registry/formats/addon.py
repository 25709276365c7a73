"""`addon.yaml` folders, with `ward_api_version` 1 or 2."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from registry.formats import addon_inputs, sections
from registry.formats.addon_inputs import AddonSection
from registry.formats.documents import Document, Place
from registry.formats.folder import Folder
from registry.formats.parsing import Parsed, entry_file
from registry.formats.reading import read
from registry.formats.sections import AnyCase, JsonSchema, Name, Text, matching
from registry.manifest import Action, Approval, Command, Runtime
from runtime.sandbox.types import DATA_FOLDER, PACKAGE_FOLDER, Kind, Problem

FILE = "addon.yaml"
_GENERATED = "package.yaml"
_INTERPRETERS = {"python": Kind.PYTHON, "python3": Kind.PYTHON, "node": Kind.NODE}
_SUFFIXES = {".py": Kind.PYTHON, ".js": Kind.NODE, ".mjs": Kind.NODE, ".cjs": Kind.NODE, ".wasm": Kind.WASM}
_RISKY = ("high", "destructive", "paid")

_Key = Annotated[str, matching(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}", "a name: up to 63 of A-Z, a-z, 0-9, _ and -")]
_Variable = Annotated[
    str,
    matching(r"[A-Za-z_][A-Za-z0-9_]{0,127}", "the name of an environment variable: up to 128 of A-Z, a-z, 0-9 and _"),
]
_Members = Annotated[dict[_Key, Any], Field(min_length=1, max_length=sections.MAX_ACTIONS)]


class _Settings(AddonSection):
    """What is inherited from package to add-on to tool."""

    runtime: Annotated[Literal["python", "node", "wasm"], AnyCase] | None = None
    run: Annotated[sections.Texts, Field(min_length=1)] | None = None
    env: Annotated[dict[_Variable, Text], Field(max_length=200)] = Field(
        {}, validation_alias=AliasChoices("env", "environment")
    )
    output: Annotated[Literal["json", "text"], AnyCase] | None = None
    timeout_seconds: Annotated[sections.Seconds, Field(ge=0.001, le=10**6)] | None = None
    max_output_bytes: sections.Positive | None = None
    limits: sections.Limits = sections.Limits()
    audience: Annotated[Literal["owner_only", "everyone"], AnyCase] | None = None
    risk: Annotated[Literal["read_only", "low", "medium", "write", "high", "destructive", "paid"], AnyCase] | None = (
        None
    )
    approval: Annotated[Literal["risk", "never", "always", "confirm", "independent"], AnyCase] | None = None


class _Tool(_Settings):
    title: Text = ""
    description: Text = ""
    stdin: AddonSection | None = None
    input: Annotated[dict[Name, Any], Field(max_length=200)] = {}
    input_schema: JsonSchema | None = None
    output_schema: JsonSchema | None = None
    private: bool = False
    preview: Name | None = None
    scope_fields: sections.Texts = []
    builtins: sections.Names = []
    workflow: sections.Durable | None = None


class _Addon(_Settings):
    title: Text = ""
    description: Text = ""
    defaults: _Settings = _Settings()
    tools: _Members


class _Package(AddonSection):
    id: sections.PackageId
    version: sections.Version
    ward_api_version: Annotated[Literal["1", "2"], BeforeValidator(sections.spelt)]
    title: Text = Field("", validation_alias=AliasChoices("title", "name"))
    description: Text = ""
    private: bool = False
    license: Text = Field("", validation_alias=AliasChoices("license", "licence"))
    provenance: Annotated[
        dict[Name, Text], BeforeValidator(lambda value: {"source": value} if isinstance(value, str) else value)
    ] = {}
    secrets: sections.Secrets = []
    network: sections.Network = sections.Network()
    defaults: _Settings = _Settings()
    addons: _Members


@dataclass(frozen=True)
class _Inherited:
    values: dict[str, Any] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    limits: dict[str, int] = field(default_factory=dict)

    def under(self, document: Document, place: Place, nearer: _Settings) -> "_Inherited":
        stated = nearer.model_dump(include=set(_Settings.model_fields) - {"env", "limits"}, exclude_none=True)
        limits = nearer.limits.checked(document, (*place, "limits"))
        for key, name, scale in (("timeout_seconds", "wall_ms", 1000), ("max_output_bytes", "output_bytes", 1)):
            if key in stated:
                if name in limits:
                    document.report((*place, key), f"limits.{name} says this too: give only one")
                limits[name] = round(stated[key] * scale)
                sections.check_ceiling(document, (*place, key), name, limits[name])
        return _Inherited(
            self.values | stated,
            self.places | {key: (*place, key) for key in stated},
            self.environment | nearer.env,
            self.limits | limits,
        )


def parse(document: Document, folder: Folder) -> Parsed:
    folder.files.pop(_GENERATED, None)
    folder.files[FILE] = folder.files.pop(document.file)
    if not any(re.fullmatch(r"readme(\.(md|txt|rst))?", p, re.I) and data.strip() for p, data in folder.files.items()):
        message = "an add-on needs a README.md that describes its tools, their inputs and outputs, and what they need"
        document.problems.append(Problem("README.md", None, message))
    if folder.source is not None:
        document.report((), "an add-on's scripts go in files, and not in runtime.source")
    stand_ins = {"id": "package", "version": "0", "ward_api_version": "1", "addons": {"none": None}}
    package = read(_Package, document, (), document.value, **stand_ins)
    if package is None:
        return Parsed("addon", {})
    for key in ("license", "provenance") if not package.private else ():
        stated = getattr(package, key)
        if not "".join(stated.values() if key == "provenance" else stated).strip():
            document.report((), f'a package that is not private needs "{key}". For your own use, set "private: true"')
    fields = package.model_dump(include={"title", "description", "version", "private", "license", "provenance"})
    secrets = sections.secrets(document, ("secrets",), package.secrets)
    hosts = sorted(set(package.network.hosts or ()))
    parsed = Parsed("addon", fields | {"name": package.id, "hosts": hosts, "secrets": secrets})
    reader = _Tools(document, folder, package, parsed)
    defaults = _Inherited().under(document, ("defaults",), package.defaults)
    for name, addon in package.addons.items():
        if isinstance(document.value.get("addons"), dict) and name in document.value["addons"]:
            reader.add_addon(name, addon, defaults)
    return parsed


@dataclass
class _Tools:
    document: Document
    folder: Folder
    package: _Package
    parsed: Parsed
    _count: int = 0

    def add_addon(self, name: str, value: Any, inherited: _Inherited) -> None:
        place = ("addons", name)
        if (addon := read(_Addon, self.document, place, value)) is None:
            return
        inherited = inherited.under(self.document, (*place, "defaults"), addon.defaults)
        inherited = inherited.under(self.document, place, addon)
        self._count += len(addon.tools)
        if self._count > sections.MAX_ACTIONS:
            self.document.report(place, f"the package has more than {sections.MAX_ACTIONS} tools")
            return
        for key, given in addon.tools.items():
            at = (*place, "tools", key)
            if tool := read(_Tool, self.document, at, {} if given is None else given):
                tool.title = tool.title or (addon.title if len(addon.tools) == 1 else "")
                tool.description = tool.description or addon.description
                self.parsed.actions.append((at, self._action(at, name, tool, inherited.under(self.document, at, tool))))

    def _action(self, place: Place, addon: str, tool: _Tool, settings: _Inherited) -> Action:
        def qualified(name: str | None) -> str | None:
            return name if name is None or "." in name else f"{addon}.{name}"

        document, flow = self.document, tool.workflow
        runtime, fixed = (None, []) if flow else self._program(place, settings)
        schema, bindings = addon_inputs.parse(
            document,
            (*place, "input"),
            tool.input,
            api_version=int(self.package.ward_api_version),
            ends_options="--" in fixed,
        )
        if tool.input_schema is not None:
            if tool.input:
                document.report((*place, "input_schema"), 'give either "input" or "input_schema"')
            schema = sections.checked_schema(document, (*place, "input_schema"), tool.input_schema, arguments=True)
        text_output, result = settings.values.get("output") == "text" and not flow, tool.output_schema
        if result is not None:
            result = sections.checked_schema(document, (*place, "output_schema"), result)
            if text_output and result.get("type", "string") != "string":
                document.report((*place, "output_schema"), 'with "output: text" the result is a string')
        environment = {name: _placed(value) for name, value in settings.environment.items()}
        steps = {role: qualified(getattr(flow, role, None)) for role in ("start", "poll", "finalize")}
        return Action(
            **tool.model_dump(include={"title", "description", "private", "scope_fields", "builtins"}),
            id=f"{addon}.{place[-1]}",
            addon=addon,
            input_schema=schema,
            output_schema=result,
            runtime=runtime,
            command=Command(
                arguments=tuple(fixed), bindings=tuple(bindings), environment=environment, text_output=text_output
            ),
            limits=settings.limits,
            read_only=settings.values.get("risk") == "read_only",
            owner_only=settings.values.get("audience") == "owner_only",
            approval=self._approval(tool, settings),
            preview=qualified(tool.preview),
            workflow=flow.internal(**steps) if flow else None,
        )

    def _approval(self, tool: _Tool, settings: _Inherited) -> Approval | None:
        """A tool that states no risk counts as risky if it can reach anything outside the sandbox."""
        risk, rule = settings.values.get("risk"), settings.values.get("approval", "risk")
        if rule == "independent":
            return Approval.INDEPENDENT
        if rule == "never" and risk in _RISKY:
            self.document.report(settings.places["approval"], f'a tool whose risk is "{risk}" always needs approval')
        reaches_out = bool(self.package.network.hosts or self.package.secrets)
        presumed = rule == "risk" and risk is None and reaches_out and not tool.private
        return Approval.CONFIRM if rule in ("always", "confirm") or risk in _RISKY or presumed else None

    def _program(self, place: Place, settings: _Inherited) -> tuple[Runtime | None, list[str]]:
        if "run" not in settings.values:
            self.document.report(place, 'no "run" is given, here or in any defaults')
            return None, []
        at, (entry, *fixed) = settings.places["run"], settings.values["run"]
        kind = Kind(settings.values["runtime"]) if "runtime" in settings.values else None
        if self.package.ward_api_version == "2":
            if kind not in (Kind.PYTHON, Kind.NODE):
                self.document.report(place, 'ward_api_version 2 needs "runtime: python" or "runtime: node"')
                return None, fixed
        elif entry in _INTERPRETERS and fixed:
            kind, (entry, *fixed) = _INTERPRETERS[entry], fixed
        if (kind := kind or _SUFFIXES.get(PurePosixPath(entry).suffix.lower())) is None:
            self.document.report(at, f'"{entry}" is no Python, Node or Wasm file, and programs of the host never run')
            return None, fixed
        path = entry_file(self.document, at, self.folder, kind, entry.removeprefix("{package}/"))
        runtime = Runtime(kind=kind, entry=path) if path else None
        self.parsed.runtimes += [runtime] if runtime else []
        return runtime, list(map(_placed, fixed))


def _placed(text: str) -> str:
    return text.replace("{package}", PACKAGE_FOLDER).replace("{data}", DATA_FOLDER)
