"""Commands that run the platform."""

import click

from toolcrib.cli.options import home_option, use_home
from toolcrib.home import Home

_port_option = click.option("--port", type=click.IntRange(1, 65535), default=8400)


@click.command()
@home_option
@_port_option
@click.option("--workers", type=click.IntRange(1, 64), default=2, help="Worker processes.")
def up(home: str | None, port: int, workers: int) -> None:
    """Run everything on this machine, until Ctrl-C."""
    from toolcrib.stack import up

    up.run(Home.find(home), port, workers)


@click.command()
@home_option
def setup(home: str | None) -> None:
    """Migrate the database and, the first time, create an owner."""
    from toolcrib import servers

    found = use_home(home)
    servers.set_up()
    sign_in = f" Sign in with what is in {found.credentials}." if found.credentials.exists() else ""
    click.echo(f"The database is up to date.{sign_in}")


@click.command()
@home_option
@click.option("--host", default="127.0.0.1")
@_port_option
def web(home: str | None, host: str, port: int) -> None:
    """Serve the API, MCP and the pages."""
    from toolcrib import servers

    use_home(home)
    servers.web(host, port)


@click.command()
@home_option
def worker(home: str | None) -> None:
    """Run calls."""
    from toolcrib import servers

    use_home(home)
    servers.check_keys()
    servers.worker()


@click.command()
@home_option
def beat(home: str | None) -> None:
    """Run schedules and upkeep."""
    from toolcrib import servers

    use_home(home)
    servers.beat()


@click.command()
@home_option
def demo(home: str | None) -> None:
    """Walk through the main job on a real stack."""
    from toolcrib.demo import story

    story.tell(Home.find(home))


COMMANDS = [demo, up, setup, web, worker, beat]
