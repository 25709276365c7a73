"""Builds the QuickJS and TypeScript guests into the current folder. Run as a module, by `artefacts`."""

import zlib
from importlib.util import find_spec
from pathlib import Path

import wasmtime

from runtime.sandbox.engine import binary, linker
from runtime.sandbox.engine.instance import engine

HOST = ("relay", "resolve", "source", "collect", "clock_time_get", "random_get")
QUICKJS_EXPORTS = (
    "drive",
    "settle",
    "track_rejections",
    "qjs_alloc",
    "new_function",
    "global_object",
    "set_prop",
    "eval_code",
)
TYPESCRIPT_EXPORTS = tuple(
    f"qjst_{name}" for name in ("alloc", "transform", "result_ptr", "result_len", "error_ptr", "error_len")
)


def _build(name: str, file: str, exports: tuple[str, ...]) -> None:
    spec = find_spec("quickjs_rs")
    assert spec and spec.origin
    guest = binary.parse(Path(spec.origin).with_name(file).read_bytes())
    glue = binary.parse(bytes(wasmtime.wat2wasm(Path(__file__).with_name("glue.wat").read_text())))
    parts = [linker.Part(glue, [None, guest.table_size]), linker.Part(guest, [None])]
    linked = linker.link(
        parts, host=HOST, exports=exports, stack=guest.globals[0].offset, table_size=guest.table_size + 1
    )
    Path(f"{name}.code").write_bytes(wasmtime.Module(engine(), linked).serialize())
    Path(f"{name}.memory").write_bytes(zlib.compress(guest.memory))


if __name__ == "__main__":
    _build("quickjs", "_guest.wasm", QUICKJS_EXPORTS)
    _build("typescript", "_transform.wasm", TYPESCRIPT_EXPORTS)
