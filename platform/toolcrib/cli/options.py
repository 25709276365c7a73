"""Options that several commands share."""

import os

import click

from toolcrib.home import Home

home_option = click.option(
    "--home",
    type=click.Path(file_okay=False),
    envvar="TOOLCRIB_HOME",
    show_envvar=True,
    help="The folder for keys, data and credentials.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def use_home(given: str | None) -> Home:
    """Make it the home that Django's settings will read."""
    home = Home.find(given)
    os.environ["TOOLCRIB_HOME"] = str(home.path)
    return home
