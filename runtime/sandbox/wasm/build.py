"""Compiles the authored module on standard input into the current folder. Run as a module, by `artefacts`.

A compiler can't be interrupted, and a small module can be made to keep it busy, so this process has hard limits.
"""

import resource
import sys
from pathlib import Path

import wasmtime

from runtime.sandbox.engine.instance import engine

MOST_CPU_SECONDS = 60
MOST_MEMORY_BYTES = 2 * 2**30

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))
    if sys.platform == "linux":  # elsewhere this limit doesn't cover mapped memory
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY_BYTES, MOST_MEMORY_BYTES))
    try:
        Path("module.code").write_bytes(wasmtime.Module(engine(), sys.stdin.buffer.read()).serialize())
    except wasmtime.WasmtimeError as error:
        sys.exit(" ".join(str(error).replace("Caused by:", ":").split()))
