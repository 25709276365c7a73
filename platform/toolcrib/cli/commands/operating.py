"""Commands for the operator of a deployment."""

import json
import shlex
from pathlib import Path

import click

from toolcrib.cli.options import home_option, json_option, set_up_django, use_home
from toolcrib.cli.showing import print_json

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
def keys() -> None:
    """Print new keys for a deployment on several machines."""
    from foundation.envfiles import as_lines
    from toolcrib.stack.configuration import KEYS, random_key

    click.echo(as_lines({name: random_key(name) for name in KEYS}), nl=False)


@click.command()
@home_option
@json_option
def doctor(home: str | None, as_json: bool) -> None:
    """Examine the deployment. The exit status is 1 if there is a problem."""
    set_up_django(home)
    from toolcrib.operation import doctor

    findings = list(doctor.examine())
    if as_json:
        print_json([vars(finding) for finding in findings])
    else:
        for finding in findings:
            click.echo(f"{click.style(f'{finding.verdict:8}', fg=_COLOURS[finding.verdict])}{finding.text}")
    raise SystemExit(any(finding.verdict == "problem" for finding in findings))


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@home_option
def backup(file: Path, home: str | None) -> None:
    """Write the database and the keys to the new FILE. Calls can go on meanwhile."""
    from toolcrib.operation import backups

    backups.back_up(use_home(home), file)
    click.echo(f"Wrote {file} ({file.stat().st_size / 2**20:.1f} MB). It holds the keys: keep it as safe as they are.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@home_option
def restore(file: Path, home: str | None) -> None:
    """Restore the backup FILE into a new home folder and, with DATABASE_URL, into that empty database."""
    from toolcrib.operation import backups

    found = use_home(home)
    ended = backups.restore(found, file)
    option = shlex.join(["--home", str(found.path)])
    click.echo(
        f"Restored. Calls that were waiting may have run after the backup, so they were ended: {ended}.\n"
        f"1. Start: toolcrib up {option}, or on several machines each process as before.\n"
        "   Beat needs its old checkpoint store: if its home is new, first copy the old one's checkpoints folder in.\n"
        "2. With beat's --home, let the logs go on: toolcrib audit resume --reason WHY\n"
        "3. Revoke again whatever was revoked after the backup."
    )


@click.command()
@home_option
@click.option("--password", is_flag=True, help="Also set a new password, which ends their browser sessions.")
@click.option("--email", help="Whose, if not the person in credentials.json.")
def credentials(home: str | None, password: bool, email: str | None) -> None:
    """Put a new token in credentials.json, and revoke the one that was there."""
    from toolcrib.stack import backing

    found = use_home(home)
    with backing.servers_at_hand(found):
        from toolcrib.operation import owner

        saved = owner.renew(found, email, password=password)
    click.echo(f"{found.credentials} has a new token{' and password' if password else ''} for {saved['email']}.")


@click.command("rotate-keys")
@home_option
@json_option
@click.option("--retire", is_flag=True, help="Afterwards drop the older keys, which older database dumps need.")
def rotate_keys(home: str | None, as_json: bool, retire: bool) -> None:
    """Encrypt every stored value again, under a new key."""
    found = set_up_django(home)
    from toolcrib.operation import rotation

    done = rotation.rotate(found, retire=retire)
    key = "a new key" if done["added"] else "the first key in TOOLCRIB_ENCRYPTION_KEYS"
    words = (
        f"Encrypted {done['values']} values under {key}, and dropped older keys: {done['retired']}. Back up your keys."
    )
    click.echo(json.dumps(done) if as_json else words)


@click.command()
@click.argument("email")
@home_option
def reset_account(email: str, home: str | None) -> None:
    """On the server: end every way into an account, and print a link that sets a new password.

    Its password, second factor, single sign-on, browser sessions and tokens end, and so do its agents' tokens.
    """
    set_up_django(home)
    from workspaces.services import accounts

    click.echo(accounts.reset_account(email))


COMMANDS = [keys, doctor, backup, restore, credentials, rotate_keys, reset_account]
