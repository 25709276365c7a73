"""Everything that depends on the ABI of the two Wasm files in `quickjs-rs`, together with `glue.wat`."""

import bisect
import os
import struct
import zlib
from collections.abc import Callable
from typing import Protocol

from runtime.sandbox.engine import artefacts
from runtime.sandbox.engine.instance import Code, Instance, imported, load
from runtime.sandbox.engine.memory import Image, Memory
from runtime.sandbox.errors import Halt, Trapped
from runtime.sandbox.meter import COMPILE_LIMITS, Meter
from runtime.sandbox.types import ErrorCode

_INBOX = 4096
_SIZES = struct.Struct("<II")
_WORD = struct.Struct("<I")
_RUNTIME, _MALLOC_SIZE, _THRESHOLD = 16, 24, 116  # offsets, which glue.wat explains
_ROOMY, _FEW_OBJECTS = 16 * 2**20, 2**20
_NATIVES = (b"relay", b"encode", b"decode", b"longNumber")
_STRIP_TYPES, _TS, _TSX = 1 << 8, 1, 2
_BOOT = b"""{
  let step = (stage) => {
    const failed = (error) => relay(JSON.stringify(["fail", `${error}`, error.stack, null]), "");
    if (stage) import("toolcrib:main.js").then((main) => (step = main.step), failed);
    return stage > 0;
  };
  (stage, promise, reason, handled) => step(stage, promise, reason, handled);
}"""


class Guide(Protocol):
    """Serves a JavaScript guest."""

    def serve(self, head: memoryview, body: memoryview) -> tuple[bytes, bytes]: ...

    def resolve(self, importer: str, specifier: str) -> str:
        """The name of a module, or "" if there is none."""

    def source(self, name: str) -> str: ...

    def clock(self, monotonic: bool) -> int: ...


class Imports:
    def __init__(self, instance: Instance, guide: Guide | None) -> None:
        self._memory = instance.memory
        self._guide: Guide = guide  # type: ignore[assignment]  # the TypeScript guest asks only for random bytes
        self._pending = b""

    @imported("iiiii>")
    def relay(self, head_at: int, head_size: int, body_at: int, body_size: int, inbox: int) -> None:
        memory = self._memory
        head, body = self._guide.serve(memory.span(head_at, head_size), memory.span(body_at, body_size))
        sizes = _SIZES.pack(len(head), len(body))
        if len(head) + len(body) <= _INBOX:
            memory.write(inbox, sizes + head + body)
        else:
            memory.write(inbox, sizes)
            self._pending = head + body

    @imported("iiii>i")
    def resolve(self, importer_at: int, importer_size: int, specifier_at: int, specifier_size: int) -> int:
        name = self._guide.resolve(self._text(importer_at, importer_size), self._text(specifier_at, specifier_size))
        self._pending = name.encode()
        return len(self._pending)

    @imported("ii>i")
    def source(self, name_at: int, name_size: int) -> int:
        self._pending = self._guide.source(self._text(name_at, name_size)).encode()
        return len(self._pending)

    @imported("i>")
    def collect(self, address: int) -> None:
        self._memory.write(address, self._pending)
        self._pending = b""

    @imported("iIi>i")
    def clock_time_get(self, clock: int, _precision: int, address: int) -> int:
        self._memory.write(address, self._guide.clock(clock != 0).to_bytes(8, "little"))
        return 0

    @imported("ii>i")
    def random_get(self, address: int, size: int) -> int:
        """Seeds Rust's hash tables, which no script can observe."""
        self._memory.write(address, os.urandom(min(size, 256)))
        return 0

    def _text(self, address: int, size: int) -> str:
        return self._memory.read(address, min(size, 4096)).decode(errors="replace")


