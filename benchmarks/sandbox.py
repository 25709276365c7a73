"""A call in a fresh sandbox, against starting a `node` or `python` process for the same echo. Compares CPU time."""

import hashlib
import json
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable

from runtime.sandbox import runner
from runtime.sandbox.types import Invocation, Kind, Program

ARGUMENTS = json.dumps({"text": "hello", "values": list(range(20))}).encode()
NODE = "console.log(JSON.stringify(JSON.parse(require('fs').readFileSync(0, 'utf8'))))"
PYTHON = "import json, sys\nprint(json.dumps(json.load(sys.stdin)))"
SOURCES = {
    Kind.JAVASCRIPT: ("main.js", "return input.request.params"),
    Kind.MODULE: ("main.ts", "export default (ctx: any): void => ctx.result(ctx.args)"),
    Kind.NODE: ("main.js", NODE),
    Kind.PYTHON: ("main.py", PYTHON),
}


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _milliseconds(echo: Callable[[], bytes | None], clock: Callable[[], float], calls: int) -> float:
    for _ in range(3):
        echo()
    start = clock()
    replies = [echo() for _ in range(calls)]
    elapsed = clock() - start
    if any(json.loads(reply or "null") != json.loads(ARGUMENTS) for reply in replies):
        raise RuntimeError("an echo gave a wrong reply")
    return elapsed / calls * 1000


def _sandboxed(kind: Kind) -> float:
    entry, source = SOURCES[kind]
    program = Program(kind, hashlib.sha256(source.encode()).hexdigest(), {entry: source.encode()}, entry)
    invocation = Invocation(program, "echo", ARGUMENTS)
    return _milliseconds(lambda: runner.run(invocation).result, time.process_time, 2000)


def _process(*command: str) -> float:
    return _milliseconds(
        lambda: subprocess.run(command, input=ARGUMENTS, capture_output=True).stdout, _children_cpu, 30
    )


def run() -> list[tuple[str, str]]:
    if reasons := runner.prepare(SOURCES):
        raise RuntimeError(" ".join(reasons.values()))
    # -I and -S give the process its quickest start, whatever is installed.
    processes = {"python": _process(sys.executable, "-I", "-S", "-c", PYTHON)}
    if node := shutil.which("node"):
        processes["node"] = _process(node, "-e", NODE)
    rows = [(f"Echo in a `{name}` process", f"{cost:.1f} ms of CPU") for name, cost in processes.items()]
    for kind in SOURCES:
        cost, (peer, target) = _sandboxed(kind), ("python", 5) if kind == Kind.PYTHON else ("node", 30)
        ratio = (
            f"{processes[peer] / cost:.0f}× faster (target {target}×)" if peer in processes else "no `node` to compare"
        )
        rows.append((f"Echo in a fresh `{kind}` sandbox", f"{cost:.2f} ms of CPU, {ratio}"))
    return rows


if __name__ == "__main__":
    for label, figure in run():
        print(f"{label}: {figure}")
