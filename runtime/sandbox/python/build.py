"""Builds the CPython guest into the current folder. Run as a module, by `artefacts`.

componentize-py gives a component: CPython, libc and other shared libraries, with a memory in which the interpreter has
already started. We link those into one core module, with the host in the place of libc's system calls.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import wasmtime

from runtime.sandbox.engine import binary, linker
from runtime.sandbox.engine.instance import engine, signatures
from runtime.sandbox.system.libc import Libc

EXPORTS = ("malloc", "PyGILState_Ensure", "PyRun_SimpleStringFlags", "PyObject_CallNoArgs")

_WORLD = "package toolcrib:guest; world guest { export run: func(); }"
# Runs in the guest while componentize-py starts it, which is the only time that the standard library's source is there.
_APP = """
import marshal, os, wit_world

class WitWorld(wit_world.WitWorld):
    def run(self): ...

library = "/python"
left_out = "test idlelib tkinter turtledemo ensurepip venv site-packages pydoc_data __phello__".split()
for folder, folders, files in os.walk(library):
    folders[:] = [name for name in folders if name not in left_out]
    for path in (f"{folder}/{name}" for name in files if name.endswith(".py")):
        name = path[len(library) + 1 : -3].replace("/", ".")
        if name.rpartition(".")[2] not in ("this", "antigravity", "turtle", "__hello__", "__main__"):
            with open(path, "rb") as source, open(f"{os.path.dirname(__file__)}/compiled/{name}", "wb") as compiled:
                marshal.dump(compile(source.read(), path, "exec", dont_inherit=True), compiled)
"""


def _componentize(work: Path) -> bytes:
    (work / "guest.wit").write_text(_WORLD)
    (work / "app.py").write_text(_APP)
    (work / "compiled").mkdir()
    command = "import componentize_py; componentize_py.script()"
    arguments = ["-d", "guest.wit", "-w", "guest", "componentize", "app", "-p", ".", "-o", "guest.wasm"]
    done = subprocess.run([sys.executable, "-c", command, *arguments], cwd=work, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit("componentize-py failed: " + " ".join(done.stderr.split())[-400:])
    return (work / "guest.wasm").read_bytes()


def _core_modules(component: bytes) -> dict[str, binary.Module]:
    modules, names = [], []
    for section, reader in binary.Reader(component, 8).sections():
        if section == 1:
            modules.append(reader.data)
        elif section == 0 and reader.name() == "component-name":
            for kind, part in reader.sections():
                if kind == 1 and part.take(2) == b"\0\x11":  # the names of core modules
                    names = [(part.number(), part.name()) for _ in range(part.number())]
    return {name: binary.parse(modules[index]) for index, name in names}


def _part(name: str, module: binary.Module, main: binary.Module) -> linker.Part:
    """The main module holds every library's addresses, as they were once the libraries had been loaded."""

    def value(symbol: str) -> int | None:
        if symbol == "__stack_pointer":
            return None
        own = f"{name}:{symbol[2:] if symbol in ('__memory_base', '__table_base') else symbol}"
        return main.constant(own if own in main.global_exports else symbol)

    # What a library imports from WASI 0.2 is left to trap, even where libc has a function of the same name.
    module.function_imports = [
        entry._replace(name=f"{entry.module}#{entry.name}") if entry.module.startswith("wasi:") else entry
        for entry in module.function_imports
    ]
    imported = [value(entry.name) for entry in module.global_imports]
    return linker.Part(module, [*imported, *(own.value(imported) for own in module.globals)])


def build() -> None:
    with tempfile.TemporaryDirectory() as work:
        modules = _core_modules(_componentize(Path(work)))
        with zipfile.ZipFile("library.zip", "w") as library:
            for file in sorted(Path(work, "compiled").iterdir()):
                library.write(file, file.name)
    main, start = modules["main"], modules["__init"]
    glue = binary.parse(bytes(wasmtime.wat2wasm(Path(__file__).with_name("glue.wat").read_text())))
    libraries = [name for name in modules if name.endswith(".so") or name == "wit-component:stubs"]
    # The start-up module has already run, but still puts the functions whose addresses are taken into the table.
    table = binary.Module(start.types, start.function_imports, elements=start.elements)
    parts = [linker.Part(glue, []), *(_part(name, modules[name], main) for name in libraries), linker.Part(table, [])]
    stack = main.constant("__stack_pointer")
    linked = linker.link(parts, host=signatures(Libc), exports=EXPORTS, stack=stack, table_size=main.table_size)
    Path("python.code").write_bytes(wasmtime.Module(engine(), linked).serialize())
    Path("python.memory").write_bytes(zlib.compress(main.memory, 1))
    Path("addresses.json").write_text(json.dumps({"errno": main.constant("libc.so:errno")}))


if __name__ == "__main__":
    build()
