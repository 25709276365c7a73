"""`make bench`. It prints the tables of docs/performance.md."""

from collections.abc import Sequence
from multiprocessing import get_context
from pathlib import Path

import click

from benchmarks import parts


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(parts.ALL)))
@click.option("--chart", "chart_file", type=click.Path(path_type=Path), help="With `peer`: write the chart here.")
def main(names: Sequence[str], chart_file: Path | None) -> None:
    """Run the parts with these NAMES, or all of them. Leave the machine otherwise idle."""
    for name in names or parts.ALL:
        process = get_context("spawn").Process(target=parts.ALL[name], args=[chart_file] if name == "peer" else [])
        process.start()
        process.join()
        if process.exitcode:
            raise click.ClickException(f"The part {name} failed.")


if __name__ == "__main__":
    main()
