"""An author's package on the author's own machine: no server, no database, no Django."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from foundation import jsontext
from foundation.errors import Invalid, NotFound
from registry.formats import capability, detection, disk
from registry.formats.folder import Folder, normal_path
from registry.formats.problems import InvalidPackage
from registry.formats.sections import suggestion
from registry.invocations import Configuration, invocation
from registry.manifest import Action, Manifest
from registry.schemas import Schema
from runtime.authoring.building import Validated, manifest_in
from runtime.sandbox import bundling, hosts, runner
from runtime.sandbox.types import RUNTIME_VERSION, BuiltinRefused, ErrorCode, Failure, Kind, Outcome, Secret


@dataclass(frozen=True)
class Prepared:
    folder: Folder
    name: Any
    """The package's id, as the manifest gives it. Nothing has checked it."""


def prepare(path: Path) -> Prepared:
    """The files to upload, with what only the author's machine can make: an npm bundle, or Wasm from its text."""
    folder = disk.read(path)
    document = manifest_in(folder)
    runtime = document.value.get("runtime")
    if path.is_dir() and isinstance(runtime, dict):
        kind = str(runtime.get("kind")).lower()
        entry = normal_path(str(runtime.get("entry") or capability.DEFAULT_ENTRIES.get(kind)))
        if kind == Kind.MODULE:
            _bundle(path, folder, entry)
        elif kind == Kind.WASM:
            _assemble(folder, entry)
    return Prepared(folder, document.value.get("id" if detection.is_addon(document) else "packageId"))


def _bundle(path: Path, folder: Folder, entry: str) -> None:
    if not bundling.needed(folder.files, entry):
        return
    try:
        made = bundling.bundle(path, entry)
    except bundling.BundleFailed as failed:
        raise InvalidPackage([*folder.problems, *failed.problems]) from None
    for name, data in made.items():
        folder.files.pop(name, None)
        folder.add(name, data)


def _assemble(folder: Folder, entry: str) -> None:
    source = entry.removesuffix(".wasm") + ".wat"
    if entry in folder.files or source not in folder.files:
        return
    import wasmtime

    try:
        folder.add(entry, bytes(wasmtime.wat2wasm(folder.files[source].decode("utf-8-sig", "replace"))))
    except wasmtime.WasmtimeError as error:
        raise folder.refusal(source, " ".join(str(error).split())) from None


def secret_variable(name: str) -> str:
    """No setting of the platform has this prefix, so no package can name one."""
    return "TOOLCRIB_RUN_SECRET_" + name.upper().replace(".", "_").replace("-", "_")


def run(
    package: Validated, action_id: str, arguments: Any, secrets: Mapping[str, str], environment: Mapping[str, str]
) -> Outcome:
    """Schemas, limits and network rules apply as on a server. Grants and approvals don't."""
    manifest = package.content.manifest
    action = _action(manifest, action_id)
    schema = Schema(action.input_schema)
    if not isinstance(arguments, dict):
        raise Invalid("arguments: the value is not a JSON object", code="invalid_arguments")
    if problems := schema.problems(arguments, "arguments"):
        raise Invalid(problems, code="invalid_arguments")
    configured = _configuration(manifest, secrets, environment)
    context = {"workspace_id": "local", "call_id": "local", "call_builtin": _no_builtins}
    outcome = runner.run(
        invocation(package.content, package.digest, action.id, jsontext.dumps(arguments), configured, **context)
    )
    if outcome.result is not None and action.output_schema is not None:
        problems = Schema(action.output_schema).problems(jsontext.loads(outcome.result), "result")
    return replace(outcome, result=None, failure=Failure(ErrorCode.INVALID_RESULT, problems)) if problems else outcome


def _action(manifest: Manifest, spelling: str) -> Action:
    """A tool's full name will do, and so will an add-on's tool without the add-on if that is unambiguous."""
    name = spelling.rpartition(":")[2]
    in_addons = [action for action in manifest.actions if action.addon and action.id == f"{action.addon}.{name}"]
    if (action := manifest.action(name) or (in_addons[0] if len(in_addons) == 1 else None)) is None:
        known = [action.id for action in manifest.actions]
        raise NotFound(f'There is no action "{name}"{suggestion(name, known)}. Actions: {", ".join(known[:50])}.')
    if flow := action.workflow:
        steps = ", ".join(filter(None, (flow.start, flow.poll, flow.finalize)))
        raise Invalid(f'"{action.id}" is a workflow, which only a server runs. Run its steps one by one: {steps}.')
    if action.runtime and action.runtime.version != RUNTIME_VERSION:
        raise Invalid(
            f"This needs runtime {action.runtime.version}, and this is {RUNTIME_VERSION}.", code="unavailable"
        )
    return action


def _configuration(manifest: Manifest, values: Mapping[str, str], environment: Mapping[str, str]) -> Configuration:
    declared = [secret.name for secret in manifest.secrets]
    if unknown := [name for name in values if name not in declared]:
        raise Invalid(f'The package declares no secret "{unknown[0]}". It declares: {", ".join(declared) or "none"}.')
    secrets = {
        secret.name: Secret(
            values.get(secret.name),
            secret.sealed,
            f"has no value: set {secret_variable(secret.name)}, or give --secret {secret.name}=VALUE",
        )
        for secret in manifest.secrets
    }
    from_secrets = filter(None, map(hosts.of_url, values.values())) if manifest.hosts_from_secrets else ()
    return Configuration((*manifest.hosts, *from_secrets), secrets, environment)


def _no_builtins(name: str, arguments: bytes) -> bytes:
    raise BuiltinRefused(f"{name} is a built-in tool, and those exist only on a server.")
