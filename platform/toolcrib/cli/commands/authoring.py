"""Making, checking, trying and uploading packages. Only `push` needs a server."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foundation import jsontext
from foundation.errors import Invalid, Refusal
from registry.names import PACKAGE_ID
from toolcrib.cli import scaffolding
from toolcrib.cli.options import home_option, json_in, json_option, pairs
from toolcrib.cli.showing import lines_of, print_json, say

if TYPE_CHECKING:
    from runtime.authoring.building import Validated

_package_argument = click.argument("path", metavar="DIR", type=click.Path(exists=True, path_type=Path))
_force_option = click.option("--force", is_flag=True, help="Replace files that are there already.")


@contextmanager
def _reporting(as_json: bool) -> Iterator[None]:
    """A package's problems are printed as a compiler prints them, so that editors can jump to them."""
    try:
        yield
    except Refusal as refusal:
        if as_json:
            print_json({"error": refusal.as_json()})
        elif count := len(refusal.extra.get("problems", ())):
            say(lines_of(f"{refusal.message}\n\n{count} problem{'s' * (count > 1)}."), err=True)
        else:
            raise
        raise SystemExit(1) from None


def _checked_id(package: str) -> str:
    if not re.fullmatch(PACKAGE_ID, package):
        raise Invalid(f"{package!a} can't be a package's id. Give --id with up to 64 of A-Z, a-z, 0-9, _ and -.")
    return package


def _built(path: Path) -> "Validated":
    from runtime.authoring import building, local

    return building.build(local.prepare(path).folder)


def _summary(package: "Validated") -> dict[str, Any]:
    from registry.names import tool_name

    manifest = package.content.manifest
    return {
        "package": manifest.name,
        "kind": package.kind,
        "version": manifest.version or None,
        "digest": package.digest,
        "tools": [tool_name(manifest.name, action.id) for action in manifest.actions if not action.private],
        "hosts": list(manifest.hosts),
        "secrets": [secret.name for secret in manifest.secrets],
        "files": sorted(package.content.files),
    }


def _show(headline: str, summary: dict[str, Any], *keys: str) -> None:
    click.echo(headline)
    for key in keys:
        values = summary[key] if isinstance(summary[key], list) else [summary[key]]
        shown = [*values[:20], f"and {len(values) - 20} more"] if len(values) > 20 else values or ["none"]
        for index, value in enumerate(shown):
            say([f"  {'' if index else key:<9}{value}"])


@click.command(epilog="\b\n" + "\n".join(f"{name:<12}{about}" for name, about in scaffolding.STARTERS.items()))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--runtime",
    "starter",
    type=click.Choice(list(scaffolding.STARTERS), case_sensitive=False),
    default="javascript",
    help="The template.",
)
@click.option("--id", "package", help="The package's id.  [default: the folder's name]")
@_force_option
@json_option
def init(folder: Path, starter: str, package: str | None, force: bool, as_json: bool) -> None:
    """Start a package from a template."""
    with _reporting(as_json):
        package = _checked_id(package or re.sub(r"[ .]+", "-", folder.resolve().name))
        files = scaffolding.starter(starter, package)
        scaffolding.write(folder, files, replace=force)
    if as_json:
        return print_json({"package": package, "folder": str(folder), "runtime": starter, "files": sorted(files)})
    where = shlex.quote(str(folder))
    click.echo(f"Made {package} in {folder}: {', '.join(sorted(files))}\n\nNext:")
    if starter == "sdk":
        click.echo(f"  npm install --prefix {where}")
    click.echo(f"""  toolcrib run {where} greet '{{"name": "Ada"}}'\n  toolcrib push {where} --publish""")
    return None


@click.command()
@_package_argument
@json_option
def validate(path: Path, as_json: bool) -> None:
    """Check a package folder or archive, and list every problem."""
    with _reporting(as_json):
        summary = _summary(_built(path))
    if as_json:
        return print_json(summary)
    return _show(f"{summary['package']} is valid.", summary, "digest", "tools", "hosts", "secrets")


