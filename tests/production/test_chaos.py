import subprocess
import sys
from pathlib import Path


def test_no_call_is_lost_and_no_effect_repeats_through_one_round_of_every_fault():
    command = [
        sys.executable,
        "-m",
        "benchmarks.chaos",
        "--calls",
        "300",
        "--faults",
        "8",
        "--pause",
        "1.5",
        "--seed",
        "7",
    ]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    assert "No call was lost" in done.stdout
