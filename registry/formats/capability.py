"""Capability manifests. With a `module` runtime they also describe `Tool` bundles and `@agento/sdk` modules."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import Field

from registry.formats import sections, uploads
from registry.formats.documents import Document, Place
from registry.formats.folder import CAPABILITY_FILES, Folder, normal_path, path_problem, portable
from registry.formats.parsing import Describe, Parsed, entry_file
from registry.formats.reading import read
from registry.formats.repairing import repaired
from registry.formats.sections import AnyCase, JsonSchema, Name, Section, Text, suggestion
from registry.manifest import Action, Approval, Runtime
from runtime.sandbox import bundling, hosts
from runtime.sandbox.types import RUNTIME_VERSION, Kind

FILE = "manifest.json"
DEFAULT_ENTRIES: dict[str, str] = {
    Kind.JAVASCRIPT: "guest.js",
    Kind.MODULE: "main.ts",
    Kind.PYTHON: "main.py",
    Kind.NODE: "main.js",
    Kind.WASM: "main.wasm",
}


class _Auth(Section):
    type: Annotated[Literal["api_key", "none"], AnyCase] = "api_key"
    secrets: sections.Secrets = []


class _Runtime(Section):
    kind: Annotated[Kind, AnyCase]
    entry: Text | None = None
    version: sections.Version = RUNTIME_VERSION


class _Action(Section):
    id: Name
    name: Text = ""
    description: Text = ""
    read_only_hint: bool = False
    input_schema: JsonSchema | None = None
    output_schema: JsonSchema | None = None
    private: bool = False
    approval: Annotated[Approval, AnyCase] | None = None
    preview: Name | None = None
    scope_fields: sections.Texts = []
    builtins: sections.Names = []
    workflow: sections.Durable | None = None
    limits: sections.Limits = sections.Limits()


class _Package(Section):
    editor_schema: str = Field("", alias="$schema")
    package_id: sections.PackageId
    name: Text = ""
    description: Text = ""
    version: sections.Version = ""
    license: Text = ""
    auth: _Auth = _Auth()
    runtime: _Runtime | None = None
    network: sections.Network = sections.Network()
    limits: sections.Limits = sections.Limits()
    actions: Annotated[list[Any], Field(max_length=sections.MAX_ACTIONS)] = []
    parameters: JsonSchema | None = None
    result: JsonSchema | None = None


def parse(document: Document, folder: Folder, describe: Describe) -> Parsed:
    if folder.runtime_kind and document.value.get("runtime") is None:
        document.value["runtime"] = {"kind": folder.runtime_kind}
    package = read(_Package, document, (), document.value, packageId="package")
    assert package is not None
    runtime = _runtime(document, folder, package.runtime)
    inferred = package.network.hosts is None and runtime is not None and runtime.kind == Kind.JAVASCRIPT
    reached = hosts.in_source(folder.files[runtime.entry].decode()) if runtime and inferred else package.network.hosts
    if len(reached or ()) > sections.MAX_HOSTS:
        message = f"the source names more than {sections.MAX_HOSTS} hosts: list those that it needs in network.hosts"
        document.report(("runtime",), message)
    fields = {
        "name": package.package_id,
        "title": package.name,
        "description": package.description,
        "version": package.version,
        "license": package.license,
        "hosts": sorted(set(reached or ())),
        "hosts_from_secrets": inferred,
        "secrets": sections.secrets(document, ("auth", "secrets"), package.auth.secrets),
    }
    parsed = Parsed("capability", fields, runtimes=[runtime] if runtime else [])
    declared = _declared(document, package)
    if package.runtime and package.runtime.kind == Kind.MODULE:
        if runtime and (exports := describe(runtime)):
            parsed.kind = "sdk" if exports["tools"] else "tool"
            declared = _with_exports(document, declared, exports)
    elif not document.value.get("actions") and not declared:
        document.report(("actions",), "declare at least one action")
    limits = package.limits.checked(document, ("limits",))
    parsed.actions = [(place, _action(document, place, action, runtime, limits)) for place, action in declared]
    _store(document, folder, package)
    return parsed


def _store(document: Document, folder: Folder, package: _Package) -> None:
    """However it was written or sent, the manifest is kept in one spelling, so the digest is the same."""
    kept = {**document.value, **({"version": package.version} if package.version else {})}
    if package.runtime and "version" in kept["runtime"]:
        kept["runtime"] = {**kept["runtime"], "version": package.runtime.version}
    if document.file.lower() in CAPABILITY_FILES:
        del folder.files[document.file]
    folder.files[FILE] = json.dumps(kept, indent=2, sort_keys=True, ensure_ascii=False).encode() + b"\n"


def _runtime(document: Document, folder: Folder, given: _Runtime | None) -> Runtime | None:
    if given is None:
        if document.value.get("runtime") is None:
            document.report((), 'the key "runtime" is required')
        return None
    if folder.runtime_kind and folder.runtime_kind.lower() != given.kind:
        document.report(("runtime", "kind"), f'this is "{given.kind}", but the source is "{folder.runtime_kind}"')
    named = normal_path(given.entry or DEFAULT_ENTRIES[given.kind])
    if not path_problem(named):
        _place_source(document, folder, given.kind, named)
    if (entry := entry_file(document, ("runtime", "entry"), folder, given.kind, named)) is None:
        return None
    if given.kind == Kind.MODULE and bundling.BUNDLE in folder.files and bundling.needed(folder.files, entry):
        entry = bundling.BUNDLE
    return Runtime(kind=given.kind, entry=entry, version=given.version or RUNTIME_VERSION)


def _place_source(document: Document, folder: Folder, kind: Kind, entry: str) -> None:
    if folder.source is None:
        return
    data = portable(entry, folder.source.encode())
    if kind == Kind.WASM:
        try:
            data = uploads.from_base64(folder.source)
        except ValueError:
            document.report(("runtime",), "the source of a wasm runtime must be base64")
    if entry not in folder.files:
        folder.add(entry, data)
    elif folder.files[entry] != data:
        document.report(("runtime", "entry"), "runtime.source differs from the file of this name: give only one")


def _declared(document: Document, package: _Package) -> list[tuple[Place, _Action]]:
    """A bundle with one action may give just `parameters` and `result`."""
    if package.parameters is not None or package.result is not None:
        if package.actions:
            document.report(("actions",), 'give either "actions", or "parameters" and "result"')
        texts = {"name": package.name, "description": package.description}
        return [((), _Action(id="run", input_schema=package.parameters, output_schema=package.result, **texts))]
    listed = (
        (("actions", index), read(_Action, document, ("actions", index), action, id=f"action_{index}"))
        for index, action in enumerate(package.actions)
    )
    return [(place, action) for place, action in listed if action]


def _with_exports(
    document: Document, declared: list[tuple[Place, _Action]], exports: dict[str, Any]
) -> list[tuple[Place, _Action]]:
    """Every `defineTool` value is an action. The manifest may add to one, and can't take its approval away."""
    tools = {tool["id"]: tool for tool in exports["tools"]}
    at_entry = ("runtime", "entry")
    if not tools and not exports["default"]:
        document.report(at_entry, "the module has no default Tool, and exports no defineTool or defineSubsystem value")
        return declared
    if not tools and not declared and not document.value.get("actions"):
        document.report((), 'a Tool bundle needs "parameters" and "result" schemas, or "actions"')
    if len(tools) > sections.MAX_ACTIONS:
        document.report(at_entry, f"the module exports more than {sections.MAX_ACTIONS} tools")
        return declared
    listed = {action.id for _, action in declared}
    actions = list(declared)
    for name in sorted(tools.keys() - listed):
        if re.fullmatch(sections.NAME, name):
            actions.append(((*at_entry, name), _Action(id=name)))
        else:
            document.report(at_entry, f'the tool "{name}" needs a name of A-Z, a-z, 0-9, _, . and -')
    for place, action in actions:
        if tool := tools.get(action.id):
            action.description = action.description or tool["description"]
            document.check_time()
            # JavaScript has patterns that JSON Schema lacks. zod enforces them in the guest all the same.
            action.input_schema = action.input_schema or repaired(tool["inputSchema"], ["pattern"])[0]
            action.approval = action.approval or (Approval.CONFIRM if tool["approval"] else None)
            if len(action.description) > sections.MAX_TEXT or "\0" in action.description:
                document.report(place, f"the description holds NUL, or is over {sections.MAX_TEXT} characters")
        elif not exports["default"] and not action.workflow:
            hint = suggestion(action.id, list(tools)[:100])
            document.report((*place, "id"), f'the module exports no tool "{action.id}"{hint}')
    return actions


def _action(
    document: Document, place: Place, action: _Action, runtime: Runtime | None, limits: dict[str, int]
) -> Action:
    takes, gives = ("inputSchema", "outputSchema") if place else ("parameters", "result")
    arguments = action.input_schema or {"type": "object"}
    result = action.output_schema
    return Action(
        **action.model_dump(
            include={"id", "description", "private", "approval", "preview", "scope_fields", "builtins"}
        ),
        title=action.name,
        read_only=action.read_only_hint,
        input_schema=sections.checked_schema(document, (*place, takes), arguments, arguments=True),
        output_schema=None if result is None else sections.checked_schema(document, (*place, gives), result),
        runtime=runtime,
        limits=limits | action.limits.checked(document, (*place, "limits")),
        workflow=action.workflow.internal() if action.workflow else None,
    )
