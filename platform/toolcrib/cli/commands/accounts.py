"""The operator's commands for people's accounts."""

import os

import click

from toolcrib.cli.options import home_option


@click.command()
@click.argument("email")
@home_option
def reset_account(email: str, home: str | None) -> None:
    """On the server: end every way into an account, and print a link that sets a new password.

    Its password, second factor, single sign-on, browser sessions and tokens end, and so do its agents' tokens.
    """
    from toolcrib import servers

    if home:
        os.environ["TOOLCRIB_HOME"] = home
    servers.set_up_django()
    from workspaces.services import accounts

    click.echo(accounts.reset_account(email))


COMMANDS = [reset_account]
