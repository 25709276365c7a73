"""The command that rotates the encryption key."""

import json

import click

from toolcrib.cli.options import home_option, json_option, use_home


@click.command("rotate-keys")
@home_option
@json_option
@click.option("--retire", is_flag=True, help="Afterwards drop the older keys, which older database dumps need.")
def rotate_keys(home: str | None, as_json: bool, retire: bool) -> None:
    """Encrypt every stored value again, under a new key."""
    from toolcrib import servers

    found = use_home(home)
    servers.set_up_django()
    from toolcrib.operation import rotation

    done = rotation.rotate(found, retire=retire)
    key = "a new key" if done["added"] else "the first key in TOOLCRIB_ENCRYPTION_KEYS"
    words = (
        f"Encrypted {done['values']} values under {key}, and dropped older keys: {done['retired']}. Back up your keys."
    )
    click.echo(json.dumps(done) if as_json else words)


COMMANDS = [rotate_keys]
