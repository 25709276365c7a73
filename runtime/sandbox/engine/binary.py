"""Reads and writes the parts of the Wasm binary format that linking needs. Only for our runtimes' own modules."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

FUNCTION, TABLE, MEMORY, GLOBAL = range(4)
I32_CONST, I32_ADD, GLOBAL_GET, END = 0x41, 0x6A, 0x23, 0x0B
PAGE = 65536

T = TypeVar("T")


class Reader:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def take(self, size: int) -> bytes:
        self.position += size
        return self.data[self.position - size : self.position]

    def byte(self) -> int:
        return self.take(1)[0]

    def number(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def blob(self) -> bytes:
        return self.take(self.number())

    def name(self) -> str:
        return self.blob().decode()

    def vector(self, item: Callable[[], T]) -> list[T]:
        return [item() for _ in range(self.number())]

    def sections(self) -> Iterator[tuple[int, "Reader"]]:
        while self.position < len(self.data):
            yield self.byte(), Reader(self.blob())

    def minimum(self) -> int:
        has_maximum, minimum = self.byte() & 1, self.number()
        if has_maximum:
            self.number()
        return minimum

    def expression(self) -> "Sum":
        terms = Sum([], 0)
        while (opcode := self.byte()) != END:
            if opcode == GLOBAL_GET:
                terms.globals.append(self.number())
            elif opcode == I32_CONST:
                terms = Sum(terms.globals, terms.offset + self.number(signed=True))
            elif opcode != I32_ADD:
                raise ValueError(f"unsupported constant instruction {opcode:#x}")
        return terms


class Sum(NamedTuple):
    """A constant expression."""

    globals: list[int]
    offset: int

    def value(self, known: list[int | None]) -> int:
        return self.offset + sum(known[index] or 0 for index in self.globals)


class Import(NamedTuple):
    module: str
    name: str
    type: int = 0


@dataclass
class Module:
    types: list[bytes] = field(default_factory=list)
    function_imports: list[Import] = field(default_factory=list)
    global_imports: list[Import] = field(default_factory=list)
    functions: list[int] = field(default_factory=list)
    bodies: list[bytes] = field(default_factory=list)
    globals: list[Sum] = field(default_factory=list)
    function_exports: dict[str, int] = field(default_factory=dict)
    global_exports: dict[str, int] = field(default_factory=dict)
    elements: list[tuple[Sum, list[int]]] = field(default_factory=list)
    table_size: int = 0
    memory: bytearray = field(default_factory=bytearray)
    """The memory that the module defines, with its data in place."""

    def constant(self, name: str) -> int:
        return self.globals[self.global_exports[name] - len(self.global_imports)].offset


def parse(data: bytes) -> Module:
    module = Module()
    for section, reader in Reader(data, 8).sections():
        if section not in (0, 8, 12):  # names, the start function and the count of data segments
            for _ in range(reader.number()):
                _read_item(module, section, reader)
    return module


def _read_item(module: Module, section: int, reader: Reader) -> None:
    match section:
        case 1:
            module.types.append(reader.take(1) + blob(reader.blob()) + blob(reader.blob()))
        case 2:
            source, name, kind = reader.name(), reader.name(), reader.byte()
            if kind == FUNCTION:
                module.function_imports.append(Import(source, name, reader.number()))
            elif kind == GLOBAL:
                module.global_imports.append(Import(source, name))
                reader.take(2)
            else:
                reader.take(kind == TABLE)
                reader.minimum()
        case 3:
            module.functions.append(reader.number())
        case 4:
            reader.byte()
            module.table_size = reader.minimum()
        case 5:
            module.memory = bytearray(reader.minimum() * PAGE)
        case 6:
            reader.take(2)
            module.globals.append(reader.expression())
        case 7:
            name, kind, index = reader.name(), reader.byte(), reader.number()
            {FUNCTION: module.function_exports, GLOBAL: module.global_exports}.get(kind, {})[name] = index
        case 9:
            names_table = reader.byte() == 2
            reader.take(names_table)
            offset = reader.expression()
            reader.take(names_table)
            module.elements.append((offset, reader.vector(reader.number)))
        case 10:
            module.bodies.append(reader.blob())
        case 11:
            reader.byte()
            address, content = reader.expression().offset, reader.blob()
            module.memory[address : address + len(content)] = content
        case _:
            raise ValueError(f"unsupported section {section}")


def number(value: int, signed: bool = False) -> bytes:
    encoded = bytearray()
    while not (-0x40 <= value < 0x40 if signed else value < 0x80):
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value & 0x7F])


def constant(value: int) -> bytes:
    return bytes([I32_CONST]) + number(value, signed=True)


def blob(data: bytes) -> bytes:
    return number(len(data)) + data


def vector(items: Iterable[bytes]) -> bytes:
    items = list(items)
    return number(len(items)) + b"".join(items)


def assemble(sections: dict[int, Iterable[bytes]]) -> bytes:
    return b"\0asm\1\0\0\0" + b"".join(bytes([section]) + blob(vector(items)) for section, items in sections.items())
