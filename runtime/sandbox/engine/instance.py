"""Fresh Wasm instances, through wasmtime's C API.

The library's Python wrappers cost more than a short call does, and pass an exception from a host function through a
global, where another thread can pick it up. Here an exception stays with its instance, and the guest gets a trap.
"""

import ctypes
import struct
import threading
import time
import weakref
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int64, c_size_t, c_uint8, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

import wasmtime
from wasmtime import _ffi as ffi

from runtime.sandbox.engine import memory as memories
from runtime.sandbox.engine.config import RESERVATION, WASM_STACK, configuration
from runtime.sandbox.engine.memory import Image, Memory
from runtime.sandbox.errors import Halt, Trapped
from runtime.sandbox.meter import Meter
from runtime.sandbox.pacing import Pace
from runtime.sandbox.types import ErrorCode

F = TypeVar("F", bound=Callable[..., Any])

_TICK_SECONDS = 0.02
_THREAD_STACK = WASM_STACK + 2**20
_TABLE_ELEMENTS = 200_000
_TABLES = 4
_LAZY_BYTES, _TOUCHED_AT_ONCE = 48 * 2**20, 4 * 2**20


def _bind(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, arguments
    return function


# Calls through PyDLL keep the GIL. Those that run guest code must let go of it.
_brief, _long = ctypes.PyDLL(str(ffi.filename)), ctypes.CDLL(str(ffi.filename))
_P = c_void_p
_store_new = _bind(_brief, "wasmtime_store_new", _P, _P, _P, _P)
_store_context = _bind(_brief, "wasmtime_store_context", _P, _P)
_store_limiter = _bind(_brief, "wasmtime_store_limiter", None, _P, *[c_int64] * 5)
_store_delete = _bind(_brief, "wasmtime_store_delete", None, _P)
_on_epoch = _bind(_brief, "wasmtime_store_epoch_deadline_callback", None, _P, _P, _P, _P)
_set_epoch = _bind(_brief, "wasmtime_context_set_epoch_deadline", None, _P, c_uint64)
_increment_epoch = _bind(_brief, "wasmtime_engine_increment_epoch", None, _P)
_instantiate_ours = _bind(_brief, "wasmtime_instance_pre_instantiate", _P, _P, _P, _P, _P)
_instantiate_theirs = _bind(_long, "wasmtime_instance_pre_instantiate", _P, _P, _P, _P, _P)
_unlink = _bind(_brief, "wasmtime_instance_pre_delete", None, _P)
_export = _bind(_brief, "wasmtime_instance_export_get", ctypes.c_bool, _P, _P, c_char_p, c_size_t, _P)
_call = _bind(_long, "wasmtime_func_call_unchecked", _P, _P, _P, _P, c_size_t, _P)
_trap_new = _bind(_brief, "wasmtime_trap_new", _P, c_char_p, c_size_t)
_error_new = _bind(_brief, "wasmtime_error_new", _P, c_char_p)
_define = _bind(
    _brief, "wasmtime_linker_define_func_unchecked", _P, _P, c_char_p, c_size_t, c_char_p, c_size_t, _P, _P, _P, _P
)
_FUNCTION_OFFSET = ffi.wasmtime_extern_t.of.offset
_Values = c_uint64 * 16  # eight raw values, of 16 bytes each


class _Thread(threading.local):
    instance: "Instance"
    stack_checked = False


_thread = _Thread()


@CFUNCTYPE(_P, _P, _P, POINTER(c_uint64), POINTER(c_uint8))
def _epoch_reached(_context: int, _data: int, ticks: Any, _kind: Any) -> int | None:
    instance = _thread.instance
    try:
        instance.meter.check()
        instance.meter.sleep(instance.pace.pause())
    except BaseException as error:
        instance.error = error
        return _error_new(b"halted")
    ticks[0] = 1
    return None


@ffi.wasmtime_memory_get_callback_t
def _memory_extent(_data: int, size: Any, capacity: Any) -> int:
    memory = _thread.instance.memory
    size[0], capacity[0] = len(memory.view), RESERVATION
    return memory.address


@ffi.wasmtime_memory_grow_callback_t
def _memory_grow(_data: int, size: int) -> int:
    return _thread.instance.grow(size)


_LINEAR_MEMORY = ffi.wasmtime_linear_memory_t(get_memory=_memory_extent, grow_memory=_memory_grow)


@ffi.wasmtime_new_memory_callback_t
def _memory_new(_data: int, request: Any, created: Any) -> int:
    instance = _thread.instance
    if instance.has_memory:
        return _error_new(b"a guest can have only one memory")
    instance.has_memory = True
    created[0] = _LINEAR_MEMORY
    return instance.grow(request[0].minimum)


@cache
def engine() -> wasmtime.Engine:
    config = configuration()
    ffi.wasmtime_config_host_memory_creator_set(config.ptr(), ffi.wasmtime_memory_creator_t(new_memory=_memory_new))
    return wasmtime.Engine(config)


class _Ticker:
    """Advances the epoch while any guest runs, which makes each of them check its meter."""

    def __init__(self) -> None:
        self.running: set[Instance] = set()
        self._wanted = threading.Event()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def add(self, instance: "Instance") -> None:
        self.running.add(instance)
        if not self._wanted.is_set():
            self._wanted.set()
        if not (self._thread and self._thread.is_alive()):  # none yet, or lost in a fork
            with self._lock:
                if not (self._thread and self._thread.is_alive()):
                    self._thread = threading.Thread(target=self._tick, name="sandbox-ticker", daemon=True)
                    self._thread.start()

    def _tick(self) -> None:
        pointer = engine().ptr()
        while True:
            time.sleep(_TICK_SECONDS)
            _increment_epoch(pointer)
            self._wanted.clear()
            if not self.running:
                self._wanted.wait()


_ticker = _Ticker()


def imported(signature: str) -> Callable[[F], F]:
    """Offers a method to guests. In a signature such as "iI>i", `i` is an unsigned i32 and `I` a signed i64."""

    def mark(method: F) -> F:
        method.signature = signature  # type: ignore[attr-defined]
        return method

    return mark


def signatures(host: type) -> dict[str, str]:
    return {name: method.signature for name in dir(host) if hasattr(method := getattr(host, name), "signature")}


def function_type(signature: str) -> wasmtime.FuncType:
    kinds = {"i": wasmtime.ValType.i32, "I": wasmtime.ValType.i64}
    return wasmtime.FuncType(*([kinds[kind]() for kind in side] for side in signature.split(">")))


def _callback(method: Callable[..., Any], signature: str) -> Any:
    parameters, result = signature.split(">")
    layout = struct.Struct("<" + "".join("I12x" if kind == "i" else "q8x" for kind in parameters))
    values_at, unpack, result_at = (ctypes.c_char * layout.size).from_address, layout.unpack, c_int64.from_address

    def call(_data: int, _caller: int, values: int, _count: int) -> int | None:
        instance = _thread.instance
        try:
            if instance.meter.halt:
                raise instance.meter.halt
            value = method(instance.host, *unpack(values_at(values)))
            if result:
                result_at(values).value = value
        except BaseException as error:
            instance.error = error
            return _trap_new(b"halted", 6)
        return None

    return CFUNCTYPE(_P, _P, _P, _P, c_size_t)(call)


_linker_lock = threading.Lock()
_callbacks: list[Any] = []


@cache
def _linker(module: str, host: type) -> wasmtime.Linker:
    linker = wasmtime.Linker(engine())
    for name, signature in signatures(host).items():
        kind = function_type(signature)
        _callbacks.append(callback := _callback(getattr(host, name), signature))
        names = module.encode(), len(module), name.encode(), len(name)
        if error := _define(linker.ptr(), *names, kind.ptr(), callback, None, None):
            raise Trapped(_message(error, None))
    return linker


def load(path: Path) -> wasmtime.Module:
    """Maps machine code into the process, so `path` must be a file that we compiled ourselves."""
    with _linker_lock:
        return wasmtime.Module.deserialize_file(engine(), str(path))


class Code:
    """A compiled module, linked to the `imported` methods of the class `host`."""

    def __init__(self, module: wasmtime.Module, namespace: str, host: type, *, authored: bool = False) -> None:
        with _linker_lock:
            linked = _linker(namespace, host).instantiate_pre(module)
        # The wrapper's own finalizer fails noisily when the interpreter is shutting down.
        self.pointer = ctypes.cast(linked._consume(), _P).value
        weakref.finalize(self, _unlink, self.pointer).atexit = False
        self.engine = ctypes.cast(engine().ptr(), _P).value
        self.instantiate = _instantiate_theirs if authored else _instantiate_ours  # theirs may have a start function


class Instance:
    """A context manager, for one thread. Set `host` to the object whose methods the guest imports, then `start`."""

    def __init__(self, code: Code, image: Image | None, meter: Meter) -> None:
        if not _thread.stack_checked:
            _check_stack()
        self.code = code
        self.meter = meter
        self.pace = Pace()
        self.host: Any = None
        self.error: BaseException | None = None
        self.has_memory = False
        self.on_growth: Callable[[Memory], None] | None = None
        self._handle = ffi.wasmtime_instance_t()
        self.memory = memories.acquire(image)

    def __enter__(self) -> Self:
        self._outer = getattr(_thread, "instance", None)
        _thread.instance = self
        self._store = store = _store_new(self.code.engine, None, None)
        self._context = _store_context(store)
        _store_limiter(store, -1, _TABLE_ELEMENTS, 1, _TABLES, 1)
        _on_epoch(store, _epoch_reached, None, None)
        _set_epoch(self._context, 1)
        _ticker.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _ticker.running.discard(self)
        self.pace.end()
        _store_delete(self._store)
        _thread.instance = self._outer  # type: ignore[assignment]
        self.host = self.error = None
        memories.release(self.memory)

    def start(self, host: object) -> None:
        self.host = host
        trap = _P()
        error = self.code.instantiate(self.code.pointer, self._context, byref(self._handle), byref(trap))
        if error or trap:
            self._fail(error, trap.value)

    def call(self, name: bytes, *arguments: int) -> int:
        """Calls an export whose parameters and result, if any, are i32. Nothing checks that, so the caller must."""
        export, values, trap = ffi.wasmtime_extern_t(), _Values(), _P()
        if not _export(self._context, byref(self._handle), name, len(name), byref(export)):
            raise Trapped(f"there is no export named {name.decode()}")
        values[0 : 2 * len(arguments) : 2] = list(arguments)
        error = _call(self._context, byref(export, _FUNCTION_OFFSET), values, 8, byref(trap))
        if error or trap or self.meter.halt:
            self._fail(error, trap.value)
        return values[0] & 0xFFFFFFFF

    def grow(self, size: int) -> int:
        """Returns a wasmtime error, or 0. A guest that is refused memory is ended, whatever it makes of the refusal."""
        meter, before = self.meter, len(self.memory.view)
        size = max(size, before)
        try:
            if size > meter.limits.memory_mb << 20:
                raise MemoryError
            self.memory.grow(size)
            # One instruction can fill the whole memory, and nothing interrupts it. Take the page faults here instead.
            for start in range(max(before, _LAZY_BYTES), size, _TOUCHED_AT_ONCE):
                meter.check()
                ctypes.memset(self.memory.address + start, 0, min(_TOUCHED_AT_ONCE, size - start))
        except (MemoryError, Halt) as error:
            meter.halt = error.with_traceback(None) if isinstance(error, Halt) else meter.out_of_memory()
            return _error_new(b"halted")
        meter.peak_memory = max(meter.peak_memory, size)
        if self.on_growth:
            self.on_growth(self.memory)
        return 0

    def _fail(self, error: int | None, trap: int | None) -> None:
        message = _message(error, trap)
        raise self.meter.halt or self.error or Trapped(message)


def _message(error: int | None, trap: int | None) -> str:
    """Frees the error or trap, and returns its cause without the backtrace."""
    if error:
        text = str(wasmtime.WasmtimeError._from_ptr(ctypes.cast(error, POINTER(ffi.wasmtime_error_t))))
    elif trap:
        text = wasmtime.Trap._from_ptr(ctypes.cast(trap, POINTER(ffi.wasm_trap_t))).message
    else:
        return ""
    return text.strip().rpartition("\n")[2].strip().rpartition("wasm trap: ")[2]


def _check_stack() -> None:
    """A guest recurses on its thread's stack, and would crash the process if that ended before the guest's limit."""
    libc, size = ctypes.PyDLL(None), c_size_t()
    libc.pthread_self.restype = _P
    this = _P(libc.pthread_self())
    if hasattr(libc, "pthread_getattr_np"):
        attributes = ctypes.create_string_buffer(256)
        if libc.pthread_getattr_np(this, attributes) == 0:
            libc.pthread_attr_getstacksize(attributes, byref(size))
            libc.pthread_attr_destroy(attributes)
    else:
        size.value = _bind(libc, "pthread_get_stacksize_np", c_size_t, _P)(this)
    if 0 < size.value < _THREAD_STACK:
        message = f"The sandbox needs threads with {_THREAD_STACK >> 20} MB of stack, not {size.value >> 10} KB."
        raise Halt(ErrorCode.UNAVAILABLE, message + " Raise `ulimit -s`.")
    _thread.stack_checked = True
