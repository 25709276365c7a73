"""Options that several commands share."""

import click

home_option = click.option(
    "--home",
    type=click.Path(file_okay=False),
    envvar="TOOLCRIB_HOME",
    show_envvar=True,
    help="The folder for keys, data and credentials.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
