"""Imports the standard library from the host, as bytecode, and adapts the modules that expect sockets."""

import marshal
import sys
import time
from _frozen_importlib import ModuleSpec
from types import ModuleType
from typing import Any

from .network import adapt_urllib
from .relay import ask


class Library:
    def __init__(self) -> None:
        self.names = frozenset(ask("library", None)[0])
        self.loaded: dict[str, Any] = dict(sys.modules)
        """The standard modules, even those that a program's own files later hide."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_package = f"{name}.__init__" in self.names
        if not is_package and name not in self.names:
            return None
        stem = name.replace(".", "/") + "/__init__" * is_package
        spec = ModuleSpec(name, self, origin=f"/python/{stem}.py", is_package=is_package)  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def get_code(self, name: str) -> Any:
        return marshal.loads(ask("library", name if name in self.names else f"{name}.__init__")[1])

    def exec_module(self, module: ModuleType) -> None:
        exec(self.get_code(module.__name__), vars(module))
        self.loaded[module.__name__] = module
        if module.__name__ == "urllib.request":
            adapt_urllib(module)
        elif module.__name__ == "asyncio":
            _adapt_asyncio(module)


def _adapt_asyncio(asyncio: Any) -> None:
    class Sleeper:
        def select(self, timeout: float | None) -> list[Any]:
            if timeout is None:
                raise RuntimeError("every task is waiting, and nothing can wake one")
            time.sleep(timeout)
            return []

    class Loop(asyncio.BaseEventLoop):
        """There are no sockets to watch, and no threads: work for an executor is done on the spot."""

        _selector = Sleeper()

        def _process_events(self, events: list[Any]) -> None:
            pass

        def _write_to_self(self) -> None:
            pass

        def run_in_executor(self, executor: Any, function: Any, *arguments: Any) -> Any:
            future = self.create_future()
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)
            return future

    asyncio.EventLoop = asyncio.SelectorEventLoop = Loop
    asyncio.unix_events._DefaultEventLoopPolicy._loop_factory = Loop


library = Library()
sys.meta_path.append(library)
