"""The operator's commands for the audit log."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

import click

from toolcrib.cli.options import home_option, set_up_django, use_home
from toolcrib.cli.showing import progress

if TYPE_CHECKING:
    from audit.access import Reader

_OPERATOR = "operator"


@click.group()
@home_option
def audit(home: str | None) -> None:
    """Operate the logs, on the machine that runs `toolcrib beat`."""
    use_home(home)


def _one_log(command: Any) -> Any:
    command = click.option("--workspace", help="A workspace's slug.")(command)
    return click.option("--deployment", is_flag=True, help="The log of events outside any workspace.")(command)


def _logs() -> dict[UUID, str]:
    set_up_django(None)
    from audit import integrity, recording
    from audit.access import access

    known = integrity.known_logs()
    names = access().slugs(known) | {recording.DEPLOYMENT_LOG: "(deployment)"}
    return {log_id: names.get(log_id, f"(vanished log {log_id})") for log_id in known}


def _require_beats_store() -> None:
    """Any other vouches for nothing. What was kept in it would go stale, and later raise a false alarm."""
    set_up_django(None)
    from audit import anchors, conf

    for _ in range(25):  # A beat that has just started needs a moment.
        if anchors.logs():
            return
        time.sleep(0.2)
    raise click.ClickException(
        f"Beat has kept no checkpoint in {conf.CHECKPOINT_STORE}. "
        "Run this where beat runs, with its --home or its TOOLCRIB_CHECKPOINT_STORE."
    )


def _operator(workspace: str | None, deployment: bool) -> "Reader":
    if bool(workspace) == deployment:
        raise click.UsageError("Give either --workspace SLUG or --deployment.")
    log_id = {name: log_id for log_id, name in _logs().items()}.get(workspace or "(deployment)")
    if log_id is None:
        raise click.ClickException(f"There is no workspace {workspace!a}.")
    from audit.access import Reader
    from audit.models import Log

    return Reader(Log.objects.get(pk=log_id), _OPERATOR)


@audit.command()
@_one_log
def key(workspace: str | None, deployment: bool) -> None:
    """Print a log's verifier keys."""
    log = _operator(workspace, deployment).log
    from audit import signing

    click.echo("\n".join(map(str, signing.keys_of(log.id))))


@audit.command()
@click.option("--workspace", help="Only this workspace's log.")
def check(workspace: str | None) -> None:
    """Compare every event with the kept checkpoints. The exit status is 1 on any alarm."""
    _require_beats_store()
    logs = {_operator(workspace, False).log.id: workspace} if workspace else _logs()
    from audit import integrity, selectors

    alarms = []
    for log_id, name in logs.items():
        with progress(f"Checking {name}", selectors.head(log_id).size) as advance:
            alarms.append(integrity.check(log_id, advance))
        click.echo(f"{name}: {f'ALARM. {alarms[-1]}' if alarms[-1] else 'intact'}")
    raise SystemExit(any(alarms))


@audit.command()
@click.option("--reason", required=True, help="Why the database was restored.")
@click.option("--workspace", help="Only this workspace's log.")
def resume(reason: str, workspace: str | None) -> None:
    """After a deliberate restore, go on under new origins that cite the old ones."""
    _require_beats_store()
    logs = {_operator(workspace, False).log.id: workspace} if workspace else _logs()
    from audit import integrity

    halted = [log_id for log_id in logs if integrity.anchor(log_id) is None]
    for log_id in halted:
        click.echo(f"{logs[log_id]} goes on as {integrity.resume(log_id, actor=_OPERATOR, reason=reason)}")
    if not halted:
        click.echo("No log is halted.")


@audit.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@_one_log
@click.option("--format", "form", type=click.Choice(["zip", "ocsf", "csv"]), default="zip")
@click.option("--payloads", type=click.Choice(["none", "details", "all"]), default="details")
def export(out: Path, workspace: str | None, deployment: bool, form: str, payloads: str) -> None:
    """Write a whole log to the new file OUT."""
    operator = _operator(workspace, deployment)
    _require_beats_store()
    from audit import integrity, sealing
    from audit.exports import files, requests
    from audit.stores import Folder

    if out.exists():
        raise click.ClickException(f"{out} exists, and nothing is overwritten.")
    integrity.anchor(operator.log.id)
    made = requests.request_export(operator, format=form, payloads=payloads)
    sealing.seal()
    integrity.anchor_sealed()
    requests.fix_ranges()
    made.refresh_from_db()
    requests.record_download(operator, made)
    with progress("Exporting", made.end or 0) as advance, Folder(out.parent).writing(out.name) as file:
        file.writelines(files.write(made, form, advance))
    click.echo(f"Wrote {made.end} events to {out}.")


@audit.command()
@click.argument("person")
@_one_log
@click.option("--reason", default="")
def erase(person: str, workspace: str | None, deployment: bool, reason: str) -> None:
    """Erase the data of PERSON (an email address, or user:ID) from a log. It can't be undone."""
    operator = _operator(workspace, deployment)
    from audit import privacy
    from foundation.ids import parse_id
    from workspaces.models import User

    known = User.objects.filter(email=person.strip().lower()).first()
    person_id = known.id if known else parse_id(person.removeprefix("user:"), "person")
    click.echo(f"Erased {privacy.erase_person(operator, person_id, reason=reason)} payloads.")


@audit.command()
@_one_log
@click.option("--days", type=click.IntRange(1, 36_500), help="How long payloads are kept.")
@click.option("--hold/--no-hold", default=None, help="A legal hold stops retention and erasure.")
@click.option("--reason", default="")
def retention(workspace: str | None, deployment: bool, days: int | None, hold: bool | None, reason: str) -> None:
    """Show or set a log's retention and legal hold."""
    operator = _operator(workspace, deployment)
    from audit import privacy
    from foundation.display import counted

    log = privacy.set_retention(operator, retention_days=days, legal_hold=hold, reason=reason)
    kept = counted(log.retention_days, "day")
    click.echo(f"Payloads are kept {kept}. Legal hold: {'on' if log.legal_hold else 'off'}.")


@audit.command()
def events() -> None:
    """Print the reference page of every type of event."""
    from audit.catalogue import reference

    click.echo(reference.page(), nl=False)


def _use_home(context: click.Context, option: click.Parameter, given: str | None) -> None:
    if given:
        use_home(given)


for _command in audit.commands.values():  # As with every other command, --home may come last.
    click.option("--home", hidden=True, expose_value=False, callback=_use_home)(_command)

COMMANDS = [audit]
