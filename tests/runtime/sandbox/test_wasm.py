import pytest
import wasmtime

from runtime.sandbox.types import Limits
from runtime.sandbox.wasm import runtime
from tests.runtime.sandbox.support import command, failure, problems, result

ECHO = command("""
  (drop (call $read (i32.const 0) (call $vector (i32.const 100) (i32.const 1000)) (i32.const 1) (i32.const 8)))
  (call $out (i32.const 1) (i32.const 100) (i32.load (i32.const 8)))""")


def test_a_command_reads_its_arguments_and_prints_its_result():
    assert problems("wasm", ECHO) == []
    assert result("wasm", ECHO, {"a": [1]}) == {"a": [1]}


def test_a_command_gets_argv():
    module = command(
        "(drop (call $args (i32.const 16) (i32.const 100))) (call $out (i32.const 1) "
        "(i32.load (i32.const 20)) (i32.const 2))"
    )
    assert result("wasm", module, argv=("hi",), text_output=True) == "hi"


@pytest.mark.parametrize(
    ("folder", "name", "status"), [(4, "note", 0), (4, "../x", 63), (3, "/etc", 63), (3, "note", 44)]
)
def test_paths_stay_inside_the_opened_folders(folder, name, status):
    module = command(
        f"""(call $exit (call $open (i32.const {folder}) (i32.const 1) (i32.const 100) (i32.const 4) (i32.const 0)
            (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 16)))""",
        data=name,
    )
    failed = failure("wasm", {"main.wasm": module, "note": "hi"})
    assert f"status {status}" in failed.message if status else failed.code == "no_result"


def test_a_pointer_outside_memory_is_an_error_for_the_guest():
    module = command(
        "(call $exit (call $write (i32.const 1) (call $vector (i32.const 65530) (i32.const 99)) "
        "(i32.const 1) (i32.const 8)))"
    )
    assert "status 21" in failure("wasm", module).message


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (command("", extra='(import "env" "system" (func))'), 'unknown import "env.system"'),
        (command("", extra='(import "wasi_snapshot_preview1" "sock_open" (func))'), "sock_open"),
        (command("", extra='(import "wasi_snapshot_preview1" "fd_close" (func))'), "does not have the type"),
        (command("", extra="(memory 1)"), "multiple memories"),
        (bytes(wasmtime.wat2wasm('(module (func (export "_start") (param i64)))')), '"_start"'),
        (bytes(wasmtime.wat2wasm("(component)")), "component"),
        (b"(module)", "not a Wasm binary"),
        (ECHO[:-5], "can't be compiled"),
    ],
    ids=["env", "extension", "type", "memories", "start", "component", "text", "cut"],
)
def test_validation_names_what_is_wrong(module, message):
    (found,) = problems("wasm", module)
    assert message in found
    assert message in failure("wasm", module).message


@pytest.mark.parametrize(("address", "offset"), [(65536, 0), (-1, 0), (-1, 2**24), (-1, 2**32 - 1)])
def test_an_access_outside_memory_traps(address, offset):
    module = command(f"(i64.store offset={offset} (i32.const {address}) (i64.const 1))")
    assert "out of bounds" in failure("wasm", module).message


def test_tables_are_limited_too():
    module = command("(call $exit (table.grow (ref.null func) (i32.const 100000000)))", extra="(table 1 funcref)")
    assert f"status {2**32 - 1}" in failure("wasm", module).message
    assert failure("wasm", command("", extra="(table 100000000 funcref)")).code == "tool_error"


def test_a_start_function_is_limited():
    module = command("", extra="(func $spin (loop (br 0))) (start $spin)")
    assert failure("wasm", module, limits=Limits(cpu_ms=50)).code == "cpu_exceeded"


def test_compiling_is_bounded(monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLCRIB_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(runtime, "MOST_COMPILE_SECONDS", 0.001)
    (found,) = problems("wasm", command("(nop)", data=str(tmp_path)))
    assert "took longer" in found
