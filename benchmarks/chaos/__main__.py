"""`make chaos`."""

import random
import time
from collections import Counter
from contextlib import suppress

import click

from benchmarks import stack
from benchmarks.chaos.provider import Provider
from benchmarks.chaos.traffic import Traffic
from foundation.errors import DatabaseDown
from toolcrib.client import Client
from toolcrib.stack import background

_RECOVERY_SECONDS = 90


@click.command()
@click.option("--calls", default=10_000, help="At least this many calls.")
@click.option("--faults", "fault_count", default=100, help="At least this many faults.")
@click.option("--pause", default=3.0, help="Mean seconds between faults.")
@click.option("--seed", default=1)
def main(calls: int, fault_count: int, pause: float, seed: int) -> None:
    with stack.fresh_home() as home, stack.running(home, background.free_port()) as supervisor:
        from benchmarks.chaos import verdict
        from benchmarks.chaos.faults import QUICK_SECONDS, Faults
        from foundation.database import borrowed

        provider, chance, injected = Provider(), random.Random(seed), Counter[str]()
        traffic = Traffic(Client.saved(home), provider.url, seed)
        faults = Faults(supervisor.pid, traffic, seed)
        while (injected.total() < fault_count or len(traffic.accepted) < calls) and not traffic.faults:
            for kind in faults.round():
                time.sleep(chance.uniform(0.5, 1.5) * pause)
                faults.kinds[kind]()
                injected[kind] += 1
            click.echo(f"{injected.total()} faults, {len(traffic.accepted)} calls", err=True)
        last_fault = time.monotonic()
        traffic.enough.set()
        for client in traffic.clients:
            client.join()
        while time.monotonic() < last_fault + _RECOVERY_SECONDS:
            with suppress(DatabaseDown), borrowed():
                if not verdict.unfinished():
                    break
            time.sleep(0.2)
        recovered = time.monotonic() - last_fault
        traffic.over.set()

        problems = [*traffic.faults]
        problems += [
            f"{len(which)} {what}: {which[:3]}"
            for what, which in verdict.violations(traffic.accepted, provider.effects).items()
        ]
        slowest = max(faults.refusal_seconds, default=0)
        if slowest > QUICK_SECONDS:
            problems.append(f"a 503 took {slowest:.1f} s")
        click.echo(f"{len(traffic.accepted)} calls: {dict(verdict.statuses())}")
        click.echo(f"{injected.total()} faults: {dict(injected)}")
        click.echo(f"{len(provider.effects)} effects. Every call had ended {recovered:.0f} s after the last fault.")
        click.echo(
            f"The slowest of {len(faults.refusal_seconds)} refusals with the database down took {slowest:.2f} s."
        )
    if problems:
        raise click.ClickException("\n".join(problems))
    click.echo("No call was lost or left unfinished, no effect happened twice, and every effect's start is in the log.")


main()