@click.command()
@_package_argument
@click.argument("action")
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--secret", "secrets", multiple=True, metavar="NAME=VALUE", help="Or set TOOLCRIB_RUN_SECRET_<NAME>.")
@click.option("--env", "variables", multiple=True, metavar="NAME=VALUE", help="As an instance's environment.")
@click.option("--json", "as_json", is_flag=True, help="Print the status, logs and usage too, as one JSON object.")
def run(
    path: Path, action: str, arguments: str, secrets: tuple[str, ...], variables: tuple[str, ...], as_json: bool
) -> None:
    """Run one action in the local sandbox, and print its result.

    JSON is the arguments, @FILE to read them from a file, or - for standard input. Logs go to standard error.
    """
    from runtime.authoring import local

    with _reporting(as_json):
        package = _built(path)
        names = (secret.name for secret in package.content.manifest.secrets)
        values = {name: value for name in names if (value := os.environ.get(local.secret_variable(name)))}
        values |= pairs("--secret", secrets)
        outcome = local.run(package, action, json_in(arguments), values, pairs("--env", variables))
        result = outcome.result and jsontext.loads(outcome.result)
        asked = {"userInputRequest": jsontext.loads(outcome.input_request)} if outcome.input_request else {}
    failure, usage = outcome.failure, outcome.usage
    if as_json:
        status = "failed" if failure else "pending_user_input" if asked else "succeeded"
        used = {"cpu_ms": usage.cpu_us / 1000, "wall_ms": usage.wall_us / 1000}
        report = {"status": status, "result": result, "error": failure and asdict(failure), **asked}
        print_json(report | {"logs": outcome.logs, "usage": used | {"peak_memory_bytes": usage.peak_memory_bytes}})
    else:
        if outcome.logs:
            say(lines_of(outcome.logs.rstrip("\n")), err=True)
        if failure:
            place = ":".join(str(part) for part in (failure.file, failure.line) if part)
            say(lines_of(": ".join(filter(None, (place, failure.code, failure.message)))), err=True)
        else:
            print_json(asked or result)
    if failure:
        raise SystemExit(1)


@click.command()
@_package_argument
@click.option("--publish", is_flag=True, help="Publish it too.")
@home_option
@json_option
def push(path: Path, publish: bool, home: str | None, as_json: bool) -> None:
    """Validate a package folder or archive, and upload it as the package's draft."""
    from registry.formats import uploads
    from registry.names import tool_name
    from runtime.authoring import building, local
    from toolcrib.client import Client

    with _reporting(as_json):
        prepared = local.prepare(path)
        if prepared.folder.problems:
            building.build(prepared.folder)  # It raises these, with all the others.
        client, upload = Client.configured(home), uploads.of_files(prepared.folder.files)
        route = f"packages/{prepared.name}/"
        is_known = bool(re.fullmatch(PACKAGE_ID, str(prepared.name))) and client.request("GET", route).status == 200
        draft = client.put(route, upload) if is_known else client.post("packages/", upload)
        name = draft["id"]
        if publish:
            pushed = client.post(f"packages/{name}/publish/", {"digest": draft["digest"]})
        else:
            pushed = client.get(f"packages/{name}/draft/")
            pushed["tools"] = [tool_name(name, action["id"]) for action in pushed["actions"] if not action["private"]]
    summary = {
        "package": name,
        "version": pushed["version"] or None,
        "digest": draft["digest"],
        "tools": pushed["tools"],
    }
    if as_json:
        return print_json(summary | {"published": publish})
    if not publish:
        return _show(f"Saved the draft of {name}. Add --publish to publish it.", summary, "digest", "tools")
    _show(f"Published {name} {pushed['version']}.", summary, "digest", "tools")
    if pushed["in_use"] not in (None, pushed["version"]):
        click.echo(f"Tools in use keep their version until you run: toolcrib upgrade {name} {pushed['version']}")
    return None


@click.command("import-openapi")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--id", "package", required=True, help="The package's id.")
@click.option("--base-url", help="Where the API is.  [default: the file's first server]")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="The folder to write.  [default: the id]")
@click.option("--operation", "only", multiple=True, metavar="ID", help="Import this operation; * matches any text.")
@click.option("--tag", "tags", multiple=True, help="Import the operations with this tag.")
@_force_option
@json_option
def import_openapi(
    file: Path,
    package: str,
    base_url: str | None,
    out: Path | None,
    only: tuple[str, ...],
    tags: tuple[str, ...],
    force: bool,
    as_json: bool,
) -> None:
    """Write a package folder that calls the API of an OpenAPI 3.0 or 3.1 file."""
    from registry.formats import uploads
    from registry.formats.openapi import description, importing
    from runtime.authoring import building

    with _reporting(as_json):
        with file.open("rb") as stream:
            described = description.Description.load(file.name, stream.read(description.MAX_BYTES + 1))
        imported = importing.convert(described, _checked_id(package), base_url, only=only, tags=tags)
        summary = _summary(building.build(uploads.read(uploads.of_files(imported.files))))
        scaffolding.write(out := out or Path(package), imported.files, replace=force)
    remarks = {"unsupported": imported.unsupported, "notes": imported.notes}
    if as_json:
        return print_json(
            summary | {"folder": str(out)} | {key: [*map(asdict, found)] for key, found in remarks.items()}
        )
    _show(f"Wrote {package} to {out}.", summary, "tools", "hosts", "secrets")
    for title, found in zip(("Not imported:", "Notes:"), remarks.values(), strict=True):
        if found:
            say([title, *(f"  {remark}" for remark in found)])
    return None


COMMANDS = [init, validate, run, push, import_openapi]
