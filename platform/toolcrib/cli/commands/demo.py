"""The demo."""

import click

from toolcrib.cli.options import home_option


@click.command()
@home_option
def demo(home: str | None) -> None:
    """Walk through the main job on a real stack."""
    from toolcrib.demo import story
    from toolcrib.home import Home

    story.tell(Home.find(home))


COMMANDS = [demo]