class QuickJS:
    def __init__(self, guide: Callable[["QuickJS"], Guide]) -> None:
        key = artefacts.key(sources=("js/build.py", "js/glue.wat"), packages=("quickjs-rs",))
        folder = artefacts.obtain("runtime.sandbox.js.build", f"quickjs-{key}", seconds=300)
        (self.code, blank), (self._typescript, self._typescript_image) = (
            (
                Code(load(folder / f"{name}.code"), "host", Imports),
                Image(zlib.decompress((folder / f"{name}.memory").read_bytes())),
            )
            for name in ("quickjs", "typescript")
        )
        with Instance(self.code, blank, Meter(COMPILE_LIMITS)) as instance:
            instance.start(Imports(instance, guide(self)))
            scope = instance.call(b"global_object")
            for name in _NATIVES:
                text = _put(instance, b"qjs_alloc", name)
                instance.call(b"set_prop", scope, *text, instance.call(b"new_function", *text))
            out = instance.call(b"qjs_alloc", 4)
            instance.call(b"eval_code", *_put(instance, b"qjs_alloc", _BOOT), out)
            self._step = int.from_bytes(instance.memory.read(out, 4), "little")
            self._runtime = _WORD.unpack_from(instance.memory.view, self._step + _RUNTIME)[0]
            self.drive(instance, 1)
            if instance.call(b"track_rejections", self._step):
                raise Trapped("this is not the release of quickjs-rs that the sandbox was written for")
            self.settle(instance)
            self.image = Image(instance.memory.view)
            """A guest with every web API in place, and no program."""

    def drive(self, instance: Instance, stage: int) -> None:
        """Runs one of the stages of `main.js` to its end."""
        instance.on_growth = self._collect_soon
        if instance.call(b"drive", self._step, stage):
            raise Trapped("its event loop broke")

    def _collect_soon(self, memory: Memory) -> None:
        """This QuickJS counts allocations, not bytes, so it would let a few large dead cycles fill the memory."""
        if len(memory.view) > _ROOMY and _WORD.unpack_from(memory.view, self._runtime + _MALLOC_SIZE)[0] < _FEW_OBJECTS:
            _WORD.pack_into(memory.view, self._runtime + _THRESHOLD, 0)

    def settle(self, instance: Instance) -> None:
        """Readies the heap for a snapshot."""
        instance.call(b"settle", self._step)

    def strip_types(self, name: str, source: str, meter: Meter) -> str:
        """Raises `Halt` for a syntax error. The result's lines are not those of `source`."""
        text, error = self._transform(name, source, meter)
        if not error:
            return text
        # The parser doesn't say where. Find the shortest start of the file that fails in the same way, ending each with
        # an illegal character so that being cut short is a different error.
        lines = source.split("\n")

        def fails(count: int) -> bool:
            return self._transform(name, "\n".join([*lines[:count], "\1"]), meter)[1] == error

        line = bisect.bisect_left(range(len(lines)), True, key=fails)
        raise Halt(ErrorCode.TOOL_ERROR, f"SyntaxError: {error}", name, max(1, line))

    def _transform(self, name: str, source: str, meter: Meter) -> tuple[str, str]:
        """The JavaScript, or else the first error."""
        with Instance(self._typescript, self._typescript_image, meter) as instance:
            instance.start(Imports(instance, None))
            flags = _STRIP_TYPES | (_TSX if name.endswith(".tsx") else _TS)
            texts = *_put(instance, b"qjst_alloc", b"m.ts"), *_put(instance, b"qjst_alloc", source.encode() + b"\n")
            try:
                status = instance.call(b"qjst_transform", *texts, flags)
            except Trapped:
                raise Halt(ErrorCode.TOOL_ERROR, "SyntaxError: the source is nested too deeply", name) from None
            part = b"qjst_error" if status else b"qjst_result"
            text = instance.memory.read(instance.call(part + b"_ptr"), instance.call(part + b"_len")).decode()
        return ("", text.split("m.ts: ", 1)[-1].split("; ")[0]) if status else (text, "")


def _put(instance: Instance, allocator: bytes, data: bytes) -> tuple[int, int]:
    address = instance.call(allocator, len(data))
    instance.memory.write(address, data)
    return address, len(data)
