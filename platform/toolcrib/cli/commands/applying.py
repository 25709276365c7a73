"""Keeping instances, agents and grants in a file."""

from typing import IO, Any

import click

from foundation.revealing import in_one_line
from toolcrib.cli.options import home_option, json_option
from toolcrib.cli.showing import print_json

_MAX_BYTES = 2 * 2**20
_SIGNS = {"add": ("+", "green"), "change": ("~", "yellow"), "remove": ("-", "red")}

_file_argument = click.argument("file", type=click.File("rb"))


def _as_typed(value: Any, key: str = "") -> Any:
    """`version: 1.10` and `PORT: 0080` mean their text. Only a scope's numbers are numbers."""
    if key == "scope":
        return value
    if isinstance(value, dict):
        return {name: _as_typed(inner, "" if key == "environment" else name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_as_typed(inner) for inner in value]
    return getattr(value, "text", value)


def _read(file: IO[bytes]) -> dict[str, Any]:
    from registry.formats import documents
    from registry.formats.problems import InvalidPackage

    data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise click.ClickException(
            f"{file.name} is larger than {_MAX_BYTES // 2**20} MiB. Split it into several files."
        )
    document = documents.load(file.name, data)
    if document.problems:
        raise InvalidPackage(document.problems)
    return dict(_as_typed(document.value))


def _show(outcome: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(outcome)
        return
    for change in outcome["changes"]:
        sign, colour = _SIGNS[change["action"]]
        line = f"{sign} {change['kind']} {change['name']}" + (f": {change['detail']}" if change["detail"] else "")
        click.secho(in_one_line(line), fg=colour)
    count = f"{len(outcome['changes'])} change{'' if len(outcome['changes']) == 1 else 's'}"
    if not outcome["changes"]:
        click.echo("No changes: the workspace matches the file.")
    elif outcome["applied"]:
        click.echo(f"Applied {count}.")
    else:
        click.echo(f"{count}. To make exactly these, apply with --expect {outcome['digest']}")


@click.command()
@_file_argument
@click.option("--check", is_flag=True, help="Exit with 3 if there are changes.")
@json_option
@home_option
def plan(file: IO[bytes], check: bool, as_json: bool, home: str | None) -> None:
    """Show what applying a YAML file of instances, agents and grants would change."""
    from toolcrib.client import Client

    document = _read(file)
    outcome = Client.configured(home).post("plan/", document)
    _show(outcome, as_json)
    if check and outcome["changes"]:
        raise SystemExit(3)


@click.command()
@_file_argument
@click.option("--expect", metavar="DIGEST", help="Refuse unless the changes are exactly those of this plan.")
@json_option
@home_option
def apply(file: IO[bytes], expect: str | None, as_json: bool, home: str | None) -> None:
    """Make the workspace match a YAML file of instances, agents and grants: wholly, or not at all."""
    from toolcrib.client import Client

    document = _read(file) | ({} if expect is None else {"expect": expect})
    _show(Client.configured(home).post("apply/", document), as_json)


COMMANDS = [plan, apply]
