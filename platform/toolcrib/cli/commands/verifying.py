"""Checking exports and receipts, with no server."""

from pathlib import Path

import click

from toolcrib.cli.showing import progress

_file = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--key", "keys", required=True, multiple=True, help="The log's verifier key, or a file of keys.")
@click.option("--checkpoint", type=_file, help="An earlier checkpoint, export or receipt, which FILES must extend.")
@click.option("--proof", type=_file, help="A consistency proof from that checkpoint, if FILES don't pass through it.")
def verify(files: tuple[Path, ...], keys: tuple[str, ...], checkpoint: Path | None, proof: Path | None) -> None:
    """Check an export, a series of exports or receipts, offline.

    The exit status is 0 if they are intact, 1 if they are not, and 2 if what you gave can't be used.
    """
    from audit.verify import archive, given, receipt, series
    from audit.verify.errors import Broken, Unusable

    if proof and not checkpoint:
        raise click.UsageError("--proof needs --checkpoint.")
    try:
        trusted = given.read_keys(keys)
        earlier = given.read_earlier(checkpoint, proof, trusted) if checkpoint else None
        exports, findings = [], []
        for path in given.files_in(files):
            if given.is_export(path):
                exports.append(archive.open_export(path, trusted))
            else:
                findings += receipt.check_receipt(given.read_json(path), trusted, earlier)
        if exports:
            with progress("Verifying", sum(export.end - export.start for export in exports)) as advance:
                findings += series.check_series(exports, earlier, advance)
    except Broken as finding:
        click.echo(f"NOT INTACT. {finding}", err=True)
        raise SystemExit(1) from None
    except (Unusable, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None
    click.echo("\n".join(findings))


COMMANDS = [verify]
