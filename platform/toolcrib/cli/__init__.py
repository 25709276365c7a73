"""The `toolcrib` command.

Every click command listed in the `COMMANDS` of a module in `commands/` is offered. So that `--help` is quick, those
modules import anything heavy inside their functions.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from foundation.errors import Refusal
from toolcrib.cli import commands, showing


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            raise click.ClickException("\n".join(showing.lines_of(refusal.message))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="toolcrib")
def main() -> None:
    """Governed, sandboxed and audited tools for AI agents."""


for _module in iter_modules(commands.__path__):
    for _command in import_module(f"{commands.__name__}.{_module.name}").COMMANDS:
        main.add_command(_command)
