"""Every row of the page has a trial, and the cap can fail one."""

import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import pytest

from tests.production.limits.cap import MOST_BYTES, capped
from tests.production.limits.trials import ROWS, TRIED


def test_every_row_has_a_trial():
    for path in Path(__file__).parent.glob("test_*.py"):
        import_module(f"tests.production.limits.{path.stem}")
    names = [what for what, _ in ROWS]
    assert len(set(names)) == len(names) > 100
    assert [what for what in names if what not in TRIED] == []


def test_the_cap_kills_a_process_that_takes_too_much_memory():
    cap = MOST_BYTES * 3 // 4
    with subprocess.Popen([sys.executable, "-c", f"import time; kept = b'x' * {cap}; time.sleep(20)"]) as greedy:
        with pytest.raises(pytest.fail.Exception, match="MiB, past the cap"), capped(most_bytes=cap):
            time.sleep(20)
        assert greedy.wait(1) == -9


def test_the_cap_interrupts_a_trial_that_takes_too_long():
    with pytest.raises(pytest.fail.Exception, match="past the cap of"), capped(most_seconds=0.1):
        time.sleep(20)
