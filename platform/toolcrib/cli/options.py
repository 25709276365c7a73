"""Options and arguments that several commands share."""

import os
from typing import Any

import click

from foundation.errors import Invalid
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


def set_up_django(given: str | None) -> Home:
    from toolcrib import servers

    home = use_home(given)
    servers.set_up_django()
    return home


def pairs(option: str, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise Invalid(f"{option} takes NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in given)


def json_in(text: str) -> Any:
    """JSON as it was typed, from the file after an @, or for - from standard input."""
    from foundation import jsontext

    try:
        if text == "-" or text.startswith("@"):
            with click.open_file(text.removeprefix("@"), "rb") as stream:
                return jsontext.loads(stream.read())
        return jsontext.loads(os.fsencode(text))
    except OSError as error:
        raise Invalid(f"{error.filename} can't be read: {error.strerror}.") from None
    except Invalid as error:
        raise Invalid(f"arguments: {error.message}", code="invalid_arguments") from None
