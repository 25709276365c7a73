"""Joins a runtime's modules and our glue into one module that has no state but its memory.

One module instantiates in microseconds, and a copy of its memory is a complete snapshot: the table never changes, the
stack pointer is back at its start between calls, and every other global is folded into the code as a constant.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from runtime.sandbox.engine import binary
from runtime.sandbox.engine.binary import Module, Reader, blob, constant, number

HOST = "host"

_LEB = rb"[\x80-\xff]*+[\x00-\x7f]"
# A run of instructions that name no function, type or global, and can't change the table.
_PLAIN = re.compile(
    rb"(?:[\x0c\x0d\x20-\x22\x3f-\x42]%b|[\x00\x01\x05\x0b\x0f\x1a\x1b\x45-\xc4]|[\x28-\x3e]%b%b"
    rb"|[\x02-\x04][\x40\x7c-\x7f]|\x43.{4}|\x44.{8}|\xfc(?:[\x00-\x07]|\x0a\0\0|\x0b\0))*+" % (_LEB, _LEB, _LEB),
    re.DOTALL,
)
_TRAP = b"\0\0\x0b"


@dataclass
class Part:
    module: Module
    globals: list[int | None]
    """The value of each of the module's globals, imported ones first. None stands for the stack pointer."""


def link(parts: list[Part], *, host: Collection[str], exports: Collection[str], stack: int, table_size: int) -> bytes:
    """A function's name means the host's if that is in `host`, or else that of the first part to export it.

    That holds even inside a later part that defines the name itself. A function that nobody defines traps.
    """
    types: dict[bytes, int] = {}
    type_maps = [[types.setdefault(entry, len(types)) for entry in part.module.types] for part in parts]

    imported: dict[str, int] = {}
    for part, type_map in zip(parts, type_maps, strict=True):
        signatures = [entry.type for entry in part.module.function_imports] + part.module.functions
        for name, index in _named_functions(part.module):
            if name in host:
                imported.setdefault(name, type_map[signatures[index]])

    symbols = {name: index for index, name in enumerate(imported)}
    function_types = list(imported.values())
    function_maps = []
    for part, type_map in zip(parts, type_maps, strict=True):
        first = len(function_types)
        function_types += [type_map[index] for index in part.module.functions]
        function_map = [-1] * len(part.module.function_imports) + list(range(first, len(function_types)))
        for name, index in part.module.function_exports.items():
            if (
                function_map[index] >= 0
                and function_types[symbols.setdefault(name, function_map[index])]
                == (function_types[function_map[index]])
            ):
                function_map[index] = symbols[name]
        function_maps.append(function_map)

    bodies, elements, traps = [], [], []
    for part, type_map, function_map in zip(parts, type_maps, function_maps, strict=True):
        for index, entry in enumerate(part.module.function_imports):
            target = symbols.get(entry.name)
            if target is None or function_types[target] != type_map[entry.type]:
                target = len(function_types)
                function_types.append(type_map[entry.type])
                traps.append(_TRAP)
            function_map[index] = target
        bodies += [_relocate(body, function_map, type_map, part.globals) for body in part.module.bodies]
        for start, functions in part.module.elements:
            offset = constant(start.value(part.globals))
            elements.append(b"\0" + offset + b"\x0b" + binary.vector(number(function_map[f]) for f in functions))

    return binary.assemble(
        {
            1: types,
            2: (blob(HOST.encode()) + blob(name.encode()) + b"\0" + number(kind) for name, kind in imported.items()),
            3: map(number, function_types[len(imported) :]),
            4: [b"\x70\1" + number(table_size) * 2],
            5: [b"\0\1"],
            6: [b"\x7f\1" + constant(stack) + b"\x0b"],
            7: (blob(name.encode()) + b"\0" + number(symbols[name]) for name in exports),
            9: elements,
            10: map(blob, bodies + traps),
        }
    )


def _named_functions(module: Module) -> list[tuple[str, int]]:
    return [(entry.name, index) for index, entry in enumerate(module.function_imports)] + list(
        module.function_exports.items()
    )


def _relocate(body: bytes, functions: list[int], types: list[int], globals_: list[int | None]) -> bytes:
    reader = Reader(body)
    reader.vector(lambda: (reader.number(), reader.byte()))
    pieces, copied = [], 0
    while (start := _PLAIN.match(body, reader.position).end()) < len(body):  # type: ignore[union-attr]
        reader.position = start
        opcode, operand = reader.take(1), reader.number()
        match opcode:
            case b"\x0e":  # br_table
                for _ in range(operand + 1):
                    reader.number()
                continue
            case b"\x10":  # call
                instruction = opcode + number(functions[operand])
            case b"\x11":  # call_indirect
                instruction = opcode + number(types[operand]) + number(reader.number())
            case b"\x02" | b"\x03" | b"\x04":  # block, loop and if, with a function type
                instruction = opcode + number(types[operand], signed=True)
            case b"\x23" | b"\x24" if globals_[operand] is None:  # global.get and global.set
                instruction = opcode + b"\0"
            case b"\x23":
                instruction = constant(globals_[operand] or 0)
            case _:
                raise ValueError(f"can't link the instruction {body[start : start + 4].hex(' ')}")
        pieces += [body[copied:start], instruction]
        copied = reader.position
    return b"".join([*pieces, body[copied:]])
